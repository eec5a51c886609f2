// SPDX-License-Identifier: BSD-2-Clause
/* The summary's figures for marks, tracks, allocations, flows and loss. */
#include <stdlib.h>

#include "lib/summarize.h"

#define assert_at(root, path, value) assert_int_equal(json_int(root, path), value)

static void marks_tracks_and_allocations(void **state)
{
	struct script *script = script_new(NULL);
	uint32_t depth = script_site(script, SITE_COUNTER, "depth", "ivalue");
	uint32_t heap = script_site(script, SITE_ALLOC_FLUSH, "heap", NULL);
	json_t *root;

	for (uint64_t i = 0; i < 3; i++)
		script_event(script, 1, i, script_site(script, SITE_MARK, "miss", NULL), NULL, 0);
	script_event(script, 1, 5, script_site(script, SITE_EVENT, "login", NULL), NULL, 0);
	/* Zigzag: 8 and -3, then in another thread but earlier, 1. */
	SCRIPT_VARINTS(script, 1, 10, depth, VALUE_I64, 16);
	SCRIPT_VARINTS(script, 1, 30, depth, VALUE_I64, 5);
	SCRIPT_VARINTS(script, 2, 20, depth, VALUE_I64, 2);
	SCRIPT_VARINTS(script, 1, 40, heap, 1024, alloc_bucket(512), 2);
	SCRIPT_VARINTS(script, 1, 50, heap, 608, alloc_bucket(8), 1, alloc_bucket(600), 1);
	root = summary_as_json(summarize(script, NULL));
	assert_at(root, "marks/miss/count", 3);
	assert_at(root, "user_events/login/count", 1);
	assert_at(root, "counter_tracks/depth/min", -3);
	assert_at(root, "counter_tracks/depth/max", 8);
	assert_at(root, "counter_tracks/depth/last", -3);
	assert_true(json_num(root, "counter_tracks/depth/mean") == 2);
	assert_at(root, "allocations/heap/count", 4);
	assert_at(root, "allocations/heap/total_bytes", 1632);
	assert_at(root, "allocations/heap/buckets/0/min_bytes", 8);
	assert_at(root, "allocations/heap/buckets/1/max_bytes", 1023);
	assert_at(root, "allocations/heap/buckets/1/count", 3);
}

static void add_half(struct flow_matcher *matcher, struct flow_stats *stats, bool is_end,
		     uint64_t id, uint64_t ts_ns)
{
	struct tracer_event event = { .kind = is_end ? TRACER_KIND_FLOW_END
						     : TRACER_KIND_FLOW_BEGIN,
				      .ts_ns = ts_ns,
				      .flow_id = id };

	assert_int_equal(flow_matcher_add(matcher, stats, &event), 0);
}

static void flows_match_in_any_order(void **state)
{
	enum {
		FLOWS = 5000,
		HALVES = 2 * FLOWS
	};
	uint32_t *order = test_defer(free, calloc(HALVES, sizeof(*order)));
	unsigned short seed[3] = { 1, 2, 3 };
	struct flow_matcher matcher = { 0 };
	struct flow_stats stats = { 0 };

	for (uint32_t i = 0; i < HALVES; i++) {
		uint32_t other = (uint32_t)nrand48(seed) % (i + 1);

		order[i] = order[other];
		order[other] = i;
	}
	for (uint32_t i = 0; i < HALVES; i++) {
		uint64_t id = order[i] / 2 + 1, is_end = order[i] % 2;

		add_half(&matcher, &stats, is_end, id, 1000 + is_end * id);
	}
	assert_int_equal(stats.wall_ns.count, FLOWS);
	assert_int_equal(stats.wall_ns.total, FLOWS * (FLOWS + 1) / 2);
	assert_int_equal(stats.unended + stats.unbegun + matcher.young.size, 0);
	histogram_release(&stats.wall_ns);
	flow_matcher_release(&matcher);
}

