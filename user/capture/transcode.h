/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * From the ring's records (abi/ring.h) to the stream (abi/stream.h): cycle counts become times, ids
 * become site numbers, and each thread's events are put in one order.
 */
#ifndef CAPTURE_TRANSCODE_H
#define CAPTURE_TRANSCODE_H

#include "abi/ring.h"
#include "abi/site.h"
#include "base/intern.h"
#include "capture/clock.h"
#include "collect/foreign.h"
#include "collect/stacks.h"
#include "format/batch.h"

struct known_site {
	const struct interned *descriptor; /* its id is the index that cookies carry */
	uint32_t number;		   /* in the stream; 0 until its first event */
	bool keeps_payload;
};

struct track {
	struct batch_builder batch;
	struct track *next_dirty;
	bool dirty;
	bool exited;
	/* Its buffer may begin with events from before this: an earlier trace's, or its parent's.
	 */
	uint64_t born_ns;
	bool in_leftovers;

	/* The counted end whose sample just came: its event takes the sample's time. */
	const struct known_site *ending;
	uint64_t ending_ns;

	/* Records that overtook the thread's buffer (RING_BEHIND): { size_t size, record } */
	struct buffer parked;
	size_t parked_at;

	/* Switches up to this time are in doubt; 0 if none are. */
	uint64_t unknown_until_ns;

	struct foreign_stack foreign;
};

struct transcoder {
	struct record_sink *sink;
	const struct tick_clock *clock;
	struct foreign *foreign;
	uint64_t start_ns;
	uint64_t stop_ns;
	bool stopped_early; /* some thread buffer still had events from before the stop */
	uint32_t nr_counters;
	uint32_t silent_counters; /* a mask of those whose 0 is not yet known to be a count */
	bool no_fields;

	struct intern_set descriptors;
	struct known_site **sites; /* by index */
	size_t nr_sites;
	size_t sites_capacity;
	struct map sites_by_id;

	struct stacks stacks;
	struct map tracks; /* by tid */
	struct track *dirty;
	struct batch_builder whole; /* for events about the trace as a whole */

	/* What records have reported, to compare with struct ring_shared. */
	uint64_t lost_events;
	uint64_t lost_records;
	uint64_t lost_some;
};

/* All of these return 0 or -ENOMEM. */

/* Makes sites of the descriptors that were added since the last call. */
int transcode_learn_sites(struct transcoder *coder);
int transcode_record(struct transcoder *coder, const struct ring_header *header, size_t size);
/* Notes that the probes of a span or a mark, or with no @name of any, were off for a time. */
int transcode_probes_off(struct transcoder *coder, uint64_t lost_events, const char *name);
/* Sends what the records so far have made. */
int transcode_flush(struct transcoder *coder);
/* Sends the rest, with the loss that no record reported, and the end of the trace. */
int transcode_finish(struct transcoder *coder, const struct ring_shared *shared);
void transcode_release(struct transcoder *coder);

/* For the files that each take one kind of record. */
int site_number(struct transcoder *coder, struct known_site *site);
int track_lose(struct transcoder *coder, struct track *track, enum tracer_loss_cause cause,
	       uint64_t events, uint64_t records);
int track_add_sample(struct transcoder *coder, struct track *track, struct known_site *site,
		     const struct ring_sample *record);
/* The next flush will send its batch. */
void track_mark_dirty(struct transcoder *coder, struct track *track);
/* When the first parked record happened, or UINT64_MAX. */
uint64_t track_parked_ns(const struct track *track);
int track_unpark(struct transcoder *coder, struct track *track, uint64_t until_ns);

/* bins.c */
int transcode_events(struct transcoder *coder, struct track *track,
		     const struct ring_events *record);

/* switches.c */
int transcode_switch_out(struct transcoder *coder, struct track *track,
			 const struct ring_switch_out *record);
int transcode_switch_in(struct transcoder *coder, struct track *track,
			const struct ring_switch_in *record);

#endif /* CAPTURE_TRANSCODE_H */
