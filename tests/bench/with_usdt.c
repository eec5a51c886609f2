// SPDX-License-Identifier: BSD-2-Clause
/* The workload as a program that knows nothing of us: USDTs from <sys/sdt.h>, with an argument. */
#include <sys/sdt.h>

#define SPAN(statement)                       \
	DTRACE_PROBE1(bench, span__start, i); \
	statement;                            \
	DTRACE_PROBE1(bench, span__done, i)
#define COUNTED_SPAN(statement) statement

#include "bench/workload.h"
