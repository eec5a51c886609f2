// SPDX-License-Identifier: BSD-2-Clause
/* explain follows flows, in each of the ways that programs hand work between threads. */
#include "lib/scene.h"

#define REQUESTS 1000
#define PERIOD 20000.0
#define EXTRA 5000.0
#define SERVICE 100.0
#define WAIT 10.0

static bool is_planted(int i)
{
	return i % 100 == 50;
}

static void assert_hop(json_t *json, const char *name, const char *kind, double typical,
		       double slow)
{
	json_t *hop = json_at(json, format("hops/%s", name));

	assert_string_equal(json_text(hop, "kind"), kind);
	assert_int_equal(json_int(hop, "typical_ns"), typical * 1000);
	assert_int_equal(json_int(hop, "slow_ns"), slow * 1000);
}

/* A client waits inside its span while a worker serves it. Some find the worker in a backup. */
static struct scene *round_trips(enum tracer_origin origin, bool reply_flow, bool backup)
{
	struct scene *scene = scene_new(origin);
	struct actor *client = actor_new(scene, 10, "client"),
		     *worker = actor_new(scene, 11, "worker");

	for (int i = 0; i < REQUESTS; i++) {
		uint64_t id;

		enter(at(client, (i + 1) * PERIOD), "request");
		run(client, 5);
		id = flow_send(client, "jobs");
		at(worker, client->now);
		if (is_planted(i) && backup)
			work(worker, "backup", EXTRA);
		enter(at(worker, worker->now + WAIT), "handle");
		flow_take(worker, "jobs", id);
		work(worker, "render", SERVICE + (is_planted(i) && !backup ? EXTRA : 0));
		if (reply_flow)
			id = flow_send(worker, "reply");
		leave(worker);
		if (origin == TRACER_ORIGIN_BPF)
			block(client, TRACER_WAIT_FUTEX, worker->now - client->now, worker, 2);
		at(client, worker->now + 2);
		if (reply_flow)
			flow_take(client, "reply", id);
		leave(client);
	}
	return scene;
}

static void a_backed_up_queue_is_named_with_what_was_ahead(void **state)
{
	struct scene *scene = round_trips(TRACER_ORIGIN_BPF, true, true);
	json_t *json = scene_explain(scene, "request", NULL);

	assert_string_equal(json_text(json, "causes/0/kind"), "blocked");
	assert_string_equal(json_text(json, "causes/0/flow"), "jobs");
	assert_int_equal(json_int(json, "causes/0/extra_ns"), EXTRA * 1000);
	assert_contains(scene->text,
			"queued, in flow \"jobs\", behind \"worker\" (tid 11) in backup");
	assert_hop(json, "request", "service", 5, 5);
	assert_hop(json, "jobs", "queue", WAIT, WAIT + EXTRA);
	assert_hop(json, "handle", "service", SERVICE, SERVICE);
	assert_hop(json, "reply", "queue", 2, 2);
}

/* The next span that the file has of the worker is no part of what it took before the gap. */
static void work_is_not_followed_across_what_is_missing(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *client = actor_new(scene, 10, "client"),
		     *worker = actor_new(scene, 11, "worker");
	struct batch_builder *batch = script_thread(scene->script, 11);

	for (int i = 0; i < 100; i++) {
		uint64_t id = flow_send(at(client, (i + 1) * PERIOD), "jobs");

		flow_take(at(worker, client->now + WAIT), "jobs", id);
		if (i % 10 == 5) {
			batch_flush(batch, script_sink(scene->script));
			batch->header.seq++;
			at(worker, worker->now + EXTRA);
		} else if (i % 10 == 7) {
			script_end(scene->script, 11, batch->header.last_ns, "begun unseen");
			at(worker, worker->now + EXTRA);
		}
		work(worker, "handle", SERVICE);
	}
	assert_int_equal(json_int(scene_explain(scene, "jobs", NULL), "wall_ns/max"),
			 (WAIT + SERVICE) * 1000);
}

static void assert_slow_in_render(struct scene *scene, const char *span)
{
	json_t *json = scene_explain(scene, span, NULL);

	assert_string_equal(json_text(json, "name"), "request");
	assert_contains(json_text(json, "causes/0/text"), ", in handle > render");
	assert_hop(json, "jobs", "queue", WAIT, WAIT);
	assert_hop(json, "handle", "service", SERVICE, SERVICE + EXTRA);
	assert_int_equal(json_array_size(json_at(json, "others")), 0);
}

