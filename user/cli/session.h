/* SPDX-License-Identifier: BSD-2-Clause */
/* One live trace, from attaching to the summary. trace.c has its options, and session.c runs it. */
#ifndef CLI_SESSION_H
#define CLI_SESSION_H

#include "cli/recording.h"
#include "cli/values.h"

struct trace_args {
	struct pid_list pids;
	uint64_t duration_ns;
	const char *output;
	struct recording_args keep;
	char *counters;
	struct string_list count;
	struct string_list usdts;
	struct string_list spans;
	struct string_list args;
	struct string_list profiles;
	double max_overhead;
	const char *group_by;
	uint64_t buffer_bytes;
	uint64_t stacks_above_ns;
	const char *summary;
	bool no_follow;
	bool no_fields;
	bool no_ocaml;
	bool json;
	bool ndjson;
	bool live;
	bool no_live;
	bool version;
};

/* Traces args->pids, or else the command @argv. Returns an exit status, or -errno. */
int session_run(const struct trace_args *args, char **argv, struct tracer_error *error);

#endif /* CLI_SESSION_H */
