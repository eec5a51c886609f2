// SPDX-License-Identifier: BSD-2-Clause
/* The producer's code for each architecture, and its meeting with the kernel. */
#include <string.h>

#include "lib/macros.h"
#include "lib/ring.h"
#include "lib/trace.h"

static void every_macro_arrives_with_its_values(void **state)
{
	struct trace *trace = trace_run(target_start("macros", NO_ARGS), NULL);
	const struct seen *mark = trace_one(trace, "mark cache-miss");
	char *source = read_file(mark->file, NULL);

	assert_trace(trace, 0, MACROS_TEXT);
	assert_int_equal(trace_one(trace, "end request")->span.depth, 0);
	assert_int_equal(trace_one(trace, "end query")->span.depth, 1);
	assert_int_not_equal(trace_one(trace, "send queued")->flow_id, 0);
	assert_int_equal(trace_one(trace, "send queued")->flow_id,
			 trace_one(trace, "receive queued")->flow_id);
	for (uint32_t line = 1; source && line < mark->line; line++)
		strsep(&source, "\n");
	assert_string_equal(strsep(&source, "\n"), "\tTRACER_MARK(\"cache-miss\");");
}

static void any_span_can_be_counted_without_a_rebuild(void **state)
{
	struct trace *trace =
		trace_run(target_start("macros", NO_ARGS),
			  TRACE_OPTS(.attach = { .counters = "minor-faults,context-switches",
						 .count = ARGV("q*", "gc") }));
	const struct seen *request = trace_one(trace, "end request");
	uint32_t known = request->off_cpu.unknown_ns ? 0 : 3;

	assert_trace(trace, 0, MACROS_TEXT);
	assert_int_equal(request->span.counters_known & known, known);
	assert_int_equal(trace_one(trace, "end query")->span.counters_known & known, known);
	assert_int_equal(trace_one(trace, "end gc")->span.counters_known & known, known);
	assert_int_equal(trace_one(trace, "end parse")->span.counters_known | (2 & ~known), 2);
}

static void a_signal_handlers_probes_may_interrupt_a_probe(void **state)
{
	/* A step takes at most 25 of the ring's 32 MiB. */
	const uint64_t per_step = 100, steps = in_guest() ? 2 : 20, nr_signals = per_step * steps;
	struct process *storm = target_start("signals", ARGV("storm", format("%lu", per_step)));
	struct process *inside = target_start("signals", ARGV("inside"));
	struct process *cli = cli_attach(storm, ARGV("-p", inside->pid_text));
	json_t *summary;

	assert_exits(inside, 0);
	for (uint64_t step = 0; step < steps; step++) {
		ring_await_empty(cli);
		target_step(storm);
	}
	assert_exits(storm, 0);
	summary = cli_json(cli);
	assert_int_equal(json_int(summary, "lost_events"), 0);
	assert_int_equal(json_int(summary, "spans/work/count"), process_number(storm, "spans"));
	assert_int_equal(json_int(summary, "spans/handler/count"), nr_signals + 1);
	assert_int_equal(json_int(summary, "events"),
			 2 * (json_int(summary, "spans/work/count") + nr_signals + 1) + 3);
}

static void threads_start_and_exit_under_their_names(void **state)
{
	struct process *target = target_start("threads", ARGV("named"));
	struct trace *trace = trace_start(target, NULL);
	const struct seen *start = NULL, *received, *end;
	pid_t worker;

	process_send(target, "go");
	worker = process_number(target, "worker");
	trace_await(trace, "lifecycle thread_exit", 1);
	trace_stop(trace);
	assert_trace(trace, 0, "send handed\nreceive handed\n");
	received = trace_one(trace, "receive handed");
	end = trace_one(trace, "lifecycle thread_exit");
	do
		start = trace_next(trace, start, "lifecycle thread_start");
	while (start && start->tid != worker);

	assert_true(start && start < received && received < end);
	assert_int_equal(received->tid, worker);
	assert_int_equal(received->pid, target->pid);
	assert_int_equal(received->flow_id, trace_one(trace, "send handed")->flow_id);
	assert_int_equal(end->tid, worker);
	assert_string_equal(end->thread_name, "worker-7");
	assert_true(trace_one(trace, "lifecycle tracing_start") < trace_one(trace, "send"));
	assert_true(trace_one(trace, "lifecycle tracing_stop") > end);
}

static void a_seccomp_allow_list_does_not_kill_the_target(void **state)
{
	uint64_t count = 3000;
	struct process *target;
	struct trace *trace;

	need_plain_build();
	target = target_start("sandbox", ARGV(format("%lu", count)));
	trace = trace_run(target, TRACE_OPTS(.attach.counters = "minor-faults"));
	assert_int_equal(trace->nr_gaps, 0);
	assert_int_equal(trace_count(trace, "end buffered"), 2 * count);
	assert_int_equal(trace_count(trace, "receive flow"), 2 * count);
	assert_int_equal(trace_count(trace, "end counted"), 2);
	assert_int_equal(trace_count(trace, format("alloc heap count=%lu ", count)), 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(every_macro_arrives_with_its_values),
		TEST(any_span_can_be_counted_without_a_rebuild),
		TEST(a_signal_handlers_probes_may_interrupt_a_probe),
		TEST(threads_start_and_exit_under_their_names),
		TEST(a_seccomp_allow_list_does_not_kill_the_target),
	};

	return RUN_TESTS(tests);
}
