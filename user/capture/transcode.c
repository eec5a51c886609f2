// SPDX-License-Identifier: BSD-2-Clause
/* A track for each thread: its records in order, and what is missing from them. */
#include "capture/transcode.h"

#include <stdlib.h>

#define MAX_PARKED_BYTES (16 * KIB)
/* Between flushes, a track keeps a buffer no larger than this. */
#define IDLE_BUFFER_BYTES KIB

_Static_assert(RING_MAX_COUNTERS == TRACER_MAX_COUNTERS, "a sample holds every counter");

int transcode_learn_sites(struct transcoder *coder)
{
	if (array_reserve(coder->sites, coder->sites_capacity, coder->descriptors.size))
		return -ENOMEM;
	while (coder->nr_sites < coder->descriptors.size) {
		const struct interned *descriptor = coder->descriptors.by_id[coder->nr_sites];
		struct known_site *site = calloc(1, sizeof(*site));
		char kind = descriptor->text[0];

		if (!site)
			return -ENOMEM;
		site->descriptor = descriptor;
		/* These payloads are the event itself, not fields. */
		site->keeps_payload = !coder->no_fields || kind == SITE_NAMED_BEGIN ||
				      kind == SITE_COUNTER || kind == SITE_FLOW_BEGIN ||
				      kind == SITE_FLOW_END || kind == SITE_ALLOC_FLUSH;
		coder->sites[coder->nr_sites++] = site;
		if (map_put(&coder->sites_by_id, site_id(descriptor->text, descriptor->size), site))
			return -ENOMEM;
	}
	return 0;
}

/* A site enters the stream with its first event, so that idle ones cost a recording nothing. */
int site_number(struct transcoder *coder, struct known_site *site)
{
	int number = (int)site->number;

	if (!number)
		number = record_put_site(coder->sink, site->descriptor->text,
					 site->descriptor->size);
	if (number > 0)
		site->number = (uint32_t)number;
	return number;
}

static int track_add_now(struct transcoder *coder, struct track *track, uint32_t number,
			 uint64_t ns)
{
	return batch_add(&track->batch, coder->sink, number, ns, NULL, 0);
}

int track_lose(struct transcoder *coder, struct track *track, enum tracer_loss_cause cause,
	       uint64_t events, uint64_t records)
{
	track->ending = NULL;
	/* The cursor gives up the thread's open spans. */
	if (events) {
		track->foreign.depth = 0;
		track->foreign.guessed = NULL;
	}
	return batch_add_loss(&track->batch, coder->sink, 0,
			      &(struct tracer_loss){ cause, events, records }, NULL);
}

static int doubt_switches(struct transcoder *coder, struct track *track, uint64_t until_ns)
{
	track->unknown_until_ns = max_u64(track->unknown_until_ns, max_u64(until_ns, 1));
	return track_add_now(coder, track, EVENT_SCHED_UNKNOWN, 0);
}

static int take_gaps(struct transcoder *coder, struct track *track,
		     const struct ring_header *header)
{
	int err = 0;

	coder->lost_events += header->lost_events;
	coder->lost_records += header->lost_records;
	if (header->lost_events || header->lost_records)
		err = track_lose(coder, track, TRACER_LOSS_OVERFLOW, header->lost_events,
				 header->lost_records);
	if (!err && header->flags & RING_LOST_SOME) {
		coder->lost_some++;
		err = track_lose(coder, track, TRACER_LOSS_DAMAGE, TRACER_UNKNOWN, 0);
	}
	if (!err && (header->lost_records || header->flags & RING_SCHED_GAP))
		err = doubt_switches(coder, track, header->ns);
	return err;
}

/* A silent counter is judged at a span's end, so that the span in which it first moves counts. */
static uint32_t known_counters(struct transcoder *coder, const struct known_site *site,
			       const struct ring_sample *record)
{
	uint32_t known = record->valid ? ((1U << coder->nr_counters) - 1) & ~record->missing : 0;

	for (uint32_t i = 0; coder->silent_counters && i < coder->nr_counters; i++)
		if (known >> i & 1 && record->values[i])
			coder->silent_counters &= ~(1U << i);
	if (site_closes_span((uint8_t)site->descriptor->text[0]))
		known &= ~coder->silent_counters;
	return known;
}

int track_add_sample(struct transcoder *coder, struct track *track, struct known_site *site,
		     const struct ring_sample *record)
{
	uint8_t payload[(3 + RING_MAX_COUNTERS) * VARINT_MAX_BYTES], *out;
	uint32_t known = known_counters(coder, site, record);
	int number = site_number(coder, site);

	if (number < 0)
		return number;
	out = varint_put(payload, (uint64_t)number);
	out = varint_put(out, record->epoch);
	out = varint_put(out, known);
	for (uint32_t i = 0; i < coder->nr_counters; i++)
		if (known >> i & 1)
			out = varint_put(out, record->values[i]);
	return batch_add(&track->batch, coder->sink, EVENT_COUNTER_READING, record->header.ns,
			 payload, (size_t)(out - payload));
}

