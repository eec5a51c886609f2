// SPDX-License-Identifier: BSD-2-Clause
/* The summary's figures for spans, from traces whose answers are known. */
#include <string.h>

#include "lib/summarize.h"

#define assert_at(root, path, value) assert_int_equal(json_int(root, path), value)
#define assert_null_at(root, path) assert_true(json_is_null(json_at(root, path)))

static void counts_times_and_percentiles(void **state)
{
	struct script *script = script_new(NULL);
	json_t *root;

	for (uint64_t i = 1; i <= 100; i++) {
		pid_t tid = 1 + (pid_t)(i % 3);

		script_begin(script, tid, i * 1000, "request");
		add_span(script, tid, i * 1000 + 5, i, "parse");
		script_end(script, tid, i * 1000 + i + 20, "request");
	}
	root = summary_as_json(summarize(script, NULL));
	assert_at(root, "version", 1);
	assert_at(root, "events", 400);
	assert_at(root, "lost_events", 0);
	assert_at(root, "duration_ns", 100120);
	assert_string_equal(json_text(root, "spans/0/name"), "request");
	assert_at(root, "spans/request/self_ns", 2000);
	assert_at(root, "spans/parse/count", 100);
	assert_at(root, "spans/parse/incomplete", 0);
	assert_true(json_is_false(json_at(root, "spans/parse/partial")));
	assert_at(root, "spans/parse/wall_ns/total", 5050);
	assert_at(root, "spans/parse/wall_ns/min", 1);
	assert_at(root, "spans/parse/wall_ns/p50", 50);
	assert_at(root, "spans/parse/wall_ns/p90", 90);
	assert_at(root, "spans/parse/wall_ns/p99", 99);
	assert_at(root, "spans/parse/wall_ns/p999", 100);
	assert_at(root, "spans/parse/wall_ns/max", 100);
}

static void the_breakdown_sums_to_the_whole(void **state)
{
	struct script *script = script_new(NULL);
	json_t *root;

	script_begin(script, 1, 0, "request");
	SCRIPT_VARINTS(script, 1, 100, EVENT_SWITCH_OUT, 0, 1 + TRACER_WAIT_FUTEX);
	SCRIPT_VARINTS(script, 1, 400, EVENT_SWITCH_IN, 0, 1 + 50, 20, 0, 0, 0, 0, 0, 0);
	script_event(script, 1, 500, EVENT_SCHED_UNKNOWN, NULL, 0);
	script_event(script, 1, 507, EVENT_SCHED_KNOWN, NULL, 0);
	script_end(script, 1, 1000, "request");
	add_span(script, 1, 2000, 1000, "request");
	script_event(script, 1, 4000, EVENT_SCHED_UNKNOWN, NULL, 0);
	add_span(script, 1, 5000, 60, "unseen");
	root = summary_as_json(summarize(script, NULL));
	assert_at(root, "spans/request/blocked_ns", 250);
	assert_at(root, "spans/request/blocked_by_ns/futex", 250);
	assert_at(root, "spans/request/blocked_by_ns/io", 0);
	assert_at(root, "spans/request/run_queue_ns", 50);
	assert_at(root, "spans/request/throttled_ns", 20);
	assert_at(root, "spans/request/unknown_ns", 7);
	assert_at(root, "spans/request/on_cpu_ns", 2000 - 250 - 50 - 7);
	assert_null_at(root, "spans/unseen/on_cpu_ns");
	assert_at(root, "spans/unseen/unknown_ns", 60);
}

static void a_program_that_recorded_itself_has_no_kernel_figures(void **state)
{
	struct script *script = script_new(&(struct tracer_info){ .origin = TRACER_ORIGIN_SELF });
	json_t *root;

	add_span(script, 1, 0, 100, "request");
	root = summary_as_json(summarize(script, NULL));
	assert_at(root, "spans/request/self_ns", 100);
	assert_at(root, "spans/request/unknown_ns", 100);
	assert_null_at(root, "spans/request/on_cpu_ns");
	assert_null_at(root, "spans/request/run_queue_ns");
	assert_null_at(root, "spans/request/blocked_ns");
	assert_null_at(root, "spans/request/ipc");
	assert_null_at(root, "sched_events");
	assert_int_equal(json_object_size(json_at(root, "spans/request/counters")), 0);
}

