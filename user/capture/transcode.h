/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * From the ring's records (abi/ring.h) to the stream (abi/stream.h). Each thread's records are put
 * in order of time and handed to their collectors, and what is missing from them becomes loss.
 */
#ifndef CAPTURE_TRANSCODE_H
#define CAPTURE_TRANSCODE_H

#include "capture/clock.h"
#include "capture/collector.h"
#include "capture/site_table.h"
#include "format/batch.h"

/* One thread's part of the stream. */
struct thread_stream {
	struct batch_builder batch;
	struct thread_stream *next_dirty;
	bool dirty;
	bool exited;
	/* Its buffer may begin with events from before this: an earlier trace's, or its parent's.
	 */
	uint64_t born_ns;
	bool in_leftovers;
	/* Counts the losses and execs, after which it has no open spans. */
	uint32_t nr_breaks;

	/* The counted end whose reading just came: its event takes the reading's time. */
	const struct known_site *ending;
	uint64_t ending_ns;

	/* Records that overtook the thread's buffer (RING_BEHIND): { size_t size, record } */
	struct buffer parked;
	size_t parked_at;

	/* Switches up to this time are in doubt; 0 if none are. */
	uint64_t unknown_until_ns;

	uint64_t faults;     /* reported, and to go just before its next event */
	bool faults_unknown; /* until the record that says so has all been taken */

	void *data[NR_COLLECTORS]; /* each collector's own, or NULL */
};

struct transcoder {
	struct record_sink *sink;
	const struct tick_clock *clock;
	const struct collector_env *env;
	uint64_t start_ns;
	uint64_t stop_ns;
	bool stopped_early; /* some thread buffer still had events from before the stop */

	struct site_table sites;
	struct map threads; /* by tid */
	struct thread_stream *dirty;
	struct batch_builder whole; /* for events about the trace as a whole */

	uint32_t nr_losses;		  /* times that some thread has lost events */
	uint64_t lost_own[NR_COLLECTORS]; /* for want of room to park them */
	/* What records have reported, to compare with struct ring_shared. */
	uint64_t lost_events;
	uint64_t lost_switches;
	uint64_t lost_some;
};

/* All of these return 0 or -ENOMEM. */

int transcode_record(struct transcoder *coder, const struct ring_header *header, size_t size);
/* Notes that the probes of a span or a mark, or with no @name of any, were off for a time. */
int transcode_probes_off(struct transcoder *coder, uint64_t lost_events, const char *name);
/* Sends what the records so far have made. */
int transcode_flush(struct transcoder *coder);
/* Sends the rest, with the loss that no record reported, and the end of the trace. */
int transcode_finish(struct transcoder *coder, const struct ring_shared *shared);
/* Before the collectors go. */
void transcode_release(struct transcoder *coder);

/* For collectors. */
int thread_lose(struct transcoder *coder, struct thread_stream *thread,
		enum tracer_loss_cause cause, uint64_t events, uint64_t switches);
/* For before the first event of a record, which is at @ns. */
static inline int thread_put_faults(struct transcoder *coder, struct thread_stream *thread,
				    uint64_t ns)
{
	uint64_t faults = thread->faults;

	thread->faults = 0;
	return faults ? batch_add_tally(&thread->batch, coder->sink, ns, TALLY_FAULTS, faults) : 0;
}

/* The next flush will send its batch. */
void thread_mark_dirty(struct transcoder *coder, struct thread_stream *thread);
/* When the first parked record happened, or UINT64_MAX. */
uint64_t thread_parked_ns(const struct thread_stream *thread);
int thread_unpark(struct transcoder *coder, struct thread_stream *thread, uint64_t until_ns);

#endif /* CAPTURE_TRANSCODE_H */