static void slow_service_is_found_on_the_other_thread(void **state)
{
	assert_slow_in_render(round_trips(TRACER_ORIGIN_BPF, true, false), "request");
	assert_slow_in_render(round_trips(TRACER_ORIGIN_SELF, true, false), "request");
}

static void a_wake_up_stands_in_for_a_flow_back(void **state)
{
	assert_slow_in_render(round_trips(TRACER_ORIGIN_BPF, false, false), "request");
}

static void with_no_span_given_one_story_is_told_once(void **state)
{
	assert_slow_in_render(round_trips(TRACER_ORIGIN_BPF, true, false), NULL);
}

/* An acceptor hands requests to a worker that is in a span for its whole life. */
static struct scene *pipeline(bool taken_in_own_span, bool backup)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *acceptor = actor_new(scene, 10, "acceptor");
	struct actor *worker = actor_new(scene, 11, "worker");

	enter(worker, "loop");
	flow_take(worker, "jobs", UINT32_MAX);
	for (int i = 0; i < REQUESTS; i++) {
		uint64_t id = flow_send(at(acceptor, (i + 1) * PERIOD), "jobs");

		at(worker, acceptor->now);
		if (is_planted(i) && backup)
			work(worker, "backup", EXTRA);
		if (taken_in_own_span)
			enter(worker, "dequeue");
		block(worker, TRACER_WAIT_FUTEX, WAIT, acceptor, 0);
		flow_take(worker, "jobs", id);
		if (taken_in_own_span)
			leave(worker);
		work(worker, "request", SERVICE + (is_planted(i) && !backup ? EXTRA : 0));
		work(worker, "idle", 1000);
	}
	return scene;
}

static void a_queue_before_the_span_comes_first(void **state)
{
	for (int variant = 0; variant < 2; variant++) {
		struct scene *scene = pipeline(variant, true);
		json_t *json = scene_explain(scene, "request", NULL);

		assert_true(json_is_true(json_at(json, "from_flow")));
		assert_string_equal(json_text(json, "causes/0/culprit_path/0"), "backup");
		assert_hop(json, "jobs", "queue", WAIT, WAIT + EXTRA);
		assert_hop(json, "request", "service", SERVICE, SERVICE);
		assert_string_equal(json_text(json, "others/request/verdict"), "no_difference");
		assert_string_equal(json_text(scene_explain(scene, NULL, NULL), "name"), "jobs");
		assert_string_equal(json_text(scene_explain(scene, "jobs", NULL), "causes/0/state"),
				    "queue");
	}
}

/* In each stall 20 jobs pile up 100 µs apart, behind 60 spans of 50 µs and then one of 20 ms. */
static void each_of_a_backlog_is_charged_its_own_part_of_what_was_ahead(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *acceptor = actor_new(scene, 10, "acceptor");
	struct actor *worker = actor_new(scene, 11, "worker");
	json_t *json;

	for (int i = 0; i < 4000; i++) {
		int count = i % 800 == 400 ? 20 : 1;
		uint64_t ids[20];

		at(worker, (i + 1) * 100000.0);
		for (int j = 0; j < count; j++)
			ids[j] = flow_send(at(acceptor, worker->now + 100 * j), "jobs");
		run(worker, WAIT);
		for (int j = 0; j < 60 && count > 1; j++)
			work(worker, format("step%d", j), 50);
		if (count > 1)
			work(worker, "backup", 20000);
		for (int j = 0; j < count; j++) {
			enter(worker, "request");
			flow_take(worker, "jobs", ids[j]);
			run(worker, SERVICE);
			leave(worker);
		}
	}
	/* Each waits 23 ms more: what it misses of the steps, it waits for the jobs before it. */
	json = scene_explain(scene, "jobs", NULL);
	assert_int_equal(json_int(json, "slow/count"), 100);
	assert_int_equal(json_int(json, "causes/0/extra_ns"), 23 * NS_PER_MS);
	assert_string_equal(json_text(json, "causes/0/culprit_path/0"), "backup");
}

static void a_span_with_its_own_tail_comes_before_its_queue(void **state)
{
	json_t *json = scene_explain(pipeline(false, false), "request", NULL);

	assert_string_equal(json_text(json, "name"), "request");
	assert_string_equal(json_text(json, "causes/0/kind"), "on_cpu");
}

/*
 * The client asks two shards at once and a logger besides, and only the slower shard holds it up.
 */
