// SPDX-License-Identifier: BSD-2-Clause
/* What is still open at the end of a trace, and threads that are found blocked. */
#include <string.h>

#include "lib/scene.h"

#define END 3e6
#define MUTEX "futex_wait\npthread_mutex_lock\nlookup\nserve"
#define ROW_LOCK "epoll_wait\nWaitLatch\nLockAcquire\nupdate"

static struct actor *waiting_in(struct scene *scene, pid_t tid, const char *stack)
{
	struct actor *actor = actor_new(scene, tid, "server");

	actor->stack = stack;
	return actor;
}

/* It has served some requests, and is in another. */
static struct actor *in_request(struct scene *scene, pid_t tid, const char *stack, const char *op)
{
	struct actor *actor = waiting_in(scene, tid, stack);

	for (int i = 0; i < 100; i++)
		work(actor, "request", 100);
	enter(actor, "request");
	annotate_text(actor, "op", op);
	return actor;
}

static void stick(struct actor *actor, const struct actor *owner)
{
	block_forever(actor, TRACER_WAIT_FUTEX);
	found_blocked(actor, END, true, owner);
}

static void an_open_span_comes_first_with_its_fields_stack_and_blocker(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *holder = waiting_in(scene, 11, "read\nflush_log");
	json_t *json;

	stick(in_request(scene, 10, MUTEX, "update"), holder);
	found_blocked(holder, END, false, NULL);
	json = scene_explain(scene, NULL, NULL);
	assert_int_equal(json_int(json, "stuck_count"), 1);
	assert_string_equal(json_text(json, "stuck/0/spans/0/fields/op"), "update");
	assert_string_equal(json_text(json, "stuck/0/stack/user/2"), "lookup");
	assert_string_equal(json_text(json, "stuck/0/blocker/known_as"), "owner");
	assert_contains(scene->text, "the lock is held by \"server\" (tid 11)");
	assert_contains(scene->text, "its stack: read < flush_log");
	assert_ptr_equal(strstr(scene->text, "Stuck when the trace ended"), scene->text);
}

static void a_wait_for_a_lock_counts_from_its_first_try(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *backend = in_request(scene, 10, ROW_LOCK, "update");
	double began = backend->now;

	for (int i = 0; i < 2; i++) {
		block(backend, TRACER_WAIT_IO, 1.48e6, NULL, 0);
		run(backend, 50);
	}
	stick(backend, NULL);
	assert_int_equal(json_int(scene_explain(scene, NULL, NULL), "stuck/0/waited_ns"),
			 (END - began) * 1000);
}

static void a_later_wait_in_the_same_place_is_another(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *worker = waiting_in(scene, 10, MUTEX);

	found_blocked(worker, 1, false, NULL);
	resume_unseen(at(worker, 1000));
	stick(at(worker, END - 2e5), NULL);
	assert_int_equal(json_int(scene_explain(scene, NULL, NULL), "stuck/0/waited_ns"), 2e8);
}

static void one_more_of_the_usual_slow_ones_is_not_stuck(void **state)
{
	struct actor *server = waiting_in(scene_new(TRACER_ORIGIN_BPF), 10, NULL);

	for (int i = 0; i < 100; i++)
		work(server, "request", i % 20 ? 100 : 2e5);
	enter(server, "request");
	run(server, 2.5e5);
	mark(server, "progress");
	assert_int_equal(json_int(scene_explain(server->scene, NULL, NULL), "stuck_count"), 0);
}

static void a_stopped_process_is_stuck(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *loop = waiting_in(scene, 10, "epoll_wait\nmain");

	loop->kernel_stack = "do_signal_stop\nget_signal";
	found_blocked(loop, END, false, NULL);
	assert_string_equal(json_text(scene_explain(scene, NULL, NULL), "stuck/0/sign"), "stopped");
	assert_contains(scene->text,
			"stopped by a signal, a debugger or a freezer since before the trace");
}

