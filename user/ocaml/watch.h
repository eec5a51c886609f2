/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A thread that sees to each ring in the spool, from its creation to the exit of its process.
 * fanotify holds the process in open() meanwhile, so the link is there before the program runs, and
 * we have the file even of the shortest run. If the tracer dies, the kernel lets the process go on.
 */
#ifndef OCAML_WATCH_H
#define OCAML_WATCH_H

#include <stdbool.h>

#include "ocaml/spool.h"

struct watch;

/* It takes CAP_SYS_ADMIN. Returns NULL and sets errno on failure. */
struct watch *watch_new(const struct spool *spool);
/* The descriptor of a new ring, -EAGAIN if there is none, or -ENOBUFS once some were dropped. */
int watch_take(struct watch *watch, pid_t *pid);
/* Returns whether the spool has rings that a process asked to have preserved. */
bool watch_free(struct watch *watch);

#endif /* OCAML_WATCH_H */
