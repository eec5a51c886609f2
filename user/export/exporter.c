// SPDX-License-Identifier: BSD-2-Clause
/* The exporters' public functions, and their buffered files. */
#include "export/exporter.h"

#include <stdlib.h>

static const struct export_format *const formats[] = {
	[TRACER_EXPORT_PERFETTO] = &perfetto_format, [TRACER_EXPORT_CHROME] = &chrome_format,
	[TRACER_EXPORT_CTF] = &ctf_format,	     [TRACER_EXPORT_NDJSON] = &ndjson_format,
	[TRACER_EXPORT_PPROF] = &pprof_format,	     [TRACER_EXPORT_FOLDED] = &folded_format,
	[TRACER_EXPORT_OTLP] = &otlp_format,
};

static int check_opts(const struct tracer_export_opts *opts, struct tracer_error *error)
{
	const uint64_t profile_flags = TRACER_EXPORT_OFF_CPU | TRACER_EXPORT_NO_SPANS;

	if ((size_t)opts->format >= ARRAY_SIZE(formats))
		return error_usage(error, "libtracer %s has no export format %d", tracer_version(),
				   (int)opts->format);
	if (opts->flags & ~(formats[opts->format]->event ? 0 : profile_flags))
		return error_usage(error, "a flag is set that export format %d does not take",
				   (int)opts->format);
	return 0;
}

static int after_event(struct tracer_exporter *exporter, int err)
{
	if (!err && exporter->output.buffer.size >= EXPORT_FULL_BYTES)
		err = export_file_flush(&exporter->output);
	return exporter->err = err;
}

static int add_sample(const struct tracer_event *event, void *ctx)
{
	struct tracer_exporter *exporter = ctx;

	exporter->nr_samples++;
	return after_event(exporter, exporter->format->sample(exporter, event));
}

static int open_main_file(struct tracer_exporter *exporter, struct tracer_error *error)
{
	const char *name = exporter->format->main_file;
	int err;

	if (!name)
		return export_file_init(&exporter->output, exporter->opts.sink, error);
	if (!exporter->opts.open) {
		error_usage(error, "this format has several files");
		error_remedy(error, "give tracer_export_opts an open function");
		return -EINVAL;
	}
	err = export_file_open(&exporter->output, &exporter->opts, name);
	return err ? error_system(error, err, "cannot create the export's %s", name) : 0;
}

struct tracer_exporter *tracer_exporter_new(struct tracer_cursor *cursor,
					    const struct tracer_export_opts *opts,
					    struct tracer_error *error)
{
	struct tracer_exporter *exporter;
	struct tracer_export_opts ours;
	int err;

	if (opts_copy(&ours, sizeof(ours), opts, error) || check_opts(&ours, error))
		return NULL;
	exporter = calloc(1, formats[ours.format]->size);
	if (!exporter) {
		error_no_memory(error);
		return NULL;
	}
	exporter->format = formats[ours.format];
	exporter->cursor = cursor;
	exporter->info = tracer_cursor_info(cursor);
	exporter->opts = ours;
	exporter->picker = (struct sample_picker){ cursor, ours.flags & TRACER_EXPORT_OFF_CPU,
						   add_sample, .ctx = exporter };
	err = open_main_file(exporter, error);
	if (!err && exporter->format->init)
		err = exporter->format->init(exporter, error);
	if (!err)
		return exporter;
	tracer_exporter_free(exporter);
	errno = -err;
	return NULL;
}

/* Returns 0 if more may be written. */
static int get_ready(struct tracer_exporter *exporter)
{
	if (!exporter->started && exporter->format->start)
		exporter->err = exporter->format->start(exporter);
	exporter->started = true;
	return exporter->finished && !exporter->err ? -EINVAL : exporter->err;
}

int tracer_exporter_add(const struct tracer_event *event, void *ctx)
{
	struct tracer_exporter *exporter = ctx;
	const struct export_format *format = exporter->format;
	int err = get_ready(exporter);

	if (err || (event->kind == TRACER_KIND_SPAN_STATE && !format->has_states))
		return err;
	if (format->sample)
		err = sample_picker_add(event, &exporter->picker);
	if (!err && format->event && event->kind != TRACER_KIND_SAMPLE)
		err = format->event(exporter, event);
	return after_event(exporter, err);
}

static int add_open_span(const struct tracer_event *event, void *ctx)
{
	struct tracer_exporter *exporter = ctx;

	return after_event(exporter, exporter->format->open_span(exporter, event));
}

int tracer_exporter_flush(struct tracer_exporter *exporter)
{
	if (!exporter->err)
		exporter->err = export_file_flush(&exporter->output);
	if (!exporter->err && exporter->format->flush)
		exporter->err = exporter->format->flush(exporter);
	return exporter->err;
}

int tracer_exporter_finish(struct tracer_exporter *exporter, struct tracer_error *error)
{
	int err;

	if (exporter->finished)
		return error_usage(error, "the export is finished already");
	if (!get_ready(exporter))
		exporter->err = sample_picker_flush(&exporter->picker);
	if (!exporter->err && exporter->format->open_span) {
		err = tracer_cursor_open_spans(exporter->cursor, add_open_span, exporter);
		if (err < 0 && !exporter->err)
			return error_system(error, err, "cannot list the spans that are open");
	}
	exporter->finished = true;
	if (!exporter->err && exporter->format->finish)
		exporter->err = exporter->format->finish(exporter);
	err = tracer_exporter_flush(exporter);
	return err ? error_system(error, err, "cannot write the export") : 0;
}

void tracer_exporter_free(struct tracer_exporter *exporter)
{
	if (!exporter)
		return;
	if (exporter->format->release)
		exporter->format->release(exporter);
	sample_picker_release(&exporter->picker);
	details_release(&exporter->details);
	buffer_release(&exporter->output.buffer);
	free(exporter);
}

/* Returns 0, or the error of the cursor. The exporter keeps its own. */
static int add_all(struct tracer_exporter *exporter)
{
	struct tracer_cursor *cursor = exporter->cursor;

	while (!exporter->err && !tracer_cursor_done(cursor)) {
		ssize_t count = tracer_cursor_poll(cursor, exporter, 0);

		if (count < 0)
			return (int)count;
		if (count || tracer_cursor_done(cursor) || tracer_cursor_fd(cursor) < 0)
			continue;
		if (!tracer_exporter_flush(exporter))
			tracer_cursor_wait(cursor, -1);
	}
	return 0;
}

int tracer_export(struct tracer_cursor *cursor, const struct tracer_export_opts *opts,
		  struct tracer_error *error)
{
	TRACER_OPTS(tracer_callbacks, callbacks, .other = tracer_exporter_add,
		    .sample = tracer_exporter_add, .span_state = tracer_exporter_add);
	struct tracer_exporter *exporter = tracer_exporter_new(cursor, opts, error);
	int read_err, err;

	if (!exporter)
		return -errno;
	tracer_cursor_set_callbacks(cursor, &callbacks);
	read_err = add_all(exporter);
	callbacks.other = callbacks.sample = callbacks.span_state = NULL;
	tracer_cursor_set_callbacks(cursor, &callbacks);
	/* What was read before a failure still makes a valid file. */
	err = tracer_exporter_finish(exporter, error);
	tracer_exporter_free(exporter);
	if (!err && read_err) {
		if (error)
			*error = *tracer_cursor_error(cursor);
		err = read_err;
	}
	if (err)
		errno = -err;
	return err;
}
