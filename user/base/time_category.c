// SPDX-License-Identifier: BSD-2-Clause
/* The table of time categories. */
#include "base/time_category.h"

#define KEY(name) .key = (name), .key_ns = name "_ns"

static uint64_t on_cpu_ns(const struct tracer_span *span)
{
	return span->on_cpu_ns;
}

static uint64_t run_queue_ns(const struct tracer_span *span)
{
	return span->off_cpu->run_queue_ns;
}

static uint64_t throttled_ns(const struct tracer_span *span)
{
	return span->off_cpu->throttled_ns;
}

static uint64_t blocked_ns(const struct tracer_span *span)
{
	return span->off_cpu->blocked_ns;
}

static uint64_t ready_ns(const struct tracer_span *span)
{
	return span->async ? span->async->ready_ns : 0;
}

static uint64_t waiting_ns(const struct tracer_span *span)
{
	return span->async ? span->async->waiting_ns : 0;
}

static uint64_t other_wait_ns(const struct tracer_span *span)
{
	return span->off_cpu->blocked_by_ns[TRACER_WAIT_OTHER] - waiting_ns(span);
}

static uint64_t unknown_ns(const struct tracer_span *span)
{
	return span->off_cpu->unknown_ns;
}

const struct time_category_info time_categories[NR_TIME_CATEGORIES] = {
	[TIME_ON_CPU] = {
		KEY("on_cpu"),
		.parent = TIME_ON_CPU,
		.of_span = on_cpu_ns,
		.words = "on CPU",
		.colour = "#2fa47c",
		.column = "on CPU",
		.slice = "Running",
		.counters = COUNTERS_OF_WORK,
		.busy = true,
	},
	[TIME_RUN_QUEUE] = {
		KEY("run_queue"),
		.parent = TIME_RUN_QUEUE,
		.of_span = run_queue_ns,
		.words = "waiting for a CPU",
		.colour = "#f0a91f",
		.column = "run queue",
		.slice = "Runnable",
		.culprit = CULPRIT_CPU_HOLDER,
		.grouping = GROUP_AS_ONE,
	},
	[TIME_THROTTLED] = {
		KEY("throttled"),
		.parent = TIME_RUN_QUEUE,
		.of_span = throttled_ns,
		.words = "throttled by its cgroup's CPU quota",
		.colour = "#a2661a",
		.column = "(throttled)",
		.column_rank = 2,
		.slice = "Runnable: throttled",
		.advice = "the cgroup had used up its CPU time for the period: raise its limit (cpu.max, or a container's), or do less work",
		.grouping = GROUP_AS_ONE,
	},
	[TIME_READY] = {
		KEY("ready"),
		.parent = TIME_RUN_QUEUE,
		.of_span = ready_ns,
		.slot = OWN_SLOT(0),
		.words = "ready, waiting for its turn",
		.colour = "#e8742c",
		.column = "(ready)",
		.column_rank = 1,
		.grouping = GROUP_BY_CULPRIT_SPAN,
	},
	[TIME_BLOCKED] = {
		KEY("blocked"),
		.parent = TIME_BLOCKED,
		.of_span = blocked_ns,
		.column = "blocked",
	},
	[TIME_IO] = {
		KEY("io"),
		.parent = TIME_BLOCKED,
		.slot = WAIT_SLOT(TRACER_WAIT_IO),
		.words = "waiting for I/O",
		.colour = "#3585dc",
		.column = "(I/O)",
		.column_rank = 3,
		.slice = "Blocked: I/O",
		.culprit = CULPRIT_WAKER,
		.stacks = STACKS_USER_AND_KERNEL,
		.counters = COUNTERS_MAJOR_FAULTS,
	},
	[TIME_FUTEX] = {
		KEY("futex"),
		.parent = TIME_BLOCKED,
		.slot = WAIT_SLOT(TRACER_WAIT_FUTEX),
		.words = "waiting on a lock or condition",
		.colour = "#de4d4d",
		.column = "(futex)",
		.column_rank = 3,
		.slice = "Blocked: futex",
		.culprit = CULPRIT_LOCK_HOLDER,
		.grouping = GROUP_BY_CULPRIT_SPAN,
		.stacks = STACKS_USER,
	},
	/* It has no culprit: whoever cuts a sleep short is not the reason for it. */
	[TIME_SLEEP] = {
		KEY("sleep"),
		.parent = TIME_BLOCKED,
		.slot = WAIT_SLOT(TRACER_WAIT_SLEEP),
		.words = "sleeping",
		.colour = "#9473d8",
		.column = "(sleep)",
		.column_rank = 3,
		.slice = "Blocked: sleep",
		.stacks = STACKS_USER,
		.busy = true,
	},
	[TIME_WAITING] = {
		KEY("waiting"),
		.parent = TIME_BLOCKED,
		.of_span = waiting_ns,
		.slot = OWN_SLOT(1),
		.words = "suspended",
		.colour = "#8fb4e3",
		.column = "(waiting)",
		.column_rank = 1,
		.advice = "what it waited for is not known: it may have been a timer, or work elsewhere",
	},
	[TIME_OTHER_WAIT] = {
		KEY("other"),
		.parent = TIME_BLOCKED,
		.rest = true,
		.of_span = other_wait_ns,
		.slot = WAIT_SLOT(TRACER_WAIT_OTHER),
		.words = "blocked",
		.colour = "#d377ae",
		.slice = "Blocked",
		.culprit = CULPRIT_WAKER,
		.grouping = GROUP_BY_CULPRIT_SPAN,
		.stacks = STACKS_USER_AND_KERNEL,
		.counters = COUNTERS_MAJOR_FAULTS,
	},
	[TIME_PROBE] = {
		KEY("probe"),
		.parent = TIME_BLOCKED,
		.slot = WAIT_SLOT(TRACER_WAIT_PROBE),
		.words = "held up by the tracer's own probes",
		.colour = "#5b6577",
		.column = "(tracer)",
		.column_rank = 1,
		.slice = "Blocked: the tracer's probe",
		.grouping = GROUP_AS_ONE,
		.advice = "a probe that traps waits while another thread maps memory; untraced, this does not happen, and -e none avoids most of it",
	},
	[TIME_QUEUED] = {
		KEY("queue"),
		.parent = TIME_BLOCKED,
		.words = "queued",
		.colour = "#52bfd3",
		.culprit = CULPRIT_RECEIVER,
	},
	[TIME_UPSTREAM] = {
		KEY("upstream"),
		.parent = TIME_BLOCKED,
		.words = "waiting for an upstream",
		.colour = "#1d5fa8",
		.grouping = GROUP_BY_CULPRIT_SPAN,
		.stacks = STACKS_USER,
	},
	[TIME_SLOW_READER] = {
		KEY("slow_reader"),
		.parent = TIME_BLOCKED,
		.words = "waiting for a slow reader",
		.colour = "#b08fc7",
		.grouping = GROUP_BY_STATE,
		.advice = "the socket's send buffer was full: that is the client's fault, or the network's",
	},
	[TIME_SLOW_SENDER] = {
		KEY("slow_sender"),
		.parent = TIME_BLOCKED,
		.words = "waiting for a slow sender",
		.colour = "#c9a27e",
		.grouping = GROUP_BY_STATE,
		.advice = "the rest of the request had not come: that is the client's fault, or the network's",
	},
	[TIME_FLUSH] = {
		KEY("flush"),
		.parent = TIME_UNKNOWN,
		.words = "writing this recording",
		.colour = "#7d8c3b",
		.grouping = GROUP_AS_ONE,
	},
	[TIME_UNKNOWN] = {
		KEY("unknown"),
		.parent = TIME_UNKNOWN,
		.of_span = unknown_ns,
		.words = "running or waiting",
		.colour = "#98a2b3",
		.column = "unknown",
		.column_rank = 1,
		.slice = "Unknown",
	},
};

