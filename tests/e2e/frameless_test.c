// SPDX-License-Identifier: BSD-2-Clause
/* The stacks of blocks, and of samples in uprobes, in code without frame pointers. */
#include <stdio.h>
#include <string.h>

#include "lib/blocks.h"

#define NR_BLOCKS 5

static unsigned int nr_samples, nr_in_kernel, nr_wrong_samples;

static int keep_stacks(const struct tracer_event *event, void *blocks)
{
	const struct tracer_stack *stack =
		event->kind == TRACER_KIND_SAMPLE ? event->sample->user_frames : NULL;

	if (!stack || stack->flags & TRACER_STACK_LOST)
		return strcmp(event->name ?: "", "probes") ? keep_blocks(event, blocks) : 0;
	if (((struct blocks *)blocks)->nr_ended < NR_BLOCKS)
		return 0;
	if (stack->flags & TRACER_STACK_CUT || !strstr(stack_text(stack), "<main frameless>")) {
		puts(stack_text(stack));
		nr_wrong_samples += event->thread->tid == event->thread->pid;
	}
	nr_in_kernel += event->sample->kernel_frames && strstr(stack_text(stack), "<in_probes ");
	__atomic_add_fetch(&nr_samples, 1, __ATOMIC_RELEASE);
	return 0;
}

static void trace_blocks_and_probes(struct blocks *blocks)
{
	struct process *target = target_start("frameless", ARGV("probes"));
	/* Reading counters takes a uprobe at each end of the span. */
	const struct tracer_attach_opts attach = { .sample_hz = 499,
						   .counters = "minor-faults",
						   .count = (const char *const[]){ "probes", NULL },
						   .max_overhead = TRACER_NO_BUDGET };
	struct trace *trace =
		trace_start(target, TRACE_OPTS(.fn = keep_stacks, .ctx = blocks, .attach = attach));

	nr_samples = nr_in_kernel = nr_wrong_samples = 0;
	process_send(target, "go");
	for (uint64_t deadline_ns = test_deadline_ns();
	     __atomic_load_n(&nr_samples, __ATOMIC_ACQUIRE) < 60;)
		test_retry(deadline_ns, "samples");
	trace_stop(trace);
}

static void blocks_and_samples_in_probes_lead_to_the_entry_point(void **state)
{
	const struct blocks *blocks = blocks_of(trace_blocks_and_probes);

	assert_whole(block_in(blocks, "deep"), "\ndescend\ndescend\nblocks\nmain\n");
	assert_whole(block_in(blocks, "realigned"), "\nin_nap\nrealigned\nblocks\nmain\n");
	assert_whole(block_in(blocks, "signal"), "\nin_nap\non_napping_signal\n");
	assert_whole(block_in(blocks, "signal"), "\nblocks\nmain\n");
	assert_whole(block_in(blocks, "hole"), "\nin_nap\nunder_a_hole\nhollow_thread\n");
	assert_cut_after(block_in(blocks, "too-deep"), "\ndescend\ndescend");
	assert_true(nr_in_kernel > 0);
	assert_true(nr_wrong_samples * 20 <= nr_samples);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(blocks_and_samples_in_probes_lead_to_the_entry_point),
	};

	return RUN_TESTS(tests);
}
