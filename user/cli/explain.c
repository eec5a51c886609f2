// SPDX-License-Identifier: BSD-2-Clause
/* tracer explain: why the slowest instances of a span were slow. */
#include "cli/explain.h"

#include <unistd.h>

#include "cli/commands.h"
#include "cli/output/output.h"
#include "cli/replay.h"
#include "report/explain.h"

struct explain_args {
	bool json;
};

static const struct cli_option options[] = {
	{ "json", 0, NULL, parse_flag, offsetof(struct explain_args, json),
	  "the explanation as JSON" },
	{ 0 },
};

struct reading {
	struct progress progress;
	const struct invocation *call;
};

static struct tracer_cursor *open_again(const struct tracer_cursor_opts *opts, void *ctx,
					struct tracer_error *error)
{
	const struct reading *reading = container_of(ctx, struct reading, progress);

	return replay_open_cursor(reading->progress.label, reading->call, *opts, error);
}

static void on_progress(double done, void *ctx)
{
	progress_update(ctx, done);
}

struct tail *explain_file(const struct invocation *call, struct tail_opts opts, bool quiet,
			  struct tracer_error *error)
{
	struct reading reading = { .progress.label = call->operands[0], .call = call };
	struct tail *tail;

	if (replay_check_repeatable(call->operands[0], error))
		return NULL;
	opts.open = open_again;
	opts.progress = on_progress;
	opts.notice = quiet ? NULL : progress_notice;
	opts.ctx = &reading.progress;
	tail = tail_explain(&opts, error);
	progress_clear(&reading.progress);
	return tail;
}

static int run_explain(const struct invocation *call, struct tracer_error *error)
{
	const struct explain_args *args = call->args;
	struct tail_opts opts = { .name = call->nr_operands > 1 ? call->operands[1] : NULL,
				  .filter = &call->filter };
	struct tail *tail = explain_file(call, opts, false, error);
	struct buffer text = { 0 };
	int err;

	if (!tail)
		return -error->code;
	if (args->json ? explain_json(tail, &text)
		       : explain_text(tail, terminal_size(STDOUT_FILENO, NULL), &text))
		err = error_no_memory(error);
	else
		err = output_print(&text, error);
	buffer_release(&text);
	tail_free(tail);
	return err;
}

const struct command explain_command = {
	.name = "explain",
	.operands = "FILE [SPAN]",
	.summary = "say why the slowest instances of a span were slow",
	.options = options,
	.args_bytes = sizeof(struct explain_args),
	.min_operands = 1,
	.max_operands = 2,
	.filters = true,
	.run = run_explain,
};
