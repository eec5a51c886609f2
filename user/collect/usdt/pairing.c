// SPDX-License-Identifier: BSD-2-Clause
/*
 * A program that fails with longjmp() or an exception skips its end probes, and the next begin then
 * looks like recursion. The stack pointer tells the two apart: recursion goes deeper. That is only
 * a guess, since an interpreter nests without using the stack and a probe may sit in a helper, so
 * it is given up for a span as soon as its events contradict it. A wrong guess leaves a span
 * incomplete.
 *
 * Fibres have a stack each, so an end at the stack pointer of a begin that was given up, or that
 * another thread saw, is a stray: it must not close the span that happens to be open.
 *
 * A span with a key needs none of this: the cursor pairs it, by an id that is made of the key.
 *
 * A function's calls need no guess: each ends with the very stack pointer that it began with.
 */
#include "collect/usdt/pairing.h"

#include <stdlib.h>

#include "abi/async.h"
#include "collect/counters.h"
#include "collect/usdt/fields.h"

/* As deep as a cursor goes. */
#define MAX_DEPTH 1024
/* Each thread may have been in a few spans at the attach. */
#define EXPECTED_LONE_ENDS 64
/* More ends without a begin are worth a warning: at once, and when the trace ends. */
#define MANY_LONE_ENDS 100
#define FEW_LONE_ENDS 5
/* No two stacks are closer: a goroutine's has 2 KiB. */
#define SAME_STACK_BYTES KIB
/* An end in a helper is looked for among the begins in its own zone and the two beside it. */
#define ZONE_BYTES (2 * KIB)
#define MAX_BEGINS 65536

/* Above every tid. */
enum begin_state {
	BEGIN_CROSSED = 1 << 30, /* given up for the end of a span around it */
	BEGIN_OVERTAKEN,	 /* given up for a later begin */
};

struct open_begin {
	struct foreign_span *span;
	struct known_site *site;
	uint64_t stack_pointer;
	uint64_t key;	/* a hash of its first field, for a state or a named span */
	uint32_t index; /* of the site that began it */
	bool confirmed;
	bool in_doubt;	/* a begin inside it was guessed to have no end */
	bool passed_by; /* an end was guessed to be another fibre's */
};

/* A thread's open foreign spans. Zeroed is empty. */
struct begin_stack {
	struct open_begin *begins;
	size_t depth;
	size_t capacity;
	uint32_t nr_breaks; /* the thread's, when they were last looked at */
	uint64_t nr_lone_ends;
	const struct foreign_span *guessed;  /* the last of which an end was given up */
	const struct foreign_span *stood_in; /* the sockets will end it, so its hits mean nothing */
	struct open_begin restart;	     /* a call that has jumped back to its entry */
};

struct hit {
	struct pairing *pairing;
	struct begin_stack *stack;
	struct transcoder *coder;
	struct thread_stream *thread;
	const struct ring_usdt *record;
	bool is_null; /* its first value */
	struct bytes payload;
	struct bytes first;
};

static int add_event(const struct hit *hit, struct known_site *site, struct bytes payload)
{
	int number = site_number(site, hit->coder->sink);

	if (number < 0)
		return number;
	return batch_add(&hit->thread->batch, hit->coder->sink, (uint32_t)number,
			 hit->record->reading.header.ns, payload.pos,
			 min_u64(bytes_left(&payload), site->max_payload_bytes));
}

static int add_reading(const struct hit *hit, const struct foreign_span *span,
		       struct known_site *site)
{
	return span->counted
		       ? counters_put(hit->coder->env, hit->thread, site, &hit->record->reading)
		       : 0;
}

/* Gives up the spans from @depth inwards. */
static int abandon(struct transcoder *coder, struct thread_stream *thread, size_t depth,
		   uint64_t ns)
{
	struct begin_stack *stack = thread->data[RING_USDT];
	int err = 0;

	while (!err && stack->depth > depth) {
		uint8_t payload[VARINT_MAX_BYTES];
		uint8_t *end = varint_put(payload, stack->begins[--stack->depth].site->number);

		err = batch_add(&thread->batch, coder->sink, EVENT_ABANDON, ns, payload,
				(size_t)(end - payload));
	}
	return err;
}

static uint64_t distance(const struct hit *hit, const struct open_begin *open)
{
	uint64_t here = hit->record->stack_pointer;

	return max_u64(here, open->stack_pointer) - min_u64(here, open->stack_pointer);
}

