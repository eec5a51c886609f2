// SPDX-License-Identifier: BSD-2-Clause
/* explain says what held up a request, in each of the ways that servers run them. */
#include <string.h>

#include "lib/scene.h"

#define REQUEST "socket:request"
#define CALL "socket:call"
#define ROUNDS 400
#define PERIOD 50000.0
#define EXTRA 20000.0
#define SERVICE 20.0
#define GET "op=GET,peer=10.0.0.1:4000"
#define KEYS "op=KEYS,peer=10.0.0.2:50412"
#define SCAN "dictNext\nkeysCommand\nmain"

static bool is_planted(int round)
{
	return round % 20 == 10;
}

/* Reads a request that arrived at @arrival. Gives its id. */
static uint64_t take(struct actor *actor, double arrival, const char *fields)
{
	uint64_t id = ++actor->scene->last_flow;

	async_steps(actor, REQUEST, id, ASYNC_BEGIN | ASYNC_READY | ASYNC_RUN, actor->now - arrival,
		    fields);
	return id;
}

static void step(struct actor *actor, uint64_t id, uint32_t steps)
{
	async_steps(actor, REQUEST, id, steps, 0, NULL);
}

static void reply(struct actor *actor, uint64_t id)
{
	step(actor, id, ASYNC_RUN | ASYNC_END);
}

static void serve(struct actor *actor, double arrival, const char *fields)
{
	uint64_t id = take(actor, arrival, fields);

	run(actor, SERVICE);
	reply(actor, id);
}

static void compute(struct actor *actor, double time, const char *stack)
{
	for (int i = 0; i < (int)(time / SCENE_SAMPLE_PERIOD); i++) {
		run(actor, SCENE_SAMPLE_PERIOD / 2.0);
		sample(actor, stack, NULL);
		run(actor, SCENE_SAMPLE_PERIOD / 2.0);
	}
}

static double poll_until(struct actor *actor, double time)
{
	block(actor, TRACER_WAIT_IO, time - actor->now, NULL, 0);
	return time;
}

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

static json_t *first_cause(struct scene *scene, const char *state)
{
	json_t *json = scene_explain(scene, NULL, NULL);

	assert_string_equal(json_text(json, "name"), REQUEST);
	assert_string_equal(json_text(json, "causes/0/state"), state);
	assert_int_equal(json_array_size(json_at(json, "hops")), 0);
	return json_at(json, "causes/0");
}

static void assert_no_request(json_t *cause)
{
	assert_true(json_is_null(json_at(cause, "request")));
}

static void slow_request(struct actor *loop, const char *fields)
{
	uint64_t id = take(loop, loop->now, fields);

	compute(loop, EXTRA, SCAN);
	async_steps(loop, REQUEST, id, ASYNC_END, 0, "bytes_out=5");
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