static void a_holder_is_guessed_only_if_there_is_no_other(void **state)
{
	for (size_t nr_older = 1; nr_older <= 2; nr_older++) {
		struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
		json_t *blocker;

		stick(at(in_request(scene, 10, ROW_LOCK, "update"), 1e6), NULL);
		for (size_t i = 0; i < nr_older; i++)
			stick(in_request(scene, 11 + (pid_t)i, "read\nfetch", "import"), NULL);
		blocker = json_at(scene_explain(scene, NULL, NULL), "stuck/0/blocker");
		assert_int_equal(json_is_null(blocker), nr_older == 2);
		assert_int_equal(!strstr(scene->text, "a guess at the holder"), nr_older == 2);
	}
}

static void stacks_tell_the_stuck_from_the_idle(void **state)
{
	static const struct {
		const char *user, *kernel, *sign;
	} cases[] = {
		{ ROW_LOCK, NULL, "lock" },
		{ "sem_wait\nLWLockAcquire", NULL, "lock" },
		{ "java.util.concurrent.locks.ReentrantLock.lock", NULL, "lock" },
		{ "write\nlog", "pipe_write", "output" },
		{ "clock_nanosleep\nblock_until_due\nunlock_later", NULL, NULL },
		{ "java.util.concurrent.locks.LockSupport.park", NULL, NULL },
		{ "epoll_wait\nsun.nio.ch.SelectorImpl.lockAndDoSelect", NULL, NULL },
		{ "sem_wait\nPyThread_acquire_lock_timed", NULL, NULL },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
		json_t *json;

		for (pid_t tid = 10; tid < 13; tid++) {
			struct actor *actor = waiting_in(scene, tid, cases[i].user);

			actor->kernel_stack = cases[i].kernel;
			found_blocked(actor, END, false, NULL);
		}
		json = scene_explain(scene, NULL, NULL);
		assert_int_equal(
			json_int(json, cases[i].sign ? "stuck/0/count" : "waiting/0/count"), 3);
		if (cases[i].sign)
			assert_string_equal(json_text(json, "stuck/0/sign"), cases[i].sign);
		assert_contains(scene->text, "3 threads called \"server\" (tids 10, 11, 12)");
	}
}

static void a_lock_wait_from_before_the_attach_is_told_with_its_end(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *server = waiting_in(scene, 10, MUTEX);
	json_t *json;

	found_blocked(server, 0, false, NULL);
	block(server, TRACER_WAIT_FUTEX, 2e6, actor_new(scene, 11, "compactor"), 0);
	work(server, "request", 1e6);
	json = scene_explain(scene, NULL, NULL);
	assert_int_equal(json_int(json, "stuck/0/until/offset_ns"), 2000001000);
	assert_int_equal(json_int(json, "stuck/0/blocker/tid"), 11);
}

static void a_mutex_that_an_event_loop_keeps_parks_a_thread(void **state)
{
	for (int polls = 0; polls <= 1; polls++) {
		struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
		struct actor *loop = waiting_in(scene, 11, polls ? "epoll_wait" : "read");
		struct actor *woken = waiting_in(scene, 12, MUTEX);

		found_blocked(woken, 0, false, loop);
		block(at(loop, 1e6), TRACER_WAIT_IO, 1e5, NULL, 0);
		block(woken, TRACER_WAIT_FUTEX, 2e6, loop, 0);
		stick(loop, NULL);
		found_blocked(waiting_in(scene, 10, MUTEX), END, false, loop);
		assert_int_equal(json_int(scene_explain(scene, NULL, NULL), "stuck_count"),
				 polls ? 0 : 2);
	}
}

static void a_stack_is_shown_without_import_paths_and_parameters(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);

	found_blocked(
		waiting_in(scene, 10,
			   "Table::lock(int)\nexample.com/a/v2/db.(*Pool).Get\nnet/http.serve"),
		END, false, NULL);
	scene_explain(scene, NULL, NULL);
	assert_contains(scene->text, "stack: Table::lock < db.(*Pool).Get < net/http.serve");
}

