// SPDX-License-Identifier: BSD-2-Clause
/* The flight recorder, fed from a file: what it keeps, and that it owns up to the rest. */
#include <signal.h>
#include <stdlib.h>

#include "abi/async.h"
#include "lib/recorded.h"
#include "lib/script.h"
#include "record/flight_flows.h"

#define MS NS_PER_MS
#define START_NS (1000 * NS_PER_S)
#define AT(ms) (START_NS + (ms)*MS)
#define SERVER 7
#define OTHER 8
#define QUIET 9

/* A server's fast requests, two a millisecond, and marks of another thread beside them. */
struct run {
	struct script *script;
	uint64_t ms;
	uint64_t nr_events;
};

static void lifecycle(struct run *run, pid_t tid, struct tracer_lifecycle what, const char *name)
{
	batch_add_lifecycle(script_thread(run->script, tid), script_sink(run->script), AT(run->ms),
			    &what, name);
}

static struct run run_start(void)
{
	struct run run = { script_new(&(struct tracer_info){ .start_ns = START_NS }), 0, 0 };

	lifecycle(&run, SERVER, (struct tracer_lifecycle){ TRACER_THREAD_START, 0 }, "server");
	lifecycle(&run, OTHER, (struct tracer_lifecycle){ TRACER_THREAD_START, 0 }, "other");
	return run;
}

static void edge(struct run *run, bool begin, uint64_t offset_ns, const char *name)
{
	(begin ? script_begin : script_end)(run->script, SERVER, AT(run->ms) + offset_ns, name);
	run->nr_events++;
}

static void run_until(struct run *run, uint64_t end_ms, bool serving)
{
	for (; run->ms < end_ms; run->ms++) {
		for (uint64_t i = 0; serving && i < 4; i++)
			edge(run, !(i % 2), (i + 1) * 200 * NS_PER_US, "request");
		script_event(run->script, OTHER, AT(run->ms),
			     script_site(run->script, SITE_MARK, "tick", NULL), NULL, 0);
		run->nr_events++;
		if (run->ms % 50)
			continue;
		batch_flush(script_thread(run->script, SERVER), script_sink(run->script));
		batch_flush(script_thread(run->script, OTHER), script_sink(run->script));
	}
}

static void slow_span(struct run *run, const char *name, uint64_t at_ms, uint64_t length_ms)
{
	run_until(run, at_ms, true);
	edge(run, true, 0, name);
	run_until(run, at_ms + length_ms, false);
	edge(run, false, 0, name);
}

static const struct tracer_trigger triggers[] = { { "request", 5 * MS }, { "db-*", 20 * MS } };

static struct tracer_record_opts flight_opts(void)
{
	return (struct tracer_record_opts){ .sz = sizeof(struct tracer_record_opts),
					    .triggers = triggers,
					    .nr_triggers = ARRAY_SIZE(triggers) };
}

static struct tracer_cursor *run_open(struct run *run)
{
	script_save(run->script, temp_path("all"));
	script_free(run->script);
	return tracer_cursor_open(temp_path("all"), NULL, NULL);
}

static struct trace *read_kept(const struct run *run)
{
	struct recorded *kept = recorded_read(temp_path("kept"));

	assert_string_equal(kept->notices, "");
	assert_int_equal(trace_next(&kept->trace, NULL, "lost")->loss.cause, TRACER_LOSS_NOT_KEPT);
	assert_int_equal(kept->info.events + kept->trace.lost_events, run->nr_events);
	return &kept->trace;
}

static struct trace *fly(struct run *run, struct tracer_record_opts opts)
{
	record_to_file(run_open(run), &opts, temp_path("kept"));
	return read_kept(run);
}

static size_t ticks_between(const struct trace *trace, uint64_t from_ms, uint64_t to_ms)
{
	size_t count = 0;

	for (const struct seen *tick = NULL; (tick = trace_next(trace, tick, "mark tick"));)
		count += tick->ts_ns >= AT(from_ms) && tick->ts_ns < AT(to_ms);
	return count;
}

/* The complete spans that are not fast requests, as "name@start+length" in milliseconds. */
static const char *slow_spans(const struct trace *trace)
{
	const char *text = "";

	for (const struct seen *end = NULL; (end = trace_next(trace, end, "end "));)
		if (end->span.status == TRACER_SPAN_COMPLETE && end->span.dur_ns != 200 * NS_PER_US)
			text = format("%s%s@%llu+%llu ", text, end->text + strlen("end "),
				      (end->span.start_ns - START_NS) / MS, end->span.dur_ns / MS);
	return text;
}

