// SPDX-License-Identifier: BSD-2-Clause
/* Scheduler events all arrive from a target that does nothing but switch. */
#include <stdlib.h>
#include <string.h>

#include "lib/trace.h"

struct switches {
	bool counting;
	uint64_t seen;
	uint64_t rounds;
	uint64_t gaps;
	uint64_t dur_ns;
};

static int count_switches(const struct tracer_event *event, void *ctx)
{
	struct switches *switches = ctx;

	switches->gaps += event->kind == TRACER_KIND_LOST;
	if (event->thread->tid != event->thread->pid)
		return 0;
	if (event->kind == TRACER_KIND_SCHED) {
		switches->seen += switches->counting && event->sched->kind != TRACER_SCHED_RESUMED;
	} else if (!strcmp(event->name, "switching")) {
		switches->counting = event->kind == TRACER_KIND_SPAN_BEGIN;
		switches->dur_ns = event->span->dur_ns;
	} else if (event->kind == TRACER_KIND_SPAN_END) {
		switches->rounds += event->span->status == TRACER_SPAN_COMPLETE;
	}
	return 0;
}

/* A round takes about 500 bytes of the ring, which has room for them all. */
static void a_target_that_only_switches_loses_nothing(void **state)
{
	uint64_t rounds = 100000, counted;
	struct process *target = target_start("waits", ARGV("switch", format("%lu", rounds)));
	struct switches *switches = test_defer(free, calloc(1, sizeof(*switches)));

	trace_run(target, TRACE_OPTS(.attach.buffer_bytes = 128 * MIB, .fn = count_switches,
				     .ctx = switches));
	counted = process_number(target, "switches");
	print_message("%.0f switches a second\n", 2e9 * (double)counted / (double)switches->dur_ns);
	assert_int_equal(switches->gaps, 0);
	assert_int_equal(switches->rounds, rounds);
	assert_true(counted >= rounds);
	/* The kernel itself skips the tracepoint for about one switch in 10,000. */
	assert_in_range(switches->seen, counted - counted / 1000, counted + 4);
}

int main(void)
{
	const struct CMUnitTest tests[] = { TEST(a_target_that_only_switches_loses_nothing) };

	return RUN_TESTS(tests);
}
