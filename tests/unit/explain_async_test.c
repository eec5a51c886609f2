// SPDX-License-Identifier: BSD-2-Clause
/* explain says what an event loop did while a request was ready for it. */
#include <string.h>

#include "lib/requests.h"

/* In some rounds, four requests arrive just as @hold_up begins. */
static struct scene *event_loop(void (*hold_up)(struct actor *loop, int round), bool once)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *loop = actor_new(scene, 10, "loop");

	for (int i = 1; i <= (once ? ROUNDS / 4 : ROUNDS); i++) {
		double arrival = poll_until(loop, i * PERIOD);

		if (once ? i == 50 : is_planted(i))
			hold_up(loop, i);
		for (int j = 0; j < 4; j++)
			serve(loop, arrival, GET);
	}
	return scene;
}

static void keys(struct actor *loop, int round)
{
	slow_request(loop, KEYS);
}

static void the_request_ahead_is_named_with_its_function(void **state)
{
	struct scene *scene = event_loop(keys, false);
	json_t *cause = first_cause(scene, "ready");

	assert_contains(
		scene->text,
		"%  waiting in the socket, behind KEYS from 10.0.0.2:50412, in keysCommand > dictNext (");
	assert_string_equal(json_text(cause, "request/fields/op"), "KEYS");
	assert_int_equal(json_int(cause, "request/fields/bytes_out"), 5);
	assert_int_equal(json_int(cause, "request/count"), ROUNDS / 20);
	assert_int_equal(json_int(cause, "request/heaviest/dur_ns"), EXTRA * 1000);
	assert_string_equal(json_text(cause, "ahead/kind"), "request");
	assert_string_equal(json_text(cause, "ahead/state"), "on_cpu");
	assert_false(json_is_true(json_at(cause, "inferred")));
	assert_contains(scene->text, "%  on CPU, in keysCommand > dictNext (");
	/* Its peer and its size only echo the op. */
	assert_contains(scene->text, "goes with op = \"KEYS\" in socket:request: 20 of 20");
	assert_contains(scene->text, "tid 10, GET from 10.0.0.1:4000: ");
}

static void a_single_request_ahead_is_named(void **state)
{
	json_t *cause = first_cause(event_loop(keys, true), "ready");

	assert_int_equal(json_int(cause, "request/count"), 1);
	assert_contains(json_text(cause, "text"),
			"behind KEYS from 10.0.0.2:50412, in keysCommand");
}

static void keys_from_any_port(struct actor *loop, int round)
{
	slow_request(loop, format("op=KEYS,peer=10.0.0.2:%d", round));
}

static void only_what_the_requests_share_is_said_of_them(void **state)
{
	json_t *cause = first_cause(event_loop(keys_from_any_port, false), "ready");

	assert_string_equal(json_text(cause, "request/text"), "KEYS from 10.0.0.2");
	assert_null(json_find(cause, "request/fields/peer"));
}

static void any_file(struct actor *loop, int round)
{
	slow_request(loop, format("op=GET /file%d,peer=10.0.0.2:1", round));
}

static void keys_or_sort(struct actor *loop, int round)
{
	slow_request(loop, round % 60 == 10 ? "op=SORT" : KEYS);
}

static void an_op_is_a_cause_of_its_own_only_if_it_weighs_enough(void **state)
{
	json_t *cause = first_cause(event_loop(any_file, false), "ready");
	struct scene *scene = event_loop(keys_or_sort, false);

	assert_int_equal(json_int(cause, "request/count"), ROUNDS / 20);
	assert_contains(json_text(cause, "text"),
			"behind requests from 10.0.0.2:1 such as GET /file");
	assert_contains(json_text(cause, "text"), ", in keysCommand");
	assert_string_equal(json_text(first_cause(scene, "ready"), "request/fields/op"), "KEYS");
	assert_contains(scene->text, "%  waiting in the socket, behind SORT, in keysCommand");
}

static void pipeline(struct actor *loop, int round)
{
	slow_request(loop, "op=SET,peer=10.0.0.2:1,pipeline=16");
}

