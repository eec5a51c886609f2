// SPDX-License-Identifier: BSD-2-Clause
/* tracer diff: what changed between two recordings, and whether that passes the user's limits. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/suggest.h"
#include "cli/commands.h"
#include "cli/messages/message.h"
#include "cli/options/limit.h"
#include "cli/output/output.h"
#include "cli/replay.h"
#include "counters/set.h"
#include "report/diff.h"

#define FIGURES \
	"p50, p90, p99, p999, max, mean, self, on_cpu, run_queue, blocked, running, ready, waiting, count, total"

struct diff_args {
	struct string_list fail_above;
	bool json;
};

#define AT(member) offsetof(struct diff_args, member)

/* clang-format off */
static const struct cli_option options[] = {
	{ "fail-above", 0, "LIMIT", parse_list, AT(fail_above),
	  "exit with 3 past 'request p99 +5%'; may repeat" },
	{ "json", 0, NULL, parse_flag, AT(json), "the comparison as JSON" },
	{ 0 },
};
/* clang-format on */

struct diff_job {
	struct limit *limits;
	size_t nr_limits;
	struct replay replays[DIFF_SIDES];
	struct summary *summaries[DIFF_SIDES];
	struct diff *diff;
	struct gate_checks checks;
};

static int parse_limits(struct diff_job *job, const struct string_list *texts,
			struct tracer_error *error)
{
	int err = 0;

	job->limits = calloc(texts->size + 1, sizeof(*job->limits));
	if (!job->limits)
		return error_no_memory(error);
	job->nr_limits = texts->size;
	for (size_t i = 0; i < texts->size && !err; i++)
		err = limit_parse(&job->limits[i], texts->items[i], error);
	return err;
}

/* Tells a misspelt figure from a counter that was not recorded. Returns 0 if it is not misspelt. */
static int check_spelling(const char *figure, const struct diff *diff, struct tracer_error *error)
{
	struct suggestion suggestion = { .typed = figure };
	struct counter_set set;

	if (!counter_set_parse(&set, figure, NULL))
		return 0;
	for (int kind = 0; kind < FIGURE_COUNTER; kind++)
		suggestion_offer(&suggestion, figure_kind_name((enum figure_kind)kind));
	for (int side = 0; side < DIFF_SIDES; side++)
		for (uint32_t i = 0; i < diff->summaries[side]->info->nr_counters; i++)
			suggestion_offer(&suggestion, diff->summaries[side]->info->counters[i]);
	if (gate_figure_kind(figure) != FIGURE_COUNTER || (suggestion.best && !suggestion.distance))
		return 0;
	error_usage(error, "--fail-above: unknown figure \"%s\"", figure);
	if (suggestion.best)
		error_remedy(error, "did you mean \"%s\"?", suggestion.best);
	else
		error_remedy(error, "choose a counter, or one of " FIGURES);
	return -EINVAL;
}

static int apply_limits(struct diff_job *job, struct tracer_error *error)
{
	for (size_t i = 0; i < job->nr_limits; i++) {
		const struct gate *gate = &job->limits[i].gate;
		int err = gate_apply(gate, job->diff, &job->checks, error);

		if (err)
			return check_spelling(gate->figure, job->diff, error) ? -EINVAL : err;
	}
	return 0;
}

static int measure_noise(struct diff *diff, enum diff_side side, const char *path,
			 const struct invocation *call, struct tracer_error *error)
{
	struct replay replay = { .quiet = true };
	int err = replay_open(&replay, path, call, true, error);

	if (!err && diff_begin_pass(diff, side, replay.cursor))
		err = error_no_memory(error);
	if (!err)
		err = replay_run(&replay, diff, error);
	replay_close(&replay);
	return err;
}

static int compare(struct diff_job *job, const struct invocation *call, struct tracer_error *error)
{
	struct summary **summaries = job->summaries;

	for (int side = 0; side < DIFF_SIDES; side++)
		if (replay_check_repeatable(call->operands[side], error) ||
		    replay_open(&job->replays[side], call->operands[side], call, true, error))
			return -error->code;
	for (int side = 0; side < DIFF_SIDES; side++) {
		summaries[side] = replay_summarize(&job->replays[side], NULL, error);
		if (!summaries[side])
			return -error->code;
	}
	job->diff = diff_new(summaries[DIFF_BEFORE], summaries[DIFF_AFTER]);
	if (!job->diff)
		return error_no_memory(error);
	for (int side = 0; side < DIFF_SIDES && !job->diff->summaries_only; side++)
		if (measure_noise(job->diff, (enum diff_side)side, call->operands[side], call,
				  error))
			return -error->code;
	return diff_judge(job->diff) ? error_no_memory(error) : 0;
}

static int print(const struct diff_job *job, const struct invocation *call,
		 struct tracer_error *error)
{
	const struct diff_args *args = call->args;
	struct diff_report report = { { call->operands[DIFF_BEFORE], call->operands[DIFF_AFTER] },
				      job->diff,
				      &job->checks };
	struct buffer text = { 0 };
	int err = args->json ? report_diff_json(&report, &text)
			     : report_diff_text(&report, terminal_size(STDOUT_FILENO, NULL), &text);

	err = err ? error_no_memory(error) : output_print(&text, error);
	buffer_release(&text);
	return err;
}

static int run_diff(const struct invocation *call, struct tracer_error *error)
{
	const struct diff_args *args = call->args;
	struct diff_job job = { 0 };
	int status = parse_limits(&job, &args->fail_above, error);

	if (!status)
		status = compare(&job, call, error);
	if (!status)
		status = apply_limits(&job, error);
	if (!status)
		status = print(&job, call, error);
	if (!status && job.checks.failed)
		status = STATUS_REGRESSION;
	free(job.checks.items);
	diff_free(job.diff);
	for (int side = 0; side < DIFF_SIDES; side++) {
		summary_free(job.summaries[side]);
		replay_close(&job.replays[side]);
	}
	for (size_t i = 0; i < job.nr_limits; i++)
		free(job.limits[i].text);
	free(job.limits);
	return status;
}

const struct command diff_command = {
	.name = "diff",
	.operands = "BEFORE AFTER",
	.summary = "compare two recordings, telling change from noise",
	.options = options,
	.args_bytes = sizeof(struct diff_args),
	.min_operands = DIFF_SIDES,
	.max_operands = DIFF_SIDES,
	.filters = true,
	.run = run_diff,
};
