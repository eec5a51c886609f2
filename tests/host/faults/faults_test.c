// SPDX-License-Identifier: BSD-2-Clause
/* Whatever befalls the tracer, the target survives; whatever the target does, the tracer does. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/trace.h"

#define KILLS 10

static void a_stopped_consumer_holds_nobody_up_and_counts_its_loss(void **state)
{
	const uint64_t count = 200000;
	struct process *target = target_start("spans", ARGV("2", format("%lu", count)));
	struct process *cli = cli_attach(target, ARGV("--buffer-size", "1M"));
	json_t *summary;

	process_signal(cli, SIGSTOP);
	assert_exits(target, 0);
	process_signal(cli, SIGCONT);
	summary = cli_json(cli);
	assert_true(json_int(summary, "lost_events") > 0);
	assert_int_equal(json_int(summary, "events") + json_int(summary, "lost_events"),
			 2 * (4 * count + 2));
}

/* How long the tracer takes to attach here, so that the kills spread over all of its start-up. */
static uint64_t attach_time_ns(struct process *target)
{
	uint64_t started_ns = monotonic_ns();
	struct process *cli = cli_attach(target, NO_ARGS);
	uint64_t took_ns = monotonic_ns() - started_ns;

	cli_stop(cli);
	return took_ns;
}

static void sleep_some_of(uint64_t most_ns, unsigned int *seed)
{
	usleep(most_ns / NS_PER_US * (rand_r(seed) % 1000) / 1000);
}

static void the_target_survives_sigkill_of_the_tracer_at_any_moment(void **state)
{
	struct process *target = target_start("steady", ARGV("2"));
	uint64_t window_ns = attach_time_ns(target) * 3 / 2;
	unsigned int seed = 1;

	for (int i = 0; i < KILLS; i++) {
		struct process *cli = cli_start(ARGV("-p", target->pid_text, "--json"));

		sleep_some_of(window_ns, &seed);
		process_signal(cli, SIGKILL);
		assert_exits(cli, 128 + SIGKILL);
		target_await_release(target);
	}
	assert_exits(target, 0);
}

static void the_tracer_survives_sigkill_of_the_target_at_any_moment(void **state)
{
	struct process *target = target_start("steady", ARGV("2"));
	uint64_t window_ns = attach_time_ns(target) * 3 / 2;
	unsigned int seed = 2;

	assert_exits(target, 0);
	for (int i = 0; i < KILLS; i++) {
		struct process *cli;

		/* No more than the ring holds. */
		target = target_start("steady", ARGV("2", "500"));
		cli = cli_start(ARGV("-p", target->pid_text, "--json"));
		sleep_some_of(window_ns, &seed);
		process_signal(target, SIGKILL);
		if (process_wait(cli) == 1 && !strstr(process_err(cli), "attached"))
			assert_contains(process_err(cli), target->pid_text);
		else
			assert_int_equal(json_int(cli_json(cli), "lost_events"), 0);
	}
}

static void a_launched_command_outlives_a_killed_tracer(void **state)
{
	struct process *cli;

	need_root();
	cli = cli_start(ARGV("--", target_path("spans"), "1", "100000"));
	process_expect(cli, "ready");
	process_signal(cli, SIGKILL);
	/*
	 * The command holds the input and the output now, and the tracer's end says nothing of it.
	 */
	process_send(cli, "go");
	for (uint64_t deadline_ns = test_deadline_ns(); !strstr(process_out(cli), "done");)
		test_retry(deadline_ns, "the command to go on");
}

static int close_the_reader(void *unused)
{
	int ends[2];

	return pipe(ends) || close(ends[0]) || dup2(ends[1], STDOUT_FILENO) < 0 ? -1 : 0;
}

