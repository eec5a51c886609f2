// SPDX-License-Identifier: BSD-2-Clause
/* The parts of a span's sums that most instances lack, and the figures derived from the sums. */
#include "stats/figures.h"

#include <math.h>
#include <string.h>

/* What follows @base in the counter's @name, if that is only modifiers; or else NULL. */
static const char *modifiers_of(const char *name, const char *base)
{
	size_t size = strlen(base);

	return !strncmp(name, base, size) && (!name[size] || name[size] == ':') ? name + size
										: NULL;
}

struct ipc_counters ipc_counters_find(const struct tracer_info *info)
{
	for (uint32_t i = 0; i < info->nr_counters; i++) {
		const char *wanted = modifiers_of(info->counters[i], "instructions");

		for (uint32_t c = 0; wanted && c < info->nr_counters; c++) {
			const char *modifiers = modifiers_of(info->counters[c], "cycles");

			if (!modifiers)
				modifiers = modifiers_of(info->counters[c], "cpu-cycles");
			if (modifiers && !strcmp(modifiers, wanted))
				return (struct ipc_counters){ 1U << i | 1U << c, i, c };
		}
	}
	return (struct ipc_counters){ 0 };
}

void span_figures_add_counters(struct span_figures *figures, const struct tracer_span *span,
			       const struct ipc_counters *ipc)
{
	figures->counted++;
	for (uint32_t rest = span->counters_known; rest; rest &= rest - 1) {
		int i = __builtin_ctz(rest);

		figures->counters[i].total += span->counters[i];
		figures->counters[i].spans++;
	}
	if (ipc->mask && (span->counters_known & ipc->mask) == ipc->mask) {
		figures->ipc_instructions += span->counters[ipc->instructions];
		figures->ipc_cycles += span->counters[ipc->cycles];
	}
}

struct breakdown span_breakdown(const struct tracer_info *info, const struct span_figures *figures)
{
	const uint64_t *ns = figures->time_ns;
	uint64_t known_ns = figures->wall_ns.total - ns[TIME_UNKNOWN];
	bool measured = info->origin != TRACER_ORIGIN_SELF && (known_ns || !ns[TIME_UNKNOWN]);
	struct breakdown breakdown;

	for (enum time_category category = 0; category < NR_TIME_CATEGORIES; category++)
		breakdown.ns[category] = measured ? ns[category] : TRACER_UNKNOWN;
	if (measured)
		breakdown.ns[TIME_ON_CPU] = known_ns - ns[TIME_RUN_QUEUE] - ns[TIME_BLOCKED];
	else
		breakdown.ns[TIME_UNKNOWN] = figures->wall_ns.total;
	return breakdown;
}

uint64_t breakdown_own_ns(const struct breakdown *breakdown, enum time_category category)
{
	uint64_t ns = breakdown->ns[category];

	for (enum time_category child = 0; child < NR_TIME_CATEGORIES; child++)
		if (child != category && time_categories[child].parent == category)
			ns = sub_or_zero(ns, breakdown->ns[child]);
	return ns;
}

double span_ipc(const struct span_figures *figures)
{
	if (!figures->ipc_cycles)
		return NAN;
	return (double)figures->ipc_instructions / (double)figures->ipc_cycles;
}

double span_counter_mean(const struct span_figures *figures, uint32_t counter)
{
	uint64_t instances = span_counter_instances(figures, counter);

	return instances ? (double)figures->counters[counter].total / (double)instances : NAN;
}
