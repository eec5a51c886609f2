// SPDX-License-Identifier: BSD-2-Clause
/*
 * Does as each line of its input says, and then says "done":
 *
 *	fast N	N "request" spans, a thousand a millisecond at most
 *	slow MS	a "stall" span that sleeps
 *	hang	begins a "stall" span that never ends
 *	crash	a mark, and SIGABRT
 */
#include <signal.h>
#include <sys/resource.h>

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

int main(void)
{
	char line[64];

	must(!setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 }));
	say("ready");
	while (fgets(line, sizeof(line), stdin)) {
		if (!strncmp(line, "fast ", 5))
			serve(number(line + 5));
		if (!strncmp(line, "slow ", 5))
			stall(number(line + 5));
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