static void a_closed_pipe_is_a_failure_that_spares_the_target(void **state)
{
	struct process *target = target_start("steady", ARGV("2")), *cli;

	need_root();
	cli = process_start_with(ARGV(build_path("tracer"), "-p", target->pid_text, "-d", "100ms"),
				 close_the_reader, NULL);
	if (process_wait(cli) != 128 + SIGPIPE)
		assert_exits(cli, 1);
	assert_contains(process_err(cli), "attached");
	target_await_release(target);
	assert_exits(target, 0);
}

/* The spoilt thread may report anything that its process's memory holds. The others are exact. */
static void a_thread_that_scribbles_on_its_buffer_spoils_only_its_own_events(void **state)
{
	struct process *target = target_start("buffers", ARGV("scribbles", "400"));
	struct process *other = target_start("spans", ARGV("1", "1000"));
	const pid_t pids[] = { target->pid, other->pid };
	struct trace *trace =
		trace_start(NULL, TRACE_OPTS(.attach = { .pids = pids, .nr_pids = 2 }));
	uint64_t sound = 0;

	process_send(target, "go");
	assert_exits(other, 0);
	assert_exits(target, 0);
	trace_finish(trace);
	for (const struct seen *end = NULL; (end = trace_next(trace, end, "end sound"));)
		sound += end->tid == target->pid && end->span.status == TRACER_SPAN_COMPLETE;
	assert_int_equal(sound, 400 * 100);
	assert_int_equal(trace_count(trace, "end inner"), 1000);
	assert_true(trace->nr_gaps > 0);
	for (const struct seen *gap = NULL; (gap = trace_next(trace, gap, "lost"));)
		assert_true(gap->tid != target->pid && gap->pid != other->pid);
}

static void a_buffer_cannot_be_made_to_show_another_process(void **state)
{
	const size_t steps = 40;
	struct process *keeper, *prier;
	struct trace *trace;
	size_t secrets = 0;
	pid_t pids[2];

	need_plain_build();
	keeper = target_start("buffers", ARGV("has-secret"));
	prier = target_start("buffers", ARGV("pries"));
	pids[0] = keeper->pid;
	pids[1] = prier->pid;
	/* The least ring, so that it is soon full of old secrets. */
	trace = trace_start(
		NULL, TRACE_OPTS(.attach = { .pids = pids, .nr_pids = 2, .buffer_bytes = 1 }));
	for (size_t step = 1; step <= steps; step++) {
		target_step(keeper);
		trace_await(trace, "event told text='SSS", 50 * step);
		target_step(prier);
	}
	trace_stop(trace);
	for (const struct seen *told = NULL; (told = trace_next(trace, told, "event told"));) {
		const struct tracer_field *text = told->fields;
		bool secret =
			text->type == TRACER_FIELD_STR && memmem(text->data, text->size, "SSSS", 4);

		assert_int_equal(secret, told->pid == keeper->pid);
		secrets += secret;
	}
	assert_int_equal(secrets, 50 * steps);
	assert_true(trace_count(trace, "event told text='xxx") > 0 && trace->nr_gaps > 0);
}

static void a_list_of_buffers_that_loops_does_not_hang_the_attach(void **state)
{
	struct process *target = target_start("buffers", ARGV("loops-list"));
	struct trace *trace = trace_start(target, NULL);

	target_step(target);
	trace_stop(trace);
	trace = trace_start(target, NULL);
	target_step(target);
	assert_trace(trace_stop(trace), 0, "mark step\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_stopped_consumer_holds_nobody_up_and_counts_its_loss),
		TEST(the_target_survives_sigkill_of_the_tracer_at_any_moment),
		TEST(the_tracer_survives_sigkill_of_the_target_at_any_moment),
		TEST(a_launched_command_outlives_a_killed_tracer),
		TEST(a_closed_pipe_is_a_failure_that_spares_the_target),
		TEST(a_thread_that_scribbles_on_its_buffer_spoils_only_its_own_events),
		TEST(a_buffer_cannot_be_made_to_show_another_process),
		TEST(a_list_of_buffers_that_loops_does_not_hang_the_attach),
	};

	return RUN_TESTS(tests);
}
