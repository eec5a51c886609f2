/* SPDX-License-Identifier: BSD-2-Clause */
/* What tracer_list() finds, as a table for each object or as JSON. */
#ifndef REPORT_PROBES_H
#define REPORT_PROBES_H

#include <tracer/probes.h>

#include "base/json.h"
#include "report/page.h"

struct probe_report {
	bool as_json;
	size_t count;
	struct json json;
	struct page page;
	struct table table;
	char *object; /* whose probes the table holds */
};

/* Lines are as long as they need be: people copy names from them. */
void probe_report_begin(struct probe_report *report, bool as_json, struct buffer *out);
/* A tracer_probe_fn whose @ctx is the report. */
int probe_report_add(const struct tracer_probe *probe, void *ctx);
/* Returns 0, or -ENOMEM if anything failed. */
int probe_report_end(struct probe_report *report);

#endif /* REPORT_PROBES_H */
