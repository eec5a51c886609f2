// SPDX-License-Identifier: BSD-2-Clause
/*
 * A server for `tracer watch`, whose requests come as lines on standard input. After each line it
 * says how many it has served in all, and how many of those while it was traced.
 *
 *	fast COUNT		requests that do next to nothing
 *	slow COUNT MS		requests that sleep in wait_for_backend()
 *	hang			a request that lasts until the next line
 *	named COUNT PREFIX	spans called PREFIX0, PREFIX1...
 */
#include <tracer/probe.h>

#include "target.h"

static unsigned long nr_served, nr_traced;

static __attribute__((noinline)) void wait_for_backend(int ms)
{
	TRACER_SCOPE("backend");

	if (ms < 0) {
		say("hanging");
		await();
	} else if (ms) {
		poll(NULL, 0, ms);
	}
}

static void serve(const char *op, unsigned long count, int ms)
{
	for (; count--; nr_served++) {
		TRACER_PARENT_SCOPE("request", TRACER_STR("op", op));

		nr_traced += tracer_active();
		wait_for_backend(ms);
	}
}

static void make_names(unsigned long count, const char *prefix)
{
	char name[64];

	for (unsigned long i = 0; i < count; i++) {
		snprintf(name, sizeof(name), "%s%lu", prefix, i);
		TRACER_SCOPE_NAMED(name, strlen(name));
	}
}

int main(void)
{
	char line[128], *rest;

	setvbuf(stdin, NULL, _IONBF, 0);
	say("ready");
	while ((rest = fgets(line, sizeof(line), stdin))) {
		const char *op = strsep(&rest, " \n");
		unsigned long count = number(strsep(&rest, " \n") ?: "");
		const char *detail = strsep(&rest, " \n") ?: "";

		if (!strcmp(op, "named"))
			make_names(count, detail);
		else if (!strcmp(op, "hang"))
			serve(op, 1, -1);
		else
			serve(op, count, (int)number(detail));
		say("served %lu traced %lu", nr_served, nr_traced);
	}
	return 0;
}
