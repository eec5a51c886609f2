// SPDX-License-Identifier: BSD-2-Clause
/* What watch counts, as a scrape shows it; and the queue of traces. */
#include <stdlib.h>

#include "lib/scene.h"
#include "telemetry/address.h"
#include "telemetry/metrics.h"
#include "telemetry/publisher/exposition.h"
#include "telemetry/publisher/sender.h"
#include "telemetry/queue.h"
#include "telemetry/series.h"

#define DURATION "tracer_span_duration_seconds"

struct fixture {
	struct board board;
	struct receipts receipts;
	struct metrics *metrics;
	uint64_t now_ns;
};

static void free_fixture(void *fixture)
{
	metrics_free(((struct fixture *)fixture)->metrics);
	free(fixture);
}

static struct fixture *fixture_new(void)
{
	struct fixture *fixture = test_defer(free_fixture, calloc(1, sizeof(*fixture)));

	fixture->metrics = metrics_new(&fixture->board.metrics);
	fixture->now_ns = monotonic_ns();
	return fixture;
}

static struct actor *new_process(void)
{
	return actor_new(scene_new(TRACER_ORIGIN_BPF), 7, "worker");
}

static void count_all(struct fixture *fixture, struct actor *actor)
{
	struct tracer_cursor *cursor = script_cursor(actor->scene->script, NULL);

	assert_int_equal(metrics_follow(fixture->metrics, cursor), 0);
	while (!tracer_cursor_done(cursor))
		assert_true(tracer_cursor_poll(cursor, NULL, 0) >= 0);
	tracer_cursor_free(cursor);
}

static void pass_minutes(struct fixture *fixture, unsigned int minutes)
{
	while (minutes--)
		metrics_tick(fixture->metrics, 1, fixture->now_ns += 60 * NS_PER_S);
}

static const char *scrape(struct fixture *fixture, bool openmetrics)
{
	struct buffer text = { 0 };

	assert_int_equal(exposition_write(&fixture->board, &fixture->receipts, openmetrics, &text),
			 0);
	return test_defer(free, text.data);
}

#define assert_line(text, line) assert_contains(text, "\n" line "\n")

/* Of the samples that start with @start. */
static uint64_t total(const char *text, const char *start, size_t *nr_samples)
{
	uint64_t sum = 0;

	start = format("\n%s", start);
	for (*nr_samples = 0; (text = strstr(text, start)); ++*nr_samples) {
		text = strchr(text + 1, '\n');
		sum += strtoull(memrchr(text - 21, ' ', 21), NULL, 10);
	}
	return sum;
}

static void serve(struct actor *actor, const char *span, const char *op, double time)
{
	enter(actor, span);
	annotate_text(actor, "op", op);
	run(actor, time);
	leave(actor);
}

static void a_bucket_includes_its_bound(void **state)
{
	struct fixture *fixture = fixture_new();
	struct actor *actor = new_process();
	struct script *script = actor->scene->script;
	const struct series *series = &fixture->board.metrics.series[1];
	uint64_t now_ns = 0;
	const char *text;

	/* Each bucket gets its least and its greatest. */
	for (unsigned int i = 0; i < 2 * NR_BUCKETS; i++) {
		script_begin(script, 7, now_ns, "request");
		now_ns += i % 2 ? min_u64(bucket_bound_ns(i / 2), 1000 * NS_PER_S)
			  : i	? bucket_bound_ns(i / 2 - 1) + 1
				: 0;
		script_end(script, 7, now_ns, "request");
	}
	count_all(fixture, actor);
	for (size_t i = 0; i < NR_BUCKETS; i++)
		assert_int_equal(series->buckets[i], 2);
	text = scrape(fixture, true);
	assert_line(text, DURATION "_bucket{span=\"request\",le=\"1e-06\"} 2");
	assert_line(text, DURATION "_bucket{span=\"request\",le=\"0.0025\"} 22");
	assert_line(text, DURATION "_bucket{span=\"request\",le=\"100.0\"} 50");
	assert_line(text, DURATION "_bucket{span=\"request\",le=\"+Inf\"} 52");
	assert_line(text, DURATION "_count{span=\"request\"} 52");
}

