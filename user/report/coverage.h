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
	char s[256];
};

/* Where the figures are from, in words; empty if that is simply the recording's events. */
struct source_text report_source_text(const struct summary *summary);
/* The same as a value for JSON. */
const char *report_source_key(const struct summary *summary);
bool report_any_partial(const struct summary *summary);

#endif /* REPORT_COVERAGE_H */
