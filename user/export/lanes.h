/* SPDX-License-Identifier: BSD-2-Clause */
/* Spreading spans that overlap over as few tracks as will do, where each track is a lane. */
#ifndef EXPORT_LANES_H
#define EXPORT_LANES_H

#include <stdbool.h>

#include "base/map.h"

/* Zeroed is empty. */
struct lanes {
	struct map groups;
	size_t size;
	uint64_t last_number;
};

/*
 * Takes a lane of group @key from @start_ns to @end_ns. Returns its number, which is never 0 and is
 * no other group's, or 0 when out of memory. The fewest are used if spans come in the order of
 * their ends.
 */
uint64_t lanes_take(struct lanes *lanes, uint64_t key, uint64_t start_ns, uint64_t end_ns,
		    bool *is_new);
void lanes_release(struct lanes *lanes);

#endif /* EXPORT_LANES_H */
