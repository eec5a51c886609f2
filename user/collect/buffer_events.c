// SPDX-License-Identifier: BSD-2-Clause
/*
 * Packing the copy of a thread buffer. The target wrote these bytes, so any of them may be wrong;
 * what is wrong costs that thread's events and nothing else.
 */
#include "collect/buffer_events.h"

#include "abi/thread_buffer.h"
#include "collect/counters.h"

/* How much of a copy is packed between two looks at the size of the batch. */
#define RUN_BYTES (8 * KIB)
#define PREFETCH_BYTES KIB

struct tbuf_copy {
	const uint8_t *pos;
	const uint8_t *end;
	struct clock_line line;
	int64_t copied_ns; /* nothing in it happened later */
	uint32_t seen;
};

/* The size of the event at @pos, or 0 if there is no whole one. */
static inline size_t event_bytes(const uint8_t *pos, const uint8_t *end)
{
	size_t left = (size_t)(end - pos), size;

	if (left < sizeof(struct tbuf_event))
		return 0;
	size = TBUF_EVENT_BYTES(((const struct tbuf_event *)(const void *)pos)->word &
				TBUF_PAYLOAD_MASK);
	return size <= left ? size : 0;
}

static inline uint64_t event_ns(const struct tbuf_copy *copy, const struct tbuf_event *event)
{
	int64_t ns = clock_line_ns(&copy->line, event->ticks);

	return (uint64_t)(ns < 0 ? 0 : ns < copy->copied_ns ? ns : copy->copied_ns);
}

static inline size_t kept_bytes(const struct known_site *site, const struct tbuf_event *event)
{
	return min_u64(event->word & TBUF_PAYLOAD_MASK, site->max_payload_bytes);
}

static uint32_t count_events(const struct tbuf_copy *copy)
{
	uint32_t count = 0;
	size_t size;

	for (const uint8_t *pos = copy->pos; (size = event_bytes(pos, copy->end)); pos += size)
		count++;
	return count;
}

/* Where a run of events has got to. */
struct packing {
	const uint8_t *pos;
	uint8_t *out;
	uint64_t last_ns;
	uint32_t count;
};

/*
 * The hot loop, for the usual events: of a known site, with no payload, and from @run->last_ns to
 * before @until_ns. It has a function to itself, so that all that it uses stays in registers.
 */
__attribute__((noinline)) static void pack_bare(struct packing *run, const uint8_t *end,
						const struct site_table *sites,
						struct clock_line line, uint64_t until_ns)
{
	const struct tbuf_event *first = (const void *)run->pos, *event = first;
	const struct tbuf_event *last = first + (size_t)(end - run->pos) / sizeof(*event);
	const struct map by_id = sites->by_id;
	uint64_t last_ns = run->last_ns;
	uint8_t *out = run->out;

	for (; event < last && !(event->word & TBUF_PAYLOAD_MASK); event++) {
		const struct known_site *site =
			map_slot(&by_id, event->word >> TBUF_ID_SHIFT)->value;
		uint64_t ns = (uint64_t)clock_line_ns(&line, event->ticks);

		/* The processor's own prefetching stops at the end of each page. */
		__builtin_prefetch((const uint8_t *)event + PREFETCH_BYTES);
		if (unlikely(!site || !site->number || ns < last_ns || ns >= until_ns))
			break;
		out = event_put(out, site->number, ns - last_ns, NULL, 0);
		last_ns = ns;
	}
	*run = (struct packing){ (const uint8_t *)event, out, last_ns,
				 run->count + (uint32_t)(event - first) };
}

/*
 * Packs events of known sites up to @until_ns, and leaves the copy's last event and anything
 * unusual to take_one(). A packed event is never larger than it was in the thread buffer.
 */
static int pack_run(struct transcoder *coder, struct thread_stream *thread, struct tbuf_copy *copy,
		    uint64_t until_ns)
{
	const uint8_t *end = copy->pos + min_u64((size_t)(copy->end - copy->pos) - 1, RUN_BYTES);
	struct batch_header *header = &thread->batch.header;
	uint8_t *room = batch_room(&thread->batch, 0, (size_t)(end - copy->pos));
	struct packing run = { copy->pos, room, header->last_ns, 0 };
	size_t size;

	if (!room)
		return -ENOMEM;
	while ((size = event_bytes(run.pos, end))) {
		const struct tbuf_event *event = (const void *)run.pos;
		const struct known_site *site =
			map_get(&coder->sites.by_id, event->word >> TBUF_ID_SHIFT);
		/* A probe that was interrupted took its time before the events that overtook it. */
		uint64_t ns = max_u64(event_ns(copy, event), run.last_ns);

		if (unlikely(!site || !site->number || ns >= until_ns))
			break;
		run = (struct packing){ run.pos + size,
					event_put(run.out, site->number, ns - run.last_ns,
						  event + 1, kept_bytes(site, event)),
					ns, run.count + 1 };
		if (size == sizeof(*event))
			pack_bare(&run, end, &coder->sites, copy->line,
				  min_u64(until_ns, (uint64_t)copy->copied_ns));
	}
	copy->pos = run.pos;
	copy->seen += run.count;
	header->last_ns = run.last_ns;
	header->nr_events += run.count;
	return batch_commit(&thread->batch, coder->sink, run.out);
}

