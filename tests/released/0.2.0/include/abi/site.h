/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * How a site describes itself and its values. Binaries and recordings hold this, so it only grows.
 *
 * A descriptor is one string of NUL-terminated parts, ended by an empty one:
 *
 *	kind name \0 file \0 line \0 { type field-name \0 } \0
 *
 * An event's payload has one value for each field, in order:
 *
 *	tag, then a varint (zigzag for I64), 8 little-endian bytes (F64) or a counted string
 */
#ifndef ABI_SITE_H
#define ABI_SITE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* <tracer/probe.h> spells these and the types as string literals. */
enum site_kind {
	SITE_PARENT_BEGIN = 'P', /* a scope that is counted by default */
	SITE_PARENT_END = 'p',
	SITE_SCOPE_BEGIN = 'S',
	SITE_SCOPE_END = 's',
	SITE_NAMED_BEGIN = 'N', /* a scope whose first field is its name */
	SITE_NAMED_END = 'n',
	SITE_BEGIN = 'B', /* paired by name */
	SITE_END = 'b',
	SITE_ANNOTATE = 'T',
	SITE_MARK = 'M',
	SITE_EVENT = 'E',
	SITE_COUNTER = 'C',    /* one field, the value */
	SITE_FLOW_BEGIN = 'F', /* one field, the id; a second, if there is one, is the name */
	SITE_FLOW_END = 'f',
	SITE_ALLOC = 'a',	/* adds to a histogram, and makes no event */
	SITE_ALLOC_FLUSH = 'A', /* its payload is varints: total bytes, then { bucket, count } */
	/* A span that may overlap others. The first field of each of these is its id. */
	SITE_ASYNC_BEGIN = 'Y',
	SITE_ASYNC_END = 'y',
	SITE_ASYNC_RUN = 'R', /* the thread works for it, until the suspend */
	SITE_ASYNC_SUSPEND = 'r',
	SITE_ASYNC_READY = 'W', /* it could run again */
	SITE_ASYNC_STEPS = 'Z', /* see abi/async.h */
};

static inline bool site_is_async(enum site_kind kind)
{
	return kind == SITE_ASYNC_BEGIN || kind == SITE_ASYNC_END || kind == SITE_ASYNC_RUN ||
	       kind == SITE_ASYNC_SUSPEND || kind == SITE_ASYNC_READY || kind == SITE_ASYNC_STEPS;
}

static inline bool site_opens_span(enum site_kind kind)
{
	return kind == SITE_PARENT_BEGIN || kind == SITE_SCOPE_BEGIN || kind == SITE_NAMED_BEGIN ||
	       kind == SITE_BEGIN;
}

static inline bool site_closes_span(enum site_kind kind)
{
	return kind == SITE_PARENT_END || kind == SITE_SCOPE_END || kind == SITE_NAMED_END ||
	       kind == SITE_END;
}

enum value_tag {
	VALUE_NULL = '0', /* its varint is an enum null_reason */
	VALUE_I64 = 'i',
	VALUE_U64 = 'u',
	VALUE_F64 = 'f',
	VALUE_STR = 's',
	VALUE_BYTES = 'b',
	VALUE_CUT = 0x80, /* or'ed into the last two */
};

enum null_reason {
	NULL_POINTER = 0,
	NULL_NOT_CAPTURED = 1,
	NULL_UNREADABLE = 2,
	/* Arguments of other projects' USDTs. */
	NULL_VECTOR_REGISTER = 3,
	NULL_NO_SYMBOL = 4,
	NULL_ODD_SIZE = 5,
	NULL_UNKNOWN_FORM = 6,
	NULL_NO_ARGUMENT = 7,
	NULL_NOT_RESIDENT = 8,
	/* Those of functions. */
	NULL_TAIL_CALL = 9,
	NULL_CLONE = 10,
	NULL_NOT_KNOWN = 11, /* of what the tracer infers, such as a protocol */
};

#define SITE_MAX_FIELDS 16
#define SITE_MAX_TEXT_BYTES 8192
#define SITE_MAX_NAME_BYTES 255
/* An event's strings and bytes share this much; what is longer is cut. */
#define PAYLOAD_MAX_DATA_BYTES 2048
#define PAYLOAD_MAX_BYTES (PAYLOAD_MAX_DATA_BYTES + SITE_MAX_FIELDS * 11)

/* Sizes below 10 have a bucket each, those below 100 one for each ten, the rest powers of two. */
#define ALLOC_BUCKETS 77
/* OCaml's buckets follow those. They are the first 20 again, in words, and the last has no end. */
#define ALLOC_WORD_BUCKETS 20

static inline unsigned int alloc_bucket(uint64_t size)
{
	if (size < 10)
		return (unsigned int)size;
	if (size < 100)
		return 9 + (unsigned int)size / 10;
	return 76 - (unsigned int)__builtin_clzll(size);
}

static inline uint64_t alloc_bucket_min(unsigned int bucket)
{
	if (bucket < 10)
		return bucket;
	if (bucket < 20)
		return (bucket - 9) * 10ULL;
	return 1ULL << (bucket - 13);
}

/* The size of a descriptor, its last NUL included, or 0 if it does not end within @limit bytes. */
static inline size_t site_text_size(const char *text, size_t limit)
{
	unsigned int parts = 0;

	for (size_t i = 0; i < limit; i++)
		if (!text[i] && ++parts > 3 && !text[i - 1])
			return i + 1;
	return 0;
}

#define SITE_ID_BITS 52

/*
 * A site's id is a hash of its descriptor, so the producer and the tracer each work it out alone,
 * and it holds across processes, load addresses and dlclose(). The top bit keeps it clear of the
 * small ids that the producer's own events have.
 */
static inline uint64_t site_id(const char *text, size_t size)
{
	uint64_t hash = 0xcbf29ce484222325ULL;

	for (size_t i = 0; i < size; i++)
		hash = (hash ^ (uint8_t)text[i]) * 0x100000001b3ULL;
	hash = (hash ^ (hash >> 32)) * 0x9e3779b97f4a7c15ULL;
	return hash >> (64 - SITE_ID_BITS) | 1ULL << (SITE_ID_BITS - 1);
}

#endif /* ABI_SITE_H */
