// SPDX-License-Identifier: BSD-2-Clause
/* What a wait was for, and the statements on its two sides, in written traces. */
#include "lib/scene.h"

#define QUERIES 2000
#define PERIOD 20000.0
#define EXTRA 5000.0
#define IN_EPOLL "schedule\ndo_epoll_wait\n__x64_sys_epoll_wait"
#define IN_FSYNC "schedule\nio_schedule\nfolio_wait_writeback\n__x64_sys_fdatasync"
#define IN_FUTEX "schedule\nfutex_wait\n__x64_sys_futex"

struct server {
	struct scene *scene;
	struct actor *main, *second, *third;
	int number; /* of the query */
};

typedef void (*plant_fn)(struct server *server);

static json_t *serve(struct server *server, plant_fn plant)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);

	*server = (struct server){ scene, actor_new(scene, 10, "db"), actor_new(scene, 11, "db"),
				   actor_new(scene, 12, "db"), 0 };
	for (int i = 0; i < QUERIES; i++) {
		bool slow = i % 100 == 50;

		server->number = i;
		enter(at(server->main, (i + 1) * PERIOD), "query");
		annotate_text(server->main, "sql",
			      format(slow ? "update t set n = %d" : "select %d", i));
		run(server->main, 60 + 10 * scene_random(scene));
		if (slow)
			plant(server);
		leave(server->main);
	}
	return scene_explain(scene, "query", NULL);
}

static void block_in(struct actor *actor, enum tracer_wait wait, const char *user,
		     const char *kernel, double time, const struct actor *waker)
{
	actor->stack = user;
	actor->kernel_stack = kernel;
	block(actor, wait, time, waker, 0);
}

static void statement(struct actor *actor, const char *sql, double time)
{
	enter(actor, "statement");
	annotate_text(actor, "sql", sql);
	run(actor, time);
	leave(actor);
}

static void wait_for_row(struct actor *actor, double time, const struct actor *waker)
{
	enter(actor, "lock-wait");
	annotate(actor, "mode", 5);
	annotate_text(actor, "waits_for", "ShareLock on a transaction");
	block_in(actor, TRACER_WAIT_IO, "epoll_wait\nWaitLatch", IN_EPOLL, time, waker);
	leave(actor);
}

/* One of the waits is longer than the others. */
static double extra(const struct server *server)
{
	return server->number == 750 ? EXTRA + 1000 : EXTRA;
}

static void idle_holder(struct server *server)
{
	double now = server->main->now;

	statement(at(server->second, now - 500), "begin", 10);
	statement(server->second, format("delete from t where id = %d", server->number), 50);
	statement(at(server->second, now + extra(server) - 20), "commit", 30);
	wait_for_row(server->main, extra(server), server->second);
}

static void a_holder_that_is_idle_shows_its_last_statement(void **state)
{
	struct server server;
	json_t *json = serve(&server, idle_holder);
	json_t *wait = json_at(json, "causes/0/longest_wait");

	assert_string_equal(json_text(json, "causes/0/state"), "io");
	assert_string_equal(json_text(json, "causes/0/waiting_for"), "lock");
	assert_string_equal(json_text(json, "causes/0/text"),
			    "waiting for a lock, in query > lock-wait, behind \"db\" (tid 11)");
	assert_string_equal(json_text(json, "worst/0/fields/sql"), "update t set n = 750");
	assert_string_equal(json_text(wait, "span/fields/sql"), "update t set n = 750");
	assert_string_equal(json_text(wait, "blocker_last_span/fields/sql"),
			    "delete from t where id = 750");
	assert_true(json_is_null(json_at(wait, "blocker_span")));
	assert_in_range(json_int(wait, "blocker_idle_ns"), 5979000, 5981000);
	assert_contains(server.scene->text, "in lock-wait for ShareLock on a transaction\n");
	assert_contains(server.scene->text, "tid 11, was idle or outside any span for 5.98 ms");
	assert_lacks(server.scene->text, "mode");
}

static void literals_do_not_hide_the_clue(void **state)
{
	struct server server;

	serve(&server, idle_holder);
	assert_contains(server.scene->text, "sql = \"update t set n = $1\" in query");
}

static void line_behind_busy_holder(struct server *server)
{
	double now = server->main->now;

	statement(at(server->second, now - 500), "lock table t", 50);
	statement(server->second, "select slow()", EXTRA + 400);
	wait_for_row(at(server->third, now - 100), EXTRA + 50, server->second);
	run(server->third, 50);
	wait_for_row(server->main, EXTRA, server->third);
}

