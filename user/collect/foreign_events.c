// SPDX-License-Identifier: BSD-2-Clause
/*
 * From hits of foreign probes to begins and ends that pair up.
 *
 * A program that fails with longjmp() or an exception skips its end probes, and the next begin then
 * looks like recursion. The stack pointer tells the two apart: recursion goes deeper. That is only
 * a guess, since an interpreter nests without using the stack and a probe may sit in a helper, so
 * it is given up for a span as soon as its events contradict it. A wrong guess leaves a span
 * incomplete.
 *
 * Fibres have a stack each, so an end at the stack pointer of a begin that was given up, or that
 * another thread saw, is a stray: it must not close the span that happens to be open.
 */
#include "capture/transcode.h"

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

struct hit {
	struct transcoder *coder;
	struct track *track;
	const struct ring_usdt *record;
	bool is_null; /* its first value */
	struct bytes payload;
	struct bytes first;
};

static int add_event(const struct hit *hit, struct known_site *site, struct bytes payload)
{
	int number = site_number(hit->coder, site);

	if (number < 0)
		return number;
	return batch_add(&hit->track->batch, hit->coder->sink, (uint32_t)number,
			 hit->record->sample.header.ns, payload.pos,
			 site->keeps_payload ? bytes_left(&payload) : 0);
}

static int add_sample(const struct hit *hit, const struct foreign_span *span,
		      struct known_site *site)
{
	return span->counted ? track_add_sample(hit->coder, hit->track, site, &hit->record->sample)
			     : 0;
}

/* Gives up the spans from @depth inwards. */
static int abandon(struct transcoder *coder, struct track *track, size_t depth, uint64_t ns)
{
	struct foreign_stack *stack = &track->foreign;
	int err = 0;

	while (!err && stack->depth > depth) {
		uint8_t payload[VARINT_MAX_BYTES];
		uint8_t *end = varint_put(payload, stack->frames[--stack->depth].site->number);

		err = batch_add(&track->batch, coder->sink, EVENT_ABANDON, ns, payload,
				(size_t)(end - payload));
	}
	return err;
}

static uint64_t distance(const struct hit *hit, const struct foreign_frame *frame)
{
	uint64_t here = hit->record->stack_pointer;

	return max_u64(here, frame->stack_pointer) - min_u64(here, frame->stack_pointer);
}

static uint64_t place_key(const struct hit *hit, const struct foreign_span *span, uint64_t address)
{
	const uint64_t parts[] = { hit->track->batch.header.pid, (uintptr_t)span, address };

	return hash_bytes(parts, sizeof(parts));
}

/* It is odd, as no stack pointer is. */
static uint64_t zone_of(uint64_t address)
{
	return address | (ZONE_BYTES - 1);
}

static uintptr_t begin_at(const struct hit *hit, const struct foreign_span *span, uint64_t address)
{
	return (uintptr_t)map_get(&hit->coder->foreign->begins, place_key(hit, span, address));
}

/* A @state of 0 forgets it. So does a lack of memory, which only costs evidence. */
static void note_begin(const struct hit *hit, const struct foreign_span *span, uint64_t address,
		       uintptr_t state)
{
	const uint64_t keys[] = { place_key(hit, span, address),
				  place_key(hit, span, zone_of(address)) };
	struct map *begins = &hit->coder->foreign->begins;

	if (begins->size >= MAX_BEGINS)
		map_release(begins);
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (state)
			(void)map_put(begins, keys[i], (void *)state);
		else
			map_remove(begins, keys[i]);
}

static int abandon_from(const struct hit *hit, const struct foreign_frame *frame,
			enum begin_state state)
{
	const struct foreign_stack *stack = &hit->track->foreign;

	for (const struct foreign_frame *each = frame; each < stack->frames + stack->depth; each++)
		if (begin_at(hit, each->span, each->stack_pointer) == hit->track->batch.header.tid)
			note_begin(hit, each->span, each->stack_pointer,
				   distance(hit, each) < SAME_STACK_BYTES ? 0 : state);
	return abandon(hit->coder, hit->track, (size_t)(frame - hit->track->foreign.frames),
		       hit->record->sample.header.ns);
}

