// SPDX-License-Identifier: BSD-2-Clause
/* Scenarios in which a signal handler with probes interrupts a probe. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>

#include <tracer/probe.h>

#include "target.h"

static char *page;

static void unprotect(int signo)
{
	TRACER_SCOPE("handler", TRACER_I64("signal", signo));

	must(!mprotect(page, 1, PROT_READ));
}

/* The probe faults as it copies its string, so the handler is sure to run in the middle of it. */
static void inside(char **args)
{
	page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	must(page != MAP_FAILED);
	memcpy(page, "guarded", 8);
	must(!mprotect(page, 1, PROT_NONE));
	signal(SIGSEGV, unprotect);
	ready();
	TRACER_MARK("before");
	TRACER_EVENT("interrupted", TRACER_STR("text", page));
	TRACER_MARK("after");
}

static volatile sig_atomic_t nr_signals;

static void count_signal(int signo)
{
	TRACER_SCOPE("handler");

	nr_signals++;
}

/* So that what a step writes has a limit, however late the signals are. */
#define MOST_SPANS_PER_SIGNAL 4000

/*
 * storm COUNT: at each step, runs spans until COUNT timer signals have come. In the end it says how
 * many spans it ran.
 */
static void storm(char **args)
{
	unsigned long spans = 0;

	signal(SIGALRM, count_signal);
	ready();
	do {
		for (unsigned long left = number(args[0]); left; left--) {
			struct itimerval soon = { .it_value.tv_usec = 30 };
			int seen = nr_signals;

			must(!setitimer(ITIMER_REAL, &soon, NULL));
			for (int i = 0; i < MOST_SPANS_PER_SIGNAL && (!i || nr_signals == seen);
			     i++) {
				TRACER_SCOPE("work");

				spans++;
			}
			while (nr_signals == seen)
				continue;
		}
	} while (done());
	say("spans %lu", spans);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "inside", inside },
		{ "storm", storm },
		{ 0 },
	};

	return run_scenario(argv, scenarios);
}
