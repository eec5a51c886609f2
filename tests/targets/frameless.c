// SPDX-License-Identifier: BSD-2-Clause
/*
 * usage: frameless steps | blocks | probes
 *
 * The last goes on from its blocks to fire probes until its next step.
 *
 * Built as distributions build their servers: without frame pointers, and with lazy binding.
 */
#include <poll.h>
#include <signal.h>
#include <sys/ptrace.h>

#include <tracer/probe.h>

#include "targets/target.h"

#define BLOCK_MS 30
#define NOINLINE __attribute__((noinline, used))
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static volatile int one = 1;

static int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

/* gcc finds this one's frame through another register, and then through a word in memory. */
static NOINLINE void realigned(void (*fn)(void))
{
	_Alignas(64) char aligned[64];
	char *variable = __builtin_alloca(64 * (size_t)one);

	KEEP(aligned);
	KEEP(variable);
	fn();
}

static NOINLINE void call_libraries(void)
{
	int numbers[] = { 3, 1, 2 };
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	qsort(numbers, 3, sizeof(*numbers), compare);
}

static NOINLINE void on_stepped_signal(int number)
{
	realigned(call_libraries);
}

/* Its parent steps it from the first stop to the second. */
static NOINLINE void stepped(void)
{
	/* Binding a function takes most of the steps, so only clock_gettime() is left to it. */
	qsort((int[]){ 0 }, (size_t)one, sizeof(int), compare);
	signal(SIGUSR1, on_stepped_signal);
	must(!ptrace(PTRACE_TRACEME, 0, NULL, NULL));
	raise(SIGSTOP);
	raise(SIGUSR1);
	raise(SIGSTOP);
}

static inline __attribute__((always_inline)) void nap(void)
{
	poll(NULL, 0, BLOCK_MS); /* the line of the nap */
}

static NOINLINE void in_nap(void)
{
	nap(); /* the line of its call */
}

static NOINLINE void on_napping_signal(int number)
{
	in_nap();
}

/* Each level takes over a page. */
static NOINLINE void descend(int levels)
{
	char buffer[5000];

	memset(buffer, levels, sizeof(buffer));
	KEEP(buffer);
	if (levels > 1)
		descend(levels - 1);
	else
		in_nap();
}

/* Most of this has never been touched, so the kernel cannot copy it. */
static NOINLINE void under_a_hole(void)
{
	char buffer[49152];

	KEEP(buffer);
	in_nap();
}

static void *hollow_thread(void *arg)
{
	TRACER_SCOPE("hole");
	under_a_hole();
	return arg;
}

static NOINLINE void blocks(void)
{
	TRACER_BEGIN("deep");
	descend(8 * one);
	TRACER_END("deep");
	TRACER_BEGIN("too-deep");
	descend(40 * one);
	TRACER_END("too-deep");
	TRACER_BEGIN("realigned");
	realigned(in_nap);
	TRACER_END("realigned");
	signal(SIGUSR1, on_napping_signal);
	TRACER_BEGIN("signal");
	raise(SIGUSR1);
	TRACER_END("signal");
	thread_join(thread_start(hollow_thread, NULL));
}

static NOINLINE void in_probes(void)
{
	for (int i = 0; i < 100; i++) {
		TRACER_SCOPE("probes");
	}
}

static NOINLINE void until_told(void (*fn)(void))
{
	while (!poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, 0))
		fn();
}

int main(int argc, char **argv)
{
	must(argc == 2);
	if (!strcmp(argv[1], "steps")) {
		stepped();
		return 0;
	}
	ready();
	blocks();
	if (!strcmp(argv[1], "probes"))
		until_told(in_probes);
	say("done");
	return 0;
}
