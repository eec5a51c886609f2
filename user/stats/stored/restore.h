/* SPDX-License-Identifier: BSD-2-Clause */
/* Building a summary from stored figures, which are untrusted. */
#ifndef STATS_STORED_RESTORE_H
#define STATS_STORED_RESTORE_H

#include "abi/varint.h"
#include "stats/builder.h"

/* Whatever fails sets @bad, and gives NULL if it was to give an item. */
struct restorer {
	struct summary_builder *builder;
	struct summary *summary;
	struct span_stats *span; /* the latest, which groups belong to */
	struct call_node *node;	 /* the latest */
	size_t nr_items[6];	 /* by enum item_kind */
	size_t spent_bytes;
	bool bad;
};

enum item_kind {
	ITEM_SPAN,
	ITEM_MARK,
	ITEM_USER_EVENT,
	ITEM_TRACK,
	ITEM_FLOW,
	ITEM_ALLOC,
};

/* A copy that lives as long as the summary. Never NULL. */
const char *restore_text(struct restorer *restorer, const void *text, size_t size);
/* These add zeroed statistics. The caller gives each item its name. */
void *restore_item(struct restorer *restorer, enum item_kind kind);
struct span_group *restore_group(struct restorer *restorer);
struct span_samples *restore_samples(struct restorer *restorer);
struct open_span *restore_open_span(struct restorer *restorer);
struct thread_row *restore_thread(struct restorer *restorer);
struct tracer_alloc_bucket *restore_bucket(struct restorer *restorer, struct alloc_stats *alloc);
/* Parents come before their children. */
struct call_node *restore_node(struct restorer *restorer, uint64_t depth, const char *name);
void restore_values(struct restorer *restorer, struct histogram *histogram, uint64_t value,
		    uint64_t count);

/* The two kinds of note, after their tags. */
void restore_records(struct restorer *restorer, struct bytes in);
void restore_json(struct restorer *restorer, struct bytes in);

#define NOTE_TAG_RECORDS "tracer figures"
#define NOTE_TAG_JSON "tracer summary"

#endif /* STATS_STORED_RESTORE_H */
