// SPDX-License-Identifier: BSD-2-Clause
/*
 * sandbox COUNT: two threads run COUNT rounds of probes under a filter that kills at any new call.
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <tracer/probe.h>

#include "target.h"

#define ALLOW(call)                                      \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), \
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

static unsigned long count;
static int wake[2];

static void enter_sandbox(void)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		ALLOW(SYS_read),
		ALLOW(SYS_write),
		ALLOW(SYS_exit_group),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	};
	struct sock_fprog program = { sizeof(filter) / sizeof(filter[0]), filter };

	must(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	must(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
}

static void rounds(void)
{
	for (unsigned long i = 0; i < count; i++) {
		uint64_t flow = TRACER_FLOW_BEGIN("flow");
		TRACER_SCOPE("buffered", TRACER_STR("text", "some text"));

		TRACER_ALLOC("heap", i);
		TRACER_FLOW_END("flow", flow);
	}
	TRACER_PARENT_SCOPE("counted");
	TRACER_ALLOC_FLUSH("heap");
}

static void *second_thread(void *unused)
{
	char byte;

	enter_sandbox();
	must(write(STDOUT_FILENO, "ready\n", 6) == 6);
	must(read(wake[0], &byte, 1) == 1);
	rounds();
	_exit(0);
}

int main(int argc, char **argv)
{
	int never[2];
	char byte;

	must(argc == 2 && !pipe(wake) && !pipe(never) && !tracer_reserve(2));
	count = number(argv[1]);
	thread_start(second_thread, NULL);
	enter_sandbox();
	await();
	rounds();
	must(write(wake[1], "", 1) == 1);
	return (int)read(never[0], &byte, 1);
}
