/* SPDX-License-Identifier: BSD-2-Clause */
/* Sums over the instances of a span. Adding one is inline: it happens for every span. */
#ifndef STATS_FIGURES_H
#define STATS_FIGURES_H

#include <tracer/consumer.h>

#include "base/counts.h"
#include "base/time_category.h"
#include "stats/histogram.h"

struct counter_total {
	uint64_t total;
	uint64_t spans; /* those in which it was measured, but for span_figures.nr_zero */
};

/* Zeroed is empty. All but @incomplete is of the complete instances. */
struct span_figures {
	struct histogram wall_ns;
	uint64_t self_ns;
	uint64_t incomplete;
	uint64_t time_ns[NR_TIME_CATEGORIES]; /* but TIME_ON_CPU, which is what the others leave */
	uint64_t counted;		      /* instances that have counters, known or not */
	uint64_t nr_zero;		      /* those of them that have zero_counts */
	uint32_t zero_known;
	struct counter_total counters[TRACER_MAX_COUNTERS];
	uint64_t ipc_instructions; /* these two cover the same instances */
	uint64_t ipc_cycles;
	uint64_t nr_async; /* these three are of the instances that are async */
	uint64_t running_ns;
	uint64_t nr_runs;
	struct recent *last; /* NULL but with summary_opts.live */
};

/* The counters that give instructions per cycle. @mask has their bits, or is 0 without them. */
struct ipc_counters {
	uint32_t mask;
	uint32_t instructions;
	uint32_t cycles;
};

/* A span's wall time by category. If none was measured, all but TIME_UNKNOWN are TRACER_UNKNOWN. */
struct breakdown {
	uint64_t ns[NR_TIME_CATEGORIES];
};

struct ipc_counters ipc_counters_find(const struct tracer_info *info);

void span_figures_add_counters(struct span_figures *figures, const struct tracer_span *span,
			       const struct ipc_counters *ipc);

/* Adds a complete span. Returns 0 or -ENOMEM. */
static inline int span_figures_add(struct span_figures *figures, const struct tracer_span *span,
				   const struct ipc_counters *ipc)
{
	figures->self_ns += span->self_ns;
	if (span->on_cpu_ns != span->dur_ns) {
		if (span->off_cpu->unknown_ns == span->dur_ns)
			figures->time_ns[TIME_UNKNOWN] += span->dur_ns;
		else
			time_add_off_cpu(figures->time_ns, span);
	}
	if (span->async) {
		figures->nr_async++;
		figures->running_ns += span->async->running_ns;
		figures->nr_runs += span->async->nr_runs;
	}
	if (span->counters == zero_counts) {
		figures->counted++;
		figures->nr_zero++;
		figures->zero_known = span->counters_known;
	} else if (unlikely(span->counters)) {
		span_figures_add_counters(figures, span, ipc);
	}
	return histogram_add(&figures->wall_ns, span->dur_ns);
}

/* The instances in which @counter was measured. */
static inline uint64_t span_counter_instances(const struct span_figures *figures, uint32_t counter)
{
	return figures->counters[counter].spans +
	       (figures->zero_known >> counter & 1 ? figures->nr_zero : 0);
}

/* Whether its instances are async, and told when they ran, were ready or waited. */
static inline bool span_has_states(const struct span_figures *figures)
{
	return figures->nr_async && (figures->running_ns || figures->time_ns[TIME_READY] ||
				     figures->time_ns[TIME_WAITING]);
}

struct breakdown span_breakdown(const struct tracer_info *info, const struct span_figures *figures);
/* The time in @category and in none of its children. */
uint64_t breakdown_own_ns(const struct breakdown *breakdown, enum time_category category);
/* These give NaN for what was not measured. */
double span_ipc(const struct span_figures *figures);
double span_counter_mean(const struct span_figures *figures, uint32_t counter);

#endif /* STATS_FIGURES_H */
