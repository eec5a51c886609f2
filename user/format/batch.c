// SPDX-License-Identifier: BSD-2-Clause
/* Building the records of abi/stream.h. */
#include "format/batch.h"

#include "abi/site.h"

uint8_t *batch_room(struct batch_builder *batch, uint64_t first_ns, size_t bytes)
{
	if (batch->buffer.size <= BATCH_HEADER_MAX_BYTES) {
		batch->buffer.size = BATCH_HEADER_MAX_BYTES;
		batch->header.first_ns = max_u64(first_ns, batch->header.last_ns);
		batch->header.last_ns = batch->header.first_ns;
	}
	return buffer_room(&batch->buffer, bytes);
}

int batch_commit(struct batch_builder *batch, struct record_sink *sink, const uint8_t *end)
{
	batch->buffer.size = (size_t)(end - batch->buffer.data);
	return batch->buffer.size < BATCH_FULL_BYTES ? 0 : batch_flush(batch, sink);
}

int batch_add(struct batch_builder *batch, struct record_sink *sink, uint32_t number,
	      uint64_t ts_ns, const void *payload, size_t payload_bytes)
{
	uint8_t *out = batch_room(batch, ts_ns, EVENT_HEADER_MAX_BYTES + payload_bytes);

	if (!out)
		return -ENOMEM;
	ts_ns = max_u64(ts_ns, batch->header.last_ns);
	out = event_put(out, number, ts_ns - batch->header.last_ns, payload, payload_bytes);
	batch->header.last_ns = ts_ns;
	batch->header.nr_events += number >= EVENT_FIRST_SITE;
	return batch_commit(batch, sink, out);
}

int batch_add_tally(struct batch_builder *batch, struct record_sink *sink, uint64_t ts_ns,
		    enum tally_kind kind, uint64_t count)
{
	uint8_t payload[2 * VARINT_MAX_BYTES], *out = varint_put(payload, kind);

	if (count)
		out = varint_put(out, count);
	return batch_add(batch, sink, EVENT_TALLY, ts_ns, payload, (size_t)(out - payload));
}

static uint8_t *name_put(uint8_t *out, const char *name)
{
	return blob_put(out, name, name ? strnlen(name, SITE_MAX_NAME_BYTES) : 0);
}

int batch_add_lifecycle(struct batch_builder *batch, struct record_sink *sink, uint64_t ts_ns,
			const struct tracer_lifecycle *lifecycle, const char *thread_name)
{
	uint8_t payload[3 * VARINT_MAX_BYTES + SITE_MAX_NAME_BYTES], *out = payload;

	out = varint_put(out, lifecycle->kind);
	out = varint_put(out, lifecycle->value);
	out = name_put(out, thread_name);
	return batch_add(batch, sink, EVENT_LIFECYCLE, ts_ns, payload, (size_t)(out - payload));
}

uint8_t *loss_put(uint8_t *out, const struct tracer_loss *loss, const char *name)
{
	out = varint_put(out, loss->cause);
	out = varint_put(out, loss->events);
	out = varint_put(out, loss->sched_events);
	return name_put(out, name);
}

int batch_add_loss(struct batch_builder *batch, struct record_sink *sink, uint64_t ts_ns,
		   const struct tracer_loss *loss, const char *name)
{
	uint8_t payload[4 * VARINT_MAX_BYTES + SITE_MAX_NAME_BYTES];
	uint8_t *end = loss_put(payload, loss, name);

	return batch_add(batch, sink, EVENT_LOSS, ts_ns, payload, (size_t)(end - payload));
}

int batch_flush(struct batch_builder *batch, struct record_sink *sink)
{
	uint8_t header[BATCH_HEADER_MAX_BYTES];
	size_t size = batch->buffer.size, header_bytes, start;

	if (size <= BATCH_HEADER_MAX_BYTES)
		return 0;
	batch->header.seq++;
	header_bytes = (size_t)(batch_header_put(header, &batch->header) - header);
	start = BATCH_HEADER_MAX_BYTES - header_bytes;
	memcpy(batch->buffer.data + start, header, header_bytes);
	batch->header.nr_events = 0;
	batch->buffer.size = 0;
	return sink->put(sink, RECORD_BATCH, batch->buffer.data + start, size - start);
}

void batch_release(struct batch_builder *batch)
{
	buffer_release(&batch->buffer);
}

int record_put_site(struct record_sink *sink, const char *text, size_t size)
{
	uint8_t body[2 * VARINT_MAX_BYTES + SITE_MAX_TEXT_BYTES], *out;
	int err;

	while (sink->next)
		sink = sink->next;
	if (size > SITE_MAX_TEXT_BYTES || sink->next_site >= STREAM_MAX_SITES)
		return -E2BIG;
	out = blob_put(varint_put(body, sink->next_site), text, size);
	err = sink->put(sink, RECORD_SITE, body, (size_t)(out - body));
	return err ? err : (int)sink->next_site++;
}

int record_put_info(struct record_sink *sink, const struct tracer_info *info)
{
	uint8_t body[(TRACER_MAX_COUNTERS + 1) * (SITE_MAX_NAME_BYTES + 8 * VARINT_MAX_BYTES)];
	uint8_t *out = body;

	out = varint_put(out, info->origin);
	out = varint_put(out, info->started_at_ns);
	out = varint_put(out, info->start_ns);
	out = name_put(out, info->target);
	out = varint_put(out, info->counter_choice);
	out = varint_put(out, info->probe_cost_ns);
	out = varint_put(out, info->empty_span_ns);
	out = varint_put(out, info->nr_counters);
	for (uint32_t i = 0; i < info->nr_counters; i++) {
		out = name_put(out, info->counters[i]);
		out = varint_put(out, info->empty_span_counters[i]);
	}
	out = varint_put(out, info->sample_period_ns);
	out = varint_put(out, info->every_span_counters);
	return sink->put(sink, RECORD_INFO, body, (size_t)(out - body));
}
