// SPDX-License-Identifier: BSD-2-Clause
/* explain follows an async span that waits: to its calls, its peer, its children and other threads.
 */
#include "lib/requests.h"

static struct scene *one_at_a_time(void (*handle)(struct actor *loop, uint64_t id, double time))
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *loop = actor_new(scene, 10, "loop");

	for (int i = 1; i <= ROUNDS; i++) {
		uint64_t id = take(loop, poll_until(loop, i * PERIOD), GET);

		run(loop, SERVICE);
		handle(loop, id, is_planted(i) ? 100 + EXTRA : 100);
		reply(loop, id);
	}
	return scene;
}

static uint64_t call(struct actor *actor, const char *fields)
{
	uint64_t id = ++actor->scene->last_flow;

	async_steps(actor, CALL, id, ASYNC_BEGIN | ASYNC_AS_CHILD, 0, fields);
	return id;
}

static void call_and_block(struct actor *loop, uint64_t id, double time)
{
	uint64_t query = call(loop, "op=select,peer=10.0.0.9:5432");

	poll_until(loop, loop->now + time);
	async_steps(loop, CALL, query, ASYNC_END, 0, NULL);
}

/* The cache answers at once, and is not what it waits for. */
static void call_two_and_poll(struct actor *loop, uint64_t id, double time)
{
	uint64_t query = call(loop, "op=select,peer=10.0.0.9:5432");
	uint64_t cache = call(loop, "op=get,peer=10.0.0.8:11211");

	step(loop, id, ASYNC_SUSPEND);
	poll_until(loop, loop->now + 50);
	async_steps(loop, CALL, cache, ASYNC_END, 0, NULL);
	poll_until(loop, loop->now + time - 50);
	async_steps(loop, CALL, query, ASYNC_END, 0, NULL);
}

static void assert_upstream(struct scene *scene)
{
	json_t *cause = first_cause(scene, "upstream");

	assert_string_equal(json_text(cause, "text"),
			    "waiting for an upstream: select to 10.0.0.9:5432");
	assert_int_equal(json_int(cause, "extra_ns"), EXTRA * 1000);
	assert_true(json_is_true(json_at(cause, "inferred")));
	assert_contains(scene->text, "inferred: ");
}

static void a_slow_upstream_is_named_by_peer_and_op(void **state)
{
	struct scene *scene = one_at_a_time(call_and_block);

	assert_upstream(scene);
	assert_upstream(one_at_a_time(call_two_and_poll));
	assert_string_equal(json_text(scene_explain(scene, CALL, NULL), "causes/0/text"),
			    "waiting for an upstream: select to 10.0.0.9:5432");
}

static void call_and_read_a_file(struct actor *loop, uint64_t id, double time)
{
	loop->stack = "read\nmain";
	loop->kernel_stack = "schedule\nio_schedule\nfilemap_read";
	call_and_block(loop, id, time);
}

static void a_wait_for_a_disk_is_not_the_upstreams(void **state)
{
	assert_no_request(first_cause(one_at_a_time(call_and_read_a_file), "io"));
}

static void send_short(struct actor *loop, uint64_t id, double time)
{
	step(loop, id, ASYNC_SUSPEND | ASYNC_FOR_PEER_TO_READ);
	poll_until(loop, loop->now + time);
}

static void send_in_many_pieces(struct actor *loop, uint64_t id, double time)
{
	for (int i = 0; i < (int)time / 10; i++) {
		send_short(loop, id, 9);
		step(loop, id, ASYNC_RUN);
		run(loop, 1);
	}
}

static void send_and_block(struct actor *loop, uint64_t id, double time)
{
	loop->stack = "send\nmain";
	loop->kernel_stack = "schedule\nsk_stream_wait_memory\ntcp_sendmsg";
	poll_until(loop, loop->now + time);
	loop->stack = NULL;
}

static void read_the_rest(struct actor *loop, uint64_t id, double time)
{
	step(loop, id, ASYNC_SUSPEND | ASYNC_FOR_PEER_TO_SEND);
	poll_until(loop, loop->now + time);
}

static void assert_clients_fault(struct scene *scene, const char *state, double time)
{
	json_t *cause = first_cause(scene, state);

	assert_contains(json_text(cause, "text"), ": GET from 10.0.0.1:4000");
	assert_int_equal(json_int(cause, "extra_ns"), time * 1000);
	assert_contains(scene->text, "the client's fault");
}