static uint64_t place_key(const struct hit *hit, const struct foreign_span *span, uint64_t address)
{
	const uint64_t parts[] = { hit->thread->batch.header.pid, (uintptr_t)span, address };

	return hash_bytes(parts, sizeof(parts));
}

/* It is odd, as no stack pointer is. */
static uint64_t zone_of(uint64_t address)
{
	return address | (ZONE_BYTES - 1);
}

static uintptr_t begin_at(const struct hit *hit, const struct foreign_span *span, uint64_t address)
{
	return (uintptr_t)map_get(&hit->pairing->begins, place_key(hit, span, address));
}

/* A @state of 0 forgets it. So does a lack of memory, which only costs evidence. */
static void note_begin(const struct hit *hit, const struct foreign_span *span, uint64_t address,
		       uintptr_t state)
{
	const uint64_t keys[] = { place_key(hit, span, address),
				  place_key(hit, span, zone_of(address)) };
	struct map *begins = &hit->pairing->begins;

	if (begins->size >= MAX_BEGINS)
		map_release(begins);
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (state)
			(void)map_put(begins, keys[i], (void *)state);
		else
			map_remove(begins, keys[i]);
}

static int abandon_from(const struct hit *hit, const struct open_begin *open,
			enum begin_state state)
{
	const struct begin_stack *stack = hit->stack;

	for (const struct open_begin *each = open; each < stack->begins + stack->depth; each++)
		if (begin_at(hit, each->span, each->stack_pointer) == hit->thread->batch.header.tid)
			note_begin(hit, each->span, each->stack_pointer,
				   distance(hit, each) < SAME_STACK_BYTES ? 0 : state);
	return abandon(hit->coder, hit->thread, (size_t)(open - hit->stack->begins),
		       hit->record->reading.header.ns);
}

static int add_context(const struct hit *hit, enum context_kind kind)
{
	const uint8_t payload[] = { kind, 0 };

	return batch_add(&hit->thread->batch, hit->coder->sink, EVENT_CONTEXT,
			 hit->record->reading.header.ns, payload, sizeof(payload));
}

/* The nearest open instance of @span outside @inner, which may be NULL. */
static struct open_begin *nearest_open(const struct hit *hit, const struct foreign_span *span,
				       const struct open_begin *inner)
{
	const struct begin_stack *stack = hit->stack;

	for (size_t depth = inner ? (size_t)(inner - stack->begins) : stack->depth; depth--;)
		if (stack->begins[depth].span == span)
			return &stack->begins[depth];
	return NULL;
}

static uint64_t key_of(const struct hit *hit)
{
	return hash_bytes(hit->first.pos, bytes_left(&hit->first));
}

static int open_span(const struct hit *hit, const struct foreign_role *role, uint64_t key)
{
	struct begin_stack *stack = hit->stack;

	if (stack->depth == MAX_DEPTH)
		return thread_lose(hit->coder, hit->thread, TRACER_LOSS_LIMIT, 1, 0);
	if (array_reserve(stack->begins, stack->capacity, stack->depth + 1))
		return -ENOMEM;
	if (!stack->depth)
		hit->coder->env->budget->groups[role->span->group].outermost = true;
	stack->begins[stack->depth++] = (struct open_begin){
		.span = role->span,
		.site = role->site,
		.stack_pointer = hit->record->stack_pointer,
		.key = key,
		.index = hit->record->reading.site,
		.confirmed = !role->span->needs_confirm,
	};
	role->span->nr_begins++;
	note_begin(hit, role->span, hit->record->stack_pointer, hit->thread->batch.header.tid);
	return add_event(hit, role->site, hit->payload) ?: add_reading(hit, role->span, role->site);
}

/* Whether the spans inside @open could all be in its stack, as longjmp() leaves them. */
static bool descend_from(const struct begin_stack *stack, const struct open_begin *open)
{
	for (; open + 1 < stack->begins + stack->depth; open++)
		if (open[1].stack_pointer >= open->stack_pointer + SAME_STACK_BYTES ||
		    open[1].stack_pointer + FIBRE_APART_BYTES <= open->stack_pointer)
			return false;
	return true;
}

static int close_span(const struct hit *hit, const struct open_begin *open, struct known_site *site,
		      struct bytes payload)
{
	/* A state's probe fires at any depth, so it says nothing about stacks. */
	bool shared = !distance(hit, open) && !descend_from(hit->stack, open);
	int err = abandon_from(hit, open->confirmed ? open + 1 : open, BEGIN_CROSSED);