static void flow_half(struct run *run, uint64_t at_ms, enum site_kind kind, const char *name,
		      uint64_t id)
{
	run_until(run, at_ms, true);
	SCRIPT_VARINTS(run->script, kind == SITE_FLOW_BEGIN ? OTHER : SERVER, AT(at_ms),
		       script_site(run->script, kind, name, "uid"), VALUE_U64, id);
	run->nr_events++;
}

static void a_slow_flow_is_kept_and_so_is_one_that_never_ends(void **state)
{
	struct run run = run_start();
	struct trace *trace;

	flow_half(&run, 1000, SITE_FLOW_BEGIN, "db-queue", 1);
	flow_half(&run, 1030, SITE_FLOW_END, "taken", 1);
	flow_half(&run, 2000, SITE_FLOW_BEGIN, "db-queue", 2);
	flow_half(&run, 2020, SITE_FLOW_END, "db-queue", 2);
	flow_half(&run, 3000, SITE_FLOW_BEGIN, "unwatched", 3);
	flow_half(&run, 3100, SITE_FLOW_END, "db-queue", 3);
	flow_half(&run, 5000, SITE_FLOW_BEGIN, "db-queue", 4);
	run_until(&run, 5100, true);
	trace = fly(&run, flight_opts());
	assert_int_equal(ticks_between(trace, 995, 1035), 40);
	assert_int_equal(ticks_between(trace, 1100, 4900), 0);
	assert_int_equal(ticks_between(trace, 4995, 5020), 25);
	assert_int_equal(trace_count(trace, "send db-queue"), 2);
	assert_int_equal(trace_count(trace, "receive"), 1);
}

static void count_slow_flow(uint32_t name_id, uint64_t start_ns, uint64_t until_ns, bool ended,
			    void *count)
{
	++*(int *)count;
}

static void flows_are_timed_in_either_order_and_in_bounded_memory(void **state)
{
	struct tracer_event end = { .kind = TRACER_KIND_FLOW_END, .ts_ns = 200, .flow_id = 1 };
	struct tracer_event begin = { .kind = TRACER_KIND_FLOW_BEGIN, .ts_ns = 100, .flow_id = 1 };
	int nr_slow = 0;
	struct watched_flows flows = { .slow = count_slow_flow, .ctx = &nr_slow };

	assert_true(watched_flows_add(&flows, &end, 50) && watched_flows_add(&flows, &begin, 50));
	assert_int_equal(nr_slow, 1);
	for (begin.flow_id = 1; begin.flow_id <= WATCHED_FLOWS_MAX; begin.flow_id++)
		assert_true(watched_flows_add(&flows, &begin, 50));
	assert_false(watched_flows_add(&flows, &begin, 50));
	watched_flows_check(&flows, 1000);
	watched_flows_check(&flows, 2000);
	assert_int_equal(nr_slow, 1 + WATCHED_FLOWS_MAX);
	assert_true(watched_flows_add(&flows, &begin, 50));
	watched_flows_release(&flows);
}

static void it_keeps_every_thread_around_slow_spans_and_little_else(void **state)
{
	struct run run = run_start();
	struct trace *trace;

	slow_span(&run, "request", 1000, 8);
	slow_span(&run, "request", 2000, 5);
	slow_span(&run, "db-read", 3000, 15);
	slow_span(&run, "unwatched", 4000, 100);
	slow_span(&run, "db-write", 5040, 30);
	run_until(&run, 6000, true);
	trace = fly(&run, flight_opts());

	assert_string_equal(slow_spans(trace), "request@1000+8 db-write@5040+30 ");
	assert_int_equal(ticks_between(trace, 995, 1014), 19);
	assert_int_equal(ticks_between(trace, 5035, 5076), 41);
	assert_int_equal(ticks_between(trace, 0, 992) + ticks_between(trace, 1017, 5032) +
				 ticks_between(trace, 5079, 6000),
			 0);
	assert_in_range(trace_count_exactly(trace, "end request"), 41, 70);
	assert_string_equal(trace_next(trace, NULL, "mark tick")->thread_name, "other");
	assert_string_equal(trace_next(trace, NULL, "begin db-write")->thread_name, "server");
}

static int count_open(const struct tracer_event *event, void *count)
{
	++*(size_t *)count;
	return 0;
}