static void the_first_of_a_pipeline_is_not_blamed_for_it(void **state)
{
	json_t *cause = first_cause(event_loop(pipeline, false), "ready");

	assert_string_equal(json_text(cause, "request/text"),
			    "a pipeline of 16 requests from 10.0.0.2:1");
	assert_null(json_find(cause, "request/heaviest/fields/op"));
}

static void sleepy_request(struct actor *loop, int round)
{
	uint64_t id = take(loop, loop->now, KEYS);

	loop->stack = "nanosleep\ndebugCommand\nmain";
	block(loop, TRACER_WAIT_SLEEP, EXTRA, NULL, 0);
	loop->stack = NULL;
	reply(loop, id);
}

static void a_request_ahead_that_blocks_has_its_stack(void **state)
{
	json_t *cause = first_cause(event_loop(sleepy_request, false), "ready");

	assert_string_equal(
		json_text(cause, "text"),
		"waiting in the socket, behind KEYS from 10.0.0.2:50412, which was sleeping");
	assert_string_equal(json_text(cause, "stack/user/1"), "debugCommand");
}

static void timer(struct actor *loop, int round)
{
	compute(loop, EXTRA, "expire\ncron\nmain");
}

static void work_outside_any_request_is_named_by_its_function(void **state)
{
	struct scene *scene = event_loop(timer, false);
	json_t *cause = first_cause(scene, "ready");

	assert_contains(json_text(cause, "text"),
			"behind \"loop\" (tid 10), running cron > expire");
	assert_int_equal(json_int(cause, "extra_ns"), EXTRA * 1000);
	assert_contains(scene->text, "no request is known");
	assert_no_request(cause);
}

/* The reply comes later, so nothing shows when the loop was done with the request. */
static void read_and_then(struct actor *loop, const char *fields)
{
	uint64_t id = take(loop, loop->now, fields);

	timer(loop, 0);
	serve(loop, loop->now, GET);
	reply(loop, id);
}

static void timer_after_a_get(struct actor *loop, int round)
{
	read_and_then(loop, GET);
}

static void keys_answered_later(struct actor *loop, int round)
{
	read_and_then(loop, KEYS);
}

static void slow_get(struct actor *loop, int round)
{
	slow_request(loop, GET);
}

static void a_usual_request_is_blamed_only_for_what_led_to_its_reply(void **state)
{
	json_t *cause = first_cause(event_loop(timer_after_a_get, false), "ready");

	assert_no_request(cause);
	assert_contains(json_text(cause, "text"), "running cron > expire");
	cause = first_cause(event_loop(keys_answered_later, false), "ready");
	assert_string_equal(json_text(cause, "request/fields/op"), "KEYS");
	cause = first_cause(event_loop(slow_get, false), "ready");
	assert_string_equal(json_text(cause, "request/fields/op"), "GET");
}

static void stalled_get(struct actor *loop, int round)
{
	uint64_t id = take(loop, loop->now, GET);

	run(loop, EXTRA);
	sample(loop, SCAN, NULL);
	reply(loop, id);
}

static void a_usual_request_is_not_blamed_for_a_stall(void **state)
{
	assert_no_request(first_cause(event_loop(stalled_get, false), "ready"));
}

static void fork_to_save(struct actor *loop, int round)
{
	const struct tracer_lifecycle event = { TRACER_FORK_PARENT, 77 };
	struct script *script = loop->scene->script;
	uint64_t id = take(loop, loop->now, "op=SAVE");

	run(loop, EXTRA);
	batch_add_lifecycle(script_thread(script, loop->tid), script_sink(script),
			    (uint64_t)(loop->now * 1000), &event, "");
	reply(loop, id);
}

static void a_fork_is_told_even_without_samples(void **state)
{
	struct scene *scene = event_loop(fork_to_save, false);
	json_t *cause = first_cause(scene, "ready");

	assert_string_equal(json_text(cause, "request/text"), "SAVE");
	assert_true(json_is_true(json_at(cause, "forked")));
	assert_contains(scene->text, "the thread forked a process");
	assert_false(
		json_is_true(json_at(first_cause(event_loop(keys, false), "ready"), "forked")));
}

