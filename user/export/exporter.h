/* SPDX-License-Identifier: BSD-2-Clause */
/* What the formats of an export share: their operations and a buffered file. */
#ifndef EXPORT_EXPORTER_H
#define EXPORT_EXPORTER_H

#include "base/error.h"
#include "export/details.h"

#define EXPORT_FULL_BYTES (64 * KIB)

struct export_file {
	struct tracer_sink sink;
	struct buffer buffer;
};

/* Hands the buffer to the sink. Returns 0 or -errno. */
int export_file_flush(struct export_file *output);

/* The first member of each format's own struct. */
struct tracer_exporter {
	const struct export_format *format;
	struct tracer_cursor *cursor;
	const struct tracer_info *info;
	struct tracer_export_opts opts;
	struct export_file output; /* the only file, or the one that describes the others */
	struct details details;
	bool started;
	bool finished;
	int err;
};

/* Operations return 0 or -errno. All but @event may be NULL. */
struct export_format {
	size_t size;	       /* of the format's own struct, which starts zeroed */
	const char *main_file; /* for a format of several files */
	/* Called before the first event, once the trace's info is known. */
	int (*start)(struct tracer_exporter *exporter);
	int (*event)(struct tracer_exporter *exporter, const struct tracer_event *event);
	/* Called after the last event, with the begin of each span that has not ended. */
	int (*open_span)(struct tracer_exporter *exporter, const struct tracer_event *event);
	int (*finish)(struct tracer_exporter *exporter);
	/* Flushes the files other than @output. */
	int (*flush)(struct tracer_exporter *exporter);
	void (*release)(struct tracer_exporter *exporter);
};

/* Opens one of the files of a format that has several. */
int exporter_open(struct tracer_exporter *exporter, const char *name, struct export_file *output);

extern const struct export_format perfetto_format, chrome_format, ctf_format, ndjson_format;

#endif /* EXPORT_EXPORTER_H */