static void a_slow_client_is_at_fault_itself(void **state)
{
	assert_clients_fault(one_at_a_time(send_short), "slow_reader", EXTRA);
	assert_clients_fault(one_at_a_time(send_and_block), "slow_reader", EXTRA);
	assert_clients_fault(one_at_a_time(send_in_many_pieces), "slow_reader", 0.9 * EXTRA);
	assert_clients_fault(one_at_a_time(read_the_rest), "slow_sender", EXTRA);
}

/* The loop is busy with a long request early in the wait, and is idle after it. */
static void wait_for_a_timer(struct actor *loop, uint64_t id, double time)
{
	double due = loop->now + time;

	step(loop, id, ASYNC_SUSPEND);
	if (time > EXTRA)
		compute(loop, EXTRA - 2000, SCAN);
	poll_until(loop, due);
}

static void work_before_the_loop_slept_is_not_blamed(void **state)
{
	struct scene *scene = one_at_a_time(wait_for_a_timer);

	assert_int_equal(json_int(first_cause(scene, "waiting"), "extra_ns"), EXTRA * 1000);
	assert_null(strstr(scene->text, "keysCommand"));
}

static void miss_a_timer(struct actor *loop, uint64_t id, double time)
{
	step(loop, id, ASYNC_SUSPEND);
	poll_until(loop, loop->now + 100);
	compute(loop, time - 100, "crunch\ntick\nmain");
}

static void work_just_before_the_write_is_inferred_to_have_held_it_up(void **state)
{
	json_t *cause = first_cause(one_at_a_time(miss_a_timer), "ready");

	assert_contains(json_text(cause, "text"), "running tick > crunch");
	assert_true(json_is_true(json_at(cause, "inferred")));
}

static void await(struct actor *actor, struct actor *waker)
{
	if (waker->now > actor->now)
		block(actor, TRACER_WAIT_FUTEX, waker->now - actor->now, waker, 0);
}

static void a_loops_thread_pool_is_followed(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *loop = actor_new(scene, 10, "loop"), *pool = actor_new(scene, 11, "pool");

	for (int i = 1; i <= ROUNDS; i++) {
		uint64_t id = take(loop, poll_until(loop, i * PERIOD), GET);

		run(loop, SERVICE);
		await(pool, loop);
		step(loop, id, ASYNC_SUSPEND);
		compute(pool, is_planted(i) ? EXTRA : 1000,
			is_planted(i) ? "pbkdf2\nwork" : "stat\nwork");
		block(loop, TRACER_WAIT_IO, pool->now - loop->now, pool, 0);
		reply(loop, id);
	}
	assert_contains(json_text(first_cause(scene, "on_cpu"), "text"), "pbkdf2");
	assert_contains(scene->text, "inferred, ");
}

static uint64_t accept_one(struct actor *acceptor, const char *fields)
{
	uint64_t id = take(acceptor, acceptor->now, fields);

	run(acceptor, 2);
	step(acceptor, id, ASYNC_SUSPEND);
	return id;
}

static void a_workers_time_is_for_the_request_that_it_answers_next(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *acceptor = actor_new(scene, 10, "acceptor");
	struct actor *worker = actor_new(scene, 11, "worker");
	json_t *cause;

	for (int i = 1; i <= ROUNDS; i++) {
		uint64_t ids[4];

		poll_until(acceptor, i * PERIOD);
		ids[0] = accept_one(acceptor, is_planted(i) ? KEYS : GET);
		await(worker, acceptor);
		for (int j = 1; j < 4; j++)
			ids[j] = accept_one(acceptor, GET);
		compute(worker, is_planted(i) ? EXTRA : 0, SCAN);
		for (int j = 0; j < 4; j++) {
			run(worker, SERVICE);
			reply(worker, ids[j]);
		}
	}
	cause = first_cause(scene, "ready");
	assert_contains(json_text(cause, "text"),
			"behind KEYS from 10.0.0.2:50412, in keysCommand");
	assert_true(json_is_true(json_at(cause, "inferred")));
	assert_contains(scene->text, "%  on CPU, in keysCommand > dictNext");
}

