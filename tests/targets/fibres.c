// SPDX-License-Identifier: BSD-2-Clause
/* Spans that do not nest, and healthy programs whose stack pointers look as if they did not. */
#include <alloca.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <tracer/probe.h>

#include "targets/target.h"
#include "targets/usdt.h"

/* gcc warns of each variable that is set before a setjmp(), though none changes after it. */
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wclobbered"
#endif

#define NOINLINE __attribute__((noinline))
#define STACK_BYTES (128 * 1024UL)
#define ID(id) TRACER_I64("id", id)

static ucontext_t scheduler, fibres[2];
static char static_stacks[2][STACK_BYTES];
static char (*stacks)[STACK_BYTES] = static_stacks;
static bool first_is_higher;
static jmp_buf failure;

static void yield(int id)
{
	must(!swapcontext(&fibres[id], &scheduler));
}

static void *resume(void *id)
{
	must(!swapcontext(&scheduler, &fibres[(uintptr_t)id]));
	return NULL;
}

/* @turns names the fibre for each: '0' and '1', or 'a' and 'b' for the same on a new thread. */
static void run(void (*body)(int id), const char *turns)
{
	for (int id = 0; id < 2; id++) {
		must(!getcontext(&fibres[id]));
		fibres[id].uc_stack =
			(stack_t){ .ss_sp = stacks[id ^ first_is_higher], .ss_size = STACK_BYTES };
		makecontext(&fibres[id], (void (*)(void))body, 1, id);
	}
	for (; *turns; turns++)
		if (*turns >= 'a')
			thread_join(thread_start(resume, (void *)(uintptr_t)(*turns - 'a')));
		else
			resume((void *)(uintptr_t)(*turns - '0'));
}

static NOINLINE void step(int id)
{
	TRACER_SCOPE("step", ID(id));
}

/* Each of these takes one turn to begin a span, and one to end it. */
static void scoped(int id)
{
	for (;; yield(id)) {
		TRACER_PARENT_SCOPE("request", ID(id));

		yield(id);
		TRACER_ANNOTATE(TRACER_I64("late", id));
		step(id);
	}
}

static void bare(int id)
{
	for (;; yield(id)) {
		TRACER_SCOPE("request");

		yield(id);
	}
}

static void paired(int id)
{
	for (;; yield(id)) {
		TRACER_BEGIN("request", ID(id));
		yield(id);
		TRACER_END("request", TRACER_I64("end", id));
	}
}

static void foreign(int id)
{
	for (;; yield(id)) {
		USDT1("request__start", id);
		yield(id);
		USDT1("request__done", id);
	}
}

/* fibres BODY static|reversed|local TURNS */
static void with_fibres(char **args)
{
	char local_stacks[2][STACK_BYTES];

	first_is_higher = strcmp(args[1], "static") != 0;
	if (!strcmp(args[1], "local"))
		stacks = local_stacks;
	ready();
	run(!strcmp(args[0], "scoped")	 ? scoped
	    : !strcmp(args[0], "bare")	 ? bare
	    : !strcmp(args[0], "paired") ? paired
					 : foreign,
	    args[2]);
	stacks = static_stacks;
}

/* The innermost fails, and depth 2 catches that. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static NOINLINE void descend(int depth)
{
	TRACER_PARENT_SCOPE("level", ID(depth));

	if (!depth)
		longjmp(failure, 1);
	if (depth != 2)
		descend(depth - 1);
	else if (!setjmp(failure))
		descend(depth - 1);
}

static NOINLINE void fail(int id)
{
	TRACER_SCOPE("failed", ID(id));

	longjmp(failure, 1);
}

static void jumps(char **args)
{
	ready();
	descend(3);
	TRACER_SCOPE("outer");

	for (volatile int id = 0; id < 2; id++)
		if (!setjmp(failure))
			fail(id);
	TRACER_ANNOTATE(TRACER_I64("late", 1));
	step(2);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static NOINLINE void recurse(int depth, size_t bytes)
{
	TRACER_SCOPE("level");
	volatile char *room;

	USDT("level__start");
	room = alloca(bytes);
	room[0] = 0;
	if (depth > 1)
		recurse(depth - 1, bytes);
	else
		must(!raise(SIGUSR1));
	TRACER_ANNOTATE(TRACER_I64("depth", depth));
	USDT("level__done");
}

static void on_signal(int signo)
{
	TRACER_SCOPE("handler");

	TRACER_BEGIN("inside");
	TRACER_END("inside");
}

static NOINLINE void recurse_with_handler_on(void *stack)
{
	const struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_ONSTACK };
	const stack_t none = { .ss_flags = SS_DISABLE };

	must(!sigaction(SIGUSR1, &action, NULL));
	must(!stack || !sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = STACK_BYTES }, NULL));
	recurse(2, 16);
	recurse(2, 512 * 1024UL);
	must(!sigaltstack(&none, NULL));
}

static void *healthy_thread(void *mapped)
{
	char local[STACK_BYTES];

	recurse_with_handler_on(NULL);
	recurse_with_handler_on(static_stacks);
	recurse_with_handler_on(mapped);
	recurse_with_handler_on(local);
	return NULL;
}

/* It makes 16 pairs of levels, each with a handler inside. */
static void healthy(char **args)
{
	void *mapped =
		mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	must(mapped != MAP_FAILED);
	ready();
	healthy_thread(mapped);
	thread_join(thread_start(healthy_thread, mapped));
}

/* deep DEPTH */
static void deep(char **args)
{
	signal(SIGUSR1, SIG_IGN);
	ready();
	recurse((int)number(args[0]), 16);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "fibres", with_fibres },
		{ "jumps", jumps },
		{ "healthy", healthy },
		{ "deep", deep },
		{ 0 },
	};

	return run_scenario(argv, scenarios);
}
