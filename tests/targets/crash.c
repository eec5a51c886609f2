// SPDX-License-Identifier: BSD-2-Clause
/*
 * Scenarios that count to 50 in the counter "last-words" and end at once, with no chance to clean
 * up. That is too few events to fill a thread buffer.
 */
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <tracer/probe.h>

#include "target.h"

static void last_words(void)
{
	for (int i = 1; i <= 50; i++)
		TRACER_COUNTER("last-words", i);
}

static void by_segv(char **args)
{
	volatile char *nowhere = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	must(!setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 }));
	signal(SIGSEGV, SIG_DFL);
	ready();
	last_words();
	*nowhere = 1;
}

static void by_kill(char **args)
{
	pid_t self = getpid();

	ready();
	last_words();
	kill(self, SIGKILL);
}

static void by_exit(char **args)
{
	ready();
	last_words();
	_exit(7);
}

static void *speak_then_spin(void *spoken)
{
	last_words();
	for (;;)
		__atomic_store_n((bool *)spoken, true, __ATOMIC_RELEASE);
	return NULL;
}

static void by_another_thread(char **args)
{
	static bool spoken;

	ready();
	thread_start(speak_then_spin, &spoken);
	while (!__atomic_load_n(&spoken, __ATOMIC_ACQUIRE))
		sched_yield();
	_exit(7);
}

static void by_exec(char **args)
{
	ready();
	last_words();
	execl("/bin/true", "true", NULL);
	_exit(1);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "segv", by_segv }, { "kill", by_kill },
		{ "exit", by_exit }, { "another-thread", by_another_thread },
		{ "exec", by_exec }, { 0 },
	};

	return run_scenario(argv, scenarios);
}