static size_t open_at_the_end(void)
{
	struct tracer_cursor *cursor = tracer_cursor_open(temp_path("kept"), NULL, NULL);
	size_t count = 0;

	while (!tracer_cursor_done(cursor))
		tracer_cursor_poll(cursor, NULL, 0);
	tracer_cursor_open_spans(cursor, count_open, &count);
	tracer_cursor_free(cursor);
	return count;
}

static void a_span_that_never_ends_is_kept_but_does_not_keep_everything(void **state)
{
	struct run run = run_start();
	struct trace *trace;

	run_until(&run, 1000, true);
	edge(&run, true, 0, "db-lock");
	run_until(&run, 9000, false);
	trace = fly(&run, flight_opts());

	assert_int_equal(trace_one(trace, "begin db-lock")->ts_ns, AT(1000));
	assert_int_equal(open_at_the_end(), 1);
	assert_int_equal(ticks_between(trace, 995, 1500), 505);
	assert_int_equal(ticks_between(trace, 1510, 9000), 0);
}

static void a_span_whose_end_was_not_kept_does_not_look_open(void **state)
{
	struct run run = run_start();

	slow_span(&run, "request", 1000, 8);
	slow_span(&run, "unwatched", 1009, 100);
	run_until(&run, 2000, true);
	trace_one(fly(&run, flight_opts()), "end unwatched (gap)");
	assert_int_equal(open_at_the_end(), 0);
}

static void a_span_longer_than_the_history_is_kept_whole(void **state)
{
	const struct tracer_trigger patient = { "request", 10 * NS_PER_S };
	struct tracer_record_opts opts = flight_opts();
	struct run run = run_start();
	struct trace *trace;

	slow_span(&run, "request", 1000, 17000);
	run_until(&run, 20000, true);
	opts.triggers = &patient;
	opts.nr_triggers = 1;
	opts.history_bytes = 32 * KIB;
	trace = fly(&run, opts);
	assert_string_equal(slow_spans(trace), "request@1000+17000 ");
	/* Its first moments on the other thread were gone when it turned out to be slow. */
	assert_int_equal(ticks_between(trace, 0, 17000), 0);
}

static void a_backlog_larger_than_the_history_hides_no_slow_span(void **state)
{
	struct tracer_record_opts opts = flight_opts();
	struct run run = run_start();

	slow_span(&run, "request", 1000, 8);
	run_until(&run, 10000, true);
	opts.history_bytes = 32 * KIB;
	/* This cursor has all of its events queued before it delivers the first. */
	record_to_file(script_cursor(run.script, NULL), &opts, temp_path("kept"));
	script_free(run.script);
	assert_string_equal(slow_spans(read_kept(&run)), "request@1000+8 ");
}

static void a_crash_keeps_the_second_before_it_and_an_exit_does_not(void **state)
{
	static const struct {
		uint64_t status;
		size_t ticks;
	} ends[] = { { SIGSEGV | 0x80, 1000 }, { SIGKILL, 1000 }, { SIGTERM, 0 }, { 11 << 8, 0 } };

	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		struct run run = run_start();
		struct trace *trace;

		run_until(&run, 3000, true);
		lifecycle(&run, SERVER,
			  (struct tracer_lifecycle){ TRACER_THREAD_EXIT, ends[i].status }, NULL);
		trace = fly(&run, flight_opts());
		assert_int_equal(ticks_between(trace, 2000, 3000), ends[i].ticks);
		assert_int_equal(ticks_between(trace, 0, 1990), 0);
	}
}

static void a_request_keeps_the_last_second(void **state)
{
	struct tracer_record_opts opts = flight_opts();
	struct buffer file = { 0 };
	TRACER_OPTS(tracer_sink, sink, .write = write_to_buffer, .ctx = &file);
	struct run run = run_start();
	struct tracer_cursor *cursor;
	struct trace *trace;

	run_until(&run, 4000, true);
	cursor = run_open(&run);
	assert_int_equal(tracer_cursor_record_keep(cursor), -EINVAL);
	assert_int_equal(tracer_cursor_record_with(cursor, &sink, &opts, NULL), 0);
	while (tracer_cursor_info(cursor)->end_ns < AT(2000))
		tracer_cursor_poll(cursor, NULL, 1);
	assert_int_equal(tracer_cursor_record_keep(cursor), 0);
	while (!tracer_cursor_done(cursor))
		tracer_cursor_poll(cursor, NULL, 0);
	assert_int_equal(tracer_cursor_info(cursor)->events, run.nr_events);
	tracer_cursor_free(cursor);
	write_file(temp_path("kept"), test_defer(free, file.data), file.size);

	trace = read_kept(&run);
	assert_int_equal(ticks_between(trace, 1000, 2000), 1000);
	assert_in_range(ticks_between(trace, 0, 4000), 1000, 1020);
}

