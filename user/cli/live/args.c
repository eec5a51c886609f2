// SPDX-License-Identifier: BSD-2-Clause
/* The options of every command that traces. */
#include "cli/live/args.h"

#include <strings.h>

#define AT(member) offsetof(struct trace_args, member)

static int parse_overhead(const char *text, void *dest, struct tracer_error *error)
{
	double *share = dest;

	*share = TRACER_NO_BUDGET;
	if (!strcasecmp(text, "none"))
		return 0;
	if (!parse_percent(text, share, error) && *share > 0 && *share <= 1)
		return 0;
	error_usage(error, "\"%s\" is not a budget", text);
	error_remedy(error, "give a percentage above 0 and up to 100, such as 5%% or 0.5, or none");
	return -EINVAL;
}

/* clang-format off */
const struct cli_option tracing_options[] = {
	{ "pid", 'p', "PID", parse_pids, AT(pids), "the process to attach to; may repeat" },
	{ "duration", 'd', "TIME", parse_duration, AT(duration_ns),
	  "stop after TIME: 10, 10s, 500ms, 2m" },
	{ "output", 'o', "FILE", parse_string, AT(output), "also record to FILE" },
	{ "trigger", 0, "SPAN=TIME", parse_trigger, AT(keep.triggers),
	  "record only around slower spans; may repeat" },
	{ "max-size", 0, "SIZE", parse_size, AT(keep.max_bytes),
	  "of the recording; 1G by default with --trigger" },
	{ "counters", 'e', "LIST|none", parse_comma_list, AT(counters),
	  "by perf's names: cycles,instructions:u,r01c2" },
	{ "count", 0, "GLOB", parse_list, AT(count),
	  "read counters at these spans too; may repeat" },
	{ "func", 0, "[OBJECT:]GLOB", parse_list, AT(funcs),
	  "a span for each call of these functions" },
	{ "usdt", 0, "PROVIDER:GLOB", parse_list, AT(usdts),
	  "trace other projects' USDTs, paired by suffix" },
	{ "span", 0, "NAME=BEGIN,END", parse_list, AT(spans),
	  "a span from one USDT to the first of others" },
	{ "arg", 0, "PROBE:NAME=ARG", parse_list, AT(args),
	  "name an argument: arg0, str(arg0), i32(ret)..." },
	{ "profile", 0, "NAME|none", parse_list, AT(profiles),
	  "postgresql, python, openjdk...; else detected" },
	{ "max-overhead", 0, "PCT|none", parse_overhead, AT(max_overhead),
	  "detach probes that cost more; 5% with -p" },
	{ "stacks-above", 0, "TIME|none", parse_stack_threshold, AT(stacks_above_ns),
	  "record stacks for longer blocks; 1ms by default" },
	{ "sample", 0, "HZ|none", parse_sample_rate, AT(sample_hz),
	  "CPU samples a second; 499 where stacks are kept" },
	{ "buffer-size", 0, "SIZE", parse_size, AT(buffer_bytes),
	  "of the kernel's ring buffer: 16M, 256M" },
	{ "no-follow", 0, NULL, parse_flag, AT(no_follow), "leave child processes alone" },
	{ "no-fields", 0, NULL, parse_flag, AT(no_fields),
	  "capture no payloads: they may hold customer data" },
	{ "no-ocaml", 0, NULL, parse_flag, AT(no_ocaml), "leave OCaml's runtime events alone" },
	{ 0 },
};
/* clang-format on */

bool trace_args_have_targets(const struct trace_args *args)
{
	return args->pids.size;
}

int trace_args_check_targets(const struct trace_args *args, char *const *launch,
			     struct tracer_error *error)
{
	if (trace_args_have_targets(args) && launch)
		return error_usage(error, "both -p and a command were given");
	if (!trace_args_have_targets(args) && (!launch || !launch[0]))
		return error_usage(error, "nothing to trace");
	return 0;
}
