/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A summary for people and for programs. Each of these appends to @out, and returns 0 or -ENOMEM.
 * Text fits in @columns; with 0 there is no limit, and no name or list is cut short.
 */
#ifndef REPORT_SUMMARY_H
#define REPORT_SUMMARY_H

#include "base/text.h"
#include "stats/summary.h"

int report_text(const struct summary *summary, size_t columns, struct buffer *out);
int report_json(const struct summary *summary, struct buffer *out);
/* The same for the @stored summary of a recording, with that of the events which it @kept. */
int report_json_with_kept(const struct summary *stored, const struct summary *kept,
			  struct buffer *out);

#endif /* REPORT_SUMMARY_H */