static int add_context(const struct hit *hit, enum context_kind kind)
{
	const uint8_t payload[] = { kind, 0 };

	return batch_add(&hit->track->batch, hit->coder->sink, EVENT_CONTEXT,
			 hit->record->sample.header.ns, payload, sizeof(payload));
}

/* The nearest open instance of @span outside @inner, which may be NULL. */
static struct foreign_frame *open_frame(const struct hit *hit, const struct foreign_span *span,
					const struct foreign_frame *inner)
{
	const struct foreign_stack *stack = &hit->track->foreign;

	for (size_t depth = inner ? (size_t)(inner - stack->frames) : stack->depth; depth--;)
		if (stack->frames[depth].span == span)
			return &stack->frames[depth];
	return NULL;
}

static uint64_t key_of(const struct hit *hit)
{
	return hash_bytes(hit->first.pos, bytes_left(&hit->first));
}

static int open_span(const struct hit *hit, const struct foreign_role *role, uint64_t key)
{
	struct foreign_stack *stack = &hit->track->foreign;

	if (stack->depth == MAX_DEPTH)
		return track_lose(hit->coder, hit->track, TRACER_LOSS_LIMIT, 1, 0);
	if (array_reserve(stack->frames, stack->capacity, stack->depth + 1))
		return -ENOMEM;
	if (!stack->depth)
		hit->coder->foreign->budget->groups[role->span->group].outermost = true;
	stack->frames[stack->depth++] = (struct foreign_frame){
		.span = role->span,
		.site = role->site,
		.stack_pointer = hit->record->stack_pointer,
		.key = key,
		.index = hit->record->sample.site,
		.confirmed = !role->span->needs_confirm,
	};
	role->span->nr_begins++;
	note_begin(hit, role->span, hit->record->stack_pointer, hit->track->batch.header.tid);
	return add_event(hit, role->site, hit->payload) ?: add_sample(hit, role->span, role->site);
}

/* Whether the spans inside @frame could all be in its stack, as longjmp() leaves them. */
static bool descend_from(const struct foreign_stack *stack, const struct foreign_frame *frame)
{
	for (; frame + 1 < stack->frames + stack->depth; frame++)
		if (frame[1].stack_pointer >= frame->stack_pointer + SAME_STACK_BYTES ||
		    frame[1].stack_pointer + FIBRE_APART_BYTES <= frame->stack_pointer)
			return false;
	return true;
}

static int close_span(const struct hit *hit, const struct foreign_frame *frame,
		      struct known_site *site, struct bytes payload)
{
	/* A state's probe fires at any depth, so it says nothing about stacks. */
	bool shared = !distance(hit, frame) && !descend_from(&hit->track->foreign, frame);
	int err = abandon_from(hit, frame->confirmed ? frame + 1 : frame, BEGIN_CROSSED);

	if (!err && frame->confirmed && shared)
		err = add_context(hit, CONTEXT_SHARED);
	if (err || !frame->confirmed)
		return err;
	note_begin(hit, frame->span, frame->stack_pointer, 0);
	hit->track->foreign.depth--;
	return add_sample(hit, frame->span, site) ?: add_event(hit, site, payload);
}

static bool was_left(const struct hit *hit, const struct foreign_frame *frame)
{
	if (frame->stack_pointer == hit->record->stack_pointer)
		return frame->index == hit->record->sample.site;
	return frame->stack_pointer < hit->record->stack_pointer;
}

