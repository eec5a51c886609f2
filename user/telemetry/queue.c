// SPDX-License-Identifier: BSD-2-Clause
/* Putting traces in the queue, and taking them out in batches. */
#include "telemetry/queue.h"

/* Proxies often refuse a body of more than 1 MiB. */
#define BATCH_BYTES (512 * KIB)

static uint64_t copy_in(struct trace_queue *queue, uint64_t at, const void *data, size_t size)
{
	size_t offset = at % QUEUE_BYTES, first = min_u64(size, QUEUE_BYTES - offset);

	memcpy(queue->bytes + offset, data, first);
	memcpy(queue->bytes, (const uint8_t *)data + first, size - first);
	return at + size;
}

static uint64_t copy_out(const struct trace_queue *queue, uint64_t at, void *data, size_t size)
{
	size_t offset = at % QUEUE_BYTES, first = min_u64(size, QUEUE_BYTES - offset);

	memcpy(data, queue->bytes + offset, first);
	memcpy((uint8_t *)data + first, queue->bytes, size - first);
	return at + size;
}

void queue_put(struct trace_queue *queue, const struct receipts *receipts, struct bytes trace,
	       uint32_t nr_spans)
{
	const struct trace_header header = { (uint32_t)bytes_left(&trace), nr_spans };
	uint64_t head = queue->head, used = head - shared_get(&receipts->tail);

	if (sizeof(header) + bytes_left(&trace) > sub_or_zero(QUEUE_BYTES, used)) {
		shared_add(&queue->nr_shut_out, nr_spans);
		return;
	}
	head = copy_in(queue, head, &header, sizeof(header));
	head = copy_in(queue, head, trace.pos, header.size);
	shared_add(&queue->nr_spans, nr_spans);
	shared_set(&queue->head, head);
}

bool queue_peek(const struct trace_queue *queue, const struct receipts *receipts,
		struct trace_batch *batch)
{
	uint64_t head = shared_get(&queue->head);
	struct buffer *body = &batch->body;

	body->size = batch->nr_spans = 0;
	for (batch->end = receipts->tail; batch->end < head;) {
		struct trace_header header;
		uint64_t at = copy_out(queue, batch->end, &header, sizeof(header));

		if ((body->size && body->size + header.size > BATCH_BYTES) ||
		    !buffer_room(body, header.size))
			break;
		batch->end = copy_out(queue, at, body->data + body->size, header.size);
		body->size += header.size;
		batch->nr_spans += header.nr_spans;
	}
	batch->has_more = body->size && batch->end < head;
	return body->size;
}

uint64_t queue_nr_waiting(const struct trace_queue *queue, const struct receipts *receipts)
{
	uint64_t nr_done = shared_get(&receipts->nr_sent) + shared_get(&receipts->nr_rejected) +
			   shared_get(&receipts->nr_expired);

	return sub_or_zero(shared_get(&queue->nr_spans), nr_done);
}
