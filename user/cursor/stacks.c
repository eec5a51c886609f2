// SPDX-License-Identifier: BSD-2-Clause
/* Reading a stack's definitions, none of which is trusted, and writing it out as text. */
#include "cursor/stacks.h"

#include <stdlib.h>

#include "base/frame_slot.h"
#include "base/util.h"
#include "stacktree/frame_text.h"
#include "symbols/names/later.h"

#define TEXT_BYTES 4096

struct read_stack {
	struct tracer_stack stack;
	const struct tracer_frame *pointers[STACK_MAX_FRAMES];
	struct tracer_frame frames[STACK_MAX_FRAMES];
	struct tracer_binary binaries[STACK_MAX_FRAMES];
	char text[TEXT_BYTES];
};

struct read_frame {
	uint64_t nr_dropped; /* by the table, into which these point */
	struct tracer_frame frame;
	struct tracer_binary binary;
};

struct stack_room {
	struct read_stack kernel;
	struct read_stack user;
	struct read_frame recent[FRAME_SLOTS];
};

static const struct tracer_stack lost = { .flags = TRACER_STACK_LOST };

int stack_reader_use_debug_files(struct stack_reader *reader,
				 const struct tracer_debug_files *given,
				 const struct notifier *notifier, struct tracer_error *error)
{
	struct tracer_debug_files opts;

	return opts_copy(&opts, sizeof(opts), given, error)
		       ?: later_names_new(&reader->later_names, &opts, notifier, error);
}

static bool make_room(struct stack_reader *reader)
{
	if (!reader->room)
		reader->room = calloc(1, sizeof(*reader->room));
	return reader->room;
}

static const char *text_get(struct bytes *in)
{
	struct bytes text = blob_get(in);

	if (!bytes_left(&text))
		return NULL;
	in->bad |= text.end[-1] != '\0';
	return *text.pos ? (const char *)text.pos : NULL;
}

static bool binary_get(struct bytes in, struct tracer_binary *binary)
{
	struct bytes build_id;

	binary->path = text_get(&in) ?: "";
	build_id = blob_get(&in);
	binary->build_id = build_id.pos;
	binary->build_id_bytes = (uint32_t)bytes_left(&build_id);
	return !in.bad;
}

static bool frame_decode(const struct stack_table *table, uint64_t number,
			 struct tracer_frame *frame, struct tracer_binary *room)
{
	struct bytes in = stack_table_get(table, RECORD_FRAME, number);
	uint64_t binary = varint_get(&in), kind;

	frame->id = number;
	frame->binary = binary ? room : NULL;
	frame->address = varint_get(&in);
	kind = varint_get(&in);
	frame->kind =
		kind <= TRACER_FRAME_JIT ? (enum tracer_frame_kind)kind : TRACER_FRAME_UNKNOWN;
	frame->flags = (uint32_t)varint_get(&in);
	frame->name = text_get(&in);
	frame->file = text_get(&in);
	frame->line = (uint32_t)varint_get(&in);
	frame->offset = bytes_left(&in) ? (uint32_t)varint_get(&in) : 0;
	return !in.bad &&
	       (!binary || binary_get(stack_table_get(table, RECORD_BINARY, binary), room));
}

static bool frame_get(const struct stack_reader *reader, uint64_t number,
		      struct tracer_frame *frame, struct tracer_binary *room)
{
	struct read_frame *recent = &reader->room->recent[frame_slot(number)];

	if (!number || recent->frame.id != number ||
	    recent->nr_dropped != reader->table.nr_dropped) {
		recent->nr_dropped = reader->table.nr_dropped;
		if (!frame_decode(&reader->table, number, &recent->frame, &recent->binary)) {
			recent->frame.id = 0;
			return false;
		}
	}
	*frame = recent->frame;
	*room = recent->binary;
	frame->binary = frame->binary ? room : NULL;
	return true;
}

static const struct tracer_stack *stack_get(const struct stack_reader *reader, uint64_t number,
					    struct read_stack *room)
{
	const struct stack_table *table = &reader->table;
	struct bytes in = stack_table_get(table, RECORD_STACK, number);
	uint32_t flags = (uint32_t)varint_get(&in) & ~(uint32_t)TRACER_STACK_LOST;
	uint64_t count = varint_get(&in), size = 0;