static void a_line_at_a_row_leads_to_its_holder(void **state)
{
	struct server server;
	json_t *wait = json_at(serve(&server, line_behind_busy_holder), "causes/0/longest_wait");

	assert_int_equal(json_int(wait, "blocker_tid"), 11);
	assert_contains(
		server.scene->text,
		"was in statement with sql = \"select slow()\", after statement with sql = \"lock table t\"\n");
}

static void holder_syncs(struct server *server)
{
	server->second->file = "wal/1";
	block_in(at(server->second, server->main->now - 10), TRACER_WAIT_IO, "fdatasync\nflush_log",
		 IN_FSYNC, EXTRA, NULL);
	block_in(server->main, TRACER_WAIT_FUTEX, "sem_wait\nLWLockAcquire", IN_FUTEX, EXTRA,
		 server->second);
}

static void a_lock_whose_holder_syncs_is_a_wait_for_the_disk(void **state)
{
	struct server server;
	json_t *json = serve(&server, holder_syncs);

	assert_string_equal(json_text(json, "causes/0/state"), "futex");
	assert_string_equal(json_text(json, "causes/0/waiting_for"), "disk");
	assert_contains(json_text(json, "causes/0/text"), "another thread's disk I/O");
	assert_contains(json_text(json, "causes/0/text"), ", for …/wal/1 on sda1");
}

/* None is long enough to have a stack. */
static void read_many_files(struct server *server)
{
	for (int i = 0; i < 10; i++) {
		server->main->file = format("base/\033%d", i);
		block(server->main, TRACER_WAIT_IO, i == 7 ? 900 : 400, NULL, 0);
	}
}

static void short_waits_for_a_disk_name_their_device(void **state)
{
	struct server server;
	json_t *cause = json_at(serve(&server, read_many_files), "causes/0");

	assert_string_equal(json_text(cause, "file/path"), "base/\0337");
	assert_string_equal(json_text(cause, "file/device"), "sda1");
	assert_contains(server.scene->text,
			"waiting for the disk, in query, for files such as …/base/");
	assert_lacks(server.scene->text, "\033");
}

static void holder_calls_out(struct server *server)
{
	block_in(at(server->second, server->main->now - 10), TRACER_WAIT_IO, "recv\nfetch_rates",
		 "schedule\ntcp_recvmsg", EXTRA, NULL);
	block_in(server->main, TRACER_WAIT_FUTEX, "pthread_mutex_lock", IN_FUTEX, EXTRA,
		 server->second);
}

static void holder_is_preempted(struct server *server)
{
	preempt(at(server->second, server->main->now - 10), EXTRA, server->third);
	block_in(server->main, TRACER_WAIT_FUTEX, "pthread_mutex_lock", IN_FUTEX, EXTRA,
		 server->second);
}

static void a_holder_that_does_not_run_says_why(void **state)
{
	struct server server;
	json_t *json = serve(&server, holder_calls_out);

	assert_string_equal(json_text(json, "causes/0/waiting_for"), "lock");
	assert_contains(
		server.scene->text,
		"the culprit was itself waiting for the network; its stack: recv < fetch_rates\n");
	json = serve(&server, holder_is_preempted);
	assert_string_equal(json_text(json, "causes/0/culprit_wait/state"), "run_queue");
	assert_contains(json_text(json, "causes/0/text"),
			"waiting for a CPU to run its blocker, in query");
}

static void ask_for_the_gil(struct server *server)
{
	at(server->second, server->main->now);
	for (int i = 0; i < 4; i++) {
		run(server->second, SCENE_SAMPLE_PERIOD);
		sample(server->second, "crunch@app.py:7\nbackground@app.py:3", NULL);
	}
	block_in(server->main, TRACER_WAIT_FUTEX, "pthread_cond_timedwait\ntake_gil", IN_FUTEX,
		 EXTRA, NULL);
	block_in(server->main, TRACER_WAIT_FUTEX, NULL, NULL, 20, server->second);
}

static void the_gils_holder_is_named_with_its_function(void **state)
{
	struct server server;
	const char *text = json_text(serve(&server, ask_for_the_gil), "causes/0/text");

	assert_contains(text, "waiting for the GIL, in query, behind \"db\" (tid 11), running ");
	assert_contains(text, "crunch");
}

static void spin(struct server *server)
{
	for (int i = 0; i < 5; i++) {
		run(server->main, SCENE_SAMPLE_PERIOD);
		sample(server->main, "pthread_spin_lock\nlookup", NULL);
	}
}

static void spin_behind_preempted(struct server *server)
{
	const struct actor hog = { .tid = 99, .name = "hog" };

	preempt(at(server->second, server->main->now - 10), EXTRA, &hog);
	spin(server);
}

