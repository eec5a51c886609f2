// SPDX-License-Identifier: BSD-2-Clause
/* Decoding and pairing plain events in one loop. */
#include "spans/plain.h"

#include "base/counts.h"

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
__attribute__((always_inline)) static inline bool
plain_event_get(const struct sites *sites, const uint8_t *pos, struct plain_event *event)
{
	unsigned int head_bits, all_bits;
	uint64_t word, lasts;

	memcpy(&word, pos, sizeof(word));
	/* One of the first 64 numbers, less than 16 µs after the event before. */
	if (likely(!(word & 0x81) && ~word & 0x808000)) {
		uint64_t is_long = word >> 15 & 1;

		event->site = sites_find(sites, (word & 0x7f) >> 1);
		event->delta_ns = (word >> 8 & 0x7f) | (word >> 9 & 0x7f << 7 & -is_long);
		event->size = 2 + is_long;
		return event->site;
	}
	lasts = ~word & MORE_BITS;
	if (word & 1 || !(lasts & (lasts - 1)))
		return false;
	head_bits = (unsigned int)__builtin_ctzll(lasts) + 1;
	all_bits = (unsigned int)__builtin_ctzll(lasts & (lasts - 1)) + 1;
	if (head_bits > 32 || all_bits - head_bits > 32)
		return false;
	event->site = sites_find(
		sites, (head_bits == 8 ? word & 0x7f : short_varint(word, head_bits)) >> 1);
	event->delta_ns = short_varint(word >> head_bits, all_bits - head_bits);
	event->size = all_bits / 8;
	return event->site;
}

/* The event of a flow, if nobody wants those. */
__attribute__((always_inline)) static inline bool unwanted_flow_get(const struct spans *spans,
								    const uint8_t *pos,
								    const uint8_t *end,
								    struct plain_event *event)
{
	struct bytes in = { .pos = pos, .end = end };
	struct packed_event packed;

	if (dispatch_wants(spans->dispatch, TRACER_KIND_FLOW_BEGIN) ||
	    dispatch_wants(spans->dispatch, TRACER_KIND_FLOW_END))
		return false;
	event_get(&in, &packed);
	*event = (struct plain_event){ sites_find(spans->sites, packed.number), packed.delta_ns,
				       (size_t)(in.pos - pos) };
	return !in.bad && event->site && event->delta_ns <= UINT32_MAX &&
	       (event->site->descriptor.kind == SITE_FLOW_BEGIN ||
		event->site->descriptor.kind == SITE_FLOW_END);
}

static inline bool plain_begin(struct span_stack *stack, const struct site *site, uint64_t ns)
{
	if (unlikely(stack->depth == stack->capacity))
		return false;
	stack->path[stack->depth] = site->name->id;
	span_stack_push(stack, site, ns);
	return true;
}

__attribute__((always_inline)) static inline bool closes_plainly(const struct dispatch *dispatch,
								 const struct span_stack *stack,
								 const struct site *site,
								 uint64_t ns)
{
	const struct span *open = span_stack_top(stack);

	return open->pair_key == site->pair_key && open->fields_at == stack->fields.size &&
	       !(open->flags | open->left_cpu | open->has_tally | open->counted_begin |
		 open->counted_end) &&
	       ns - open->start_ns <= dispatch->slow_span_ns;
}

/* Returns what the callback does. The members of @event and @span that never change are set. */
__attribute__((always_inline)) static inline int
plain_end(struct spans *spans, const struct route *route, struct thread_spans *thread, uint64_t ns,
	  struct tracer_event *event, struct tracer_span *span)
{
	struct span_stack *stack = &thread->stack;
	uint32_t depth = --stack->depth;
	struct span *open = &stack->spans[depth];
	uint64_t dur_ns = ns - open->start_ns;

