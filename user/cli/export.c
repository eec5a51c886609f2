// SPDX-License-Identifier: BSD-2-Clause
/* tracer export: a recording in another tool's format. */
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/suggest.h"
#include "cli/cli.h"
#include "cli/output.h"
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

/* The files of an export: one, or those in a directory. */
struct destination {
	const char *path;
	const char *input;
	struct output files[TRACER_EXPORT_MAX_FILES];
	size_t nr_files;
	struct tracer_error error; /* why one could not be opened */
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
		error_remedy(error, "did you mean \"%s\"?", suggestion.best);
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

	for (size_t i = 0; suffix && i < ARRAY_SIZE(formats); i++)
		for (size_t j = 0; j < ARRAY_SIZE(formats[i].suffixes); j++)
			if (formats[i].suffixes[j] && !strcmp(formats[i].suffixes[j], suffix))
				return &formats[i];
	return NULL;
}

/* Returns the file of this name in the directory, opening it if need be, or NULL. */
static struct output *directory_file(struct destination *to, const char *name)
{
	struct output *file = &to->files[to->nr_files];
	char *path;
	int err;

	for (size_t i = 0; i < to->nr_files; i++)
		if (!strcmp(basename(to->files[i].name), name))
			return &to->files[i];
	if (to->nr_files == ARRAY_SIZE(to->files)) {
		error_set(&to->error, EMFILE, "%s holds too many files", to->path);
		return NULL;
	}
	if (asprintf(&path, "%s/%s", to->path, name) < 0) {
		error_no_memory(&to->error);
		return NULL;
	}
	err = output_open(file, path, to->input, &to->error);
	free(path);
	to->nr_files += !err;
	return err ? NULL : file;
}

static int open_sink(const char *name, struct tracer_sink *sink, void *ctx)
{
	struct destination *to = ctx;
	struct output *file = directory_file(to, name);

	if (!file)
		return -to->error.code;
	*sink = file->sink;
	return 0;
}

/* Readers take every file in the directory for a stream, so only an earlier export may be there. */
static int open_directory(struct destination *to, struct tracer_error *error)
{
	struct dirent *entry;
	DIR *dir;
	int err;

	if (!to->path || !strcmp(to->path, "-")) {
		error_usage(error, "a CTF trace is a directory");
		error_remedy(error, "name it with -o");
		return -EINVAL;
	}
	err = output_mkdir(to->path, error);
	if (err)
		return err;
	dir = opendir(to->path);
	if (!dir)
		return error_system(error, errno, "cannot read %s", to->path);
	while (!err && (entry = readdir(dir))) {
		const char *name = entry->d_name;

		if (name[0] == '.')
			continue;
		if (!strcmp(name, "metadata") || !strncmp(name, "stream_", strlen("stream_"))) {
			err = directory_file(to, name) ? 0 : -to->error.code;
			continue;
		}
		err = error_set(error, ENOTEMPTY, "will not write to %s: it holds other files",
				to->path);
		error_remedy(error, "give -o a new or empty directory");
	}
	closedir(dir);
	return err;
}

static int open_file(struct destination *to, const struct format *format,
		     struct tracer_error *error)
{
	int err = output_open(&to->files[0], to->path, to->input, error);

	to->nr_files += !err;
	if (err || format->id != TRACER_EXPORT_PERFETTO || !isatty(to->files[0].fd))
		return err;
	error_usage(error, "will not write a binary format to a terminal");
	error_remedy(error, "name a file with -o");
	return -EINVAL;
}

/* A file's own account of a failure names it, so it takes the place of @err. */
static int close_files(struct destination *to, int err, struct tracer_error *error)
{
	for (size_t i = 0; i < to->nr_files; i++) {
		int close_err;

		/* A file with no events must still be made, or emptied. */
		if (!err)
			output_write(&to->files[i], "", 0);
		close_err = output_close(&to->files[i], error);
		err = close_err ? close_err : err;
	}
	if (!to->error.code)
		return err;
	*error = to->error;
	return -error->code;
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
		    .open = open_sink, .open_ctx = to);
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
	err = format->id == TRACER_EXPORT_CTF ? open_directory(&to, error)
					      : open_file(&to, format, error);
	/* Lines on a terminal are progress enough, and a bar would be drawn among them. */
	if (to.nr_files && isatty(to.files[0].fd))
		replay.progress.due_ns = UINT64_MAX;
	if (!err)
		err = export_to(&replay, &to, format, error);
	replay_close(&replay);
	return close_files(&to, err, error);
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
