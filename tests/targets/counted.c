// SPDX-License-Identifier: BSD-2-Clause
/* Scenarios whose spans say, in a field, what a counter or a clock should find. */
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <tracer/probe.h>

#include "base/util.h"
#include "target.h"

#define MOST_PAGES 16

static size_t page_bytes;
static char *pages;
static cpu_set_t allowed;

/* Moves to the @index-th CPU that the process may use, of the first two. */
static void move_to(unsigned long index)
{
	cpu_set_t one;
	int cpu = -1;

	for (index %= min_u64(CPU_COUNT(&allowed), 2); !CPU_ISSET(++cpu, &allowed) || index--;)
		;
	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	/* It may be offline. */
	must(!sched_setaffinity(0, sizeof(one), &one) || errno == EINVAL);
}

__attribute__((noinline)) static void touch(unsigned long count, unsigned long round, bool yield,
					    bool move)
{
	must(!madvise(pages, MOST_PAGES * page_bytes, MADV_DONTNEED));
	TRACER_PARENT_SCOPE("touch", TRACER_U64("pages", count));

	for (unsigned long i = 0; i < count / 2; i++)
		pages[i * page_bytes] = 1;
	if (yield)
		sched_yield();
	if (move)
		move_to(round / 16);
	for (unsigned long i = count / 2; i < count; i++)
		pages[i * page_bytes] = 1;
}

/*
 * faults COUNT: at each step, COUNT spans that touch fresh pages, some of which give up the CPU or
 * change it halfway. One with no pages comes first, to take the faults of the code and the stack.
 */
static void faults(char **args)
{
	ready();
	do {
		touch(0, 0, true, true);
		for (unsigned long i = 0; i < number(args[0]); i++)
			touch(i % (MOST_PAGES - 1) + 1, i, i % 16 == 8, i % 16 == 0);
	} while (done());
}

#define STORM_PAGES 4096

/* Its spans inside take their faults in a system call, have pages populated, and only compute. */
__attribute__((noinline)) static void storm_of(char *memory, int zeros, unsigned long rounds)
{
	const size_t bytes = STORM_PAGES * page_bytes;
	unsigned long in_call = rounds ? MOST_PAGES : 0;

	must(!madvise(pages, MOST_PAGES * page_bytes, MADV_DONTNEED));
	TRACER_SCOPE("touch", TRACER_U64("pages", rounds * STORM_PAGES + in_call));

	for (unsigned long round = 0; round < rounds; round++) {
		must(!madvise(memory, bytes, MADV_DONTNEED));
		for (size_t at = 0; at < bytes; at += page_bytes)
			memory[at] = 1;
	}
	{
		TRACER_SCOPE("touch", TRACER_U64("pages", in_call));

		for (unsigned long i = 0; i < MOST_PAGES; i++)
			must(read(zeros, pages + i * page_bytes, 1) == 1);
	}
	usleep(100);
	TRACER_SCOPE("none");

	must(mmap(memory, bytes, PROT_READ | PROT_WRITE,
		  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_POPULATE, -1, 0) == memory);
	madvise(memory, bytes, MADV_NOHUGEPAGE);
}