static int take_own(struct transcoder *coder, struct thread_stream *thread,
		    const struct tbuf_event *event, uint64_t ns)
{
	uint64_t id = event->word >> TBUF_ID_SHIFT;
	struct tracer_lifecycle change = { id == TBUF_ID_PAUSE ? TRACER_TRACING_PAUSE
							       : TRACER_TRACING_RESUME,
					   0 };

	switch (id) {
	case TBUF_ID_PAUSE:
	case TBUF_ID_RESUME:
		return batch_add_lifecycle(&thread->batch, coder->sink, ns, &change, NULL);
	case TBUF_ID_SKIPPED:
		return batch_add(&thread->batch, coder->sink, EVENT_SKIPPED, ns, NULL, 0);
	case TBUF_ID_CONTEXT:
		return batch_add(&thread->batch, coder->sink, EVENT_CONTEXT, ns, event + 1,
				 event->word & TBUF_PAYLOAD_MASK);
	case TBUF_ID_ANCHOR:
		return 0;
	case TBUF_ID_DROPPED:
		return thread_lose(coder, thread, TRACER_LOSS_LIMIT, 1, 0);
	default:
		return thread_lose(coder, thread, TRACER_LOSS_DAMAGE, 1, 0);
	}
}

/*
 * Takes one event of any kind. Those at the ends of a counted span take the times at which BPF ran,
 * so that the span has one probe inside it and not two, as its counters do.
 */
static int take_one(struct transcoder *coder, struct thread_stream *thread,
		    const struct ring_events *record, struct tbuf_copy *copy, size_t size)
{
	const struct tbuf_event *event = (const void *)copy->pos;
	struct known_site *site = map_get(&coder->sites.by_id, event->word >> TBUF_ID_SHIFT);
	uint64_t ns = event_ns(copy, event);
	int err, number;

	copy->pos += size;
	copy->seen++;
	if (ns < thread->born_ns && thread->in_leftovers)
		return 0;
	thread->in_leftovers = false;
	err = thread_unpark(coder, thread, ns);
	if (site && site == thread->ending)
		ns = thread->ending_ns;
	else if (site && copy->pos == copy->end && site->descriptor->id == record->reading.site &&
		 counting_starts_at((uint8_t)site->descriptor->text[0]) && !thread->parked.size)
		ns = record->header.ns;
	thread->ending = NULL;
	if (err || ns > coder->stop_ns)
		return err;
	if (thread_put_faults(coder, thread, ns))
		return -ENOMEM;
	if (!site)
		return take_own(coder, thread, event, ns);
	number = site_number(site, coder->sink);
	if (number < 0)
		return number;
	return batch_add(&thread->batch, coder->sink, (uint32_t)number, ns, event + 1,
			 kept_bytes(site, event));
}

int buffer_events_put(struct transcoder *coder, struct thread_stream *thread,
		      const struct ring_events *record)
{
	struct tbuf_copy copy = {
		.pos = (const uint8_t *)(record + 1),
		.end = (const uint8_t *)(record + 1) + record->size,
		.line = clock_line_at(coder->clock, record->header.cpu, record->header.ns),
		.copied_ns = (int64_t)record->header.ns,
	};
	bool counted =
		!(record->header.flags & RING_UNCOUNTED) && record->header.ns >= coder->start_ns;
	uint32_t expected = counted ? record->count : 0;
	size_t size;
	int err = 0;

	/* If a flush went unseen, the events that are missing came before these. */
	if (counted && record->size != (uint64_t)expected * sizeof(struct tbuf_event)) {
		uint32_t present = count_events(&copy);

		if (present < expected)
			err = thread_lose(coder, thread, TRACER_LOSS_OVERFLOW, expected - present,
					  0);
		expected = present;
	}
	while (!err && (size = event_bytes(copy.pos, copy.end))) {
		err = take_one(coder, thread, record, &copy, size);
		/* With the batch begun, its first time is that of an event. */
		if (!err && copy.pos < copy.end && !thread->in_leftovers &&
		    thread->batch.buffer.size)
			err = pack_run(coder, thread, &copy,
				       min_u64(thread_parked_ns(thread), coder->stop_ns));
	}
	if (!err && (copy.pos != copy.end || copy.seen < expected))
		err = thread_lose(coder, thread, TRACER_LOSS_DAMAGE, TRACER_UNKNOWN, 0);
	return err;
}
