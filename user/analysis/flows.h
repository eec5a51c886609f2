/* SPDX-License-Identifier: BSD-2-Clause */
/* Flow latencies: matches begins with ends, which may come in either order, in bounded memory. */
#ifndef ANALYSIS_FLOWS_H
#define ANALYSIS_FLOWS_H

#include <tracer/consumer.h>

#include "analysis/histogram.h"

struct flow_stats {
	const char *name;
	struct histogram wall_ns;
	uint64_t unended;   /* begins with no end so far */
	uint64_t unbegun;   /* ends with no begin */
	uint64_t forgotten; /* halves that were given up, because too many were waiting */
};

#endif /* ANALYSIS_FLOWS_H */
