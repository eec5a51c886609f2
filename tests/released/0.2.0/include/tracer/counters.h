/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Performance counters for one's own code. Link with `pkg-config --libs tracer`.
 *
 *	struct tracer_counters *group = tracer_counters_open("cycles,instructions", NULL, &error);
 *	struct tracer_count counts[2];
 *
 *	tracer_counters_enable(group);
 *	work();
 *	tracer_counters_disable(group);
 *	tracer_counters_read(group, counts, 2);
 *	tracer_counters_close(group);
 *
 * A list holds up to TRACER_MAX_COUNTERS of perf's names, separated by commas: hardware (cycles),
 * cache (LLC-load-misses) and software (page-faults) events, raw codes (r01c2) and, where libpfm4
 * is installed, the vendor's names. ":u" after a name counts user code only, ":k" the kernel only.
 * Case and spaces do not matter. A group is used by one thread at a time.
 */
#ifndef TRACER_COUNTERS_H
#define TRACER_COUNTERS_H

#include <sys/types.h>

#include <tracer/common.h>

#ifdef __cplusplus
extern "C" {
#endif

/** One counter, or several that always count together and are read at one instant. */
struct tracer_counters;

struct tracer_counters_opts {
	size_t sz;
	pid_t tid;    /**< the thread to count; 0 is the calling one */
	bool inherit; /**< add in the threads and processes that it starts from now on */
	bool enabled; /**< start counting at once */
};

enum tracer_count_flags {
	/** The group took turns on the PMU with others, so @value is an estimate. */
	TRACER_COUNT_SCALED = 1 << 0,
	/**
	 * @value is TRACER_UNKNOWN: it never got a turn, the thread ran on a kind of core that
	 * lacks it, or it has never moved since it was opened, as when a hypervisor filters it.
	 */
	TRACER_COUNT_NOT_COUNTED = 1 << 1,
};

/** One counter since it was opened or reset. This struct never grows. */
struct tracer_count {
	uint64_t value;	     /**< @raw, scaled up by @enabled_ns / @running_ns */
	uint64_t raw;	     /**< what was really counted */
	uint64_t enabled_ns; /**< how long the thread ran with the group enabled */
	uint64_t running_ns; /**< the part of that in which it was counting */
	uint32_t flags;	     /**< enum tracer_count_flags */
	uint32_t reserved;
};

/**
 * Opens the counters in @list, disabled; NULL chooses a set for the machine. Where the caller may
 * not count in the kernel, a name with no modifier counts user code only and is renamed with ":u",
 * as perf does. Returns NULL on failure.
 */
TRACER_API struct tracer_counters *tracer_counters_open(const char *list,
							const struct tracer_counters_opts *opts,
							struct tracer_error *error);

/** It accepts NULL. */
TRACER_API void tracer_counters_close(struct tracer_counters *counters);

/** These act on the whole group at once, and return 0 or -errno. A reset does not stop it. */
TRACER_API int tracer_counters_enable(struct tracer_counters *counters);
TRACER_API int tracer_counters_disable(struct tracer_counters *counters);
TRACER_API int tracer_counters_reset(struct tracer_counters *counters);

/**
 * Fills in @counts, which has room for @nr_counts, in the order of the list. Returns how many
 * counters there are, or -errno: -ERANGE if there is too little room.
 */
TRACER_API int tracer_counters_read(struct tracer_counters *counters, struct tracer_count *counts,
				    size_t nr_counts);

/** How many counters the group has. */
TRACER_API size_t tracer_counters_size(const struct tracer_counters *counters);

/** A counter's name in its usual spelling, or NULL past the end. It lives as long as the group. */
TRACER_API const char *tracer_counters_name(const struct tracer_counters *counters, size_t index);

/**
 * Says whether this process may use the counters in @list on itself: 0, or -errno with the cause
 * and the remedy in @error.
 */
TRACER_API int tracer_counters_check(const char *list, struct tracer_error *error);

#ifdef __cplusplus
}
#endif

#endif /* TRACER_COUNTERS_H */
