// SPDX-License-Identifier: BSD-2-Clause
/* Gathering a recorder's batches into chunks, and sending those to its file or its tap. */
#include "probe/recorder/chunk.h"

#include <errno.h>

#include "probe/recorder/file.h"
#include "probe/recorder/sites.h"

/* A chunk is sent at this size, or later where repeating its sites would cost too much. */
#define MIN_CHUNK_BYTES (32 * KIB)
#define CHUNK_BYTES_PER_SITE_BYTE 16
/* Past this there may be no room for one more site and one more batch. */
#define FULL_CHUNK_BYTES (RECORD_CHUNK_BYTES - 2 * RECORD_BATCH_BYTES)

_Static_assert(offsetof(struct recorder, body) ==
		       offsetof(struct recorder, chunk) + sizeof(struct chunk_header),
	       "a chunk is written in one piece");

/* Adds a record whose body is in two parts. */
static void add_record(struct recorder *recorder, enum record_type type, const uint8_t *head,
		       const uint8_t *head_end, const void *rest, size_t rest_bytes)
{
	uint8_t *out = recorder->body + recorder->chunk.stored_bytes;
	size_t head_bytes = (size_t)(head_end - head);

	out = varint_put(varint_put(out, type), head_bytes + rest_bytes);
	out = mempcpy(mempcpy(out, head, head_bytes), rest, rest_bytes);
	recorder->chunk.stored_bytes = (uint32_t)(out - recorder->body);
}

/* Every chunk starts with the info. */
static void chunk_begin(struct recorder *recorder)
{
	const char *target = program_invocation_short_name ? program_invocation_short_name : "";
	uint8_t info[8 * VARINT_MAX_BYTES + SITE_MAX_NAME_BYTES], *out = info;

	if (recorder->chunk.stored_bytes)
		return;
	out = varint_put(out, TRACER_ORIGIN_SELF);
	out = varint_put(out, recorder->started_at_ns);
	out = varint_put(out, recorder->start.ns);
	out = blob_put(out, target, strnlen(target, SITE_MAX_NAME_BYTES));
	out = varint_put(out, TRACER_COUNTERS_GIVEN);
	out = varint_put(out, TRACER_UNKNOWN); /* probe_cost_ns */
	out = varint_put(out, TRACER_UNKNOWN); /* empty_span_ns */
	out = varint_put(out, 0);	       /* nr_counters */
	add_record(recorder, RECORD_INFO, info, out, "", 0);
}

static void send_to_tap(struct tap_buffer *buffer, const struct chunk_header *chunk,
			const void *body)
{
	if (chunk->stored_bytes <= buffer->capacity - buffer->size) {
		memcpy(buffer->data + buffer->size, body, chunk->stored_bytes);
		buffer->size += chunk->stored_bytes;
		return;
	}
	buffer->lost_events += chunk->nr_events;
	if (!buffer->lost_ns)
		buffer->lost_ns = chunk->last_ns;
}

static void send_as(struct recorder *recorder, enum chunk_kind kind)
{
	struct chunk_header *chunk = &recorder->chunk;
	const char *whole = (const char *)recorder + offsetof(struct recorder, chunk);

	chunk->kind = kind;
	chunk->codec = CODEC_NONE;
	chunk->unpacked_bytes = chunk->stored_bytes;
	chunk_seal(chunk, recorder->body, &recorder->position);
	if (recorder->tap)
		send_to_tap(&recorder->tap->filling, chunk, recorder->body);
	else if (!recorder->err)
		recorder->err = file_write(recorder->process->file, whole,
					   sizeof(*chunk) + chunk->stored_bytes);
	*chunk = (struct chunk_header){ 0 };
	recorder->site_bytes = 0;
}

void chunk_send(struct recorder *recorder)
{
	if (recorder->chunk.stored_bytes)
		send_as(recorder, CHUNK_RECORDS);
}

void chunk_send_end(struct recorder *recorder)
{
	chunk_send(recorder);
	send_as(recorder, CHUNK_END);
}

void chunk_define_site(struct recorder *recorder, struct known_site *site)
{
	uint8_t head[2 * VARINT_MAX_BYTES];

	if (recorder->chunk.stored_bytes >= FULL_CHUNK_BYTES) {
		batch_end(recorder);
		chunk_send(recorder);
	}
	chunk_begin(recorder);
	add_record(recorder, RECORD_SITE, head,
		   varint_put(varint_put(head, site->number), site->size),
		   (const char *)recorder->sites.texts.data + site->offset, site->size);
	recorder->site_bytes += site->size;
	site->chunk = recorder->position.chunks + 1;
}

void batch_begin(struct recorder *recorder, uint32_t tid, struct tbuf_reader *reader)
{
	recorder->reader = reader;
	recorder->batch = (struct batch_header){
		.pid = tid ? (uint32_t)recorder->process->recording_pid : 0,
		.tid = tid,
		.last_ns = max_u64(reader ? reader->last_ns : 0, recorder->start.ns),
	};
}

void batch_end(struct recorder *recorder)
{
	size_t due_bytes =
		max_u64(recorder->site_bytes * CHUNK_BYTES_PER_SITE_BYTE, MIN_CHUNK_BYTES);
	struct batch_header *batch = &recorder->batch;
	uint8_t head[BATCH_HEADER_MAX_BYTES];

	if (!recorder->batch_bytes)
		return;
	if (recorder->reader) {
		batch->seq = ++recorder->reader->seq;
		recorder->reader->last_ns = batch->last_ns;
	}
	chunk_begin(recorder);
	add_record(recorder, RECORD_BATCH, head, batch_header_put(head, batch), recorder->events,
		   recorder->batch_bytes);
	chunk_count_batch(&recorder->chunk, batch);
	batch->nr_events = 0;
	recorder->batch_bytes = 0;
	if (recorder->chunk.stored_bytes >= min_u64(due_bytes, FULL_CHUNK_BYTES))
		chunk_send(recorder);
}