static void spin_behind_running(struct server *server)
{
	preempt(at(server->second, server->main->now - 10), EXTRA, server->third);
	work(at(server->third, server->main->now - 10), "rebuild", EXTRA);
	spin(server);
}

static void a_spin_locks_holder_is_named_only_if_it_was_preempted(void **state)
{
	struct server server;
	json_t *cause = json_at(serve(&server, spin_behind_preempted), "causes/0");

	assert_contains(json_text(cause, "text"), "on CPU, spinning on a lock, in query");
	assert_int_equal(json_int(cause, "preempted_holder/tid"), 11);
	assert_int_equal(json_int(cause, "preempted_holder/instances"), QUERIES / 100);
	assert_string_equal(json_text(cause, "preempted_holder/preempted_by"), "hog");
	cause = json_at(serve(&server, spin_behind_running), "causes/0");
	assert_string_equal(json_text(cause, "waiting_for"), "lock");
	assert_true(json_is_null(json_at(cause, "preempted_holder")));
}

static void collector_runs(struct server *server)
{
	work(at(server->second, server->main->now), "gc", EXTRA);
	block_in(server->main, TRACER_WAIT_FUTEX, "pthread_cond_wait", IN_FUTEX, EXTRA,
		 server->second);
}

static void a_wait_behind_a_gc_span_is_for_that(void **state)
{
	struct server server;

	assert_string_equal(json_text(serve(&server, collector_runs), "causes/0/waiting_for"),
			    "gc");
}

static const struct sign {
	enum tracer_wait wait;
	bool woken;
	const char *user, *kernel;
	const char *purpose, *words;
} * sign, signs[] = {
	{ TRACER_WAIT_IO, false, "epoll_wait\nWaitLatch\npg_sleep", IN_EPOLL, "timer",
	  "sleeping," },
	{ TRACER_WAIT_IO, true, "epoll_wait\nWaitLatch\npg_sleep", IN_EPOLL, "thread",
	  "waiting for another thread, in query, woken by" },
	{ TRACER_WAIT_IO, false, "epoll_wait\nmain", IN_EPOLL, NULL, "waiting for I/O" },
	{ TRACER_WAIT_IO, false, "epoll_wait\nsecure_write", IN_EPOLL, "network", "the network" },
	{ TRACER_WAIT_IO, false, "recv", "schedule\ntcp_recvmsg", "network", "the network" },
	{ TRACER_WAIT_IO, true, "fdatasync\nlock_and_flush", IN_FSYNC, "disk", "the disk" },
	{ TRACER_WAIT_FUTEX, true, "pthread_cond_timedwait\ntake_gil", IN_FUTEX, "gil", "the GIL" },
	{ TRACER_WAIT_FUTEX, true, "pthread_mutex_lock", IN_FUTEX, "lock", "on a lock" },
	{ TRACER_WAIT_FUTEX, true, "pthread_cond_wait\nblock_until", IN_FUTEX, NULL, "condition" },
	{ TRACER_WAIT_FUTEX, true, "VMThread::execute\nG1CollectedHeap::mem_allocate", IN_FUTEX,
	  "gc", "a garbage collection" },
	{ TRACER_WAIT_FUTEX, false, "LockSupport.parkNanos\nShop.pause", IN_FUTEX, "timer",
	  "sleeping" },
	{ TRACER_WAIT_FUTEX, false, "LockSupport.parkNanos\njava.util.Queue.poll", IN_FUTEX, NULL,
	  "condition" },
	{ TRACER_WAIT_OTHER, true, "flock", "schedule\n__x64_sys_flock", "lock", "for a lock" },
	{ TRACER_WAIT_OTHER, false, "grow",
	  "schedule\nmem_cgroup_handle_over_high\nasm_exc_page_fault", "memory",
	  "waiting for memory" },
	{ TRACER_WAIT_OTHER, true, "wait4", "schedule\ndo_wait\nkernel_wait4", "child",
	  "for a child process" },
	{ TRACER_WAIT_FUTEX, false, "pthread_cond_timedwait\nrb_vm_exec", IN_FUTEX, "timeout",
	  "sleeping or timing out" },
	{ TRACER_WAIT_FUTEX, true, "pthread_cond_timedwait\nrb_vm_exec", IN_FUTEX, NULL,
	  "condition" },
};

static void block_with_sign(struct server *server)
{
	block_in(server->main, sign->wait, sign->user, sign->kernel, EXTRA,
		 sign->woken ? server->second : NULL);
}

