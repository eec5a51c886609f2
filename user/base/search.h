/* SPDX-License-Identifier: BSD-2-Clause */
/* Binary search for a boundary, which bsearch() cannot find. */
#ifndef BASE_SEARCH_H
#define BASE_SEARCH_H

#include <stddef.h>

/*
 * How many of @count items @is_before holds for, given that those come first. It is an expression
 * in the index @i. With "items[i].start <= address", this is the upper bound of that address.
 */
#define partition_point(count, i, is_before)                  \
	({                                                    \
		size_t low_ = 0, high_ = (count);             \
                                                              \
		while (low_ < high_) {                        \
			size_t i = low_ + (high_ - low_) / 2; \
                                                              \
			if (is_before)                        \
				low_ = i + 1;                 \
			else                                  \
				high_ = i;                    \
		}                                             \
		low_;                                         \
	})

#endif /* BASE_SEARCH_H */
