/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A thread that reads /proc for the consumer. A process's maps and map_files need its mmap lock,
 * and when its own threads queue for that while they queue for CPUs, a reader can wait for seconds.
 * The consumer waits for the worker only as long as the ring can.
 */
#ifndef TARGET_WORKER_H
#define TARGET_WORKER_H

#include <stdbool.h>

#include "base/array.h"

struct worker;

/* @is_pressed says that the caller can wait no longer. Returns NULL on failure. */
struct worker *worker_new(bool (*is_pressed)(const void *ctx), const void *ctx);
void worker_free(struct worker *worker);

/*
 * These return -errno on failure: -EAGAIN if the caller was pressed, or if the worker is still out
 * on a request that was given up. With a NULL @worker the caller goes itself.
 */
/* An O_PATH descriptor. */
int worker_open(struct worker *worker, const char *path);
/* Fills the empty @text with all of the file, and a NUL. */
int worker_read(struct worker *worker, const char *path, struct buffer *text);

#endif /* TARGET_WORKER_H */
