// SPDX-License-Identifier: BSD-2-Clause
/* A wait is not laid at the door of a bystander, nor the tracer's own at the program's. */
#include <string.h>

#include "lib/trace.h"

/* The blocks of the first thread within one kind of outermost span. */
struct blocks_in {
	const char *span;
	bool open;
	unsigned int count;
	unsigned int by_wait[TRACER_MAX_WAITS];
	unsigned int by_nobody;
	unsigned int by_waker;
};

static int count_blocks(const struct tracer_event *event, void *ctx)
{
	if (event->thread->tid != event->thread->pid)
		return 0;
	for (struct blocks_in *in = ctx; in->span; in++) {
		if (!strcmp(event->name, in->span))
			in->open = event->kind == TRACER_KIND_SPAN_BEGIN;
		if (event->kind != TRACER_KIND_SCHED || !in->open ||
		    !event->sched->off_cpu.blocked_ns)
			continue;
		in->count++;
		in->by_wait[event->sched->wait]++;
		in->by_nobody += !event->sched->waker.tid && !event->sched->waker.name[0];
		in->by_waker += !strcmp(event->sched->waker.name, "waker");
	}
	return 0;
}

static void an_interrupt_has_no_waker_and_a_thread_is_one(void **state)
{
	struct blocks_in seen[] = { { .span = "interrupt" }, { .span = "thread" }, { 0 } };

	trace_run(target_start("bystander", ARGV("timeouts")),
		  TRACE_OPTS(.fn = count_blocks, .ctx = seen));
	/* Of 40 and 3: a wait may be over before it blocks, and a kernel may skip a switch. */
	assert_true(seen[0].by_wait[TRACER_WAIT_IO] && seen[0].by_wait[TRACER_WAIT_FUTEX] &&
		    seen[0].by_wait[TRACER_WAIT_OTHER]);
	assert_int_equal(seen[0].by_nobody, seen[0].count);
	assert_true(seen[1].count > 0);
	assert_int_equal(seen[1].by_waker, seen[1].count);
}

static void a_probe_that_waits_is_the_tracers_and_a_fault_is_not(void **state)
{
	struct blocks_in seen[] = { { .span = "probing" }, { .span = "faulting" }, { 0 } };

	trace_run(target_start("bystander", ARGV("mmap-lock")),
		  TRACE_OPTS(.fn = count_blocks, .ctx = seen,
			     .attach = { .counters = "minor-faults" }));
	assert_true(seen[0].by_wait[TRACER_WAIT_PROBE] > 0);
	assert_true(seen[1].count > 0);
	assert_int_equal(seen[1].by_wait[TRACER_WAIT_PROBE], 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(an_interrupt_has_no_waker_and_a_thread_is_one),
		TEST(a_probe_that_waits_is_the_tracers_and_a_fault_is_not),
	};

	return RUN_TESTS(tests);
}
