// SPDX-License-Identifier: BSD-2-Clause
/*
 * A program with probes. It runs untraced, under `sudo tracer -- ./probes`, or recording itself:
 *
 *	cc probes.c $(pkg-config --cflags --libs tracer-probe) -o probes
 *	TRACER_OUTPUT=probes.trace ./probes && tracer report probes.trace
 */
#include <stdio.h>

#include <tracer/probe.h>

static unsigned int collatz_steps(uint64_t n)
{
	TRACER_SCOPE("collatz", TRACER_U64("start", n));
	unsigned int steps = 0;

	for (; n != 1; steps++)
		n = n % 2 ? 3 * n + 1 : n / 2;
	TRACER_ANNOTATE(TRACER_U64("steps", steps));
	return steps;
}

int main(void)
{
	TRACER_PARENT_SCOPE("search");
	unsigned int longest = 0;

	for (uint64_t n = 1; n <= 1000; n++) {
		unsigned int steps = collatz_steps(n);

		if (steps > longest) {
			longest = steps;
			TRACER_COUNTER("longest", longest);
		}
	}
	printf("the longest chain has %u steps\n", longest);
	return 0;
}
