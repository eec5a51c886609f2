// SPDX-License-Identifier: BSD-2-Clause
/* From a span's tally to its counters. */
#include "spans/tally.h"

#include <string.h>

void tallied_init(struct tallied *tallied, const struct tracer_info *info)
{
	*tallied = (struct tallied){ 0 };
	for (uint32_t i = 0; i < info->nr_counters; i++) {
		enum tally_kind kind = tally_kind_of(info->counters[i]);

		if (!(info->every_span_counters >> i & 1) || kind == NR_TALLY_KINDS ||
		    tallied->bits[kind])
			continue;
		tallied->bits[kind] = 1U << i;
		tallied->counters |= 1U << i;
	}
}

void tallied_put(const struct tallied *tallied, const struct tally *tally,
		 struct counter_reading *counts, bool has_readings)
{
	if (!has_readings)
		*counts = (struct counter_reading){ 0 };
	counts->known &= ~tallied->counters;
	for (size_t kind = 0; kind < NR_TALLY_KINDS; kind++) {
		uint32_t bit = tallied->bits[kind];
		bool known = !(tally->unknown >> kind & 1);

		if (!bit)
			continue;
		counts->values[__builtin_ctz(bit)] = known ? tally->counts[kind] : 0;
		counts->known |= known ? bit : 0;
	}
}
