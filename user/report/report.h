/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A summary for people and for programs. Each of these appends to @out, and returns 0 or -ENOMEM.
 * Text fits in @columns; with 0 there is no limit, and no name or list is cut short.
 */
#ifndef REPORT_REPORT_H
#define REPORT_REPORT_H

#include "base/text.h"
#include "stats/summary.h"

int report_text(const struct summary *summary, size_t columns, struct buffer *out);
/* One screen of the live view, in at most @rows lines; 0 is no limit. */
int report_live(const struct summary *summary, size_t columns, size_t rows, struct buffer *out);
int report_json(const struct summary *summary, struct buffer *out);
/* The same for the @stored summary of a recording, with that of the events which it @kept. */
int report_json_with_kept(const struct summary *stored, const struct summary *kept,
			  struct buffer *out);

struct lost_text {
	char s[64];
};

/* For a heading: "0 lost", "over 1,234 lost", "some lost", "loss unknown". */
struct lost_text report_lost_text(const struct summary *summary);

struct source_text {
	char s[256];
};

/* Where the figures are from, in words; empty if that is simply the recording's events. */
struct source_text report_source_text(const struct summary *summary);
/* The same as a value for JSON. */
const char *report_source_key(const struct summary *summary);
bool report_any_partial(const struct summary *summary);

#endif /* REPORT_REPORT_H */
