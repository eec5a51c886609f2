/* SPDX-License-Identifier: BSD-2-Clause */
/* Taking records from the sources: checking them, and queueing their batches for the decoder. */
#ifndef CURSOR_INTAKE_H
#define CURSOR_INTAKE_H

#include "cursor/decode.h"

struct intake {
	struct record_sink sink;
	struct decoder *decoder;
	struct intern_set info_strings;
	bool has_info;
	/* Sources put records while they are being opened, before anybody can subscribe. */
	bool keeps_early;
	struct buffer early; /* framed as in a chunk */
};

void intake_init(struct intake *intake, struct decoder *decoder, struct notifier notifier);
void intake_release(struct intake *intake);
/* Gives a new subscriber the records that it has missed, if they were not dropped yet. */
void intake_replay_early(const struct intake *intake, struct subscriber *subscriber);
void intake_drop_early(struct intake *intake);

#endif /* CURSOR_INTAKE_H */
