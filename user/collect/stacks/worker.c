// SPDX-License-Identifier: BSD-2-Clause
/* The unwinder's thread: its two queues, and what it hands back. */
#include "collect/stacks/worker.h"

#include <stdlib.h>

#include "base/thread.h"
#include "format/records.h"
#include "format/stack_writer.h"
#include "symbols/unwind.h"

#define MAX_QUEUED_BYTES (20 * MIB)
/* A wake-up costs more than a stack does. Short of this, it waits for the end of the round. */
#define WAKEUP_BYTES MIB
#define MAX_CHANGES 4096
#define ADVANCE_NS (250 * NS_PER_MS)
#define GLANCE_NS NS_PER_MS
/* Among the definitions that go back: ticket, struct stack_numbers. */
#define RECORD_RESULT ((enum record_type)0)

struct change {
	enum {
		CHANGE_REFRESH,
		CHANGE_EXPECT_CODE,
		CHANGE_FORK,
		CHANGE_ADVANCE
	} kind;
	pid_t pid;
	pid_t parent;
	uint64_t ns;
};

struct stack_worker {
	struct stack_worker_opts opts;

	/* The caller's. */
	pthread_t thread;
	uint64_t last_ticket;
	uint64_t advanced_ns;
	uint64_t awaited_change;

	/* The thread's. */
	struct unwinder unwinder;
	struct call_stack stack;
	struct stack_writer writer;
	struct record_sink sink;

	pthread_mutex_t lock;
	pthread_cond_t work_added;
	pthread_cond_t work_done;
	struct stack_job *first;
	struct stack_job *last;
	size_t queued_bytes;
	struct change changes[MAX_CHANGES]; /* a ring */
	uint64_t changes_added;
	uint64_t changes_done;
	struct buffer output; /* records */
	bool closing;
};

static int put_output(struct record_sink *sink, enum record_type type, const void *body,
		      size_t size)
{
	struct stack_worker *worker = container_of(sink, struct stack_worker, sink);
	int err;

	pthread_mutex_lock(&worker->lock);
	err = record_append(&worker->output, type, body, size);
	pthread_mutex_unlock(&worker->lock);
	return err;
}

static uint64_t name_kernel_stack(struct stack_worker *worker, const struct stack_copy *copy)
{
	struct call_stack *stack = &worker->stack;
	/* It gets no address, which would give the kernel's layout away to a recording's readers.
	 */
	struct call_frame frame = { .frame.kind = TRACER_FRAME_KERNEL };

	if (!copy->nr_kernel)
		return STACK_NONE;
	call_stack_clear(stack);
	stack->whole = !copy->kernel_cut;
	for (size_t i = 0; i < copy->nr_kernel; i++) {
		uint64_t address = copy->kernel[i] - (i || !copy->interrupted);
		const char *name = worker->opts.name_kernel_address(worker->opts.ctx, address);

		frame.frame.name = call_stack_keep(stack, name ?: "");
		call_stack_push(stack, &frame);
	}
	return stack_writer_put(&worker->writer, call_stack_finish(stack));
}

/* A sample may have none, as in a softirq. A block always has one, though it may be unknown. */
static uint64_t name_user_stack(struct stack_worker *worker, const struct stack_copy *copy)
{
	if (copy->interrupted && !copy->thread.registers.ip)
		return STACK_NONE;
	unwind(&worker->unwinder, &copy->thread, &worker->stack);
	return stack_writer_put(&worker->writer, call_stack_finish(&worker->stack));
}

/* These two are called with the lock, and let go of it meanwhile. */
static void run_job(struct stack_worker *worker)
{
	struct stack_numbers numbers = { STACK_LOST, STACK_LOST };
	bool has_room = worker->output.size < DEFINITIONS_IN_USE_BYTES;
	struct stack_job *job = worker->first;
	uint8_t result[3 * VARINT_MAX_BYTES], *out;

	worker->first = job->next;
	worker->queued_bytes -= job->bytes;
	pthread_mutex_unlock(&worker->lock);
	if (!job->ticket) {
		unwind(&worker->unwinder, &job->copy.thread, &worker->stack);
		free(job);
		pthread_mutex_lock(&worker->lock);
		return;
	}
	if (has_room) {
		numbers.kernel = name_kernel_stack(worker, &job->copy);
		numbers.user = name_user_stack(worker, &job->copy);
	}
	out = stack_numbers_put(varint_put(result, job->ticket), numbers);
	free(job);
	pthread_mutex_lock(&worker->lock);
	record_append(&worker->output, RECORD_RESULT, result, (size_t)(out - result));
}

