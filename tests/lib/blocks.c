// SPDX-License-Identifier: BSD-2-Clause
/* The longest block of each span, and checks of its stack. */
#include "lib/blocks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int keep_blocks(const struct tracer_event *event, void *ctx)
{
	struct blocks *blocks = ctx;
	struct block *block = blocks->items;

	while (block < blocks->items + blocks->size &&
	       !(block->open && block->tid == event->thread->tid))
		block++;
	if (block == blocks->items + BLOCKS_MAX_SPANS)
		return 0;
	if (event->kind == TRACER_KIND_SPAN_BEGIN && !block->open) {
		blocks->size++;
		block->open = true;
		block->tid = event->thread->tid;
		snprintf(block->span, sizeof(block->span), "%s", event->name);
	} else if (event->kind == TRACER_KIND_SPAN_END && !strcmp(event->name, block->span)) {
		block->open = false;
		blocks->missed_a_switch |= event->span->off_cpu->unknown_ns > 0;
		__atomic_add_fetch(&blocks->nr_ended, 1, __ATOMIC_RELEASE);
	} else if (event->kind == TRACER_KIND_SCHED && block->open &&
		   event->sched->off_cpu.blocked_ns > block->sched.off_cpu.blocked_ns) {
		block->sched = *event->sched;
		snprintf(block->user, sizeof(block->user), "%s", event->sched->user_stack ?: "");
		snprintf(block->kernel, sizeof(block->kernel), "%s",
			 event->sched->kernel_stack ?: "");
	}
	return 0;
}

const struct blocks *blocks_of(void (*trace)(struct blocks *blocks))
{
	for (int attempt = 0; attempt < 5; attempt++) {
		struct blocks *blocks = test_defer(free, calloc(1, sizeof(*blocks)));

		trace(blocks);
		if (!blocks->missed_a_switch)
			return blocks;
	}
	FAIL("every attempt had time that is unknown");
}

const struct block *block_in(const struct blocks *blocks, const char *span)
{
	for (size_t i = 0; i < blocks->size; i++)
		if (!strcmp(blocks->items[i].span, span))
			return &blocks->items[i];
	FAIL("no span %s", span);
}

void assert_whole(const struct block *block, const char *frames)
{
	assert_contains(block->user, frames);
	assert_false(block->sched.user_stack_cut);
}

void assert_cut_after(const struct block *block, const char *frames)
{
	assert_contains(block->user, frames);
	assert_string_equal(block->user + strlen(block->user) - strlen(frames), frames);
	assert_true(block->sched.user_stack_cut);
}

const char *stack_text(const struct tracer_stack *stack)
{
	static char text[16384];
	size_t size = 0;

	text[0] = '\0';
	for (uint32_t i = 0; i < stack->nr_frames && size < sizeof(text); i++) {
		const struct tracer_frame *frame = stack->frames[i];

		size += (size_t)snprintf(text + size, sizeof(text) - size, "<%s %s>",
					 frame->name ?: "?",
					 frame->binary ? basename(frame->binary->path) : "?");
	}
	return text;
}
