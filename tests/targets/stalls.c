// SPDX-License-Identifier: BSD-2-Clause
/*
 * Does as each line of its input says, and then says "done":
 *
 *	fast N	N "request" spans, a thousand a millisecond at most
 *	slow MS	a "stall" span that sleeps
 *	traced TEXT	one that sleeps for 10 ms, with TEXT as its traceparent
 *	lock MS	one that waits on a futex
 *	hang	begins a "stall" span that never ends
 *	crash	a mark, and SIGABRT
 */
#include <semaphore.h>
#include <signal.h>
#include <sys/resource.h>
#include <time.h>

#include <tracer/probe.h>

#include "target.h"

static void serve(unsigned long count)
{
	for (unsigned long i = 0; i < count; i++) {
		TRACER_SCOPE("request", TRACER_U64("id", i));

		if (!(i % 1000))
			usleep(1000);
	}
}

static void stall(unsigned long ms)
{
	TRACER_PARENT_SCOPE("stall");
	TRACER_SCOPE("sleep");

	usleep(ms * 1000);
}

static void stall_in_trace(const char *traceparent)
{
	TRACER_PARENT_SCOPE("stall", TRACER_STR("traceparent", traceparent));
	TRACER_SCOPE("sleep");

	usleep(10000);
}

static void stall_on_futex(unsigned long ms)
{
	TRACER_PARENT_SCOPE("stall");
	struct timespec until;
	sem_t never;

	clock_gettime(CLOCK_MONOTONIC, &until);
	until.tv_nsec += (long)ms * 1000000;
	until.tv_sec += until.tv_nsec / 1000000000;
	until.tv_nsec %= 1000000000;
	must(!sem_init(&never, 0, 0) && sem_clockwait(&never, CLOCK_MONOTONIC, &until));
}

int main(void)
{
	char line[128];

	must(!setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 }));
	say("ready");
	while (fgets(line, sizeof(line), stdin)) {
		if (!strncmp(line, "fast ", 5))
			serve(number(line + 5));
		if (!strncmp(line, "slow ", 5))
			stall(number(line + 5));
		if (!strncmp(line, "traced ", 7))
			stall_in_trace(strtok(line + 7, "\n"));
		if (!strncmp(line, "lock ", 5))
			stall_on_futex(number(line + 5));
		if (!strcmp(line, "hang\n"))
			TRACER_BEGIN("stall");
		if (!strcmp(line, "crash\n")) {
			TRACER_MARK("last-words");
			raise(SIGABRT);
		}
		say("done");
	}
	return 0;
}
