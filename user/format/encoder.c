// SPDX-License-Identifier: BSD-2-Clause
/* Making self-contained, compressed chunks, within a cap on the file's size. */
#include "format/encoder.h"

#include <stdlib.h>
#include <zstd.h>

#include "format/loss.h"
#include "format/records.h"
#include "format/stack_table.h"

/* Up to this, every chunk holds all the sites: that is cheaper than finding the ones in use. */
#define FEW_SITES_BYTES (2 * KIB)
/* Past this, sites and definitions go ahead in a chunk of their own, so that none is too large. */
#define MAX_PREAMBLE_BYTES (2 * MIB)
/* Under a cap, room is kept for the last chunks, and a share of it for a note. */
#define TAIL_BYTES 512
#define NOTE_SHARE 16

struct stored_site {
	size_t offset; /* of its record in encoder.site_records */
	size_t size;   /* 0 if the number is not defined */
	uint64_t used_in_round;
};

struct encoded_file {
	struct tracer_sink sink; /* zeroed between files */
	struct file_position position;
	uint64_t written_bytes;
	uint64_t max_bytes;
	uint64_t last_written_ns;
	bool full;
	uint64_t events_left_out;
};

struct encoder {
	struct encoded_file file;
	ZSTD_CCtx *zstd;
	bool hurried;

	struct buffer info_record;
	struct buffer site_records;
	struct stored_site *sites; /* by number */
	size_t sites_capacity;
	uint64_t round; /* counts calls of encoder_write_records() */
	struct stack_table stacks;
	uint64_t first_ns; /* of the chunk that is being built */

	struct buffer body;
	struct buffer stored;
};

static int append_bytes(struct buffer *buffer, struct bytes bytes)
{
	return buffer_append(buffer, bytes.pos, bytes_left(&bytes));
}

struct encoder *encoder_new(void)
{
	struct encoder *encoder = calloc(1, sizeof(*encoder));

	if (!encoder)
		return NULL;
	encoder->zstd = ZSTD_createCCtx();
	if (!encoder->zstd) {
		free(encoder);
		return NULL;
	}
	/* Short matches among timestamps are chance: they cost time, and more than they save. */
	ZSTD_CCtx_setParameter(encoder->zstd, ZSTD_c_compressionLevel, 1);
	ZSTD_CCtx_setParameter(encoder->zstd, ZSTD_c_minMatch, 7);
	/* What repeats is near, and a table of this size stays in the first cache. */
	ZSTD_CCtx_setParameter(encoder->zstd, ZSTD_c_hashLog, 10);
	return encoder;
}

void encoder_free(struct encoder *encoder)
{
	if (!encoder)
		return;
	ZSTD_freeCCtx(encoder->zstd);
	buffer_release(&encoder->info_record);
	buffer_release(&encoder->site_records);
	buffer_release(&encoder->body);
	buffer_release(&encoder->stored);
	stack_table_release(&encoder->stacks);
	free(encoder->sites);
	free(encoder);
}

static int write_out(struct encoder *encoder, const void *data, size_t size)
{
	int err = encoder->file.sink.write(data, size, encoder->file.sink.ctx);

	if (err)
		return err < 0 ? err : -EIO;
	encoder->file.written_bytes += size;
	return 0;
}

int encoder_start(struct encoder *encoder, const struct tracer_sink *sink, uint64_t max_bytes)
{
	struct file_header header = file_header_make();

	encoder->file =
		(struct encoded_file){ .sink = *sink, .max_bytes = max_bytes ?: UINT64_MAX };
	return write_out(encoder, &header, sizeof(header));
}

/* Returns 0, -errno, or ENCODER_NO_ROOM if less than @spare_bytes would be left under the cap. */
static int write_chunk(struct encoder *encoder, struct chunk_header chunk, const void *body,
		       size_t size, uint64_t spare_bytes)
{
	size_t bound = ZSTD_compressBound(size), stored_bytes;
	uint8_t *out = buffer_room(&encoder->stored, sizeof(chunk) + bound), *stored;

	if (!out)
		return -ENOMEM;
	stored = out + sizeof(chunk);
	stored_bytes =
		encoder->hurried ? size : ZSTD_compress2(encoder->zstd, stored, bound, body, size);
	if (ZSTD_isError(stored_bytes))
		return -ENOMEM;
	chunk.codec = CODEC_ZSTD;
	if (stored_bytes >= size) {
		chunk.codec = CODEC_NONE;
		stored_bytes = size;
		memcpy(stored, body, size);
	}
	if (encoder->file.written_bytes + sizeof(chunk) + stored_bytes + spare_bytes >
	    encoder->file.max_bytes)
		return ENCODER_NO_ROOM;
	chunk.stored_bytes = (uint32_t)stored_bytes;
	chunk.unpacked_bytes = (uint32_t)size;
	chunk_seal(&chunk, stored, &encoder->file.position);
	memcpy(out, &chunk, sizeof(chunk));
	return write_out(encoder, out, sizeof(chunk) + stored_bytes);
}