static void a_long_java_name_keeps_its_method(void **state)
{
	const char *name = "org.springframework.web.servlet.mvc.method.annotation."
			   "RequestMappingHandlerAdapter.lock";
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);

	found_blocked(waiting_in(scene, 10, name), END, false, NULL);
	scene_explain(scene, NULL, NULL);
	assert_contains(scene->text, name);
}

static void a_long_name_loses_what_its_templates_hold(void **state)
{
#define LONG "std::chrono::duration<long, std::ratio<1l, 1000000000l> >, Lock<Mutex>"
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);

	found_blocked(waiting_in(scene, 10,
				 "Table::lock<int>(int)\nQueue<" LONG
				 ">::pop(int)::{lambda()#1}::operator()() const\n"
				 "Pool::wait<" LONG ">(int, std::vec"),
		      END, false, NULL);
	scene_explain(scene, NULL, NULL);
	assert_contains(scene->text,
			"stack: Table::lock<int> < "
			"Queue<…>::pop(…)::{lambda()#1}::operator() < Pool::wait<…>\n");
}

static void a_wait_that_a_timer_interrupts_is_one_wait(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *server = waiting_in(scene, 10, ROW_LOCK);
	json_t *json;

	found_blocked(server, 0, false, NULL);
	block(server, TRACER_WAIT_FUTEX, 1e6, NULL, 0);
	stick(server, NULL);
	json = scene_explain(scene, NULL, NULL);
	assert_int_equal(json_int(json, "stuck_count"), 1);
	assert_int_equal(json_int(json, "stuck/0/waited_ns"), 3 * NS_PER_S);
}

static void a_thread_that_spins_has_the_stack_of_its_last_sample(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);

	sample(at(in_request(scene, 10, NULL, "search"), END), "backtrack\nserve", NULL);
	assert_string_equal(json_text(scene_explain(scene, NULL, NULL), "stuck/0/stack/user/0"),
			    "backtrack");
}

static void a_request_that_waits_for_its_call_is_stuck(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *loop = actor_new(scene, 10, "loop");
	json_t *json;

	async_steps(loop, "socket:call", 1, ASYNC_BEGIN | ASYNC_FOR_PEER_TO_SEND, 0, "op=GET");
	mark(at(loop, END), "tick");
	json = scene_explain(scene, NULL, NULL);
	assert_string_equal(json_text(json, "stuck/0/state"), "upstream");
	assert_string_equal(json_text(json, "stuck/0/spans/0/fields/op"), "GET");
}

static void a_request_and_its_call_are_one(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *loop = actor_new(scene, 10, "loop");
	json_t *json;

	async_steps(loop, "socket:request", 1, ASYNC_BEGIN | ASYNC_RUN, 0, "op=PAY");
	async_steps(loop, "socket:call", 2, ASYNC_BEGIN | ASYNC_AS_CHILD | ASYNC_FOR_PEER_TO_SEND,
		    0, "op=CHARGE");
	async_steps(loop, "socket:request", 1, ASYNC_SUSPEND, 0, NULL);
	async_steps(loop, "socket:call", 3, ASYNC_BEGIN | ASYNC_FOR_PEER_TO_SEND, 0, "op=PING");
	mark(at(loop, END), "tick");
	json = scene_explain(scene, NULL, NULL);
	assert_int_equal(json_int(json, "stuck_count"), 2);
	assert_contains(scene->text, "its call (inferred) has had no reply for 3.00 s: CHARGE\n");
	assert_null(strstr(scene->text, "suspended"));
}

