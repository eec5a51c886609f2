// SPDX-License-Identifier: BSD-2-Clause
/*
 * steady THREADS [ROUNDS]: until its input closes, each thread counts 1, 2, 3... in the counter
 * "sequence", traced or not, inside buffered and counted spans. At each step it says whether it is
 * being traced.
 *
 * With ROUNDS, a thread runs only that many traced rounds from the start or the latest SIGUSR1, and
 * then rests while it is traced. A round takes at most 24 KiB of a ring.
 */
#include <signal.h>
#include <stdatomic.h>

#include <tracer/probe.h>

#include "target.h"

#define TICKS_PER_ROUND 200
#define MAX_THREADS 64

static bool stop;
static unsigned long most_rounds;
static atomic_ulong traced_rounds[MAX_THREADS];

static void allow_more(int signo)
{
	for (int i = 0; i < MAX_THREADS; i++)
		traced_rounds[i] = 0;
}

static void keep_pace(atomic_ulong *rounds)
{
	while (most_rounds && tracer_active() && ++*rounds > most_rounds &&
	       !__atomic_load_n(&stop, __ATOMIC_RELAXED))
		usleep(20000);
}

static void *count_up(void *rounds)
{
	long sequence = 0;

	for (; !__atomic_load_n(&stop, __ATOMIC_RELAXED); keep_pace(rounds)) {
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
	pthread_t threads[MAX_THREADS];

	must(argc == 2 || argc == 3);
	nr_threads = number(argv[1]);
	most_rounds = argc == 3 ? number(argv[2]) : 0;
	must(nr_threads <= MAX_THREADS);
	signal(SIGUSR1, allow_more);
	for (unsigned long i = 0; i < nr_threads; i++)
		threads[i] = thread_start(count_up, &traced_rounds[i]);
	for (bool more = ready(); more; more = done())
		say("active %d", tracer_active());
	__atomic_store_n(&stop, true, __ATOMIC_RELAXED);
	for (unsigned long i = 0; i < nr_threads; i++)
		thread_join(threads[i]);
	return 0;
}
