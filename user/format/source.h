/* SPDX-License-Identifier: BSD-2-Clause */
/* What a cursor asks of a source of events: a BPF ring, a file, the calling process. */
#ifndef FORMAT_SOURCE_H
#define FORMAT_SOURCE_H

#include "abi/stream.h"
#include "base/error.h"
#include "base/intern.h"

/* Takes the records of abi/stream.h. All the sources of a cursor share one. */
struct record_sink {
	/* Copies what it keeps. Returns 0 or -ENOMEM; a malformed record is reported as loss. */
	int (*put)(struct record_sink *sink, enum record_type type, const void *body, size_t size);
	/* Set in one that only stands in front of another, whose site numbers then count. */
	struct record_sink *next;
	/* A source that makes up site numbers takes them from here, so that they do not clash. */
	uint32_t next_site;
	/* It holds all it should: a live source leaves the rest in its own buffer for now. */
	bool full;
	struct notifier notifier;
};

/* The first member of each source's own struct. */
struct source {
	/*
	 * Puts some more records into the sink without waiting, and moves the watermark. A file's
	 * is called only when nothing before the watermark is left to deliver.
	 */
	int (*fill)(struct source *source, struct tracer_error *error);
	/* Live sources only: take nothing that happens from now on, and be done after the rest. */
	void (*stop)(struct source *source);
	void (*free)(struct source *source);
	/* May be NULL. Follows one more process. */
	int (*add_target)(struct source *source, pid_t pid, struct tracer_error *error);
	/* May be NULL. Adds an event for each thread that is blocked now. Returns 0 or -ENOMEM. */
	int (*list_blocked)(struct source *source);
	/* May be NULL. Called when the events of any source show a new process, or an exec. */
	void (*saw_process)(struct source *source, pid_t pid);
	struct record_sink *sink;
	/* May be NULL. Those of all the sites that it knows, even if they have not fired. */
	const struct intern_set *descriptors;
	/* Every event before this is in the sink. From a live source, a few may yet come late. */
	uint64_t watermark_ns;
	/* Readable when a fill is due, which clears it. -1 for a file. */
	int fd;
	bool done;
	double progress; /* of a file, from 0 to 1 */
};

#endif /* FORMAT_SOURCE_H */