	if (!err && open->confirmed && shared)
		err = add_context(hit, CONTEXT_SHARED);
	if (err || !open->confirmed)
		return err;
	note_begin(hit, open->span, open->stack_pointer, 0);
	hit->stack->depth--;
	return add_reading(hit, open->span, site) ?: add_event(hit, site, payload);
}

static bool was_left(const struct hit *hit, const struct open_begin *open)
{
	if (open->stack_pointer == hit->record->stack_pointer)
		return open->index == hit->record->reading.site;
	return open->stack_pointer < hit->record->stack_pointer;
}

/* Once a span is known to be suspended at times, what seems to begin inside it needs more proof. */
static int leave_other_fibres(const struct hit *hit, const struct foreign_span *span)
{
	const struct begin_stack *stack = hit->stack;

	for (size_t depth = 0; depth < stack->depth; depth++) {
		const struct open_begin *open = &stack->begins[depth];
		uint64_t apart = open->span == span ? SAME_STACK_BYTES : FIBRE_APART_BYTES;

		if (open->span->crosses && (was_left(hit, open) || distance(hit, open) >= apart))
			return abandon_from(hit, open, BEGIN_CROSSED);
	}
	return 0;
}

static int take_begin(const struct hit *hit, const struct foreign_role *role)
{
	struct foreign_span *span = role->span;
	int err = hit->pairing->has_fibres ? leave_other_fibres(hit, span) : 0;
	struct open_begin *open = span->nests_in_place ? NULL : nearest_open(hit, span, NULL);
	struct open_begin *left = NULL;

	for (; open && was_left(hit, open); open = nearest_open(hit, span, open))
		left = open;
	if (!err && left) {
		span->ends_afar |= left->passed_by && !distance(hit, left);
		hit->stack->guessed = span;
		if (open)
			open->in_doubt = true;
		err = abandon_from(hit, left, BEGIN_OVERTAKEN);
	}
	return err ?: open_span(hit, role, span->named ? key_of(hit) : 0);
}

/* The open instance of @span that began at this very stack pointer, or NULL. */
static struct open_begin *open_here(const struct hit *hit, const struct foreign_span *span)
{
	struct open_begin *open = nearest_open(hit, span, NULL);

	while (open && distance(hit, open))
		open = nearest_open(hit, span, open);
	return open;
}

static bool begun_nearby(const struct hit *hit, const struct foreign_span *span)
{
	uint64_t zone = zone_of(hit->record->stack_pointer);

	return begin_at(hit, span, zone) || begin_at(hit, span, zone - ZONE_BYTES) ||
	       begin_at(hit, span, zone + ZONE_BYTES);
}

/* Whether this end is that of a begin which is not among the thread's open spans. */
static bool is_stray(const struct hit *hit, const struct foreign_span *span)
{
	const struct open_begin *nearest = nearest_open(hit, span, NULL);
	uintptr_t begin = begin_at(hit, span, hit->record->stack_pointer);
	bool in_place = !span->ends_elsewhere;

	if (begin == hit->thread->batch.header.tid || (span->named && span->nests_in_place))
		return false;
	/* What overtook it and has ended may have been a signal handler on another stack. */
	if (begin == BEGIN_OVERTAKEN && !span->crosses)
		return nearest && !nearest->in_doubt && distance(hit, nearest) >= SAME_STACK_BYTES;
	if (begin && (in_place || span->crosses))
		return true;
	if (open_here(hit, span))
		return false;
	if (!nearest)
		return span->crosses && begun_nearby(hit, span);
	if (distance(hit, nearest) >= FIBRE_APART_BYTES)
		return span->crosses || begun_nearby(hit, span);
	/* A goroutine's stack moves as it grows. */
	return span->crosses && span->ends_in_place && in_place;
}

static int take_stray(const struct hit *hit, const struct foreign_role *role, struct bytes payload)
{
	role->span->crosses = hit->pairing->has_fibres = true;
	note_begin(hit, role->span, hit->record->stack_pointer, 0);
	return add_context(hit, CONTEXT_STRAY_END) ?: add_event(hit, role->site, payload);
}

/* Whether this is more likely the end of a fibre's span from before the trace than @open's. */
static bool passes_by(const struct hit *hit, const struct open_begin *open)
{
	const struct foreign_span *span = open->span;

	if (!span->by_suffix || span->ends_afar || distance(hit, open) < FIBRE_APART_BYTES)
		return false;
	/* alloca() can only take an end down. */
	return span->ends_in_place || hit->record->stack_pointer > open->stack_pointer;
}