static void run_change(struct stack_worker *worker)
{
	struct change change = worker->changes[worker->changes_done % MAX_CHANGES];
	uint64_t oldest_ns = worker->first ? worker->first->copy.thread.moment.ns : UINT64_MAX;
	struct address_spaces *spaces = &worker->unwinder.spaces;

	pthread_mutex_unlock(&worker->lock);
	switch (change.kind) {
	case CHANGE_REFRESH:
		address_spaces_refresh(spaces, change.pid);
		break;
	case CHANGE_EXPECT_CODE:
		address_spaces_expect_code(spaces, change.pid);
		break;
	case CHANGE_FORK:
		address_spaces_fork(spaces, change.parent, change.pid, change.ns);
		break;
	case CHANGE_ADVANCE:
		address_spaces_advance(spaces, min_u64(change.ns, oldest_ns));
		break;
	}
	pthread_mutex_lock(&worker->lock);
	worker->changes_done++;
}

static void *run(void *arg)
{
	struct stack_worker *worker = arg;

	pthread_mutex_lock(&worker->lock);
	while (!worker->closing) {
		if (worker->changes_done < worker->changes_added)
			run_change(worker);
		else if (worker->first)
			run_job(worker);
		else
			pthread_cond_wait(&worker->work_added, &worker->lock);
		pthread_cond_signal(&worker->work_done);
	}
	pthread_mutex_unlock(&worker->lock);
	return NULL;
}

struct stack_worker *stack_worker_new(const struct stack_worker_opts *opts)
{
	struct stack_worker *worker = calloc(1, sizeof(*worker));
	int err;

	if (!worker)
		return NULL;
	worker->opts = *opts;
	worker->sink.put = put_output;
	worker->writer.sink = &worker->sink;
	unwinder_init(&worker->unwinder, opts->runtimes);
	pthread_mutex_init(&worker->lock, NULL);
	pthread_cond_init(&worker->work_added, NULL);
	pthread_cond_init(&worker->work_done, NULL);
	err = thread_create(&worker->thread, run, worker);
	if (!err)
		return worker;
	free(worker);
	errno = -err;
	return NULL;
}

void stack_worker_free(struct stack_worker *worker)
{
	if (!worker)
		return;
	stack_worker_cancel(worker, UINT64_MAX);
	pthread_mutex_lock(&worker->lock);
	worker->closing = true;
	pthread_cond_signal(&worker->work_added);
	pthread_mutex_unlock(&worker->lock);
	pthread_join(worker->thread, NULL);
	unwinder_release(&worker->unwinder);
	stack_writer_release(&worker->writer);
	buffer_release(&worker->output);
	free(worker);
}

static bool enqueue(struct stack_worker *worker, const struct stack_copy *copy, uint64_t ticket)
{
	struct stack_job *job;
	size_t room_bytes;

	pthread_mutex_lock(&worker->lock);
	room_bytes = MAX_QUEUED_BYTES - worker->queued_bytes;
	pthread_mutex_unlock(&worker->lock);
	job = stack_job_new(copy, room_bytes);
	if (!job)
		return false;
	job->ticket = ticket;
	pthread_mutex_lock(&worker->lock);
	*(worker->first ? &worker->last->next : &worker->first) = job;
	worker->last = job;
	worker->queued_bytes += job->bytes;
	pthread_mutex_unlock(&worker->lock);
	if (MAX_QUEUED_BYTES - room_bytes >= WAKEUP_BYTES)
		pthread_cond_signal(&worker->work_added);
	return true;
}

uint64_t stack_worker_submit(struct stack_worker *worker, const struct stack_copy *copy)
{
	return enqueue(worker, copy, worker->last_ticket + 1) ? ++worker->last_ticket : 0;
}

