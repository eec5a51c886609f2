// SPDX-License-Identifier: BSD-2-Clause
/*
 * usage: crowd SCENARIO TASKS COUNT
 *
 * Busy tasks on one CPU, which a thread with a higher priority takes from them again and again, so
 * that they are preempted anywhere, in the midst of a BPF program too.
 *
 * probes	TASKS threads each run COUNT "request"s, with an "inner" span and a foreign "job"
 * exits	TASKS threads each start COUNT threads, which run one "request" and end
 * forks	TASKS threads each fork COUNT children, which run one "request"; every other one
 *		then executes this program again, and the rest exit
 */
#include <sched.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>

#include <tracer/probe.h>

#include "targets/target.h"
#include "targets/usdt.h"

#define MAX_TASKS 64

static unsigned long count;
static atomic_bool over;

/* It sleeps for a few times as long as waking takes, to leave the rest time on any machine. */
static void *preempt(void *arg)
{
	uint64_t waking_ns = 0;

	prctl(PR_SET_TIMERSLACK, 1);
	must(!sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }));
	for (unsigned long i = 0; !over; i++) {
		long pause_ns = 20000 + (long)(i * 7919 % 20000 + 2 * waking_ns);
		struct timespec spent;

		nanosleep(&(struct timespec){ .tv_nsec = pause_ns % 5000000 }, NULL);
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &spent);
		waking_ns = (spent.tv_sec * 1000000000ULL + spent.tv_nsec) / (i + 1);
	}
	return arg;
}

static void *request(void *arg)
{
	TRACER_PARENT_SCOPE("request");
	TRACER_SCOPE("inner");

	return arg;
}

static void *fire_probes(void *arg)
{
	for (unsigned long i = 0; i < count; i++) {
		request(NULL);
		USDT1("job__start", gettid());
		USDT("job__done");
	}
	return arg;
}

static void *start_threads(void *arg)
{
	for (unsigned long i = 0; i < count; i++)
		thread_join(thread_start(request, NULL));
	return arg;
}

static void *start_children(void *arg)
{
	for (unsigned long i = 0; i < count; i++) {
		pid_t child = fork();
		int status;

		if (!child) {
			request(NULL);
			if (i % 2)
				execl("/proc/self/exe", "crowd", NULL);
			_exit((int)(i % 2));
		}
		must(waitpid(child, &status, 0) == child && !status);
	}
	return arg;
}

static void crowd(char **args, void *(*run)(void *))
{
	unsigned long nr_tasks = number(args[0]);
	pthread_t tasks[MAX_TASKS], preempter;
	cpu_set_t cpus;

	count = number(args[1]);
	must(nr_tasks <= MAX_TASKS);
	ready();
	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	must(!sched_setaffinity(0, sizeof(cpus), &cpus));
	preempter = thread_start(preempt, NULL);
	for (unsigned long i = 0; i < nr_tasks; i++)
		tasks[i] = thread_start(run, NULL);
	for (unsigned long i = 0; i < nr_tasks; i++)
		thread_join(tasks[i]);
	over = true;
	thread_join(preempter);
	say("done");
}

static void probes(char **args)
{
	crowd(args, fire_probes);
}

static void exits(char **args)
{
	crowd(args, start_threads);
}

static void forks(char **args)
{
	crowd(args, start_children);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "probes", probes },
		{ "exits", exits },
		{ "forks", forks },
		{ 0 },
	};

	/* In exit(), LeakSanitizer would start a task of its own, and the tests count tasks. */
	_exit(argc > 1 ? run_scenario(argv, scenarios) : 0);
}