static void a_dispatcher_that_is_late_to_wake_the_reader_is_followed(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *dispatcher = actor_new(scene, 10, "dispatcher");
	struct actor *worker = actor_new(scene, 11, "worker");

	serve(worker, worker->now, GET);
	for (int i = 1; i <= ROUNDS; i++) {
		double arrival = poll_until(dispatcher, i * PERIOD);

		compute(dispatcher, is_planted(i) ? EXTRA : 0, "sweep\ndispatch");
		run(dispatcher, 5);
		await(worker, dispatcher);
		serve(worker, arrival, GET);
	}
	assert_contains(json_text(first_cause(scene, "ready"), "text"),
			"behind \"dispatcher\" (tid 10), running dispatch > sweep");
}

static void an_executor_that_retries_a_lock_is_behind_its_holder(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *holder = actor_new(scene, 10, "holder"), *loop = actor_new(scene, 11, "loop");

	for (int i = 1; i <= ROUNDS; i++) {
		double arrival = poll_until(loop, i * PERIOD);

		if (is_planted(i)) {
			slow_request(at(holder, arrival), KEYS);
			for (int j = 0; j < 9; j++) {
				block(loop, TRACER_WAIT_FUTEX, EXTRA / 10, NULL, 0);
				run(loop, 1);
			}
			await(loop, holder);
		}
		for (int j = 0; j < 4; j++)
			serve(loop, arrival, GET);
	}
	assert_string_equal(json_text(first_cause(scene, "ready"), "request/fields/op"), "KEYS");
}

/* The holder's request may be over by the time the waiter has a CPU. */
static void assert_holder_named(bool ends_first, bool reads_itself)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *acceptor = actor_new(scene, 9, "acceptor");
	struct actor *holder = actor_new(scene, 10, "holder");
	struct actor *waiters[] = { actor_new(scene, 11, "a"), actor_new(scene, 12, "b") };

	for (int i = 1; i <= ROUNDS; i++) {
		const char *fields = is_planted(i) ? KEYS : GET;
		uint64_t held;

		at(acceptor, i * PERIOD);
		held = reads_itself ? 0 : accept_one(acceptor, fields);
		await(holder, acceptor);
		held = held ?: take(holder, holder->now, fields);
		compute(holder, is_planted(i) ? EXTRA : 0, SCAN);
		run(holder, SERVICE);
		for (size_t j = 0; j < ARRAY_SIZE(waiters); j++) {
			uint64_t id = take(waiters[j], poll_until(waiters[j], i * PERIOD + 5), GET);

			block(waiters[j], TRACER_WAIT_FUTEX, holder->now - waiters[j]->now, holder,
			      5);
			reply(waiters[j], id);
		}
		run(holder, ends_first ? 1 : 10);
		reply(holder, held);
	}
	assert_contains(
		json_text(first_cause(scene, "futex"), "text"),
		"behind \"holder\" (tid 10) serving KEYS from 10.0.0.2:50412, running keysCommand");
}

static void a_locks_holder_is_named_with_its_request(void **state)
{
	for (int i = 0; i < 4; i++)
		assert_holder_named(i & 1, i & 2);
}

static void probe(struct actor *actor, enum site_kind kind, const char *name, uint64_t id)
{
	struct script *script = actor->scene->script;

	SCRIPT_VARINTS(script, actor->tid, actor->now * 1000,
		       script_site(script, kind, name, "uid"), VALUE_U64, id);
}

static void a_task_that_awaits_its_child_has_the_childs_cause(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *first = actor_new(scene, 10, "first"),
		     *second = actor_new(scene, 11, "second");
	json_t *json;

	for (uint64_t i = 1; i <= ROUNDS; i++) {
		probe(at(first, (double)i * PERIOD), SITE_ASYNC_BEGIN, "task", i);
		probe(first, SITE_ASYNC_RUN, "", i);
		probe(first, SITE_ASYNC_BEGIN, "fetch", ROUNDS + i);
		probe(first, SITE_ASYNC_SUSPEND, "", i);
		probe(at(second, first->now + 5), SITE_ASYNC_RUN, "", ROUNDS + i);
		work(second, "parse", is_planted((int)i) ? SERVICE + EXTRA : SERVICE);
		probe(second, SITE_ASYNC_SUSPEND, "", ROUNDS + i);
		probe(second, SITE_ASYNC_END, "fetch", ROUNDS + i);
		probe(at(first, second->now + 5), SITE_ASYNC_END, "task", i);
	}
	json = scene_explain(scene, "task", NULL);
	assert_string_equal(json_text(json, "causes/0/text"), "on CPU, in task > fetch > parse");
	assert_int_equal(json_int(json, "causes/0/extra_ns"), EXTRA * 1000);
}

