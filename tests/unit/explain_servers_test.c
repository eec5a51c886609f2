// SPDX-License-Identifier: BSD-2-Clause
/* What explain makes of the habits of real servers, in written traces. */
#include <string.h>

#include "lib/scene.h"

#define REQUEST "socket:request"
#define ROUNDS 1000
#define PERIOD 50000.0
#define EXTRA 20000.0
#define END 3e6
#define GET "op=GET,peer=10.0.0.1:4000"
#define IN_FSYNC "schedule\nio_schedule\n__x64_sys_fsync"
#define IN_FUTEX "schedule\nfutex_wait\n__x64_sys_futex"

struct server {
	struct actor *loop, *other;
	int round;
};

static uint64_t take(struct actor *actor, double arrival, const char *fields)
{
	uint64_t id = ++actor->scene->last_flow;

	async_steps(actor, REQUEST, id, ASYNC_BEGIN | ASYNC_READY | ASYNC_RUN, actor->now - arrival,
		    fields);
	return id;
}

static void reply(struct actor *actor, uint64_t id)
{
	run(actor, 20);
	async_steps(actor, REQUEST, id, ASYNC_RUN | ASYNC_END, 0, NULL);
}

static void compute(struct actor *actor, int nr_samples, const char *user, const char *kernel)
{
	while (nr_samples--) {
		run(actor, SCENE_SAMPLE_PERIOD / 2.0);
		sample(actor, user, kernel);
		run(actor, SCENE_SAMPLE_PERIOD / 2.0);
	}
}

static void block_in(struct actor *actor, enum tracer_wait wait, const char *user,
		     const char *kernel, double time, const struct actor *waker)
{
	actor->stack = user;
	actor->kernel_stack = kernel;
	block(actor, wait, time, waker, 0);
	actor->stack = NULL;
}

/* Every fiftieth round has @trouble. With @behind, a GET has arrived just before that. */
static struct scene *serve(void (*trouble)(struct server *server), bool behind)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct server server = { actor_new(scene, 10, "loop"), actor_new(scene, 11, "other"), 0 };
	struct actor *loop = server.loop;

	while (++server.round <= ROUNDS) {
		double arrival = server.round * PERIOD;

		block(loop, TRACER_WAIT_IO, arrival - loop->now, NULL, 0);
		if (server.round % 50 == 25)
			trouble(&server);
		for (int i = 0; i < (behind ? 4 : 1); i++)
			reply(loop, take(loop, behind ? arrival : loop->now, GET));
	}
	return scene;
}

static json_t *causes_of(struct scene *scene)
{
	return json_at(scene_explain(scene, NULL, NULL), "causes");
}

static void save_after(struct actor *loop, int nr_samples, const char *user, const char *kernel)
{
	uint64_t id = take(loop, loop->now, "op=SAVE,peer=10.0.0.2:5000");

	compute(loop, nr_samples, user, kernel);
	block_in(loop, TRACER_WAIT_IO, "fsync\nsave", IN_FSYNC, 4000, NULL);
	reply(loop, id);
}

static void write_and_sync(struct server *server)
{
	save_after(server->loop, 6, "write\nsave", "copy_page\nksys_write");
}

static void write_much_and_sync(struct server *server)
{
	save_after(server->loop, 16, "write\nsave", "copy_page\nksys_write");
}

static void compress_and_sync(struct server *server)
{
	save_after(server->loop, 6, "deflate\nsave", NULL);
}

static void write_or_sync(struct server *server)
{
	struct actor *loop = server->loop;
	uint64_t id = take(loop, loop->now, "op=SAVE");

	if (server->round % 100 == 25)
		compute(loop, 6, "write\nsave", "copy_page\nksys_write");
	else
		block_in(loop, TRACER_WAIT_IO, "fsync\nsave", IN_FSYNC, 6000, NULL);
	reply(loop, id);
}