static void causes_add_up_and_go_on_with_the_next_cursor(void **state)
{
	struct fixture *fixture = fixture_new();
	const char *text;

	for (int i = 0; i < 2; i++) {
		struct actor *actor = new_process();

		/* The name gets another id. */
		if (i)
			work(actor, "start", 1);
		enter_counted(actor, "request");
		annotate(actor, "op", 3);
		run(actor, 100);
		block(actor, TRACER_WAIT_FUTEX, 2000, NULL, 30);
		block(actor, TRACER_WAIT_IO, 400, NULL, 0);
		preempt(actor, 5, NULL);
		leave(actor);
		count_all(fixture, actor);
	}
	text = scrape(fixture, true);
#define LABELS "{span=\"request\",op=\"3\""
	assert_line(text, DURATION "_count" LABELS "} 2");
	assert_line(text, DURATION "_sum" LABELS "} 0.005070000");
	assert_line(text,
		    "tracer_span_cause_seconds_total" LABELS ",cause=\"on_cpu\"} 0.000200000");
	assert_line(text, "tracer_span_cause_seconds_total" LABELS ",cause=\"futex\"} 0.004000000");
	assert_line(text, "tracer_span_cause_seconds_total" LABELS ",cause=\"io\"} 0.000800000");
	assert_line(text,
		    "tracer_span_cause_seconds_total" LABELS ",cause=\"run_queue\"} 0.000060000");
	assert_line(text,
		    "tracer_span_cause_seconds_total" LABELS ",cause=\"throttled\"} 0.000010000");
	assert_line(text, "tracer_span_cause_seconds_total" LABELS ",cause=\"ready\"} 0.000000000");
	assert_line(text, "tracer_span_perf_events_total" LABELS ",counter=\"cycles\"} 200000");
	assert_line(text, "tracer_span_perf_readings_total" LABELS ",counter=\"cycles\"} 2");
	assert_lacks(text, "{span=\"start\",counter=");
	assert_lacks(text, "tracer_probe_cost_seconds");
}

static void a_span_across_a_gap_has_no_duration(void **state)
{
	struct fixture *fixture = fixture_new();
	struct actor *actor = new_process();
	struct script *script = actor->scene->script;
	const char *text;

	script_begin(script, 7, 10, "request");
	batch_add_loss(script_thread(script, 7), script_sink(script), 20,
		       &(struct tracer_loss){ TRACER_LOSS_OVERFLOW, 12, 0 }, NULL);
	batch_add_loss(script_thread(script, 7), script_sink(script), 30,
		       &(struct tracer_loss){ TRACER_LOSS_OVERFLOW, TRACER_UNKNOWN, 0 }, NULL);
	count_all(fixture, actor);
	text = scrape(fixture, true);
	assert_line(text, DURATION "_count{span=\"request\"} 0");
	assert_line(text, "tracer_span_incomplete_total{span=\"request\"} 1");
	assert_line(text, "tracer_gaps_total{reason=\"overflow\"} 2");
	assert_line(text, "tracer_lost_events_total{reason=\"overflow\"} 12");
}

static void texts_with_one_label_share_a_series(void **state)
{
	struct fixture *fixture = fixture_new();
	struct actor *actor = new_process();
	const char *text;
	size_t count;

	serve(actor, "a\"b\n", "\xff", 1);
	serve(actor, "a\"b\\n", "\\xff", 1);
	serve(actor, "long", format("%0900d", 1), 1);
	serve(actor, "long", format("%0900d", 2), 1);
	count_all(fixture, actor);
	text = scrape(fixture, true);
	assert_line(text, DURATION "_count{span=\"a\\\"b\\\\n\",op=\"\\\\xff\"} 2");
	assert_contains(text, format(DURATION "_count{span=\"long\",op=\"%0199d…\"} 2\n", 0));
	assert_int_equal(total(text, DURATION "_count", &count), 4);
	assert_int_equal(count, 2);
}

static void labels_are_bounded_and_no_span_is_lost(void **state)
{
	struct fixture *fixture = fixture_new();
	struct actor *actor = new_process();
	const char *text;
	size_t count;

	for (int i = 0; i < 300; i++)
		serve(actor, "request", format("op%d", i), 1);
	for (int i = 0; i < 1000; i++)
		work(actor, format("span%d", i), 1);
	count_all(fixture, actor);
	text = scrape(fixture, true);
	assert_int_equal(total(text, DURATION "_count{span=\"request\"", &count), 300);
	assert_int_equal(count, MAX_OPS_PER_SPAN + 1);
	assert_line(text, DURATION "_count{span=\"request\",op=\"(other)\"} 200");
	assert_int_equal(total(text, DURATION "_count", &count), 1300);
	assert_in_range(count, 400, MAX_SERIES);
	assert_int_equal(total(text, "tracer_unlabelled_spans_total", &count),
			 200 + total(text, DURATION "_count{span=\"(other)\"", &count));
}

