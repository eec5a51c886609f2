/* SPDX-License-Identifier: BSD-2-Clause */
/* Short runs of one thread's events, each of which can be written without those before it. */
#ifndef RECORD_PIECE_H
#define RECORD_PIECE_H

#include "base/array.h"
#include "record/writer.h"

#define PIECE_MAX_NAME_BYTES 63

/* A thread, for as long as it runs or has pieces. */
struct piece_owner {
	struct batch_header last; /* of its latest piece */
	uint64_t source_seq;	  /* of the latest batch that was cut up */
	uint32_t file;		  /* the one that the next two are about */
	uint64_t written_seq;	  /* of the piece that was written last, or 0 */
	uint64_t highest_written_seq;
	size_t nr_pieces;
	bool sched_unknown;
	bool faults_unknown;
	bool followed;
	bool exited;
	uint8_t name_bytes;
	char name[PIECE_MAX_NAME_BYTES];
};

struct piece {
	struct piece *older;
	struct piece *newer;
	struct piece_owner *owner;
	uint64_t newest_ns; /* no piece that came before it has a later event */
	uint64_t quiet_ns;  /* its thread has no event from this time until its first */
	struct batch_header header;
	uint32_t size;
	uint32_t file;	     /* the last that it was written to, or 0 */
	bool kept;	     /* it lies in a time that was kept */
	bool sched_unknown;  /* at its start */
	bool faults_unknown; /* likewise */
	bool has_exit;
	uint8_t events[];
};

/*
 * Takes at most @span_ns of events off a batch, whose @header moves on with them, and never goes
 * past the thread's exit. Returns NULL when out of memory.
 */
struct piece *piece_cut(struct piece_owner *owner, struct batch_header *header,
			struct bytes *events, uint64_t span_ns);

/*
 * After a gap, this first restates the thread's name and state. A gap ends its process's open async
 * spans, so it is put as early as it can be, back to @kept_from_ns. Returns 0 or -errno.
 */
int piece_write(const struct piece *piece, uint64_t kept_from_ns, struct writer *writer,
		struct buffer *scratch);

/* Ends the spans that the owner's written pieces leave open, if it went on. Returns 0 or -errno. */
int piece_owner_close(const struct piece_owner *owner, struct writer *writer);

#endif /* RECORD_PIECE_H */
