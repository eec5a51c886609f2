// SPDX-License-Identifier: BSD-2-Clause
/*
 * steady THREADS: until its input closes, each thread counts 1, 2, 3... in the counter "sequence",
 * traced or not, inside buffered and counted spans. At each step it says whether it is being
 * traced.
 */
#include <tracer/probe.h>

#include "target.h"

#define TICKS_PER_ROUND 200

static bool stop;

static void *count_up(void *unused)
{
	long sequence = 0;

	while (!__atomic_load_n(&stop, __ATOMIC_RELAXED)) {
		TRACER_PARENT_SCOPE("round");

		for (int i = 0; i < TICKS_PER_ROUND; i++) {
			TRACER_SCOPE("tick");

			sequence++;
			TRACER_COUNTER("sequence", sequence);
		}
		usleep(getenv("TEST_GUEST") ? 20000 : 500);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	unsigned long nr_threads;
	pthread_t threads[64];

	must(argc == 2);
	nr_threads = number(argv[1]);
	must(nr_threads <= 64);
	for (unsigned long i = 0; i < nr_threads; i++)
		threads[i] = thread_start(count_up, NULL);
	for (bool more = ready(); more; more = done())
		say("active %d", tracer_active());
	__atomic_store_n(&stop, true, __ATOMIC_RELAXED);
	for (unsigned long i = 0; i < nr_threads; i++)
		thread_join(threads[i]);
	return 0;
}
