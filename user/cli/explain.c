// SPDX-License-Identifier: BSD-2-Clause
/* tracer explain: why a span was slow, in a recording or in a process that it traces first. */
#include "cli/explain.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/live/live.h"
#include "cli/output/output.h"
#include "cli/replay.h"
#include "format/input.h"
#include "ocaml/file.h"
#include "report/explain.h"

#define DEFAULT_DURATION_NS (10 * NS_PER_S)
/* Nobody asked for a temporary recording, so it must not fill their disk. */
#define MAX_TEMPORARY_BYTES (1024 * MIB)

static const struct cli_option options[] = {
	{ "json", 0, NULL, parse_flag, offsetof(struct trace_args, json),
	  "the explanation as JSON" },
	{ 0 },
};

struct explain_request {
	const struct invocation *call; /* for its filters and debug files */
	const char *span;	       /* NULL picks them */
	bool json;
};

struct reading {
	struct progress progress;
	const char *path;
	const struct invocation *call;
};

static struct tracer_cursor *open_again(const struct tracer_cursor_opts *opts, void *ctx,
					struct tracer_error *error)
{
	const struct reading *reading = container_of(ctx, struct reading, progress);

	return replay_open_cursor(reading->path, reading->call, *opts, error);
}

static void on_progress(double done, void *ctx)
{
	progress_update(ctx, done);
}

struct tail *explain_file(const char *path, const struct invocation *call, struct tail_opts opts,
			  bool quiet, struct tracer_error *error)
{
	struct reading reading = { .progress.label = "explaining", .path = path, .call = call };
	struct tail *tail;

	if (replay_check_repeatable(path, error))
		return NULL;
	opts.open = open_again;
	opts.progress = on_progress;
	opts.notice = quiet ? NULL : progress_notice;
	opts.ctx = &reading.progress;
	tail = tail_explain(&opts, error);
	progress_clear(&reading.progress);
	return tail;
}

static int print_explanation(const char *path, const void *ctx, struct tracer_error *error)
{
	const struct explain_request *request = ctx;
	struct tail_opts opts = { .name = request->span, .filter = &request->call->filter };
	struct tail *tail = explain_file(path, request->call, opts, false, error);
	struct buffer text = { 0 };
	int err;

	if (!tail)
		return -error->code;
	err = request->json ? explain_json(tail, &text)
			    : explain_text(tail, terminal_size(STDOUT_FILENO, NULL), &text);
	err = err ? error_no_memory(error) : output_print(&text, error);
	buffer_release(&text);
	tail_free(tail);
	return err;
}

static bool is_recording(const char *path)
{
	struct stat st;
	uint64_t bytes;
	int fd;

	if (!path || stat(path, &st) || !S_ISREG(st.st_mode))
		return false;
	fd = input_open(path, &bytes, NULL);
	return fd >= 0 ? !close(fd) : ocaml_file_detect(path);
}

static int refer_to_usage(struct tracer_error *error)
{
	error_remedy(error, "use tracer explain FILE [SPAN], tracer explain -p PID [SPAN], or "
			    "tracer explain [SPAN] -- COMMAND");
	return -EINVAL;
}

/* What follows "--" is more operands here, as for a file whose name starts with a dash. */
static int explain_recording(const struct invocation *call, struct tracer_error *error)
{
	const struct trace_args *args = call->args;
	const char *words[3] = { call->operands[0], call->nr_operands ? call->operands[1] : NULL };
	size_t count = call->nr_operands;

	for (char **word = call->launch; word && *word && count < ARRAY_SIZE(words); word++)
		words[count++] = *word;
	if (!count)
		error_usage(error, "explain needs FILE, -p PID or a command");
	else if (call->shared_option)
		error_usage(error, "--%s is for tracing, and \"%s\" is %s", call->shared_option,
			    words[0], is_recording(words[0]) ? "a recording" : "no process");
	else if (words[2])
		error_usage(error, "unexpected argument \"%s\"", words[2]);
	else
		return print_explanation(
			words[0], &(struct explain_request){ call, words[1], args->json }, error);
	return refer_to_usage(error);
}

static int trace_and_explain(const struct invocation *call, struct tracer_error *error)
{
	struct trace_args args = *(const struct trace_args *)call->args;
	const struct explain_request request = { call, call->operands[0], args.json };

	if (trace_args_check_targets(&args, call->launch, error))
		return refer_to_usage(error);
	if (call->nr_operands > 1) {
		error_usage(error, "unexpected argument \"%s\"", call->operands[1]);
		return refer_to_usage(error);
	}
	if (recording_check(&args.keep, true, error))
		return -EINVAL;
	args.subject = request.span;
	/* A command is left to finish, since the end of the trace would be the end of it. */
	if (!call->launch && !args.duration_ns)
		args.duration_ns = DEFAULT_DURATION_NS;
	if (!args.output && !args.keep.max_bytes)
		args.keep.max_bytes = MAX_TEMPORARY_BYTES;
	return live_record(&args, call->launch,
			   &(struct recording_reader){ print_explanation, &request }, error);
}

static int run_explain(const struct invocation *call, struct tracer_error *error)
{
	const char *first = call->operands[0] ?: call->launch ? call->launch[0] : NULL;

	if ((call->launch || trace_args_have_targets(call->args)) && !is_recording(first))
		return trace_and_explain(call, error);
	return explain_recording(call, error);
}

const struct command explain_command = {
	.name = "explain",
	.operands = "FILE [SPAN]",
	.more_usage =
		"       tracer explain -p PID [SPAN] [options]     trace it first, for 10 s or -d\n"
		"       tracer explain [SPAN] [options] -- CMD...  trace a command until it exits\n",
	.summary = "say why the instances of a span were slow",
	.options = options,
	.shared_options = tracing_options,
	.args_bytes = sizeof(struct trace_args),
	.max_operands = 2,
	.filters = true,
	.launches = true,
	.run = run_explain,
};
