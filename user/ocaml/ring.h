/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The file of rings that OCaml 5's runtime writes its events to, PID.events:
 *
 *	+----------+----------------------+-------------------+------------------------+
 *	| metadata | head and tail of     | a ring of 64-bit  | 128-byte names of user |
 *	| 8 words  | each domain's ring   | words a domain    | events (since 5.1)     |
 *	+----------+----------------------+-------------------+------------------------+
 *
 * An event is a header word, a CLOCK_MONOTONIC word and a payload, and never wraps around. Head and
 * tail count words for ever. The writer waits for nobody: it moves the head, then overwrites.
 *
 * The traced process may write anything there, or cut the file short, at any time. So the file is
 * read with pread(2), where a mapping would give SIGBUS, and only the copy is parsed.
 */
#ifndef OCAML_RING_H
#define OCAML_RING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RING_MAX_DOMAINS 4096
#define RING_NAME_BYTES 128
#define RING_CHUNK_WORDS 2048 /* twice the longest event */

struct ring_metadata {
	uint64_t version;
	uint64_t max_domains;
	uint64_t header_bytes;
	uint64_t ring_bytes;
	uint64_t ring_words;
	uint64_t headers_offset;
	uint64_t data_offset;
	uint64_t names_offset; /* 0 in OCaml 5.0 */
};

struct ring_header {
	uint64_t head;
	uint64_t tail;
	uint64_t padding[8];
};

struct ring_file {
	int fd;
	struct ring_metadata metadata;
};

enum ring_runtime_type {
	RING_INTERNAL = 0, /* padding up to the end of the ring */
	RING_LIFECYCLE = 1,
	RING_BEGIN = 2,
	RING_END = 3,
	RING_COUNTER = 4,
	RING_ALLOC = 5,
};

/* The ids of RING_LIFECYCLE. */
enum ring_lifecycle {
	RING_START = 0,
	RING_STOP = 1,
	RING_PAUSE = 2,
	RING_RESUME = 3,
	RING_FORK_PARENT = 4,
	RING_FORK_CHILD = 5,
	RING_DOMAIN_SPAWN = 6,
	RING_DOMAIN_TERMINATE = 7,
};

enum ring_user_type {
	RING_USER_UNIT = 0,
	RING_USER_INT = 1,
	RING_USER_BEGIN = 2,
	RING_USER_END = 3,
	RING_USER_CUSTOM = 4,
};

struct ring_event {
	bool user;
	uint32_t type;
	uint32_t id;
	uint32_t nr_words;
	uint64_t ts_ns;
	const uint64_t *words; /* the payload; valid until the reader is used again */
};

/* Reads one domain's ring. Zero it, then set @domain, and keep @tail current. */
struct ring_reader {
	uint32_t domain;
	uint64_t tail;	   /* how far to read */
	uint64_t position; /* of the next event */
	/* What was passed over. The caller clears these. */
	uint64_t overwritten_words;
	bool damaged;
	/* The last event read, by which a ring that was started afresh is told from the old one. */
	uint64_t last_position;
	uint64_t last_ts_ns;
	uint64_t chunk_position;
	size_t chunk_words;
	uint64_t chunk[RING_CHUNK_WORDS];
};

/*
 * Reads and checks the metadata. Returns 0, -ENOEXEC if @fd is no such file (or not yet),
 * -EPROTONOSUPPORT for another version, or -EBADMSG if its layout is impossible.
 */
int ring_file_init(struct ring_file *file, int fd);
/* Reads metadata.max_domains headers. Returns false if the file is cut short. */
bool ring_read_headers(const struct ring_file *file, struct ring_header *headers);
/* Gives an empty name if there is none. */
void ring_read_name(const struct ring_file *file, uint32_t id, char name[RING_NAME_BYTES]);

/* Returns false if there is no further event for now. Damage skips to the tail. */
bool ring_next(const struct ring_file *file, struct ring_reader *reader, struct ring_event *event);
/* Whether the ring has been set up anew, as happens when one OCaml program execs another. */
bool ring_restarted(const struct ring_file *file, const struct ring_reader *reader, uint64_t tail);

#endif /* OCAML_RING_H */