static void a_download_that_still_moves_comes_last(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *loop = actor_new(scene, 10, "loop");

	async_steps(loop, "socket:request", 1, ASYNC_BEGIN, 0, "op=DOWNLOAD");
	async_steps(at(loop, END / 2), "socket:request", 2, ASYNC_BEGIN, 0, "op=HANG");
	async_steps(at(loop, END - 5000), "socket:request", 1, ASYNC_RUN, 0, NULL);
	async_steps(loop, "socket:request", 1, ASYNC_SUSPEND, 0, NULL);
	mark(at(loop, END), "tick");
	assert_string_equal(
		json_text(scene_explain(scene, NULL, NULL), "stuck/1/spans/0/fields/op"),
		"DOWNLOAD");
	assert_contains(scene->text, "suspended for 1.50 s\n");
	assert_contains(scene->text, "suspended for 5.00 ms only, so it may be slow but moving\n");
}

static void owners_that_wait_for_each_other_are_a_deadlock(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *first = in_request(scene, 10, MUTEX, "a"),
		     *second = in_request(scene, 11, MUTEX, "b");
	json_t *json, *each;
	size_t i;

	stick(first, second);
	stick(second, first);
	stick(in_request(scene, 12, MUTEX, "c"), first);
	json = scene_explain(scene, NULL, NULL);
	assert_int_equal(json_int(json, "stuck_count"), 3);
	json_array_foreach(json_at(json, "stuck"), i, each)
		assert_int_equal(json_is_true(json_at(each, "blocker/deadlock")),
				 json_int(each, "tid") != 12);
	assert_contains(scene->text, "a deadlock: the lock is held by \"server\" (tid 11)");
}

static void spans_that_are_merely_open_are_not_stuck(void **state)
{
	const struct tracer_loss gap = { TRACER_LOSS_PROBES_OFF, TRACER_UNKNOWN, 0 };
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF), *cut = scene_new(TRACER_ORIGIN_BPF);
	struct actor *loop = actor_new(scene, 10, "loop"), *batch = actor_new(scene, 11, "batch");

	enter(loop, "main");
	while (loop->now < END)
		work(loop, "request", 1000);
	for (int i = 0; i < 5; i++)
		work(batch, "job", 5e5);
	enter(batch, "job");
	assert_int_equal(json_int(scene_explain(scene, NULL, NULL), "stuck_count"), 0);

	in_request(cut, 10, NULL, "its end was not traced");
	batch_add_loss(script_thread(cut->script, 0), script_sink(cut->script), 3 * NS_PER_S, &gap,
		       "request");
	assert_int_equal(json_int(scene_explain(cut, NULL, NULL), "stuck_count"), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(an_open_span_comes_first_with_its_fields_stack_and_blocker),
		TEST(a_wait_for_a_lock_counts_from_its_first_try),
		TEST(a_later_wait_in_the_same_place_is_another),
		TEST(one_more_of_the_usual_slow_ones_is_not_stuck),
		TEST(a_stopped_process_is_stuck),
		TEST(a_holder_is_guessed_only_if_there_is_no_other),
		TEST(stacks_tell_the_stuck_from_the_idle),
		TEST(a_lock_wait_from_before_the_attach_is_told_with_its_end),
		TEST(a_mutex_that_an_event_loop_keeps_parks_a_thread),
		TEST(a_stack_is_shown_without_import_paths_and_parameters),
		TEST(a_long_java_name_keeps_its_method),
		TEST(a_long_name_loses_what_its_templates_hold),
		TEST(a_wait_that_a_timer_interrupts_is_one_wait),
		TEST(a_thread_that_spins_has_the_stack_of_its_last_sample),
		TEST(a_request_that_waits_for_its_call_is_stuck),
		TEST(a_request_and_its_call_are_one),
		TEST(a_download_that_still_moves_comes_last),
		TEST(owners_that_wait_for_each_other_are_a_deadlock),
		TEST(spans_that_are_merely_open_are_not_stuck),
	};

	return RUN_TESTS(tests);
}
