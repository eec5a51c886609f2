// SPDX-License-Identifier: BSD-2-Clause
/* What a shared machine does to any server is no alarm, and hides none of the server's own trouble.
 */
#include "lib/scene.h"

#define COUNT 4000
#define PERIOD 20000.0
#define REQUEST "socket:request"

static struct actor *new_server(void)
{
	return actor_new(scene_new(TRACER_ORIGIN_BPF), 10, "server");
}

/* A request of about 100 µs, which waits @crowded for a CPU behind @holder, and sleeps in @span. */
static void serve(struct actor *server, double crowded, const char *holder, const char *span,
		  double sleep)
{
	enter(server, "request");
	run(server, 100 + 5 * scene_random(server->scene));
	if (crowded > 0)
		preempt(server, crowded, &(struct actor){ .tid = 99, .name = holder });
	if (sleep > 0) {
		enter(server, span);
		block(server, TRACER_WAIT_SLEEP, sleep, NULL, 0);
		leave(server);
	}
	leave(server);
}

static json_t *explain_crowded(int every, double time, const char *holder)
{
	struct actor *server = new_server();

	for (int i = 1; i <= COUNT; i++)
		serve(server, i % every ? 0 : time, holder, NULL, 0);
	return scene_explain(server->scene, NULL, NULL);
}

static void assert_background(json_t *json)
{
	assert_string_equal(json_text(json, "verdict"), "no_difference");
	assert_true(json_is_true(json_at(json, "background")));
	assert_string_equal(json_text(json, "worst/0/cause/state"), "run_queue");
}

static void only_long_waits_for_a_cpu_that_recur_are_a_finding(void **state)
{
	assert_background(explain_crowded(100, 400, "client"));
	assert_background(explain_crowded(100, 1500, "client"));
	assert_background(explain_crowded(100, 4000, "tracer"));
	assert_string_equal(
		json_text(explain_crowded(100, 4000, "hog"), "causes/0/culprits/0/name"), "hog");
	/* Brief ones, but a good part of all the time. */
	assert_string_equal(json_text(explain_crowded(10, 400, "hog"), "causes/0/state"),
			    "run_queue");
}

/* Each round, eight requests arrive at once. In some, @hold_up comes first. */
static struct scene *event_loop(int every, void (*hold_up)(struct actor *loop, int round))
{
	struct actor *loop = new_server();

	for (int i = 1; i <= COUNT / 8; i++) {
		block(loop, TRACER_WAIT_IO, i * PERIOD - loop->now, NULL, 0);
		if (i % every == 0)
			hold_up(loop, i);
		for (int j = 0; j < 8; j++) {
			uint64_t id = ++loop->scene->last_flow;

			async_steps(loop, REQUEST, id, ASYNC_BEGIN | ASYNC_READY | ASYNC_RUN,
				    loop->now - i * PERIOD, "op=GET");
			run(loop, 10);
			async_steps(loop, REQUEST, id, ASYNC_END, 0, NULL);
		}
	}
	return loop->scene;
}

static void lose_the_cpu(struct actor *loop, int round)
{
	preempt(loop, 12000, &(struct actor){ .tid = 99, .name = "hog" });
}

static void nap(struct actor *loop, int round)
{
	block(loop, TRACER_WAIT_SLEEP, 3000, NULL, 0);
}

static void the_requests_behind_one_stall_count_once(void **state)
{
	assert_background(scene_explain(event_loop(120, lose_the_cpu), NULL, NULL));
	assert_string_equal(json_text(scene_explain(event_loop(200, nap), NULL, NULL), "verdict"),
			    "no_difference");
	assert_string_equal(
		json_text(scene_explain(event_loop(100, nap), NULL, NULL), "causes/0/ahead/state"),
		"sleep");
}

static void lose_the_cpu_for_less(struct actor *loop, int round)
{
	preempt(loop, 2500 + 5 * round, &(struct actor){ .tid = 99, .name = "hog" });
}

static void stalls_below_the_slowest_count_too(void **state)
{
	assert_string_equal(
		json_text(scene_explain(event_loop(21, lose_the_cpu_for_less), NULL, NULL),
			  "causes/0/culprits/0/name"),
		"hog");
}

static void nap_at_first(struct actor *loop, int round)
{
	if (round <= 5)
		nap(loop, round);
}

static void a_few_stalls_in_a_row_are_no_period(void **state)
{
	json_t *json = scene_explain(event_loop(1, nap_at_first), NULL, NULL);

	assert_string_equal(json_text(json, "verdict"), "explained");
	assert_true(json_is_null(json_at(json, "period")));
}

