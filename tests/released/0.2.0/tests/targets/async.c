// SPDX-License-Identifier: BSD-2-Clause
/* Async spans whose runs, fields and page faults are known. */
#include <sys/mman.h>
#include <sys/wait.h>

#include <tracer/probe.h>

#include "target.h"

#define NR_SPANS 3

static uint64_t ids[NR_SPANS];

/* A look at the shadow of a page would be a fault too. */
__attribute__((no_sanitize("address"))) static void touch(size_t pages)
{
	size_t page_bytes = (size_t)getpagesize();
	volatile char *memory = mmap(NULL, (pages + 1) * page_bytes, PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	must(memory != MAP_FAILED);
	/* It fails where there are no huge pages. */
	madvise((void *)memory, pages * page_bytes, MADV_NOHUGEPAGE);
	for (size_t i = 0; i < pages; i++)
		memory[i * page_bytes] = 1;
}

static void *finish_all(void *unused)
{
	for (size_t i = NR_SPANS; i--;) {
		TRACER_ASYNC_RUN(ids[i]);

		touch(100 * (i + 1));
		TRACER_ASYNC_END("request", ids[i], TRACER_I64("status", 200 + i));
	}
	return unused;
}

/* Span i takes 200 × (i + 1) page faults in its two runs, and many more come between those. */
static void overlap(char **args)
{
	ready();
	for (size_t i = 0; i < NR_SPANS; i++)
		ids[i] = TRACER_ASYNC_BEGIN("request", TRACER_U64("number", i),
					    TRACER_STR("user", "ada"));
	for (size_t i = 0; i < NR_SPANS; i++) {
		TRACER_ASYNC_READY(ids[i]);
		touch(200);
		TRACER_ASYNC_RUN(ids[i]);
		TRACER_ANNOTATE(TRACER_U64("rows", 10 * i));
		TRACER_SCOPE("parse");
		touch(100 * (i + 1));
	}
	thread_join(thread_start(finish_all, NULL));
}

static void paused(char **args)
{
	uint64_t before = TRACER_ASYNC_BEGIN("before"), during;

	tracer_pause();
	during = TRACER_ASYNC_BEGIN("during");
	must(before && !during);
	TRACER_BEGIN("hidden");
	{
		TRACER_ASYNC_RUN(before);
		TRACER_ASYNC_RUN(during);
	}
	TRACER_ASYNC_END("before", before, TRACER_U64("late", 1));
	tracer_resume();
	TRACER_ASYNC_END("during", during);
}

static void *begin_many(void *count)
{
	for (size_t i = 0; i < *(size_t *)count; i++)
		(void)TRACER_ASYNC_BEGIN("open");
	return NULL;
}

/* Leaves 5 × args[0] spans open, from four threads of two processes. */
static void many(char **args)
{
	size_t count = number(args[0]);
	pid_t child;

	begin_many(&count);
	thread_join(thread_start(begin_many, &count));
	thread_join(thread_start(begin_many, &count));
	child = fork();
	begin_many(&count);
	must(!child || waitpid(child, NULL, 0) == child);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "overlap", overlap }, { "paused", paused }, { "many", many }, { 0 }
	};

	return run_scenario(argv, scenarios);
}
