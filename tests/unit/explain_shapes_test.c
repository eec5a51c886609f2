// SPDX-License-Identifier: BSD-2-Clause
/* Trouble that is no plain tail: rare, a shift, a slow majority, all slow; and what is not seen. */
#include "lib/scene.h"

#define COUNT 6000

static struct actor *new_server(void)
{
	return actor_new(scene_new(TRACER_ORIGIN_BPF), 10, "server");
}

/* A request of about 100 µs, which then sleeps for @sleep. */
static void serve(struct actor *server, double sleep)
{
	enter(server, "request");
	work(server, "parse", 100 + 5 * scene_random(server->scene));
	enter(server, "store");
	if (sleep > 0)
		block(server, TRACER_WAIT_SLEEP, sleep, NULL, 0);
	leave(server);
	leave(server);
}

static void serve_preempted(struct actor *server, double time)
{
	enter(server, "request");
	preempt(server, time, &(struct actor){ .tid = 99, .name = "cron" });
	leave(server);
}

static void assert_sleeps(json_t *json, const char *shape, int64_t count)
{
	assert_string_equal(json_text(json, "name"), "request");
	assert_string_equal(json_text(json, "shape"), shape);
	assert_int_equal(json_int(json, "slow/count"), count);
	assert_string_equal(json_text(json, "causes/0/state"), "sleep");
	assert_string_equal(json_text(json, "causes/0/path/1"), "store");
}

static void rare_stalls_are_told_from_the_accidents_among_them(void **state)
{
	struct actor *server = new_server();
	json_t *json;

	for (int i = 1; i <= COUNT; i++)
		if (i % 700 == 1)
			serve_preempted(server, 25000);
		else
			serve(server, i % 850 ? 0 : 20000);
	json = scene_explain(server->scene, NULL, NULL);
	assert_sleeps(json, "rare", 7);
	assert_int_equal(json_int(json, "slow/set_aside"), 9);
	assert_contains(server->scene->text, "request: rarely slow: 7 of 6,000 average 20.1 ms");
}

static void one_long_pause_gets_its_cause_and_a_short_one_is_no_alarm(void **state)
{
	struct actor *server = new_server(), *healthy = new_server(), *crowded = new_server();

	for (int i = 0; i < COUNT; i++) {
		serve(server, i == 1234 ? 1e6 : 0);
		serve(healthy, i == 1234 ? 4000 : 0);
		serve(crowded, 0);
	}
	serve_preempted(crowded, 1e6);
	assert_sleeps(scene_explain(server->scene, NULL, NULL), "rare", 1);
	assert_string_equal(json_text(scene_explain(healthy->scene, NULL, NULL), "verdict"),
			    "no_difference");
	assert_int_equal(
		json_int(scene_explain(crowded->scene, NULL, NULL), "causes/0/culprits/0/tid"), 99);
}

static void one_long_request_is_named_with_those_that_waited_behind_it(void **state)
{
	const uint32_t read = ASYNC_BEGIN | ASYNC_READY | ASYNC_RUN;
	struct actor *loop = new_server();
	json_t *json;

	for (int i = 1; i <= COUNT; i++) {
		int behind = i - COUNT / 2;

		async_steps(loop, "socket:request", i, read, behind > 0 && behind <= 4 ? 8000 : 0,
			    behind ? "op=GET" : "op=KEYS");
		for (int ms = 0; !behind && ms < 30; ms++)
			sample(at(loop, loop->now + 1000), "scan\nserve", NULL);
		run(loop, i % 1000 == 500 ? 9000 : 10);
		async_steps(loop, "socket:request", i, ASYNC_END, 0, NULL);
	}
	json = scene_explain(loop->scene, NULL, NULL);
	assert_string_equal(json_text(json, "shape"), "rare");
	assert_string_equal(json_text(json, "causes/0/request/fields/op"), "KEYS");
}

