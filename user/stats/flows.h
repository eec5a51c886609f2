/* SPDX-License-Identifier: BSD-2-Clause */
/* Flow latencies: matches begins with ends, which may come in either order, in bounded memory. */
#ifndef STATS_FLOWS_H
#define STATS_FLOWS_H

#include <tracer/consumer.h>

#include "base/map.h"
#include "stats/histogram.h"

/* A half waits for its other half at least until this many later ones are waiting too. */
#define FLOWS_MAX_WAITING (1U << 18)

struct flow_stats {
	const char *name;
	bool partial;
	struct histogram wall_ns;
	uint64_t unended;   /* begins with no end so far */
	uint64_t unbegun;   /* ends with no begin */
	uint64_t forgotten; /* halves that were given up, because too many were waiting */
};

/* Zeroed is empty. When @young fills up, @old is forgotten and @young takes its place. */
struct flow_matcher {
	struct map young; /* halves, by flow id */
	struct map old;
};

/* Adds a flow's begin or end, with the statistics for its name. Returns 0 or -ENOMEM. */
int flow_matcher_add(struct flow_matcher *matcher, struct flow_stats *stats,
		     const struct tracer_event *event);
void flow_matcher_release(struct flow_matcher *matcher);

#endif /* STATS_FLOWS_H */
