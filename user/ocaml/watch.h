/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A thread that links each new ring of the spool, and removes the link when its process exits. It
 * races with the program. A fanotify permission event would hold that, but taints Debian's kernels.
 */
#ifndef OCAML_WATCH_H
#define OCAML_WATCH_H

#include <stdbool.h>

#include "base/map.h"
#include "ocaml/spool.h"

struct watch;

/* @programs, a cache for link.h, is the thread's until it is freed. Returns NULL on failure. */
struct watch *watch_new(const struct spool *spool, struct map *programs);
/* Call it after the fork: with a second thread, libc takes over a signal. It accepts NULL. */
void watch_start(struct watch *watch);
/* The links of processes that still run are left. Returns whether it made any. Accepts NULL. */
bool watch_free(struct watch *watch);

#endif /* OCAML_WATCH_H */
