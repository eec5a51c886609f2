/* SPDX-License-Identifier: BSD-2-Clause */
/* Turning records into the chunks of abi/file.h. The writer runs this on its own thread. */
#ifndef FORMAT_ENCODER_H
#define FORMAT_ENCODER_H

#include <tracer/export.h>

#include "abi/file.h"

struct encoder;

#define ENCODER_NO_ROOM 1

/* It makes one file after another. Returns NULL when out of memory. */
struct encoder *encoder_new(void);
void encoder_free(struct encoder *encoder);

/* These return 0 or -errno. @max_bytes caps the file, or is 0. */
int encoder_start(struct encoder *encoder, const struct tracer_sink *sink, uint64_t max_bytes);
/*
 * @records are framed as in a chunk, with each site defined once. Between files it only keeps what
 * the next may need.
 */
int encoder_write_records(struct encoder *encoder, struct bytes records);
int encoder_end(struct encoder *encoder, uint64_t not_kept);
/* This one gives ENCODER_NO_ROOM if the cap refuses it. */
int encoder_write_note(struct encoder *encoder, struct bytes note);
/* While it is @hurried, it does not compress. */
void encoder_hurry(struct encoder *encoder, bool hurried);
/* Nothing more goes to that sink. */
void encoder_leave_file(struct encoder *encoder);

uint64_t encoder_written_bytes(const struct encoder *encoder);
/* The cap was reached, so batches are counted and left out. */
bool encoder_full(const struct encoder *encoder);

#endif /* FORMAT_ENCODER_H */