static void serve_ops(struct fixture *fixture, const char *prefix, int count)
{
	struct actor *actor = new_process();

	for (int i = 0; i < count; i++)
		serve(actor, "request", format("%s%d", prefix, i), 1);
	count_all(fixture, actor);
}

static void idle_labels_go_only_when_others_need_their_room(void **state)
{
	struct fixture *fixture = fixture_new();
	size_t count;

	serve_ops(fixture, "old", MAX_OPS_PER_SPAN);
	pass_minutes(fixture, 60);
	assert_int_equal(total(scrape(fixture, true), DURATION "_count", &count), MAX_OPS_PER_SPAN);
	serve_ops(fixture, "old", 1);
	serve_ops(fixture, "new", 1);
	assert_lacks(scrape(fixture, true), "new0");
	pass_minutes(fixture, 1);
	serve_ops(fixture, "new", 1);
	assert_line(scrape(fixture, true), DURATION "_count{span=\"request\",op=\"new0\"} 1");
	assert_line(scrape(fixture, true), DURATION "_count{span=\"request\",op=\"old0\"} 2");
	assert_lacks(scrape(fixture, true), "old1");
}

static int take_a_pause(const struct tracer_event *event, void *fixture)
{
	pass_minutes(fixture, 30);
	return 0;
}

static void a_name_that_found_no_room_gets_it_later(void **state)
{
	TRACER_OPTS(tracer_callbacks, callbacks, .mark = take_a_pause);
	TRACER_OPTS(tracer_cursor_opts, opts, .callbacks = &callbacks);
	struct fixture *fixture = fixture_new();
	struct actor *actor = new_process();
	struct tracer_cursor *cursor;

	for (int i = 0; i < MAX_SERIES; i++)
		work(actor, format("span%d", i), 1);
	for (int i = 0; i < 2; i++) {
		work(actor, "late", 1);
		mark(actor, "pause");
	}
	work(actor, "late", 1);
	work(actor, "span0", 1);
	cursor = script_cursor(actor->scene->script, &opts);
	assert_int_equal(metrics_follow(fixture->metrics, cursor), 0);
	while (!tracer_cursor_done(cursor))
		assert_true(tracer_cursor_poll(cursor, fixture, 0) >= 0);
	tracer_cursor_free(cursor);
	assert_line(scrape(fixture, true), DURATION "_count{span=\"late\"} 1");
	assert_line(scrape(fixture, true), DURATION "_count{span=\"span0\"} 1");
}

static void a_bucket_names_its_latest_incident(void **state)
{
	struct fixture *fixture = fixture_new();
	struct actor *actor = new_process();

	serve(actor, "request", "GET", 7000);
	serve(actor, "request", "PUT", 7000);
	count_all(fixture, actor);
	metrics_add_incident(fixture->metrics, "first", "request", "GET", 6 * NS_PER_MS);
	metrics_add_incident(fixture->metrics, "second", "request", "GET", 7 * NS_PER_MS);
	metrics_add_incident(fixture->metrics, "crash", NULL, NULL, 0);
	assert_contains(scrape(fixture, true),
			"op=\"GET\",le=\"0.01\"} 1 # {incident=\"second\"} 0.007000000 ");
	assert_contains(scrape(fixture, true), "op=\"GET\",le=\"0.025\"} 1\n");
	assert_contains(scrape(fixture, true), "op=\"PUT\",le=\"0.01\"} 1\n");
	assert_line(scrape(fixture, true), "tracer_incidents_total 3");
	assert_lacks(scrape(fixture, false), "incident=");
}