static void counters_say_what_they_cover(void **state)
{
	struct script *script = counting_script();
	struct summary *summary;
	json_t *root;

	add_counted_span(script, 0, 10, "request", 3, 300, 100);
	add_counted_span(script, 20, 10, "request", 1, 5000, 0);
	add_counted_span(script, 40, 10, "request", 0, 0, 0);
	add_counted_span(script, 60, 10, "unread", 0, 0, 0);
	summary = summarize(script, NULL);
	root = summary_as_json(summary);
	assert_at(root, "spans/request/counters/instructions:u/total", 5300);
	assert_at(root, "spans/request/counters/instructions:u/spans", 2);
	assert_at(root, "spans/request/counters/cycles:u/spans", 1);
	assert_true(json_num(root, "spans/request/ipc") == 3);
	assert_null_at(root, "spans/unread/counters/cycles:u/total");
	assert_string_equal(json_text(root, "started_at"), "2026-01-01T00:00:00Z");
	assert_string_equal(json_text(root, "counter_set/choice"), "hardware");
	assert_at(root, "probe_cost/counted_probe_ns", 1800);
	assert_null_at(root, "probe_cost/empty_span_counters/cycles:u");
	assert_contains(summary_as_text(summary, 0), "2.65k       100  3.00       33%\n");
	assert_contains(summary_as_text(summary, 0), "(the hardware set)");
	assert_contains(summary_as_text(summary, 0), "reports 900 ns, 8 instructions:u.");
}

static void incomplete_spans_are_in_no_figure(void **state)
{
	struct script *script = script_new(NULL);
	json_t *root;

	script_end(script, 1, 10, "request");
	script_begin(script, 1, 20, "request");
	script_begin(script, 1, 30, "parse");
	script_end(script, 1, 50, "request");
	script_begin(script, 1, 60, "request");
	script_begin(script, 2, 100, "stuck");
	add_span(script, 3, 990, 10, "last");
	root = summary_as_json(summarize(script, NULL));
	assert_at(root, "spans/request/count", 1);
	assert_at(root, "spans/request/incomplete", 2);
	assert_at(root, "spans/request/open", 1);
	assert_at(root, "spans/request/wall_ns/total", 30);
	assert_at(root, "spans/parse/count", 0);
	assert_null_at(root, "spans/parse/wall_ns/p50");
	assert_at(root, "open_spans/0/age_ns", 940);
	assert_at(root, "open_spans/stuck/age_ns", 900);
	assert_at(root, "open_spans/stuck/tid", 2);
}

static void add_nested(struct script *script, uint64_t start_ns, const char *outer,
		       uint64_t inner_ns)
{
	script_begin(script, 1, start_ns, outer);
	add_span(script, 1, start_ns, inner_ns, "lock");
	script_end(script, 1, start_ns + 100, outer);
}

static struct script *two_paths(void)
{
	struct script *script = script_new(NULL);

	add_nested(script, 0, "read", 10);
	add_nested(script, 100, "write", 40);
	add_nested(script, 200, "read", 20);
	add_span(script, 1, 300, 5, "lock");
	return script;
}

static void the_call_tree_keeps_paths_apart(void **state)
{
	TRACER_OPTS(tracer_filter, filter, .names = ARGV("lock"), .nr_names = 1, .from_ns = 150);
	json_t *root = summary_as_json(summarize(two_paths(), NULL));

	assert_string_equal(json_text(root, "call_tree/0/name"), "read");
	assert_at(root, "call_tree/read/self_ns", 170);
	assert_at(root, "call_tree/read/children/lock/count", 2);
	assert_at(root, "call_tree/read/children/lock/total_ns", 30);
	assert_at(root, "call_tree/write/children/lock/total_ns", 40);
	assert_at(root, "call_tree/lock/total_ns", 5);

	root = summary_as_json(summarize(two_paths(), &(struct summary_opts){ .filter = &filter }));
	assert_at(root, "duration_ns", 155);
	assert_at(root, "call_tree/read/count", 0);
	assert_at(root, "call_tree/read/children/lock/total_ns", 20);
}

static void a_tree_that_is_too_deep_loses_no_time(void **state)
{
	struct script *script = script_new(NULL);
	const struct call_node *node;
	struct summary *summary;
	uint64_t self_ns = 0;

	for (uint64_t i = 0; i < 100; i++)
		script_begin(script, 1, i, "recurse");
	for (uint64_t i = 100; i < 200; i++)
		script_end(script, 1, i, "recurse");
	summary = summarize(script, NULL);
	for (node = call_tree_next(&summary->tree.root); node; node = call_tree_next(node))
		self_ns += node->self_ns;
	assert_int_equal(self_ns, 199);
	assert_int_equal(summary->tree.nodes.size, CALL_TREE_MAX_DEPTH);
	assert_true(json_is_true(json_at(summary_as_json(summary), "call_tree_cut")));
}

