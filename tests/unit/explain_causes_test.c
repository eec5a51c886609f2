// SPDX-License-Identifier: BSD-2-Clause
/* Each kind of cause, in 1% of the requests of a written trace, is found with its exact size. */
#include <string.h>

#include "lib/scene.h"

#define REQUESTS 2000
#define PERIOD 20000.0
#define EXTRA 5000.0

struct server {
	struct scene *scene;
	struct actor *main, *second, *third;
	int planted; /* so far */
};

typedef void (*plant_fn)(struct server *server);

/* request > parse, lookup, render. @plant runs inside the one called @where. */
static json_t *serve(struct server *server, enum tracer_origin origin, const char *where,
		     plant_fn plant)
{
	static const char *const steps[] = { "parse", "lookup", "render" };
	struct scene *scene = scene_new(origin);

	*server =
		(struct server){ scene, actor_new(scene, 10, "server"),
				 actor_new(scene, 11, "second"), actor_new(scene, 12, "third"), 0 };
	for (int i = 0; i < REQUESTS; i++) {
		enter_counted(at(server->main, (i + 1) * PERIOD), "request");
		annotate(server->main, "id", i);
		annotate(server->main, "shard", (uint64_t)(scene_random(scene) * 4));
		for (size_t step = 0; step < ARRAY_SIZE(steps); step++) {
			enter(server->main, steps[step]);
			run(server->main, 60 + 10 * scene_random(scene));
			if (i % 100 == 50 && !strcmp(steps[step], where)) {
				plant(server);
				server->planted++;
			}
			leave(server->main);
		}
		leave(server->main);
	}
	return scene_explain(scene, "request", NULL);
}

static void assert_only_cause(json_t *json, const char *kind, const char *state, const char *span)
{
	assert_string_equal(json_text(json, "verdict"), "explained");
	assert_int_equal(json_int(json, "slow/count"), REQUESTS / 100);
	assert_int_equal(json_array_size(json_at(json, "causes")), 1);
	if (kind)
		assert_string_equal(json_text(json, "causes/0/kind"), kind);
	else
		assert_true(json_is_null(json_at(json, "causes/0/kind")));
	assert_string_equal(json_text(json, "causes/0/state"), state);
	assert_string_equal(json_text(json, "causes/0/path/1"), span);
	assert_true(json_num(json, "causes/0/share") > 0.99);
	assert_in_range(json_int(json, "causes/0/extra_ns"), EXTRA * 995, EXTRA * 1005);
	assert_int_equal(json_int(json, "causes/0/instances"), REQUESTS / 100);
}

static void hog(struct server *server)
{
	preempt(server->main, EXTRA, server->second);
}

static void a_hog_is_named(void **state)
{
	struct server server;

	assert_only_cause(serve(&server, TRACER_ORIGIN_BPF, "parse", hog), "run_queue", "run_queue",
			  "parse");
	assert_contains(server.scene->text,
			"waiting for a CPU, in request > parse, behind \"second\" (tid 11)\n");
	assert_lacks(server.scene->text, "goes with");
}

static void two_hogs(struct server *server)
{
	preempt(server->main, EXTRA * 0.7, server->third);
	preempt(server->main, EXTRA * 0.3, server->second);
}

static void several_hogs_are_one_cause(void **state)
{
	struct server server;

	assert_only_cause(serve(&server, TRACER_ORIGIN_BPF, "parse", two_hogs), "run_queue",
			  "run_queue", "parse");
	assert_contains(server.scene->text,
			"behind \"third\" (tid 12) for 70% of it and \"second\" (tid 11) for 30%");
}

static void throttle(struct server *server)
{
	preempt(server->main, EXTRA, NULL);
}

static void throttling_is_told_apart(void **state)
{
	struct server server;

	assert_only_cause(serve(&server, TRACER_ORIGIN_BPF, "render", throttle), "run_queue",
			  "throttled", "render");
	assert_contains(server.scene->text, "cgroup");
}

