// SPDX-License-Identifier: BSD-2-Clause
/* Events name stacks that a worker has yet to unwind, and no worker can cost an event. */
#include <inttypes.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>

#include "collect/stacks/gate.h"
#include "lib/script.h"
#include "lib/test.h"

#define NR_THREADS 3

/* The worker is held up for as long as it has no pass. A block's kernel frame is its time. */
struct rig {
	struct script *script;
	struct stack_worker *worker;
	struct stack_gate gate;
	struct batch_builder threads[NR_THREADS];
	sem_t passes;
	char name[32];
	uint64_t now_ns;
	uint64_t nr_named;
	uint64_t nr_lost;
};

static const char *name_by_number(void *ctx, uint64_t address)
{
	struct rig *rig = ctx;

	sem_wait(&rig->passes);
	sem_post(&rig->passes);
	snprintf(rig->name, sizeof(rig->name), "%" PRIu64, address);
	return rig->name;
}

static struct rig *rig_new(void)
{
	struct rig *rig = test_defer(free, calloc(1, sizeof(*rig)));

	rig->script = script_new(NULL);
	sem_init(&rig->passes, 0, 0);
	rig->worker = stack_worker_new(&(struct stack_worker_opts){
		.runtimes = known_runtimes, .name_kernel_address = name_by_number, .ctx = rig });
	stack_gate_init(&rig->gate, rig->worker, script_sink(rig->script));
	for (uint32_t i = 0; i < NR_THREADS; i++)
		rig->threads[i].header = (struct batch_header){ .pid = 1, .tid = 1 + i };
	return rig;
}

static void add_blocks(struct rig *rig, size_t count, size_t copied_bytes)
{
	static const char memory[32 * KIB];

	while (count--) {
		struct batch_builder *thread = &rig->threads[++rig->now_ns % NR_THREADS];
		const struct stack_copy copy = {
			.thread.moment.ns = rig->now_ns,
			.memory = &(struct memory_copy){ 0, memory, copied_bytes },
			.nr_memory = 1,
			.kernel = &rig->now_ns,
			.nr_kernel = 1,
			.interrupted = true,
		};

		assert_int_equal(stack_gate_add_event(&rig->gate, thread, EVENT_BLOCK_STACKS, &copy,
						      bytes_of(NULL, 0)),
				 0);
		batch_add(thread, &rig->gate.sink, EVENT_SWITCH_IN, rig->now_ns, memory, 9);
	}
}

static uint64_t flush(struct rig *rig)
{
	uint64_t watermark_ns = UINT64_MAX;

	for (size_t i = 0; i < NR_THREADS; i++)
		assert_int_equal(batch_flush(&rig->threads[i], &rig->gate.sink), 0);
	assert_int_equal(stack_gate_flush(&rig->gate, &watermark_ns), 0);
	return watermark_ns;
}

static int count_block(const struct tracer_event *event, void *ctx)
{
	struct rig *rig = ctx;

	if (event->sched->kernel_frames->flags & TRACER_STACK_LOST) {
		rig->nr_lost++;
	} else {
		assert_int_equal(strtoull(event->sched->kernel_stack, NULL, 10), event->ts_ns);
		rig->nr_named++;
	}
	return 0;
}

/* Lets the worker go, and reads the stream. Returns how many of the program's events it has. */
static uint64_t finish(struct rig *rig)
{
	TRACER_OPTS(tracer_callbacks, callbacks, .sched = count_block);
	TRACER_OPTS(tracer_cursor_opts, opts, .callbacks = &callbacks);
	struct tracer_cursor *cursor;
	uint64_t events;

	flush(rig);
	sem_post(&rig->passes);
	assert_int_equal(stack_gate_finish(&rig->gate), 0);
	assert_int_equal(flush(rig), UINT64_MAX);
	stack_worker_free(rig->worker);
	stack_gate_release(&rig->gate);
	for (size_t i = 0; i < NR_THREADS; i++)
		batch_release(&rig->threads[i]);
	cursor = script_cursor(rig->script, &opts);
	script_free(rig->script);
	while (!tracer_cursor_done(cursor))
		assert_true(tracer_cursor_poll(cursor, rig, 0) >= 0);
	events = tracer_cursor_info(cursor)->events;
	tracer_cursor_free(cursor);
	assert_int_equal(rig->nr_named + rig->nr_lost, rig->now_ns);
	assert_int_equal(rig->gate.nr_lost, rig->nr_lost);
	return events;
}

static void events_wait_for_their_own_stacks(void **state)
{
	struct rig *rig = rig_new();

	add_blocks(rig, 100, 8);
	assert_int_equal(flush(rig), 1);
	finish(rig);
	assert_int_equal(rig->nr_named, 100);
}

static void a_full_queue_refuses_stacks(void **state)
{
	struct rig *rig = rig_new();

	add_blocks(rig, 2000, 32 * KIB);
	finish(rig);
	assert_in_range(rig->nr_named, 625, 640);
}

static void a_ticket_is_not_given_out_twice(void **state)
{
	struct rig *rig = rig_new();

	add_blocks(rig, GATE_MAX_TICKETS + 100, 8);
	finish(rig);
	assert_int_equal(rig->nr_lost, 100);
}

static void a_flood_of_events_passes_a_stuck_worker(void **state)
{
	static const uint8_t payload[16000] = { VALUE_BYTES };
	struct rig *rig = rig_new();
	uint32_t site = script_site(rig->script, SITE_EVENT, "blob", "bdata");

	add_blocks(rig, 10, 8);
	flush(rig);
	for (int i = 0; i < 1000; i++) {
		batch_add(&rig->threads[0], &rig->gate.sink, site, 0, payload, sizeof(payload));
		assert_true(rig->gate.held_bytes <= 8 * MIB);
	}
	add_blocks(rig, 5, 8);
	assert_int_equal(finish(rig), 1000);
	assert_int_equal(rig->nr_lost, 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(events_wait_for_their_own_stacks),
		TEST(a_full_queue_refuses_stacks),
		TEST(a_ticket_is_not_given_out_twice),
		TEST(a_flood_of_events_passes_a_stuck_worker),
	};

	return RUN_TESTS(tests);
}