static void the_cpu_time_of_a_write_is_told_with_its_wait(void **state)
{
	struct scene *scene = serve(write_and_sync, false);
	json_t *causes = causes_of(scene);

	assert_int_equal(json_array_size(causes), 1);
	assert_int_equal(json_int(causes, "0/side/extra_ns"), 6 * NS_PER_MS);
	assert_contains(scene->text, "40%  waiting for the disk, in SAVE\n");
	assert_contains(
		scene->text,
		"another 60% is on the CPU in the same instances, in save > write, in the system call write");
	assert_contains(json_text(causes_of(serve(write_and_sync, true)), "0/side/text"),
			"in that request, in save > write");
}

static void other_cpu_time_stays_a_cause(void **state)
{
	assert_string_equal(json_text(causes_of(serve(compress_and_sync, false)), "0/state"),
			    "on_cpu");
	assert_string_equal(json_text(causes_of(serve(write_much_and_sync, false)), "0/state"),
			    "on_cpu");
	assert_int_equal(json_array_size(causes_of(serve(write_or_sync, false))), 2);
}

static json_t *crowded_calls_to(const char *peer)
{
	const struct actor hog = { .tid = 99, .name = "hog" };
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *worker = actor_new(scene, 10, "worker");

	for (int i = 1; i <= ROUNDS; i++) {
		uint64_t id = take(at(worker, i * PERIOD), i * PERIOD, GET),
			 call = ++scene->last_flow;

		async_steps(worker, "socket:call", call, ASYNC_BEGIN | ASYNC_FOR_PEER_TO_SEND, 0,
			    format("op=GET /price,peer=%s", peer));
		block(worker, TRACER_WAIT_IO, i % 50 ? 100 : 6100, NULL, 0);
		async_steps(worker, "socket:call", call, ASYNC_END, 0, NULL);
		if (i % 50 == 0)
			preempt(worker, 4000, &hog);
		reply(worker, id);
	}
	return causes_of(scene);
}

static void an_upstream_in_the_same_crowd_is_not_accused(void **state)
{
	json_t *causes = crowded_calls_to("127.0.0.1:80");

	assert_int_equal(json_array_size(causes), 1);
	assert_string_equal(json_text(causes, "0/state"), "run_queue");
	assert_contains(
		json_text(causes, "0/side/text"),
		"another 60% is waiting for GET /price to 127.0.0.1:80, which runs on this machine");
	assert_string_equal(json_text(crowded_calls_to("10.0.0.9:80"), "0/state"), "upstream");
}

static void call_for_each_item(struct server *server)
{
	struct actor *loop = server->loop;
	uint64_t id = take(loop, loop->now, "op=CART");

	for (int i = 0; i < 30; i++) {
		uint64_t call = ++loop->scene->last_flow;

		async_steps(loop, "socket:call", call,
			    ASYNC_BEGIN | ASYNC_AS_CHILD | ASYNC_FOR_PEER_TO_SEND, 0,
			    "op=PRICE,peer=10.0.0.9:80");
		block(loop, TRACER_WAIT_IO, 300, NULL, 0);
		async_steps(loop, "socket:call", call, ASYNC_END, 0, NULL);
	}
	reply(loop, id);
}

static void many_quick_calls_are_counted(void **state)
{
	struct scene *scene = serve(call_for_each_item, false);

	assert_string_equal(json_text(causes_of(scene), "0/state"), "upstream");
	assert_contains(scene->text, "30 calls to upstreams (typically 0)");
}

static void a_cause_for_collections_is_none_for_the_program(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *thread = actor_new(scene, 10, "python");

	for (int i = 1; i <= ROUNDS; i++) {
		enter(at(thread, i * PERIOD), "gc");
		run(thread, 20);
		compute(thread, i % 50 ? 0 : 10, "mark\ncollect", NULL);
		leave(thread);
	}
	assert_contains(json_text(causes_of(scene), "0/text"), "mark");
	assert_contains(scene->text, "This covers only gc, open for");
}

static void reclaim(struct server *server)
{
	uint64_t id = take(server->loop, server->loop->now, "op=GROW");

	compute(server->loop, 6, "grow",
		"shrink_node\ntry_to_free_mem_cgroup_pages\nasm_exc_page_fault");
	reply(server->loop, id);
}

