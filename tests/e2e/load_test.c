// SPDX-License-Identifier: BSD-2-Clause
/* Busy threads: every event arrives once, whoever else attaches, or the loss is counted. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "lib/ring.h"
#include "lib/trace.h"

#define THREADS 4
/* The values that a thread counts while it fills its buffer twice. */
#define A_FEW_TBUFS 5000

/* Keeps the workload "steady" busy for as long as this process's rings have room. */
static struct pacer {
	pthread_t thread;
	pid_t target;
	atomic_bool stop;
} pacer;

static void *pace(void *unused)
{
	for (; !pacer.stop; usleep(in_guest() ? 250000 : 10000))
		if (ring_backlog_bytes(getpid()) < (ssize_t)(8 * MIB))
			kill(pacer.target, SIGUSR1);
	return NULL;
}

static void stop_pacer(void *unused)
{
	pacer.stop = true;
	pthread_join(pacer.thread, NULL);
}

/* Each signal allows 5 MiB at most, so a ring of 32 MiB never fills. */
static struct process *start_steady(void)
{
	struct process *target = target_start("steady", ARGV(format("%d", THREADS), "50"));

	pacer = (struct pacer){ .target = target->pid };
	assert_int_equal(pthread_create(&pacer.thread, NULL, pace, NULL), 0);
	test_defer(stop_pacer, NULL);
	return target;
}

/* What one trace saw of the counter "sequence" of the workload "steady". */
struct sequences {
	struct {
		pid_t tid;
		int64_t first;
		int64_t last;
	} threads[THREADS];
	uint64_t started_ns;
	uint64_t out_of_step; /* values that did not follow the one before */
	uint64_t too_early;   /* events from before the attach */
	int nr_ready;	      /* threads that have filled their buffers a few times */
};

static int follow_sequence(const struct tracer_event *event, void *ctx)
{
	struct sequences *seen = ctx;
	int i = 0;

	if (event->site && event->ts_ns < seen->started_ns)
		seen->too_early++;
	if (event->kind != TRACER_KIND_COUNTER)
		return 0;
	while (i < THREADS - 1 && seen->threads[i].tid &&
	       seen->threads[i].tid != event->thread->tid)
		i++;
	if (!seen->threads[i].tid) {
		seen->threads[i].tid = event->thread->tid;
		seen->threads[i].first = event->value;
	} else if (event->value != seen->threads[i].last + 1) {
		seen->out_of_step++;
	}
	seen->threads[i].last = event->value;
	if (event->value - seen->threads[i].first == A_FEW_TBUFS)
		__atomic_add_fetch(&seen->nr_ready, 1, __ATOMIC_RELEASE);
	return 0;
}

static struct trace *follow(struct process *target, struct sequences *seen)
{
	struct trace *trace;

	*seen = (struct sequences){ .started_ns = monotonic_ns() };
	trace = trace_start(target, TRACE_OPTS(.fn = follow_sequence, .ctx = seen));
	for (uint64_t deadline_ns = test_deadline_ns();
	     __atomic_load_n(&seen->nr_ready, __ATOMIC_ACQUIRE) < THREADS;)
		test_retry(deadline_ns, "events from every thread");
	return trace;
}

static void stop_and_check(struct trace *trace, const struct sequences *seen)
{
	assert_int_equal(trace_stop(trace)->nr_gaps, 0);
	assert_int_equal(seen->out_of_step, 0);
	assert_int_equal(seen->too_early, 0);
}

/*
 * A step is 10 MiB of events, which take at most twice that of the ring's 32 MiB. The consumer is
 * stopped for the first, to show that it need not keep up.
 */
static void eight_threads_of_nested_spans_arrive_exactly(void **state)
{
	const uint64_t steps = in_guest() || is_sanitized() ? 2 : 50;
	const uint64_t count = in_guest() ? 5000 : 20000, batches = 8 * steps;
	struct process *target = target_start("spans", ARGV("8", format("%lu", count)));
	struct process *cli = cli_attach(target, NO_ARGS);
	json_t *summary;

	process_signal(cli, SIGSTOP);
	target_step(target);
	process_signal(cli, SIGCONT);
	for (uint64_t step = 1; step < steps; step++) {
		ring_await_empty(cli);
		target_step(target);
	}
	assert_exits(target, 0);
	summary = cli_json(cli);
	assert_int_equal(json_int(summary, "lost_events"), 0);
	assert_int_equal(json_int(summary, "events"), batches * (4 * count + 2));
	assert_int_equal(json_int(summary, "spans/batch/count"), batches);
	assert_int_equal(json_int(summary, "spans/outer/count"), batches * count);
	assert_int_equal(json_int(summary, "spans/inner/count"), batches * count);
	assert_int_equal(json_int(summary, "spans/outer/incomplete"), 0);
	assert_int_equal(json_int(summary, "spans/inner/incomplete"), 0);
	assert_int_equal(json_int(summary, "spans/outer/self_ns"),
			 json_int(summary, "spans/outer/wall_ns/total") -
				 json_int(summary, "spans/inner/wall_ns/total"));
}

