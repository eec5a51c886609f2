// SPDX-License-Identifier: BSD-2-Clause
/* The table of abi/ring/collectors.h, as an array. */
#include "collect/collectors.h"

#define POINT_TO_COLLECTOR(id, ops, loss) &(ops),

const struct collector_ops *const all_collectors[] = { FOR_EACH_COLLECTOR(POINT_TO_COLLECTOR) };
