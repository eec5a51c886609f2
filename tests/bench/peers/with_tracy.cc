// SPDX-License-Identifier: BSD-2-Clause
/* The workload with Tracy's zones. It listens and broadcasts: run it only without a network. */
#define TRACY_ENABLE
#include <tracy/Tracy.hpp>

#define SPAN(statement)      \
	ZoneScopedN("span"); \
	statement
#define COUNTED_SPAN(statement) statement

#include "bench/workload.h"
