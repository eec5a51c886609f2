// SPDX-License-Identifier: BSD-2-Clause
/* The spans and flows that are being explained, and what the passes share. */
#include "explain/analysis.h"

bool narrowing_filter_admits(const struct analysis *analysis, pid_t tid, uint64_t start_ns,
			     uint64_t dur_ns)
{
	const struct tracer_filter *filter = analysis->opts->filter;
	uint64_t from_ns = sub_or_zero(start_ns, analysis->tail.start_ns);

	if (from_ns + dur_ns < filter->from_ns || (filter->to_ns && from_ns > filter->to_ns))
		return false;
	for (size_t i = 0; i < filter->nr_tids; i++)
		if (filter->tids[i] == tid)
			return true;
	return !filter->nr_tids;
}

struct instance *subject_instance(struct subject *subject, size_t i)
{
	if (i < subject->slow.size)
		return &subject->slow.instances[i];
	i -= subject->slow.size;
	if (i < subject->typical.size)
		return &subject->typical.instances[i];
	i -= subject->typical.size;
	if (i < subject->sampled.size)
		return &subject->sampled.instances[i];
	i -= subject->sampled.size;
	return i < subject->result.nr_worst ? &subject->worst[i] : NULL;
}