static void a_full_queue_counts_what_it_drops_and_wraps_around(void **state)
{
	const size_t size = 100001, room = QUEUE_BYTES / (size + sizeof(struct trace_header));
	struct fixture *fixture = fixture_new();
	struct trace_queue *queue = &fixture->board.queue;
	uint8_t *trace = test_defer(free, malloc(size));
	struct trace_batch batch = { 0 };

	for (size_t round = 1; round <= 3; round++) {
		size_t nr_taken = 0;

		for (size_t i = 0; i < room + 5; i++)
			queue_put(queue, &fixture->receipts,
				  bytes_of(memset(trace, (int)(round + i), size), size), 2);
		assert_int_equal(queue->nr_shut_out, round * 10);
		for (; queue_peek(queue, &fixture->receipts, &batch);
		     fixture->receipts.tail = batch.end) {
			assert_int_equal(batch.nr_spans * size, 2 * batch.body.size);
			for (size_t at = 0; at < batch.body.size; at += size)
				assert_memory_equal(batch.body.data + at,
						    memset(trace, (int)(round + nr_taken++), size),
						    size);
		}
		assert_int_equal(nr_taken, room);
	}
	buffer_release(&batch.body);
}

static void retries_back_off_with_jitter_and_obey_the_collector(void **state)
{
	assert_int_equal(retry_delay_ns(1, 0, 0), 250 * NS_PER_MS);
	assert_int_equal(retry_delay_ns(1, 0, 1), 500 * NS_PER_MS);
	assert_int_equal(retry_delay_ns(4, 0, 1), 4 * NS_PER_S);
	assert_int_equal(retry_delay_ns(100000, 0, 1), 30 * NS_PER_S);
	assert_int_equal(retry_delay_ns(1, 90 * NS_PER_S, 0), 90 * NS_PER_S);
}

static const char *parsed(const char *text)
{
	struct tracer_error error;
	union address address;

	return format("%s", address_parse(text, &address, &error) ? error.cause
								  : address_text(&address).s);
}

static void an_address_is_loopback_unless_it_says_otherwise(void **state)
{
	assert_string_equal(parsed("9464"), "127.0.0.1:9464");
	assert_string_equal(parsed(":9464"), "127.0.0.1:9464");
	assert_string_equal(parsed("localhost:80"), "127.0.0.1:80");
	assert_string_equal(parsed("0.0.0.0:80"), "0.0.0.0:80");
	assert_string_equal(parsed("[::1]:80"), "[::1]:80");
	assert_contains(parsed("65536"), "does not end in a port");
	assert_contains(parsed("127.0.0.1"), "does not end in a port");
	assert_contains(parsed(""), "does not end in a port");
	assert_contains(parsed("::1:80"), "does not start with an IP address");
	assert_contains(parsed("http://127.0.0.1:80"), "does not start with an IP address");
}

static void the_time_that_the_budget_took_is_counted(void **state)
{
	static const enum tracer_coverage changes[] = { TRACER_COVERAGE_SOCKETS,
							TRACER_COVERAGE_OFF, TRACER_COVERAGE_FULL };
	struct fixture *fixture = fixture_new();
	struct actor *actor = new_process();
	struct script *script = actor->scene->script;
	const char *text;

	for (uint64_t i = 0; i < ARRAY_SIZE(changes); i++)
		batch_add_lifecycle(script_thread(script, 9), script_sink(script), NS_PER_S << i,
				    &(struct tracer_lifecycle){ TRACER_COVERAGE, changes[i] },
				    "query");
	count_all(fixture, actor);
	text = scrape(fixture, false);
	assert_line(text, "tracer_span_from_sockets_seconds_total{span=\"query\"} 1.000000000");
	assert_line(text, "tracer_span_untraced_seconds_total{span=\"query\"} 2.000000000");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(the_time_that_the_budget_took_is_counted),
		TEST(a_bucket_includes_its_bound),
		TEST(causes_add_up_and_go_on_with_the_next_cursor),
		TEST(a_span_across_a_gap_has_no_duration),
		TEST(texts_with_one_label_share_a_series),
		TEST(labels_are_bounded_and_no_span_is_lost),
		TEST(idle_labels_go_only_when_others_need_their_room),
		TEST(a_name_that_found_no_room_gets_it_later),
		TEST(a_bucket_names_its_latest_incident),
		TEST(a_full_queue_counts_what_it_drops_and_wraps_around),
		TEST(retries_back_off_with_jitter_and_obey_the_collector),
		TEST(an_address_is_loopback_unless_it_says_otherwise),
	};

	return RUN_TESTS(tests);
}
