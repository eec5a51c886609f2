// SPDX-License-Identifier: BSD-2-Clause
/* Scenarios in which threads begin, end, wait and spin. */
#include <fcntl.h>
#include <sched.h>

#include <tracer/probe.h>

#include "target.h"

static void *named_worker(void *flow)
{
	must(!pthread_setname_np(pthread_self(), "worker-7"));
	say("worker %d", gettid());
	TRACER_FLOW_END("handed", *(uint64_t *)flow);
	return NULL;
}

static void named(char **args)
{
	uint64_t flow;

	ready();
	flow = TRACER_FLOW_BEGIN("handed");
	thread_join(thread_start(named_worker, &flow));
	done();
}

static void *one_job(void *unused)
{
	TRACER_PARENT_SCOPE("job");
	TRACER_SCOPE("step");

	return NULL;
}

/* brief COUNT: COUNT times ten threads, each with one job. */
static void brief(char **args)
{
	ready();
	for (unsigned long round = number(args[0]); round; round--) {
		pthread_t threads[10];

		for (int i = 0; i < 10; i++)
			threads[i] = thread_start(one_job, NULL);
		for (int i = 0; i < 10; i++)
			thread_join(threads[i]);
	}
}

static pthread_t first_thread;

static void *outlive_first(void *say_ready)
{
	thread_join(first_thread);
	if (say_ready)
		ready();
	else
		done();
	for (int i = 0; i < 100; i++)
		one_job(NULL);
	thread_join(thread_start(one_job, NULL));
	exit(0);
}

/* orphans before|after: the first thread exits before or after the attach; 101 jobs follow. */
static void orphans(char **args)
{
	bool before = !strcmp(args[0], "before");

	first_thread = pthread_self();
	if (!before)
		ready();
	thread_start(outlive_first, before ? &first_thread : NULL);
	pthread_exit(NULL);
}

/* The attach finds two spans open. */
static void already_open(char **args)
{
	TRACER_BEGIN("early");
	{
		TRACER_PARENT_SCOPE("early-scope");

		ready();
		one_job(NULL);
	}
	TRACER_END("early");
	one_job(NULL);
}

/* At each step, a mark with the step's number inside a span that stays open while it waits. */
static void quiet(char **args)
{
	int step = 0;

	for (bool more = ready(); more;) {
		TRACER_SCOPE("waiting");

		step++;
		TRACER_COUNTER("step", step);
		more = done();
	}
}

static bool stop_spinning;

/* From its last mark on, it neither enters the kernel nor passes a probe. */
static void *spinner(void *spinning)
{
	for (int i = 0; i < 10; i++)
		TRACER_MARK("before-spin");
	__atomic_store_n((bool *)spinning, true, __ATOMIC_RELEASE);
	while (!__atomic_load_n(&stop_spinning, __ATOMIC_RELAXED))
		;
	return NULL;
}

static void spins(char **args)
{
	bool spinning = false;
	pthread_t thread;

	ready();
	thread = thread_start(spinner, &spinning);
	while (!__atomic_load_n(&spinning, __ATOMIC_ACQUIRE))
		sched_yield();
	done();
	__atomic_store_n(&stop_spinning, true, __ATOMIC_RELAXED);
	thread_join(thread);
}

/* Five spans that each sleep for 10 ms. */
static void naps(char **args)
{
	ready();
	for (int i = 0; i < 5; i++) {
		TRACER_PARENT_SCOPE("nap");

		usleep(10000);
	}
}

#define CROWD 32
#define STACK_BYTES (256 * 1024)

static pthread_barrier_t barrier;

static unsigned long mapped_pages(void)
{
	int fd = open("/proc/self/statm", O_RDONLY);
	char text[128] = "";

	must(read(fd, text, sizeof(text) - 1) > 0);
	close(fd);
	return number(text);
}

static void *job_then_wait(void *unused)
{
	one_job(NULL);
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	return NULL;
}

/* At each step, says how many pages a crowd of threads adds while it lives, and leaves behind. */
static void memory(char **args)
{
	static char stacks[CROWD][STACK_BYTES] __attribute__((aligned(4096)));

	pthread_barrier_init(&barrier, NULL, CROWD + 1);
	ready();
	do {
		unsigned long before = mapped_pages();
		pthread_t threads[CROWD];
		pthread_attr_t attr;

		pthread_attr_init(&attr);
		for (int i = 0; i < CROWD; i++) {
			must(!pthread_attr_setstack(&attr, stacks[i], STACK_BYTES));
			must(!pthread_create(&threads[i], &attr, job_then_wait, NULL));
		}
		pthread_barrier_wait(&barrier);
		say("added %lu", mapped_pages() - before);
		pthread_barrier_wait(&barrier);
		for (int i = 0; i < CROWD; i++)
			thread_join(threads[i]);
		say("left %lu", mapped_pages() - before);
	} while (done());
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "named", named },
		{ "brief", brief },
		{ "orphans", orphans },
		{ "already-open", already_open },
		{ "quiet", quiet },
		{ "spins", spins },
		{ "naps", naps },
		{ "memory", memory },
		{ 0 },
	};

	return run_scenario(argv, scenarios);
}
