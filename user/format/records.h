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

#endif /* FORMAT_RECORDS_H */
