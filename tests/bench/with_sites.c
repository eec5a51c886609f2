// SPDX-License-Identifier: BSD-2-Clause
/* The workload with SITES probes, 1,000 or 10,000, which it passes in turn; or 20 counted ones. */
#include <tracer/probe.h>

#ifndef SITES
#define SITES 20
#endif

/* clang-format off */
#define TEN(one, n) one(n##0) one(n##1) one(n##2) one(n##3) one(n##4) \
	one(n##5) one(n##6) one(n##7) one(n##8) one(n##9)
#define TENS(one, n) TEN(one, n##0) TEN(one, n##1) TEN(one, n##2) TEN(one, n##3) TEN(one, n##4)
#define GROUP(one, n) one(n##0) one(n##1) one(n##2) one(n##3) one(n##4) \
	one(n##5) one(n##6) one(n##7) one(n##8) one(n##9)

#define BUFFERED(n) { TRACER_SCOPE("site-" #n); }
#define COUNTED(n) { TRACER_PARENT_SCOPE("site-" #n); }
/* A span is two sites, so each of these functions has 100. */
#define DEFINE(n) static __attribute__((noinline)) void sites_##n(void) { TENS(BUFFERED, n) }
#define CALL(n) sites_##n();

#if SITES == 20
#define FUNCTIONS(each)
#elif SITES == 1000
#define FUNCTIONS(each) GROUP(each, 1)
#else
#define FUNCTIONS(each) GROUP(each, 10) GROUP(each, 11) GROUP(each, 12) GROUP(each, 13) \
	GROUP(each, 14) GROUP(each, 15) GROUP(each, 16) GROUP(each, 17) \
	GROUP(each, 18) GROUP(each, 19)
#endif

FUNCTIONS(DEFINE)

static void sites(uint64_t events)
{
	for (uint64_t i = 0; i < events; i += SITES) {
#if SITES == 20
		TEN(COUNTED, 1)
#endif
		FUNCTIONS(CALL)
	}
}
/* clang-format on */

#define SPAN(statement) statement
#define COUNTED_SPAN(statement) statement
#define OWN_KINDS { "sites", sites },

#include "bench/workload.h"
