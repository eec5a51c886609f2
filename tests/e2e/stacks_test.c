// SPDX-License-Identifier: BSD-2-Clause
/* The stacks of long blocks, through a libc without frame pointers. */
#include "lib/blocks.h"

/* The consumer reads them only after the process has exited. */
static void trace_late(struct blocks *blocks)
{
	struct process *target = target_start("blocks", ARGV("libc"));
	struct trace *trace = trace_start(target, TRACE_OPTS(.fn = keep_blocks, .ctx = blocks));

	trace_hold(trace, true);
	target_step(target);
	assert_exits(target, 0);
	trace_hold(trace, false);
	trace_finish(trace);
}

static void stacks_lead_through_libc_to_the_program(void **state)
{
	const struct blocks *blocks = blocks_of(trace_late);

	assert_whole(block_in(blocks, "usleep"),
		     "usleep\nin_usleep\nunder_a_large_frame\nthrough_libc\nmain\n");
	assert_whole(block_in(blocks, "poll"), "poll\nin_poll\nthrough_libc\nmain\n");
	assert_whole(block_in(blocks, "cond"),
		     "pthread_cond_timedwait\nin_cond_wait\nunder_a_large_frame\nworker\n");
	/* A sanitizer puts a frame of its own before fgets(). */
	assert_whole(block_in(blocks, "fgets"), is_sanitized()
							? "\nin_fgets\nthrough_libc\nmain\n"
							: "fgets\nin_fgets\nthrough_libc\nmain\n");
	assert_whole(block_in(blocks, "c++"), "\nshop::basket<int>::wait_for(int)\nthrough_libc\n");
	assert_whole(block_in(blocks, "no-table"), "\nin_no_table\nchained\nthrough_libc\nmain\n");
	assert_cut_after(block_in(blocks, "no-chain"), "\nin_no_chain\nunchained");
	assert_cut_after(block_in(blocks, "deep"), "\nrecurse\nrecurse\nrecurse");
	assert_contains(block_in(blocks, "fgets")->kernel, "pipe_read\n");
	assert_contains(block_in(blocks, "usleep")->kernel, "nanosleep\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(stacks_lead_through_libc_to_the_program),
	};

	return RUN_TESTS(tests);
}
