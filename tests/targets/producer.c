// SPDX-License-Identifier: BSD-2-Clause
/*
 * Scenarios for the producer's promises about what an event holds, and what a probe leaves alone.
 */
#include <setjmp.h>
#include <sys/resource.h>

#include <tracer/probe.h>

#include "target.h"

static void payloads(char **args)
{
	static char text[100000];

	for (size_t i = 0; i < sizeof(text) - 1; i++)
		text[i] = (char)('a' + i % 26);
	ready();
	TRACER_EVENT("whole", TRACER_STRN("text", text, 1024));
	TRACER_EVENT("long-string", TRACER_STR("text", text), TRACER_I64("after", 7));
	TRACER_EVENT("long-bytes", TRACER_BYTES("text", text, sizeof(text)));
	{
		TRACER_SCOPE("long-span", TRACER_STR("text", text));
	}
	TRACER_MARK("last");
}

static void pauses(char **args)
{
	ready();
	must(tracer_active());
	{
		TRACER_SCOPE("across");

		tracer_pause();
		must(!tracer_active());
		TRACER_MARK("hidden");
		{
			TRACER_PARENT_SCOPE("hidden");
		}
	}
	tracer_resume();
	must(tracer_active());
	TRACER_MARK("shown");
}

static void starts_paused(char **args)
{
	ready();
	TRACER_MARK("hidden");
	tracer_resume();
	TRACER_MARK("shown");
}

static void jumps(char **args)
{
	static jmp_buf out;

	ready();
	TRACER_BEGIN("outer");
	if (!setjmp(out)) {
		TRACER_BEGIN("left");
		longjmp(out, 1);
	}
	TRACER_END("outer");
}

static void *allocate(void *rounds)
{
	static const size_t sizes[] = { 0, 9, 10, 19, 99, 100, 127, 128, 255, 1 << 20 };

	for (unsigned long round = 0; round < *(unsigned long *)rounds; round++) {
		for (size_t i = 0; i < sizeof(sizes) / sizeof(sizes[0]); i++)
			TRACER_ALLOC("heap", sizes[i]);
		TRACER_ALLOC("other", 5);
		if (round % 1000 == 0)
			TRACER_ALLOC_FLUSH("heap");
	}
	return NULL;
}

/* allocations ROUNDS: four threads add to two histograms while they flush one of them. */
static void allocations(char **args)
{
	unsigned long rounds = number(args[0]);
	pthread_t threads[4];

	ready();
	for (int i = 0; i < 4; i++)
		threads[i] = thread_start(allocate, &rounds);
	for (int i = 0; i < 4; i++)
		thread_join(threads[i]);
	TRACER_ALLOC_FLUSH("heap");
	TRACER_ALLOC_FLUSH("other");
}

/* At each step, says how many of its 11 arguments were evaluated. */
static void arguments(char **args)
{
	ready();
	do {
		int n[11] = { 0 }, sum = 0;
		TRACER_PARENT_SCOPE("parent", TRACER_I64("n", ++n[0]));
		TRACER_SCOPE("scope", TRACER_U64("n", ++n[1]));
		TRACER_SCOPE_NAMED("named", ++n[2]);

		TRACER_BEGIN("span", TRACER_F64("n", ++n[3]));
		TRACER_ANNOTATE(TRACER_I64("n", ++n[4]));
		TRACER_END("span");
		TRACER_COUNTER("counter", ++n[5]);
		TRACER_ALLOC("alloc", ++n[6]);
		TRACER_EVENT("event", TRACER_STR("s", &"ab"[++n[7]]),
			     TRACER_BYTES("b", "ab", ++n[8]), TRACER_STRN("t", "ab", ++n[9]));
		TRACER_FLOW_END("flow", (uint64_t)++n[10]);
		for (int i = 0; i < 11; i++)
			sum += n[i];
		say("evaluated %d", sum);
	} while (done());
}

#define keeps_errno(probe)           \
	do {                         \
		errno = EDOM;        \
		{                    \
			probe;       \
		}                    \
		must(errno == EDOM); \
	} while (0)

/*
 * errno [starved]: 1,000 rounds of probes, if starved with no address space left to map a thread
 * buffer in.
 */
static void errno_kept(char **args)
{
	struct rlimit limit;
	uint64_t flow;

	ready();
	must(!getrlimit(RLIMIT_AS, &limit));
	if (args[0])
		must(!setrlimit(RLIMIT_AS, &(struct rlimit){ 0, limit.rlim_max }));
	for (int i = 0; i < 1000; i++) {
		keeps_errno(TRACER_SCOPE("scope", TRACER_STR("text", "some text")));
		keeps_errno(TRACER_PARENT_SCOPE("parent"));
		keeps_errno(flow = TRACER_FLOW_BEGIN("flow"));
		keeps_errno(TRACER_FLOW_END("flow", flow));
		keeps_errno(TRACER_ALLOC("alloc", 8));
		keeps_errno(TRACER_ALLOC_FLUSH("alloc"));
	}
	keeps_errno(tracer_pause());
	keeps_errno(tracer_resume());
	must(!setrlimit(RLIMIT_AS, &limit));
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "payloads", payloads },
		{ "pauses", pauses },
		{ "starts-paused", starts_paused },
		{ "jumps", jumps },
		{ "allocations", allocations },
		{ "arguments", arguments },
		{ "errno", errno_kept },
		{ 0 },
	};

	return run_scenario(argv, scenarios);
}