static void flows_that_never_end_take_bounded_memory(void **state)
{
	const uint64_t begun = 3 * FLOWS_MAX_WAITING + 10;
	struct flow_matcher matcher = { 0 };
	struct flow_stats stats = { 0 };

	for (uint64_t id = 1; id <= begun; id++)
		add_half(&matcher, &stats, false, id, 0);
	assert_int_equal(matcher.young.size + matcher.old.size, FLOWS_MAX_WAITING + 10);
	assert_in_range(matcher.young.capacity + matcher.old.capacity, 1, 4 * FLOWS_MAX_WAITING);
	assert_int_equal(stats.forgotten + stats.unended, begun);
	add_half(&matcher, &stats, true, begun - FLOWS_MAX_WAITING, 7);
	add_half(&matcher, &stats, true, 1, 9);
	assert_int_equal(stats.wall_ns.total, 7);
	assert_int_equal(stats.unbegun, 1);
	histogram_release(&stats.wall_ns);
	flow_matcher_release(&matcher);
}

static void flows_cross_threads(void **state)
{
	struct script *script = script_new(NULL);
	uint32_t begin = script_site(script, SITE_FLOW_BEGIN, "queued", "uid");
	uint32_t end = script_site(script, SITE_FLOW_END, "queued", "uid");
	json_t *root;

	SCRIPT_VARINTS(script, 1, 10, begin, VALUE_U64, 7);
	SCRIPT_VARINTS(script, 1, 90, end, VALUE_U64, 8);
	SCRIPT_VARINTS(script, 1, 95, begin, VALUE_U64, 9);
	SCRIPT_VARINTS(script, 2, 40, end, VALUE_U64, 7);
	SCRIPT_VARINTS(script, 2, 50, begin, VALUE_U64, 8);
	root = summary_as_json(summarize(script, NULL));
	assert_at(root, "flows/queued/count", 2);
	assert_at(root, "flows/queued/wall_ns/total", 70);
	assert_at(root, "flows/queued/wall_ns/p50", 30);
	assert_at(root, "flows/queued/unended", 1);
}

static void add_loss(struct script *script, enum tracer_loss_cause cause, uint64_t events,
		     const char *name)
{
	batch_add_loss(script_thread(script, 1), script_sink(script), 100,
		       &(struct tracer_loss){ cause, events, 0 }, name);
}

static struct script *two_spans(void)
{
	struct script *script = script_new(NULL);

	add_span(script, 1, 0, 10, "request");
	add_span(script, 1, 10, 10, "detail");
	return script;
}

static void loss_is_shown_by_cause(void **state)
{
	struct script *script = two_spans();
	struct summary *summary;
	json_t *root;

	add_loss(script, TRACER_LOSS_OVERFLOW, 1000, "");
	add_loss(script, TRACER_LOSS_OVERFLOW, 200, "");
	add_loss(script, TRACER_LOSS_DAMAGE, 34, "");
	summary = summarize(script, NULL);
	root = summary_as_json(summary);
	assert_at(root, "lost_events", 1234);
	assert_string_equal(json_text(root, "loss/0/cause"), "overflow");
	assert_at(root, "loss/0/gaps", 2);
	assert_at(root, "loss/1/events", 34);
	assert_contains(summary_as_text(summary, 0), "1,234 lost");
	assert_contains(summary_as_text(summary, 0),
			"1,200 events, in 2 gaps: the tracer fell behind");
}

static void uncounted_loss_is_not_zero(void **state)
{
	struct script *script = two_spans();
	struct summary *summary;

	add_loss(script, TRACER_LOSS_DAMAGE, TRACER_UNKNOWN, "");
	summary = summarize(script, NULL);
	assert_true(json_is_null(json_at(summary_as_json(summary), "lost_events")));
	assert_contains(summary_as_text(summary, 0), "some lost");
}

static void probes_that_were_off_make_their_span_partial(void **state)
{
	struct script *script = two_spans();
	struct summary *summary;

	add_loss(script, TRACER_LOSS_PROBES_OFF, TRACER_UNKNOWN, "detail");
	summary = summarize(script, NULL);
	assert_true(json_is_true(json_at(summary_as_json(summary), "spans/detail/partial")));
	assert_true(json_is_false(json_at(summary_as_json(summary), "spans/request/partial")));
	assert_contains(summary_as_text(summary, 0), "\n*detail");
}

