// SPDX-License-Identifier: BSD-2-Clause
/* tracer export: a recording in another tool's format. */
#include <string.h>
#include <unistd.h>

#include "base/suggest.h"
#include "cli/commands.h"
#include "cli/output/destination.h"
#include "cli/replay.h"

#define FORMAT_NAMES "perfetto, chrome, ctf or ndjson"

static const struct format {
	const char *name;
	enum tracer_export_format id;
	const char *suffixes[2];
} formats[] = {
	{ "perfetto", TRACER_EXPORT_PERFETTO, { ".pftrace", ".perfetto-trace" } },
	{ "chrome", TRACER_EXPORT_CHROME, { ".json" } },
	{ "ctf", TRACER_EXPORT_CTF, { ".ctf" } },
	{ "ndjson", TRACER_EXPORT_NDJSON, { ".ndjson", ".jsonl" } },
};

struct export_args {
	const struct format *format;
	const char *output;
};

static int parse_format(const char *text, void *dest, struct tracer_error *error)
{
	struct suggestion suggestion = { .typed = text };

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		if (!strcasecmp(formats[i].name, text)) {
			*(const struct format **)dest = &formats[i];
			return 0;
		}
		suggestion_offer(&suggestion, formats[i].name);
	}
	error_usage(error, "unknown format \"%s\"", text);
	if (suggestion.best)
		error_remedy(error, "did you mean \"%s\"? Choose " FORMAT_NAMES, suggestion.best);
	else
		error_remedy(error, "choose " FORMAT_NAMES);
	return -EINVAL;
}

#define AT(member) offsetof(struct export_args, member)

/* clang-format off */
static const struct cli_option options[] = {
	{ "format", 'f', "FORMAT", parse_format, AT(format), FORMAT_NAMES },
	{ "output", 'o', "OUT", parse_string, AT(output),
	  "a file, or for ctf a directory; else stdout" },
	{ 0 },
};
/* clang-format on */

static const struct format *format_by_suffix(const char *path)
{
	const char *suffix = path ? strrchr(path, '.') : NULL;
	size_t size = suffix ? strlen(suffix) : 0;

	/* The shell completes a directory's name with a slash. */
	while (size && suffix[size - 1] == '/')
		size--;
	for (size_t i = 0; suffix && i < ARRAY_SIZE(formats); i++)
		for (size_t j = 0; j < ARRAY_SIZE(formats[i].suffixes); j++)
			if (formats[i].suffixes[j] && strlen(formats[i].suffixes[j]) == size &&
			    !strncasecmp(formats[i].suffixes[j], suffix, size))
				return &formats[i];
	return NULL;
}

struct job {
	struct tracer_exporter *exporter;
	bool failed;
};

static int on_event(const struct tracer_event *event, void *ctx)
{
	struct job *job = ctx;

	job->failed = tracer_exporter_add(event, job->exporter);
	return job->failed;
}

static int export_to(struct replay *replay, struct destination *to, const struct format *format,
		     struct tracer_error *error)
{
	TRACER_OPTS(tracer_export_opts, opts, .format = format->id, .sink = &to->files[0].sink,
		    .open = destination_sink, .open_ctx = to);
	TRACER_OPTS(tracer_callbacks, callbacks, .other = on_event);
	struct job job = { .exporter = tracer_exporter_new(replay->cursor, &opts, error) };
	int err, finish_err;

	if (!job.exporter)
		return -error->code;
	tracer_cursor_set_callbacks(replay->cursor, &callbacks);
	err = replay_run_until(replay, &job, &job.failed, error);
	/* What was read before a failure still makes a valid file. */
	finish_err = tracer_exporter_finish(job.exporter, err ? NULL : error);
	tracer_exporter_free(job.exporter);
	return err ? err : finish_err;
}

static int run_export(const struct invocation *call, struct tracer_error *error)
{
	const struct export_args *args = call->args;
	const struct format *format = args->format ? args->format : format_by_suffix(args->output);
	struct destination to = { .path = args->output, .input = call->operands[0] };
	struct replay replay = { 0 };
	int err;

	if (!format) {
		error_usage(error, "no format was given");
		error_remedy(error, "add --format with " FORMAT_NAMES);
		return -EINVAL;
	}
	err = replay_open(&replay, to.input, &call->filter, false, error);
	if (err)
		return err;
	err = format->id == TRACER_EXPORT_CTF
		      ? destination_open_directory(&to, error)
		      : destination_open_file(&to, format->id == TRACER_EXPORT_PERFETTO, error);
	/* Lines on a terminal are progress enough, and a bar would be drawn among them. */
	if (to.nr_files && isatty(to.files[0].fd))
		replay.progress.due_ns = UINT64_MAX;
	if (!err)
		err = export_to(&replay, &to, format, error);
	replay_close(&replay);
	return destination_close(&to, err, error);
}

const struct command export_command = {
	.name = "export",
	.operands = "FILE",
	.summary = "convert to Perfetto, Chrome JSON, CTF or NDJSON",
	.options = options,
	.args_bytes = sizeof(struct export_args),
	.min_operands = 1,
	.max_operands = 1,
	.filters = true,
	.run = run_export,
};
