// SPDX-License-Identifier: BSD-2-Clause
/* Comparing the cycle counter with CLOCK_MONOTONIC. */
#include "capture/clock.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "abi/ticks.h"
#include "target/proc.h"

/* Closer readings would give a rate that is mostly noise. */
#define MIN_INTERVAL_NS (15 * NS_PER_MS)
#define SKEW_INTERVAL_NS NS_PER_S
#define TRIES 8

bool clock_trusted(void)
{
#ifdef __x86_64__
	char name[32];

	read_text(name, sizeof(name),
		  "/sys/devices/system/clocksource/clocksource0/current_clocksource");
	return !strcmp(name, "tsc\n");
#else
	/* The architecture has one counter for all CPUs. */
	return true;
#endif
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

/* A thread buffer is drained whenever its thread leaves a CPU, so each copy has the counts of just
 * one. */
static void measure_skews(struct tick_clock *clock, const uint8_t *cpus_in_use)
{
	uint32_t home = (uint32_t)sched_getcpu();
	cpu_set_t allowed;

	clock->skews_due_ns = monotonic_ns() + SKEW_INTERVAL_NS;
	if (home >= clock->nr_cpus || sched_getaffinity(0, sizeof(allowed), &allowed))
		return;
	for (uint32_t cpu = 0; cpu < min_u64(clock->nr_cpus, CPU_SETSIZE); cpu++)
		if (cpu != home && (!cpus_in_use || cpus_in_use[cpu]))
			measure_skew(clock, home, cpu);
	sched_setaffinity(0, sizeof(allowed), &allowed);
}

int clock_init(struct tick_clock *clock, uint32_t nr_cpus)
{
	clock->nr_cpus = nr_cpus;
	if (!clock_trusted()) {
		clock->cpu_skews = calloc(nr_cpus, sizeof(*clock->cpu_skews));
		if (!clock->cpu_skews)
			return -ENOMEM;
		measure_skews(clock, NULL);
	}
	add_reading(clock);
	return 0;
}

void clock_update(struct tick_clock *clock, const uint8_t *cpus_in_use)
{
	uint64_t now_ns = monotonic_ns();

	if (clock->nr_readings > 1 &&
	    now_ns - reading_at(clock, clock->nr_readings - 1)->ns < MIN_INTERVAL_NS)
		return;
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