static void stacks_tell_what_a_block_was_for(void **state)
{
	for (sign = signs; sign < signs + ARRAY_SIZE(signs); sign++) {
		struct server server;
		json_t *cause = json_at(serve(&server, block_with_sign), "causes/0");

		assert_contains(json_text(cause, "text"), sign->words);
		assert_string_equal(json_string_value(json_at(cause, "waiting_for")) ?: "nothing",
				    sign->purpose ?: "nothing");
	}
}

static void sleep_or_sync(struct server *server)
{
	sign = &signs[server->number % 200 == 50 ? 0 : 5];
	block_with_sign(server);
}

static void two_purposes_in_one_span_are_two_causes(void **state)
{
	struct server server;

	assert_int_equal(json_array_size(json_at(serve(&server, sleep_or_sync), "causes")), 2);
	assert_contains(server.scene->text, "50%  sleeping, in query\n");
	assert_contains(server.scene->text, "50%  waiting for the disk, in query\n");
}

static void begin_request(struct actor *actor, uint64_t id, const char *op)
{
	async_steps(actor, "socket:request", id, ASYNC_BEGIN | ASYNC_RUN, 0,
		    format("protocol=mysql,op=%s", op));
}

static void end_request(struct actor *actor, uint64_t id, double time)
{
	run(actor, time);
	async_steps(actor, "socket:request", id, ASYNC_END, 0, NULL);
}

static void a_request_from_a_socket_shows_its_blockers_last(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *waiter = actor_new(scene, 10, "db"), *holder = actor_new(scene, 11, "db");
	json_t *wait;

	for (uint64_t i = 1; i <= QUERIES; i++) {
		double now = (double)i * PERIOD;

		begin_request(at(waiter, now), 3 * i, "update");
		if (i % 100 == 50) {
			begin_request(at(holder, now - 500), 3 * i + 1, "delete");
			end_request(holder, 3 * i + 1, 50);
			begin_request(at(holder, now + EXTRA - 20), 3 * i + 2, "commit");
			end_request(holder, 3 * i + 2, 50);
			block(waiter, TRACER_WAIT_FUTEX, EXTRA, holder, 0);
		}
		end_request(waiter, 3 * i, 50);
	}
	wait = json_at(scene_explain(scene, NULL, NULL), "causes/0/longest_wait");
	assert_string_equal(json_text(wait, "span/fields/op"), "update");
	assert_string_equal(json_text(wait, "blocker_last_span/fields/op"), "delete");
	assert_contains(scene->text, "was idle");
}

static void poll_for_process_of(struct server *server, pid_t parent)
{
	struct script *script = server->scene->script;
	struct actor *child =
		at(actor_new(server->scene, 1000 + server->number, "convert"), server->main->now);

	child->pid = child->tid;
	script_thread(script, child->tid)->header.pid = (uint32_t)child->tid;
	SCRIPT_VARINTS(script, child->tid, (uint64_t)(child->now * 1000), EVENT_LIFECYCLE,
		       TRACER_FORK_CHILD, (uint64_t)parent, 0);
	block_in(server->main, TRACER_WAIT_IO, "epoll_wait\nspawn", IN_EPOLL, EXTRA, child);
}

static void poll_for_child(struct server *server)
{
	poll_for_process_of(server, SCRIPT_PID);
}

static void poll_for_stranger(struct server *server)
{
	poll_for_process_of(server, SCRIPT_PID + 1);
}

static void a_poll_that_a_child_ends_is_a_wait_for_that(void **state)
{
	struct server server;

	assert_string_equal(json_text(serve(&server, poll_for_child), "causes/0/waiting_for"),
			    "child");
	assert_true(
		json_is_null(json_at(serve(&server, poll_for_stranger), "causes/0/waiting_for")));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_holder_that_is_idle_shows_its_last_statement),
		TEST(literals_do_not_hide_the_clue),
		TEST(a_line_at_a_row_leads_to_its_holder),
		TEST(a_lock_whose_holder_syncs_is_a_wait_for_the_disk),
		TEST(short_waits_for_a_disk_name_their_device),
		TEST(a_holder_that_does_not_run_says_why),
		TEST(the_gils_holder_is_named_with_its_function),
		TEST(a_spin_locks_holder_is_named_only_if_it_was_preempted),
		TEST(a_request_from_a_socket_shows_its_blockers_last),
		TEST(a_wait_behind_a_gc_span_is_for_that),
		TEST(stacks_tell_what_a_block_was_for),
		TEST(two_purposes_in_one_span_are_two_causes),
		TEST(a_poll_that_a_child_ends_is_a_wait_for_that),
	};

	return RUN_TESTS(tests);
}
