// SPDX-License-Identifier: BSD-2-Clause
/*
 * The collector of CPU samples. Its timers are one for each CPU: one for each thread would be set
 * and cancelled at every context switch, which costs a busy server more than the samples do.
 */
#include <linux/perf_event.h>

#include "abi/ring/samples.h"
#include "capture/budget/budget.h"
#include "capture/programs.h"
#include "capture/transcode.h"
#include "collect/collectors.h"
#include "collect/cpu_events.h"
#include "collect/stacks/collector.h"
#include "collect/stacks/python_chain.h"
#include "tracer.skel.h"

/* A prime, so that it keeps step with no timer of the program's. */
#define DEFAULT_HZ 499

struct samples {
	struct collector collector;
	uint64_t hz; /* 0 for none */
	bool asked_for;
	struct cpu_events timers;
};

static struct samples *samples_of(struct collector *self)
{
	return container_of(self, struct samples, collector);
}

static int configure(struct collector *self, const struct tracer_attach_opts *opts,
		     struct tracer_error *error)
{
	struct samples *samples = samples_of(self);

	if (opts->sample_hz == TRACER_NO_SAMPLES)
		return 0;
	if (opts->sample_hz > TRACER_MAX_SAMPLE_HZ)
		return error_usage(error, "there can be at most %d samples a second",
				   TRACER_MAX_SAMPLE_HZ);
	samples->asked_for = opts->sample_hz;
	if (samples->asked_for || opts->stacks_above_ns != TRACER_NO_STACKS)
		samples->hz = opts->sample_hz ?: DEFAULT_HZ;
	return 0;
}

/* Samples that nobody asked for are no reason to refuse a trace. */
static int do_without(struct samples *samples, int err, struct tracer_error *error)
{
	cpu_events_close(&samples->timers);
	error_system(error, err, "cannot take CPU samples");
	error_remedy(error, "%s",
		     err == -EACCES || err == -EPERM ? "run it with sudo, or give --sample none"
						     : "give --sample none, or see `tracer check`");
	if (samples->asked_for)
		return err;
	notify_warning(samples->collector.env->notifier, "%s; %s", error->cause, error->remedy);
	return 0;
}

static int prepare(struct collector *self, struct tracer_error *error)
{
	const struct programs *programs = self->env->programs;
	struct samples *samples = samples_of(self);
	int err = samples->hz ? cpu_events_open(&samples->timers, programs->nr_cpus,
						PERF_COUNT_SW_CPU_CLOCK, NS_PER_S / samples->hz)
			      : 0;

	if (err)
		return do_without(samples, err, error);
	bpf_program__set_autoload(programs->bpf->progs.on_sample, samples->timers.nr_cpus);
	return 0;
}

static int start(struct collector *self, struct tracer_error *error)
{
	struct samples *samples = samples_of(self);
	int program = bpf_program__fd(self->env->programs->bpf->progs.on_sample);
	int err = cpu_events_start(&samples->timers, program);

	if (err)
		return do_without(samples, err, error);
	if (!samples->timers.nr_cpus)
		return 0;
	self->env->info->sample_period_ns = NS_PER_S / samples->hz;
	err = budget_add_name(self->env->budget, GROUP_SAMPLES, "CPU samples");
	return err ? error_no_memory(error) : 0;
}

static int on_coverage(struct collector *self, int group)
{
	if (group == GROUP_SAMPLES)
		cpu_events_enable(&samples_of(self)->timers,
				  !budget_is_off(self->env->budget, GROUP_SAMPLES));
	return 0;
}

static int add_with_stacks(struct stack_gate *gate, struct thread_stream *thread,
			   const struct ring_sample_stacks *record, struct bytes rest)
{
	const struct ring_header *header = &record->sample.header;
	struct memory_copy memory[1 + RING_STACK_FRAMES] = { { record->stack_address, record->stack,
							       record->stack_bytes } };
	struct stack_copy copy = {
		.thread = { .moment = { (pid_t)header->pid, record->image, header->ns },
			    .tid = (pid_t)header->tid },
		.memory = memory,
		.nr_memory = record->image ? 1 + list_frame_records(record->frames,
								    record->nr_frames, memory + 1)
					   : 0,
		.kernel = (const uint64_t *)record->kernel,
		.nr_kernel = min_u64(record->nr_kernel, SAMPLE_KERNEL_FRAMES),
		.kernel_cut = record->nr_kernel >= SAMPLE_KERNEL_FRAMES,
		.interrupted = true,
	};

	if (record->image)
		copy.thread.registers = registers_from_kernel((const uint64_t *)record->registers);
	copy.thread.python = python_chain_at(thread, header->ns);
	return stack_gate_add_event(gate, &thread->batch, EVENT_CPU_SAMPLE, &copy, rest);
}

static int on_record(struct collector *self, struct thread_stream *thread,
		     const struct ring_header *header)
{
	const struct ring_sample *record = (const struct ring_sample *)header;
	struct stack_gate *gate = stacks_gate(self->env);
	uint8_t payload[2 * VARINT_MAX_BYTES], *out;
	struct bytes rest;

	out = varint_put(payload, record->flags & SAMPLE_IN_SOFTIRQ ? TRACER_SAMPLE_INTERRUPT : 0);
	out = varint_put(out, header->cpu);
	rest = bytes_of(payload, (size_t)(out - payload));
	if (!gate)
		return 0;
	if (record->flags & SAMPLE_HAS_STACKS)
		return add_with_stacks(gate, thread, (const struct ring_sample_stacks *)record,
				       rest);
	return stack_gate_add_lost(gate, &thread->batch, EVENT_CPU_SAMPLE, header->ns, rest);
}

static void release(struct collector *self, struct links *to_close)
{
	(void)to_close;
	cpu_events_close(&samples_of(self)->timers);
}

static const size_t record_bytes[] = { [RING_CPU_SAMPLE] = sizeof(struct ring_sample) };

const struct collector_ops samples_collector = {
	.size = sizeof(struct samples),
	.evidence = "CPU samples",
	.record_bytes = record_bytes,
	.nr_kinds = ARRAY_SIZE(record_bytes),
	.configure = configure,
	.prepare = prepare,
	.start = start,
	.on_coverage = on_coverage,
	.on_record = on_record,
	.release = release,
};