void stack_worker_preview(struct stack_worker *worker, const struct stack_copy *copy)
{
	enqueue(worker, copy, 0);
}

int stack_worker_collect(struct stack_worker *worker, struct record_sink *sink,
			 void (*fn)(uint64_t ticket, struct stack_numbers numbers, void *ctx),
			 void *ctx)
{
	struct buffer output;
	struct record record;
	struct bytes records;
	int err = 0;

	pthread_mutex_lock(&worker->lock);
	output = worker->output;
	worker->output = (struct buffer){ 0 };
	if (worker->first)
		pthread_cond_signal(&worker->work_added);
	pthread_mutex_unlock(&worker->lock);
	records = bytes_of(output.data, output.size);
	while (!err && record_next(&records, &record)) {
		if (record.type == RECORD_RESULT) {
			uint64_t ticket = varint_get(&record.body);

			fn(ticket, stack_numbers_get(&record.body), ctx);
		} else {
			err = sink->put(sink, (enum record_type)record.type, record.body.pos,
					bytes_left(&record.body));
		}
	}
	buffer_release(&output);
	return err;
}

void stack_worker_cancel(struct stack_worker *worker, uint64_t ticket)
{
	pthread_mutex_lock(&worker->lock);
	while (worker->first && worker->first->ticket <= ticket) {
		struct stack_job *job = worker->first;

		worker->first = job->next;
		worker->queued_bytes -= job->bytes;
		free(job);
	}
	pthread_mutex_unlock(&worker->lock);
}

/* With the lock. Returns false once @give_up_ns has passed. */
static bool glance(struct stack_worker *worker, uint64_t give_up_ns)
{
	uint64_t until_ns = monotonic_ns() + GLANCE_NS;
	struct timespec until = timespec_of(until_ns);

	pthread_cond_clockwait(&worker->work_done, &worker->lock, CLOCK_MONOTONIC, &until);
	return until_ns < give_up_ns;
}

bool stack_worker_wait(struct stack_worker *worker)
{
	uint64_t give_up_ns = monotonic_ns() + STACK_WORKER_PATIENCE_NS;
	bool has_output;

	pthread_mutex_lock(&worker->lock);
	while (!worker->output.size && glance(worker, give_up_ns))
		;
	has_output = worker->output.size;
	pthread_mutex_unlock(&worker->lock);
	return has_output;
}

/* One that finds no room leaves addresses unknown, until a stack has the maps read again. */
static void add_change(struct stack_worker *worker, struct change change)
{
	pthread_mutex_lock(&worker->lock);
	if (worker->changes_added - worker->changes_done < MAX_CHANGES)
		worker->changes[worker->changes_added++ % MAX_CHANGES] = change;
	pthread_mutex_unlock(&worker->lock);
	pthread_cond_signal(&worker->work_added);
}

void stack_worker_refresh(struct stack_worker *worker, pid_t pid)
{
	uint64_t give_up_ns = monotonic_ns() + STACK_WORKER_PATIENCE_NS;

	add_change(worker, (struct change){ .kind = CHANGE_REFRESH, .pid = pid });
	pthread_mutex_lock(&worker->lock);
	/* If it is still on one that was given up, this one would be too. */
	if (worker->changes_done >= worker->awaited_change) {
		worker->awaited_change = worker->changes_added;
		while (worker->changes_done < worker->awaited_change &&
		       !worker->opts.is_pressed(worker->opts.ctx) && glance(worker, give_up_ns))
			;
	}
	pthread_mutex_unlock(&worker->lock);
}

void stack_worker_expect_code(struct stack_worker *worker, pid_t pid)
{
	add_change(worker, (struct change){ .kind = CHANGE_EXPECT_CODE, .pid = pid });
}

void stack_worker_fork(struct stack_worker *worker, pid_t parent, pid_t child, uint64_t ns)
{
	add_change(worker, (struct change){ CHANGE_FORK, child, parent, ns });
}

void stack_worker_advance(struct stack_worker *worker, uint64_t ns)
{
	if (ns < worker->advanced_ns + ADVANCE_NS)
		return;
	worker->advanced_ns = ns;
	add_change(worker, (struct change){ .kind = CHANGE_ADVANCE, .ns = ns });
}
