// SPDX-License-Identifier: BSD-2-Clause
/* The collector of the stacks of long blocks. It also tells the unwinder how processes change. */
#include "collect/stacks/collector.h"

#include "abi/ring/stacks.h"
#include "capture/budget/budget.h"
#include "capture/programs.h"
#include "capture/ring.h"
#include "capture/transcode.h"
#include "collect/kernel_names.h"
#include "collect/stacks/blocked.h"
#include "collect/stacks/python_chain.h"
#include "tracer.skel.h"

#define DEFAULT_LONG_BLOCK_NS NS_PER_MS

struct stacks {
	struct collector collector;
	uint64_t long_block_ns; /* 0 when no stacks are kept */
	bool for_samples;
	struct kernel_names kernel_names; /* the worker's */
	struct stack_worker *worker;
	struct stack_gate gate;
	struct blocked_lister blocked;
	bool listed_blocked;
};

static struct stacks *stacks_of(struct collector *self)
{
	return container_of(self, struct stacks, collector);
}

struct stack_gate *stacks_gate(const struct collector_env *env)
{
	struct stacks *stacks = stacks_of(env->collectors[RING_STACKS]);

	return stacks->worker ? &stacks->gate : NULL;
}

static int configure(struct collector *self, const struct tracer_attach_opts *opts,
		     struct tracer_error *error)
{
	(void)error;
	stacks_of(self)->for_samples = opts->sample_hz && opts->sample_hz != TRACER_NO_SAMPLES;
	if (opts->stacks_above_ns != TRACER_NO_STACKS)
		stacks_of(self)->long_block_ns =
			min_u64(opts->stacks_above_ns ?: DEFAULT_LONG_BLOCK_NS, INT64_MAX);
	return 0;
}

static int prepare(struct collector *self, struct tracer_error *error)
{
	struct tracer_bpf *bpf = self->env->programs->bpf;
	uint32_t pages = self->env->programs->nr_cpus * RING_STACK_PAGES;

	(void)error;
	bpf->rodata->long_block_ns = stacks_of(self)->long_block_ns;
	bpf->rodata->saves_on_resume =
		stacks_of(self)->long_block_ns && self->env->programs->features.resume_tracepoint;
	bpf_program__set_autoload(bpf->progs.on_resume, bpf->rodata->saves_on_resume);
	bpf_program__set_autoload(bpf->progs.list_blocked, stacks_of(self)->long_block_ns);
	if (!stacks_of(self)->long_block_ns)
		bpf_map__set_max_entries(bpf->maps.saved_pages, 1);
	/* Then pages are held only while a CPU sends them. */
	if (bpf->rodata->saves_on_resume && pages < bpf_map__max_entries(bpf->maps.saved_pages))
		bpf_map__set_max_entries(bpf->maps.saved_pages, pages);
	return 0;
}

static const char *name_kernel_address(void *stacks, uint64_t address)
{
	return kernel_name(&((struct stacks *)stacks)->kernel_names, address);
}

static bool is_pressed(void *stacks)
{
	return ring_is_filling(((struct stacks *)stacks)->collector.env->ring);
}

static int start(struct collector *self, struct tracer_error *error)
{
	struct stacks *stacks = stacks_of(self);
	const struct stack_worker_opts opts = { known_runtimes, name_kernel_address, is_pressed,
						stacks };
	struct transcoder *coder = self->env->coder;

	if (!stacks->long_block_ns && !stacks->for_samples)
		return 0;
	stacks->kernel_names =
		(struct kernel_names){ .bpf = self->env->programs->bpf, .asker = ASKER_UNWINDER };
	stacks->worker = stack_worker_new(&opts);
	if (!stacks->worker)
		return error_system(error, errno, "cannot start a thread");
	stack_gate_init(&stacks->gate, stacks->worker, coder->sink);
	coder->sink = &stacks->gate.sink;
	stacks->blocked = (struct blocked_lister){ .env = self->env,
						   .gate = &stacks->gate,
						   .long_block_ns = stacks->long_block_ns };
	if (stacks->long_block_ns &&
	    budget_add_name(self->env->budget, GROUP_STACKS, "the stacks of blocks"))
		return error_no_memory(error);
	return 0;
}

static int on_coverage(struct collector *self, int group)
{
	(void)group;
	self->env->programs->bpf->bss->stacks_off = budget_is_off(self->env->budget, GROUP_STACKS);
	return 0;
}

static void on_scan(struct collector *self, pid_t pid)
{
	if (stacks_of(self)->worker)
		stack_worker_refresh(stacks_of(self)->worker, pid);
}

