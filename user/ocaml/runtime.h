/* SPDX-License-Identifier: BSD-2-Clause */
/* One process's rings, merged by time and turned into batches: a track for each domain. */
#ifndef OCAML_RUNTIME_H
#define OCAML_RUNTIME_H

#include "ocaml/sites.h"

/* Domains that have written anything, over all the processes of a source. */
#define OCAML_MAX_DOMAINS 512

/* What the processes of a source share. Zero it, then set sites.sink. */
struct ocaml_shared {
	struct ocaml_sites sites;
	bool no_fields;
	size_t nr_domains;
	struct ring_header *headers; /* room to read those of any file */
	bool warned_of_overwrite;
	uint64_t nr_forks; /* each of which made another file of rings */
};

/* Reports lost events that belong to no track. Returns 0 or -ENOMEM. */
int ocaml_lose(struct ocaml_shared *shared, uint64_t ts_ns, enum tracer_loss_cause cause);
void ocaml_shared_release(struct ocaml_shared *shared);

struct domain;

/* Zero it, then set the members up to @from_ns. @numbering may be left unknown. */
struct runtime {
	struct ocaml_shared *shared;
	struct ring_file file;
	pid_t pid;
	enum ocaml_numbering numbering;
	int64_t clock_offset_ns; /* how far its time namespace is ahead of ours */
	uint64_t from_ns;	 /* earlier events are passed over */

	uint64_t until_ns; /* no event is later: it would not have been written yet */
	uint64_t last_ns;  /* of the events taken */
	uint64_t next_ns;  /* where runtime_read() left events for the next call, or 0 */
	bool may_defer;	   /* leave a new phase for later while the numbering is not known */
	bool waiting;	   /* that is why it left them */
	uint64_t prescan_due_ns;
	bool stopped; /* the runtime has written its last event */
	bool broken;  /* nothing more can be read */
	bool over_limit;
	struct domain **domains;
	size_t nr_domains;
	size_t capacity;
	struct map sites; /* numbers, by the bits of a header that name an event */
};

/*
 * Finds how far each ring has been written. Events that claim to be from after @until_ns, or after
 * now if that is 0, are damage. These two return 0 or -ENOMEM.
 */
int runtime_look(struct runtime *runtime, uint64_t until_ns);
/* Puts some of what the last look found into the sink, oldest first: the less, the more readers. */
int runtime_read(struct runtime *runtime, size_t nr_readers);
/* The share of what the last look found that has been read, from 0 to 1. */
double runtime_progress(const struct runtime *runtime);
/* Ends the tracks of a process that is gone, which makes their open spans incomplete. */
int runtime_end(struct runtime *runtime);
/* Closes the file too. */
void runtime_release(struct runtime *runtime);

#endif /* OCAML_RUNTIME_H */
