// SPDX-License-Identifier: BSD-2-Clause
/* Turning the events in a bin into a recorder's batches. */
#include <errno.h>
#include <sys/prctl.h>

#include "probe/record.h"

/* Another thread's name has to come from /proc, so it is looked up no more often than this. */
#define RENAME_CHECK_NS (100 * NS_PER_MS)

struct track *track_of(struct recorder *recorder, const struct bin *bin)
{
	if (!region_reserve(&recorder->tracks, (bin->index + 1UL) * sizeof(struct track)))
		return (struct track *)recorder->tracks.data + bin->index;
	recorder->err = -ENOMEM;
	return NULL;
}

static void add_lifecycle(struct recorder *recorder, uint64_t ts_ns,
			  struct tracer_lifecycle lifecycle, const char *name)
{
	uint8_t payload[3 * VARINT_MAX_BYTES + THREAD_NAME_BYTES], *out = payload;

	out = varint_put(out, lifecycle.kind);
	out = varint_put(out, lifecycle.value);
	out = blob_put(out, name, strnlen(name, THREAD_NAME_BYTES));
	batch_append(recorder, EVENT_LIFECYCLE, ts_ns, payload, (size_t)(out - payload));
}

static void add_loss(struct recorder *recorder, uint64_t ts_ns, enum tracer_loss_cause cause,
		     uint64_t events)
{
	uint8_t payload[4 * VARINT_MAX_BYTES], *out = payload;

	out = varint_put(out, cause);
	out = varint_put(out, events);
	out = varint_put(out, 0); /* sched_events */
	out = blob_put(out, "", 0);
	batch_append(recorder, EVENT_LOSS, ts_ns, payload, (size_t)(out - payload));
}

void add_trace_lifecycle(struct recorder *recorder, enum tracer_lifecycle_kind kind, uint64_t ts_ns)
{
	batch_begin(recorder, 0, NULL);
	add_lifecycle(recorder, ts_ns, (struct tracer_lifecycle){ kind, 0 }, "");
	batch_end(recorder);
}

/* Empty if it cannot be had. */
static void look_up_name(uint32_t tid, char name[THREAD_NAME_BYTES])
{
	char path[sizeof("/proc/self/task//comm") + DECIMAL_MAX_BYTES];

	if (tid == (uint32_t)thread_id()) {
		name[0] = '\0';
		prctl(PR_GET_NAME, name);
		return;
	}
	memcpy(decimal_put(stpcpy(path, "/proc/self/task/"), tid), "/comm", sizeof("/comm"));
	read_line(path, name, THREAD_NAME_BYTES);
}

/* Begins a batch at @ts_ns, with the news that the thread exists or has a new name. */
static void begin_track(struct recorder *recorder, struct track *track, uint32_t tid,
			uint64_t ts_ns)
{
	struct tracer_lifecycle news = { TRACER_THREAD_RENAME, 0 };
	char name[THREAD_NAME_BYTES];

	if (track->tid != tid) {
		*track = (struct track){ .cursor = track->cursor,
					 .anchor = track->anchor,
					 .tid = tid };
		news.kind = TRACER_THREAD_START;
	}
	batch_begin(recorder, tid, track);
	if (tid != (uint32_t)thread_id() && track->named_ns && !recorder->stopping &&
	    recorder->now.ns < track->named_ns + RENAME_CHECK_NS)
		return;
	track->named_ns = recorder->now.ns;
	look_up_name(tid, name);
	if (news.kind == TRACER_THREAD_START || (name[0] && strcmp(name, track->name) != 0)) {
		memcpy(track->name, name, sizeof(name));
		add_lifecycle(recorder, ts_ns, news, name);
	}
}

static void add_own_event(struct recorder *recorder, uint64_t id, uint64_t ts_ns)
{
	if (id == BIN_ID_PAUSE)
		add_lifecycle(recorder, ts_ns, (struct tracer_lifecycle){ TRACER_TRACING_PAUSE, 0 },
			      "");
	else if (id == BIN_ID_RESUME)
		add_lifecycle(recorder, ts_ns,
			      (struct tracer_lifecycle){ TRACER_TRACING_RESUME, 0 }, "");
	else if (id == BIN_ID_SKIPPED)
		batch_append(recorder, EVENT_SKIPPED, ts_ns, NULL, 0);
	else /* BIN_ID_DROPPED, or a site whose descriptor is too long */
		add_loss(recorder, ts_ns, TRACER_LOSS_LIMIT, 1);
}