	event->ts_ns = ns;
	event->name = open->name->text;
	event->name_id = stack->path[depth];
	event->site = &open->site->public;
	span->depth = depth;
	span->parent_name_id = depth ? stack->path[depth - 1] : TRACER_NO_NAME;
	span->start_ns = open->start_ns;
	span->dur_ns = dur_ns;
	span->self_ns = dur_ns - open->children_ns;
	span->on_cpu_ns = thread->sched.traced ? dur_ns : 0;
	spans->all_unknown.unknown_ns = dur_ns - span->on_cpu_ns;
	if (depth)
		open[-1].children_ns += dur_ns;
	return route->fn ? route->fn(event, route->ctx) : 0;
}

/* Whether the span of @begin ends with the next event, and is too short for anybody to want. */
__attribute__((always_inline)) static inline bool is_unwanted_leaf(const struct spans *spans,
								   const uint8_t *pos,
								   const struct plain_event *begin,
								   struct plain_event *end)
{
	return plain_event_get(spans->sites, pos + begin->size, end) &&
	       end->site->plain == PLAIN_END && end->site->pair_key == begin->site->pair_key &&
	       end->delta_ns <= spans->dispatch->slow_span_ns;
}

/* If it @skims, short spans go to nobody. It is made twice, so that neither way slows the other. */
__attribute__((always_inline)) static inline size_t run(struct spans *spans,
							struct thread_spans *thread,
							struct bytes *events, uint64_t until_ns,
							size_t most, bool skims)
{
	const struct sites *sites = spans->sites;
	struct dispatch *dispatch = spans->dispatch;
	struct span_stack *stack = &thread->stack;
	struct tracer_span span = { .counters_known = spans_tallied(spans, thread),
				    .off_cpu = &spans->all_unknown,
				    .counters = spans_tallied(spans, thread) ? zero_counts : NULL,
				    .path = stack->path };
	struct tracer_event end = { .kind = TRACER_KIND_SPAN_END,
				    .thread = &thread->public,
				    .fields = dispatch->fields,
				    .span = &span };
	/* Each is read as a word, and takes two bytes or more. */
	const uint8_t *pos = events->pos,
		      *limit = pos + min_u64(sub_or_zero(bytes_left(events), sizeof(uint64_t) - 1),
					     2 * most);
	uint64_t ns = thread->now_ns;
	struct plain_event event, next;
	bool stop = false;
	size_t count = 0;

	while (pos < limit) {
		uint64_t next_ns;

		if (unlikely(!plain_event_get(sites, pos, &event))) {
			if (!unwanted_flow_get(spans, pos, events->end, &event) ||
			    ns + event.delta_ns > until_ns)
				break;
			ns += event.delta_ns;
			pos += event.size;
			count++;
			continue;
		}
		next_ns = ns + event.delta_ns;
		if (next_ns > until_ns)
			break;
		if (skims && event.site->plain == PLAIN_BEGIN && pos + event.size < limit &&
		    is_unwanted_leaf(spans, pos, &event, &next) &&
		    next_ns + next.delta_ns <= until_ns) {
			if (stack->depth)
				span_stack_top(stack)->children_ns += next.delta_ns;
			next_ns += next.delta_ns;
			pos += next.size;
			count++;
		} else if (event.site->plain == PLAIN_END && stack->depth &&
			   closes_plainly(dispatch, stack, event.site, next_ns)) {
			if (unlikely(plain_end(spans, &dispatch->routes[TRACER_KIND_SPAN_END],
					       thread, next_ns, &end, &span))) {
				stop = true;
				limit = pos;
			}
		} else if (event.site->plain != PLAIN_BEGIN ||
			   dispatch_wants(dispatch, TRACER_KIND_SPAN_BEGIN) ||
			   !plain_begin(stack, event.site, next_ns)) {
			break;
		}
		ns = next_ns;
		pos += event.size;
		count++;
	}
	events->pos = pos;
	thread->now_ns = ns;
	dispatch->consumed += count;
	if (stop)
		dispatch_end_poll(dispatch);
	return count;
}

size_t plain_run(struct spans *spans, struct thread_spans *thread, struct bytes *events,
		 uint64_t until_ns, size_t most)
{
	if (dispatch_wants(spans->dispatch, TRACER_KIND_SPAN_END))
		return run(spans, thread, events, until_ns, most, false);
	return run(spans, thread, events, until_ns, most, true);
}
