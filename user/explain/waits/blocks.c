// SPDX-License-Identifier: BSD-2-Clause
/* One fsync() is several blocks, so they are added up. */
#include "explain/waits/blocks.h"

#include "explain/pass.h"

const struct past_block *past_blocks_over(const struct past_blocks *blocks, uint64_t from_ns,
					  uint64_t to_ns)
{
	const struct past_block *longest = NULL, *end = blocks->items + PAST_BLOCKS;
	uint64_t longest_ns = 0, total_ns = 0;

	for (const struct past_block *each = blocks->items; each < end; each++) {
		uint64_t ns = overlap_ns(each->from_ns, each->to_ns, from_ns, to_ns);

		if (ns > longest_ns) {
			longest = each;
			longest_ns = ns;
		}
	}
	for (const struct past_block *each = blocks->items; longest && each < end; each++)
		if (each->how.state == longest->how.state &&
		    each->how.purpose == longest->how.purpose)
			total_ns += overlap_ns(each->from_ns, each->to_ns, from_ns, to_ns);
	return total_ns > sub_or_zero(to_ns, from_ns) / 2 ? longest : NULL;
}