static void each_headline_is_about_the_instances_of_its_causes(void **state)
{
	struct actor *server = new_server();
	json_t *json;

	for (int i = 500; i < COUNT + 500; i++)
		serve(server, i % 500 == 0 ? 20000 : i % 500 < 12 ? 500 : 0);
	json = scene_explain(server->scene, NULL, NULL);
	assert_sleeps(json, "rare", 12);
	assert_in_range(json_int(json, "slow/mean_ns"), 20100000, 20105000);
	assert_int_equal(json_int(json, "others/0/slow/slower"), 12);
	assert_in_range(json_int(json, "others/0/slow/mean_ns"), 600000, 605000);
}

static void a_shift_is_dated(void **state)
{
	struct actor *server = new_server();
	int64_t shift_ns = 0;
	json_t *json;

	for (int i = 0; i < COUNT; i++) {
		shift_ns = i == 2700 ? (int64_t)(server->now * 1000) : shift_ns;
		serve(server, i < 2700 ? 0 : 300);
	}
	json = scene_explain(server->scene, NULL, NULL);
	assert_sleeps(json, "shift", 3300);
	assert_int_equal(json_int(json, "period/from/offset_ns"), shift_ns);
	assert_true(json_is_null(json_at(json, "period/to")));
	assert_contains(json_text(json, "period/from/time"),
			format("2001-09-09T03:46:40.%06ld+02:00", shift_ns / 1000));
	assert_contains(server->scene->text, format("From 03:46:40.%03ld (", shift_ns / 1000000));
	assert_contains(server->scene->text, "3,300 of 3,300 were slow; before then, 0 of 2,700.");
}

/* The slowest 1% are three threads on each of seven occasions. */
static void stalls_that_begin_in_mid_run_are_dated_though_the_slowest_are_few(void **state)
{
	struct actor *server = new_server();
	struct actor *threads[] = { server, actor_new(server->scene, 11, "server"),
				    actor_new(server->scene, 12, "server") };
	json_t *json;

	for (int i = 0; i < 700; i++)
		for (size_t j = 0; j < ARRAY_SIZE(threads); j++)
			serve(at(threads[j], i * 20000.0),
			      i >= 400 && i % 10 == 0 ? 4000 + 10 * i : 0);
	json = scene_explain(server->scene, NULL, NULL);
	assert_string_equal(json_text(json, "shape"), "tail");
	assert_int_equal(json_int(json, "period/from/offset_ns"), 8 * NS_PER_S);
}

static void a_slow_spell_has_both_its_ends_and_a_warm_up_is_no_shift(void **state)
{
	struct actor *server = new_server(), *warming = new_server();
	json_t *json;

	for (int i = 0; i < COUNT; i++) {
		serve(server, i >= 2000 && i < 3000 ? 300 : 0);
		work(warming, "request", i < 200 ? 180 : 100);
	}
	json = scene_explain(server->scene, NULL, NULL);
	assert_sleeps(json, "shift", 1000);
	assert_in_range(json_int(json, "period/to/offset_ns") -
				json_int(json, "period/from/offset_ns"),
			400 * NS_PER_MS, 405 * NS_PER_MS);
	assert_string_equal(json_text(scene_explain(warming->scene, NULL, NULL), "verdict"),
			    "no_difference");
}

static void a_slow_majority_is_set_against_the_fast_ones(void **state)
{
	struct actor *server = new_server();
	json_t *json;

	for (int i = 0; i < COUNT; i++)
		serve(server, i % 10 < 7 ? 300 : 0);
	json = scene_explain(server->scene, NULL, NULL);
	assert_sleeps(json, "majority", 4200);
	assert_in_range(json_int(json, "typical/p50_ns"), 100000, 105000);
	assert_true(json_is_null(json_at(json, "period")));
}

