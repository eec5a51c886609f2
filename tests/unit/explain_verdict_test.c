// SPDX-License-Identifier: BSD-2-Clause
/* When explain concludes nothing, what it chooses to explain, and what it admits to not seeing. */
#include <math.h>

#include "lib/scene.h"

static void assert_no_cause(struct scene *scene, const char *verdict, const char *words)
{
	json_t *json = scene_explain(scene, NULL, NULL);

	assert_string_equal(json_text(json, "verdict"), verdict);
	assert_int_equal(json_array_size(json_at(json, "causes")), 0);
	assert_contains(scene->text, words);
}

/* Each hundredth instance takes @slow. */
static void add_spans(struct actor *actor, const char *name, int count, double typical, double slow)
{
	for (int i = 0; i < count; i++)
		work(at(actor, actor->now + 10), name,
		     (i % 100 == 50 ? slow : typical) * (1 + 0.05 * scene_random(actor->scene)));
}

static struct scene *spans(int count, double typical, double slow)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);

	add_spans(actor_new(scene, 10, "server"), "request", count, typical, slow);
	return scene;
}

static void too_few_instances_are_said(void **state)
{
	assert_no_cause(spans(19, 100, 100), "too_few", "Too few instances");
	assert_no_cause(spans(0, 100, 100), "too_few", "no complete span");
}

static void even_instances_have_no_cause(void **state)
{
	assert_no_cause(spans(2000, 100, 130), "no_difference",
			"none of 2,000 instances took over");
}

static void a_wide_spread_is_no_tail(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *server = actor_new(scene, 10, "server");

	for (int i = 0; i < 2000; i++)
		work(server, "request", 1000 * scene_random(scene));
	assert_no_cause(scene, "no_difference", "No real difference");
}

static void interrupts_are_no_cause(void **state)
{
	assert_no_cause(spans(2000, 5, 25), "no_difference", "interrupts");
	assert_no_cause(spans(2000, 60, 200), "no_difference", "interrupts");
	assert_no_cause(spans(2000, 1000, 1700), "no_difference", "interrupts");
}

static void a_small_difference_counts_if_it_is_always_in_one_child(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *server = actor_new(scene, 10, "server");

	for (int i = 0; i < 2000; i++) {
		enter(server, "request");
		work(server, "parse", 300);
		work(server, "render", i % 100 ? 700 : 1400);
		leave(server);
	}
	assert_string_equal(json_text(scene_explain(scene, NULL, NULL), "causes/0/path/1"),
			    "render");
}

static void a_few_accidents_are_listed_but_are_no_pattern(void **state)
{
	struct scene *scene = spans(2000, 100, 100);
	struct actor *server = actor_new(scene, 11, "server"), *cron = actor_new(scene, 12, "cron");

	for (int i = 0; i < 3; i++) {
		enter(server, "request");
		preempt(server, 9000, cron);
		leave(server);
	}
	assert_no_cause(scene, "no_difference", "only 3 of 2,003 instances");
	assert_contains(scene->text, "waiting for a CPU, in request, behind \"cron\" (tid 12)");
}

/* 20 fields that have nothing to do with the tail, of few values and of many, in 12 traces. */
static void unrelated_fields_are_never_clues(void **state)
{
	const char *names[20];

	for (size_t f = 0; f < ARRAY_SIZE(names); f++)
		names[f] = format("field%zu", f);
	for (int seed = 0; seed < 12; seed++) {
		struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
		struct actor *server = actor_new(scene, 10, "server");

		scene->random[1] = seed;
		for (int i = 0; i < 600; i++) {
			enter(server, "request");
			annotate(server, "sequence", i);
			for (size_t f = 0; f < ARRAY_SIZE(names); f++)
				annotate(server, names[f], scene_random(scene) * pow(1.6, f + 1));
			run(server, i >= 590 ? 5000 : 100);
			leave(server);
		}
		assert_string_equal(json_text(scene_explain(scene, NULL, NULL), "verdict"),
				    "explained");
		assert_lacks(scene->text, "goes with");
	}
}

