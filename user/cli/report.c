// SPDX-License-Identifier: BSD-2-Clause
/* tracer report: the summary of a recording. */
#include <unistd.h>

#include "cli/commands.h"
#include "cli/explain.h"
#include "cli/output/output.h"
#include "cli/replay.h"
#include "report/html/document.h"
#include "report/summary.h"

struct report_args {
	const char *group_by;
	const char *html;
	bool json;
};

#define AT(member) offsetof(struct report_args, member)

/* clang-format off */
static const struct cli_option options[] = {
	{ "json", 0, NULL, parse_flag, AT(json), "the summary as JSON" },
	{ "html", 0, "OUT", parse_string, AT(html),
	  "write a page with charts and the explanation" },
	{ "group-by", 0, "FIELD", parse_sole_string, AT(group_by),
	  "split each span's statistics by a field" },
	{ 0 },
};
/* clang-format on */

static int run_html(const struct invocation *call, struct tracer_error *error)
{
	const struct report_args *args = call->args;
	const struct tail_opts opts = { .filter = &call->filter, .timelines = true };
	const char *path = call->operands[0];
	struct summary *summary = NULL;
	struct output output = { 0 };
	struct replay replay = { 0 };
	struct buffer page = { 0 };
	struct tail *tail;
	int err;

	if (args->json)
		return error_usage(error, "--json and --html cannot be used together");
	err = output_open(&output, args->html, path, error);
	if (err)
		return err;
	tail = explain_file(path, call, opts, true, error);
	if (tail && !replay_open(&replay, path, call, true, error))
		summary = replay_summarize(&replay, args->group_by, error);
	if (!summary)
		err = -error->code;
	else if (report_html(summary, replay.kept, tail, &page))
		err = error_no_memory(error);
	else
		output_write(&output, page.data, page.size);
	if (output_close(&output, err ? NULL : error) && !err)
		err = -error->code;
	buffer_release(&page);
	summary_free(summary);
	replay_close(&replay);
	tail_free(tail);
	return err;
}

static int put_summary(const struct report_args *args, const struct replay *replay,
		       const struct summary *summary, struct buffer *out)
{
	if (args->json)
		return report_json_with_kept(summary, replay->kept, out);
	return report_text(summary, terminal_size(STDOUT_FILENO, NULL), out);
}

static int run_report(const struct invocation *call, struct tracer_error *error)
{
	const struct report_args *args = call->args;
	struct replay replay = { 0 };
	struct buffer text = { 0 };
	struct summary *summary;
	int err;

	if (args->html)
		return run_html(call, error);
	err = replay_open(&replay, call->operands[0], call, true, error);
	if (err)
		return err;
	summary = replay_summarize(&replay, args->group_by, error);
	if (!summary)
		err = -error->code;
	else if (put_summary(args, &replay, summary, &text))
		err = error_no_memory(error);
	else
		err = output_print(&text, error);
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
