/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A thread that makes and closes uprobe links for the consumer. Either takes the mmap lock of each
 * process that maps the file, and closing waits for grace periods too. The ring cannot wait so
 * long.
 */
#ifndef CAPTURE_LINKER_H
#define CAPTURE_LINKER_H

#include "capture/links.h"

#include <stdbool.h>

struct linker;

/* Returns NULL on failure. */
struct linker *linker_new(void (*read_ring)(void *ctx), void *ctx);
/* Waits for what is being closed, and adds the rest to @to_close. */
void linker_free(struct linker *linker, struct links *to_close);

/* Takes all of @links, and returns at once. */
void linker_close(struct linker *linker, struct links *links);
/* Whether all that it was given is closed. */
bool linker_is_idle(struct linker *linker);
/*
 * Has the thread run @attach, once the earlier links are closed, since a probe with two would fire
 * twice. Meanwhile it calls @read_ring, so it is not for a collector's on_record. Gives the result.
 */
int linker_run(struct linker *linker, int (*attach)(void *arg), void *arg);

#endif /* CAPTURE_LINKER_H */
