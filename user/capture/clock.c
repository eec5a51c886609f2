// SPDX-License-Identifier: BSD-2-Clause
/* Comparing the cycle counter with CLOCK_MONOTONIC. */
#include "capture/clock.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>

#include "abi/ticks.h"
#include "base/clocksource.h"
#include "base/thread.h"
#include "base/util.h"

/* Closer readings would give a rate that is mostly noise. */
#define MIN_INTERVAL_NS (15 * NS_PER_MS)
#define SKEW_INTERVAL_NS NS_PER_S
#define TRIES 8

bool clock_trusted(void)
{
	return cycle_counter_trusted();
}

/* The least disturbed of a few tries. Returns by how many ticks it may be off. */
static uint64_t read_both(struct clock_reading *reading, int *cpu)
{
	uint64_t best = UINT64_MAX;

	*reading = (struct clock_reading){ 0 };
	*cpu = -1;
	for (int i = 0; i < TRIES || *cpu < 0; i++) {
		int here = sched_getcpu();
		uint64_t before = ticks_now_ordered(), ns = monotonic_ns();
		uint64_t taken = ticks_now_ordered() - before;

		if (taken < best && here == sched_getcpu()) {
			best = taken;
			*reading = (struct clock_reading){ before + taken / 2, ns };
			*cpu = here < 0 ? 0 : here;
		}
	}
	return best;
}

static int64_t skew_of(const struct tick_clock *clock, uint32_t cpu)
{
	return clock->cpu_skews && cpu < clock->nr_cpus ? clock->cpu_skews[cpu] : 0;
}

static const struct clock_reading *reading_at(const struct tick_clock *clock, uint64_t index)
{
	return &clock->readings[index % CLOCK_READINGS];
}

static void add_reading(struct tick_clock *clock)
{
	struct clock_reading *reading = &clock->readings[clock->nr_readings++ % CLOCK_READINGS];
	int cpu;

	read_both(reading, &cpu);
	reading->ticks -= (uint64_t)skew_of(clock, (uint32_t)cpu);
}

static bool move_to(uint32_t cpu)
{
	cpu_set_t only;

	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	return !sched_setaffinity(0, sizeof(only), &only);
}

/*
 * Reads on @cpu between two readings on @home, which needs no rate to be known. A difference within
 * the readings' own error is none.
 */
static void measure_skew(struct tick_clock *clock, uint32_t home, uint32_t cpu)
{
	struct clock_reading before, there, after;
	uint64_t error_ticks;
	int64_t skew;
	int on;

	if (!move_to(home))
		return;
	error_ticks = read_both(&before, &on);
	if (!move_to(cpu))
		return;
	error_ticks += read_both(&there, &on);
	if (!move_to(home))
		return;
	read_both(&after, &on);
	skew = (int64_t)(there.ticks - before.ticks) -
	       (int64_t)((__int128)(after.ticks - before.ticks) * (there.ns - before.ns) /
			 max_u64(after.ns - before.ns, 1));
	clock->cpu_skews[cpu] =
		clock->cpu_skews[home] + ((uint64_t)llabs(skew) > error_ticks / 2 ? skew : 0);
}

struct skew_request {
	struct tick_clock *clock;
	const uint8_t *cpus_in_use;
};

/* A buffer is drained whenever its thread leaves a CPU, so each copy has the counts of just one. */
static void *visit_cpus(void *arg)
{
	const struct skew_request *request = arg;
	struct tick_clock *clock = request->clock;
	uint32_t home = (uint32_t)sched_getcpu();

	if (home >= clock->nr_cpus)
		return NULL;
	for (uint32_t cpu = 0; cpu < min_u64(clock->nr_cpus, CPU_SETSIZE); cpu++)
		if (cpu != home && (!request->cpus_in_use || request->cpus_in_use[cpu]))
			measure_skew(clock, home, cpu);
	return NULL;
}

/*
 * On a thread of its own, since the caller's affinity could not be restored: sched_getaffinity()
 * leaves out the CPUs that are offline. Returns 0 or -errno.
 */
static int measure_skews(struct tick_clock *clock, const uint8_t *cpus_in_use)
{
	struct skew_request request = { clock, cpus_in_use };
	pthread_t thread;
	int err = thread_create(&thread, visit_cpus, &request);

	if (!err)
		pthread_join(thread, NULL);
	clock->skews_due_ns = monotonic_ns() + SKEW_INTERVAL_NS;
	return err;
}

int clock_init(struct tick_clock *clock, uint32_t nr_cpus)
{
	int err = 0;

	clock->nr_cpus = nr_cpus;
	if (!cycle_counter_trusted()) {
		clock->cpu_skews = calloc(nr_cpus, sizeof(*clock->cpu_skews));
		err = clock->cpu_skews ? measure_skews(clock, NULL) : -ENOMEM;
	}
	if (!err)
		add_reading(clock);
	return err;
}

void clock_update(struct tick_clock *clock, const uint8_t *cpus_in_use)
{
	uint64_t now_ns = monotonic_ns();

	if (clock->nr_readings > 1 &&
	    now_ns - reading_at(clock, clock->nr_readings - 1)->ns < MIN_INTERVAL_NS)
		return;
	/* If that fails, the last skews serve until the next time. */
	if (clock->cpu_skews && now_ns >= clock->skews_due_ns)
		measure_skews(clock, cpus_in_use);
	add_reading(clock);
}

struct clock_line clock_line_at(const struct tick_clock *clock, uint32_t cpu, uint64_t ns)
{
	uint64_t oldest = clock->nr_readings - min_u64(clock->nr_readings, CLOCK_READINGS);
	uint64_t index = clock->nr_readings - 2;
	const struct clock_reading *from, *to;

	while (index > oldest && reading_at(clock, index)->ns > ns)
		index--;
	from = reading_at(clock, index);
	to = reading_at(clock, index + 1);
	return (struct clock_line){
		.origin = { from->ticks + (uint64_t)skew_of(clock, cpu), from->ns },
		.ns_per_tick =
			(int64_t)(((unsigned __int128)(to->ns - from->ns) << CLOCK_RATE_SHIFT) /
				  max_u64(to->ticks - from->ticks, 1)),
	};
}

void clock_release(struct tick_clock *clock)
{
	free(clock->cpu_skews);
}
