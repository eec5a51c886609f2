// SPDX-License-Identifier: BSD-2-Clause
/* Giving a sink the records of self-contained chunks as one stream. */
#include "format/records.h"

#include "abi/file.h"

int record_append(struct buffer *records, enum record_type type, const void *body, size_t size)
{
	uint8_t *out = buffer_room(records, RECORD_HEADER_MAX_BYTES + size);

	if (!out)
		return -ENOMEM;
	records->size += (size_t)(record_put(out, type, body, size) - out);
	return 0;
}

static bool is_repeat(struct repeats *repeats, struct record record)
{
	uint64_t number, bit;
	bool seen;

	if (record.type == RECORD_INFO) {
		seen = repeats->info;
		repeats->info = true;
		return seen;
	}
	number = record.type == RECORD_SITE ? varint_get(&record.body) : STREAM_MAX_SITES;
	if (number >= STREAM_MAX_SITES)
		return false;
	bit = 1ULL << number % 64;
	seen = repeats->sites[number / 64] & bit;
	repeats->sites[number / 64] |= bit;
	return seen;
}

int records_put(struct record_sink *sink, struct bytes records, struct repeats *repeats)
{
	struct record record;
	int err = 0;

	while (!err && record_next(&records, &record))
		if (record.type <= INT32_MAX && !is_repeat(repeats, record))
			err = sink->put(sink, (enum record_type)record.type, record.body.pos,
					bytes_left(&record.body));
	return !err && records.bad ? -EBADMSG : err;
}
