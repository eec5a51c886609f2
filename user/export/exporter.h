/* SPDX-License-Identifier: BSD-2-Clause */
/* What an export format is. Each has a file that defines one, and a row in exporter.c. */
#ifndef EXPORT_EXPORTER_H
#define EXPORT_EXPORTER_H

#include "base/error.h"
#include "cursor/sample_picker.h"
#include "export/details.h"
#include "export/file.h"

/* The first member of each format's own struct. */
struct tracer_exporter {
	const struct export_format *format;
	struct tracer_cursor *cursor;
	const struct tracer_info *info;
	struct tracer_export_opts opts;
	struct export_file output; /* the only file, or the one that describes the others */
	struct details details;
	struct sample_picker picker;
	uint64_t nr_samples; /* that were exported */
	bool started;
	bool finished;
	int err;
};

/* Operations return 0 or -errno. Any may be NULL; a format with no @event is a profile. */
struct export_format {
	size_t size;	       /* of the format's own struct, which starts zeroed */
	const char *main_file; /* for a format of several files */
	bool has_states;       /* @event takes those of TRACER_KIND_SPAN_STATE too */
	int (*init)(struct tracer_exporter *exporter, struct tracer_error *error);
	/* Called before the first event, once the trace's info is known. */
	int (*start)(struct tracer_exporter *exporter);
	int (*event)(struct tracer_exporter *exporter, const struct tracer_event *event);
	int (*sample)(struct tracer_exporter *exporter, const struct tracer_event *event);
	/* Called after the last event, with the begin of each span that has not ended. */
	int (*open_span)(struct tracer_exporter *exporter, const struct tracer_event *event);
	int (*finish)(struct tracer_exporter *exporter);
	/* Flushes the files other than @output. */
	int (*flush)(struct tracer_exporter *exporter);
	void (*release)(struct tracer_exporter *exporter);
};

extern const struct export_format perfetto_format, chrome_format, ctf_format, ndjson_format,
	pprof_format, folded_format, otlp_format;

#endif /* EXPORT_EXPORTER_H */
