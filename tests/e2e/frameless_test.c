// SPDX-License-Identifier: BSD-2-Clause
/* Unwinding code without frame pointers, also through what the kernel puts in a process. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "abi/ring/stacks.h"
#include "lib/blocks.h"
#include "symbols/unwind.h"
#include "target/proc.h"

#define NR_BLOCKS 5

struct stepper {
	struct thread_snapshot thread;
	struct memory_reader memory;
	struct unwinder unwinder;
	struct call_stack stack;
};

static bool read_stopped(const struct memory_reader *memory, uint64_t address, void *into,
			 size_t size)
{
	struct iovec local = { into, size }, remote = { (void *)address, size };
	pid_t pid = container_of(memory, struct stepper, memory)->thread.tid;

	return process_vm_readv(pid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

static int await_stop(pid_t pid)
{
	int status;

	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_true(WIFSTOPPED(status));
	return WSTOPSIG(status);
}

static void free_stepper(void *arg)
{
	struct stepper *stepper = arg;

	kill(stepper->thread.tid, SIGKILL);
	waitpid(stepper->thread.tid, NULL, 0);
	unwinder_release(&stepper->unwinder);
	free(stepper);
}

static struct stepper *start_stepper(void)
{
	struct stepper *stepper = calloc(1, sizeof(*stepper));
	const char *path = target_path("frameless");
	uint64_t code, stack;
	pid_t pid = fork();

	if (!pid)
		_exit(execl(path, path, "steps", NULL));
	assert_true(pid > 0);
	stepper->thread = (struct thread_snapshot){ .tid = pid, .memory = &stepper->memory };
	stepper->memory.read = read_stopped;
	unwinder_init(&stepper->unwinder, known_runtimes);
	test_defer(free_stepper, stepper);
	assert_int_equal(await_stop(pid), SIGSTOP);
	assert_true(proc_layout(pid, &code, &stack));
	stepper->thread.moment = (struct moment){ pid, ring_image(code, stack), monotonic_ns() };
	return stepper;
}

/* The stack as "<name binary>" for each frame. */
static const char *text_of(const struct tracer_stack *stack)
{
	static char text[16384];
	size_t size = 0;

	text[0] = '\0';
	for (uint32_t i = 0; i < stack->nr_frames && size < sizeof(text); i++) {
		const struct tracer_frame *frame = stack->frames[i];

		size += (size_t)snprintf(text + size, sizeof(text) - size, "<%s %s>",
					 frame->name ?: "?",
					 frame->binary ? basename(frame->binary->path) : "?");
	}
	return text;
}

static const char *unwind_stopped(struct stepper *stepper)
{
	uint64_t words[sizeof(struct user_regs_struct) / 8];
	struct iovec registers = { words, sizeof(words) };

	assert_int_equal(ptrace(PTRACE_GETREGSET, stepper->thread.tid, NT_PRSTATUS, &registers), 0);
	stepper->thread.registers = registers_from_kernel(words);
	unwind(&stepper->unwinder, &stepper->thread, &stepper->stack);
	return text_of(call_stack_finish(&stepper->stack));
}

static void every_instruction_leads_to_the_entry_point(void **state)
{
	struct stepper *stepper = start_stepper();
	size_t nr_steps = 0, in_vdso = 0, in_linker = 0, in_callback = 0;
	pid_t pid = stepper->thread.tid;

	for (long signal = SIGTRAP; signal != SIGSTOP; signal = await_stop(pid), nr_steps++) {
		const char *text = unwind_stopped(stepper);

		if (!stepper->stack.whole || !strstr(text, "<stepped frameless><main frameless>"))
			FAIL("step %zu, at %#lx: %s", nr_steps,
			     stepper->stack.frames[0].frame.address, text);
		if (strstr(text, "<call_libraries "))
			assert_contains(text, "<call_libraries frameless><realigned frameless>"
					      "<on_stepped_signal frameless>");
		in_vdso += strstr(text, "[vdso]>") && strstr(text, "clock_gettime libc");
		in_linker += strstr(text, " ld-linux") != NULL;
		in_callback += strstr(text, "<compare ") != NULL;
		assert_int_equal(ptrace(PTRACE_SINGLESTEP, pid, 0, signal == SIGTRAP ? 0 : signal),
				 0);
	}
	assert_true(in_vdso && in_linker && in_callback);
}

static unsigned int nr_samples, nr_in_kernel, nr_wrong_samples;

static int keep_stacks(const struct tracer_event *event, void *blocks)
{
	const struct tracer_stack *stack =
		event->kind == TRACER_KIND_SAMPLE ? event->sample->user_frames : NULL;

	if (!stack || stack->flags & TRACER_STACK_LOST)
		return strcmp(event->name ?: "", "probes") ? keep_blocks(event, blocks) : 0;
	if (((struct blocks *)blocks)->nr_ended < NR_BLOCKS)
		return 0;
	if (stack->flags & TRACER_STACK_CUT || !strstr(text_of(stack), "<main frameless>")) {
		print_message("%s\n", text_of(stack));
		nr_wrong_samples += event->thread->tid == event->thread->pid;
	}
	nr_in_kernel += event->sample->kernel_frames && strstr(text_of(stack), "<in_probes ");
	__atomic_add_fetch(&nr_samples, 1, __ATOMIC_RELEASE);
	return 0;
}

static void trace_blocks_and_probes(struct blocks *blocks)
{
	struct process *target = target_start("frameless", ARGV("probes"));
	/* Reading counters takes a uprobe at each end of the span. */
	const struct tracer_attach_opts attach = { .sample_hz = 499,
						   .counters = "page-faults",
						   .count = (const char *const[]){ "probes", NULL },
						   .max_overhead = TRACER_NO_BUDGET };
	struct trace *trace =
		trace_start(target, TRACE_OPTS(.fn = keep_stacks, .ctx = blocks, .attach = attach));

	nr_samples = nr_in_kernel = nr_wrong_samples = 0;
	process_send(target, "go");
	for (uint64_t deadline_ns = test_deadline_ns();
	     __atomic_load_n(&nr_samples, __ATOMIC_ACQUIRE) < 60;)
		test_retry(deadline_ns, "samples");
	trace_stop(trace);
}

static void blocks_and_samples_in_probes_lead_to_the_entry_point(void **state)
{
	const struct blocks *blocks = blocks_of(trace_blocks_and_probes);

	assert_whole(block_in(blocks, "deep"), "\ndescend\ndescend\nblocks\nmain\n");
	assert_whole(block_in(blocks, "realigned"), "\nin_nap\nrealigned\nblocks\nmain\n");
	assert_whole(block_in(blocks, "signal"), "\nin_nap\non_napping_signal\n");
	assert_whole(block_in(blocks, "signal"), "\nblocks\nmain\n");
	assert_whole(block_in(blocks, "hole"), "\nin_nap\nunder_a_hole\nhollow_thread\n");
	assert_cut_after(block_in(blocks, "too-deep"), "\ndescend\ndescend");
	assert_true(nr_in_kernel > 0);
	assert_true(nr_wrong_samples * 20 <= nr_samples);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(every_instruction_leads_to_the_entry_point),
		TEST(blocks_and_samples_in_probes_lead_to_the_entry_point),
	};

	return RUN_TESTS(tests);
}