static void reclaim_is_told_from_the_fault_that_it_serves(void **state)
{
	assert_contains(json_text(causes_of(serve(reclaim, false)), "0/text"),
			"in grow, in the kernel's search for free memory");
}

static void lose_the_cpu(struct server *server)
{
	const struct actor hog = { .tid = 99, .name = "hog" };
	struct actor *loop = server->loop;
	double arrival = loop->now;

	preempt(loop, 3000, &hog);
	for (int i = 0; i < 20; i++) {
		uint64_t id = take(loop, arrival, GET);

		run(loop, 60);
		reply(loop, id);
	}
}

static void the_backlog_of_a_wait_for_a_cpu_is_no_overload(void **state)
{
	json_t *causes = causes_of(serve(lose_the_cpu, false));

	assert_string_equal(json_text(causes, "0/state"), "run_queue");
	assert_contains(json_text(causes, "0/side/text"), "is behind ordinary requests");
	assert_int_equal(json_array_size(causes), 1);
}

static void enter_monitor(struct server *server)
{
	uint64_t id = take(server->loop, server->loop->now, "op=PRICE");

	block_in(
		server->loop, TRACER_WAIT_FUTEX,
		"pthread_cond_wait\nos::PlatformEvent::park\nObjectMonitor::EnterI\nObjectMonitor::enter\n"
		"ObjectSynchronizer::enter\nSharedRuntime::a\nSharedRuntime::b\nRuntime1::monitorenter\nShop.readPrice",
		IN_FUTEX, EXTRA, server->other);
	reply(server->loop, id);
}

static void a_runtimes_frames_give_way_to_the_programs(void **state)
{
	struct scene *scene = serve(enter_monitor, false);

	causes_of(scene);
	assert_contains(
		scene->text,
		"stack: pthread_cond_wait < … < ObjectMonitor::enter < … < Shop.readPrice\n");
}

static void hand_to_other(struct server *server)
{
	struct actor *loop = server->loop, *other = server->other;
	uint64_t id = take(loop, loop->now, "op=CONVERT");

	run(loop, 10);
	async_steps(loop, REQUEST, id, ASYNC_SUSPEND, 0, NULL);
	block(other, TRACER_WAIT_FUTEX, loop->now - other->now, loop, 0);
	compute(other, 10, "resize", NULL);
	block(loop, TRACER_WAIT_IO, other->now - loop->now, other, 0);
	reply(loop, id);
}

static void hand_to_child(struct server *server)
{
	script_thread(server->loop->scene->script, server->other->tid)->header.pid = SCRIPT_PID + 1;
	hand_to_other(server);
}

static void work_in_another_process_is_told_as_that(void **state)
{
	assert_contains(json_text(causes_of(serve(hand_to_child, false)), "0/text"),
			"on CPU, in another process, \"other\", in resize");
	assert_contains(json_text(causes_of(serve(hand_to_other, false)), "0/text"),
			"on CPU, in resize");
}

static void other_computes(struct server *server, const char *name, const char *waits_in)
{
	if (server->round == 25)
		server->other = actor_new(server->loop->scene, 12, name);
	block(server->other, TRACER_WAIT_IO, server->loop->now - server->other->now, NULL, 0);
	compute(server->other, EXTRA / SCENE_SAMPLE_PERIOD, "crunch\nreport", NULL);
	block_in(server->loop, TRACER_WAIT_FUTEX, waits_in, IN_FUTEX, EXTRA, server->other);
}

static void other_has_the_gil(struct server *server)
{
	other_computes(server, "python", "pthread_cond_timedwait\ntake_gil");
}

static void other_has_a_lock(struct server *server)
{
	other_computes(server, "python", "pthread_mutex_lock");
}

static void other_collects(struct server *server)
{
	other_computes(server, "GC Thread#0", "pthread_cond_wait");
}

static void the_thread_that_a_reader_waits_for_is_told_with_why(void **state)
{
	json_t *causes = causes_of(serve(other_has_the_gil, true));

	assert_contains(json_text(causes, "0/text"), "crunch");
	assert_contains(json_text(causes, "0/text"), ", which held the GIL");
	assert_string_equal(json_text(causes, "0/waiting_for"), "gil");
	assert_true(
		json_is_null(json_at(causes_of(serve(other_has_a_lock, true)), "0/waiting_for")));
	assert_contains(json_text(causes_of(serve(other_collects, true)), "0/text"),
			", in a garbage collection");
}

