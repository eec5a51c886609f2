// SPDX-License-Identifier: BSD-2-Clause
/* Async spans in a summary: their states, their place in the call tree, and their samples. */
#include <stdlib.h>

#include "export/lanes.h"
#include "lib/scene.h"
#include "lib/summarize.h"
#include "stats/stored/stored.h"

#define TAKE (ASYNC_BEGIN | ASYNC_READY | ASYNC_RUN)

static struct summary *summary_of(struct scene *scene, const struct tracer_filter *filter)
{
	TRACER_OPTS(tracer_cursor_opts, opts, .filter = filter);
	struct tracer_cursor *cursor = test_defer((void (*)(void *))tracer_cursor_free,
						  script_cursor(scene->script, &opts));
	struct summary *summary =
		test_defer((void (*)(void *))summary_free, summary_new(cursor, NULL));

	drain_cursor(cursor, NULL);
	assert_int_equal(summary_update(summary), 0);
	return summary;
}

static void steps(struct actor *actor, uint64_t id, uint32_t which)
{
	async_steps(actor, "req", id, which, 0, NULL);
}

static void probe(struct actor *actor, enum site_kind kind, uint64_t id)
{
	struct script *script = actor->scene->script;

	SCRIPT_VARINTS(script, actor->tid, actor->now * NS_PER_US,
		       script_site(script, kind, "req", "uid"), VALUE_U64, id);
}

static void assert_tree(struct scene *scene, const char *expected)
{
	const struct call_node *node = &summary_of(scene, NULL)->tree.root;
	const char *text = "";

	while ((node = call_tree_next(node)))
		text = format("%s%.*s%s:%lu ", text, (int)node->depth, ">>>>", node->name,
			      node->count);
	assert_string_equal(text, expected);
}

static void states_are_shown_and_stored_also_without_the_scheduler(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_SELF);
	struct actor *loop = actor_new(scene, 10, "loop");
	struct buffer note = { 0 };
	struct summary *summary;

	async_steps(at(loop, 50), "req", 1, TAKE, 50, NULL);
	steps(at(loop, 70), 1, ASYNC_SUSPEND);
	steps(at(loop, 100), 1, ASYNC_END);
	steps(loop, 2, TAKE);
	steps(loop, 2, ASYNC_WITHDRAW);
	async_steps(loop, "keyed", 3, ASYNC_BEGIN | ASYNC_STATELESS, 0, NULL);
	steps(at(loop, 110), 3, ASYNC_END);
	assert_int_equal(summary_store(summary_of(scene, NULL), &note), 0);
	summary = test_defer((void (*)(void *))summary_free,
			     summary_load(test_defer(free, note.data), note.size));
	assert_contains(summary_as_text(summary, 0),
			"async  running  ready  waiting  runs each\n"
			"req        20%    50%      30%          1\n\n");
	assert_int_equal(json_int(summary_as_json(summary), "spans/req/async/ready_ns"), 50000);
	assert_int_equal(json_int(summary_as_json(summary), "spans/req/incomplete"), 0);
	assert_true(
		json_is_null(json_at(summary_as_json(summary), "spans/keyed/async/waiting_ns")));
}

static void the_spans_in_its_runs_are_below_it_wherever_it_ran(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *one = actor_new(scene, 10, "one"), *two = actor_new(scene, 11, "two");

	enter(one, "loop");
	probe(one, SITE_ASYNC_BEGIN, 1);
	probe(one, SITE_ASYNC_RUN, 1);
	work(one, "parse", 5);
	probe(one, SITE_ASYNC_SUSPEND, 1);
	leave(one);
	probe(at(two, 10), SITE_ASYNC_RUN, 1);
	work(two, "parse", 5);
	probe(two, SITE_ASYNC_BEGIN, 2);
	probe(two, SITE_ASYNC_END, 1);
	probe(two, SITE_ASYNC_END, 2);
	assert_tree(scene, "req:2 >parse:2 loop:1 ");
}

static void a_loose_run_keeps_a_thread_s_own_tree_whole(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *server = actor_new(scene, 10, "server");

	enter(server, "serve");
	steps(server, 1, TAKE);
	work(server, "parse", 1);
	steps(server, 1, ASYNC_END);
	leave(server);

	steps(at(server, 10), 2, TAKE);
	enter(server, "handle");
	work(server, "render", 10);
	async_steps(server, "call", 3, ASYNC_BEGIN | ASYNC_AS_CHILD, 0, NULL);
	steps(at(server, 22), 3, ASYNC_END);
	steps(server, 2, ASYNC_END);
	work(server, "log", 1);
	leave(server);
	work(server, "idle", 0.5);
	assert_tree(scene, "req:2 >handle:1 >>render:1 >>call:1 >>log:1 serve:1 >parse:1 idle:1 ");
}

static void run_sampled(struct actor *actor, uint64_t id, uint32_t which, const char *stack)
{
	steps(actor, id, which);
	run(actor, 1);
	sample(actor, stack, NULL);
	steps(actor, id, ASYNC_SUSPEND);
}

static void slower_than_picks_the_samples_of_all_its_runs_once(void **state)
{
	TRACER_OPTS(tracer_filter, filter, .slower_than_ns = 5000 * NS_PER_US);
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *one = actor_new(scene, 10, "one"), *two = actor_new(scene, 11, "two");
	json_t *json;

	run_sampled(one, 1, TAKE, "slow");
	for (int i = 0; i < 1000; i++) {
		run_sampled(one, 2, TAKE, "quick");
		steps(one, 2, ASYNC_END);
	}
	enter(at(two, 2000), "loop");
	run_sampled(two, 1, ASYNC_RUN, "slow");
	run_sampled(at(one, 5500), 1, ASYNC_RUN, "slow");
	steps(one, 1, ASYNC_END);
	leave(at(two, 8000));
	json = summary_as_json(summary_of(scene, &filter));
	assert_int_equal(json_int(json, "spans/req/samples/count"), 3);
	assert_int_equal(json_int(json, "spans/req/samples/hottest/slow/self"), 3);
	assert_int_equal(json_int(json, "spans/loop/samples/count"), 1);
}

static void lanes_never_overlap_and_are_the_fewest(void **state)
{
	enum {
		COUNT = 2000
	};
	static uint64_t free_at[COUNT + 1], nr_open[COUNT];
	unsigned short seed[3] = { 1, 2, 3 };
	struct lanes lanes = { 0 };
	uint64_t most = 0;

	for (uint64_t end = 1; end < COUNT; end++) {
		uint64_t start = sub_or_zero(end, (uint64_t)nrand48(seed) % 50), lane;
		bool is_new;

		lane = lanes_take(&lanes, 1, start, end, &is_new);
		assert_int_equal(is_new, !free_at[lane]);
		assert_in_range(free_at[lane], 0, start);
		free_at[lane] = end;
		while (start < end)
			most = max_u64(most, ++nr_open[start++]);
	}
	assert_int_equal(lanes.size, most);
	lanes_release(&lanes);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(states_are_shown_and_stored_also_without_the_scheduler),
		TEST(the_spans_in_its_runs_are_below_it_wherever_it_ran),
		TEST(a_loose_run_keeps_a_thread_s_own_tree_whole),
		TEST(slower_than_picks_the_samples_of_all_its_runs_once),
		TEST(lanes_never_overlap_and_are_the_fewest),
	};

	return RUN_TESTS(tests);
}
