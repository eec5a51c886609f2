// SPDX-License-Identifier: BSD-2-Clause
/* tracer report: the summary of a recording. */
#include <unistd.h>

#include "cli/cli.h"
#include "cli/output.h"
#include "cli/replay.h"
#include "report/report.h"

struct report_args {
	const char *group_by;
	bool json;
};

#define AT(member) offsetof(struct report_args, member)

/* clang-format off */
static const struct cli_option options[] = {
	{ "json", 0, NULL, parse_flag, AT(json), "the summary as JSON" },
	{ "group-by", 0, "FIELD", parse_string, AT(group_by),
	  "split each span's statistics by a field" },
	{ 0 },
};
/* clang-format on */

static int run_report(const struct invocation *call, struct tracer_error *error)
{
	const struct report_args *args = call->args;
	struct replay replay = { 0 };
	struct buffer text = { 0 };
	struct summary *summary;
	int err;

	err = replay_open(&replay, call->operands[0], &call->filter, true, error);
	if (err)
		return err;
	summary = replay_summarize(&replay, args->group_by, error);
	if (!summary)
		err = -error->code;
	else if (args->json ? report_json(summary, &text)
			    : report_text(summary, terminal_size(STDOUT_FILENO, NULL), &text))
		err = error_no_memory(error);
	else
		err = output_put(NULL, &text, error);
	buffer_release(&text);
	summary_free(summary);
	replay_close(&replay);
	return err;
}

const struct command report_command = {
	.name = "report",
	.operands = "FILE",
	.summary = "summarize a recording",
	.options = options,
	.args_bytes = sizeof(struct report_args),
	.min_operands = 1,
	.max_operands = 1,
	.filters = true,
	.run = run_report,
};