/* No one callee has enough samples to be named. */
static void expire_keys(struct server *server)
{
	struct actor *loop = server->loop;
	uint64_t id = take(loop, loop->now, format("op=GET,peer=10.0.0.1:%d", server->round));

	for (int i = 0; i < 20; i++)
		compute(loop, 1,
			i % 5 < 2 ? "free\nexpire\ncron" : format("step%d\nexpire\ncron", i), NULL);
	reply(loop, id);
}

static void expire_keys_once(struct server *server)
{
	if (server->round == 525)
		expire_keys(server);
}

static void a_timer_inside_any_request_is_not_put_down_to_it(void **state)
{
	json_t *causes = causes_of(serve(expire_keys, true));

	assert_contains(json_text(causes, "0/text"), "behind \"loop\" (tid 10), running cron");
	assert_true(json_is_null(json_at(causes, "0/request")));
}

static void a_culprits_caller_is_named_where_its_callee_has_too_few_samples(void **state)
{
	assert_contains(json_text(causes_of(serve(expire_keys_once, true)), "0/text"),
			"expire (20 of 20 samples)");
}

static const char *waiting_op;

static void wait_for_work(struct server *server)
{
	struct actor *loop = server->loop;
	uint64_t id = take(loop, loop->now, waiting_op);

	async_steps(loop, REQUEST, id, ASYNC_SUSPEND, 0, NULL);
	if (server->round == 25)
		return;
	block(loop, TRACER_WAIT_IO, EXTRA, NULL, 0);
	reply(loop, id);
}

static void a_request_that_is_meant_to_wait_is_neither_slow_nor_stuck(void **state)
{
	struct scene *scene;
	json_t *json;

	waiting_op = "op=BRPOP";
	json = scene_explain(scene = serve(wait_for_work, false), NULL, NULL);
	assert_int_equal(json_array_size(json_at(json, "causes")), 0);
	assert_int_equal(json_int(json, "stuck_count"), 0);
	assert_int_equal(json_int(json, "count"), ROUNDS);
	assert_contains(scene->text, "Left out: 19 requests that waited for work");

	waiting_op = "op=RPOP";
	json = scene_explain(serve(wait_for_work, false), NULL, NULL);
	assert_string_equal(json_text(json, "causes/0/text"), "suspended, in RPOP");
	assert_int_equal(json_int(json, "stuck_count"), 1);
}

/* A thread of MySQL's answers those statements, and is then found blocked on its client or not. */
static void connection(struct scene *scene, pid_t tid, const char *const *statements,
		       bool connected)
{
	struct actor *actor = actor_new(scene, tid, "mysqld");

	for (; *statements; statements++)
		reply(actor,
		      take(actor, actor->now,
			   format("protocol=mysql,peer=10.0.0.1:%d,op=%s", tid, *statements)));
	actor->stack = connected ? "poll\nvio_socket_io_wait" : "pthread_cond_wait\nthread_cache";
	actor->kernel_stack = connected ? "schedule\ndo_sys_poll" : IN_FUTEX;
	block_forever(actor, connected ? TRACER_WAIT_IO : TRACER_WAIT_FUTEX);
	found_blocked(actor, END, true, NULL);
}

static json_t *blocker_among(const char *const *first, bool connected, const char *const *second)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *victim = actor_new(scene, 10, "mysqld");

	connection(scene, 11, first, connected);
	connection(scene, 12, second, true);
	at(victim, victim->now + 1000);
	reply(victim, take(victim, victim->now, "protocol=mysql,peer=10.0.0.1:10,op=begin"));
	take(victim, victim->now, "protocol=mysql,peer=10.0.0.1:10,op=update t");
	victim->stack = "pthread_cond_timedwait\nha_index_read_map";
	victim->kernel_stack = IN_FUTEX;
	block_forever(victim, TRACER_WAIT_FUTEX);
	found_blocked(victim, END, true, NULL);
	return json_at(scene_explain(scene, NULL, NULL), "stuck/0/blocker");
}