	if (number == STACK_NONE)
		return NULL;
	if (!room || in.bad || count > STACK_MAX_FRAMES)
		return &lost;
	for (uint64_t i = 0; i < count; i++) {
		struct tracer_frame *frame = &room->frames[size];

		if (!frame_get(reader, varint_get(&in), frame, &room->binaries[i]))
			return &lost;
		size += reader->later_names
				? later_names_resolve(reader->later_names, frame,
						      STACK_MAX_FRAMES - size - (count - i - 1))
				: 1;
	}
	for (uint64_t i = 0; i < size; i++)
		room->pointers[i] = &room->frames[i];
	room->stack = (struct tracer_stack){ number, flags, (uint32_t)size, room->pointers,
					     bytes_left(&in) ? text_get(&in) : NULL };
	return in.bad ? &lost : &room->stack;
}

void stack_reader_get(struct stack_reader *reader, struct stack_numbers numbers,
		      const struct tracer_stack **kernel, const struct tracer_stack **user)
{
	bool has_room = make_room(reader);

	if (reader->later_names)
		later_names_trim(reader->later_names);
	*kernel = stack_get(reader, numbers.kernel, has_room ? &reader->room->kernel : NULL);
	*user = stack_get(reader, numbers.user, has_room ? &reader->room->user : NULL);
}

/* Returns the size of the line, which is written only if that is less than @size. */
static size_t frame_print(char *text, size_t size, const struct tracer_frame *frame)
{
	struct frame_text room;
	const char *name = frame_text(frame, &room);
	size_t length = (size_t)(strchrnul(name, '\n') - name);

	if (length + 1 < size)
		*(char *)mempcpy(text, name, length) = '\n';
	return length + 1;
}

/* NULL if there are no frames. Sets @cut if the text stops short of the thread's entry point. */
static const char *stack_print(struct read_stack *room, const struct tracer_stack *stack, bool *cut)
{
	size_t size = 0;

	*cut = stack && stack->flags & TRACER_STACK_CUT;
	for (uint32_t i = 0; stack && i < stack->nr_frames; i++) {
		size_t line = frame_print(room->text + size, TEXT_BYTES - size, stack->frames[i]);

		if (size + line >= TEXT_BYTES) {
			*cut = true;
			break;
		}
		size += line;
	}
	if (!size)
		return NULL;
	room->text[size - 1] = '\0';
	return room->text;
}

void stack_reader_describe(struct stack_reader *reader, struct stack_numbers numbers,
			   struct tracer_sched *sched)
{
	bool kernel_cut;

	stack_reader_get(reader, numbers, &sched->kernel_frames, &sched->user_frames);
	if (!reader->room)
		return;
	sched->kernel_stack = stack_print(&reader->room->kernel, sched->kernel_frames, &kernel_cut);
	sched->user_stack =
		stack_print(&reader->room->user, sched->user_frames, &sched->user_stack_cut);
}

void stack_reader_catch_up(struct stack_reader *reader)
{
	const struct unread_stacks *unread = &reader->unread;

	if (unread->sched)
		stack_reader_describe(reader, unread->numbers, unread->sched);
	else if (unread->sample)
		stack_reader_get(reader, unread->numbers, &unread->sample->kernel_frames,
				 &unread->sample->user_frames);
	reader->unread = (struct unread_stacks){ 0 };
}

static const char *text_copy(struct read_stack *room, struct bytes text)
{
	size_t size = min_u64(bytes_left(&text), TEXT_BYTES - 1);

	*(char *)mempcpy(room->text, text.pos, size) = '\0';
	return size ? room->text : NULL;
}

void stack_reader_copy_text(struct stack_reader *reader, struct bytes in,
			    struct tracer_sched *sched)
{
	struct bytes kernel = blob_get(&in), user = blob_get(&in);

	sched->user_stack_cut = varint_get(&in) || bytes_left(&user) >= TEXT_BYTES;
	if (in.bad || !make_room(reader))
		return;
	sched->kernel_stack = text_copy(&reader->room->kernel, kernel);
	sched->user_stack = text_copy(&reader->room->user, user);
}

void stack_reader_release(struct stack_reader *reader)
{
	stack_table_release(&reader->table);
	later_names_free(reader->later_names);
	free(reader->room);
}
