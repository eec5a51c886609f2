/* SPDX-License-Identifier: BSD-2-Clause */
/* Writing the records of abi/stream.h to a recording. */
#ifndef FORMAT_WRITER_H
#define FORMAT_WRITER_H

#include <tracer/export.h>

#include "abi/stream.h"

struct writer;

/*
 * Writes the file header, and then calls @sink from a thread of its own, so that a slow disk does
 * not hold up the caller. Returns NULL and sets errno on failure.
 */
struct writer *writer_new(const struct tracer_sink *sink);

/* These return 0 or -errno. After the first failure nothing more is written. */
int writer_put(struct writer *writer, enum record_type type, const void *body, size_t size);
/* Sends on what has waited long enough. @now_ns is CLOCK_MONOTONIC. */
int writer_tick(struct writer *writer, uint64_t now_ns);
/* Writes the rest and the end marker, and waits until the sink has them. */
int writer_finish(struct writer *writer);

/* Accepts NULL. */
void writer_free(struct writer *writer);

#endif /* FORMAT_WRITER_H */
