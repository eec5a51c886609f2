/* SPDX-License-Identifier: BSD-2-Clause */
/* The options of a live trace. args.c has those that commands share, and trace.c the rest. */
#ifndef CLI_LIVE_ARGS_H
#define CLI_LIVE_ARGS_H

#include "cli/live/recording.h"
#include "cli/options/options.h"
#include "target/selector.h"

struct trace_args {
	struct pid_list pids;
	struct string_list processes;
	struct string_list cgroups;
	struct string_list units;
	uint64_t duration_ns;
	const char *output;
	struct recording_args keep;
	char *counters;
	struct string_list count;
	struct string_list funcs;
	struct string_list keys;
	struct string_list usdts;
	struct string_list spans;
	struct string_list args;
	struct string_list profiles;
	double max_overhead;
	const char *group_by;
	const char *subject; /* the span that is to be explained, or NULL */
	uint64_t buffer_bytes;
	uint64_t stacks_above_ns;
	uint64_t sample_hz;
	enum tracer_sockets sockets;
	bool traceparent;
	bool tls;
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

/* For command.shared_options. The command's arguments start with a struct trace_args. */
extern const struct cli_option tracing_options[];

/* Whether running processes were named. */
bool trace_args_have_targets(const struct trace_args *args);
/* There must be those or a command to @launch, and not both. The caller adds the remedy. */
int trace_args_check_targets(const struct trace_args *args, char *const *launch,
			     struct tracer_error *error);
/* What --process, --cgroup and --unit say. It points into @args. */
struct selector trace_args_selector(const struct trace_args *args);
/* Lists the processes that are named now, by any option. The caller frees @pids->items. */
int trace_args_find_targets(const struct trace_args *args, struct pid_list *pids,
			    struct tracer_error *error);
/* All that the options say of how to attach. It points into @args. */
struct tracer_attach_opts trace_args_attach_opts(const struct trace_args *args);

#endif /* CLI_LIVE_ARGS_H */
