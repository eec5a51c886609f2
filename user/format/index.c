// SPDX-License-Identifier: BSD-2-Clause
/* Walking a recording from header to header, and searching for the next one after damage. */
#include "format/index.h"

#include <stdlib.h>

#include "base/array.h"
#include "format/input.h"

#define MARKER_BYTES (sizeof(CHUNK_MARKER) - 1)

struct walk {
	struct file_index *index;
	int fd;
	struct file_position expected;
	uint64_t previous_last_ns;
};

int chunk_header_read(int fd, uint64_t offset, struct chunk_header *chunk)
{
	long got = input_read(fd, chunk, sizeof(*chunk), offset);

	if (got < 0)
		return (int)got;
	return got == sizeof(*chunk) && !memcmp(chunk->marker, CHUNK_MARKER, MARKER_BYTES) &&
	       chunk->header_checksum == chunk_header_checksum(chunk) &&
	       chunk->stored_bytes <= CHUNK_MAX_BYTES && chunk->unpacked_bytes <= CHUNK_MAX_BYTES;
}

/* Like chunk_header_read(), but the chunk must be all there, and not one that came before. */
static int read_next(const struct walk *walk, uint64_t offset, struct chunk_header *chunk)
{
	int ret = chunk_header_read(walk->fd, offset, chunk);

	if (ret <= 0)
		return ret;
	return offset + sizeof(*chunk) + chunk->stored_bytes <= walk->index->file_bytes &&
	       chunk->chunks_before >= walk->expected.chunks &&
	       chunk->events_before >= walk->expected.events;
}

/* Moves @offset on to the next chunk. Returns 1 if there is one, 0 if not, or -errno. */
static int search(const struct walk *walk, uint64_t *offset, struct chunk_header *chunk)
{
	char block[16 * KIB];

	/* Blocks overlap, for a marker that lies across two. */
	for (uint64_t start = *offset; start < walk->index->file_bytes;
	     start += sizeof(block) - (MARKER_BYTES - 1)) {
		long got = input_read(walk->fd, block, sizeof(block), start);
		const char *hit = block;

		if (got <= 0)
			return (int)got;
		while ((hit = memmem(hit, (size_t)(block + got - hit), CHUNK_MARKER,
				     MARKER_BYTES))) {
			int ret;

			*offset = start + (uint64_t)(hit++ - block);
			ret = read_next(walk, *offset, chunk);
			if (ret)
				return ret;
		}
	}
	return 0;
}

static int add_entry(struct file_index *index, struct index_entry entry)
{
	if (array_reserve(index->entries, index->capacity, index->size + 1))
		return -ENOMEM;
	index->entries[index->size++] = entry;
	return 0;
}

static int add_hole(struct file_index *index, uint64_t first_ns, const struct index_hole *hole)
{
	if (array_reserve(index->holes, index->holes_capacity, index->nr_holes + 1))
		return -ENOMEM;
	index->holes[index->nr_holes] = *hole;
	return add_entry(index, (struct index_entry){ first_ns, index->nr_holes++, true });
}

static int add_chunk(struct walk *walk, uint64_t offset, const struct chunk_header *chunk)
{
	struct file_index *index = walk->index;
	struct index_hole hole = {
		.offset = index->good_bytes,
		.lost_events = chunk->events_before - walk->expected.events,
		.lost_chunks = chunk->chunks_before - walk->expected.chunks,
	};

	if (hole.lost_chunks && add_hole(index, walk->previous_last_ns ?: chunk->first_ns, &hole))
		return -ENOMEM;
	if (!hole.lost_chunks && offset > index->good_bytes)
		index->stray_bytes += offset - index->good_bytes;
	index->good_bytes = offset + sizeof(*chunk) + chunk->stored_bytes;
	walk->expected.chunks = chunk->chunks_before + 1;
	walk->expected.events = chunk->events_before + chunk->nr_events;

	if (chunk->kind == CHUNK_END)
		index->has_end = true;
	if (chunk->kind == CHUNK_NOTE)
		index->note_offset = offset;
	if (chunk->kind != CHUNK_RECORDS)
		return 0;
	if (chunk->last_ns)
		walk->previous_last_ns = chunk->last_ns;
	index->last_ns = max_u64(index->last_ns, chunk->last_ns);
	return add_entry(index, (struct index_entry){ chunk->first_ns, offset, false });
}

static int compare_entries(const void *left, const void *right)
{
	const struct index_entry *a = left, *b = right;

	if (a->first_ns != b->first_ns)
		return a->first_ns < b->first_ns ? -1 : 1;
	return (a->place > b->place) - (a->place < b->place);
}

int file_index_build(struct file_index *index, int fd)
{
	struct walk walk = { .index = index, .fd = fd };
	uint64_t offset, previous_body = sizeof(struct file_header);
	struct chunk_header chunk;
	int ret;

	index->good_bytes = sizeof(struct file_header);
	for (;;) {
		offset = index->good_bytes;
		ret = read_next(&walk, offset, &chunk);
		/* If bytes were taken out of the last body, the next header lies before its end. */
		if (!ret && !index->has_end) {
			offset = previous_body;
			ret = search(&walk, &offset, &chunk);
		}
		if (ret <= 0)
			break;
		ret = add_chunk(&walk, offset, &chunk);
		if (ret)
			break;
		previous_body = offset + sizeof(chunk);
	}
	if (index->size)
		qsort(index->entries, index->size, sizeof(*index->entries), compare_entries);
	return ret;
}

void file_index_release(struct file_index *index)
{
	free(index->entries);
	free(index->holes);
}
