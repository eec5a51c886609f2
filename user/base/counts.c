// SPDX-License-Identifier: BSD-2-Clause
/* The one array of zero counts. */
#include "base/counts.h"

const uint64_t zero_counts[TRACER_MAX_COUNTERS];
