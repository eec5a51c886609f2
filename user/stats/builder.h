/* SPDX-License-Identifier: BSD-2-Clause */
/* The inside of a summary: summary.c fills it in from events, and listing.c makes its lists. */
#ifndef STATS_BUILDER_H
#define STATS_BUILDER_H

#include "cursor/sample_picker.h"
#include "events/subscriber.h"
#include "stats/recent.h"
#include "stats/summary.h"

/* Statistics of one kind, indexed by name id; NULL where the name has none. */
struct by_name {
	void **items;
	size_t capacity;
};

struct summary_builder {
	struct summary summary;
	struct subscriber subscriber;
	struct sample_picker picker;
	struct subscriber picker_subscriber;
	struct tracer_cursor *cursor;
	struct thread_states *thread_states; /* NULL if the filter chooses among spans */
	bool live;
	struct instances instances; /* only if @live */
	struct by_name spans;
	struct ipc_counters ipc;
	struct by_name marks;
	struct by_name user_events;
	struct by_name tracks;
	struct by_name flows;
	struct by_name allocs;
	struct flow_matcher matcher;
	bool *name_partial; /* by name id */
	size_t name_partial_capacity;
	bool all_partial;
	uint64_t from_ns;
	uint64_t to_ns;
	size_t open_spans_capacity;
	struct tracer_info stored_info;
};

/* The statistics for the span of @event, made if there are none yet. NULL when out of memory. */
struct span_stats *builder_span(struct summary_builder *builder, const struct tracer_event *event);
/* Sorts what the tables hold into the lists of the summary. Returns 0 or -ENOMEM. */
int builder_make_lists(struct summary_builder *builder);

#endif /* STATS_BUILDER_H */
