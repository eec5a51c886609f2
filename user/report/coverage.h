/* SPDX-License-Identifier: BSD-2-Clause */
/* What a summary covers and what it lacks, in words. */
#ifndef REPORT_COVERAGE_H
#define REPORT_COVERAGE_H

#include "stats/summary.h"

struct lost_text {
	char s[64];
};

/* For a heading: "0 lost", "over 1,234 lost", "some lost", "loss unknown". */
struct lost_text report_lost_text(const struct summary *summary);

struct source_text {
	char s[400];
};

/* Where the figures are from, in words; empty if that is simply the recording's events. */
struct source_text report_source_text(const struct summary *summary);
/* The same as a value for JSON. */
const char *report_source_key(const struct summary *summary);
bool report_any_partial(const struct summary *summary);

/* The time that a name's count is of; TRACER_UNKNOWN for excerpts. @coverage may be NULL. */
uint64_t report_covered_ns(const struct summary *summary, const struct name_coverage *coverage);
/* Whether the budget has changed what the summary shows of it. */
bool report_tells_of(const struct summary *summary, const struct name_coverage *coverage);
/* What the overhead budget did to it in a trace of @duration_ns, in a sentence or two. */
struct source_text report_coverage_text(const struct name_coverage *coverage, uint64_t duration_ns);

#endif /* REPORT_COVERAGE_H */
