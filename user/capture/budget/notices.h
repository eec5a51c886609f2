/* SPDX-License-Identifier: BSD-2-Clause */
/* Telling the user what the overhead budget has changed. */
#ifndef CAPTURE_BUDGET_NOTICES_H
#define CAPTURE_BUDGET_NOTICES_H

#include "base/error.h"
#include "capture/budget/group.h"

struct budget_state {
	const struct notifier *notifier;
	double limit;
	double total; /* what all would cost if it were on */
	uint64_t now_ns;
};

/* If there is news of it, and the last was not too recent. Returns 0 or -ENOMEM. */
int notice_group(const struct budget_state *state, struct budget_group *group);
/* That those of all the @groups which are kept cost @kept, which is too much. */
void notice_kept(const struct budget_state *state, const struct budget_group *groups, double kept);

#endif /* CAPTURE_BUDGET_NOTICES_H */
