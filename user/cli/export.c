// SPDX-License-Identifier: BSD-2-Clause
/* tracer export: a recording in another tool's format. */
#include <string.h>
#include <unistd.h>

#include "base/suggest.h"
#include "cli/commands.h"
#include "cli/messages/message.h"
#include "cli/output/destination.h"
#include "cli/replay.h"
#include "export/exporter.h"

#define FORMAT_NAMES "perfetto, chrome, ctf, ndjson, otlp, pprof or folded"

static const struct format {
	const char *name;
	enum tracer_export_format id;
	const char *suffixes[2];
	bool binary;
	bool profile;
} formats[] = {
	{ "perfetto", TRACER_EXPORT_PERFETTO, { ".pftrace", ".perfetto-trace" }, .binary = true },
	{ "chrome", TRACER_EXPORT_CHROME, .suffixes = { ".json" } },
	{ "ctf", TRACER_EXPORT_CTF, .suffixes = { ".ctf" } },
	{ "ndjson", TRACER_EXPORT_NDJSON, .suffixes = { ".ndjson", ".jsonl" } },
	{ "otlp", TRACER_EXPORT_OTLP, { ".otlp" }, .binary = true },
	{ "pprof", TRACER_EXPORT_PPROF, { ".pprof", ".prof" }, .binary = true, .profile = true },
	{ "folded", TRACER_EXPORT_FOLDED, { ".folded", ".collapsed" }, .profile = true },
};

struct export_args {
	const struct format *format;
	const char *output;
	bool off_cpu;
	bool no_spans;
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
	{ "off-cpu", 0, NULL, parse_flag, AT(off_cpu),
	  "a profile of the long blocks, by their time" },
	{ "no-spans", 0, NULL, parse_flag, AT(no_spans),
	  "a profile with no spans as frames or labels" },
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
	bool excerpts;
	bool gaps;
	bool has_spans;
};

static int on_event(const struct tracer_event *event, void *ctx)
{
	struct job *job = ctx;

	if (event->kind == TRACER_KIND_LOST)
		*(event->loss->cause == TRACER_LOSS_NOT_KEPT ? &job->excerpts : &job->gaps) = true;
	job->has_spans |= event_is_span(event);
	job->failed = tracer_exporter_add(event, job->exporter);
	return job->failed;
}

/* A profile has no place for gaps, and an empty one does not say why. */
static void warn_of_profile(const struct job *job)
{
	const struct tracer_exporter *exporter = job->exporter;

	if (!exporter->nr_samples && exporter->opts.flags & TRACER_EXPORT_OFF_CPU)
		cli_say("warning: the profile is empty: no block with a stack was recorded, or passes the filters; see --stacks-above");
	else if (!exporter->nr_samples && !exporter->info->sample_period_ns)
		cli_say("warning: the profile is empty: the recording has no CPU samples; see --sample");
	else if (!exporter->nr_samples)
		cli_say("warning: the profile is empty: no CPU sample was recorded, or passes the filters");
	else if (job->excerpts)
		cli_say("warning: this is not the run's profile, but that of the excerpts which --trigger or --max-size kept");
	else if (job->gaps)
		cli_say("warning: the recording has gaps, which the profile does not show; `tracer report` lists them");
}

/* Nor has OTLP. */
static void warn_of_traces(const struct job *job)
{
	if (!job->has_spans)
		cli_say("warning: there are no traces: no span was recorded, or passes the filters");
	else if (job->gaps)
		cli_say("warning: the recording has gaps, so traces may lack spans; `tracer report` lists them");
}

static int export_to(struct replay *replay, struct destination *to, const struct format *format,
		     uint64_t flags, struct tracer_error *error)
{
	TRACER_OPTS(tracer_export_opts, opts, .format = format->id, .sink = &to->files[0].sink,
		    .open = destination_sink, .open_ctx = to, .flags = flags);
	TRACER_OPTS(tracer_callbacks, callbacks, .other = on_event, .sample = on_event,
		    .span_state = on_event);
	struct job job = { .exporter = tracer_exporter_new(replay->cursor, &opts, error) };
	int err, finish_err;

	if (!job.exporter)
		return -error->code;
	tracer_cursor_set_callbacks(replay->cursor, &callbacks);
	err = replay_run_until(replay, &job, &job.failed, error);
	/* What was read before a failure still makes a valid file. */
	finish_err = tracer_exporter_finish(job.exporter, err ? NULL : error);
	if (!err && !finish_err && format->profile)
		warn_of_profile(&job);
	if (!err && !finish_err && format->id == TRACER_EXPORT_OTLP)
		warn_of_traces(&job);
	tracer_exporter_free(job.exporter);
	return err ? err : finish_err;
}

static int run_export(const struct invocation *call, struct tracer_error *error)
{
	const struct export_args *args = call->args;
	const struct format *format = args->format ? args->format : format_by_suffix(args->output);
	struct destination to = { .path = args->output, .input = call->operands[0] };
	uint64_t flags = (args->off_cpu ? TRACER_EXPORT_OFF_CPU : 0) |
			 (args->no_spans ? TRACER_EXPORT_NO_SPANS : 0);
	struct replay replay = { 0 };
	int err;

	if (!format) {
		error_usage(error, "no format was given");
		error_remedy(error, "add --format with " FORMAT_NAMES);
		return -EINVAL;
	}
	if (flags && !format->profile)
		return error_usage(error, "%s is only for the formats pprof and folded",
				   args->off_cpu ? "--off-cpu" : "--no-spans");
	err = replay_open(&replay, to.input, call, false, error);
	if (err)
		return err;
	err = format->id == TRACER_EXPORT_CTF ? destination_open_directory(&to, error)
					      : destination_open_file(&to, format->binary, error);
	/* Lines on a terminal are progress enough, and a bar would be drawn among them. */
	if (to.nr_files && isatty(to.files[0].fd))
		replay.progress.due_ns = UINT64_MAX;
	if (!err)
		err = export_to(&replay, &to, format, flags, error);
	replay_close(&replay);
	return destination_close(&to, err, error);
}

const struct command export_command = {
	.name = "export",
	.operands = "FILE",
	.summary = "convert to Perfetto, pprof, NDJSON and other formats",
	.options = options,
	.args_bytes = sizeof(struct export_args),
	.min_operands = 1,
	.max_operands = 1,
	.filters = true,
	.run = run_export,
};