static void add_query(struct script *script, uint64_t start_ns, uint64_t dur_ns, const char *sql)
{
	uint8_t payload[2 * GROUPS_MAX_VALUE_BYTES] = { VALUE_STR };
	uint8_t *end = blob_put(payload + 1, sql, strlen(sql));

	script_event(script, 1, start_ns, script_site(script, SITE_BEGIN, "query", "ssql"), payload,
		     (size_t)(end - payload));
	script_end(script, 1, start_ns + dur_ns, "query");
}

static void groups_split_a_span_by_a_field(void **state)
{
	struct script *script = script_new(NULL);
	json_t *root;

	add_span(script, 1, 0, 1, "query");
	add_query(script, 100, 10, "select");
	add_query(script, 200, 70, "update");
	add_query(script, 300, 20, "select");
	add_span(script, 1, 400, 2, "query");
	add_query(script, 500, 2, format("%01100d", 1));
	add_span(script, 1, 600, 2, "plain");
	root = summary_as_json(summarize(script, &(struct summary_opts){ .group_by = "sql" }));
	assert_at(root, "spans/query/count", 6);
	assert_string_equal(json_text(root, "spans/query/groups/0/value"), "update");
	assert_at(root, "spans/query/groups/1/count", 2);
	assert_at(root, "spans/query/groups/1/wall_ns/total", 30);
	assert_null_at(root, "spans/query/groups/2/value");
	assert_at(root, "spans/query/groups/2/wall_ns/min", 1);
	assert_at(root, "spans/query/groups/2/wall_ns/total", 3);
	assert_true(json_is_true(json_at(root, "spans/query/groups/3/cut")));
	assert_int_equal(json_array_size(json_at(root, "spans/plain/groups")), 0);
}

static void values_past_the_limit_share_a_group(void **state)
{
	struct script *script = script_new(NULL);
	const struct span_stats *query;

	for (uint64_t i = 0; i < GROUPS_MAX_PER_SPAN + 500; i++)
		add_query(script, i * 10, 1, format("job %d", (int)i));
	query = summarize(script, &(struct summary_opts){ .group_by = "sql" })->spans[0];
	assert_int_equal(query->groups.size, GROUPS_MAX_PER_SPAN + 1);
	assert_true(query->groups.items[0]->overflow);
	assert_int_equal(query->groups.items[0]->figures.wall_ns.count, 500);
}

static void statements_and_paths_group_by_shape(void **state)
{
	struct script *script = script_new(NULL);
	json_t *groups;

	for (int i = 0; i < 2 * GROUPS_MAX_PER_SPAN; i++) {
		add_query(script, i * 100UL, 4, format("select n from t where id = %d", i));
		add_query(script, i * 100UL + 10, 3, format("/users/%d?tab=1", i));
		add_query(script, i * 100UL + 20, 2, "select 1");
		add_query(script, i * 100UL + 30, 1,
			  i ? "delete from t where a = $1" : "delete from t where a = 1");
	}
	groups = json_at(
		summary_as_json(summarize(script, &(struct summary_opts){ .group_by = "sql" })),
		"spans/query/groups");
	assert_int_equal(json_array_size(groups), 4);
	assert_string_equal(json_text(groups, "0/value"), "select n from t where id = $1");
	assert_at(groups, "0/count", 2 * GROUPS_MAX_PER_SPAN);
	assert_string_equal(json_text(groups, "1/value"), "/users/{id}");
	assert_string_equal(json_text(groups, "2/value"), "select 1");
	assert_string_equal(json_text(groups, "3/value"), "delete from t where a = $1");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(counts_times_and_percentiles),
		TEST(the_breakdown_sums_to_the_whole),
		TEST(a_program_that_recorded_itself_has_no_kernel_figures),
		TEST(counters_say_what_they_cover),
		TEST(incomplete_spans_are_in_no_figure),
		TEST(the_call_tree_keeps_paths_apart),
		TEST(a_tree_that_is_too_deep_loses_no_time),
		TEST(groups_split_a_span_by_a_field),
		TEST(values_past_the_limit_share_a_group),
		TEST(statements_and_paths_group_by_shape),
	};

	return RUN_TESTS(tests);
}
