// SPDX-License-Identifier: BSD-2-Clause
/* What events hold, in C and in C++. */
#include <stdlib.h>
#include <string.h>

#include "lib/trace.h"

static struct trace *run(const char *program, const char *scenario)
{
	return trace_run(target_start(program, ARGV(scenario)), NULL);
}

static void check_text_field(const struct seen *seen, bool cut)
{
	const struct tracer_field *field = &seen->fields[0];

	assert_int_equal(field->cut, cut);
	assert_int_equal(!!(seen->flags & TRACER_EVENT_CUT), cut);
	assert_in_range(field->size, 1024, cut ? 4096 : 1024);
	for (size_t i = 0; i < field->size; i++)
		assert_int_equal(field->data[i], 'a' + i % 26);
}

static void a_long_payload_is_cut_and_flagged(void **state)
{
	struct trace *trace = run("producer", "payloads");

	check_text_field(trace_one(trace, "event whole"), false);
	check_text_field(trace_one(trace, "event long-string"), true);
	check_text_field(trace_one(trace, "event long-bytes"), true);
	check_text_field(trace_one(trace, "end long-span"), true);
	assert_contains(trace_one(trace, "event long-string")->text, "' after=7");
	assert_int_equal(trace_one(trace, "mark last")->flags & TRACER_EVENT_CUT, 0);
}

static void a_pause_hides_events_and_shows_itself(void **state)
{
	struct trace *trace = run("producer", "pauses");
	const struct seen *pause = trace_one(trace, "lifecycle tracing_pause");
	const struct seen *resume = trace_one(trace, "lifecycle tracing_resume");

	assert_trace(trace, 0, "begin across\nend across\nmark shown\n");
	assert_true(trace_one(trace, "begin across") < pause && pause < resume);
	assert_true(resume < trace_one(trace, "mark shown"));
}

static void a_program_can_start_paused(void **state)
{
	struct process *target = process_start(
		ARGV("env", "TRACER_PAUSED=1", target_path("producer"), "starts-paused"));

	process_expect(target, "ready");
	assert_trace(trace_run(target, NULL), 0, "mark shown\n");
}

static void a_span_left_by_longjmp_is_incomplete(void **state)
{
	assert_trace(run("producer", "jumps"), 0,
		     "begin outer\nbegin left\nend left (abandoned)\nend outer\n");
}

static void spans_open_at_the_attach_are_not_counted(void **state)
{
	assert_trace(run("threads", "already-open"), 0,
		     "begin job\nbegin step\nend step\nend job\n"
		     "end early (no begin)\n"
		     "begin job\nbegin step\nend step\nend job\n");
}

struct histogram {
	uint64_t count;
	uint64_t total_bytes;
	struct tracer_alloc_bucket buckets[16];
};

/* Sums the flushes of "heap" into the first histogram, and those of "other" into the second. */
static int add_flush(const struct tracer_event *event, void *ctx)
{
	struct histogram *sum = (struct histogram *)ctx + !strcmp(event->name, "other");

	if (event->kind != TRACER_KIND_ALLOC)
		return 0;
	sum->count += event->alloc->count;
	sum->total_bytes += event->alloc->total_bytes;
	for (uint32_t i = 0; i < event->alloc->nr_buckets; i++) {
		const struct tracer_alloc_bucket *from = &event->alloc->buckets[i];
		struct tracer_alloc_bucket *to = sum->buckets;

		while (to->count && to->min_bytes != from->min_bytes && to < &sum->buckets[15])
			to++;
		*to = (struct tracer_alloc_bucket){ from->min_bytes, from->max_bytes,
						    to->count + from->count };
	}
	return 0;
}

static uint64_t bucket_count(const struct histogram *sum, uint64_t min_bytes, uint64_t max_bytes)
{
	for (size_t i = 0; i < ARRAY_SIZE(sum->buckets); i++)
		if (sum->buckets[i].min_bytes == min_bytes &&
		    sum->buckets[i].max_bytes == max_bytes)
			return sum->buckets[i].count;
	return 0;
}

static void allocation_histograms_are_exact_under_threads(void **state)
{
	const uint64_t rounds = 50000, each = 4 * rounds;
	static struct histogram sums[2];

	trace_run(target_start("producer", ARGV("allocations", format("%lu", rounds))),
		  TRACE_OPTS(.fn = add_flush, .ctx = sums));
	assert_int_equal(sums[0].count, 10 * each);
	assert_int_equal(sums[0].total_bytes,
			 each * (0 + 9 + 10 + 19 + 99 + 100 + 127 + 128 + 255 + MIB));
	assert_int_equal(bucket_count(&sums[0], 0, 0), each);
	assert_int_equal(bucket_count(&sums[0], 9, 9), each);
	assert_int_equal(bucket_count(&sums[0], 10, 19), 2 * each);
	assert_int_equal(bucket_count(&sums[0], 90, 99), each);
	assert_int_equal(bucket_count(&sums[0], 100, 127), 2 * each);
	assert_int_equal(bucket_count(&sums[0], 128, 255), 2 * each);
	assert_int_equal(bucket_count(&sums[0], MIB, 2 * MIB - 1), each);
	assert_int_equal(sums[1].count, each);
	assert_int_equal(bucket_count(&sums[1], 5, 5), each);
}

static void cxx_scopes_end_when_an_exception_leaves_them(void **state)
{
	assert_trace(run("cxx", "scopes"), 0,
		     "begin catcher\nbegin thrower\nend thrower\nmark caught\nend catcher\n");
}

static void a_cxx_flow_ends_once_wherever_it_was_moved(void **state)
{
	struct trace *trace = run("cxx", "flows");
	const struct seen *sent = trace_one(trace, "send moved");
	const struct seen *received = trace_one(trace, "receive moved");

	assert_trace(trace, 0,
		     "send moved\nmark arrived\nreceive moved\nsend dropped\nreceive dropped\n");
	assert_int_equal(sent->flow_id, received->flow_id);
	assert_int_not_equal(sent->tid, received->tid);
	assert_int_not_equal(sent->flow_id, trace_one(trace, "send dropped")->flow_id);
}

static void each_poll_is_a_span_with_a_flow_to_the_next(void **state)
{
	struct trace *trace = run("cxx", "polled");
	const struct seen *sent = NULL;

	assert_trace(trace, 0,
		     "begin task\nsend task\nend task\n"
		     "begin task\nreceive task\nsend task\nend task\n"
		     "begin task\nreceive task\nsend task\nend task\n");
	for (int i = 0; i < 2; i++) {
		sent = trace_next(trace, sent, "send task");
		assert_int_equal(trace_next(trace, sent, "receive task")->flow_id, sent->flow_id);
		assert_int_not_equal(trace_next(trace, sent, "receive task")->tid, sent->tid);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_long_payload_is_cut_and_flagged),
		TEST(a_pause_hides_events_and_shows_itself),
		TEST(a_program_can_start_paused),
		TEST(a_span_left_by_longjmp_is_incomplete),
		TEST(spans_open_at_the_attach_are_not_counted),
		TEST(allocation_histograms_are_exact_under_threads),
		TEST(cxx_scopes_end_when_an_exception_leaves_them),
		TEST(a_cxx_flow_ends_once_wherever_it_was_moved),
		TEST(each_poll_is_a_span_with_a_flow_to_the_next),
	};

	return RUN_TESTS(tests);
}