/* Writes the body that was built, or counts it if the file is full. */
static int write_body(struct encoder *encoder, const struct chunk_header *chunk)
{
	uint64_t spare_bytes = TAIL_BYTES + min_u64(encoder->file.max_bytes / NOTE_SHARE, MIB);
	size_t size = encoder->body.size;
	int ret = ENCODER_NO_ROOM;

	encoder->body.size = 0;
	if (!encoder->file.full)
		ret = write_chunk(encoder, *chunk, encoder->body.data, size, spare_bytes);
	if (ret != ENCODER_NO_ROOM) {
		encoder->file.last_written_ns =
			max_u64(encoder->file.last_written_ns, chunk->last_ns);
		return ret;
	}
	encoder->file.full = true;
	encoder->file.events_left_out += chunk->nr_events;
	if (!encoder->file.last_written_ns)
		encoder->file.last_written_ns = chunk->first_ns;
	return 0;
}

static int store_site(struct encoder *encoder, struct record *record)
{
	uint64_t number = varint_get(&record->body);

	if (record->body.bad || number >= STREAM_MAX_SITES)
		return 0;
	if (array_reserve(encoder->sites, encoder->sites_capacity, number + 1))
		return -ENOMEM;
	encoder->sites[number] = (struct stored_site){
		.offset = encoder->site_records.size,
		.size = bytes_left(&record->whole),
	};
	return append_bytes(&encoder->site_records, record->whole);
}

/* Keeps what the chunks to come may have to repeat, and sums up the batches in @chunk. */
static int survey(struct encoder *encoder, struct bytes records, struct chunk_header *chunk)
{
	struct batch_header batch;
	struct record record;
	int err = 0;

	while (!err && record_next(&records, &record)) {
		if (record.type == RECORD_INFO) {
			encoder->info_record.size = 0;
			err = append_bytes(&encoder->info_record, record.whole);
		} else if (record.type == RECORD_SITE) {
			err = store_site(encoder, &record);
		} else if (record_is_definition(record.type)) {
			err = stack_table_add(&encoder->stacks, (enum record_type)record.type,
					      record.body);
		} else if (record.type == RECORD_BATCH) {
			batch_header_get(&record.body, &batch);
			if (!record.body.bad)
				chunk_count_batch(chunk, &batch);
		}
	}
	return err;
}

static int limit_preamble(struct encoder *encoder)
{
	struct chunk_header ahead = { .kind = CHUNK_RECORDS,
				      .first_ns = encoder->first_ns,
				      .last_ns = encoder->first_ns };

	return encoder->body.size < MAX_PREAMBLE_BYTES ? 0 : write_body(encoder, &ahead);
}

static bool has_few_sites(const struct encoder *encoder)
{
	return encoder->site_records.size <= FEW_SITES_BYTES;
}

static int add_site(struct encoder *encoder, uint64_t number)
{
	struct stored_site *site;

	if (has_few_sites(encoder) || number >= encoder->sites_capacity)
		return 0;
	site = &encoder->sites[number];
	if (likely(site->used_in_round == encoder->round))
		return 0;
	site->used_in_round = encoder->round;
	if (buffer_append(&encoder->body, encoder->site_records.data + site->offset, site->size))
		return -ENOMEM;
	return limit_preamble(encoder);
}

static int add_definition(const struct definition *definition, void *ctx)
{
	struct encoder *encoder = ctx;

	if (record_append(&encoder->body, definition->type, definition->body, definition->size))
		return -ENOMEM;
	return limit_preamble(encoder);
}

static int add_stack(struct encoder *encoder, uint64_t number)
{
	return stack_table_walk(&encoder->stacks, number, encoder->round, add_definition, encoder);
}

