// SPDX-License-Identifier: BSD-2-Clause
/* The stacks of long blocks: through libc, and after the code that they passed through has gone. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/trace.h"

#define MAX_SPANS 16

/* The longest block in each outermost span. */
struct blocks {
	struct block {
		pid_t tid;
		bool open;
		char span[32];
		uint64_t blocked_ns;
		char user[4096];
		char kernel[4096];
		bool cut;
	} items[MAX_SPANS];
	size_t size;
	size_t nr_ended;
};

static int keep_blocks(const struct tracer_event *event, void *ctx)
{
	struct blocks *blocks = ctx;
	struct block *block = blocks->items;

	while (block < blocks->items + blocks->size &&
	       !(block->open && block->tid == event->thread->tid))
		block++;
	if (block == blocks->items + MAX_SPANS)
		return 0;
	if (event->kind == TRACER_KIND_SPAN_BEGIN && !block->open) {
		blocks->size++;
		block->open = true;
		block->tid = event->thread->tid;
		snprintf(block->span, sizeof(block->span), "%s", event->name);
	} else if (event->kind == TRACER_KIND_SPAN_END && !strcmp(event->name, block->span)) {
		block->open = false;
		__atomic_add_fetch(&blocks->nr_ended, 1, __ATOMIC_RELEASE);
	} else if (event->kind == TRACER_KIND_SCHED && block->open &&
		   event->sched->off_cpu.blocked_ns > block->blocked_ns) {
		block->blocked_ns = event->sched->off_cpu.blocked_ns;
		block->cut = event->sched->user_stack_cut;
		snprintf(block->user, sizeof(block->user), "%s", event->sched->user_stack ?: "");
		snprintf(block->kernel, sizeof(block->kernel), "%s",
			 event->sched->kernel_stack ?: "");
	}
	return 0;
}

static struct blocks *blocks_new(void)
{
	return test_defer(free, calloc(1, sizeof(struct blocks)));
}

static const struct block *block_in(const struct blocks *blocks, const char *span)
{
	for (size_t i = 0; i < blocks->size; i++)
		if (!strcmp(blocks->items[i].span, span))
			return &blocks->items[i];
	FAIL("no span %s", span);
}

static void assert_whole(const struct block *block, const char *frames)
{
	print_message("%s:\n%s\n--\n%s\n\n", block->span, block->user, block->kernel);
	assert_contains(block->user, frames);
	assert_false(block->cut);
}

static void assert_cut_after(const struct block *block, const char *frames)
{
	assert_contains(block->user, frames);
	assert_string_equal(block->user + strlen(block->user) - strlen(frames), frames);
	assert_true(block->cut);
}

/* The consumer reads them only after the process has exited. */
static void stacks_lead_through_libc_to_the_program(void **state)
{
	struct blocks *blocks = blocks_new();
	struct process *target = target_start("blocks", ARGV("libc"));
	struct trace *trace = trace_start(target, TRACE_OPTS(.fn = keep_blocks, .ctx = blocks));

	trace_hold(trace, true);
	target_step(target);
	assert_exits(target, 0);
	trace_hold(trace, false);
	trace_finish(trace);

	assert_whole(block_in(blocks, "usleep"),
		     "usleep\nin_usleep\nunder_a_large_frame\nthrough_libc\nmain\n");
	assert_whole(block_in(blocks, "poll"), "poll\nin_poll\nthrough_libc\nmain\n");
	assert_whole(block_in(blocks, "cond"),
		     "pthread_cond_timedwait\nin_cond_wait\nunder_a_large_frame\nworker\n");
	assert_whole(block_in(blocks, "fgets"), "fgets\nin_fgets\nthrough_libc\nmain\n");
	assert_whole(block_in(blocks, "c++"), "\nshop::basket<int>::wait_for(int)\nthrough_libc\n");
	assert_whole(block_in(blocks, "no-table"), "\nin_no_table\nchained\nthrough_libc\nmain\n");
	assert_cut_after(block_in(blocks, "no-chain"), "\nin_no_chain\nunchained");
	assert_cut_after(block_in(blocks, "deep"), "\nrecurse\nrecurse\nrecurse");
	assert_contains(block_in(blocks, "fgets")->kernel, "pipe_read\n");
	assert_contains(block_in(blocks, "usleep")->kernel, "nanosleep\n");
}

static void stacks_outlast_an_exec_and_a_short_lived_child(void **state)
{
	struct blocks *blocks = blocks_new();
	struct process *execs =
		target_start("blocks", ARGV("exec", target_path("spans"), "1", "0"));
	struct process *forks = target_start("blocks", ARGV("fork"));
	const pid_t pids[] = { execs->pid, forks->pid };
	struct trace *trace = trace_start(NULL, TRACE_OPTS(.attach = { .pids = pids, .nr_pids = 2 },
							   .fn = keep_blocks, .ctx = blocks));

	trace_hold(trace, true);
	process_send(execs, "");
	process_expect(execs, "ready");
	target_step(forks);
	trace_hold(trace, false);
	trace_stop(trace);
	assert_int_equal(blocks->size, 2);
	assert_whole(&blocks->items[0], "\nin_usleep\nmain\n");
	assert_whole(&blocks->items[1], "\nin_usleep\nmain\n");
}

/* A copy of the plugin in which the function "call" is called "cell". */
static const char *renamed_plugin(void)
{
	const char *path = temp_path("librenamed.so");
	size_t size;
	char *file = read_file(target_path("libplugin.so"), &size);

	for (char *at = file; (at = memmem(at, size - (size_t)(at - file), "call", 5));)
		at[1] = 'e';
	write_file(path, file, size);
	return path;
}

static void a_library_is_not_taken_for_the_one_that_had_its_address(void **state)
{
	struct blocks *blocks = blocks_new();
	struct process *target = target_start(
		"blocks", ARGV("plugins", target_path("libplugin.so"), renamed_plugin()));
	struct trace *trace = trace_start(target, TRACE_OPTS(.fn = keep_blocks, .ctx = blocks));
	uint64_t deadline_ns = test_deadline_ns();

	for (size_t i = 1; i <= 2; i++) {
		target_step(target);
		target_step(target);
		while (__atomic_load_n(&blocks->nr_ended, __ATOMIC_ACQUIRE) < i)
			test_retry(deadline_ns, "the span's end");
	}
	trace_stop(trace);
	assert_whole(&blocks->items[0], "\nin_plugin\ncall\nthrough_plugins\nmain\n");
	/* If the consumer was late to look, it cannot tell which of the two was there. */
	if (blocks->items[1].cut)
		assert_cut_after(&blocks->items[1], "\nin_plugin");
	else
		assert_whole(&blocks->items[1], "\nin_plugin\ncell\nthrough_plugins\nmain\n");
}

static void shorter_blocks_have_none(void **state)
{
	struct blocks *blocks = blocks_new();

	trace_run(target_start("blocks", ARGV("fork")),
		  TRACE_OPTS(.attach.stacks_above_ns = 3600 * NS_PER_S, .fn = keep_blocks,
			     .ctx = blocks));
	assert_true(block_in(blocks, "usleep")->blocked_ns > NS_PER_MS);
	assert_string_equal(block_in(blocks, "usleep")->user, "");
	assert_string_equal(block_in(blocks, "usleep")->kernel, "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(stacks_lead_through_libc_to_the_program),
		TEST(stacks_outlast_an_exec_and_a_short_lived_child),
		TEST(a_library_is_not_taken_for_the_one_that_had_its_address),
		TEST(shorter_blocks_have_none),
	};

	return RUN_TESTS(tests);
}
