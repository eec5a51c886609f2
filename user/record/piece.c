// SPDX-License-Identifier: BSD-2-Clause
/* Cutting batches into pieces, and making a batch of a piece again. */
#include "record/piece.h"

#include <stdlib.h>

#include "base/error.h"

/* Keeps track of what a later piece has to restate. */
static void observe(struct piece_owner *owner, struct packed_event event)
{
	struct bytes name;

	if (event.number == EVENT_SCHED_UNKNOWN || event.number == EVENT_SCHED_KNOWN)
		owner->sched_unknown = event.number == EVENT_SCHED_UNKNOWN;
	if (event.number == EVENT_TALLY) {
		uint64_t kind = varint_get(&event.payload);

		if (kind == TALLY_FAULTS_UNKNOWN || kind == TALLY_FAULTS_KNOWN)
			owner->faults_unknown = kind == TALLY_FAULTS_UNKNOWN;
	}
	if (event.number != EVENT_LIFECYCLE)
		return;
	owner->exited = varint_get(&event.payload) == TRACER_THREAD_EXIT;
	varint_get(&event.payload);
	name = blob_get(&event.payload);
	if (bytes_left(&name)) {
		owner->name_bytes = (uint8_t)min_u64(bytes_left(&name), sizeof(owner->name));
		memcpy(owner->name, name.pos, owner->name_bytes);
	}
}

/* Adds @event and those that follow it within @span_ns to @header. Returns where they end. */
static const uint8_t *measure(struct piece_owner *owner, struct batch_header *header,
			      struct packed_event event, struct bytes rest, uint64_t span_ns)
{
	for (;;) {
		const uint8_t *end = rest.pos;

		if (likely(event.number >= EVENT_FIRST_SITE))
			header->nr_events++;
		else
			observe(owner, event);
		if (!bytes_left(&rest) || owner->exited)
			return end;
		event_get(&rest, &event);
		/* What is malformed stays in the piece, for its reader to report. */
		if (rest.bad)
			return rest.end;
		if (event.delta_ns > span_ns - (header->last_ns - header->first_ns))
			return end;
		header->last_ns += event.delta_ns;
	}
}

struct piece *piece_cut(struct piece_owner *owner, struct batch_header *header,
			struct bytes *events, uint64_t span_ns)
{
	struct piece head = { .owner = owner,
			      .quiet_ns = owner->last.last_ns,
			      .header = *header,
			      .sched_unknown = owner->sched_unknown,
			      .faults_unknown = owner->faults_unknown };
	struct packed_event first;
	struct piece *piece;
	const uint8_t *end;
	uint8_t *out;
	size_t size;

	event_get(events, &first);
	head.header.first_ns = head.header.last_ns = header->first_ns + first.delta_ns;
	head.header.nr_events = 0;
	end = events->bad ? events->end : measure(owner, &head.header, first, *events, span_ns);
	size = (size_t)(end - events->pos);
	piece = malloc(sizeof(*piece) + EVENT_HEADER_MAX_BYTES + bytes_left(&first.payload) + size);
	if (!piece) {
		owner->exited = false;
		return NULL;
	}
	head.has_exit = owner->exited;
	head.header.seq = owner->last.seq + 1;
	*piece = head;
	out = event_put(piece->events, (uint32_t)min_u64(first.number, STREAM_MAX_SITES), 0,
			first.payload.pos, bytes_left(&first.payload));
	piece->size = (uint32_t)((uint8_t *)mempcpy(out, events->pos, size) - piece->events);

	owner->last = head.header;
	header->first_ns = head.header.last_ns;
	events->pos = end;
	return piece;
}

#define NAME_PAYLOAD_BYTES (3 * VARINT_MAX_BYTES + PIECE_MAX_NAME_BYTES)
#define RESTATED_MAX_BYTES (4 * EVENT_HEADER_MAX_BYTES + NAME_PAYLOAD_BYTES)

static uint8_t *restate(uint8_t *out, const struct piece *piece)
{
	const struct piece_owner *owner = piece->owner;
	uint8_t payload[NAME_PAYLOAD_BYTES], *end = payload;

	end = varint_put(end, TRACER_THREAD_RENAME);
	end = varint_put(end, 0);
	end = blob_put(end, owner->name, owner->name_bytes);
	if (owner->name_bytes)
		out = event_put(out, EVENT_LIFECYCLE, 0, payload, (size_t)(end - payload));
	if (piece->faults_unknown)
		out = event_put(out, EVENT_TALLY, 0, &(uint8_t){ TALLY_FAULTS_UNKNOWN }, 1);
	return piece->sched_unknown ? event_put(out, EVENT_SCHED_UNKNOWN, 0, NULL, 0) : out;
}

/* Copies its events, the first of which comes @delta_ns into the batch. */
static uint8_t *put_events(uint8_t *out, const struct piece *piece, uint64_t delta_ns)
{
	struct bytes events = bytes_of(piece->events, piece->size);

	out = varint_put(out, varint_get(&events));
	varint_get(&events);
	return mempcpy(varint_put(out, delta_ns), events.pos, bytes_left(&events));
}

int piece_write(const struct piece *piece, uint64_t kept_from_ns, struct writer *writer,
		struct buffer *scratch)
{
	uint8_t *body =
		buffer_room(scratch, BATCH_HEADER_MAX_BYTES + RESTATED_MAX_BYTES + piece->size);
	struct piece_owner *owner = piece->owner;
	struct batch_header header = piece->header;
	bool after_gap = header.seq != owner->written_seq + 1;
	uint8_t *out;

	if (!body)
		return -ENOMEM;
	if (after_gap && owner->written_seq)
		header.first_ns = min_u64(header.first_ns, max_u64(piece->quiet_ns, kept_from_ns));
	out = batch_header_put(body, &header);
	if (after_gap)
		out = restate(out, piece);
	out = put_events(out, piece, piece->header.first_ns - header.first_ns);
	owner->written_seq = piece->header.seq;
	owner->highest_written_seq = max_u64(owner->highest_written_seq, piece->header.seq);
	return writer_put(writer, RECORD_BATCH, body, (size_t)(out - body));
}

int piece_owner_close(const struct piece_owner *owner, struct writer *writer)
{
	struct batch_header header = owner->last;
	uint8_t body[BATCH_HEADER_MAX_BYTES + EVENT_HEADER_MAX_BYTES], *out;

	if (!owner->highest_written_seq || owner->highest_written_seq == header.seq)
		return 0;
	/* It is the hole before this batch that does it. */
	header.seq++;
	header.first_ns = header.last_ns;
	header.nr_events = 0;
	out = event_put(batch_header_put(body, &header), EVENT_SKIPPED, 0, NULL, 0);
	return writer_put(writer, RECORD_BATCH, body, (size_t)(out - body));
}
