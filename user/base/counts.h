/* SPDX-License-Identifier: BSD-2-Clause */
/* The counters of most spans. Whoever adds them up can tell these by their address. */
#ifndef BASE_COUNTS_H
#define BASE_COUNTS_H

#include <stdint.h>

#include <tracer/common.h>

extern const uint64_t zero_counts[TRACER_MAX_COUNTERS];

#endif /* BASE_COUNTS_H */
