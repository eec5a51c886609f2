// SPDX-License-Identifier: BSD-2-Clause
/* explain compares few instances of a long recording, and passes over the rest. No answer may
 * suffer. */
#include <stdlib.h>

#include "base/text.h"
#include "cursor/cursor.h"
#include "cursor/sieve.h"
#include "explain/tail.h"
#include "lib/requests.h"

/* Their log does not fit in memory. */
#define MANY 50000

static size_t nr_readings;

static struct tracer_cursor *open_and_count(const struct tracer_cursor_opts *opts, void *script,
					    struct tracer_error *error)
{
	nr_readings++;
	return script_cursor(script, opts);
}

static size_t count_readings(struct scene *scene)
{
	struct tail *tail = tail_explain(
		&(struct tail_opts){ .open = open_and_count, .ctx = scene->script }, NULL);
	size_t count = nr_readings;

	assert_non_null(tail);
	tail_free(tail);
	nr_readings = 0;
	return count;
}

static struct scene *jobs_for_a_worker(void)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *sender = actor_new(scene, 10, "sender"),
		     *worker = actor_new(scene, 11, "worker");

	for (int i = 1; i <= MANY; i++) {
		uint64_t id = flow_send(at(sender, i * 1000.0), "job");

		enter(at(worker, sender->now + 5), "handle");
		flow_take(worker, "job", id);
		work(worker, "parse", i % 200 ? 20 + scene_random(scene) : 820);
		leave(worker);
	}
	return scene;
}

static struct scene *requests_back_to_back(void)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *loop = actor_new(scene, 10, "loop");

	/* Each came while the loop was between two others, which it was for only a moment. */
	for (int i = 1; i <= MANY; i++) {
		uint64_t id;

		run(loop, 4);
		id = take(loop, loop->now - 2, i % 200 ? GET : KEYS);
		run(loop, i % 200 ? SERVICE + scene_random(scene) : EXTRA);
		reply(loop, id);
	}
	return scene;
}

static void assert_same_without_a_file(struct scene *scene, size_t readings, size_t more)
{
	json_t *json;

	assert_int_equal(unsetenv("TMPDIR"), 0);
	json = scene_explain(scene, NULL, NULL);
	assert_int_equal(json_int(json, "slow/count"), MANY / 200);
	assert_int_equal(count_readings(scene), readings);

	assert_int_equal(setenv("TMPDIR", "/dev/null", 1), 0);
	assert_true(json_equal(scene_explain(scene, NULL, NULL), json));
	assert_int_equal(count_readings(scene), readings + more);
	assert_int_equal(unsetenv("TMPDIR"), 0);
}

static void with_no_room_for_the_log_the_answer_is_the_same(void **state)
{
	assert_same_without_a_file(jobs_for_a_worker(), 2, 1);
	assert_same_without_a_file(requests_back_to_back(), 3, 2);
}

static void requests_that_are_passed_over_are_not_taken_for_other_work(void **state)
{
	json_t *json = scene_explain(requests_back_to_back(), NULL, NULL);

	assert_string_equal(json_text(json, "typical/parts/1/state"), "ready");
	assert_int_equal(json_int(json, "typical/parts/1/extra_ns"), 2000);
	assert_string_equal(json_text(json, "typical/parts/1/ahead/kind"), "ordinary");
}

static void instances_are_picked_evenly_from_the_whole_run(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *actor = actor_new(scene, 10, "main");
	json_t *json;

	for (int i = 0; i < MANY; i++) {
		enter(actor, "request");
		work(actor, i < MANY * 3 / 4 ? "early" : "late", 100);
		leave(actor);
	}
	json = scene_explain(scene, "request", NULL);
	assert_contains(json_text(json, "typical/parts/0/text"), "early");
	/* Three standard errors of 256. */
	assert_float_equal(json_num(json, "typical/parts/0/share"), 0.75, 0.081);
}