static void when_all_are_slow_a_typical_one_is_taken_apart(void **state)
{
	struct actor *server = new_server();
	json_t *json;

	for (int i = 0; i < 1000; i++) {
		enter(server, "request");
		run(server, 500);
		sample(server, "inflate\nload\nserve", NULL);
		run(server, 500);
		enter(server, "store");
		block(server, TRACER_WAIT_SLEEP, 3000, NULL, 0);
		leave(server);
		leave(server);
	}
	json = scene_explain(server->scene, NULL, NULL);
	assert_string_equal(json_text(json, "verdict"), "no_difference");
	assert_contains(server->scene->text, "75%  sleeping, in request > store");
	assert_contains(json_text(json, "typical/parts/1/code/paths/0/text"), "inflate");
}

static void steady_extra_work_is_not_interrupts(void **state)
{
	struct actor *steady = new_server(), *varied = new_server();

	for (int i = 0; i < COUNT; i++) {
		double chance = scene_random(varied->scene);

		work(steady, "request", 100 + 5 * chance + (i % 50 ? 0 : 200));
		work(varied, "request", 100 + 5 * chance + (i % 100 ? 0 : 60 + 280 * chance));
	}
	assert_string_equal(json_text(scene_explain(steady->scene, NULL, NULL), "causes/0/state"),
			    "on_cpu");
	scene_explain(varied->scene, NULL, NULL);
	assert_contains(varied->scene->text, "interrupts");
}

/* The slowest of any even spread take much the same. */
static void the_end_of_a_smooth_tail_is_not_steady_work(void **state)
{
	struct actor *server = new_server();

	for (int i = 0; i < COUNT; i++) {
		double chance = scene_random(server->scene);

		work(server, "request", 100 + (i % 5 ? 5 * chance : 200 * chance * chance));
	}
	scene_explain(server->scene, NULL, NULL);
	assert_contains(server->scene->text, "interrupts");
}

static void spans_that_cover_little_give_no_all_clear(void **state)
{
	struct actor *runtime = new_server();

	for (int i = 0; i < 100; i++) {
		run(runtime, 900);
		sample(runtime, "serve", NULL);
		work(runtime, "gc", 100);
	}
	assert_contains(json_text(scene_explain(runtime->scene, NULL, NULL), "caveats/0"),
			"This covers only gc, where 0% of the CPU samples fell");
}

static void probes_that_went_off_give_no_all_clear(void **state)
{
	const struct tracer_loss gap = { TRACER_LOSS_PROBES_OFF, TRACER_UNKNOWN, 0 };
	struct actor *server = new_server();
	struct script *script = server->scene->script;

	for (int i = 0; i < 1000; i++)
		work(server, "request", 100);
	batch_add_loss(script_thread(script, 0), script_sink(script), NS_PER_S, &gap, "request");
	scene_explain(server->scene, NULL, NULL);
	assert_contains(server->scene->text, "between slow and typical in the part that was seen");
	assert_contains(server->scene->text, "to 100 ms of the trace's 1.00 s");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(rare_stalls_are_told_from_the_accidents_among_them),
		TEST(one_long_pause_gets_its_cause_and_a_short_one_is_no_alarm),
		TEST(one_long_request_is_named_with_those_that_waited_behind_it),
		TEST(each_headline_is_about_the_instances_of_its_causes),
		TEST(a_shift_is_dated),
		TEST(stalls_that_begin_in_mid_run_are_dated_though_the_slowest_are_few),
		TEST(a_slow_spell_has_both_its_ends_and_a_warm_up_is_no_shift),
		TEST(a_slow_majority_is_set_against_the_fast_ones),
		TEST(when_all_are_slow_a_typical_one_is_taken_apart),
		TEST(steady_extra_work_is_not_interrupts),
		TEST(the_end_of_a_smooth_tail_is_not_steady_work),
		TEST(spans_that_cover_little_give_no_all_clear),
		TEST(probes_that_went_off_give_no_all_clear),
	};

	setenv("TZ", "EET-2", 1);
	return RUN_TESTS(tests);
}
