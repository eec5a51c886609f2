/* SPDX-License-Identifier: BSD-2-Clause */
/* Chooses the names to explain, from the distribution of each. */
#ifndef EXPLAIN_CHOICE_H
#define EXPLAIN_CHOICE_H

#include "explain/analysis.h"
#include "explain/shape/bands.h"
#include "stats/summary.h"

/* All the instances of a span, or all the chains that start with one flow. */
struct population {
	const char *name;
	bool from_flow;
	bool partial;
	bool is_outermost; /* some instance was */
	struct histogram wall_ns;
	struct histogram net_ns;      /* see shape/net.h; empty if none has waited for a CPU */
	struct histogram delayed_ns;  /* the whole times of those that have */
	const struct span_stats *run; /* in analysis.whole_run, or NULL */
	uint64_t incomplete;
	struct population *parent; /* the span around its latest instance */
	uint32_t parent_name_id;   /* that @parent was last looked up for, plus 1 */
	const char *flow;	   /* the chains that a span last took part in */
	struct course *course;	   /* NULL for all but so many names */
	uint64_t probes_off_ns;	   /* when its probes were last said to have been off, or 0 */
	struct band bands[MAX_BANDS];
	size_t nr_bands;
};

/* Most have one time, which is added once, and shared out at the end. Both return 0 or -errno. */
static inline int population_add(struct population *population, const struct ended_instance *ended)
{
	if (ended->net_ns == ended->dur_ns)
		return histogram_add(&population->wall_ns, ended->dur_ns);
	return histogram_add(&population->delayed_ns, ended->dur_ns)
		       ?: histogram_add(&population->net_ns, ended->net_ns);
}

static inline int population_complete(struct population *population)
{
	if (!population->delayed_ns.count)
		return 0;
	return histogram_merge(&population->net_ns, &population->wall_ns)
		       ?: histogram_merge(&population->wall_ns, &population->delayed_ns);
}

/* Fills in the analysis's subjects. The maps are by name: of spans, and of chains. */
int choose_subjects(struct analysis *analysis, const struct map populations[2],
		    struct tracer_error *error);

#endif /* EXPLAIN_CHOICE_H */
