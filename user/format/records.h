/* SPDX-License-Identifier: BSD-2-Clause */
/* Walking the records in a chunk's body. */
#ifndef FORMAT_RECORDS_H
#define FORMAT_RECORDS_H

#include "base/array.h"
#include "format/source.h"

struct record {
	uint64_t type;
	struct bytes body;
	struct bytes whole; /* with its type and length */
};

/* False at the end, or at a record that is malformed, which leaves @records bad. */
static inline bool record_next(struct bytes *records, struct record *record)
{
	if (!bytes_left(records))
		return false;
	record->whole = *records;
	record->type = varint_get(records);
	record->body = blob_get(records);
	record->whole.end = records->pos;
	records->bad |= bytes_left(&record->body) > STREAM_MAX_RECORD_BYTES;
	return !records->bad;
}

/* Adds one as record_next() reads it. Returns 0 or -ENOMEM. */
int record_append(struct buffer *records, enum record_type type, const void *body, size_t size);

/* What a sink has been given of the records that every chunk repeats. Zeroed is none. */
struct repeats {
	bool info;
	uint64_t sites[STREAM_MAX_SITES / 64];
};

/* Passes on all but the repeats. Returns 0, -EBADMSG at a malformed record, or the sink's error. */
int records_put(struct record_sink *sink, struct bytes records, struct repeats *repeats);

/*
 * For those who look only for events with payloads: passes over the others at the start of @events,
 * eight bytes at a time. It stops at the start of an event, and may leave the last few.
 */
static inline void events_skip_bare(struct bytes *events)
{
	/* Each mask has a bit for each byte. A bare event is two varints, and its first bit is 0.
	 */
	const uint64_t all = 0x0101010101010101;
	uint64_t word, starts_event = 1, in_delta = 0;

	for (const uint8_t *pos = events->pos; events->end - pos >= 8; pos += 8) {
		uint64_t ends, odd, event_ends, starts;

		memcpy(&word, pos, sizeof(word));
		ends = ~word >> 7 & all;
		odd = ends * all ^ in_delta;
		event_ends = ends & ~odd;
		starts = event_ends << 8 | starts_event;
		if (starts & word) {
			events->pos = pos + __builtin_ctzll(starts & word) / 8;
			return;
		}
		if (starts)
			events->pos = pos + __builtin_ctzll(starts) / 8;
		starts_event = event_ends >> 56;
		in_delta = -(odd >> 56 & 1);
	}
}

#endif /* FORMAT_RECORDS_H */
