// SPDX-License-Identifier: BSD-2-Clause
/* Copies of frames and stacks, and a number for each function. */
#include "explain/code/sampled_stacks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "explain/code/kernel_work.h"
#include "stacktree/frame_text.h"

#define MAX_BYTES (32 * MIB)
#define OVERHEAD_BYTES 48 /* of malloc() and a map */
#define MAX_NAME_BYTES KIB

struct kept_frame {
	struct tracer_frame frame;
	struct tracer_binary binary;
	uint32_t function;
};

struct kept_stack {
	struct tracer_stack stack;
	const struct tracer_frame *frames[];
};

static const struct tracer_stack lost = { .flags = TRACER_STACK_LOST };
static const struct sampled_stack lost_sample = { .sample.user_frames = &lost };

/* Zeroed memory that @map owns, or NULL. */
static void *add(struct sampled_stacks *kept, struct store *store, struct map *map, uint64_t key,
		 size_t bytes)
{
	void *item = calloc(1, bytes);

	if (!item || map_put(map, key, item)) {
		free(item);
		store->out_of_memory = true;
		return NULL;
	}
	kept->bytes += bytes + OVERHEAD_BYTES;
	return item;
}

static const char *keep_text(struct sampled_stacks *kept, struct store *store, const char *text)
{
	size_t before = store->text_bytes;

	text = text ? store_text(store, text, strnlen(text, MAX_NAME_BYTES)) : NULL;
	kept->bytes += store->text_bytes - before;
	return text == store_stand_in ? NULL : text;
}

static uint32_t function_number(struct sampled_stacks *kept, struct store *store,
				enum tail_kernel_work work, const char *module, const char *name)
{
	const void *identity[] = { (void *)(uintptr_t)work, keep_text(kept, store, module),
				   keep_text(kept, store, name) };
	const struct interned *entry = intern_add(&kept->functions, identity, sizeof(identity));

	store->out_of_memory |= !entry;
	return entry ? entry->id : 0;
}

static const struct tracer_frame *keep_frame(struct sampled_stacks *kept, struct store *store,
					     const struct tracer_frame *frame)
{
	struct kept_frame *copy = map_get(&kept->frames, frame->id);
	struct frame_text room;

	if (copy)
		return &copy->frame;
	copy = add(kept, store, &kept->frames, frame->id, sizeof(*copy));
	if (!copy)
		return NULL;
	copy->frame = *frame;
	copy->frame.name = keep_text(kept, store, frame->name);
	copy->frame.file = keep_text(kept, store, frame->file);
	if (frame->binary) {
		copy->binary.path = keep_text(kept, store, frame->binary->path) ?: "";
		copy->frame.binary = &copy->binary;
	}
	copy->function = function_number(kept, store, TAIL_KERNEL_NONE, frame_module(frame),
					 frame_text(frame, &room));
	return &copy->frame;
}

static const struct tracer_stack *keep_stack(struct sampled_stacks *kept, struct store *store,
					     const struct tracer_stack *stack)
{
	struct kept_stack *copy;

	if (!stack || !stack->id)
		return stack ? &lost : NULL;
	copy = map_get(&kept->stacks, stack->id);
	if (copy)
		return &copy->stack;
	copy = add(kept, store, &kept->stacks, stack->id,
		   sizeof(*copy) + stack->nr_frames * sizeof(void *));
	if (!copy)
		return &lost;
	copy->stack = (struct tracer_stack){ .id = stack->id,
					     .flags = stack->flags,
					     .frames = copy->frames,
					     .advice = keep_text(kept, store, stack->advice) };
	for (uint32_t i = 0; i < stack->nr_frames; i++, copy->stack.nr_frames++) {
		copy->frames[i] = keep_frame(kept, store, stack->frames[i]);
		if (!copy->frames[i])
			break;
	}
	return &copy->stack;
}

static void number_functions(struct sampled_stacks *kept, struct store *store,
			     struct sampled_stack *stack)
{
	const struct tracer_stack *user = stack->sample.user_frames;
	const char *syscall = NULL;

	stack->work = kernel_work_of(&stack->sample, &syscall);
	if (stack->work == TAIL_KERNEL_SYSCALL)
		stack->syscall = syscall;
	if (stack->work)
		stack->functions[stack->nr_functions++] =
			function_number(kept, store, stack->work, NULL, stack->syscall);
	if (!user || stack->work == TAIL_KERNEL_INTERRUPTS || stack->work == TAIL_KERNEL_PROBES)
		return;
	for (uint32_t i = 0; i < user->nr_frames; i++)
		stack->functions[stack->nr_functions++] =
			((const struct kept_frame *)user->frames[i])->function;
}

static uint64_t stack_id(const struct tracer_stack *stack)
{
	return stack ? stack->id + 1 : 0;
}

const struct sampled_stack *sampled_stack_keep(struct sampled_stacks *kept, struct store *store,
					       const struct tracer_sample *sample)
{
	const uint64_t ids[] = { stack_id(sample->user_frames), stack_id(sample->kernel_frames),
				 sample->flags };
	uint64_t key = hash_bytes(ids, sizeof(ids));
	struct tracer_sample copy = { .flags = sample->flags };
	struct sampled_stack *stack;
	size_t nr_functions = 1;

	for (; (stack = map_get(&kept->samples, key)); key++)
		if (stack_id(stack->sample.user_frames) == ids[0] &&
		    stack_id(stack->sample.kernel_frames) == ids[1] &&
		    stack->sample.flags == ids[2])
			return stack;
	if (kept->bytes >= MAX_BYTES)
		return &lost_sample;
	copy.user_frames = keep_stack(kept, store, sample->user_frames);
	copy.kernel_frames = keep_stack(kept, store, sample->kernel_frames);
	if (copy.user_frames)
		nr_functions += copy.user_frames->nr_frames;
	stack = add(kept, store, &kept->samples, key,
		    sizeof(*stack) + nr_functions * sizeof(*stack->functions));
	if (!stack)
		return &lost_sample;
	stack->sample = copy;
	number_functions(kept, store, stack);
	return stack;
}

void sampled_stacks_release(struct sampled_stacks *kept)
{
	struct map *maps[] = { &kept->samples, &kept->stacks, &kept->frames };

	for (size_t i = 0; i < ARRAY_SIZE(maps); i++) {
		map_for_each(maps[i], slot)
			free(slot->value);
		map_release(maps[i]);
	}
	intern_release(&kept->functions);
}
