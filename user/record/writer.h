/* SPDX-License-Identifier: BSD-2-Clause */
/* Writing the records of abi/stream.h to a recording, or to a series of them. */
#ifndef RECORD_WRITER_H
#define RECORD_WRITER_H

#include <tracer/export.h>

#include "abi/stream.h"

struct writer;

struct writer_opts {
	uint64_t max_bytes; /* batches that would make the file larger are left out; 0 for no cap */
	bool patient;	    /* wait for a stalled sink, where a live trace leaves batches out */
};

/* One of a series. Its sink keeps any failure to itself, so that the next file can be tried. */
struct writer_file {
	struct tracer_sink sink;
	uint64_t max_bytes;
	/* Called with the sink's context, on the writer's thread, after the last write. */
	void (*done)(void *ctx);
};

struct writer_state {
	uint64_t written_bytes;
	uint64_t queued_bytes; /* not yet compressed */
	bool full;	       /* it reached the cap */
	bool stalled;	       /* it has left batches out for a stalled sink */
};

/*
 * @sink is called from a thread of the writer's own, so that a slow disk does not hold up the
 * caller. With NULL it writes a series, and never waits. Returns NULL and sets errno on failure.
 */
struct writer *writer_new(const struct tracer_sink *sink, const struct writer_opts *opts);

/* These return 0 or -errno. After the sink has failed, nothing more is written. */
int writer_put(struct writer *writer, enum record_type type, const void *body, size_t size);
/* Sends on what has waited long enough. @now_ns is CLOCK_MONOTONIC. */
int writer_tick(struct writer *writer, uint64_t now_ns);
/*
 * Writes the rest and the end marker, and waits until the sink has them. The file will say that it
 * lacks @not_kept events, besides any that the cap left out.
 */
int writer_finish(struct writer *writer, uint64_t not_kept);
/* In a series, batches are put only between these two. Sites and definitions are kept for all. */
int writer_begin_file(struct writer *writer, const struct writer_file *file);
int writer_end_file(struct writer *writer, uint64_t not_kept);
/* Writes a CHUNK_NOTE. After the finish it waits, and gives -EFBIG if the cap refused it. */
int writer_put_note(struct writer *writer, const void *data, size_t size);

struct writer_state writer_state(struct writer *writer);

/* An unfinished recording gets what was put so far, and reads as cut short. Accepts NULL. */
void writer_free(struct writer *writer);

#endif /* RECORD_WRITER_H */
