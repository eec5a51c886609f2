/* SPDX-License-Identifier: BSD-2-Clause */
/* What the headers of libtracer share: errors, sized option structs and the version. */
#ifndef TRACER_COMMON_H
#define TRACER_COMMON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TRACER_API __attribute__((visibility("default")))

/** Stands for a figure that was not measured. */
#define TRACER_UNKNOWN UINT64_MAX

/** The most counters that one cursor or one group reads. */
#define TRACER_MAX_COUNTERS 8

/**
 * Declares a zeroed option struct with its size filled in:
 *
 *	TRACER_OPTS(tracer_cursor_opts, opts, .unordered = true);
 *
 * Option structs only grow, and zero always means the default. The size tells a newer library
 * which members the caller knew of; an older library refuses members that it does not know unless
 * they are zero.
 */
#define TRACER_OPTS(type, name, ...) struct type name = { .sz = sizeof(struct type), __VA_ARGS__ }

/**
 * Why a call failed. Functions that take one return NULL or -errno, set errno, and fill it in. The
 * pointer may be NULL.
 */
struct tracer_error {
	int code;	  /**< a positive errno value */
	bool bad_usage;	  /**< the caller's options are at fault, not the machine or the target */
	char cause[512];  /**< what went wrong, in one line */
	char remedy[512]; /**< what to do about it; may be empty */
};

/** The library's version, as "MAJOR.MINOR.PATCH". */
TRACER_API const char *tracer_version(void);

#ifdef __cplusplus
}
#endif

#endif /* TRACER_COMMON_H */
