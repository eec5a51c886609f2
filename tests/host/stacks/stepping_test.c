// SPDX-License-Identifier: BSD-2-Clause
/* Unwinding from each instruction of a program, through a signal handler, the PLT and the vDSO. */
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

static const char *unwind_stopped(struct stepper *stepper)
{
	uint64_t words[sizeof(struct user_regs_struct) / 8];
	struct iovec registers = { words, sizeof(words) };

	assert_int_equal(ptrace(PTRACE_GETREGSET, stepper->thread.tid, NT_PRSTATUS, &registers), 0);
	stepper->thread.registers = registers_from_kernel(words);
	unwind(&stepper->unwinder, &stepper->thread, &stepper->stack);
	return stack_text(call_stack_finish(&stepper->stack));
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

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(every_instruction_leads_to_the_entry_point),
	};

	return RUN_TESTS(tests);
}