/* Each thread is first seen as it gets a CPU, long after its first request came. */
static void threads_that_were_not_seen_yet_are_no_cause(void **state)
{
	struct scene *scene = event_loop(COUNT, nap);

	for (int i = 1; i <= 30; i++) {
		struct actor *late = at(actor_new(scene, 100 + i, "worker"), i * 2 * PERIOD);
		uint64_t id = ++scene->last_flow;

		resume_unseen(late);
		async_steps(late, REQUEST, id, ASYNC_BEGIN | ASYNC_READY | ASYNC_RUN, PERIOD,
			    "op=GET");
		async_steps(late, REQUEST, id, ASYNC_END, 0, NULL);
	}
	assert_string_equal(json_text(scene_explain(scene, NULL, NULL), "verdict"),
			    "no_difference");
}

static json_t *explain_faults(int faults, double least_us)
{
	struct actor *server = new_server();

	for (int i = 1; i <= COUNT; i++) {
		enter_counted(server, "request");
		run(server, 100);
		at(server,
		   server->now + (i % 100 ? 0 : least_us + 200 * scene_random(server->scene)));
		server->counters[SCENE_FAULTS] += i % 100 ? 0 : faults;
		leave(server);
	}
	return scene_explain(server->scene, NULL, NULL);
}

static void one_page_fault_accounts_for_nothing(void **state)
{
	assert_string_equal(json_text(explain_faults(1, 60), "verdict"), "no_difference");
	assert_contains(json_text(explain_faults(100, 60), "causes/0/text"),
			"100 more page faults");
	assert_null(strstr(json_text(explain_faults(1, 5000), "causes/0/text"), "fault"));
}

static void a_wait_for_a_thread_in_a_crowd_is_no_second_cause(void **state)
{
	struct actor *server = new_server(), *other = actor_new(server->scene, 11, "other");

	for (int i = 1; i <= COUNT; i++) {
		serve(server, i % 23 ? 0 : 20000, "hog", NULL, 0);
		enter(server, "request");
		run(server, 100);
		if (i % 50 == 0)
			block(server, TRACER_WAIT_FUTEX, 2000, other, 0);
		leave(server);
	}
	assert_int_equal(
		json_array_size(json_at(scene_explain(server->scene, NULL, NULL), "others")), 0);
}

/* Beside a crowd, six requests are a little late, and @nr_naps of those slept. */
static size_t second_looks_with(int nr_naps)
{
	struct actor *server = new_server();

	for (int i = 1; i <= 1000; i++) {
		serve(server, i % 23 ? 0 : 20000, "hog", NULL, 0);
		if (i % 150)
			continue;
		enter(server, "request");
		run(server, nr_naps > 0 ? 100 : 700);
		if (nr_naps-- > 0)
			block(server, TRACER_WAIT_SLEEP, 2500, NULL, 0);
		leave(server);
	}
	return json_array_size(json_at(scene_explain(server->scene, NULL, NULL), "others"));
}

static void a_second_cause_must_itself_recur(void **state)
{
	assert_int_equal(second_looks_with(2), 0);
	assert_int_equal(second_looks_with(6), 1);
}

static json_t *explain_collections(double time)
{
	struct scene *scene = event_loop(COUNT, nap);
	struct actor *collector = actor_new(scene, 11, "collector");

	for (int i = 1; i <= 100; i++)
		work(at(collector, i * 5 * PERIOD), "gc", i % 10 ? 100 : time);
	return scene_explain(scene, NULL, NULL);
}

static void a_short_pause_that_no_request_felt_is_no_finding(void **state)
{
	assert_string_equal(json_text(explain_collections(3000), "name"), REQUEST);
	assert_string_equal(json_text(explain_collections(30000), "name"), "gc");
}

static void a_crowd_does_not_hide_the_programs_own_cause(void **state)
{
	struct actor *server = new_server();
	json_t *json;

	for (int i = 1; i <= COUNT; i++)
		serve(server, i % 23 ? 0 : 30000 * scene_random(server->scene), "hog", "store",
		      i % 50 ? 0 : 2000);
	json = scene_explain(server->scene, NULL, NULL);
	assert_string_equal(json_text(json, "causes/0/culprits/0/name"), "hog");
	assert_true(json_is_true(json_at(json, "others/0/without_cpu_waits")));
	assert_string_equal(json_text(json, "others/0/causes/0/path/1"), "store");
	assert_int_equal(json_int(json, "others/0/slow/count"), COUNT / 50);
	assert_in_range(json_int(json, "others/0/slow/mean_ns"), 2100000, 2105000);
	assert_int_equal(json_int(json, "others/0/wall_ns/max"), json_int(json, "wall_ns/max"));
	assert_contains(server->scene->text,
			"request: without their waits for a CPU, 80 of 4,000 average 2.10 ms");
}

static void nap_or_lose_the_cpu(struct actor *loop, int round)
{
	(round % 20 ? lose_the_cpu : nap)(loop, round);
}

static void nor_one_that_requests_wait_behind(void **state)
{
	json_t *json = scene_explain(event_loop(5, nap_or_lose_the_cpu), NULL, NULL);

	assert_string_equal(json_text(json, "causes/0/state"), "run_queue");
	assert_string_equal(json_text(json, "others/0/causes/0/ahead/state"), "sleep");
	assert_in_range(json_int(json, "others/0/slow/mean_ns"), 3000000, 3080000);
}

