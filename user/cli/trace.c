// SPDX-License-Identifier: BSD-2-Clause
/* tracer -p PID and tracer -- COMMAND: the options of a live trace. */
#include "base/text.h"
#include "cli/commands.h"
#include "cli/live/live.h"
#include "cli/output/output.h"

#define AT(member) offsetof(struct trace_args, member)

/* clang-format off */
static const struct cli_option options[] = {
	{ "group-by", 0, "FIELD", parse_sole_string, AT(group_by),
	  "split each span's statistics by a field" },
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
	if (recording_check(&args->keep, args->output, error))
		return -EINVAL;
	if (!trace_args_check_targets(args, call->launch, error))
		return live_run(args, call->launch, error);
	error_remedy(error, "use either tracer -p PID or tracer -- COMMAND; see tracer --help");
	return -EINVAL;
}

const struct command trace_command = {
	.name = "",
	.shared_options = tracing_options,
	.options = options,
	.args_bytes = sizeof(struct trace_args),
	.launches = true,
	.run = run_trace,
};
