// SPDX-License-Identifier: BSD-2-Clause
/* Reading and subtracting counters' totals. */
#include "spans/reading.h"

void reading_get(struct bytes *in, uint32_t nr_counters, struct counter_reading *reading)
{
	reading->epoch = varint_get(in);
	reading->known = (uint32_t)varint_get(in) & ((1U << nr_counters) - 1);
	for (uint32_t i = 0; i < nr_counters; i++)
		reading->values[i] = reading->known & 1U << i ? varint_get(in) : 0;
}

void reading_count_to(struct counter_reading *then, bool has_then,
		      const struct counter_reading *now, uint32_t nr_counters)
{
	then->known = has_then && then->epoch == now->epoch ? then->known & now->known : 0;
	for (uint32_t i = 0; i < nr_counters; i++) {
		if (now->values[i] < then->values[i])
			then->known &= ~(1U << i);
		then->values[i] = then->known & 1U << i ? now->values[i] - then->values[i] : 0;
	}
}