static json_t *explain_two(const char *lesser)
{
	struct actor *server = new_server();

	for (int i = 1; i <= COUNT; i++)
		serve(server, 0, NULL, i % 50 ? lesser : "fetch",
		      i % 50 == 0    ? 20000
		      : i % 50 == 25 ? 8000
				     : 0);
	return scene_explain(server->scene, NULL, NULL);
}

static void a_second_cause_below_the_slowest_is_told_and_the_same_one_is_not(void **state)
{
	json_t *json = explain_two("store");

	assert_string_equal(json_text(json, "causes/0/path/1"), "fetch");
	assert_string_equal(json_text(json, "others/0/name"), "request");
	assert_string_equal(json_text(json, "others/0/causes/0/path/1"), "store");
	assert_int_equal(json_array_size(json_at(explain_two("fetch"), "others")), 0);
}

static void a_period_takes_in_those_that_are_nearly_as_slow(void **state)
{
	struct actor *server = new_server();
	json_t *json;

	/* The very slowest all come early in the trouble, which lasts to the end. */
	for (int i = 1; i <= COUNT; i++)
		serve(server, 0, NULL, "store",
		      i < COUNT / 2 || i % 10 ? 0
		      : i < COUNT / 2 + 400   ? 9000
					      : 8000);
	json = scene_explain(server->scene, NULL, NULL);
	assert_true(json_is_null(json_at(json, "period/to")));
	assert_int_equal(json_int(json, "period/slow"), COUNT / 20 + 1);
	assert_contains(json_text(json, "period/text"), "took over");
}

static void two_kinds_of_request_that_compute_are_two_causes(void **state)
{
	struct actor *server = new_server();
	json_t *json;

	for (int i = 1; i <= COUNT; i++) {
		enter(server, "request");
		annotate_text(server, "op", i % 200 ? i % 100 ? "get" : "scan" : "sort");
		run(server, i % 200 ? i % 100 ? 100 : 9000 : 10000);
		leave(server);
	}
	json = scene_explain(server->scene, NULL, NULL);
	assert_string_equal(json_text(json, "causes/0/clues/0/value"), "sort");
	assert_string_equal(json_text(json, "causes/1/clues/0/value"), "scan");
}

static void a_timed_wait_under_a_sleep_is_a_timer(void **state)
{
	struct actor *server = new_server();

	server->stack = "pthread_cond_timedwait\nwait\nItem_func_sleep::val_int()\nmain";
	for (int i = 1; i <= COUNT; i++) {
		enter(server, "request");
		block(server, TRACER_WAIT_FUTEX, i % 100 ? 100 : 9000, NULL, 0);
		leave(server);
	}
	assert_string_equal(
		json_text(scene_explain(server->scene, NULL, NULL), "causes/0/waiting_for"),
		"timer");
}

static void a_stop_signal_is_not_the_call_that_it_interrupted(void **state)
{
	struct actor *server = new_server();
	json_t *json;

	server->stack = "epoll_wait\nmain";
	server->kernel_stack = "do_signal_stop\nget_signal";
	for (int i = 0; i < COUNT; i++) {
		enter(server, "request");
		run(server, 100);
		if (i == 1234)
			block(server, TRACER_WAIT_IO, 5e5,
			      &(struct actor){ .tid = 9, .name = "sh" }, 0);
		leave(server);
	}
	json = scene_explain(server->scene, NULL, NULL);
	assert_string_equal(json_text(json, "causes/0/waiting_for"), "continue");
	assert_string_equal(
		json_text(json, "causes/0/text"),
		"stopped by a signal, a debugger or a freezer, in request, woken by \"sh\" (tid 9)");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(only_long_waits_for_a_cpu_that_recur_are_a_finding),
		TEST(the_requests_behind_one_stall_count_once),
		TEST(stalls_below_the_slowest_count_too),
		TEST(a_few_stalls_in_a_row_are_no_period),
		TEST(threads_that_were_not_seen_yet_are_no_cause),
		TEST(one_page_fault_accounts_for_nothing),
		TEST(a_wait_for_a_thread_in_a_crowd_is_no_second_cause),
		TEST(a_second_cause_must_itself_recur),
		TEST(a_short_pause_that_no_request_felt_is_no_finding),
		TEST(a_crowd_does_not_hide_the_programs_own_cause),
		TEST(nor_one_that_requests_wait_behind),
		TEST(a_second_cause_below_the_slowest_is_told_and_the_same_one_is_not),
		TEST(a_period_takes_in_those_that_are_nearly_as_slow),
		TEST(two_kinds_of_request_that_compute_are_two_causes),
		TEST(a_timed_wait_under_a_sleep_is_a_timer),
		TEST(a_stop_signal_is_not_the_call_that_it_interrupted),
	};

	return RUN_TESTS(tests);
}
