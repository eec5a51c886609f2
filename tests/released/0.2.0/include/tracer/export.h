/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Writing a cursor's events out for other tools. <tracer/consumer.h> includes this.
 *
 *	TRACER_OPTS(tracer_sink, sink, .write = send_to_client, .ctx = client);
 *	TRACER_OPTS(tracer_export_opts, opts, .format = TRACER_EXPORT_PERFETTO, .sink = &sink);
 *
 *	tracer_cursor_stop(cursor);
 *	err = tracer_export(cursor, &opts, &error);
 *
 * Every format is written as the events come, in memory that does not grow with their number.
 */
#ifndef TRACER_EXPORT_H
#define TRACER_EXPORT_H

#include <tracer/common.h>

#ifdef __cplusplus
extern "C" {
#endif

struct tracer_cursor;
struct tracer_event;
struct tracer_exporter;

/** Where a recording or an export goes. */
struct tracer_sink {
	size_t sz;
	/** Takes all @size bytes. Returns 0 or -errno. */
	int (*write)(const void *data, size_t size, void *ctx);
	void *ctx;
};

enum tracer_export_format {
	TRACER_EXPORT_PERFETTO = 0, /**< Perfetto's protobuf */
	TRACER_EXPORT_CHROME = 1,   /**< Chrome's trace event JSON */
	TRACER_EXPORT_CTF = 2,	    /**< Common Trace Format 1.8: a directory of files */
	TRACER_EXPORT_NDJSON = 3,   /**< a JSON object a line */
	/* Profiles: these hold the samples, added up, and no other events. */
	TRACER_EXPORT_PPROF = 4,  /**< pprof's protobuf, not compressed */
	TRACER_EXPORT_FOLDED = 5, /**< a stack and its weight a line, for flame graphs */
	/**
	 * OpenTelemetry's protobuf: a trace for each outermost span, or the outermost that the
	 * filter names. One is written if any of its spans is added, and then has all of them,
	 * which the exporter takes from the cursor. It reads OTEL_SERVICE_NAME and
	 * OTEL_RESOURCE_ATTRIBUTES.
	 */
	TRACER_EXPORT_OTLP = 6,
};

/** Only for profiles. */
enum tracer_export_flags {
	/** In place of CPU samples: the blocks that have stacks, weighted by the time blocked. */
	TRACER_EXPORT_OFF_CPU = 1 << 0,
	/** Leaves out the spans, which are labels in pprof and root frames when folded. */
	TRACER_EXPORT_NO_SPANS = 1 << 1,
};

/** The most files that one export opens. */
#define TRACER_EXPORT_MAX_FILES 65

struct tracer_export_opts {
	size_t sz;
	enum tracer_export_format format;
	/** Where a format of one file goes. The exporter copies the struct. */
	const struct tracer_sink *sink;
	/**
	 * For CTF, in place of @sink: fills in @sink for a new file called @name, which is
	 * "metadata" or "stream_N". Returns 0 or -errno. The caller closes its files once the
	 * export is over.
	 */
	int (*open)(const char *name, struct tracer_sink *sink, void *ctx);
	void *open_ctx;
	uint64_t flags; /**< enum tracer_export_flags */
};

/**
 * Exports all that is left in @cursor, through its filter, and returns 0 or -errno. It takes the
 * cursor's callbacks away. On a live cursor it returns when the trace ends: to export what has
 * happened so far, call tracer_cursor_stop() first.
 */
TRACER_API int tracer_export(struct tracer_cursor *cursor, const struct tracer_export_opts *opts,
			     struct tracer_error *error);

/**
 * Starts an export for a caller that polls @cursor itself, and passes each event on to
 * tracer_exporter_add(). The cursor must outlive the exporter.
 */
TRACER_API struct tracer_exporter *tracer_exporter_new(struct tracer_cursor *cursor,
						       const struct tracer_export_opts *opts,
						       struct tracer_error *error);

/**
 * Exports one event. It is a tracer_event_fn whose context is the exporter: give it as the @other,
 * the @sample and the @span_state of tracer_callbacks. Returns 0 or -errno; after one failure
 * nothing more is written, and tracer_exporter_finish() gives the cause.
 */
TRACER_API int tracer_exporter_add(const struct tracer_event *event, void *exporter);

/** Hands what is buffered to the sinks, for a reader that follows live. Returns 0 or -errno. */
TRACER_API int tracer_exporter_flush(struct tracer_exporter *exporter);

/**
 * Writes the spans that are still open and ends the file. The cursor need not be done, but nothing
 * can be added afterwards. Not for use from a callback. Returns 0 or -errno.
 */
TRACER_API int tracer_exporter_finish(struct tracer_exporter *exporter, struct tracer_error *error);

/** Accepts NULL. An export that was not finished is left cut short. */
TRACER_API void tracer_exporter_free(struct tracer_exporter *exporter);

#ifdef __cplusplus
}
#endif

#endif /* TRACER_EXPORT_H */