static struct open_begin *begin_of_end(const struct hit *hit, struct foreign_span *span)
{
	struct open_begin *nearest = nearest_open(hit, span, NULL), *open = nearest;

	if (span->named) {
		for (uint64_t key = key_of(hit); open && open->key != key;)
			open = nearest_open(hit, span, open);
		return open;
	}
	if (!nearest)
		return NULL;
	open = span->ends_elsewhere && !span->crosses ? NULL : open_here(hit, span);
	if (open) {
		span->ends_in_place = true;
		return open;
	}
	if (passes_by(hit, nearest)) {
		nearest->passed_by = true;
		return NULL;
	}
	span->ends_elsewhere = true;
	return nearest;
}

static int warn_of_lone_ends(struct transcoder *coder, struct foreign_span *span, uint64_t many)
{
	if (span->warned || span->nr_lone_ends < many || span->nr_lone_ends <= span->nr_begins)
		return 0;
	span->warned = true;
	notify_warning(
		&coder->sink->notifier,
		"the entry probe of '%s' does not fire as often as its end does, so most of its spans are missing%s%s",
		span->name, span->hint ? "; " : "", span->hint ? span->hint : "");
	return transcode_probes_off(coder, TRACER_UNKNOWN, span->named ? NULL : span->name);
}

static int take_end(const struct hit *hit, const struct foreign_role *role)
{
	struct foreign_span *span = role->span;
	struct bytes payload = hit->payload;
	struct open_begin *open;

	if (span->named)
		payload.pos = hit->first.end;
	if (is_stray(hit, span))
		return take_stray(hit, role, payload);
	open = begin_of_end(hit, span);
	if (open && (!open->in_doubt || open->stack_pointer == hit->record->stack_pointer))
		return close_span(hit, open, role->site, payload);
	/* It may belong to a begin that was given up, and then so may the ends that follow. */
	span->nests_in_place |= open || hit->stack->guessed == span;
	if (open) {
		for (struct open_begin *outer; (outer = nearest_open(hit, span, open));)
			open = outer;
		return abandon_from(hit, open, BEGIN_OVERTAKEN);
	}
	if (span->hint || (span->by_suffix && ++hit->stack->nr_lone_ends > EXPECTED_LONE_ENDS))
		span->nr_lone_ends++;
	if (warn_of_lone_ends(hit->coder, span, MANY_LONE_ENDS))
		return -ENOMEM;
	/* A declared span ends at the first of its ends, and the others mean nothing. */
	if (!span->by_suffix || span->named)
		return 0;
	return (nearest_open(hit, span, NULL) ? add_context(hit, CONTEXT_LONE_END) : 0)
		       ?: add_event(hit, role->site, payload);
}

static int take_state(const struct hit *hit, const struct foreign_role *role)
{
	struct open_begin *open = nearest_open(hit, role->span, NULL);
	uint64_t key = hit->coder->sites.no_fields || hit->is_null ? 0 : key_of(hit);
	int err = 0;

	if (open && !hit->is_null && open->key == key) {
		open->confirmed = true;
		return 0;
	}
	if (open)
		err = close_span(hit, open, role->end_site, bytes_of(NULL, 0));
	return err || hit->is_null ? err : open_span(hit, role, key);
}

/* Gives up the calls that an exception or a longjmp() has left: those from this frame down. */
static int abandon_left_calls(const struct hit *hit)
{
	const struct open_begin *left = NULL;

	for (size_t depth = hit->stack->depth; depth--;) {
		const struct open_begin *open = &hit->stack->begins[depth];

		if (!open->span->is_call)
			continue;
		if (open->stack_pointer > hit->record->stack_pointer)
			break;
		left = open;
	}
	return left ? abandon_from(hit, left, BEGIN_OVERTAKEN) : 0;
}

static int take_entry(const struct hit *hit, const struct foreign_role *role)
{
	struct open_begin *restart = &hit->stack->restart;
	int err;

	if (restart->span == role->span && !distance(hit, restart)) {
		restart->span = NULL;
		return 0;
	}
	err = hit->pairing->has_fibres ? leave_other_fibres(hit, role->span) : 0;
	err = err ?: abandon_left_calls(hit);
	return err ?: open_span(hit, role, 0);
}