static void the_last_reply_is_the_one_followed(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *client = actor_new(scene, 10, "client"),
		     *logger = actor_new(scene, 13, "logger");
	struct actor *shards[] = { actor_new(scene, 11, "near"), actor_new(scene, 12, "far") };

	for (int i = 0; i < REQUESTS; i++) {
		uint64_t replies[2];

		enter(at(client, (i + 1) * PERIOD), "request");
		flow_take(at(logger, client->now + WAIT), "log", flow_send(client, "log"));
		work(logger, "write", is_planted(i) ? 2 * EXTRA : 1);
		for (int s = 0; s < 2; s++) {
			enter(at(shards[s], client->now + WAIT), shards[s]->name);
			flow_take(shards[s], "ask", flow_send(client, "ask"));
			run(shards[s], SERVICE * (s + 1) + (s && is_planted(i) ? EXTRA : 0));
			replies[s] = flow_send(shards[s], "answer");
			leave(shards[s]);
		}
		for (int s = 0; s < 2; s++) {
			block(client, TRACER_WAIT_FUTEX, shards[s]->now - client->now, shards[s],
			      0);
			flow_take(client, "answer", replies[s]);
		}
		leave(client);
	}
	assert_hop(scene_explain(scene, "request", NULL), "far", "service", 2 * SERVICE,
		   2 * SERVICE + EXTRA);
	assert_contains(scene->text, "100%  on CPU, in far");
	assert_lacks(scene->text, "near");
}

static void a_thread_that_kept_running_was_not_held_up(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *client = actor_new(scene, 10, "client"),
		     *worker = actor_new(scene, 11, "worker");

	for (int i = 0; i < REQUESTS; i++) {
		enter(at(client, (i + 1) * PERIOD), "request");
		flow_take(at(worker, client->now + WAIT), "prefetch",
			  flow_send(client, "prefetch"));
		work(client, "parse", SERVICE + (is_planted(i) ? EXTRA : 0));
		flow_take(client, "fetched", flow_send(worker, "fetched"));
		leave(client);
	}
	assert_string_equal(json_text(scene_explain(scene, "request", NULL), "causes/0/text"),
			    "on CPU, in request > parse");
}

/* As TRACER_POLLED() does: each poll is a span, linked to the next by a flow. */
static void polls_of_one_task_are_one_chain(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *executor = actor_new(scene, 10, "executor");
	json_t *json;

	for (int i = 0; i < REQUESTS; i++) {
		uint64_t id = flow_send(at(executor, (i + 1) * PERIOD), "task");

		for (int poll = 0; poll < 3; poll++) {
			work(executor, "other", WAIT + (poll == 1 && is_planted(i) ? EXTRA : 0));
			enter(executor, "poll");
			flow_take(executor, "task", id);
			run(executor, SERVICE);
			id = poll < 2 ? flow_send(executor, "task") : 0;
			leave(executor);
		}
	}
	json = scene_explain(scene, "task", NULL);
	assert_int_equal(json_int(json, "count"), REQUESTS);
	assert_hop(json, "task", "queue", 3 * WAIT, 3 * WAIT + EXTRA);
	assert_hop(json, "poll", "service", 3 * SERVICE, 3 * SERVICE);
}

static void flows_that_never_end_are_given_up_and_counted(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *sender = actor_new(scene, 10, "sender");

	work(sender, "request", 1);
	for (int i = 0; i < 140000; i++)
		flow_send(sender, "lost");
	scene_explain(scene, NULL, NULL);
	assert_contains(scene->text, "65,536 flows were not followed");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(work_is_not_followed_across_what_is_missing),
		TEST(a_backed_up_queue_is_named_with_what_was_ahead),
		TEST(slow_service_is_found_on_the_other_thread),
		TEST(a_wake_up_stands_in_for_a_flow_back),
		TEST(with_no_span_given_one_story_is_told_once),
		TEST(a_queue_before_the_span_comes_first),
		TEST(each_of_a_backlog_is_charged_its_own_part_of_what_was_ahead),
		TEST(a_span_with_its_own_tail_comes_before_its_queue),
		TEST(the_last_reply_is_the_one_followed),
		TEST(a_thread_that_kept_running_was_not_held_up),
		TEST(polls_of_one_task_are_one_chain),
		TEST(flows_that_never_end_are_given_up_and_counted),
	};

	return RUN_TESTS(tests);
}
