// SPDX-License-Identifier: BSD-2-Clause
/*
 * Loading a recording's chunks in the order of their first events. Nothing in the chunks to come is
 * earlier than the next one's first event, so that is the watermark, and the cursor can sort the
 * whole file while it holds only the chunks that overlap.
 */
#include "format/reader.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>
#include <zstd.h>

#include "format/index.h"
#include "format/input.h"
#include "format/loss.h"
#include "format/records.h"

#define MAX_DAMAGE_WARNINGS 10

struct reader {
	struct source source;
	char *path;
	int fd;
	struct file_index index;
	size_t next_entry;
	ZSTD_DCtx *zstd;
	struct buffer stored;
	struct buffer unpacked;
	uint64_t start_ns;
	uint64_t nr_damaged;
	struct repeats repeats;
};

enum load_result {
	LOAD_DAMAGED = 0,
	LOAD_WHOLE = 1,
};

static int unpack(struct reader *reader, const struct chunk_header *chunk, struct bytes *body)
{
	uint8_t *out;

	if (chunk->codec == CODEC_NONE)
		return LOAD_WHOLE;
	if (chunk->codec != CODEC_ZSTD)
		return LOAD_DAMAGED;
	out = buffer_room(&reader->unpacked, chunk->unpacked_bytes);
	if (!out)
		return -ENOMEM;
	if (ZSTD_decompressDCtx(reader->zstd, out, chunk->unpacked_bytes, body->pos,
				bytes_left(body)) != chunk->unpacked_bytes)
		return LOAD_DAMAGED;
	*body = bytes_of(out, chunk->unpacked_bytes);
	return LOAD_WHOLE;
}

/* Returns an enum load_result or -errno. @body is valid until the next call. */
static int load(struct reader *reader, uint64_t offset, struct chunk_header *chunk,
		struct bytes *body)
{
	int ret = chunk_header_read(reader->fd, offset, chunk);
	uint8_t *stored;
	long got;

	/* It was sound when it was indexed. */
	if (ret <= 0)
		return ret ? ret : -ESTALE;
	stored = buffer_room(&reader->stored, chunk->stored_bytes);
	if (!stored)
		return -ENOMEM;
	got = input_read(reader->fd, stored, chunk->stored_bytes, offset + sizeof(*chunk));
	if (got < 0 && got != -EIO)
		return (int)got;
	if (got != chunk->stored_bytes ||
	    file_checksum(stored, chunk->stored_bytes) != chunk->body_checksum)
		return LOAD_DAMAGED;
	*body = bytes_of(stored, chunk->stored_bytes);
	return unpack(reader, chunk, body);
}

static double seconds_in(const struct reader *reader, uint64_t ts_ns)
{
	return ts_ns > reader->start_ns ? (double)(ts_ns - reader->start_ns) / NS_PER_S : 0;
}

static int put_loss(struct reader *reader, uint64_t ts_ns, uint64_t events)
{
	struct tracer_loss loss = { .cause = TRACER_LOSS_DAMAGE, .events = events };
	struct record_sink *sink = reader->source.sink;
	uint8_t batch[LOSS_BATCH_MAX_BYTES];

	ts_ns = max_u64(ts_ns, reader->start_ns);
	return sink->put(sink, RECORD_BATCH, batch, loss_batch_make(batch, ts_ns, &loss));
}

static int report_damage(struct reader *reader, uint64_t first_ns, const struct index_hole *hole)
{
	if (++reader->nr_damaged <= MAX_DAMAGE_WARNINGS)
		notify_warning(&reader->source.sink->notifier,
			       "%s is damaged at byte %" PRIu64 ": %" PRIu64
			       " chunk%s with %" PRIu64
			       " events, from about %.3f s into the trace, %s missing",
			       reader->path, hole->offset, hole->lost_chunks,
			       hole->lost_chunks == 1 ? "" : "s", hole->lost_events,
			       seconds_in(reader, first_ns), hole->lost_chunks == 1 ? "is" : "are");
	return put_loss(reader, first_ns, hole->lost_events);
}

static bool is_well_formed(struct bytes records)
{
	struct record record;

	while (record_next(&records, &record))
		;
	return !records.bad;
}

static int read_entry(struct reader *reader, struct index_entry entry)
{
	struct chunk_header chunk;
	struct bytes body;
	int ret;

	if (entry.is_hole)
		return report_damage(reader, entry.first_ns, &reader->index.holes[entry.place]);
	ret = load(reader, entry.place, &chunk, &body);
	if (ret < 0)
		return ret;
	if (ret == LOAD_WHOLE && is_well_formed(body))
		return records_put(reader->source.sink, body, &reader->repeats);
	return report_damage(reader, entry.first_ns,
			     &(struct index_hole){ entry.place, chunk.nr_events, 1 });
}

