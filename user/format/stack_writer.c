// SPDX-License-Identifier: BSD-2-Clause
/*
 * Interning binaries, frames and stacks. When the set is full it starts again from empty, and goes
 * on counting, so that what is still in use is defined anew and no number ever has two meanings.
 */
#include "format/stack_writer.h"

#include "base/util.h"

#define MAX_TEXT_BYTES 1024
#define MAX_BUILD_ID_BYTES 64
#define MAX_BODY_BYTES ((STACK_MAX_FRAMES + 4) * VARINT_MAX_BYTES + MAX_TEXT_BYTES)

_Static_assert(2 * MAX_TEXT_BYTES + 9 * VARINT_MAX_BYTES <= MAX_BODY_BYTES, "a frame fits");

static uint8_t *text_put(uint8_t *out, const char *text)
{
	size_t size = text ? strnlen(text, MAX_TEXT_BYTES - 1) : 0;

	if (!size)
		return varint_put(out, 0);
	out = mempcpy(varint_put(out, size + 1), text, size);
	*out = '\0';
	return out + 1;
}

/* The first byte of @key is the record's type. Returns the number, or 0 when out of memory. */
static uint64_t define(struct stack_writer *writer, const uint8_t *key, const uint8_t *end)
{
	size_t size = (size_t)(end - key), known = writer->defined.size;
	const struct interned *entry = intern_add(&writer->defined, key, size);
	uint8_t body[MAX_BODY_BYTES], *out;
	uint64_t number;

	if (!entry)
		return 0;
	number = STACK_FIRST_NUMBER + writer->nr_forgotten + entry->id;
	if (writer->defined.size == known)
		return number;
	out = mempcpy(varint_put(body, number), key + 1, size - 1);
	writer->defined_bytes += (size_t)(out - body) + DEFINITION_OVERHEAD_BYTES;
	return writer->sink->put(writer->sink, *key, body, (size_t)(out - body)) ? 0 : number;
}

static uint64_t define_binary(struct stack_writer *writer, const struct tracer_binary *binary)
{
	uint8_t key[MAX_BODY_BYTES], *out = text_put(varint_put(key, RECORD_BINARY), binary->path);

	out = blob_put(out, binary->build_id,
		       binary->build_id_bytes <= MAX_BUILD_ID_BYTES ? binary->build_id_bytes : 0);
	return define(writer, key, out);
}

static uint64_t define_frame(struct stack_writer *writer, const struct tracer_frame *frame)
{
	uint64_t binary = frame->binary ? define_binary(writer, frame->binary) : 0;
	uint8_t key[MAX_BODY_BYTES], *out = varint_put(key, RECORD_FRAME);

	if (frame->binary && !binary)
		return 0;
	out = varint_put(varint_put(out, binary), frame->address);
	out = varint_put(varint_put(out, frame->kind), frame->flags);
	out = text_put(text_put(out, frame->name), frame->file);
	out = varint_put(out, frame->line);
	return define(writer, key, frame->offset ? varint_put(out, frame->offset) : out);
}

static uint64_t number_of(struct stack_writer *writer, const struct tracer_frame *frame)
{
	struct known_frame *known = &writer->known[frame_slot(frame->id)];

	if (!frame->id)
		return define_frame(writer, frame);
	if (known->id != frame->id || known->number < STACK_FIRST_NUMBER + writer->nr_forgotten)
		*known = (struct known_frame){ frame->id, define_frame(writer, frame) };
	return known->number;
}

static uint64_t define_stack(struct stack_writer *writer, const struct tracer_stack *stack)
{
	uint32_t count = (uint32_t)min_u64(stack->nr_frames, STACK_MAX_FRAMES);
	uint8_t key[MAX_BODY_BYTES], *out = varint_put(key, RECORD_STACK);

	out = varint_put(out, stack->flags | (count < stack->nr_frames ? TRACER_STACK_CUT : 0));
	out = varint_put(out, count);
	for (uint32_t i = 0; i < count; i++) {
		uint64_t frame = number_of(writer, stack->frames[i]);

		if (!frame)
			return 0;
		out = varint_put(out, frame);
	}
	return define(writer, key, stack->advice ? text_put(out, stack->advice) : out);
}

uint64_t stack_writer_put(struct stack_writer *writer, const struct tracer_stack *stack)
{
	uint64_t number = define_stack(writer, stack);

	/* After a failure, the set may hold what the sink never got. */
	if (!number || writer->defined_bytes > DEFINITIONS_IN_USE_BYTES)
		stack_writer_release(writer);
	return number ?: STACK_LOST;
}

void stack_writer_release(struct stack_writer *writer)
{
	writer->nr_forgotten += writer->defined.size;
	writer->defined_bytes = 0;
	intern_release(&writer->defined);
}
