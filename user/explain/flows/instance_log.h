/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Every instance in a few bytes, in the order of their ends. Which are slow is known only after the
 * first pass, and the log is read many times faster than the recording.
 *
 * Its last block is in memory, and any before that are in a temporary file with no name.
 */
#ifndef EXPLAIN_FLOWS_INSTANCE_LOG_H
#define EXPLAIN_FLOWS_INSTANCE_LOG_H

#include "explain/flows/critical_path.h"

struct logged_thread {
	uint64_t serial;
	pid_t pid;
	pid_t tid;
	char name[64];
};

struct logged_instance {
	uint32_t population;  /* as population_number(); 0 for an async span that is no instance */
	uint32_t depth;	      /* of the spans around a scope */
	bool sampled;	      /* a CPU sample may be of work on it */
	bool tells_of_thread; /* as in struct tracked_span */
	uint64_t ordinal;     /* how many come before it */
	uint64_t start_ns;
	uint64_t dur_ns;
	uint64_t net_ns;   /* as in struct ended_instance */
	uint64_t async;	   /* its tracked_span.serial, or 0 */
	uint64_t heard_ns; /* when the end of that was */
	const struct logged_thread *thread;
	const uint8_t *route; /* or NULL */
};

/* What each record is relative to. */
struct log_position {
	uint64_t end_ns;
	uint64_t async;
	uint32_t thread; /* its index, plus 1 */
};

/* Set @take, and zero the rest. */
struct log_reader {
	void (*take)(struct log_reader *reader, const struct logged_instance *instance);
	struct log_position position;
	uint64_t nr_taken;
	struct logged_thread *threads;
	size_t nr_threads;
};

struct instance_log {
	struct store *store;
	struct log_reader *reader; /* that takes each block in place of a file, or NULL */
	uint8_t *block, *end;
	struct log_position position;
	int fd;
	uint64_t file_bytes, max_file_bytes;
	bool lost; /* there was no room for the file */
};

static inline uint32_t population_number(const char *name, bool from_flow)
{
	return store_number(name) << 1 | from_flow;
}

/* Returns 0 or -ENOMEM. It is to be released either way. */
int instance_log_init(struct instance_log *log, struct store *store, struct log_reader *reader);
void instance_log_release(struct instance_log *log);
/* An async span that is no instance has no name. */
void instance_log_add(struct instance_log *log, const struct ended_instance *ended);
/* Gives all that it holds to @reader, and releases that. Returns 0 or -errno. */
int instance_log_read(const struct instance_log *log, struct log_reader *reader);

#endif /* EXPLAIN_FLOWS_INSTANCE_LOG_H */
