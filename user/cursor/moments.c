// SPDX-License-Identifier: BSD-2-Clause
/* The payloads of marks, counters, flows and allocations. */
#include "cursor/moments.h"

static struct tracer_alloc_bucket bucket_of(unsigned int bucket, uint64_t count)
{
	bool in_words = bucket >= ALLOC_BUCKETS;
	unsigned int index = in_words ? bucket - ALLOC_BUCKETS : bucket;
	bool last = index + 1 == (in_words ? ALLOC_WORD_BUCKETS : ALLOC_BUCKETS);
	uint64_t unit = in_words ? sizeof(uint64_t) : 1;

	return (struct tracer_alloc_bucket){
		.min_bytes = alloc_bucket_min(index) * unit,
		.max_bytes = last ? UINT64_MAX : (alloc_bucket_min(index + 1) - 1) * unit,
		.count = count,
	};
}

static bool decode_alloc(struct bytes in, struct tracer_alloc *alloc,
			 struct tracer_alloc_bucket buckets[ALLOC_BUCKETS])
{
	*alloc = (struct tracer_alloc){ .total_bytes = varint_get(&in), .buckets = buckets };
	while (bytes_left(&in) && !in.bad) {
		uint64_t bucket = varint_get(&in), count = varint_get(&in);

		if (bucket >= ALLOC_BUCKETS + ALLOC_WORD_BUCKETS ||
		    alloc->nr_buckets == ALLOC_BUCKETS)
			return false;
		buckets[alloc->nr_buckets++] = bucket_of((unsigned int)bucket, count);
		alloc->count += count;
	}
	return !in.bad;
}

static bool decode_value(struct names *names, const struct site *site, struct bytes payload,
			 struct tracer_event *event)
{
	struct tracer_field first = { 0 };

	value_get(&payload, &first);
	if (first.type != TRACER_FIELD_I64 && first.type != TRACER_FIELD_U64)
		return false;
	/* It is the counter's value too. */
	event->flow_id = first.u64;
	if (event->kind != TRACER_KIND_COUNTER && site->descriptor.nr_fields > 1) {
		const struct interned *name = names_decode(names, &payload, &event->flags);

		event->name = name->text;
		event->name_id = name->id;
	}
	return true;
}

bool moment_decode(struct spans *spans, const struct thread_spans *thread, const struct site *site,
		   enum tracer_event_kind kind, const struct bytes *payload)
{
	struct tracer_event event = spans_make_event(spans, thread, kind, site->name);
	struct dispatch *dispatch = spans->dispatch;
	struct tracer_alloc_bucket buckets[ALLOC_BUCKETS];
	struct tracer_alloc alloc;

	event.site = &site->public;
	event.flags |= site->flags;
	if (kind == TRACER_KIND_ALLOC) {
		if (!decode_alloc(*payload, &alloc, buckets))
			return false;
		event.alloc = &alloc;
	} else if (kind == TRACER_KIND_MARK || kind == TRACER_KIND_USER) {
		if (dispatch_wants(dispatch, kind))
			site_decode_fields(site, *payload, &event, dispatch->fields);
	} else if (!decode_value(spans->names, site, *payload, &event)) {
		return false;
	}
	if (dispatch_consume(dispatch, kind))
		dispatch_event(dispatch, &event);
	return true;
}
