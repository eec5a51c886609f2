// SPDX-License-Identifier: BSD-2-Clause
/* Choosing events by time, thread, name and duration. */
#include "events/filter.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/error.h"
#include "base/match.h"
#include "base/util.h"

enum verdict {
	VERDICT_NONE_YET,
	VERDICT_PASS,
	VERDICT_DROP,
};

int filter_init(struct filter *filter, const struct tracer_filter *given,
		const struct tracer_info *info, const struct names *names,
		struct tracer_error *error)
{
	struct tracer_filter own;
	int err = opts_copy(&own, sizeof(own), given, error);

	if (err)
		return err;
	filter->active =
		own.from_ns || own.to_ns || own.nr_tids || own.nr_names || own.slower_than_ns;
	filter->info = info;
	filter->names = names;
	filter->from_ns = own.from_ns;
	filter->to_ns = own.to_ns ? own.to_ns : UINT64_MAX;
	filter->slower_than_ns = own.slower_than_ns;
	filter->tids = calloc(own.nr_tids + 1, sizeof(*filter->tids));
	filter->globs = calloc(own.nr_names + 1, sizeof(*filter->globs));
	if (!filter->tids || !filter->globs)
		return error_no_memory(error);
	for (; filter->nr_tids < own.nr_tids; filter->nr_tids++)
		filter->tids[filter->nr_tids] = own.tids[filter->nr_tids];
	for (; filter->nr_globs < own.nr_names; filter->nr_globs++) {
		filter->globs[filter->nr_globs] = strdup(own.names[filter->nr_globs]);
		if (!filter->globs[filter->nr_globs])
			return error_no_memory(error);
	}
	return 0;
}

void filter_release(struct filter *filter)
{
	for (size_t i = 0; i < filter->nr_globs; i++)
		free(filter->globs[i]);
	free(filter->globs);
	free(filter->tids);
	free(filter->verdicts);
}

static bool thread_passes(const struct filter *filter, const struct tracer_thread *thread)
{
	for (size_t i = 0; i < filter->nr_tids; i++)
		if (filter->tids[i] == thread->tid)
			return true;
	return !filter->nr_tids;
}

bool filter_passes_name(struct filter *filter, uint32_t id)
{
	bool passes = !filter->nr_globs;

	if (id < filter->verdicts_capacity && filter->verdicts[id])
		return filter->verdicts[id] == VERDICT_PASS;
	for (size_t i = 0; i < filter->nr_globs && !passes; i++)
		passes = name_matches(filter->globs[i], filter->names->set.by_id[id]->text);
	if (!array_reserve(filter->verdicts, filter->verdicts_capacity, (size_t)id + 1))
		filter->verdicts[id] = passes ? VERDICT_PASS : VERDICT_DROP;
	return passes;
}

static bool names_pass(struct filter *filter, const struct tracer_event *event)
{
	if (!filter->nr_globs)
		return true;
	if (event->kind != TRACER_KIND_SAMPLE)
		return !event->site || filter_passes_name(filter, event->name_id);
	for (uint32_t i = 0; i < event->sample->depth; i++)
		if (filter_passes_name(filter, event->sample->path[i]))
			return true;
	return false;
}

/* These say how much of the trace there is to be had, so no filter hides them. */
static bool tells_of_coverage(const struct tracer_event *event)
{
	if (event->kind != TRACER_KIND_LIFECYCLE)
		return event->kind == TRACER_KIND_LOST;
	return event->lifecycle->kind <= TRACER_TRACING_RESUME ||
	       event->lifecycle->kind == TRACER_COVERAGE;
}

bool filter_passes(struct filter *filter, const struct tracer_event *event)
{
	uint64_t origin_ns = filter->info->start_ns, first_ns = event->ts_ns,
		 last_ns = event->ts_ns;

	if (!filter->active || tells_of_coverage(event))
		return true;
	if (event->kind == TRACER_KIND_SPAN_STATE && filter->slower_than_ns)
		return false;
	if (event->kind == TRACER_KIND_SPAN_BEGIN || event->kind == TRACER_KIND_SPAN_END) {
		if (filter->slower_than_ns && event->span->dur_ns <= filter->slower_than_ns)
			return false;
		first_ns = event->span->start_ns;
		last_ns = first_ns + event->span->dur_ns;
	}
	return max_u64(last_ns, origin_ns) - origin_ns >= filter->from_ns &&
	       max_u64(first_ns, origin_ns) - origin_ns <= filter->to_ns &&
	       thread_passes(filter, event->thread) && names_pass(filter, event);
}
