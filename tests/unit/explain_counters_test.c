// SPDX-License-Identifier: BSD-2-Clause
/* Which counters are clues, and which only tell the time again. */
#include <stdlib.h>

#include "lib/scene.h"

static void free_script(void *script)
{
	script_free(script);
}

/* What explain says when the slow requests have more of the counter @name, and it alone. */
static const char *explain_with(const char *name)
{
	const struct tracer_info info = { .probe_cost_ns = TRACER_UNKNOWN,
					  .empty_span_ns = TRACER_UNKNOWN,
					  .nr_counters = SCENE_COUNTERS,
					  .counters = { "cycles", "instructions", name } };
	struct scene *scene = test_defer(free, calloc(1, sizeof(*scene)));
	struct actor *actor;

	scene->script = test_defer(free_script, script_new(&info));
	actor = actor_new(scene, 10, "server");
	for (int i = 0; i < 2000; i++) {
		enter_counted(at(actor, (i + 1) * 10000), "request");
		run(actor, 100 + 10 * scene_random(scene));
		if (i % 100 == 50) {
			actor->now += 1000;
			actor->counters[SCENE_CYCLES] += 1000000;
			actor->counters[SCENE_FAULTS] += 700;
		}
		leave(actor);
	}
	scene_explain(scene, "request", NULL);
	return scene->text;
}

static void cycles_of_one_sort_are_a_clue(void **state)
{
	assert_contains(explain_with("stalled-cycles-backend"), "700 more stalled cycles backend");
	assert_contains(explain_with("stalled-cycles-frontend:u"),
			"700 more stalled cycles frontend, ");
	assert_contains(explain_with("skl::cycle_activity:cycles_l3_miss"),
			"700 more skl::cycle_activity:cycles_l3_miss, ");
	/* Nor are they taken for all the cycles. */
	assert_contains(explain_with("cycles_div_busy"), "a cycle against 2.00");
}

static void a_clock_is_no_clue_by_any_name(void **state)
{
	static const char *const clocks[] = { "ref-cycles:u", "task-clock", "unhalted_core_cycles",
					      "skl::cpu_clk_unhalted:thread_p" };

	for (size_t i = 0; i < ARRAY_SIZE(clocks); i++) {
		const char *text = explain_with(clocks[i]);

		assert_contains(text, "running slower");
		assert_lacks(text, "700 more");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(cycles_of_one_sort_are_a_clue),
		TEST(a_clock_is_no_clue_by_any_name),
	};

	return RUN_TESTS(tests);
}
