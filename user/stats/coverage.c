// SPDX-License-Identifier: BSD-2-Clause
/* Adding up the time between a name's changes of coverage. */
#include "stats/coverage.h"

#include <errno.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/util.h"
#include "events/fields.h"

static struct name_coverage *add(struct coverage *coverage, const char *text, size_t size)
{
	const struct interned *name;

	if (array_reserve(coverage->items, coverage->capacity, coverage->names.size + 1) ||
	    !(name = intern_add(&coverage->names, text, size)))
		return NULL;
	coverage->items[name->id].name = name->text;
	return &coverage->items[name->id];
}

struct name_coverage *coverage_add(struct coverage *coverage, const char *name)
{
	return coverage->names.size < COVERAGE_MAX_NAMES ? add(coverage, name, strlen(name)) : NULL;
}

const struct name_coverage *coverage_find(const struct coverage *coverage, const char *name)
{
	const struct interned *found =
		name && coverage->items ? intern_find(&coverage->names, name, strlen(name)) : NULL;

	return found ? &coverage->items[found->id] : NULL;
}

static uint64_t overlap_ns(struct trace_range one, struct trace_range other)
{
	return sub_or_zero(min_u64(one.to_ns, other.to_ns), max_u64(one.from_ns, other.from_ns));
}

static void advance(struct name_coverage *each, struct trace_range range, uint64_t now_ns)
{
	range.to_ns = range.to_ns ?: UINT64_MAX;
	if (each->state != TRACER_COVERAGE_FULL)
		each->ns[each->state] +=
			overlap_ns(range, (struct trace_range){ each->counted_ns, now_ns });
	each->counted_ns = max_u64(each->counted_ns, now_ns);
	if (each->state == TRACER_COVERAGE_OFF)
		each->last_gaps[each->latest_gap].to_ns = each->counted_ns;
}

int coverage_take(struct coverage *coverage, const struct tracer_event *event, uint64_t start_ns)
{
	const struct tracer_lifecycle *change = event->lifecycle;
	const struct tracer_field *name =
		change->kind == TRACER_COVERAGE ? event_field(event, "of") : NULL;
	struct name_coverage *each;

	if (!name || change->value >= NR_COVERAGES ||
	    (coverage->names.size == COVERAGE_MAX_NAMES &&
	     !intern_find(&coverage->names, name->data, name->size)))
		return 0;
	each = add(coverage, name->data, name->size);
	if (!each)
		return -ENOMEM;
	advance(each, coverage->range, sub_or_zero(event->ts_ns, start_ns));
	each->state = (enum tracer_coverage)change->value;
	if (each->state != TRACER_COVERAGE_OFF)
		return 0;
	each->latest_gap = (each->latest_gap + 1) % COVERAGE_LAST_GAPS;
	each->last_gaps[each->latest_gap] =
		(struct trace_range){ each->counted_ns, each->counted_ns };
	return 0;
}

void coverage_advance(struct coverage *coverage, uint64_t now_ns)
{
	for_each_coverage(coverage, each)
		advance(each, coverage->range, now_ns);
}

uint64_t coverage_recently_off_ns(const struct name_coverage *each, uint64_t length_ns)
{
	uint64_t off_ns = 0;

	for (size_t i = 0; each && i < COVERAGE_LAST_GAPS; i++)
		off_ns += overlap_ns(each->last_gaps[i],
				     (struct trace_range){ sub_or_zero(each->counted_ns, length_ns),
							   UINT64_MAX });
	return off_ns;
}

void coverage_release(struct coverage *coverage)
{
	intern_release(&coverage->names);
	free(coverage->items);
}