static int take_exit(const struct hit *hit, const struct foreign_role *role, enum exit_kind kind)
{
	uint64_t here = hit->record->stack_pointer;
	uintptr_t begin = begin_at(hit, role->span, here);
	const struct open_begin *open;
	int err;

	if (kind == EXIT_RESTART) {
		hit->stack->restart =
			(struct open_begin){ .span = role->span, .stack_pointer = here };
		return 0;
	}
	if (begin && begin != hit->thread->batch.header.tid)
		return take_stray(hit, role, hit->payload);
	open = open_here(hit, role->span);
	if (open)
		return close_span(hit, open, role->site, hit->payload);
	/* Below a frame that is still there, it was no exit, but a jump within the function. */
	open = nearest_open(hit, role->span, NULL);
	if (open && open->stack_pointer > here && distance(hit, open) < FIBRE_APART_BYTES)
		return 0;
	err = abandon_left_calls(hit);
	if (!err && nearest_open(hit, role->span, NULL))
		err = add_context(hit, CONTEXT_LONE_END);
	return err ?: add_event(hit, role->site, hit->payload);
}

static int take_call(const struct hit *hit, const struct foreign_site *site)
{
	if (!site->exit)
		return take_entry(hit, site->roles);
	return call_hit_counts(site, hit->record) ? take_exit(hit, site->roles, site->exit->kind)
						  : 0;
}

/* Its top bit keeps it apart from the ids of the producer and of other collectors. */
static uint64_t id_of(const struct foreign_span *span, uint64_t key)
{
	const uint64_t parts[] = { hash_bytes(span->name, strlen(span->name)), key };

	return hash_bytes(parts, sizeof(parts)) | 1ULL << 63;
}

static int take_keyed(const struct hit *hit, const struct foreign_site *site,
		      const struct foreign_role *role)
{
	uint8_t payload[ASYNC_HEAD_MAX_BYTES + PAYLOAD_MAX_BYTES], *out;
	uint32_t steps = ASYNC_BEGIN | ASYNC_AS_CHILD | ASYNC_STATELESS;
	uint64_t key = 0;
	bool known = foreign_key(site, role, hit->record, &key);

	/* Its begin stays open, and so counts as incomplete. */
	if (role->kind == ROLE_END && !known)
		return 0;
	/* A declared span ends at the first of its ends, and the others mean nothing. */
	if (role->kind == ROLE_END)
		steps = ASYNC_END | (role->span->by_suffix ? 0 : ASYNC_IF_OPEN);
	out = known ? async_head_put(payload, id_of(role->span, key), steps, 0)
		    : async_head_put(payload, UINT64_MAX, steps | ASYNC_ABANDON, 0);
	if (!hit->coder->sites.no_fields)
		out = mempcpy(out, hit->payload.pos, bytes_left(&hit->payload));
	return add_event(hit, role->site, bytes_of(payload, (size_t)(out - payload)));
}

static int take_role(const struct hit *hit, const struct foreign_role *role)
{
	struct open_begin *open;

	switch (role->kind) {
	case ROLE_END:
		return take_end(hit, role);
	case ROLE_STATE:
		return take_state(hit, role);
	case ROLE_CONFIRM:
		open = nearest_open(hit, role->span, NULL);
		if (open)
			open->confirmed = true;
		return 0;
	case ROLE_BEGIN:
		return take_begin(hit, role);
	default:
		return add_event(hit, role->site, hit->payload);
	}
}

static struct begin_stack *stack_of(struct thread_stream *thread)
{
	struct begin_stack *stack = thread->data[RING_USDT];

	if (!stack)
		stack = thread->data[RING_USDT] = calloc(1, sizeof(*stack));
	if (stack && stack->nr_breaks != thread->nr_breaks) {
		stack->nr_breaks = thread->nr_breaks;
		stack->depth = 0;
		stack->guessed = stack->stood_in = stack->restart.span = NULL;
	}
	return stack;
}

