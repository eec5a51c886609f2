// SPDX-License-Identifier: BSD-2-Clause
/* Taking records from the sources: checking, queueing, and copying them to a recording. */
#include <stdlib.h>

#include "cursor/cursor.h"
#include "format/loss.h"

static const char *info_string(struct tracer_cursor *cursor, struct bytes *in)
{
	struct bytes text = blob_get(in);
	const struct interned *kept =
		intern_add(&cursor->info_strings, text.pos, bytes_left(&text));

	return kept ? kept->text : "";
}

/* Every chunk of a recording repeats the info, and the first one counts. */
static void take_info(struct tracer_cursor *cursor, struct bytes in)
{
	struct tracer_info *info = &cursor->info;

	if (cursor->has_info)
		return;
	cursor->has_info = true;
	info->origin = (enum tracer_origin)varint_get(&in);
	info->started_at_ns = varint_get(&in);
	info->start_ns = info->end_ns = varint_get(&in);
	info->target = info_string(cursor, &in);
	info->counter_choice = (enum tracer_counter_choice)varint_get(&in);
	info->probe_cost_ns = varint_get(&in);
	info->empty_span_ns = varint_get(&in);
	info->nr_counters = (uint32_t)min_u64(varint_get(&in), TRACER_MAX_COUNTERS);
	for (uint32_t i = 0; i < info->nr_counters; i++) {
		info->counters[i] = info_string(cursor, &in);
		info->empty_span_counters[i] = varint_get(&in);
	}
	if (in.bad) {
		info->nr_counters = 0;
		info->probe_cost_ns = info->empty_span_ns = TRACER_UNKNOWN;
	}
}

static int enqueue(struct tracer_cursor *cursor, struct thread *thread,
		   const struct batch_header *header, struct bytes events)
{
	size_t size = bytes_left(&events);
	struct batch *batch = thread ? malloc(sizeof(*batch) + size) : NULL;

	if (!batch)
		return -ENOMEM;
	*batch = (struct batch){ .header = *header, .size = size };
	memcpy(batch->events, events.pos, size);
	merge_add(cursor, thread, batch);
	return 0;
}

/* Queues, for the trace as a whole, the news that a batch could not be taken. */
static int refuse(struct tracer_cursor *cursor, uint64_t ts_ns, enum tracer_loss_cause cause,
		  uint64_t nr_events)
{
	const struct tracer_loss loss = { cause, nr_events, 0 };
	uint8_t body[LOSS_BATCH_MAX_BYTES];
	struct bytes in = bytes_of(body, loss_batch_make(body, ts_ns, &loss));
	struct batch_header header;

	batch_header_get(&in, &header);
	return enqueue(cursor, thread_get(cursor, &header), &header, in);
}

static int take_batch(struct tracer_cursor *cursor, struct bytes in)
{
	struct batch_header header;
	struct thread *thread;

	batch_header_get(&in, &header);
	if (in.bad || header.last_ns < header.first_ns || header.last_ns > INT64_MAX)
		return refuse(cursor, cursor->newest_ns, TRACER_LOSS_DAMAGE, TRACER_UNKNOWN);
	if (!bytes_left(&in))
		return 0;
	thread = thread_get(cursor, &header);
	if (!thread)
		return refuse(cursor, header.first_ns, TRACER_LOSS_LIMIT, header.nr_events);
	return enqueue(cursor, thread, &header, in);
}

int intake_put(struct record_sink *sink, enum record_type type, const void *body, size_t size)
{
	struct tracer_cursor *cursor = container_of(sink, struct tracer_cursor, sink);
	struct bytes in = bytes_of(body, size);
	uint64_t number;

	if (recording_put(cursor, type, body, size))
		return -ENOMEM;

	switch (type) {
	case RECORD_INFO:
		take_info(cursor, in);
		return 0;
	case RECORD_SITE:
		number = varint_get(&in);
		return site_define(cursor, number, blob_get(&in));
	case RECORD_BATCH:
		return take_batch(cursor, in);
	default:
		return record_is_definition(type) ? stack_table_add(&cursor->stacks.table, type, in)
						  : 0;
	}
}
