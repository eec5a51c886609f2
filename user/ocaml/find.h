/* SPDX-License-Identifier: BSD-2-Clause */
/* Finding the file of rings that a process writes to. */
#ifndef OCAML_FIND_H
#define OCAML_FIND_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The number in "NUMBER.events", or 0 if @name is something else. */
pid_t ocaml_name_pid(const char *name);
/*
 * Opens the file that @pid has mapped, wherever its path now leads. Returns a descriptor, -ENOENT
 * if it has none, -EPERM if it has one that may not be opened, or another -errno.
 */
int ocaml_open_mapped(pid_t pid);
/* Whether it has such a file, be it one that may not be opened. */
bool ocaml_has_events(pid_t pid);
/* How far CLOCK_MONOTONIC in the time namespace of @pid is ahead of ours. */
int64_t ocaml_clock_offset_ns(pid_t pid);

#endif /* OCAML_FIND_H */
