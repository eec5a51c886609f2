/* SPDX-License-Identifier: BSD-2-Clause */
/* The running processes whose rings are being read, each from its file's creation to its exit. */
#ifndef OCAML_PROCESSES_H
#define OCAML_PROCESSES_H

#include "ocaml/runtime.h"
#include "ocaml/spool.h"

#define OCAML_MAX_PROCESSES 256

/* Zero it, then set shared.sites.sink. */
struct ocaml_processes {
	struct ocaml_shared shared;
	struct spool spool; /* if it is open, the file of a process that ends is removed from it */
	uint64_t start_ns;
	struct ocaml_process *items[OCAML_MAX_PROCESSES];
	size_t size;
	bool over_limit;

	/* What the last processes_read() found. */
	uint64_t next_ns; /* where it left events for the next call, or 0 */
	bool behind;	  /* it could have read on at once */
	bool active;	  /* there were events */
};

bool processes_has(const struct ocaml_processes *processes, pid_t pid);
/* Takes @fd over. Past the limit it reports loss. These return 0 or -ENOMEM. */
int processes_add(struct ocaml_processes *processes, pid_t pid, int fd);
/* Finds how far the rings have been written. After the @last look, nothing is left for later. */
int processes_look(struct ocaml_processes *processes, bool last);
/* Puts a bounded part of that into the sink, and drops the processes that have ended. */
int processes_read(struct ocaml_processes *processes);
void processes_release(struct ocaml_processes *processes);

#endif /* OCAML_PROCESSES_H */
