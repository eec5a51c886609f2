/* SPDX-License-Identifier: BSD-2-Clause */
/* A complete span's time as parts that do not overlap. */
#ifndef BASE_TIME_SPLIT_H
#define BASE_TIME_SPLIT_H

#include "base/time_category.h"
#include "base/util.h"

/* Each category gets what its children leave of its time, so together they have the duration. */
static inline void time_split(const struct tracer_span *span, uint64_t ns[NR_TIME_CATEGORIES])
{
	/* A parent that spans measure comes before its children. */
	for (enum time_category category = 0; category < NR_TIME_CATEGORIES; category++) {
		enum time_category parent = time_categories[category].parent;

		ns[category] = time_in_span(span, category);
		if (parent < category)
			ns[parent] = sub_or_zero(ns[parent], ns[category]);
	}
}

#endif /* BASE_TIME_SPLIT_H */
