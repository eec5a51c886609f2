// SPDX-License-Identifier: BSD-2-Clause
/*
 * A short cut for what most events are: the ends of spans that have no fields or counters, and
 * never left the CPU. It does what decode.c and spans.c would, at half the cost, and stops at
 * anything else.
 */
#include "cursor/cursor.h"

#define MORE_BITS 0x8080808080808080ULL

struct plain_event {
	const struct site *site;
	uint64_t delta_ns;
	size_t size;
};

/* The first @bits of @word, as a varint of up to four bytes. */
static inline uint64_t short_varint(uint64_t word, unsigned int bits)
{
	word &= (1ULL << bits) - 1;
	return (word & 0x7f) | (word >> 1 & 0x7f << 7) | (word >> 2 & 0x7f << 14) |
	       (word >> 3 & 0x7f << 21);
}

/* The lengths of the deltas are random, so this has no branch on them to mispredict. */
static inline bool plain_event_get(const struct tracer_cursor *cursor, const uint8_t *pos,
				   struct plain_event *event)
{
	unsigned int head_bits, all_bits;
	uint64_t word, lasts;

	memcpy(&word, pos, sizeof(word));
	lasts = ~word & MORE_BITS;
	if (word & 1 || !(lasts & (lasts - 1)))
		return false;
	head_bits = (unsigned int)__builtin_ctzll(lasts) + 1;
	all_bits = (unsigned int)__builtin_ctzll(lasts & (lasts - 1)) + 1;
	if (head_bits > 32 || all_bits - head_bits > 32)
		return false;
	event->site = site_numbered(
		cursor, (head_bits == 8 ? word & 0x7f : short_varint(word, head_bits)) >> 1);
	event->delta_ns = short_varint(word >> head_bits, all_bits - head_bits);
	event->size = all_bits / 8;
	return event->site;
}

static inline bool plain_begin(struct thread *thread, const struct site *site, uint64_t ns)
{
	if (unlikely(thread->depth == thread->frames_capacity))
		return false;
	thread->path[thread->depth] = site->name->id;
	frame_open(thread, site, ns);
	return true;
}

static inline bool closes_plainly(const struct tracer_cursor *cursor, const struct thread *thread,
				  const struct site *site, uint64_t ns)
{
	const struct frame *frame = &thread->frames[thread->depth - 1];

	return frame->pair_key == site->pair_key && frame->fields_at == thread->fields.size &&
	       !(frame->flags | frame->left_cpu | frame->counted_begin | frame->counted_end) &&
	       ns - frame->start_ns <= cursor->trigger_ns;
}

/* Returns what the callback does. The members of @event and @span that never change are set. */
static inline int plain_end(struct tracer_cursor *cursor, struct thread *thread, uint64_t ns,
			    struct tracer_event *event, struct tracer_span *span)
{
	tracer_event_fn callback = cursor->callbacks[TRACER_KIND_SPAN_END];
	uint32_t depth = --thread->depth;
	struct frame *frame = &thread->frames[depth];
	uint64_t dur_ns = ns - frame->start_ns;

	event->ts_ns = ns;
	event->name = frame->name->text;
	event->name_id = thread->path[depth];
	event->site = &frame->site->public;
	span->depth = depth;
	span->parent_name_id = depth ? thread->path[depth - 1] : TRACER_NO_NAME;
	span->start_ns = frame->start_ns;
	span->dur_ns = dur_ns;
	span->self_ns = dur_ns - frame->children_ns;
	span->on_cpu_ns = thread->has_sched ? dur_ns : 0;
	cursor->all_unknown.unknown_ns = dur_ns - span->on_cpu_ns;
	if (depth)
		frame[-1].children_ns += dur_ns;
	return callback ? callback(event, cursor->ctx) : 0;
}

void plain_spans_run(struct tracer_cursor *cursor, struct thread *thread, uint64_t until_ns,
		     size_t most)
{
	struct tracer_span span = { .off_cpu = &cursor->all_unknown, .path = thread->path };
	struct tracer_event end = { .kind = TRACER_KIND_SPAN_END,
				    .thread = &thread->public,
				    .fields = cursor->fields,
				    .span = &span };
	const uint8_t *pos = thread->rest.pos, *limit = thread->rest.end;
	uint64_t ns = thread->event_ns;
	struct plain_event event;
	bool stop = false;
	size_t count = 0;

	until_ns = min_u64(until_ns, thread->first_batch->header.last_ns);
	while (count < most && !stop && limit - pos >= (ptrdiff_t)sizeof(uint64_t) &&
	       !cursor->callbacks[TRACER_KIND_SPAN_BEGIN] && plain_event_get(cursor, pos, &event)) {
		uint64_t next_ns = ns + event.delta_ns;

		if (next_ns > until_ns)
			break;
		if (event.site->plain == PLAIN_END && thread->depth &&
		    closes_plainly(cursor, thread, event.site, next_ns))
			stop = plain_end(cursor, thread, next_ns, &end, &span);
		else if (event.site->plain != PLAIN_BEGIN ||
			 !plain_begin(thread, event.site, next_ns))
			break;
		ns = next_ns;
		pos += event.size;
		count++;
	}
	thread->rest.pos = pos;
	thread->event_ns = ns;
	cursor->info.events += count;
	cursor->consumed += count;
	if (stop)
		cursor->budget = cursor->consumed;
}
