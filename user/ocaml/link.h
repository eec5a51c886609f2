/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * OCaml puts a ring in the working directory, and consumers open it there by the process's id. So
 * a ring in the spool gets a symbolic link from there, if anybody but the tracer may want it.
 */
#ifndef OCAML_LINK_H
#define OCAML_LINK_H

#include <stdbool.h>
#include <sys/types.h>

#include "base/map.h"

#define OCAML_START "OCAML_RUNTIME_EVENTS_START"
#define OCAML_PRESERVE "OCAML_RUNTIME_EVENTS_PRESERVE"
#define OCAML_DIR "OCAML_RUNTIME_EVENTS_DIR"
/* Any value turns the events on, so this one can tell who did. */
#define OCAML_STARTED_BY_US OCAML_START "=tracer"

/*
 * Whether the file is an OCaml 5 program that may use the Runtime_events library. A large one takes
 * milliseconds to search, so the answers are kept in @programs.
 */
bool link_program_wants(int fd, struct map *programs);
/* Whether the process was told to put its ring in @spool, and may have other readers than us. */
bool link_process_wants(pid_t pid, const char *spool, struct map *programs);

/*
 * Links @path from the working directory of @pid, with the rights of the file's owner. It changes
 * the calling thread's groups. Returns that directory's descriptor, or -1.
 */
int link_make(pid_t pid, const char *path);
/* Leaves alone whatever has taken the link's place. */
void link_remove(int dir_fd, const char *path);

#endif /* OCAML_LINK_H */