/* The holder lets go after its span has ended, and has been through many more when we run. */
static void hold_lock(struct server *server)
{
	enter(at(server->second, server->main->now - 10), "compact");
	for (int i = 0; i < 100; i++)
		work(server->second, "merge", EXTRA / 100);
	leave(server->second);
	for (int i = 0; i < 100; i++)
		work(server->second, "tidy", 0.2);
	block(server->main, TRACER_WAIT_FUTEX, EXTRA, server->second, 10);
}

static void a_lock_wait_names_the_wakers_span(void **state)
{
	struct server server;
	json_t *json = serve(&server, TRACER_ORIGIN_BPF, "lookup", hold_lock);

	assert_only_cause(json, "blocked", "futex", "lookup");
	assert_contains(server.scene->text, "behind \"second\" (tid 11) in compact\n");
	assert_lacks(server.scene->text, "overlaps");
}

static void retry_lock(struct server *server)
{
	at(server->second, server->main->now);
	for (int i = 0; i < 4; i++)
		block(server->main, TRACER_WAIT_FUTEX, EXTRA / 5, NULL, 0);
	work(server->second, "compact", EXTRA + 1);
	block(server->main, TRACER_WAIT_FUTEX, EXTRA / 5, server->second, 0);
}

static void tries_at_a_lock_that_time_out_are_one_wait(void **state)
{
	struct server server;
	json_t *json = serve(&server, TRACER_ORIGIN_BPF, "lookup", retry_lock);

	assert_only_cause(json, "blocked", "futex", "lookup");
	assert_contains(server.scene->text, "behind \"second\" (tid 11) in compact\n");
}

static void line_up(struct server *server)
{
	work(at(server->second, server->main->now - 20), "compact", EXTRA);
	enter(at(server->third, server->main->now - 10), "scan");
	block(server->third, TRACER_WAIT_FUTEX, EXTRA - 10, server->second, 5);
	run(server->third, 20);
	leave(server->third);
	block(server->main, TRACER_WAIT_FUTEX, EXTRA, server->third, 0);
}

static void a_line_at_a_lock_leads_to_its_holder(void **state)
{
	struct server server;

	assert_only_cause(serve(&server, TRACER_ORIGIN_BPF, "lookup", line_up), "blocked", "futex",
			  "lookup");
	assert_contains(server.scene->text, "behind \"second\" (tid 11) in compact\n");
}

static void read_pipe(struct server *server)
{
	server->main->stack = "read\nfetch_row";
	server->main->stack_cut = true;
	block(server->main, TRACER_WAIT_IO, EXTRA, server->second, 0);
}

static void a_read_shows_its_stacks(void **state)
{
	struct server server;
	json_t *json = serve(&server, TRACER_ORIGIN_BPF, "lookup", read_pipe);

	assert_only_cause(json, "blocked", "io", "lookup");
	assert_string_equal(json_text(json, "causes/0/stack/user/1"), "fetch_row");
	assert_contains(server.scene->text, "woken by \"second\" (tid 11)");
	assert_contains(server.scene->text, "stack: read < fetch_row (cut short");
	assert_contains(server.scene->text, "kernel: pipe_read < vfs_read\n");
}

static void fault(struct server *server)
{
	server->main->now += EXTRA;
	server->main->counters[SCENE_CYCLES] += EXTRA * 1000;
	server->main->counters[SCENE_FAULTS] += 340;
}

static void page_faults_slow_the_same_instructions(void **state)
{
	struct server server;

	assert_only_cause(serve(&server, TRACER_ORIGIN_BPF, "render", fault), "on_cpu", "on_cpu",
			  "render");
	assert_contains(server.scene->text,
			"on CPU, in request > render: 340 more page faults, the same instructions, "
			"running slower (0.08 a cycle against 2.00)");
	assert_contains(strstr(server.scene->text, "worst instances"), "340 more page faults");
}

static void work_more(struct server *server)
{
	annotate_text(server->main, "format", "pdf");
	mark(server->main, "cache-miss");
	run(server->main, EXTRA);
}