static int add_what_it_names(struct encoder *encoder, struct packed_event event)
{
	struct stack_numbers stacks;

	if (event.number == EVENT_COUNTER_READING || event.number == EVENT_ABANDON)
		return add_site(encoder, varint_get(&event.payload));
	if (!event_has_stacks(event.number))
		return add_site(encoder, event.number);
	stacks = stack_numbers_get(&event.payload);
	return add_stack(encoder, stacks.kernel) ?: add_stack(encoder, stacks.user);
}

/* Adds the info, and the sites and definitions that @records need. */
static int add_preamble(struct encoder *encoder, struct bytes records)
{
	struct packed_event event;
	struct batch_header batch;
	struct record record;
	int err;

	err = buffer_append(&encoder->body, encoder->info_record.data, encoder->info_record.size);
	if (!err && has_few_sites(encoder))
		err = buffer_append(&encoder->body, encoder->site_records.data,
				    encoder->site_records.size);
	if (has_few_sites(encoder) && !encoder->stacks.bytes)
		return err;
	encoder->round++;
	while (!err && record_next(&records, &record)) {
		struct bytes events = record.body;

		if (record.type != RECORD_BATCH)
			continue;
		batch_header_get(&events, &batch);
		while (!err && bytes_left(&events) && !events.bad) {
			if (has_few_sites(encoder))
				events_skip_bare(&events);
			event_get(&events, &event);
			err = add_what_it_names(encoder, event);
		}
	}
	return err;
}

static bool only_defines(struct bytes records)
{
	struct record record;

	while (record_next(&records, &record))
		if (!record_is_definition(record.type))
			return false;
	return true;
}

int encoder_write_records(struct encoder *encoder, struct bytes records)
{
	struct chunk_header chunk = { .kind = CHUNK_RECORDS };
	int err = survey(encoder, records, &chunk);
	struct record record;

	/* A flight recorder sends nothing else for days. */
	if (err || !encoder->file.sink.write || only_defines(records))
		return err;
	if (encoder->file.full)
		return write_body(encoder, &chunk);
	encoder->first_ns = chunk.first_ns;
	err = add_preamble(encoder, records);
	while (!err && record_next(&records, &record))
		if (record.type != RECORD_INFO && record.type != RECORD_SITE &&
		    !record_is_definition(record.type))
			err = append_bytes(&encoder->body, record.whole);
	return err ? err : write_body(encoder, &chunk);
}

int encoder_write_note(struct encoder *encoder, struct bytes note)
{
	struct chunk_header chunk = { .kind = CHUNK_NOTE };

	return write_chunk(encoder, chunk, note.pos, bytes_left(&note), TAIL_BYTES);
}

static int write_what_was_left_out(struct encoder *encoder)
{
	struct tracer_loss loss = { TRACER_LOSS_NOT_KEPT, encoder->file.events_left_out, 0 };
	struct chunk_header chunk = {
		.kind = CHUNK_RECORDS,
		.first_ns = encoder->file.last_written_ns,
		.last_ns = encoder->file.last_written_ns,
	};
	uint8_t batch[LOSS_BATCH_MAX_BYTES], record[RECORD_HEADER_MAX_BYTES + sizeof(batch)];
	size_t size = loss_batch_make(batch, chunk.first_ns, &loss);

	size = (size_t)(record_put(record, RECORD_BATCH, batch, size) - record);
	return write_chunk(encoder, chunk, record, size, sizeof(chunk));
}

int encoder_end(struct encoder *encoder, uint64_t not_kept)
{
	struct chunk_header end = { .kind = CHUNK_END };
	int ret;

	encoder->file.events_left_out += not_kept;
	ret = encoder->file.full || not_kept ? write_what_was_left_out(encoder) : 0;
	if (!ret)
		ret = write_chunk(encoder, end, "", 0, 0);
	return ret == ENCODER_NO_ROOM ? -EFBIG : ret;
}

void encoder_leave_file(struct encoder *encoder)
{
	encoder->file = (struct encoded_file){ 0 };
}

void encoder_hurry(struct encoder *encoder, bool hurried)
{
	encoder->hurried = hurried;
}

uint64_t encoder_written_bytes(const struct encoder *encoder)
{
	return encoder->file.written_bytes;
}

bool encoder_full(const struct encoder *encoder)
{
	return encoder->file.full;
}
