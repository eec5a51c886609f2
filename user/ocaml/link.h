/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * OCaml puts a ring in the working directory, and consumers open it there by the process's id. So
 * a ring in the spool gets a symbolic link from there, if anybody but the tracer may want it.
 */
#ifndef OCAML_LINK_H
#define OCAML_LINK_H

#include <stdbool.h>
#include <sys/stat.h>
#include <sys/types.h>

#include "base/map.h"

#define OCAML_START "OCAML_RUNTIME_EVENTS_START"
#define OCAML_PRESERVE "OCAML_RUNTIME_EVENTS_PRESERVE"
#define OCAML_DIR "OCAML_RUNTIME_EVENTS_DIR"
/* Any value turns the events on, so this one can tell who did. */
#define OCAML_STARTED_BY_US OCAML_START "=tracer"

enum ring_demand {
	DEMAND_NONE,
	DEMAND_WHILE_RUNNING,
	DEMAND_PRESERVED,
};

/* What the environment and the program of @pid ask for. @programs is a cache. */
enum ring_demand link_demand(pid_t pid, struct map *programs);
/* Whether the file has OCaml 5's runtime in it. */
bool link_has_runtime(int fd);

/*
 * Links @path from the working directory of @pid, with the rights of that process, which made the
 * file @ring. It changes the calling thread's groups. Returns that directory's descriptor, or -1.
 */
int link_make(pid_t pid, const char *path, const struct stat *ring);
/* Leaves alone whatever has taken the link's place. Closes @dir_fd. */
void link_remove(int dir_fd, const char *path);

#endif /* OCAML_LINK_H */
