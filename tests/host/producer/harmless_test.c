// SPDX-License-Identifier: BSD-2-Clause
/* What probes leave alone in the program that carries them. */
#include "lib/trace.h"

static void arguments_are_evaluated_once_and_only_while_traced(void **state)
{
	struct process *target = target_start("producer", ARGV("arguments"));
	struct trace *trace;

	process_send(target, "go");
	assert_int_equal(process_number(target, "evaluated"), 0);
	trace = trace_start(target, NULL);
	process_send(target, "go");
	assert_int_equal(process_number(target, "evaluated"), 11);
	trace_stop(trace);
	process_send(target, "go");
	assert_int_equal(process_number(target, "evaluated"), 0);
}

static void errno_is_kept(void **state)
{
	struct trace *trace = trace_run(target_start("producer", ARGV("errno")), NULL);

	assert_int_equal(trace_count(trace, "end scope"), 1000);
	assert_int_equal(trace_count(trace, "alloc alloc count=1 "), 1000);
}

static void errno_is_kept_and_spans_arrive_when_no_memory_can_be_mapped(void **state)
{
	struct trace *trace;

	need_plain_build();
	trace = trace_run(target_start("producer", ARGV("errno", "starved")), NULL);
	assert_int_equal(trace_count(trace, "end scope"), 1000);
	/* There was nowhere to count these, and the trace must say so. */
	assert_true(trace_count(trace, "alloc alloc count=1 ") == 1000 || trace->nr_gaps);
}

static void buffers_take_memory_only_while_a_traced_thread_lives(void **state)
{
	/* The thread buffers' heads stay, and the kernel maps a page or two for its probes. */
	const uint64_t threads = 32, most_left = 6;
	struct process *target;

	need_plain_build();
	target = target_start("threads", ARGV("memory"));
	/* libc's own first allocations. */
	target_step(target);
	process_send(target, "go");
	assert_int_equal(process_number(target, "added"), 0);
	process_expect(target, "done");
	trace_start(target, NULL);
	process_send(target, "go");
	assert_true(process_number(target, "added") >= threads);
	assert_in_range(process_number(target, "left"), 0, most_left);
}

static void an_interrupted_probe_keeps_its_payload(void **state)
{
	struct trace *trace = trace_run(target_start("signals", ARGV("inside")), NULL);

	trace_one(trace, "event interrupted text='guarded'");
	assert_string_equal(trace_one(trace, "end handler")->text, "end handler signal=11");
	assert_true(trace_one(trace, "mark before") < trace_one(trace, "begin handler"));
	assert_true(trace_one(trace, "end handler") < trace_one(trace, "mark after"));
}

static void spans_nest_through_several_instrumented_objects(void **state)
{
	const char *first = target_path("libplugin.so"), *second = temp_path("libsecond.so");
	struct trace *trace;

	copy_file(first, second);
	trace = trace_run(target_start("plugins", ARGV("nested", first, second)), NULL);
	assert_trace(trace, 0,
		     "begin handed-over\n"
		     "begin plugin who='first'\n"
		     "begin plugin who='second'\n"
		     "mark innermost\n"
		     "end plugin who='second'\n"
		     "end plugin who='first'\n"
		     "end handed-over\n");
	assert_int_equal(trace_one(trace, "end plugin who='second'")->span.depth, 2);
}

static void dlclose_loses_no_event_and_leaves_no_dangling_destructor(void **state)
{
	struct process *target =
		target_start("plugins", ARGV("unloads", target_path("libplugin.so")));

	assert_trace(trace_run(target, NULL), 0,
		     "begin plugin who='thread'\nend plugin who='thread'\n"
		     "begin plugin who='main'\nend plugin who='main'\n"
		     "mark unloaded\n"
		     "begin plugin who='reloaded'\nend plugin who='reloaded'\n");
}

/* Recording to a file keeps a thread longest in the library's code as it ends. */
static void dlclose_waits_for_a_thread_that_is_ending(void **state)
{
	assert_exits(
		process_start(ARGV("env", format("TRACER_OUTPUT=%s", temp_path("trace")),
				   target_path("plugins"), "races", target_path("libplugin.so"))),
		0);
}

/* The child takes its buffer over before the probes are widened, and never fills it. */
static void the_child_of_an_unexpected_fork_is_traced_after_the_gap(void **state)
{
	struct process *target = target_start("plugins", ARGV("forks"));
	struct trace *trace = trace_start(target, NULL);

	trace_hold(trace, true);
	target_step(target);
	trace_hold(trace, false);
	trace_await(trace, "lost", 1);
	assert_exits(target, 0);
	trace_finish(trace);
	assert_int_not_equal(trace_one(trace, "mark child")->pid, target->pid);
}

static void a_library_that_is_overwritten_shows_as_a_gap(void **state)
{
	const char *library = temp_path("liboverwritten.so");
	struct process *target;
	struct trace *trace;

	copy_file(target_path("libplugin.so"), library);
	target = target_start("plugins", ARGV("overwrites", library));
	trace = trace_start(target, NULL);
	target_step(target);
	trace_await(trace, "lost", 1);
	/* The gaps with names are those of attaching to it anew. */
	assert_int_equal(trace_count(trace_stop(trace), "lost ("), 1);
}

static void a_second_namespace_gives_a_loss_and_no_duplicate(void **state)
{
	struct trace *trace;
	int64_t last = -1;

	need_plain_build();
	trace = trace_run(target_start("plugins", ARGV("namespaces", target_path("libplugin.so"))),
			  NULL);
	for (const struct seen *turn = NULL; (turn = trace_next(trace, turn, "counter turn"));) {
		assert_true(turn->value > last);
		last = turn->value;
	}
	assert_true(last >= 0 && trace->nr_gaps);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(arguments_are_evaluated_once_and_only_while_traced),
		TEST(errno_is_kept),
		TEST(errno_is_kept_and_spans_arrive_when_no_memory_can_be_mapped),
		TEST(buffers_take_memory_only_while_a_traced_thread_lives),
		TEST(an_interrupted_probe_keeps_its_payload),
		TEST(spans_nest_through_several_instrumented_objects),
		TEST(dlclose_loses_no_event_and_leaves_no_dangling_destructor),
		TEST(dlclose_waits_for_a_thread_that_is_ending),
		TEST(the_child_of_an_unexpected_fork_is_traced_after_the_gap),
		TEST(a_library_that_is_overwritten_shows_as_a_gap),
		TEST(a_second_namespace_gives_a_loss_and_no_duplicate),
	};

	return RUN_TESTS(tests);
}