static void more_work_shows_in_instructions_fields_and_marks(void **state)
{
	struct server server;

	assert_only_cause(serve(&server, TRACER_ORIGIN_BPF, "render", work_more), "on_cpu",
			  "on_cpu", "render");
	assert_contains(server.scene->text, "10.0M more instructions (26.");
	assert_lacks(server.scene->text, "running slower");
	assert_contains(server.scene->text,
			"goes with format = \"pdf\" in render and mark cache-miss: 20 of 20 slow");
	/* The worst instances show all their fields. */
	assert_true(strstr(server.scene->text, "shard") >
		    strstr(server.scene->text, "worst instances"));
}

static void a_self_recording_still_has_spans_and_fields(void **state)
{
	struct server server;

	assert_only_cause(serve(&server, TRACER_ORIGIN_SELF, "render", work_more), NULL, "unknown",
			  "render");
	assert_contains(server.scene->text, "goes with format = \"pdf\"");
	assert_contains(server.scene->text, "recorded itself");
	assert_lacks(server.scene->text, "on CPU");
}

static void flush(struct server *server)
{
	const struct tracer_lifecycle event = { TRACER_FLUSH, EXTRA * 1000 };
	struct script *script = server->scene->script;

	batch_add_lifecycle(script_thread(script, server->main->tid), script_sink(script),
			    (uint64_t)(server->main->now * 1000), &event, "");
	server->main->now += EXTRA;
}

static void the_recorders_own_time_is_not_the_programs(void **state)
{
	struct server server;

	assert_only_cause(serve(&server, TRACER_ORIGIN_SELF, "parse", flush), NULL, "flush",
			  "parse");
}

static void miss_switches(struct server *server)
{
	struct actor *actor = server->main;

	script_event(server->scene->script, actor->tid, actor->now * 1000, EVENT_SCHED_UNKNOWN,
		     NULL, 0);
	actor->now += EXTRA;
	script_event(server->scene->script, actor->tid, actor->now * 1000, EVENT_SCHED_KNOWN, NULL,
		     0);
}

static void missed_switches_are_not_time_on_the_cpu(void **state)
{
	struct server server;
	json_t *json = serve(&server, TRACER_ORIGIN_BPF, "parse", miss_switches);

	assert_string_equal(json_text(json, "causes/0/state"), "unknown");
	assert_contains(server.scene->text, "scheduler events are missing from 20 of the 20");
}

static void call_often(struct server *server)
{
	for (int i = 0; i < 50; i++)
		work(server->main, "query", EXTRA / 50);
}

static void many_calls_are_counted(void **state)
{
	struct server server;

	assert_only_cause(serve(&server, TRACER_ORIGIN_BPF, "lookup", call_often), "on_cpu",
			  "on_cpu", "lookup");
	assert_contains(server.scene->text, "goes with 50 calls to query (typically 0)");
}

/*
 * The server spins at a safepoint, so only the overlap tells. Another thread is always in a span.
 */
static void stop_the_world(struct server *server)
{
	if (!server->planted)
		work(server->third, "poll", (REQUESTS + 2) * PERIOD);
	enter(at(server->second, server->main->now), "gc");
	work(server->second, "sweep", EXTRA * 0.3);
	run(server->second, EXTRA * 0.7);
	leave(server->second);
	run(server->main, EXTRA);
}

static void a_pause_on_another_thread_is_named(void **state)
{
	struct server server;
	json_t *json = serve(&server, TRACER_ORIGIN_BPF, "parse", stop_the_world);

	assert_string_equal(json_text(json, "causes/0/clues/gc/kind"), "overlap");
	assert_contains(server.scene->text, "overlaps gc on \"second\" (tid 11): 20 of 20 slow");
	assert_lacks(server.scene->text, "poll");
}

/* One of the twenty meets a stall that is longer than all the others together. */
static void sleep_or_freeze(struct server *server)
{
	if (server->planted == 7)
		preempt(server->main, 100 * EXTRA, server->second);
	else
		block(server->main, TRACER_WAIT_SLEEP, EXTRA, server->third, 0);
}

