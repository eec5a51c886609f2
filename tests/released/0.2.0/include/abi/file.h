/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A recording, format 1; docs/format.md has the whole of it. Fixed-size integers are little-endian.
 *
 *	| file_header | chunk_header | body | chunk_header | body | ... | CHUNK_END |
 *
 * The body of a CHUNK_RECORDS is records of abi/stream.h, each a varint type and a blob. It starts
 * with the trace's info and the sites that its batches use, so damage costs no other chunk.
 */
#ifndef ABI_FILE_H
#define ABI_FILE_H

#include "abi/checksum.h"
#include "abi/stream.h"

#define FILE_MAGIC "\x89TRACER\n"
#define FILE_VERSION 1
/* What a recording would replace is kept, with this after its name. */
#define FILE_OLD_SUFFIX ".old"

struct file_header {
	char magic[8];
	uint32_t version;
	uint32_t reserved;
};

/* What a reader looks for after damage. */
#define CHUNK_MARKER \
	"\xf7"       \
	"CHUNK\x1a\xc1"

/* For a body, both as stored and unpacked. */
#define CHUNK_MAX_BYTES (8 * 1024 * 1024)

/* Readers skip kinds they do not know. */
enum chunk_kind {
	CHUNK_RECORDS = 1,
	CHUNK_END = 2,	/* no body; no records follow. A file without one was cut short */
	CHUNK_NOTE = 3, /* the recording program's own bytes; the last one counts */
};

enum chunk_codec {
	CODEC_NONE = 0,
	CODEC_ZSTD = 1, /* one frame */
};

struct chunk_header {
	char marker[8];
	uint16_t kind;
	uint16_t codec;
	uint32_t stored_bytes;
	uint32_t unpacked_bytes;
	uint32_t nr_events;
	/* These two let a reader say how much is missing where it cannot read a header. */
	uint64_t chunks_before;
	uint64_t events_before;
	/* The earliest and the latest event; 0 with no batches. */
	uint64_t first_ns;
	uint64_t last_ns;
	uint32_t body_checksum;	  /* of the bytes as stored */
	uint32_t header_checksum; /* of all that is above */
};

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "headers are written as they are");
_Static_assert(sizeof(struct file_header) == 16, "released layout");
_Static_assert(sizeof(struct chunk_header) == 64, "released layout");

#define RECORD_HEADER_MAX_BYTES (2 * VARINT_MAX_BYTES)

/* How far a writer has come. */
struct file_position {
	uint64_t chunks;
	uint64_t events;
};

static inline struct file_header file_header_make(void)
{
	struct file_header header = { .version = FILE_VERSION };

	memcpy(header.magic, FILE_MAGIC, sizeof(header.magic));
	return header;
}

static inline uint8_t *record_put(uint8_t *out, enum record_type type, const void *body,
				  size_t size)
{
	return blob_put(varint_put(out, type), body, size);
}

static inline void chunk_count_batch(struct chunk_header *chunk, const struct batch_header *batch)
{
	if (!chunk->last_ns || batch->first_ns < chunk->first_ns)
		chunk->first_ns = batch->first_ns;
	if (batch->last_ns > chunk->last_ns)
		chunk->last_ns = batch->last_ns;
	chunk->nr_events += (uint32_t)batch->nr_events;
}

static inline uint32_t chunk_header_checksum(const struct chunk_header *chunk)
{
	return file_checksum(chunk, offsetof(struct chunk_header, header_checksum));
}

/* Completes a header that has its kind, codec, sizes and batches, and moves @position past it. */
static inline void chunk_seal(struct chunk_header *chunk, const void *body,
			      struct file_position *position)
{
	memcpy(chunk->marker, CHUNK_MARKER, sizeof(chunk->marker));
	chunk->chunks_before = position->chunks++;
	chunk->events_before = position->events;
	position->events += chunk->nr_events;
	chunk->body_checksum = file_checksum(body, chunk->stored_bytes);
	chunk->header_checksum = chunk_header_checksum(chunk);
}

#endif /* ABI_FILE_H */
