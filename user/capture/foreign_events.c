// SPDX-License-Identifier: BSD-2-Clause
/*
 * From hits of foreign probes to begins and ends that pair up.
 *
 * A program that fails with longjmp() or an exception skips its end probes, and the next begin then
 * looks like recursion. The stack pointer tells the two apart: recursion goes deeper. That is only
 * a guess, since an interpreter nests without using the stack and a probe may sit in a helper, so
 * it is given up for a span as soon as its events contradict it. A wrong guess leaves a span
 * incomplete.
 */
#include "capture/capture.h"

/* As deep as a cursor goes. */
#define MAX_DEPTH 1024
/* Each thread may have been in a few spans at the attach. */
#define EXPECTED_LONE_ENDS 64
/* More ends without a begin are worth a warning: at once, and when the trace ends. */
#define MANY_LONE_ENDS 100
#define FEW_LONE_ENDS 5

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

static int abandon_from(const struct hit *hit, const struct foreign_frame *frame)
{
	return abandon(hit->coder, hit->track, (size_t)(frame - hit->track->foreign.frames),
		       hit->record->sample.header.ns);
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
	return add_event(hit, role->site, hit->payload) ?: add_sample(hit, role->span, role->site);
}

static int close_span(const struct hit *hit, const struct foreign_frame *frame,
		      struct known_site *site, struct bytes payload)
{
	int err = abandon_from(hit, frame->confirmed ? frame + 1 : frame);

	if (err || !frame->confirmed)
		return err;
	hit->track->foreign.depth--;
	return add_sample(hit, frame->span, site) ?: add_event(hit, site, payload);
}

static bool was_left(const struct hit *hit, const struct foreign_frame *frame)
{
	if (frame->stack_pointer == hit->record->stack_pointer)
		return frame->index == hit->record->sample.site;
	return frame->stack_pointer < hit->record->stack_pointer;
}

static int take_begin(const struct hit *hit, const struct foreign_role *role)
{
	struct foreign_span *span = role->span;
	struct foreign_frame *frame = span->nests_in_place ? NULL : open_frame(hit, span, NULL);
	struct foreign_frame *left = NULL;
	int err = 0;

	for (; frame && was_left(hit, frame); frame = open_frame(hit, span, frame))
		left = frame;
	if (left) {
		hit->track->foreign.guessed = span;
		if (frame)
			frame->in_doubt = true;
		err = abandon_from(hit, left);
	}
	return err ?: open_span(hit, role, span->named ? key_of(hit) : 0);
}

static struct foreign_frame *frame_of_end(const struct hit *hit, struct foreign_span *span)
{
	struct foreign_frame *nearest = open_frame(hit, span, NULL), *frame = nearest;
	uint64_t here = hit->record->stack_pointer;

	if (span->named) {
		for (uint64_t key = key_of(hit); frame && frame->key != key;)
			frame = open_frame(hit, span, frame);
		return frame;
	}
	if (!nearest || span->ends_elsewhere)
		return nearest;
	while (frame && frame->stack_pointer < here)
		frame = open_frame(hit, span, frame);
	if (frame && frame->stack_pointer == here)
		return frame;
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
	struct foreign_frame *frame = frame_of_end(hit, span);
	struct bytes payload = hit->payload;

	if (span->named)
		payload.pos = hit->first.end;
	if (frame && (!frame->in_doubt || frame->stack_pointer == hit->record->stack_pointer))
		return close_span(hit, frame, role->site, payload);
	/* It may belong to a begin that was given up, and then so may the ends that follow. */
	span->nests_in_place |= frame || hit->track->foreign.guessed == span;
	if (frame) {
		for (struct foreign_frame *outer; (outer = open_frame(hit, span, frame));)
			frame = outer;
		return abandon_from(hit, frame);
	}
	if (span->hint ||
	    (span->by_suffix && ++hit->track->foreign.nr_lone_ends > EXPECTED_LONE_ENDS))
		span->nr_lone_ends++;
	if (warn_of_lone_ends(hit->coder, span, MANY_LONE_ENDS))
		return -ENOMEM;
	/* A declared span ends at the first of its ends, and the others mean nothing. */
	return span->by_suffix && !span->named ? add_event(hit, role->site, payload) : 0;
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