static void one_outlier_does_not_outvote_a_pattern(void **state)
{
	struct server server;
	json_t *json = serve(&server, TRACER_ORIGIN_BPF, "lookup", sleep_or_freeze);

	assert_string_equal(json_text(json, "causes/0/state"), "sleep");
	assert_int_equal(json_array_size(json_at(json, "causes/0/culprits")), 0);
	assert_int_equal(json_array_size(json_at(json, "causes")), 1);
	assert_string_equal(json_text(json, "worst/0/cause/culprits/0/name"), "second");
	assert_int_equal(json_int(json, "worst/0/offset_ns"), 751 * PERIOD * 1000);
	assert_contains(
		server.scene->text,
		"500 ms at 15.020000s  tid 10, request with id = 750 and shard = 3: >99% waiting for a CPU");
}

static void wait_in_a_probe(struct server *server)
{
	block(server->main, TRACER_WAIT_PROBE, EXTRA, server->second, 0);
}

static void a_wait_in_a_probe_is_the_tracers_own(void **state)
{
	struct server server;
	json_t *json = serve(&server, TRACER_ORIGIN_BPF, "lookup", wait_in_a_probe);

	assert_string_equal(json_text(json, "causes/0/state"), "probe");
	assert_int_equal(json_array_size(json_at(json, "causes/0/culprits")), 0);
	assert_contains(server.scene->text, "held up by the tracer's own probes");
}

static void three_to_one(struct server *server)
{
	if (server->planted % 4)
		hog(server);
	else
		work_more(server);
}

static void mixed_causes_get_their_shares(void **state)
{
	struct server server;
	json_t *json = serve(&server, TRACER_ORIGIN_BPF, "render", three_to_one);

	assert_in_range(json_num(json, "causes/0/share") * 1000, 745, 755);
	assert_in_range(json_num(json, "causes/1/share") * 1000, 245, 255);
	assert_null(json_find(json, "causes/0/clues/format"));
	assert_string_equal(json_text(json, "causes/1/clues/format/value"), "pdf");
}

static void every_thread_of_a_large_pool_is_counted(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *server = actor_new(scene, 10, "server");
	pid_t tid = 100;

	for (int i = 0; i < 2000; i++) {
		enter(server, "request");
		run(server, 100);
		for (int j = 0; i % 100 == 50 && j < 20; j++)
			preempt(server, 500, &(struct actor){ .tid = tid++, .name = "pool" });
		leave(server);
	}
	assert_int_equal(json_int(scene_explain(scene, NULL, NULL), "causes/0/culprits/0/threads"),
			 400);
}

static void an_integer_that_is_a_clue_stays_a_number(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *server = actor_new(scene, 10, "server");
	json_t *json;

	for (int i = 0; i < 2000; i++) {
		bool slow = i % 100 == 50;

		enter(server, "request");
		annotate(server, "shard", slow ? 12 : 11 + i % 2 * 2);
		annotate(server, "tenant", (1ULL << 53) + slow);
		annotate_text(server, "code", slow ? "500" : "200");
		run(server, slow ? 5000 : 100);
		leave(server);
	}
	json = scene_explain(scene, NULL, NULL);
	assert_int_equal(json_int(json, "clues/shard/value"), 12);
	assert_string_equal(json_text(json, "clues/tenant/value"), "9007199254740993");
	assert_string_equal(json_text(json, "clues/code/value"), "500");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_hog_is_named),
		TEST(several_hogs_are_one_cause),
		TEST(throttling_is_told_apart),
		TEST(a_lock_wait_names_the_wakers_span),
		TEST(tries_at_a_lock_that_time_out_are_one_wait),
		TEST(a_line_at_a_lock_leads_to_its_holder),
		TEST(a_read_shows_its_stacks),
		TEST(page_faults_slow_the_same_instructions),
		TEST(more_work_shows_in_instructions_fields_and_marks),
		TEST(a_self_recording_still_has_spans_and_fields),
		TEST(the_recorders_own_time_is_not_the_programs),
		TEST(missed_switches_are_not_time_on_the_cpu),
		TEST(many_calls_are_counted),
		TEST(a_pause_on_another_thread_is_named),
		TEST(one_outlier_does_not_outvote_a_pattern),
		TEST(a_wait_in_a_probe_is_the_tracers_own),
		TEST(mixed_causes_get_their_shares),
		TEST(every_thread_of_a_large_pool_is_counted),
		TEST(an_integer_that_is_a_clue_stays_a_number),
	};

	return RUN_TESTS(tests);
}
