// SPDX-License-Identifier: BSD-2-Clause
/*
 * spans THREADS COUNT: at each step, new threads each run one "batch" of COUNT "outer" spans with
 * an "inner" in each. It then says whether it is being traced.
 */
#include <tracer/probe.h>

#include "target.h"

static void *batch(void *count)
{
	TRACER_PARENT_SCOPE("batch");

	for (unsigned long i = *(unsigned long *)count; i; i--) {
		TRACER_SCOPE("outer");
		TRACER_SCOPE("inner");
	}
	return NULL;
}

int main(int argc, char **argv)
{
	unsigned long nr_threads, count;
	pthread_t threads[64];

	must(argc == 3);
	nr_threads = number(argv[1]);
	count = number(argv[2]);
	must(nr_threads <= 64);
	ready();
	do {
		for (unsigned long i = 0; i < nr_threads; i++)
			threads[i] = thread_start(batch, &count);
		for (unsigned long i = 0; i < nr_threads; i++)
			thread_join(threads[i]);
		say("active %d", tracer_active());
	} while (done());
	return 0;
}