static void a_quantity_that_drives_the_time_is_a_clue(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *server = actor_new(scene, 10, "server");
	json_t *json;

	for (int i = 0; i < 50000; i++) {
		uint64_t rows = 100 / sqrt(1 - scene_random(scene));

		enter(server, "request");
		annotate(server, "rows", rows);
		run(server, (double)rows);
		leave(server);
	}
	json = scene_explain(scene, NULL, NULL);
	assert_in_range(json_int(json, "slow/count"), 495, 520);
	assert_int_equal(json_int(json, "slow/compared"), 256);
	assert_in_range(json_num(json, "clues/rows/typical"), 130, 150);
	assert_in_range(json_num(json, "clues/rows/slow"), 1200, 1700);
}

static struct scene *three_spans(void)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);

	add_spans(actor_new(scene, 10, "a"), "even", 1000, 50000, 50000);
	add_spans(actor_new(scene, 11, "b"), "mild", 1000, 100, 1000);
	add_spans(actor_new(scene, 12, "c"), "worst", 1000, 100, 9000);
	return scene;
}

static void the_worst_tails_are_picked(void **state)
{
	json_t *json = scene_explain(three_spans(), NULL, NULL);

	assert_string_equal(json_text(json, "name"), "worst");
	assert_string_equal(json_text(json, "others/0/name"), "mild");
	assert_int_equal(json_array_size(json_at(json, "others")), 1);
}

static void filters_choose_the_instances(void **state)
{
	TRACER_OPTS(tracer_filter, by_name, .names = ARGV("m*"), .nr_names = 1);
	TRACER_OPTS(tracer_filter, by_tid, .tids = (const pid_t[]){ 11 }, .nr_tids = 1);
	TRACER_OPTS(tracer_filter, early, .to_ns = 4 * NS_PER_MS);
	TRACER_OPTS(tracer_filter, late, .from_ns = 1000 * NS_PER_S);
	TRACER_OPTS(tracer_filter, slower, .slower_than_ns = 120 * NS_PER_US);
	struct scene *scene = three_spans();

	assert_string_equal(json_text(scene_explain(scene, NULL, &by_name), "name"), "mild");
	assert_string_equal(json_text(scene_explain(scene, NULL, &by_tid), "name"), "mild");
	assert_string_equal(json_text(scene_explain(scene, "worst", &early), "verdict"),
			    "no_difference");
	assert_int_equal(json_int(scene_explain(scene, "worst", &late), "count"), 0);
	assert_string_equal(
		json_text(scene_explain(spans(2000, 100, 130), NULL, &slower), "verdict"),
		"explained");
}

