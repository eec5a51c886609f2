// SPDX-License-Identifier: BSD-2-Clause
/*
 * Recordings of format 1, which every release must read. Never make them again. They are from the
 * arm64 guest:
 *
 *	tracer -e instructions:u,page-faults -o format-1.trace -- sh -c "macros; waits kinds"
 *	TRACER_OUTPUT=format-1-self.trace macros
 */
#include "lib/recorded.h"

#define BY_BPF "tests/fixtures/format-1.trace"
#define BY_ITSELF "tests/fixtures/format-1-self.trace"

static const char macros_text[] =
	"begin request path='/index.html'\n"
	"begin parse\n"
	"end parse\n"
	"begin query sql='select 1' shard=7u\n"
	"end query sql='select 1' shard=7u rows=42\n"
	"begin index\n"
	"end index\n"
	"begin gc generation=2\n"
	"mark cache-miss\n"
	"end gc generation=2\n"
	"counter heap-words -9223372036854775808\n"
	"send queued\n"
	"receive queued\n"
	"alloc heap count=3 bytes=4130 9-9:1 20-29:1 4096-8191:1\n"
	"event login user='ada' tries=-3 id=18446744073709551615u score=-0.125f part='/in' "
	"key=00ff7f empty='' missing=null\n"
	"event bare\n"
	"end request path='/index.html'\n";

static void events_times_and_counters_read_as_they_were_recorded(void **state)
{
	const struct trace *trace = recorded_whole(BY_BPF);
	const struct seen *request = trace_one(trace, "end request");
	const struct seen *wait = trace_one(trace, "end in_futex");

	assert_trace(trace, request->pid, macros_text);
	assert_string_equal(request->thread_name, "macros");
	assert_string_equal(request->file, "tests/targets/macros.c");
	assert_int_equal(request->line, 37);
	assert_int_equal(request->span.start_ns, 852821456);
	assert_int_equal(request->span.dur_ns, 1660320);
	assert_int_equal(request->off_cpu.run_queue_ns, 1609280);
	assert_int_equal(request->span.counters_known, 3);
	assert_int_equal(request->counters[0], 3558);
	assert_int_equal(wait->off_cpu.blocked_by_ns[TRACER_WAIT_FUTEX], 30091872);
}

static int check_futex_wait(const struct tracer_event *event, void *count)
{
	const struct tracer_sched *sched = event->sched;

	if (sched->kind != TRACER_SCHED_RESUMED || sched->wait != TRACER_WAIT_FUTEX ||
	    !sched->user_stack)
		return 0;
	assert_string_equal(sched->waker.name, "waker");
	assert_contains(sched->kernel_stack, "futex_wait\ndo_futex\n");
	assert_contains(sched->user_stack, "in_futex\nkinds\nmain\n");
	++*(int *)count;
	return 0;
}

static void the_info_and_the_stacks_read_without_the_binary(void **state)
{
	TRACER_OPTS(tracer_callbacks, callbacks, .sched = check_futex_wait);
	TRACER_OPTS(tracer_cursor_opts, opts, .callbacks = &callbacks);
	struct tracer_cursor *cursor = tracer_cursor_open(BY_BPF, &opts, NULL);
	const struct tracer_info *info = tracer_cursor_info(cursor);
	int count = 0;

	assert_string_equal(info->target, "sh -c macros; waits kinds");
	assert_int_equal(info->nr_counters, 2);
	assert_string_equal(info->counters[0], "instructions:u");
	assert_int_equal(info->empty_span_counters[0], 6);
	assert_int_equal(info->probe_cost_ns, 3696);
	while (!tracer_cursor_done(cursor))
		assert_true(tracer_cursor_poll(cursor, &count, 0) >= 0);
	assert_int_equal(count, 1);
	assert_int_equal(info->events, 26);
	assert_int_equal(info->sched_events, 35);
	assert_int_equal(info->end_ns - info->start_ns, 166283216);
	tracer_cursor_free(cursor);
}

static void a_programs_own_recording_reads(void **state)
{
	assert_trace(recorded_whole(BY_ITSELF), 0, macros_text);
	assert_int_equal(recorded_read(BY_ITSELF)->info.origin, TRACER_ORIGIN_SELF);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(events_times_and_counters_read_as_they_were_recorded),
		TEST(the_info_and_the_stacks_read_without_the_binary),
		TEST(a_programs_own_recording_reads),
	};

	return RUN_TESTS(tests);
}