int pairing_take_hit(struct pairing *pairing, struct transcoder *coder,
		     struct thread_stream *thread, const struct foreign_site *site,
		     const struct ring_usdt *record)
{
	const __u64 *values = (const void *)(record + 1);
	struct hit hit = { .pairing = pairing, .coder = coder, .thread = thread, .record = record };
	uint8_t payload[PAYLOAD_MAX_BYTES];
	int err = 0;

	/* A begin that was lost may have taken the place of any. */
	if (pairing->losses_seen != coder->lost_events + coder->lost_some) {
		pairing->losses_seen = coder->lost_events + coder->lost_some;
		map_release(&pairing->begins);
	}
	hit.payload.pos = hit.first.pos = payload;
	hit.payload.end = foreign_payload(payload, site, record, &hit.first.end);
	hit.is_null = !site->nr_fields || (!values[0] && !(record->outcomes[0] & USDT_FAULT));
	for (uint32_t i = 0; !err && i < site->nr_roles; i++) {
		hit.stack = stack_of(thread);
		if (!hit.stack)
			return -ENOMEM;
		if (record->reading.header.ns < site->roles[i].span->on_from_ns ||
		    site->roles[i].span == hit.stack->stood_in)
			continue;
		if (site->roles[i].span->key)
			err = take_keyed(&hit, site, &site->roles[i]);
		else if (site->roles[i].span->is_call)
			err = take_call(&hit, site);
		else
			err = take_role(&hit, &site->roles[i]);
	}
	return err;
}

/* The depth of its outermost open instance, or that of the stack if it has none. */
static size_t depth_of(const struct begin_stack *stack, const struct foreign_span *span)
{
	size_t depth = 0;

	while (depth < stack->depth && stack->begins[depth].span != span)
		depth++;
	return depth;
}

static int add_stand_in_event(struct transcoder *coder, struct thread_stream *thread,
			      struct known_site *site, uint64_t ns, struct bytes payload)
{
	int number = site_number(site, coder->sink);

	return number < 0 ? number
			  : batch_add(&thread->batch, coder->sink, (uint32_t)number, ns,
				      payload.pos, bytes_left(&payload));
}

int pairing_begin_stand_in(struct transcoder *coder, struct thread_stream *thread,
			   struct foreign_span *span, uint64_t ns, struct bytes payload)
{
	struct begin_stack *stack = stack_of(thread);

	if (!stack || abandon(coder, thread, depth_of(stack, span), ns) ||
	    array_reserve(stack->begins, stack->capacity, stack->depth + 1))
		return -ENOMEM;
	stack->begins[stack->depth++] =
		(struct open_begin){ .span = span, .site = span->stand_in_sites[0] };
	stack->stood_in = span;
	return add_stand_in_event(coder, thread, span->stand_in_sites[0], ns, payload);
}

bool pairing_hand_over(struct thread_stream *thread, const struct foreign_span *span)
{
	struct begin_stack *stack = stack_of(thread);

	if (!stack || depth_of(stack, span) == stack->depth)
		return false;
	stack->stood_in = span;
	return true;
}

int pairing_end_stand_in(struct transcoder *coder, struct thread_stream *thread,
			 const struct foreign_span *span, uint64_t ns, bool complete)
{
	struct begin_stack *stack = stack_of(thread);
	size_t depth = stack ? depth_of(stack, span) : 0;

	if (!stack || abandon(coder, thread, depth + complete, ns))
		return -ENOMEM;
	stack->stood_in = NULL;
	if (depth == stack->depth)
		return 0;
	stack->depth--;
	return add_stand_in_event(coder, thread, span->stand_in_sites[1], ns, bytes_of(NULL, 0));
}

static bool will_get_no_end(const struct begin_stack *stack, const struct foreign_span *span)
{
	return span_is_off(span) && span != stack->stood_in;
}

int pairing_abandon_off(struct pairing *pairing, struct transcoder *coder)
{
	int err = 0;

	/* Their ends will not be seen, and other begins may come in their places. */
	map_release(&pairing->begins);
	map_for_each(&coder->threads, slot) {
		struct thread_stream *thread = slot->value;
		const struct begin_stack *stack = stack_of(thread);
		size_t depth = 0;

		while (stack && depth < stack->depth &&
		       !will_get_no_end(stack, stack->begins[depth].span))
			depth++;
		if (err || !stack || depth == stack->depth)
			continue;
		thread_mark_dirty(coder, thread);
		err = abandon(coder, thread, depth, 0);
	}
	return err;
}

int pairing_check_ends(struct transcoder *coder, struct foreign_span *span)
{
	return warn_of_lone_ends(coder, span, FEW_LONE_ENDS);
}

void pairing_free_thread(void *data)
{
	free(((struct begin_stack *)data)->begins);
	free(data);
}

void pairing_release(struct pairing *pairing)
{
	map_release(&pairing->begins);
}
