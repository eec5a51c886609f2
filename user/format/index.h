/* SPDX-License-Identifier: BSD-2-Clause */
/* Finding a recording's chunks, and the holes between them, from their headers alone. */
#ifndef FORMAT_INDEX_H
#define FORMAT_INDEX_H

#include "abi/file.h"

/* A stretch of the file where chunks should have been. */
struct index_hole {
	uint64_t offset;
	uint64_t lost_events;
	uint64_t lost_chunks;
};

/* A CHUNK_RECORDS or a hole. This is all of a reader's memory that grows with the file. */
struct index_entry {
	uint64_t first_ns;
	uint64_t place : 63; /* the chunk's offset, or the hole's index */
	uint64_t is_hole : 1;
};

struct file_index {
	struct index_entry *entries; /* by first_ns, then by place */
	size_t size;
	size_t capacity;
	struct index_hole *holes;
	size_t nr_holes;
	size_t holes_capacity;
	uint64_t file_bytes;
	uint64_t last_ns;
	bool has_end;
	uint64_t good_bytes;  /* where the last chunk with a header and all its bytes ends */
	uint64_t stray_bytes; /* between chunks, with no chunk missing */
	uint64_t note_offset; /* of the last one, or 0 */
};

/* @index is zeroed but for its file_bytes. Returns 0 or -errno. */
int file_index_build(struct file_index *index, int fd);
void file_index_release(struct file_index *index);

/* Returns 1 if there is a sound header at @offset, 0 if not, or -errno. */
int chunk_header_read(int fd, uint64_t offset, struct chunk_header *chunk);

#endif /* FORMAT_INDEX_H */
