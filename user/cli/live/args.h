/* SPDX-License-Identifier: BSD-2-Clause */
/* The options of a live trace. trace.c has their table. */
#ifndef CLI_LIVE_ARGS_H
#define CLI_LIVE_ARGS_H

#include "cli/live/recording.h"
#include "cli/options/values.h"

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
	uint64_t sample_hz;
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

#endif /* CLI_LIVE_ARGS_H */