static int take_sample(struct transcoder *coder, struct track *track,
		       const struct ring_sample *record)
{
	struct known_site *site =
		record->site < coder->nr_sites ? coder->sites[record->site] : NULL;

	if (site && site_closes_span((uint8_t)site->descriptor->text[0])) {
		track->ending = site;
		track->ending_ns = record->header.ns;
	}
	return site && !record->superseded ? track_add_sample(coder, track, site, record) : 0;
}

static int take_lifecycle(struct transcoder *coder, struct track *track,
			  const struct ring_lifecycle *record)
{
	static const enum tracer_lifecycle_kind kinds[] = {
		[RING_START] = TRACER_THREAD_START,    [RING_RENAME] = TRACER_THREAD_RENAME,
		[RING_EXIT] = TRACER_THREAD_EXIT,      [RING_FORK_PARENT] = TRACER_FORK_PARENT,
		[RING_FORK_CHILD] = TRACER_FORK_CHILD, [RING_EXEC] = TRACER_EXEC,
	};
	char name[RING_NAME_BYTES + 1] = "";

	if (record->header.type >= ARRAY_SIZE(kinds))
		return 0;
	if (record->header.type == RING_EXEC)
		track->foreign.depth = 0;
	memcpy(name, record->name, RING_NAME_BYTES);
	return batch_add_lifecycle(
		&track->batch, coder->sink, record->header.ns,
		&(struct tracer_lifecycle){ kinds[record->header.type], record->value }, name);
}

/* Takes a record once all the thread's events from before it are in. */
static int take_in_order(struct transcoder *coder, struct track *track,
			 const struct ring_header *header)
{
	bool traced = header->ns >= coder->start_ns;
	const void *record = header;

	track->ending = NULL;
	if (header->ns > coder->stop_ns)
		return 0;
	switch (header->type) {
	case RING_USDT:
		return traced ? transcode_usdt(coder, track, record) : 0;
	case RING_EVENTS: /* what is left of it is its sample, if it has one */
	case RING_SAMPLE:
		return traced ? take_sample(coder, track, record) : 0;
	case RING_SWITCH_OUT:
	case RING_SWITCH_IN:
		if (!traced || header->ns < track->unknown_until_ns)
			return 0;
		track->unknown_until_ns = 0;
		return header->type == RING_SWITCH_IN ? transcode_switch_in(coder, track, record)
						      : transcode_switch_out(coder, track, record);
	default:
		return take_lifecycle(coder, track, record);
	}
}

static int park(struct transcoder *coder, struct track *track, const struct ring_header *header,
		size_t size)
{
	int err;

	if (track->parked.size < MAX_PARKED_BYTES) {
		if (!buffer_room(&track->parked, sizeof(size) + size))
			return -ENOMEM;
		buffer_append(&track->parked, &size, sizeof(size));
		return buffer_append(&track->parked, header, size);
	}
	err = track_lose(coder, track, TRACER_LOSS_OVERFLOW, header->type == RING_USDT,
			 header->type != RING_USDT);
	return err ? err : doubt_switches(coder, track, header->ns + 1);
}

static const struct ring_header *first_parked(const struct track *track)
{
	return (const void *)(track->parked.data + track->parked_at + sizeof(size_t));
}

uint64_t track_parked_ns(const struct track *track)
{
	return track->parked.size ? first_parked(track)->ns : UINT64_MAX;
}

int track_unpark(struct transcoder *coder, struct track *track, uint64_t until_ns)
{
	int err = 0;

	while (!err && track->parked.size && track_parked_ns(track) <= until_ns) {
		size_t size;

		err = take_in_order(coder, track, first_parked(track));
		memcpy(&size, track->parked.data + track->parked_at, sizeof(size));
		track->parked_at += sizeof(size) + size;
		if (track->parked_at == track->parked.size) {
			buffer_release(&track->parked);
			track->parked_at = 0;
		}
	}
	return err;
}

static void track_free(struct track *track)
{
	batch_release(&track->batch);
	buffer_release(&track->parked);
	free(track->foreign.frames);
	free(track);
}

/* It stays on the dirty list, and the next flush frees it. */
static int track_retire(struct transcoder *coder, struct track *track)
{
	map_remove(&coder->tracks, track->batch.header.tid);
	track->exited = true;
	return batch_flush(&track->batch, coder->sink);
}

void track_mark_dirty(struct transcoder *coder, struct track *track)
{
	if (track->dirty)
		return;
	track->dirty = true;
	track->next_dirty = coder->dirty;
	coder->dirty = track;
}

static struct track *track_of(struct transcoder *coder, const struct ring_header *header)
{
	struct track *track = map_get(&coder->tracks, header->tid);

