// SPDX-License-Identifier: BSD-2-Clause
/* Reading OCaml's rings while their writer overwrites them. */
#include "ocaml/ring.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "base/util.h"

#define RING_VERSION 1
#define MAX_RING_WORDS (1ULL << 32)
#define WORD_BYTES sizeof(uint64_t)
/* Copies that may give no event, to padding or to a writer that overtakes us, in one call. */
#define MAX_COPIES 8

_Static_assert(sizeof(struct ring_metadata) == 64, "OCaml's layout");
_Static_assert(sizeof(struct ring_header) == 80, "OCaml's layout");

static bool read_at(int fd, void *data, size_t size, uint64_t offset)
{
	bool whole = pread(fd, data, size, (off_t)offset) == (ssize_t)size;

	/* The tail is read before the words that it covers, and those before the head. */
	atomic_thread_fence(memory_order_acquire);
	return whole;
}

int ring_file_init(struct ring_file *file, int fd)
{
	const struct ring_metadata *meta = &file->metadata;
	uint64_t data_offset, end_offset;
	char byte;

	file->fd = fd;
	if (!read_at(fd, &file->metadata, sizeof(*meta), 0) ||
	    meta->header_bytes != sizeof(struct ring_header) ||
	    meta->headers_offset != sizeof(*meta))
		return -ENOEXEC;
	if (meta->version != RING_VERSION)
		return -EPROTONOSUPPORT;
	if (!meta->max_domains || meta->max_domains > RING_MAX_DOMAINS || !meta->ring_words ||
	    meta->ring_words > MAX_RING_WORDS || meta->ring_words & (meta->ring_words - 1) ||
	    meta->ring_bytes != meta->ring_words * WORD_BYTES)
		return -EBADMSG;
	data_offset = meta->headers_offset + meta->max_domains * meta->header_bytes;
	end_offset = data_offset + meta->max_domains * meta->ring_bytes;
	if (meta->data_offset != data_offset ||
	    (meta->names_offset && meta->names_offset != end_offset))
		return -EBADMSG;
	/* That offset is written last, and only a file of OCaml 5.0 ends with its rings. */
	if (!meta->names_offset && read_at(fd, &byte, 1, end_offset))
		return -EBADMSG;
	return 0;
}

bool ring_read_headers(const struct ring_file *file, struct ring_header *headers)
{
	return read_at(file->fd, headers, file->metadata.max_domains * sizeof(*headers),
		       file->metadata.headers_offset);
}

void ring_read_name(const struct ring_file *file, uint32_t id, char name[RING_NAME_BYTES])
{
	uint64_t table = file->metadata.names_offset;

	if (!table ||
	    !read_at(file->fd, name, RING_NAME_BYTES, table + (uint64_t)id * RING_NAME_BYTES))
		name[0] = '\0';
	name[RING_NAME_BYTES - 1] = '\0';
}

/* Copies words, and then the head. Only those at or past that head were not overwritten. */
static bool read_words(const struct ring_file *file, uint32_t domain, uint64_t position,
		       uint64_t *words, size_t count, uint64_t *head)
{
	const struct ring_metadata *meta = &file->metadata;
	uint64_t index = position & (meta->ring_words - 1);

	return read_at(file->fd, words, count * WORD_BYTES,
		       meta->data_offset + domain * meta->ring_bytes + index * WORD_BYTES) &&
	       read_at(file->fd, head, sizeof(*head),
		       meta->headers_offset + domain * meta->header_bytes);
}

static bool skip_damage(struct ring_reader *reader)
{
	reader->damaged = true;
	reader->position = reader->tail;
	reader->last_ts_ns = 0;
	reader->chunk_words = 0;
	return false;
}

static bool copy_chunk(const struct ring_file *file, struct ring_reader *reader)
{
	uint64_t ring_words = file->metadata.ring_words, position = reader->position, head;
	uint64_t to_end = ring_words - (position & (ring_words - 1));

	reader->chunk_position = position;
	reader->chunk_words = min_u64(min_u64(reader->tail - position, to_end), RING_CHUNK_WORDS);
	if (!read_words(file, reader->domain, position, reader->chunk, reader->chunk_words, &head))
		return false;
	if (head > position) {
		reader->overwritten_words += head - position;
		reader->position = head;
	}
	return reader->position >= reader->tail || reader->tail - reader->position <= ring_words;
}

static uint32_t event_words(uint64_t header)
{
	return (uint32_t)(header >> 54);
}

/* The next event if all of it is in the chunk, or else NULL. */
static const uint64_t *peek(const struct ring_reader *reader)
{
	uint64_t at = reader->position - reader->chunk_position;

	if (at >= reader->chunk_words || event_words(reader->chunk[at]) > reader->chunk_words - at)
		return NULL;
	return &reader->chunk[at];
}

bool ring_next(const struct ring_file *file, struct ring_reader *reader, struct ring_event *event)
{
	unsigned int copies = 0;

	while (reader->position < reader->tail) {
		const uint64_t *words = peek(reader);
		uint64_t position = reader->position;
		uint32_t length;

		if (!words) {
			if (copies++ == MAX_COPIES)
				return false;
			if (!copy_chunk(file, reader) ||
			    (reader->position == position && !peek(reader)))
				return skip_damage(reader);
			continue;
		}
		length = event_words(words[0]);
		event->user = words[0] >> 53 & 1;
		event->type = words[0] >> 49 & 0xf;
		event->id = words[0] >> 36 & 0x1fff;
		reader->position += length;
		if (!event->user && event->type == RING_INTERNAL) {
			if (!length || reader->position & (file->metadata.ring_words - 1))
				return skip_damage(reader);
			continue;
		}
		if (length < 2 || words[0] << 28)
			return skip_damage(reader);
		event->ts_ns = reader->last_ts_ns = words[1];
		event->words = words + 2;
		event->nr_words = length - 2;
		reader->last_position = position;
		return true;
	}
	return false;
}

bool ring_restarted(const struct ring_file *file, const struct ring_reader *reader, uint64_t tail)
{
	uint64_t ts_ns, head;

	if (tail < reader->tail || !reader->last_ts_ns)
		return tail < reader->tail;
	return read_words(file, reader->domain, reader->last_position + 1, &ts_ns, 1, &head) &&
	       head <= reader->last_position && ts_ns != reader->last_ts_ns;
}
