/* SPDX-License-Identifier: BSD-2-Clause */
/* What an event holds besides its time, thread and name, as one list that every format walks. */
#ifndef EXPORT_DETAILS_H
#define EXPORT_DETAILS_H

#include <tracer/consumer.h>

#include "base/array.h"

enum detail_type {
	DETAIL_NULL,
	DETAIL_I64,
	DETAIL_U64,
	DETAIL_ID, /* a u64 that is no quantity */
	DETAIL_F64,
	DETAIL_TRUE, /* a flag that is not set is left out */
	DETAIL_STR,
	DETAIL_BYTES,
	DETAIL_BUCKETS,
};

struct detail {
	const char *name;
	enum detail_type type;
	bool cut;
	union {
		int64_t i64;
		uint64_t u64;
		double f64;
		const char *data;
		const char *reason; /* of a field's null; NULL for a figure that was not measured */
		const struct tracer_alloc_bucket *buckets;
	};
	size_t size; /* in bytes, or buckets */
};

/* Zeroed is empty. @items holds the program's fields, then the counters, then our own figures. */
struct details {
	struct detail *items;
	size_t nr_fields;
	size_t nr_counters;
	size_t size;
	size_t capacity;
	struct buffer renamed;
};

enum details_flags {
	DETAILS_SITE = 1 << 0, /* with file and line */
	DETAILS_OPEN = 1 << 1, /* the event is the begin of a span that has not ended */
	/*
	 * For formats with one level of names: figures that were not measured are left out, and a
	 * field with the name of one of ours becomes field.NAME.
	 */
	DETAILS_FLAT = 1 << 2,
	DETAILS_START =
		1 << 3, /* with the start of an async span, which its events need not tell */
};

/* Of fields with the same name the last is kept. Returns 0 or -ENOMEM. */
int details_collect(struct details *details, const struct tracer_event *event,
		    const struct tracer_info *info, unsigned int flags);
void details_release(struct details *details);
void detail_of_field(struct detail *detail, const struct tracer_field *field);

/* "span_begin", "span_end", "mark", "event" and so on. */
const char *kind_name(enum tracer_event_kind kind);
const char *loss_cause_name(enum tracer_loss_cause cause);

static inline bool event_is_span(const struct tracer_event *event)
{
	return event->kind == TRACER_KIND_SPAN_BEGIN || event->kind == TRACER_KIND_SPAN_END;
}

/* The kind, in formats where a span is one thing. */
static inline const char *event_category(const struct tracer_event *event)
{
	return event_is_span(event) ? "span" : kind_name(event->kind);
}

#endif /* EXPORT_DETAILS_H */