/* Once a span is known to be suspended at times, what seems to begin inside it needs more proof. */
static int leave_other_fibres(const struct hit *hit, const struct foreign_span *span)
{
	const struct foreign_stack *stack = &hit->track->foreign;

	for (size_t depth = 0; depth < stack->depth; depth++) {
		const struct foreign_frame *frame = &stack->frames[depth];
		uint64_t apart = frame->span == span ? SAME_STACK_BYTES : FIBRE_APART_BYTES;

		if (frame->span->crosses && (was_left(hit, frame) || distance(hit, frame) >= apart))
			return abandon_from(hit, frame, BEGIN_CROSSED);
	}
	return 0;
}

static int take_begin(const struct hit *hit, const struct foreign_role *role)
{
	struct foreign_span *span = role->span;
	int err = hit->coder->foreign->has_fibres ? leave_other_fibres(hit, span) : 0;
	struct foreign_frame *frame = span->nests_in_place ? NULL : open_frame(hit, span, NULL);
	struct foreign_frame *left = NULL;

	for (; frame && was_left(hit, frame); frame = open_frame(hit, span, frame))
		left = frame;
	if (!err && left) {
		span->ends_afar |= left->passed_by && !distance(hit, left);
		hit->track->foreign.guessed = span;
		if (frame)
			frame->in_doubt = true;
		err = abandon_from(hit, left, BEGIN_OVERTAKEN);
	}
	return err ?: open_span(hit, role, span->named ? key_of(hit) : 0);
}

/* The open instance of @span that began at this very stack pointer, or NULL. */
static struct foreign_frame *frame_here(const struct hit *hit, const struct foreign_span *span)
{
	struct foreign_frame *frame = open_frame(hit, span, NULL);

	while (frame && distance(hit, frame))
		frame = open_frame(hit, span, frame);
	return frame;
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
	const struct foreign_frame *nearest = open_frame(hit, span, NULL);
	uintptr_t begin = begin_at(hit, span, hit->record->stack_pointer);
	bool in_place = !span->ends_elsewhere;

	if (begin == hit->track->batch.header.tid || (span->named && span->nests_in_place))
		return false;
	/* What overtook it and has ended may have been a signal handler on another stack. */
	if (begin == BEGIN_OVERTAKEN && !span->crosses)
		return nearest && !nearest->in_doubt && distance(hit, nearest) >= SAME_STACK_BYTES;
	if (begin && (in_place || span->crosses))
		return true;
	if (frame_here(hit, span))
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
	role->span->crosses = hit->coder->foreign->has_fibres = true;
	note_begin(hit, role->span, hit->record->stack_pointer, 0);
	return add_context(hit, CONTEXT_STRAY_END) ?: add_event(hit, role->site, payload);
}

/* Whether this is more likely the end of a fibre's span from before the trace than @frame's. */
static bool passes_by(const struct hit *hit, const struct foreign_frame *frame)
{
	const struct foreign_span *span = frame->span;

	if (!span->by_suffix || span->ends_afar || distance(hit, frame) < FIBRE_APART_BYTES)
		return false;
	/* alloca() can only take an end down. */
	return span->ends_in_place || hit->record->stack_pointer > frame->stack_pointer;
}

static struct foreign_frame *frame_of_end(const struct hit *hit, struct foreign_span *span)
{
	struct foreign_frame *nearest = open_frame(hit, span, NULL), *frame = nearest;