/* False if there are too many sites to give it a number. */
static bool define_site(struct recorder *recorder, struct known_site *site)
{
	struct site_table *table = &recorder->sites;

	if (!site->number && EVENT_FIRST_SITE + table->nr_numbered == STREAM_MAX_SITES)
		return false;
	if (!site->number)
		site->number = EVENT_FIRST_SITE + table->nr_numbered++;
	chunk_define_site(recorder, site);
	return true;
}

static inline void add_event(struct recorder *recorder, const struct bin_event *event,
			     uint64_t word, uint64_t ts_ns)
{
	struct known_site *site = site_table_slot(&recorder->sites, word >> BIN_ID_SHIFT);

	if (likely(site->chunk == recorder->position.chunks + 1) ||
	    (site->id && define_site(recorder, site)))
		batch_append(recorder, site->number, ts_ns, event + 1, word & BIN_PAYLOAD_MASK);
	else
		add_own_event(recorder, word >> BIN_ID_SHIFT, ts_ns);
}

static void add_events(struct recorder *recorder, struct track *track, uint32_t tid,
		       struct bytes events)
{
	bool begun = false;

	if (track->anchor.ns < recorder->start.ns)
		track->anchor = recorder->start;
	while (bytes_left(&events) >= sizeof(struct bin_event)) {
		const struct bin_event *event = (const void *)events.pos;
		uint64_t word = event->word, ts_ns;

		bytes_take(&events, BIN_EVENT_BYTES(word & BIN_PAYLOAD_MASK));
		if (unlikely(events.bad))
			break;
		if (unlikely(word == BIN_ANCHOR_WORD)) {
			track->anchor =
				(struct anchor){ event->ticks, *(const uint64_t *)(event + 1) };
			continue;
		}
		ts_ns = anchor_convert(track->anchor, &recorder->rate, event->ticks);
		if (unlikely(!begun))
			begin_track(recorder, track, tid, ts_ns);
		begun = true;
		add_event(recorder, event, word, ts_ns);
	}
	/* The program has written over its bin. */
	if (bytes_left(&events)) {
		if (!begun)
			begin_track(recorder, track, tid, recorder->now.ns);
		add_loss(recorder, 0, TRACER_LOSS_DAMAGE, TRACER_UNKNOWN);
	}
	batch_end(recorder);
}

void drain_bin(struct recorder *recorder, const struct bin *bin)
{
	uint64_t cursor = load_acquire(bin->head.cursor), from = 0, to = cursor & BIN_OFFSET_MASK;
	struct track *track = track_of(recorder, bin);

	if (!track || recorder->err)
		return;
	if (!((cursor ^ track->cursor) & BIN_LAP_MASK))
		from = track->cursor & BIN_OFFSET_MASK;
	track->cursor = cursor;
	if (from < to)
		add_events(recorder, track, bin->head.tid,
			   bytes_of((const char *)(uintptr_t)bin->head.data + from, to - from));
}

void drain_all_bins(struct recorder *recorder)
{
	for (const struct bin *bin = bin_first(recorder->process); bin; bin = bin_next(bin))
		drain_bin(recorder, bin);
}

/* Begins a batch of the calling thread, after what is in its bin. */
static void begin_after(struct recorder *recorder, const struct bin *bin, uint64_t ts_ns)
{
	struct track *track = bin ? track_of(recorder, bin) : NULL;

	if (track) {
		drain_bin(recorder, bin);
		begin_track(recorder, track, (uint32_t)thread_id(), ts_ns);
	} else {
		batch_begin(recorder, (uint32_t)thread_id(), NULL);
	}
}

void drain_with_event(struct recorder *recorder, const struct bin *bin,
		      const struct bin_event *event)
{
	uint64_t ts_ns = anchor_convert(recorder->now, &recorder->rate, event->ticks);

	begin_after(recorder, bin, ts_ns);
	add_event(recorder, event, event->word, ts_ns);
	batch_end(recorder);
}

void drain_with_lifecycle(struct recorder *recorder, const struct bin *bin, uint64_t ts_ns,
			  struct tracer_lifecycle lifecycle)
{
	char name[THREAD_NAME_BYTES] = "";

	begin_after(recorder, bin, ts_ns);
	if (!recorder->track)
		look_up_name((uint32_t)thread_id(), name);
	add_lifecycle(recorder, ts_ns, lifecycle, name);
	batch_end(recorder);
	if (recorder->track && lifecycle.kind == TRACER_THREAD_EXIT)
		recorder->track->tid = 0;
}