static void the_only_open_transaction_is_a_guess_at_the_holder(void **state)
{
	const char *const open[] = { "BEGIN", "delete from t", NULL };
	const char *const closed[] = { "begin", "delete from u", "commit", "select ?", NULL };
	const char *const implicit[] = { "select ?", "commit", "delete from v", NULL };
	json_t *blocker = blocker_among(open, true, closed);

	assert_string_equal(json_text(blocker, "known_as"), "guess");
	assert_int_equal(json_int(blocker, "tid"), 11);
	assert_string_equal(json_text(blocker, "last_span/fields/op"), "delete from t");
	assert_int_equal(json_int(blocker_among(closed, true, implicit), "tid"), 12);
	assert_true(json_is_null(blocker_among(open, true, implicit)));
	assert_true(json_is_null(blocker_among(open, false, closed)));
}

static void wait_in_cxx(struct server *server)
{
	uint64_t id = take(server->loop, server->loop->now, "op=LOCK");

	block_in(
		server->loop, TRACER_WAIT_FUTEX,
		"Table::wait(void (*)(int), bool) const\nmain.(*T).Get\n(anonymous namespace)::run()\nfn (anonymous)",
		IN_FUTEX, EXTRA, server->other);
	reply(server->loop, id);
}

static void the_text_leaves_out_a_functions_parameters(void **state)
{
	struct scene *scene = serve(wait_in_cxx, false);

	assert_string_equal(json_text(causes_of(scene), "0/stack/user/0"),
			    "Table::wait(void (*)(int), bool) const");
	assert_contains(
		scene->text,
		"stack: Table::wait < main.(*T).Get < (anonymous namespace)::run < fn (anonymous)\n");
}

static void code_that_is_told_of_one_thread_is_its_own(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *loops[] = { actor_new(scene, 10, "first"), actor_new(scene, 11, "second") };
	json_t *cause;

	for (int round = 1; round <= ROUNDS; round++) {
		struct actor *loop = loops[round / 50 % 5 >= 3];
		double arrival = round * PERIOD;
		uint64_t id;

		block(loop, TRACER_WAIT_IO, arrival - loop->now, NULL, 0);
		id = take(loop, arrival, format("op=GET,peer=10.0.0.1:%d", 4000 + round % 7));
		if (round % 50 == 25)
			compute(loop, 20, loop == loops[0] ? "rehash\nmain" : "spin\nmain", NULL);
		reply(loop, id);
		for (int i = 0; i < 3; i++)
			reply(loop, take(loop, arrival, GET));
	}
	cause = json_at(causes_of(scene), "0");
	assert_contains(json_text(cause, "text"), "behind \"first\" (tid 10) for");
	assert_int_equal(json_int(cause, "code/paths/0/samples"), json_int(cause, "code/samples"));
	assert_contains(json_text(cause, "text"), "rehash");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(the_cpu_time_of_a_write_is_told_with_its_wait),
		TEST(other_cpu_time_stays_a_cause),
		TEST(work_in_another_process_is_told_as_that),
		TEST(a_runtimes_frames_give_way_to_the_programs),
		TEST(the_backlog_of_a_wait_for_a_cpu_is_no_overload),
		TEST(reclaim_is_told_from_the_fault_that_it_serves),
		TEST(many_quick_calls_are_counted),
		TEST(a_cause_for_collections_is_none_for_the_program),
		TEST(an_upstream_in_the_same_crowd_is_not_accused),
		TEST(the_thread_that_a_reader_waits_for_is_told_with_why),
		TEST(a_timer_inside_any_request_is_not_put_down_to_it),
		TEST(a_culprits_caller_is_named_where_its_callee_has_too_few_samples),
		TEST(a_request_that_is_meant_to_wait_is_neither_slow_nor_stuck),
		TEST(the_only_open_transaction_is_a_guess_at_the_holder),
		TEST(the_text_leaves_out_a_functions_parameters),
		TEST(code_that_is_told_of_one_thread_is_its_own),
	};

	return RUN_TESTS(tests);
}
