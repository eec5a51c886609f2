/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * From cycle counts to CLOCK_MONOTONIC. NTP changes the rate between the two at any time, so they
 * are compared often, and an event is placed on the line between the readings around it.
 */
#ifndef CAPTURE_CLOCK_H
#define CAPTURE_CLOCK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CLOCK_READINGS 256
#define CLOCK_RATE_SHIFT 32

struct clock_reading {
	uint64_t ticks;
	uint64_t ns;
};

struct tick_clock {
	struct clock_reading readings[CLOCK_READINGS]; /* a ring */
	uint64_t nr_readings;
	/* How far each CPU's counter is ahead. NULL where the kernel relies on their agreeing. */
	int64_t *cpu_skews;
	uint32_t nr_cpus;
	uint64_t skews_due_ns;
};

struct clock_line {
	struct clock_reading origin;
	int64_t ns_per_tick; /* shifted by CLOCK_RATE_SHIFT */
};

/* See base/clocksource.h. */
bool clock_trusted(void);

/* Takes the first reading. Returns 0 or -errno. */
int clock_init(struct tick_clock *clock, uint32_t nr_cpus);
/* Takes another, unless the last is too recent. Skews are measured on @cpus_in_use, or all. */
void clock_update(struct tick_clock *clock, const uint8_t *cpus_in_use);
/* The line for events that happened on @cpu shortly before @ns. It takes two readings. */
struct clock_line clock_line_at(const struct tick_clock *clock, uint32_t cpu, uint64_t ns);
void clock_release(struct tick_clock *clock);

/* Any @ticks give some answer, since a target can write any. */
static inline int64_t clock_line_ns(const struct clock_line *line, uint64_t ticks)
{
	__int128 since = (__int128)(int64_t)(ticks - line->origin.ticks) * line->ns_per_tick;

	return (int64_t)(line->origin.ns + (uint64_t)(since >> CLOCK_RATE_SHIFT));
}

#endif /* CAPTURE_CLOCK_H */