static void loss_is_said(void **state)
{
	static const struct {
		struct tracer_loss loss;
		const char *words;
	} cases[] = {
		{ { TRACER_LOSS_OVERFLOW, 1234, 0 }, "1,234 events were lost, in 1 gap" },
		{ { TRACER_LOSS_DAMAGE, TRACER_UNKNOWN, 0 }, "Uncounted events were lost" },
		{ { TRACER_LOSS_PROBES_OFF, TRACER_UNKNOWN, 0 }, "only part of the run" },
		{ { TRACER_LOSS_NOT_KEPT, 5, 0 }, "only excerpts of the run" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct scene *scene = spans(1000, 100, 5000);

		assert_int_equal(
			json_array_size(json_at(scene_explain(scene, NULL, NULL), "caveats")), 0);
		batch_add_loss(script_thread(scene->script, 10), script_sink(scene->script),
			       NS_PER_S, &cases[i].loss, "");
		assert_contains(json_text(scene_explain(scene, NULL, NULL), "caveats/0"),
				cases[i].words);
		assert_contains(scene->text, cases[i].words);
	}
}

static void do_anything(struct actor *actor, struct actor *other)
{
	static const char *const names[] = { "a", "b", "c", "d" };
	struct scene *scene = actor->scene;
	const char *name = names[(int)(scene_random(scene) * 4)];
	double time = 1 / (scene_random(scene) + 1e-4);
	int choice = (int)(scene_random(scene) * 10);

	if (choice < 2 && actor->depth < 40)
		enter_counted(actor, name);
	else if (choice < 4 && actor->depth)
		leave(actor);
	else if (choice == 4)
		flow_send(actor, name);
	else if (choice == 5)
		flow_take(actor, name, scene->last_flow - (uint64_t)(scene_random(scene) * 2));
	else if (choice == 6)
		block(actor, (enum tracer_wait)(scene_random(scene) * 4), time, other, 1);
	else if (choice == 7)
		preempt(actor, time, other);
	else
		run(actor, time);
}

static void shares_are_sound_in_any_trace(void **state)
{
	size_t nr_causes = 0;

	for (int seed = 0; seed < 16; seed++) {
		struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
		struct actor *actors[] = { actor_new(scene, 10, "x"), actor_new(scene, 11, "y") };
		double sum = 0, previous = 1;
		json_t *json, *cause;
		size_t i;

		scene->random[1] = seed;
		for (int step = 0; step < 10000; step++) {
			int next = actors[1]->now < actors[0]->now;

			do_anything(actors[next], actors[!next]);
		}
		json = scene_explain(scene, NULL, NULL);
		json_array_foreach(json_at(json, "causes"), i, cause) {
			assert_true(json_num(cause, "share") > 0 &&
				    json_num(cause, "share") <= previous);
			assert_true(json_int(cause, "extra_ns") <= json_int(json, "wall_ns/max"));
			previous = json_num(cause, "share");
			sum += previous;
			nr_causes++;
		}
		assert_true(sum < 1.000001);
	}
	assert_true(nr_causes >= 16);
}

static void a_name_that_looks_like_a_glob_matches_itself(void **state)
{
	TRACER_OPTS(tracer_filter, filter, .names = ARGV("items[0]"), .nr_names = 1);
	struct scene *scene = three_spans();

	add_spans(actor_new(scene, 13, "d"), "items[0]", 1000, 100, 1000);
	assert_string_equal(json_text(scene_explain(scene, NULL, &filter), "name"), "items[0]");
}

static void probes_that_were_all_off_make_it_partial(void **state)
{
	const struct tracer_loss gap = { TRACER_LOSS_PROBES_OFF, TRACER_UNKNOWN, 0 };
	struct scene *scene = spans(1000, 100, 5000);

	batch_add_loss(script_thread(scene->script, 10), script_sink(scene->script), NS_PER_S, &gap,
		       "other");
	assert_true(json_is_false(json_at(scene_explain(scene, NULL, NULL), "partial")));
	batch_add_loss(script_thread(scene->script, 10), script_sink(scene->script), NS_PER_S, &gap,
		       "");
	assert_true(json_is_true(json_at(scene_explain(scene, NULL, NULL), "partial")));
}

static void incomplete_instances_are_counted_as_in_a_report(void **state)
{
	TRACER_OPTS(tracer_filter, server, .tids = (const pid_t[]){ 10 }, .nr_tids = 1);
	struct scene *scene = spans(100, 100, 100);

	script_end(scene->script, 11, 10, "request");
	script_begin(scene->script, 11, 20, "request");
	script_begin(scene->script, 12, 20, "request");
	assert_int_equal(json_int(scene_explain(scene, "request", NULL), "incomplete"), 3);
	assert_int_equal(json_int(scene_explain(scene, "request", &server), "incomplete"), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(too_few_instances_are_said),
		TEST(even_instances_have_no_cause),
		TEST(a_wide_spread_is_no_tail),
		TEST(interrupts_are_no_cause),
		TEST(a_small_difference_counts_if_it_is_always_in_one_child),
		TEST(a_few_accidents_are_listed_but_are_no_pattern),
		TEST(unrelated_fields_are_never_clues),
		TEST(a_quantity_that_drives_the_time_is_a_clue),
		TEST(the_worst_tails_are_picked),
		TEST(filters_choose_the_instances),
		TEST(loss_is_said),
		TEST(shares_are_sound_in_any_trace),
		TEST(a_name_that_looks_like_a_glob_matches_itself),
		TEST(probes_that_were_all_off_make_it_partial),
		TEST(incomplete_instances_are_counted_as_in_a_report),
	};

	return RUN_TESTS(tests);
}
