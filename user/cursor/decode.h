/* SPDX-License-Identifier: BSD-2-Clause */
/* Turning the queued batches into events, oldest first, and handing each kind to its module. */
#ifndef CURSOR_DECODE_H
#define CURSOR_DECODE_H

#include "cursor/sources.h"
#include "cursor/thread_table.h"

struct decoder {
	struct dispatch dispatch;
	struct spans spans;
	struct merge merge;
	struct thread_table threads;
	struct names names;
	struct sites sites;
	struct tracer_info info;
	bool predates_samples; /* version 0.1 wrote it */
	bool threads_interact; /* there are flows, async spans or fibres */
	struct stack_reader stacks;
	const struct sources *sources; /* they are told of new processes */
	uint64_t nr_async_events;
	const struct sieve *sieve; /* or NULL */
};

/* @decoder is zeroed, and is to be released even on failure. */
int decoder_init(struct decoder *decoder, const struct tracer_cursor_opts *opts,
		 const struct sources *sources, const struct notifier *notifier,
		 struct tracer_error *error);
/* All but the dispatch, whose subscribers have to go before the sources do. */
void decoder_release(struct decoder *decoder);

/* Takes the body of a RECORD_SITE. Returns 0 or -ENOMEM. */
int decoder_define_site(struct decoder *decoder, struct bytes in);
/* Delivers events from before @watermark_ns until @limit have been consumed in this poll. */
void decoder_deliver(struct decoder *decoder, uint64_t watermark_ns, size_t limit);

#endif /* CURSOR_DECODE_H */