static int report_end(struct reader *reader)
{
	const struct notifier *notifier = &reader->source.sink->notifier;
	const struct file_index *index = &reader->index;
	uint64_t trailing_bytes = index->file_bytes - min_u64(index->good_bytes, index->file_bytes);

	if (reader->nr_damaged > MAX_DAMAGE_WARNINGS)
		notify_warning(notifier, "%s is damaged in %" PRIu64 " more places", reader->path,
			       reader->nr_damaged - MAX_DAMAGE_WARNINGS);
	if (index->stray_bytes || (index->has_end && trailing_bytes))
		notify_warning(
			notifier, "%s has %" PRIu64 " bytes that are no part of the recording",
			reader->path, index->stray_bytes + (index->has_end ? trailing_bytes : 0));
	if (index->has_end)
		return 0;
	notify_warning(notifier,
		       "%s is cut short (truncated, or still being written): everything after byte "
		       "%" PRIu64 ", about %.3f s into the trace, is missing",
		       reader->path, index->good_bytes, seconds_in(reader, index->last_ns));
	return put_loss(reader, index->last_ns, TRACER_UNKNOWN);
}

static int read_failed(const struct reader *reader, int err, struct tracer_error *error)
{
	if (err == -ESTALE)
		return error_set(error, err, "%s changed while it was being read", reader->path);
	return error_system(error, err, "cannot read %s", reader->path);
}

static int reader_fill(struct source *source, struct tracer_error *error)
{
	struct reader *reader = container_of(source, struct reader, source);
	const struct file_index *index = &reader->index;
	int err = 0;

	if (reader->next_entry < index->size)
		err = read_entry(reader, index->entries[reader->next_entry++]);
	if (!err && reader->next_entry < index->size) {
		source->watermark_ns = index->entries[reader->next_entry].first_ns;
		source->progress = (double)reader->next_entry / (double)index->size;
	} else if (!err && !source->done) {
		err = report_end(reader);
		source->watermark_ns = index->last_ns;
		source->progress = 1;
		source->done = true;
	}
	return err ? read_failed(reader, err, error) : 0;
}

static void reader_free(struct source *source)
{
	struct reader *reader = container_of(source, struct reader, source);

	if (reader->fd >= 0)
		close(reader->fd);
	file_index_release(&reader->index);
	ZSTD_freeDCtx(reader->zstd);
	buffer_release(&reader->stored);
	buffer_release(&reader->unpacked);
	free(reader->path);
	free(reader);
}

static int put_info(struct reader *reader, struct bytes records)
{
	struct record record;

	if (!record_next(&records, &record) || record.type != RECORD_INFO)
		return 0;
	varint_get(&record.body); /* origin */
	varint_get(&record.body); /* started_at_ns */
	reader->start_ns = varint_get(&record.body);
	return records_put(reader->source.sink, record.whole, &reader->repeats);
}

/* Damage that this meets is reported when its turn comes. */
static int read_info(struct reader *reader)
{
	struct chunk_header chunk;
	struct bytes body;
	int ret = 0;

	for (size_t i = 0; i < reader->index.size && !reader->repeats.info && ret >= 0; i++) {
		const struct index_entry *entry = &reader->index.entries[i];

		ret = entry->is_hole ? LOAD_DAMAGED : load(reader, entry->place, &chunk, &body);
		if (ret == LOAD_WHOLE)
			ret = put_info(reader, body);
	}
	return ret < 0 ? ret : 0;
}

static int read_note(struct reader *reader, struct buffer *note)
{
	struct chunk_header chunk;
	struct bytes body;
	int ret = load(reader, reader->index.note_offset, &chunk, &body);

	if (ret == LOAD_WHOLE)
		return buffer_append(note, body.pos, bytes_left(&body));
	if (ret == LOAD_DAMAGED)
		notify_warning(&reader->source.sink->notifier,
			       "%s is damaged at byte %" PRIu64 ": its note is missing",
			       reader->path, reader->index.note_offset);
	return ret;
}

struct source *reader_open(const char *path, struct record_sink *sink, struct buffer *note,
			   struct tracer_error *error)
{
	struct reader *reader = calloc(1, sizeof(*reader));
	int err;

	if (!reader) {
		error_no_memory(error);
		return NULL;
	}
	reader->source =
		(struct source){ .fill = reader_fill, .free = reader_free, .sink = sink, .fd = -1 };
	reader->fd = err = input_open(path, &reader->index.file_bytes, error);
	if (err < 0)
		goto fail;
	reader->path = strdup(path);
	reader->zstd = ZSTD_createDCtx();
	if (!reader->path || !reader->zstd) {
		err = error_no_memory(error);
		goto fail;
	}
	err = file_index_build(&reader->index, reader->fd);
	if (!err)
		err = read_info(reader);
	if (!err && note && reader->index.note_offset)
		err = read_note(reader, note);
	if (!err)
		return &reader->source;
	read_failed(reader, err, error);
fail:
	reader_free(&reader->source);
	errno = -err;
	return NULL;
}