	if (track)
		track_mark_dirty(coder, track);
	/* If the id is used again, the exit of the thread that had it was lost. */
	if (track && header->type != RING_START && track->batch.header.pid == header->pid)
		return track;
	if (track && track_retire(coder, track))
		return NULL;
	track = calloc(1, sizeof(*track));
	if (!track || map_put(&coder->tracks, header->tid, track)) {
		free(track);
		return NULL;
	}
	track->in_leftovers = true;
	track->born_ns = max_u64(coder->start_ns, header->type == RING_START ? header->ns : 0);
	track->batch.header = (struct batch_header){ .pid = header->pid,
						     .tid = header->tid,
						     .flags = BATCH_SCHED,
						     .last_ns = track->born_ns };
	track_mark_dirty(coder, track);
	return track;
}

int transcode_record(struct transcoder *coder, const struct ring_header *header, size_t size)
{
	struct track *track = track_of(coder, header);
	int err = track ? take_gaps(coder, track, header) : -ENOMEM;

	if (err)
		return err;
	stacks_see_record(&coder->stacks, header);
	if (header->flags & RING_BEHIND)
		return park(coder, track, header, size);
	if (header->type == RING_EVENTS)
		err = transcode_events(coder, track, (const void *)header);
	if (!err)
		err = track_unpark(coder, track, UINT64_MAX);
	if (!err)
		err = take_in_order(coder, track, header);
	if (!err && header->type == RING_EXIT)
		return track_retire(coder, track);
	/* The thread was running when it sent this. */
	if (!err && track->unknown_until_ns && header->ns >= track->unknown_until_ns &&
	    header->ns <= coder->stop_ns && header->type <= RING_SAMPLE) {
		track->unknown_until_ns = 0;
		err = track_add_now(coder, track, EVENT_SCHED_KNOWN, 0);
	}
	return err;
}

int transcode_probes_off(struct transcoder *coder, uint64_t lost_events, const char *name)
{
	const struct tracer_loss gap = { TRACER_LOSS_PROBES_OFF, lost_events, 0 };

	return batch_add_loss(&coder->whole, coder->sink, min_u64(monotonic_ns(), coder->stop_ns),
			      &gap, name);
}

int transcode_flush(struct transcoder *coder)
{
	int err = batch_flush(&coder->whole, coder->sink);

	while (coder->dirty) {
		struct track *track = coder->dirty;

		coder->dirty = track->next_dirty;
		track->dirty = false;
		if (!err)
			err = batch_flush(&track->batch, coder->sink);
		if (track->exited)
			track_free(track);
		else if (track->batch.buffer.capacity > IDLE_BUFFER_BYTES)
			batch_release(&track->batch);
	}
	return err;
}

static int lose_anywhere(struct transcoder *coder, struct tracer_loss loss)
{
	if (!loss.events && !loss.sched_events)
		return 0;
	return batch_add_loss(&coder->whole, coder->sink, coder->stop_ns, &loss, NULL);
}

int transcode_finish(struct transcoder *coder, const struct ring_shared *shared)
{
	const struct tracer_loss unreported[] = {
		{ TRACER_LOSS_OVERFLOW, shared->lost_events - coder->lost_events,
		  shared->lost_records - coder->lost_records },
		{ TRACER_LOSS_DAMAGE, shared->lost_some > coder->lost_some ? TRACER_UNKNOWN : 0,
		  0 },
		{ TRACER_LOSS_OVERFLOW, coder->stopped_early ? TRACER_UNKNOWN : 0, 0 },
		{ TRACER_LOSS_LIMIT, shared->untracked ? TRACER_UNKNOWN : 0, 0 },
	};
	int err = 0;

	map_for_each(&coder->tracks, slot) {
		track_mark_dirty(coder, slot->value);
		if (!err)
			err = track_unpark(coder, slot->value, UINT64_MAX);
	}
	if (!err)
		err = transcode_flush(coder);
	for (size_t i = 0; !err && i < ARRAY_SIZE(unreported); i++)
		err = lose_anywhere(coder, unreported[i]);
	if (!err)
		err = batch_add_lifecycle(&coder->whole, coder->sink, coder->stop_ns,
					  &(struct tracer_lifecycle){ TRACER_TRACING_STOP, 0 },
					  NULL);
	return err ? err : transcode_flush(coder);
}

void transcode_release(struct transcoder *coder)
{
	while (coder->dirty) {
		struct track *track = coder->dirty;

		coder->dirty = track->next_dirty;
		if (track->exited)
			track_free(track);
	}
	map_for_each(&coder->tracks, slot)
		track_free(slot->value);
	map_release(&coder->tracks);
	batch_release(&coder->whole);
	stacks_release(&coder->stacks);
	for (size_t i = 0; i < coder->nr_sites; i++)
		free(coder->sites[i]);
	free(coder->sites);
	map_release(&coder->sites_by_id);
	intern_release(&coder->descriptors);
}
