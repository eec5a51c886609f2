// SPDX-License-Identifier: BSD-2-Clause
/* CPU samples through the kernel: whose they are, in which spans, and with which stacks. */
#include <string.h>

#include "lib/trace.h"

#define WANTED 20

struct pool {
	const char *span;
	const char *function;
	uint32_t name_id;
	bool known;
	unsigned int nr_samples;
	unsigned int in_function; /* with a stack that reaches the thread's entry */
	unsigned int in_read;
};

struct pools {
	pid_t pid;
	struct pool items[2];
	unsigned int strangers;
	unsigned int misplaced; /* in one span's function, but not in that span */
};

static bool has_function(const struct tracer_stack *stack, const char *part)
{
	for (uint32_t i = 0; stack && i < stack->nr_frames; i++)
		if (stack->frames[i]->name && strstr(stack->frames[i]->name, part))
			return true;
	return false;
}

static void add_sample(struct pools *pools, struct pool *pool, const struct tracer_sample *sample)
{
	bool in_span = pool->known && sample->depth && sample->path[0] == pool->name_id;
	bool in_function = has_function(sample->user_frames, pool->function);

	pools->misplaced += in_function && !in_span;
	if (!in_span)
		return;
	pool->nr_samples++;
	pool->in_read += in_function && has_function(sample->kernel_frames, "vfs_read");
	if (in_function && !(sample->user_frames->flags & TRACER_STACK_CUT))
		__atomic_add_fetch(&pool->in_function, 1, __ATOMIC_RELEASE);
}

static int pool_samples(const struct tracer_event *event, void *ctx)
{
	struct pools *pools = ctx;

	for (struct pool *pool = pools->items; pool < pools->items + 2; pool++) {
		if (event->kind == TRACER_KIND_SPAN_BEGIN && !strcmp(event->name, pool->span)) {
			pool->name_id = event->name_id;
			pool->known = true;
		} else if (event->kind == TRACER_KIND_SAMPLE) {
			pools->strangers += event->thread->pid != pools->pid;
			add_sample(pools, pool, event->sample);
		}
	}
	return 0;
}

static bool has_enough(const struct pool *pool)
{
	return __atomic_load_n(&pool->in_function, __ATOMIC_ACQUIRE) >= WANTED;
}

static void samples_are_in_the_spans_that_were_open(void **state)
{
	struct process *target = target_start("spinner", NO_ARGS);
	struct process *stranger = target_start("spinner", NO_ARGS);
	struct pools pools = { .pid = target->pid,
			       .items = { { .span = "compute", .function = "add_numbers" },
					  { .span = "read", .function = "read_zeros" } } };
	struct trace *trace = trace_start(target, TRACE_OPTS(.fn = pool_samples, .ctx = &pools,
							     .attach = { .sample_hz = 499 }));

	process_send(stranger, "go");
	process_send(target, "go");
	for (uint64_t deadline_ns = test_deadline_ns();
	     !has_enough(&pools.items[0]) || !has_enough(&pools.items[1]);)
		test_retry(deadline_ns, "samples in both spans");
	assert_int_equal(trace_stop(trace)->nr_gaps, 0);
	assert_int_equal(pools.strangers, 0);
	assert_int_equal(pools.misplaced, 0);
	assert_int_equal(pools.items[0].in_read, 0);
	assert_true(pools.items[1].in_read > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(samples_are_in_the_spans_that_were_open),
	};

	return RUN_TESTS(tests);
}
