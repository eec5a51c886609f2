/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A live trace's summary, stored as the note of a recording that keeps only some of the events, so
 * that its report can still cover every span. These append to @out, and return 0 or -ENOMEM.
 */
#ifndef REPORT_WHOLE_RUN_H
#define REPORT_WHOLE_RUN_H

#include "abi/varint.h"
#include "report/report.h"

struct whole_run {
	struct bytes json;
	struct bytes wide_text;
	struct bytes narrow_text;
};

int whole_run_store(const struct summary *summary, struct buffer *out);
/* False unless @note holds such a summary. @run points into it. */
bool whole_run_load(struct whole_run *run, const void *note, size_t size);

/* The stored figures, and then those of what the file @kept. */
int whole_run_text(const struct whole_run *run, const struct summary *kept, size_t columns,
		   struct buffer *out);
int whole_run_json(const struct whole_run *run, const struct summary *kept, struct buffer *out);

#endif /* REPORT_WHOLE_RUN_H */
