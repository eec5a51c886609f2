/* SPDX-License-Identifier: BSD-2-Clause */
/* Splitting a span's figures by the value of one field, into a bounded number of groups. */
#ifndef STATS_GROUPS_H
#define STATS_GROUPS_H

#include "base/intern.h"
#include "stats/figures.h"

/* A span's values that come after either limit was reached share one group. */
#define GROUPS_MAX_PER_SPAN 1000
#define GROUPS_MAX 10000
/* Values that agree in this many bytes share a group. */
#define GROUPS_MAX_VALUE_BYTES 1024

struct span_group {
	struct span_figures figures;
	struct tracer_field value; /* TRACER_FIELD_NULL for the instances that have none */
	bool overflow;		   /* it stands for all the values past the limit */
};

/* One span's groups. Zeroed is empty. */
struct span_groups {
	struct span_group **items; /* after span_groups_sort(), the most total time first */
	size_t size;
	size_t capacity;
	size_t nr_values;	  /* the groups but for the last two below */
	struct intern_set values; /* and their shapes */
	struct map by_value_id;
	struct span_group *missing;
	struct span_group *overflow;
};

/* What all spans' groups share. Zero it and set @field. */
struct grouping {
	const char *field; /* NULL if nothing is grouped */
	size_t nr_groups;
	struct intern_set other_fields; /* some that were seen, while @field has had no value */
};

/*
 * Leaves in @group where the span of @event belongs, or NULL while no instance has had the field.
 * @so_far holds the instances before this one. Returns 0 or -ENOMEM.
 */
int span_groups_find(struct span_groups *groups, struct grouping *grouping,
		     const struct tracer_event *event, const struct span_figures *so_far,
		     struct span_group **group);
/* A new, zeroed group, or NULL. */
struct span_group *span_groups_add(struct span_groups *groups);
/* As strcmp() does, for the order in which a reader looks for them. */
int span_group_compare_values(const struct span_group *left, const struct span_group *right);
void span_groups_sort(struct span_groups *groups);
void span_groups_release(struct span_groups *groups);

#endif /* STATS_GROUPS_H */
