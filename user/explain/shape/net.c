// SPDX-License-Identifier: BSD-2-Clause
/* From an instance's whole time to its net time. */
#include "explain/shape/net.h"

#include "explain/shape/noise.h"

static void make_net(struct reservoir *set)
{
	for (struct instance *each = set->instances; each < set->instances + set->size; each++) {
		for (size_t i = 0; i < each->nr_charges; i++) {
			if (!is_cpu_wait(each->charges[i].category))
				continue;
			each->dur_ns = sub_or_zero(each->dur_ns, each->charges[i].ns);
			each->charges[i].ns = 0;
		}
	}
}

/* They were chosen by their own threads' waits. Those of a thread before them show only now. */
void take_cpu_waits_out(struct subject *subject)
{
	struct reservoir *slow = &subject->slow;
	bool has_all = slow->seen == slow->size;
	uint64_t least_ns = (subject->result.typical_ns + subject->result.threshold_ns) / 2;
	double total_ns = 0;
	uint32_t kept = 0;

	make_net(slow);
	make_net(&subject->typical);
	make_net(&subject->sampled);
	for (uint32_t i = 0; i < slow->size; i++) {
		if (has_all && slow->instances[i].dur_ns <= least_ns) {
			subject->min_slow -= subject->min_slow > RECURS;
			instance_release(&slow->instances[i]);
			continue;
		}
		total_ns += (double)slow->instances[i].dur_ns;
		slow->instances[kept++] = slow->instances[i];
	}
	slow->size = kept;
	slow->seen = has_all ? kept : slow->seen;
	subject->slow_total_ns = total_ns / (kept ?: 1) * (double)slow->seen;
}