static void slow_spans_leave_room_under_the_cap_for_a_crash(void **state)
{
	struct tracer_record_opts opts = flight_opts();
	struct run run = run_start();
	unsigned int seed = 1;
	struct trace *trace;
	size_t size;

	for (uint64_t ms = 100; ms < 60000; ms += 40 + rand_r(&seed) % 40)
		slow_span(&run, "request", ms, 6 + rand_r(&seed) % 30);
	run_until(&run, 61000, true);
	lifecycle(&run, SERVER, (struct tracer_lifecycle){ TRACER_THREAD_EXIT, SIGABRT }, NULL);
	opts.max_bytes = 128 * KIB;
	trace = fly(&run, opts);
	assert_int_equal(ticks_between(trace, 95, 110), 15);
	assert_int_equal(ticks_between(trace, 50000, 59000), 0);
	assert_int_equal(ticks_between(trace, 60000, 61000), 1000);
	read_file(temp_path("kept"), &size);
	assert_in_range(size, opts.max_bytes / 2, opts.max_bytes);
}

static void async_at(struct run *run, uint64_t ms, pid_t tid, uint64_t id, uint32_t steps,
		     uint64_t age_ms)
{
	uint32_t site = script_site(run->script, SITE_ASYNC_STEPS, "db-call", "uid,usteps,uage_ns");
	uint8_t head[ASYNC_HEAD_MAX_BYTES];

	run_until(run, ms, true);
	script_event(run->script, tid, AT(ms), site, head,
		     (size_t)(async_head_put(head, id, steps, age_ms * MS) - head));
	run->nr_events++;
}

static void async_spans_are_kept_though_heard_of_late_or_still_open(void **state)
{
	struct run run = run_start();
	const struct seen *end;
	struct trace *trace;

	async_at(&run, 300, SERVER, 1, ASYNC_BEGIN | ASYNC_READY, 100);
	async_at(&run, 301, OTHER, 1, ASYNC_END, 0);
	async_at(&run, 600, SERVER, 2, ASYNC_BEGIN, 0);
	async_at(&run, 630, SERVER, 2, ASYNC_MAY_END, 0);
	async_at(&run, 1000, OTHER, 2, ASYNC_END_EARLIER, 0);
	async_at(&run, 1035, SERVER, 5, ASYNC_BEGIN | ASYNC_MAY_END, 21);
	async_at(&run, 1043, QUIET, 5, ASYNC_END_EARLIER, 0);
	async_at(&run, 1200, SERVER, 3, ASYNC_BEGIN | ASYNC_MAY_END, 1);
	async_at(&run, 1500, OTHER, 3, ASYNC_END_EARLIER, 0);
	async_at(&run, 1800, SERVER, 4, ASYNC_BEGIN, 0);
	run_until(&run, 2000, true);
	trace = fly(&run, flight_opts());
	end = trace_next(trace, NULL, "end db-call");
	assert_int_equal(end->span.dur_ns, 101 * MS);
	assert_int_equal(ticks_between(trace, 200, 300), 100);
	end = trace_next(trace, end, "end db-call");
	assert_string_equal(end->text, "end db-call");
	assert_int_equal(end->span.dur_ns, 30 * MS);
	assert_int_equal(ticks_between(trace, 1100, 1700), 0);
	assert_contains(slow_spans(trace), "db-call@1014+21 ");
	assert_int_equal(trace_count(trace, "begin db-call"), 4);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_slow_flow_is_kept_and_so_is_one_that_never_ends),
		TEST(flows_are_timed_in_either_order_and_in_bounded_memory),
		TEST(it_keeps_every_thread_around_slow_spans_and_little_else),
		TEST(a_span_that_never_ends_is_kept_but_does_not_keep_everything),
		TEST(a_span_whose_end_was_not_kept_does_not_look_open),
		TEST(a_span_longer_than_the_history_is_kept_whole),
		TEST(a_backlog_larger_than_the_history_hides_no_slow_span),
		TEST(a_crash_keeps_the_second_before_it_and_an_exit_does_not),
		TEST(a_request_keeps_the_last_second),
		TEST(slow_spans_leave_room_under_the_cap_for_a_crash),
		TEST(async_spans_are_kept_though_heard_of_late_or_still_open),
	};

	return RUN_TESTS(tests);
}