static void attaching_again_under_load_replays_nothing(void **state)
{
	struct process *target = start_steady();
	static struct sequences seen[3];

	for (size_t round = 0; round < (in_guest() ? 2 : ARRAY_SIZE(seen)); round++) {
		stop_and_check(follow(target, &seen[round]), &seen[round]);
		for (int i = 0; round && i < THREADS * THREADS; i++)
			if (seen[round].threads[i / THREADS].tid ==
			    seen[round - 1].threads[i % THREADS].tid)
				assert_true(seen[round].threads[i / THREADS].first >
					    seen[round - 1].threads[i % THREADS].last);
	}
	target_await_release(target);
	assert_exits(target, 0);
}

/* The first sees the second come, and the second sees the first go. */
static void two_tracers_each_get_every_event_once(void **state)
{
	struct process *target = start_steady();
	static struct sequences first_seen, second_seen;
	struct trace *first = follow(target, &first_seen);
	struct trace *second = follow(target, &second_seen);
	uint64_t deadline_ns;
	int64_t reached, more = in_guest() ? A_FEW_TBUFS : 4 * A_FEW_TBUFS;

	stop_and_check(first, &first_seen);
	deadline_ns = test_deadline_ns();
	reached = __atomic_load_n(&second_seen.threads[0].last, __ATOMIC_RELAXED);
	while (__atomic_load_n(&second_seen.threads[0].last, __ATOMIC_RELAXED) < reached + more)
		test_retry(deadline_ns, "more events");
	stop_and_check(second, &second_seen);
	target_await_release(target);
	assert_exits(target, 0);
}

struct pairs {
	uint64_t events;
	uint64_t complete;
	uint64_t wrong;
};

static int check_pair(const struct tracer_event *event, void *ctx)
{
	struct pairs *pairs = ctx;

	if (event->kind == TRACER_KIND_SPAN_BEGIN)
		pairs->events++;
	if (event->kind != TRACER_KIND_SPAN_END)
		return 0;
	/* The other ends are the cursor's own, for spans that a gap cut short. */
	if (event->span->status == TRACER_SPAN_NO_BEGIN)
		pairs->events++;
	if (event->span->status != TRACER_SPAN_COMPLETE)
		return 0;
	pairs->events++;
	pairs->wrong += event->nr_fields != 2 || event->fields[0].u64 != event->fields[1].u64 ||
			(int64_t)event->span->dur_ns < 0;
	__atomic_add_fetch(&pairs->complete, 1, __ATOMIC_RELAXED);
	return 0;
}

static void an_overflow_is_counted_and_nothing_pairs_across_it(void **state)
{
	const uint64_t count = 30000, rounds = 4;
	struct process *target = target_start("buffers", ARGV("pairs", format("%lu", count)));
	static struct pairs pairs;
	struct trace *trace = trace_start(target, TRACE_OPTS(.attach.buffer_bytes = 512 * KIB,
							     .fn = check_pair, .ctx = &pairs));

	for (uint64_t round = 0; round < rounds; round++) {
		uint64_t before, deadline_ns = test_deadline_ns();

		trace_hold(trace, true);
		before = pairs.complete;
		target_step(target);
		trace_hold(trace, false);
		while (__atomic_load_n(&pairs.complete, __ATOMIC_RELAXED) == before)
			test_retry(deadline_ns, "the consumer to go on");
	}
	assert_exits(target, 0);
	trace_finish(trace);
	assert_true(trace->lost_events > 0);
	assert_int_equal(pairs.events + trace->lost_events, 2 * count * rounds);
	assert_int_equal(pairs.wrong, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(eight_threads_of_nested_spans_arrive_exactly),
		TEST(attaching_again_under_load_replays_nothing),
		TEST(two_tracers_each_get_every_event_once),
		TEST(an_overflow_is_counted_and_nothing_pairs_across_it),
	};

	return RUN_TESTS(tests);
}
