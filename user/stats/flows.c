// SPDX-License-Identifier: BSD-2-Clause
/* Matching the halves of flows. They wait in the slots of a hash table, with no allocation each. */
#include "stats/flows.h"

#include <errno.h>
#include <stdlib.h>

struct flow_half {
	uint64_t id;
	uint64_t ts_ns;
	struct flow_stats *stats; /* NULL in a free slot */
	bool is_end;
};

static size_t home_of(const struct flow_table *table, uint64_t id)
{
	return ((id ^ id >> 32) * 0x9e3779b97f4a7c15ULL >> 32) & (table->capacity - 1);
}

/* The slot that holds flow @id, or the free one where it would go. */
static struct flow_half *slot_of(const struct flow_table *table, uint64_t id)
{
	size_t i = home_of(table, id);

	while (table->slots[i].stats && table->slots[i].id != id)
		i = (i + 1) & (table->capacity - 1);
	return &table->slots[i];
}

static void table_remove(struct flow_table *table, struct flow_half *half)
{
	size_t mask = table->capacity - 1, hole = (size_t)(half - table->slots);

	/* Move back each entry that the hole would cut off from its home. */
	for (size_t i = (hole + 1) & mask; table->slots[i].stats; i = (i + 1) & mask) {
		if (((i - home_of(table, table->slots[i].id)) & mask) >= ((i - hole) & mask)) {
			table->slots[hole] = table->slots[i];
			hole = i;
		}
	}
	table->slots[hole].stats = NULL;
	table->size--;
}

static int table_grow(struct flow_table *table)
{
	struct flow_table grown = { .capacity = max_u64(table->capacity * 2, 64),
				    .size = table->size };

	grown.slots = calloc(grown.capacity, sizeof(*grown.slots));
	if (!grown.slots)
		return -ENOMEM;
	for (size_t i = 0; i < table->capacity; i++)
		if (table->slots[i].stats)
			*slot_of(&grown, table->slots[i].id) = table->slots[i];
	free(table->slots);
	*table = grown;
	return 0;
}

static uint64_t *unmatched_count(const struct flow_half *half)
{
	return half->is_end ? &half->stats->unbegun : &half->stats->unended;
}

static void forget_old(struct flow_matcher *matcher)
{
	struct flow_table emptied = matcher->old;

	for (size_t i = 0; i < emptied.capacity; i++) {
		struct flow_half *half = &emptied.slots[i];

		if (half->stats) {
			--*unmatched_count(half);
			half->stats->forgotten++;
			half->stats = NULL;
		}
	}
	emptied.size = 0;
	matcher->old = matcher->young;
	matcher->young = emptied;
}

static int add_waiting(struct flow_matcher *matcher, const struct flow_half *half)
{
	struct flow_table *young = &matcher->young;

	if (young->size == FLOWS_MAX_WAITING)
		forget_old(matcher);
	if (young->size >= young->capacity / 2 && table_grow(young))
		return -ENOMEM;
	*slot_of(young, half->id) = *half;
	young->size++;
	++*unmatched_count(half);
	return 0;
}

/* A flow goes under the name of its begin. Two CPUs' clocks may put its end a little before it. */
static int add_flow(const struct flow_half *begin, const struct flow_half *end)
{
	return histogram_add(&begin->stats->wall_ns,
			     max_u64(end->ts_ns, begin->ts_ns) - begin->ts_ns);
}

int flow_matcher_add(struct flow_matcher *matcher, struct flow_stats *stats,
		     const struct tracer_event *event)
{
	struct flow_half half = { event->flow_id, event->ts_ns, stats,
				  event->kind == TRACER_KIND_FLOW_END };
	struct flow_table *tables[] = { &matcher->young, &matcher->old };

	/* 0 is the id of every flow that began while nobody was tracing. */
	if (!half.id) {
		++*unmatched_count(&half);
		return 0;
	}
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		struct flow_half *other = tables[i]->size ? slot_of(tables[i], half.id) : NULL;
		int err;

		if (!other || !other->stats)
			continue;
		if (other->is_end == half.is_end) {
			++*unmatched_count(&half);
			return 0;
		}
		err = half.is_end ? add_flow(other, &half) : add_flow(&half, other);
		--*unmatched_count(other);
		table_remove(tables[i], other);
		return err;
	}
	return add_waiting(matcher, &half);
}

void flow_matcher_release(struct flow_matcher *matcher)
{
	free(matcher->young.slots);
	free(matcher->old.slots);
	*matcher = (struct flow_matcher){ 0 };
}