static void a_large_reply_is_a_clue_and_a_small_one_is_not(void **state)
{
	for (int large = 0; large <= 1; large++) {
		struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
		struct actor *loop = actor_new(scene, 10, "loop");

		for (int i = 1; i <= ROUNDS; i++) {
			uint64_t id = take(loop, poll_until(loop, i * PERIOD), GET);
			int bytes = !is_planted(i) ? 5 : large ? 500000 : 50;

			run(loop, is_planted(i) ? EXTRA : SERVICE);
			async_steps(loop, REQUEST, id, ASYNC_END, 0, format("bytes_out=%d", bytes));
		}
		assert_int_equal(json_array_size(json_at(first_cause(scene, "on_cpu"), "clues")),
				 large);
	}
}

static void do_anything(struct actor *actor, struct actor *other)
{
	static const uint32_t steps[] = {
		ASYNC_BEGIN | ASYNC_READY | ASYNC_RUN,
		ASYNC_BEGIN | ASYNC_AS_CHILD,
		ASYNC_RUN,
		ASYNC_READY,
		ASYNC_SUSPEND,
		ASYNC_SUSPEND | ASYNC_FOR_PEER_TO_READ,
		ASYNC_RUN | ASYNC_END,
		ASYNC_END,
		ASYNC_MAY_END,
		ASYNC_END_EARLIER,
	};
	struct scene *scene = actor->scene;
	size_t nr_choices = ARRAY_SIZE(steps) + 4;
	size_t choice = (size_t)(scene_random(scene) * (double)nr_choices);
	uint64_t id = 1 + (uint64_t)(scene_random(scene) * 8);
	double time = scene_random(scene) < 0.02 ? EXTRA : 100 * scene_random(scene);

	if (choice < ARRAY_SIZE(steps))
		async_steps(actor, id > 6 ? CALL : REQUEST, id, steps[choice], time / 10,
			    id % 2 ? GET : KEYS);
	else if (choice == ARRAY_SIZE(steps))
		block(actor, id % 2 ? TRACER_WAIT_FUTEX : TRACER_WAIT_IO, time, other, 1);
	else if (choice == ARRAY_SIZE(steps) + 1)
		preempt(actor, time, other);
	else
		work(actor, "step", time);
}

/* No time is made up or counted twice, whichever way the walk goes. */
static void no_cause_outlasts_its_instance_in_any_trace(void **state)
{
	for (unsigned short seed = 0; seed < 8; seed++) {
		struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
		struct actor *actors[] = { actor_new(scene, 10, "a"), actor_new(scene, 11, "b"),
					   actor_new(scene, 12, "c") };
		json_t *json, *worst;
		size_t rank;

		scene->random[1] = seed;
		for (int i = 0; i < 5000; i++) {
			size_t next = 0;

			for (size_t j = 1; j < ARRAY_SIZE(actors); j++)
				next = actors[j]->now < actors[next]->now ? j : next;
			do_anything(actors[next], actors[(next + 1 + i % 2) % 3]);
		}
		json = scene_explain(scene, REQUEST, NULL);
		assert_int_equal(json_array_size(json_at(json, "worst")), 5);
		json_array_foreach(json_at(json, "worst"), rank, worst)
			assert_in_range(json_int(worst, "cause/extra_ns"), 1,
					json_int(worst, "dur_ns"));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_slow_upstream_is_named_by_peer_and_op),
		TEST(a_wait_for_a_disk_is_not_the_upstreams),
		TEST(a_slow_client_is_at_fault_itself),
		TEST(work_before_the_loop_slept_is_not_blamed),
		TEST(work_just_before_the_write_is_inferred_to_have_held_it_up),
		TEST(a_loops_thread_pool_is_followed),
		TEST(a_workers_time_is_for_the_request_that_it_answers_next),
		TEST(a_dispatcher_that_is_late_to_wake_the_reader_is_followed),
		TEST(an_executor_that_retries_a_lock_is_behind_its_holder),
		TEST(a_locks_holder_is_named_with_its_request),
		TEST(a_task_that_awaits_its_child_has_the_childs_cause),
		TEST(a_large_reply_is_a_clue_and_a_small_one_is_not),
		TEST(no_cause_outlasts_its_instance_in_any_trace),
	};

	return RUN_TESTS(tests);
}