static void a_pause_makes_every_name_partial(void **state)
{
	struct script *script = two_spans();
	struct summary *summary;
	json_t *root;

	SCRIPT_VARINTS(script, 1, 30, script_site(script, SITE_FLOW_BEGIN, "queued", "uid"),
		       VALUE_U64, 7);
	SCRIPT_VARINTS(script, 1, 40, script_site(script, SITE_COUNTER, "depth", "ivalue"),
		       VALUE_I64, 2);
	SCRIPT_VARINTS(script, 1, 50, script_site(script, SITE_ALLOC_FLUSH, "heap", NULL), 8,
		       alloc_bucket(8), 1);
	batch_add_lifecycle(script_thread(script, 1), script_sink(script), 100,
			    &(struct tracer_lifecycle){ TRACER_TRACING_PAUSE, 0 }, "");
	summary = summarize(script, NULL);
	root = summary_as_json(summary);
	assert_true(json_is_true(json_at(root, "spans/request/partial")));
	assert_true(json_is_true(json_at(root, "flows/queued/partial")));
	assert_true(json_is_true(json_at(root, "counter_tracks/depth/partial")));
	assert_true(json_is_true(json_at(root, "allocations/heap/partial")));
	assert_contains(summary_as_text(summary, 0), "\n*queued");
	assert_contains(summary_as_text(summary, 0), "\n*depth");
	assert_contains(summary_as_text(summary, 0), "\n*heap");
}

static void loss_that_was_counted_in_part_is_a_lower_bound(void **state)
{
	struct script *script = two_spans();

	add_loss(script, TRACER_LOSS_OVERFLOW, 12, "");
	add_loss(script, TRACER_LOSS_DAMAGE, TRACER_UNKNOWN, "");
	assert_contains(summary_as_text(summarize(script, NULL), 0), "events, over 12 lost");
}

static void the_top_bucket_has_no_maximum(void **state)
{
	struct script *script = script_new(NULL);
	json_t *root;

	SCRIPT_VARINTS(script, 1, 10, script_site(script, SITE_ALLOC_FLUSH, "heap", NULL), 900,
		       ALLOC_BUCKETS + ALLOC_WORD_BUCKETS - 1, 1);
	root = summary_as_json(summarize(script, NULL));
	assert_at(root, "allocations/heap/buckets/0/min_bytes", 800);
	assert_true(json_is_null(json_at(root, "allocations/heap/buckets/0/max_bytes")));
}

static void a_total_of_bytes_that_overflows_is_unknown(void **state)
{
	struct script *script = script_new(NULL);
	uint32_t heap = script_site(script, SITE_ALLOC_FLUSH, "heap", NULL);
	json_t *root;

	for (uint64_t i = 0; i < 5; i++)
		SCRIPT_VARINTS(script, 1, i, heap, 1ULL << 62, alloc_bucket(1ULL << 62), 1);
	root = summary_as_json(summarize(script, NULL));
	assert_true(json_is_null(json_at(root, "allocations/heap/total_bytes")));
}

static void values_that_a_double_would_change_are_strings(void **state)
{
	struct script *script = script_new(NULL);
	uint32_t depth = script_site(script, SITE_COUNTER, "depth", "ivalue");
	json_t *root;

	SCRIPT_VARINTS(script, 1, 10, depth, VALUE_I64, zigzag_encode(INT64_MAX));
	SCRIPT_VARINTS(script, 1, 20, depth, VALUE_I64, zigzag_encode(-5));
	SCRIPT_VARINTS(script, 1, 30, script_site(script, SITE_BEGIN, "query", "uuser"), VALUE_U64,
		       (1ULL << 53) + 1);
	script_end(script, 1, 40, "query");
	root = summary_as_json(summarize(script, &(struct summary_opts){ .group_by = "user" }));
	assert_at(root, "counter_tracks/depth/min", -5);
	assert_string_equal(json_text(root, "counter_tracks/depth/max"), "9223372036854775807");
	assert_string_equal(json_text(root, "spans/query/groups/0/value"), "9007199254740993");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(marks_tracks_and_allocations),
		TEST(flows_match_in_any_order),
		TEST(flows_that_never_end_take_bounded_memory),
		TEST(flows_cross_threads),
		TEST(loss_is_shown_by_cause),
		TEST(uncounted_loss_is_not_zero),
		TEST(probes_that_were_off_make_their_span_partial),
		TEST(a_pause_makes_every_name_partial),
		TEST(loss_that_was_counted_in_part_is_a_lower_bound),
		TEST(the_top_bucket_has_no_maximum),
		TEST(a_total_of_bytes_that_overflows_is_unknown),
		TEST(values_that_a_double_would_change_are_strings),
	};

	return RUN_TESTS(tests);
}
