/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A thread that reads /proc for the consumer. A process's maps and map_files need its mmap lock,
 * and when its own threads queue for that while they queue for CPUs, a reader can wait for seconds.
 * The consumer waits for the courier only as long as the ring can.
 */
#ifndef CAPTURE_COURIER_H
#define CAPTURE_COURIER_H

#include <stdbool.h>

#include "base/array.h"

struct courier;

/* @is_pressed says that the caller can wait no longer. Returns NULL on failure. */
struct courier *courier_new(bool (*is_pressed)(const void *ctx), const void *ctx);
void courier_free(struct courier *courier);

/* Whether it is still on an errand that was given up. It accepts NULL. */
bool courier_is_out(struct courier *courier);

/*
 * These return -errno on failure: -EAGAIN if the caller was pressed, or if the courier is still out
 * on an errand that was given up. With a NULL @courier the caller goes itself.
 */
/* An O_PATH descriptor. */
int courier_open(struct courier *courier, const char *path);
/* Fills the empty @text with all of the file, and a NUL. */
int courier_read(struct courier *courier, const char *path, struct buffer *text);

#endif /* CAPTURE_COURIER_H */
