// SPDX-License-Identifier: BSD-2-Clause
/* The workload with our probes, and the kinds of work that only the tracer gets. */
#include <sched.h>
#include <semaphore.h>
#include <sys/mman.h>

#include <tracer/probe.h>

#include "base/util.h"
#include "targets/target.h"

#define SPAN(statement)       \
	TRACER_SCOPE("span"); \
	statement
#define COUNTED_SPAN(statement)         \
	TRACER_PARENT_SCOPE("counted"); \
	statement

/* The way through these two differs by an idle span's hot code. */
void without_span(void (*body)(void));
void with_span(void (*body)(void));

void without_span(void (*body)(void))
{
	body();
	__asm__ volatile("");
}

void with_span(void (*body)(void))
{
	{
		SPAN(body());
	}
	__asm__ volatile("");
}

static sem_t ping, pong;

static void *echo(void *rounds)
{
	for (uint64_t i = *(uint64_t *)rounds; i; i--) {
		must(!sem_wait(&ping));
		sem_post(&pong);
	}
	return NULL;
}

/* Two threads on one CPU wake each other, and pass no probe. An event is a context switch. */
static void switches(uint64_t events)
{
	uint64_t rounds = events / 2;
	cpu_set_t all, one;
	pthread_t thread;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	must(!sched_getaffinity(0, sizeof(all), &all) && !sched_setaffinity(0, sizeof(one), &one));
	must(!sem_init(&ping, 0, 0) && !sem_init(&pong, 0, 0));
	thread = thread_start(echo, &rounds);
	for (uint64_t i = 0; i < rounds; i++) {
		sem_post(&ping);
		must(!sem_wait(&pong));
	}
	thread_join(thread);
	must(!sched_setaffinity(0, sizeof(all), &all));
}

#define FAULT_BYTES MIB

/* An event is the first touch of a page. A span comes first, so the thread has a buffer. */
static void faults(uint64_t events)
{
	char *memory =
		mmap(NULL, FAULT_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	const uint64_t page_bytes = (uint64_t)sysconf(_SC_PAGESIZE);

	must(memory != MAP_FAILED);
	SPAN(__asm__ volatile(""));
	for (uint64_t i = 0; i < events; i++) {
		uint64_t at = i * page_bytes % FAULT_BYTES;

		if (!at)
			must(!madvise(memory, FAULT_BYTES, MADV_DONTNEED));
		memory[at] = 1;
	}
	munmap(memory, FAULT_BYTES);
}

/* It passes no probe. An event is a step of a chain that the CPU cannot shorten. */
static void compute(uint64_t events)
{
	uint64_t value = events;

	for (uint64_t i = 0; i < events; i++) {
		value *= 0x9e3779b97f4a7c15ULL;
		__asm__ volatile("" : "+r"(value));
	}
}

#define MAZE_DEPTH 100
#define MAZE_FRAME_BYTES 400

static __attribute__((noinline)) void descend(unsigned int depth, uint64_t way)
{
	volatile char frame[MAZE_FRAME_BYTES];

	frame[0] = 0;
	if (!depth) {
		SPAN(compute(1000));
	} else if (way & 1) {
		descend(depth - 1, way >> 1);
		__asm__ volatile("nop");
	} else {
		descend(depth - 1, way >> 1);
	}
	frame[0]++;
}

/* The worst for unwinding: each span is under a large, deep stack that was never seen before. */
static void maze(uint64_t events)
{
	uint64_t way = (uint64_t)gettid();

	for (uint64_t i = 0; i < events; i += 2) {
		way = way * 6364136223846793005ULL + 1442695040888963407ULL;
		descend(MAZE_DEPTH, way >> 32);
	}
}

/* A begin, a run and an end. */
static void async_spans(uint64_t events)
{
	for (uint64_t i = 0; i < events; i += 4) {
		uint64_t id = TRACER_ASYNC_BEGIN("async");

		{
			TRACER_ASYNC_RUN(id);
		}
		TRACER_ASYNC_END("async", id);
	}
}

#define FLOWS_IN_FLIGHT 50000
#define SLOW_JOB_EVERY 1000

/* A queue with a standing backlog. A job is two spans and a flow. */
static void flows(uint64_t events)
{
	static uint64_t queue[FLOWS_IN_FLIGHT];
	uint64_t jobs = events / 6;

	for (uint64_t i = 0; i < jobs + FLOWS_IN_FLIGHT; i++) {
		if (i >= FLOWS_IN_FLIGHT) {
			TRACER_SCOPE("serve");
			TRACER_FLOW_END("queued", queue[i % FLOWS_IN_FLIGHT]);
			compute(i % SLOW_JOB_EVERY ? 500 : 50000);
		}
		if (i < jobs) {
			TRACER_SCOPE("submit");
			queue[i % FLOWS_IN_FLIGHT] = TRACER_FLOW_BEGIN("queued");
		}
	}
}

#define OWN_KINDS                                                              \
	{ "async", async_spans }, { "switch", switches }, { "fault", faults }, \
		{ "compute", compute }, { "maze", maze }, { "flows", flows },

#include "bench/workload.h"