static void the_first_request_of_a_trace_has_a_past(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *loop = actor_new(scene, 10, "loop");

	for (int i = 1; i <= ROUNDS; i++) {
		double arrival = poll_until(loop, i * PERIOD);

		if (i == 1)
			timer(loop, i);
		serve(loop, arrival, GET);
	}
	assert_contains(json_text(scene_explain(scene, NULL, NULL), "worst/0/cause/text"),
			"running cron > expire");
}

static void collect(struct actor *loop, int round)
{
	work(loop, "gc", EXTRA);
}

static void requests_come_before_the_gc_that_explains_them(void **state)
{
	struct scene *scene = event_loop(collect, false);
	struct actor *other = actor_new(scene, 11, "other");

	/* Its own tail costs far more than theirs. */
	for (int i = 0; i < ROUNDS; i++)
		work(other, "gc", is_planted(i) ? 10 * EXTRA : SERVICE);
	assert_contains(json_text(first_cause(scene, "ready"), "text"), "(tid 10) in gc");
}

static void preempted_request(struct actor *loop, int round)
{
	const struct actor neighbour = { .tid = 99, .name = "backup" };
	uint64_t id = take(loop, loop->now, KEYS);

	preempt(loop, EXTRA, &neighbour);
	reply(loop, id);
}

static void a_request_that_was_preempted_is_no_culprit(void **state)
{
	struct scene *scene = event_loop(preempted_request, false);
	json_t *cause = first_cause(scene, "run_queue");

	assert_string_equal(json_text(cause, "text"),
			    "waiting for a CPU, behind \"backup\" (tid 99)");
	assert_null(strstr(scene->text, "behind KEYS"));
}

/* These arrive one by one as they are served, and are quick themselves. */
static void crowd(struct actor *loop, int round)
{
	for (int i = 0; i < 100; i++)
		serve(loop, loop->now, KEYS);
}

static void a_long_queue_of_ordinary_requests_is_overload(void **state)
{
	struct scene *scene = event_loop(crowd, false);
	json_t *cause = first_cause(scene, "ready");

	assert_string_equal(json_text(cause, "ahead/kind"), "ordinary");
	assert_in_range(json_int(cause, "ahead/count"), 100, 103);
	assert_contains(scene->text, "more came at once than the thread could serve");
	assert_no_request(cause);
}

/* Each takes milliseconds, so that no fixed limit can tell them from a slow one. */
static void what_is_ordinary_depends_on_the_server(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *loop = actor_new(scene, 10, "loop");

	for (int i = 1; i <= ROUNDS; i++) {
		double arrival = poll_until(loop, i * PERIOD);

		for (int j = 0; j < (i > 20 && is_planted(i) ? 8 : 1); j++) {
			uint64_t id = take(loop, arrival, GET);

			run(loop, 5000);
			reply(loop, id);
		}
	}
	assert_string_equal(json_text(first_cause(scene, "ready"), "ahead/kind"), "ordinary");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(the_request_ahead_is_named_with_its_function),
		TEST(a_single_request_ahead_is_named),
		TEST(only_what_the_requests_share_is_said_of_them),
		TEST(an_op_is_a_cause_of_its_own_only_if_it_weighs_enough),
		TEST(the_first_of_a_pipeline_is_not_blamed_for_it),
		TEST(a_request_ahead_that_blocks_has_its_stack),
		TEST(work_outside_any_request_is_named_by_its_function),
		TEST(a_usual_request_is_blamed_only_for_what_led_to_its_reply),
		TEST(a_usual_request_is_not_blamed_for_a_stall),
		TEST(a_fork_is_told_even_without_samples),
		TEST(the_first_request_of_a_trace_has_a_past),
		TEST(requests_come_before_the_gc_that_explains_them),
		TEST(a_request_that_was_preempted_is_no_culprit),
		TEST(a_long_queue_of_ordinary_requests_is_overload),
		TEST(what_is_ordinary_depends_on_the_server),
	};

	return RUN_TESTS(tests);
}
