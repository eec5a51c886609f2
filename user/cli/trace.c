// SPDX-License-Identifier: BSD-2-Clause
/* tracer -p PID and tracer -- COMMAND: the options of a live trace. */
#include <strings.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/live/live.h"
#include "cli/output/output.h"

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
static const struct cli_option options[] = {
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
	{ "usdt", 0, "PROVIDER:GLOB", parse_list, AT(usdts),
	  "trace other projects' USDTs, paired by suffix" },
	{ "span", 0, "NAME=BEGIN,END", parse_list, AT(spans),
	  "a span from one USDT to the first of others" },
	{ "arg", 0, "PROBE:NAME=ARG", parse_list, AT(args),
	  "name an argument: arg0, str(arg0), str(arg0,arg1)" },
	{ "profile", 0, "NAME|none", parse_list, AT(profiles),
	  "postgresql, python, openjdk...; else detected" },
	{ "max-overhead", 0, "PCT|none", parse_overhead, AT(max_overhead),
	  "detach probes that cost more; 5% with -p" },
	{ "group-by", 0, "FIELD", parse_sole_string, AT(group_by),
	  "split each span's statistics by a field" },
	{ "stacks-above", 0, "TIME|none", parse_stack_threshold, AT(stacks_above_ns),
	  "record stacks for longer blocks; 1ms by default" },
	{ "sample", 0, "HZ|none", parse_sample_rate, AT(sample_hz),
	  "CPU samples a second; 499 with -o or --ndjson" },
	{ "buffer-size", 0, "SIZE", parse_size, AT(buffer_bytes),
	  "of the kernel's ring buffer: 16M, 256M" },
	{ "no-follow", 0, NULL, parse_flag, AT(no_follow), "leave child processes alone" },
	{ "no-fields", 0, NULL, parse_flag, AT(no_fields),
	  "capture no payloads: they may hold customer data" },
	{ "no-ocaml", 0, NULL, parse_flag, AT(no_ocaml), "leave OCaml's runtime events alone" },
	{ "json", 0, NULL, parse_flag, AT(json), "the summary as JSON" },
	{ "ndjson", 0, NULL, parse_flag, AT(ndjson),
	  "print each event as it comes, as a JSON line" },
	{ "summary", 0, "FILE", parse_string, AT(summary), "write the summary to FILE" },
	{ "live", 0, NULL, parse_flag, AT(live), "show the live table in a pipe, or over a command" },
	{ "no-live", 0, NULL, parse_flag, AT(no_live), "never show the live table" },
	{ "version", 'V', NULL, parse_flag, AT(version), "show the version" },
	{ 0 },
};
/* clang-format on */

static int print_version(struct tracer_error *error)
{
	struct buffer text = { 0 };
	int err = buffer_printf(&text, "tracer %s\n", tracer_version())
			  ? error_no_memory(error)
			  : output_print(&text, error);

	buffer_release(&text);
	return err;
}

static int run_trace(const struct invocation *call, struct tracer_error *error)
{
	const struct trace_args *args = call->args;

	if (args->version)
		return print_version(error);
	if (args->live && args->no_live)
		return error_usage(error, "--live and --no-live contradict each other");
	if (args->group_by && args->no_fields)
		return error_usage(error,
				   "--group-by needs the fields that --no-fields leaves out");
	if (args->stacks_above_ns && args->stacks_above_ns != TRACER_NO_STACKS && !args->output &&
	    !args->ndjson) {
		error_usage(error, "--stacks-above keeps stacks, and the summary shows none");
		error_remedy(error, "add -o FILE, or --ndjson");
		return -EINVAL;
	}
	if (recording_check(&args->keep, args->output, error))
		return -EINVAL;
	if (args->pids.size && call->launch)
		error_usage(error, "both -p and a command were given");
	else if (!args->pids.size && (!call->launch || !call->launch[0]))
		error_usage(error, "nothing to trace");
	else
		return live_run(args, call->launch, error);
	error_remedy(error, "use either tracer -p PID or tracer -- COMMAND; see tracer --help");
	return -EINVAL;
}

const struct command trace_command = {
	.name = "",
	.options = options,
	.args_bytes = sizeof(struct trace_args),
	.launches = true,
	.run = run_trace,
};