static void hours_deep_nesting_and_many_names_fit_in_the_log(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *actor = actor_new(scene, 10, "main");
	const double hour = 3.6e9;
	json_t *json;

	for (int i = 0; i < 600; i++)
		work(actor, format("name %d", i), 1);
	for (int i = 0; i < 20; i++)
		enter(actor, "outer");
	for (int i = 1; i <= ROUNDS; i++) {
		enter(at(actor, i * 2 * hour), "request");
		work(actor, "inner", is_planted(i) ? hour + SERVICE : SERVICE);
		leave(actor);
	}
	json = scene_explain(scene, "request", NULL);
	assert_string_equal(json_text(json, "causes/0/text"), "on CPU, in request > inner");
	assert_int_equal(json_int(json, "causes/0/extra_ns"), hour * 1000);
}

static int note_end(const struct tracer_event *event, void *durations)
{
	assert_int_equal(event->span->status, TRACER_SPAN_COMPLETE);
	assert_int_equal(buffer_printf(durations, "%lu ran %lu;", event->span->async->id,
				       event->span->async->running_ns / 1000),
			 0);
	return 0;
}

static void a_sieve_passes_only_its_spans_and_those_whole(void **state)
{
	TRACER_OPTS(tracer_callbacks, callbacks, .span_end = note_end);
	TRACER_OPTS(tracer_cursor_opts, opts, .callbacks = &callbacks);
	struct sieve *sieve = test_defer(free, calloc(1, sizeof(*sieve)));
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *loop = actor_new(scene, 10, "loop");
	struct tracer_cursor *cursor;
	struct buffer seen = { 0 };
	uint64_t wanted;

	serve(loop, 0, GET);
	wanted = take(loop, loop->now, GET);
	run(loop, 7);
	serve(loop, loop->now, GET);
	reply(loop, wanted);
	serve(loop, loop->now, GET);

	sieve_add(sieve, 2);
	cursor = script_cursor(scene->script, &opts);
	cursor_set_sieve(cursor, sieve);
	while (!tracer_cursor_done(cursor))
		assert_true(tracer_cursor_poll(cursor, &seen, 1) >= 0);
	tracer_cursor_free(cursor);
	assert_string_equal(test_defer(free, seen.data), "2 ran 7;");
}

static int note_own_time(const struct tracer_event *event, void *self_ns)
{
	assert_string_equal(event->name, "outer");
	*(uint64_t *)self_ns = event->span->self_ns;
	return 0;
}

static void a_long_span_keeps_its_figures_when_short_ones_are_skimmed(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *actor = actor_new(scene, 10, "main");
	uint64_t self_ns = 0;
	struct subscriber subscriber = { .callbacks.span_end = note_own_time,
					 .ctx = &self_ns,
					 .slower_than_ns = 5000 };
	struct tracer_cursor *cursor;

	enter(actor, "outer");
	for (int i = 0; i < 100; i++) {
		work(actor, "leaf", 3);
		run(actor, 1);
		flow_send(actor, "job");
	}
	leave(actor);
	cursor = script_cursor(scene->script, NULL);
	cursor_subscribe(cursor, &subscriber);
	while (!tracer_cursor_done(cursor))
		assert_true(tracer_cursor_poll(cursor, NULL, 0) >= 0);
	assert_int_equal(tracer_cursor_info(cursor)->events, 302);
	tracer_cursor_free(cursor);
	assert_int_equal(self_ns, 100000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(with_no_room_for_the_log_the_answer_is_the_same),
		TEST(requests_that_are_passed_over_are_not_taken_for_other_work),
		TEST(instances_are_picked_evenly_from_the_whole_run),
		TEST(hours_deep_nesting_and_many_names_fit_in_the_log),
		TEST(a_sieve_passes_only_its_spans_and_those_whole),
		TEST(a_long_span_keeps_its_figures_when_short_ones_are_skimmed),
	};

	return RUN_TESTS(tests);
}
