// SPDX-License-Identifier: BSD-2-Clause
/* The memory of a thread's open spans, and what they gather while they are open. */
#include "spans/stack.h"

#include <stdlib.h>

#include "base/off_cpu.h"

/* The most that one span keeps of its fields, those added late included. */
#define SPAN_MAX_FIELD_BYTES (32 * KIB)

bool span_stack_grow(struct span_stack *stack, size_t *used_bytes)
{
	size_t before = stack->capacity;

	if (stack->depth == SPANS_MAX_DEPTH || *used_bytes > SPANS_MAX_BYTES ||
	    array_reserve(stack->path, stack->path_capacity, max_u64(2 * before, 4)) ||
	    array_reserve(stack->spans, stack->capacity, before + 1))
		return false;
	*used_bytes += (stack->capacity - before) * sizeof(struct span);
	return true;
}

void span_stack_release(struct span_stack *stack, size_t *used_bytes)
{
	*used_bytes -= stack->capacity * sizeof(struct span) + stack->fields.capacity;
	free(stack->spans);
	free(stack->path);
	buffer_release(&stack->fields);
}

/* Returns where @bytes more go, or NULL after marking the span as cut. */
static inline uint8_t *field_room(struct span *span, struct buffer *fields, size_t bytes,
				  size_t *used_bytes)
{
	size_t before = fields->capacity;
	uint8_t *out = NULL;

	if (fields->size - span->fields_at + bytes <= SPAN_MAX_FIELD_BYTES &&
	    (fields->size + bytes < before || *used_bytes < SPANS_MAX_BYTES))
		out = buffer_room(fields, bytes);
	if (!out)
		span->flags |= TRACER_EVENT_CUT;
	*used_bytes += fields->capacity - before;
	return out;
}

void span_keep_fields(struct span *span, struct buffer *fields, const struct site *site,
		      const struct bytes *payload, size_t *used_bytes)
{
	size_t size = bytes_left(payload);
	uint8_t *out = field_room(span, fields, 2 * VARINT_MAX_BYTES + size, used_bytes);

	if (!out)
		return;
	out = blob_put(varint_put(out, site->public.id), payload->pos, size);
	fields->size = (size_t)(out - fields->data);
}

void span_copy_fields(struct span *span, struct buffer *fields, struct bytes kept,
		      size_t *used_bytes)
{
	size_t size = bytes_left(&kept);
	uint8_t *out = size ? field_room(span, fields, size, used_bytes) : NULL;

	if (!out)
		return;
	memcpy(out, kept.pos, size);
	fields->size += size;
}

void span_add_off_cpu(struct span *span, const struct tracer_off_cpu *more)
{
	if (span->left_cpu)
		off_cpu_add(&span->off_cpu, more);
	else
		span->off_cpu = *more;
	span->left_cpu = true;
}

void span_add_tally(struct span *span, const struct tally *more)
{
	if (span->has_tally)
		tally_add(&span->tally, more);
	else
		span->tally = *more;
	span->has_tally = true;
}
