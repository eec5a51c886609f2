/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A summary for people and for programs. Each of these appends to @out, and returns 0 or -ENOMEM.
 * Text fits in @columns; with 0 there is no limit, and no name or list is cut short.
 */
#ifndef REPORT_REPORT_H
#define REPORT_REPORT_H

#include "analysis/summary.h"
#include "base/text.h"

struct json;

int report_text(const struct summary *summary, size_t columns, struct buffer *out);
/* One screen of the live view, in at most @rows lines; 0 is no limit. */
int report_live(const struct summary *summary, size_t columns, size_t rows, struct buffer *out);
int report_json(const struct summary *summary, struct buffer *out);
/* The members of report_json()'s object, for a document that holds more. */
void report_json_members(const struct summary *summary, struct json *json);

/* How many events were lost, for a heading: 0, 1,234, over 1,234, or some. */
struct text_figure report_lost_text(const struct summary *summary);

#endif /* REPORT_REPORT_H */
