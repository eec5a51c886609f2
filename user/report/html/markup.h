/* SPDX-License-Identifier: BSD-2-Clause */
/* Writing markup in which names can only ever be text. */
#ifndef REPORT_HTML_MARKUP_H
#define REPORT_HTML_MARKUP_H

#include "base/text.h"
#include "stats/summary.h"

struct html {
	struct buffer *out;
	const struct summary *summary;
	bool failed; /* out of memory */
};

/*
 * Only @fmt can be markup: every %s is escaped, for use as text or in a quoted attribute. The other
 * conversions are %u, %.3f and %%.
 */
void html_put(struct html *html, const char *fmt, ...) PRINTF_LIKE(2, 3);

/* @part of @whole in percent, from 0 to 100. */
double html_percent(double part, double whole);
/* A name always has the same colour, from 0 to 359. */
unsigned int html_hue(const struct html *html, const char *name);
/* The colours of the categories whose bits are in @categories. */
void html_legend(struct html *html, unsigned int categories);

/* Cells that a table can be sorted by. The second returns the categories that it drew. */
void html_duration_cell(struct html *html, uint64_t ns);
unsigned int html_breakdown_cell(struct html *html, const struct breakdown *breakdown,
				 uint64_t whole_ns);
/* A percentage, and a bar of it. */
void html_share(struct html *html, double share, enum time_category category);

#endif /* REPORT_HTML_MARKUP_H */