/* storm ROUNDS: one plain scope in which ROUNDS * STORM_PAGES faults come with no event between. */
static void storm(char **args)
{
	char *memory = mmap(NULL, STORM_PAGES * page_bytes, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int zeros = open("/dev/zero", O_RDONLY);

	must(memory != MAP_FAILED && zeros >= 0);
	ready();
	storm_of(memory, zeros, 0);
	storm_of(memory, zeros, number(args[0]));
}

/* neighbour INDEX: faults on that CPU for good, passing the same probes. */
static void neighbour(char **args)
{
	move_to(number(args[0]));
	say("ready");
	for (;;)
		touch(MOST_PAGES, 0, true, false);
}

static uint64_t switches_so_far(void)
{
	struct rusage usage;

	must(!getrusage(RUSAGE_THREAD, &usage));
	return usage.ru_nvcsw + usage.ru_nivcsw;
}

/* moves: spans that change CPU some times, each inside one that says how often it was switched. */
static void moves(char **args)
{
	move_to(0);
	ready();
	for (unsigned long round = 0, place = 0; round < 100; round++) {
		uint64_t before = switches_so_far(), inside;
		TRACER_SCOPE("around");
		{
			TRACER_PARENT_SCOPE(
				"move",
				TRACER_U64("moves", CPU_COUNT(&allowed) > 1 ? round % 4 : 0));

			inside = switches_so_far();
			for (unsigned long i = 0; i < round % 4; i++)
				move_to(++place);
			usleep(round % 3 * 100);
			TRACER_ANNOTATE(TRACER_U64("least", switches_so_far() - inside));
		}
		TRACER_ANNOTATE(TRACER_U64("most", switches_so_far() - before));
	}
	done();
}

static uint64_t waited_for_cpu_ns(int schedstat)
{
	char text[128] = "";

	must(pread(schedstat, text, sizeof(text) - 1, 0) > 0);
	return number(strchr(text, ' '));
}

/* One span on the first CPU, which lasts until the kernel says that it has waited 50 ms for it. */
static void starved(char **args)
{
	int schedstat = open("/proc/thread-self/schedstat", O_RDONLY);

	move_to(0);
	ready();
	TRACER_PARENT_SCOPE("starved");
	uint64_t before_ns = waited_for_cpu_ns(schedstat), waited_ns;

	do {
		sched_yield();
		waited_ns = waited_for_cpu_ns(schedstat) - before_ns;
	} while (waited_ns < 50 * NS_PER_MS);
	TRACER_ANNOTATE(TRACER_U64("waited_ns", waited_ns));
}

/* A loop of two instructions a turn. */
__attribute__((noinline)) static void loop(unsigned long turns)
{
	TRACER_PARENT_SCOPE("loop", TRACER_U64("instructions", 2 * turns));

#ifdef __aarch64__
	__asm__ __volatile__("1: subs %0, %0, 1\nb.ne 1b" : "+r"(turns) : : "cc");
#else
	__asm__ __volatile__("1: dec %0\njnz 1b" : "+r"(turns) : : "cc");
#endif
}

/* The longest lasts for many timer ticks. */
static void loops(char **args)
{
	ready();
	for (unsigned long turns = 1; turns <= 10000000; turns *= 10)
		for (int i = 0; i < 3; i++)
			loop(turns + i);
}

/* clock COUNT: COUNT moments over a second, each followed by the clock's readings around it. */
static void moments(char **args)
{
	unsigned long count = number(args[0]);

	ready();
	for (unsigned long i = 0; i < count; i++) {
		uint64_t before_ns, after_ns, now_ns;

		usleep(1000000 / count);
		/* The first readings after a sleep are slow, which would make the test easy. */
		for (int warm = 0; warm < 3; warm++) {
			before_ns = monotonic_ns();
			TRACER_MARK("moment");
			after_ns = monotonic_ns();
			TRACER_EVENT("readings", TRACER_U64("before_ns", before_ns),
				     TRACER_U64("after_ns", after_ns));
		}
		now_ns = tracer_now_ns();
		must(after_ns <= now_ns && now_ns <= monotonic_ns());
	}
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "faults", faults },	    { "storm", storm },
		{ "neighbour", neighbour }, { "starved", starved },
		{ "moves", moves },	    { "loops", loops },
		{ "clock", moments },	    { 0 },
	};

	page_bytes = sysconf(_SC_PAGESIZE);
	pages = mmap(NULL, MOST_PAGES * page_bytes, PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	must(pages != MAP_FAILED);
	madvise(pages, MOST_PAGES * page_bytes, MADV_NOHUGEPAGE);
	must(!sched_getaffinity(0, sizeof(allowed), &allowed));
	return run_scenario(argv, scenarios);
}