enum time_category time_category_of_slot(unsigned int slot)
{
	for (enum time_category category = 0; category < NR_TIME_CATEGORIES; category++)
		if (time_categories[category].slot == slot)
			return category;
	return NR_TIME_CATEGORIES;
}

enum time_category time_category_of_wait(enum tracer_wait wait)
{
	enum time_category category = time_category_of_slot(WAIT_SLOT(wait));

	return wait < TRACER_MAX_WAITS && category < NR_TIME_CATEGORIES ? category
									: TIME_OTHER_WAIT;
}

enum time_category time_category_root(enum time_category category)
{
	while (!time_category_is_root(category))
		category = time_categories[category].parent;
	return category;
}

uint64_t time_in_span(const struct tracer_span *span, enum time_category category)
{
	const struct time_category_info *info = &time_categories[category];

	if (info->of_span)
		return info->of_span(span);
	return info->slot ? span->off_cpu->blocked_by_ns[info->slot - WAIT_SLOT(0)] : 0;
}

/* Unrolled, the table is read by the compiler, and each category is an addition or nothing. */
__attribute__((flatten)) void time_add_off_cpu(uint64_t sums_ns[NR_TIME_CATEGORIES],
					       const struct tracer_span *span)
{
#pragma GCC unroll 32
	for (enum time_category category = 0; category < NR_TIME_CATEGORIES; category++)
		if (category != TIME_ON_CPU)
			sums_ns[category] += time_in_span(span, category);
}