	if (span->named) {
		for (uint64_t key = key_of(hit); frame && frame->key != key;)
			frame = open_frame(hit, span, frame);
		return frame;
	}
	if (!nearest)
		return NULL;
	frame = span->ends_elsewhere && !span->crosses ? NULL : frame_here(hit, span);
	if (frame) {
		span->ends_in_place = true;
		return frame;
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
	struct foreign_frame *frame;

	if (span->named)
		payload.pos = hit->first.end;
	if (is_stray(hit, span))
		return take_stray(hit, role, payload);
	frame = frame_of_end(hit, span);
	if (frame && (!frame->in_doubt || frame->stack_pointer == hit->record->stack_pointer))
		return close_span(hit, frame, role->site, payload);
	/* It may belong to a begin that was given up, and then so may the ends that follow. */
	span->nests_in_place |= frame || hit->track->foreign.guessed == span;
	if (frame) {
		for (struct foreign_frame *outer; (outer = open_frame(hit, span, frame));)
			frame = outer;
		return abandon_from(hit, frame, BEGIN_OVERTAKEN);
	}
	if (span->hint ||
	    (span->by_suffix && ++hit->track->foreign.nr_lone_ends > EXPECTED_LONE_ENDS))
		span->nr_lone_ends++;
	if (warn_of_lone_ends(hit->coder, span, MANY_LONE_ENDS))
		return -ENOMEM;
	/* A declared span ends at the first of its ends, and the others mean nothing. */
	if (!span->by_suffix || span->named)
		return 0;
	return (open_frame(hit, span, NULL) ? add_context(hit, CONTEXT_LONE_END) : 0)
		       ?: add_event(hit, role->site, payload);
}

static int take_state(const struct hit *hit, const struct foreign_role *role)
{
	struct foreign_frame *frame = open_frame(hit, role->span, NULL);
	uint64_t key = hit->coder->no_fields || hit->is_null ? 0 : key_of(hit);
	int err = 0;

	if (frame && !hit->is_null && frame->key == key) {
		frame->confirmed = true;
		return 0;
	}
	if (frame)
		err = close_span(hit, frame, role->end_site, bytes_of(NULL, 0));
	return err || hit->is_null ? err : open_span(hit, role, key);
}

static int take_role(const struct hit *hit, const struct foreign_role *role)
{
	struct foreign_frame *frame;

	switch (role->kind) {
	case ROLE_END:
		return take_end(hit, role);
	case ROLE_STATE:
		return take_state(hit, role);
	case ROLE_CONFIRM:
		frame = open_frame(hit, role->span, NULL);
		if (frame)
			frame->confirmed = true;
		return 0;
	case ROLE_BEGIN:
		return take_begin(hit, role);
	default:
		return add_event(hit, role->site, hit->payload);
	}
}

int transcode_usdt(struct transcoder *coder, struct track *track, const struct ring_usdt *record)
{
	const struct foreign_site *site = &coder->foreign->sites[record->sample.site];
	const __u64 *values = (const void *)(record + 1);
	struct hit hit = { .coder = coder, .track = track, .record = record };
	uint8_t payload[PAYLOAD_MAX_BYTES];
	int err = 0;

	/* A begin that was lost may have taken the place of any. */
	if (coder->foreign->losses_seen != coder->lost_events + coder->lost_some) {
		coder->foreign->losses_seen = coder->lost_events + coder->lost_some;
		map_release(&coder->foreign->begins);
	}
	hit.payload.pos = hit.first.pos = payload;
	hit.payload.end = foreign_payload(payload, &site->spec, record, &hit.first.end);
	hit.is_null = !site->spec.nr_values || (!values[0] && !(record->outcomes[0] & USDT_FAULT));
	for (uint32_t i = 0; !err && i < site->nr_roles; i++)
		if (!site->roles[i].span->off)
			err = take_role(&hit, &site->roles[i]);
	return err;
}

int foreign_stop_group(struct transcoder *coder, int group)
{
	int err = 0;

	map_for_each(&coder->foreign->spans, slot) {
		struct foreign_span *span = slot->value;

		span->off |= span->groups >> group & 1;
	}
	map_for_each(&coder->tracks, slot) {
		struct track *track = slot->value;
		size_t depth = 0;

		while (depth < track->foreign.depth && !track->foreign.frames[depth].span->off)
			depth++;
		if (err || depth == track->foreign.depth)
			continue;
		track_mark_dirty(coder, track);
		err = abandon(coder, track, depth, 0);
	}
	return err;
}

int foreign_check_ends(struct transcoder *coder)
{
	int err = 0;

	map_for_each(&coder->foreign->spans, slot)
		err = err ?: warn_of_lone_ends(coder, slot->value, FEW_LONE_ENDS);
	return err;
}
