// SPDX-License-Identifier: BSD-2-Clause
/* The workload with LTTng-UST's tracepoints. Counters are added to them by the session. */
#define _LGPL_SOURCE /* inlines the tracepoint's RCU lock, which is LTTng at its quickest */
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "bench/peers/lttng_points.h"

#define SPAN(statement)                     \
	lttng_ust_tracepoint(bench, begin); \
	statement;                          \
	lttng_ust_tracepoint(bench, end)
#define COUNTED_SPAN SPAN

#include "bench/workload.h"
