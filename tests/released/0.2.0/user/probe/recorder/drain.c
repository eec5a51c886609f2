// SPDX-License-Identifier: BSD-2-Clause
/* Turning the events in a thread buffer into a recorder's batches. */
#include "probe/recorder/drain.h"

#include <errno.h>
#include <sys/prctl.h>

#include "probe/recorder/chunk.h"
#include "probe/recorder/clock.h"
#include "probe/recorder/file.h"
#include "probe/recorder/sites.h"
#include "probe/thread_buffer.h"

/* Another thread's name has to come from /proc, so it is looked up no more often than this. */
#define RENAME_CHECK_NS (100 * NS_PER_MS)

struct tbuf_reader *reader_of(struct recorder *recorder, const struct thread_buffer *tbuf)
{
	if (!region_reserve(&recorder->readers, (tbuf->index + 1UL) * sizeof(struct tbuf_reader)))
		return (struct tbuf_reader *)recorder->readers.data + tbuf->index;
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

/* Begins a batch at @ts_ns, with a lifecycle event if the thread is new or has a new name. */
static void begin_thread_batch(struct recorder *recorder, struct tbuf_reader *reader, uint32_t tid,
			       uint64_t ts_ns)
{
	struct tracer_lifecycle event = { TRACER_THREAD_RENAME, 0 };
	char name[THREAD_NAME_BYTES];

	if (reader->tid != tid) {
		*reader = (struct tbuf_reader){ .cursor = reader->cursor,
						.anchor = reader->anchor,
						.tid = tid };
		event.kind = TRACER_THREAD_START;
	}
	batch_begin(recorder, tid, reader);
	if (tid != (uint32_t)thread_id() && reader->named_ns && !recorder->stopping &&
	    recorder->now.ns < reader->named_ns + RENAME_CHECK_NS)
		return;
	reader->named_ns = recorder->now.ns;
	look_up_name(tid, name);
	if (event.kind == TRACER_THREAD_START || (name[0] && strcmp(name, reader->name) != 0)) {
		memcpy(reader->name, name, sizeof(name));
		add_lifecycle(recorder, ts_ns, event, name);
	}
}

static void add_own_event(struct recorder *recorder, const struct tbuf_event *event, uint64_t word,
			  uint64_t ts_ns)
{
	uint64_t id = word >> TBUF_ID_SHIFT;

	if (id == TBUF_ID_PAUSE)
		add_lifecycle(recorder, ts_ns, (struct tracer_lifecycle){ TRACER_TRACING_PAUSE, 0 },
			      "");
	else if (id == TBUF_ID_RESUME)
		add_lifecycle(recorder, ts_ns,
			      (struct tracer_lifecycle){ TRACER_TRACING_RESUME, 0 }, "");
	else if (id == TBUF_ID_SKIPPED)
		batch_append(recorder, EVENT_SKIPPED, ts_ns, NULL, 0);
	else if (id == TBUF_ID_CONTEXT)
		batch_append(recorder, EVENT_CONTEXT, ts_ns, event + 1, word & TBUF_PAYLOAD_MASK);
	else /* TBUF_ID_DROPPED, or a site whose descriptor is too long */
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

static inline void add_event(struct recorder *recorder, const struct tbuf_event *event,
			     uint64_t word, uint64_t ts_ns)
{
	struct known_site *site = site_table_slot(&recorder->sites, word >> TBUF_ID_SHIFT);

	if (likely(site->chunk == recorder->position.chunks + 1) ||
	    (site->id && define_site(recorder, site)))
		batch_append(recorder, site->number, ts_ns, event + 1, word & TBUF_PAYLOAD_MASK);
	else
		add_own_event(recorder, event, word, ts_ns);
}

static void add_events(struct recorder *recorder, struct tbuf_reader *reader, uint32_t tid,
		       struct bytes events)
{
	bool begun = false;

	if (reader->anchor.ns < recorder->start.ns)
		reader->anchor = recorder->start;
	while (bytes_left(&events) >= sizeof(struct tbuf_event)) {
		const struct tbuf_event *event = (const void *)events.pos;
		uint64_t word = event->word, ts_ns;

		bytes_take(&events, TBUF_EVENT_BYTES(word & TBUF_PAYLOAD_MASK));
		if (unlikely(events.bad))
			break;
		if (unlikely(word == TBUF_ANCHOR_WORD)) {
			reader->anchor =
				(struct anchor){ event->ticks, *(const uint64_t *)(event + 1) };
			continue;
		}
		ts_ns = anchor_convert(reader->anchor, &recorder->rate, event->ticks);
		if (unlikely(!begun))
			begin_thread_batch(recorder, reader, tid, ts_ns);
		begun = true;
		add_event(recorder, event, word, ts_ns);
	}
	/* The program has written over its thread buffer. */
	if (bytes_left(&events)) {
		if (!begun)
			begin_thread_batch(recorder, reader, tid, recorder->now.ns);
		add_loss(recorder, 0, TRACER_LOSS_DAMAGE, TRACER_UNKNOWN);
	}
	batch_end(recorder);
}

void drain_tbuf(struct recorder *recorder, const struct thread_buffer *tbuf)
{
	uint64_t cursor = load_acquire(tbuf->head.cursor), from = 0, to = cursor & TBUF_OFFSET_MASK;
	struct tbuf_reader *reader = reader_of(recorder, tbuf);

	if (!reader || recorder->err)
		return;
	if (!((cursor ^ reader->cursor) & TBUF_WRAP_MASK))
		from = reader->cursor & TBUF_OFFSET_MASK;
	reader->cursor = cursor;
	if (from < to)
		add_events(recorder, reader, tbuf->head.tid,
			   bytes_of((const char *)(uintptr_t)tbuf->head.data + from, to - from));
}

void drain_all_tbufs(struct recorder *recorder)
{
	for (const struct thread_buffer *tbuf = tbuf_first(recorder->process); tbuf;
	     tbuf = tbuf_next(tbuf))
		drain_tbuf(recorder, tbuf);
}

/* Begins a batch of the calling thread, after what is in its thread buffer. */
static void begin_after(struct recorder *recorder, const struct thread_buffer *tbuf, uint64_t ts_ns)
{
	struct tbuf_reader *reader = tbuf ? reader_of(recorder, tbuf) : NULL;

	if (reader) {
		drain_tbuf(recorder, tbuf);
		begin_thread_batch(recorder, reader, (uint32_t)thread_id(), ts_ns);
	} else {
		batch_begin(recorder, (uint32_t)thread_id(), NULL);
	}
}

void drain_with_event(struct recorder *recorder, const struct thread_buffer *tbuf,
		      const struct tbuf_event *event)
{
	uint64_t ts_ns = anchor_convert(recorder->now, &recorder->rate, event->ticks);

	begin_after(recorder, tbuf, ts_ns);
	add_event(recorder, event, event->word, ts_ns);
	batch_end(recorder);
}

void drain_with_lifecycle(struct recorder *recorder, const struct thread_buffer *tbuf,
			  uint64_t ts_ns, struct tracer_lifecycle lifecycle)
{
	char name[THREAD_NAME_BYTES] = "";

	begin_after(recorder, tbuf, ts_ns);
	if (!recorder->reader)
		look_up_name((uint32_t)thread_id(), name);
	add_lifecycle(recorder, ts_ns, lifecycle, name);
	batch_end(recorder);
	if (recorder->reader && lifecycle.kind == TRACER_THREAD_EXIT)
		recorder->reader->tid = 0;
}