static void on_lifecycle(struct collector *self, const struct ring_lifecycle *record)
{
	struct stack_worker *worker = stacks_of(self)->worker;
	const struct ring_header *header = &record->header;

	if (worker && header->kind == RING_FORK_CHILD)
		stack_worker_fork(worker, (pid_t)record->value, (pid_t)header->pid, header->ns);
	else if (worker && header->kind == RING_NEW_CODE)
		stack_worker_expect_code(worker, (pid_t)header->pid);
}

static size_t list_memory(const struct ring_block_stacks *record, struct memory_copy *memory)
{
	const struct ring_user_stack *user = &record->user;
	size_t count = 0;

	memory[count++] = (struct memory_copy){ user->sp, user->top,
						min_u64(user->top_bytes, sizeof(user->top)) };
	memory[count++] = (struct memory_copy){ user->pages_address, record->pages,
						user->nr_pages * sizeof(*record->pages) };
	memory[count++] = (struct memory_copy){ user->base_address, user->base,
						min_u64(user->base_bytes, sizeof(user->base)) };
	count += list_frame_records(user->frames, user->nr_frames, memory + count);
	return count;
}

/* They go before the switch that ends their block, which may be parked until they come. */
static int on_arrival(struct collector *self, struct thread_stream *thread,
		      const struct ring_header *header)
{
	const struct ring_block_stacks *record = (const void *)header;
	const struct ring_user_stack *user = &record->user;
	struct stack_gate *gate = stacks_gate(self->env);
	struct transcoder *coder = self->env->coder;
	struct memory_copy memory[3 + RING_STACK_FRAMES];
	struct stack_copy copy = {
		.thread = { .moment = { (pid_t)header->pid, 0, header->ns },
			    .tid = (pid_t)header->tid },
		.memory = memory,
		.kernel = (const uint64_t *)record->kernel,
		.nr_kernel = min_u64(record->nr_kernel, RING_KERNEL_FRAMES),
		.kernel_cut = record->nr_kernel >= RING_KERNEL_FRAMES,
	};

	if (!gate || header->ns < coder->start_ns || header->ns > coder->stop_ns)
		return 0;
	if (thread_unpark(coder, thread, header->ns - 1))
		return -ENOMEM;
	if (record->has_user) {
		copy.thread.moment.image = user->image;
		copy.thread.registers = registers_from_kernel((const uint64_t *)user->registers);
		copy.thread.python = python_chain_at(thread, header->ns);
		copy.nr_memory = list_memory(record, memory);
	}
	return stack_gate_add_event(gate, &thread->batch, EVENT_BLOCK_STACKS, &copy,
				    bytes_of(NULL, 0));
}

static int flush(struct collector *self, uint64_t *watermark_ns)
{
	struct stacks *stacks = stacks_of(self);

	if (!stacks->worker)
		return 0;
	if (stacks->long_block_ns && !stacks->listed_blocked &&
	    self->env->coder->stop_ns == UINT64_MAX && blocked_list_at_start(&stacks->blocked))
		return -ENOMEM;
	stacks->listed_blocked = true;
	stack_worker_advance(stacks->worker, *watermark_ns);
	return stack_gate_flush(&stacks->gate, watermark_ns);
}

static int list_blocked(struct collector *self)
{
	return stacks_of(self)->long_block_ns ? blocked_list_now(&stacks_of(self)->blocked) : 0;
}

static int finish(struct collector *self)
{
	struct stacks *stacks = stacks_of(self);
	struct transcoder *coder = self->env->coder;
	int err;

	if (!stacks->worker)
		return 0;
	err = stacks->long_block_ns ? blocked_list_at_end(&stacks->blocked) : 0;
	err = err ?: transcode_flush(coder) ?: stack_gate_finish(&stacks->gate);
	coder->lost_own[RING_STACKS] += stacks->gate.nr_lost;
	return err;
}

static void release(struct collector *self, struct links *to_close)
{
	struct stacks *stacks = stacks_of(self);

	(void)to_close;
	stack_worker_free(stacks->worker);
	blocked_lister_release(&stacks->blocked);
	stack_gate_release(&stacks->gate);
	kernel_names_release(&stacks->kernel_names);
}

static const size_t record_bytes[] = {
	[RING_BLOCK_STACKS] = sizeof(struct ring_block_stacks),
};

const struct collector_ops stacks_collector = {
	.size = sizeof(struct stacks),
	.evidence = "stacks",
	.record_bytes = record_bytes,
	.nr_kinds = ARRAY_SIZE(record_bytes),
	.configure = configure,
	.prepare = prepare,
	.start = start,
	.on_scan = on_scan,
	.on_coverage = on_coverage,
	.on_arrival = on_arrival,
	.on_lifecycle = on_lifecycle,
	.flush = flush,
	.list_blocked = list_blocked,
	.finish = finish,
	.release = release,
};
