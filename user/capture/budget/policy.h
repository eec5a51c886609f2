/* SPDX-License-Identifier: BSD-2-Clause */
/* Who gets how much of the overhead budget, and when. Costs are shares of the time. No side
 * effects. */
#ifndef CAPTURE_BUDGET_POLICY_H
#define CAPTURE_BUDGET_POLICY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/util.h"

#define POLICY_MAX_CLAIMS 64
/* What is on for a part of the time has a turn in each cycle, unless that would be too short. */
#define POLICY_CYCLE_NS (2 * NS_PER_S)
#define POLICY_MIN_TURN_NS (100 * NS_PER_MS)
/* Only a turn shows that the load has fallen, so one comes this often whatever it costs. */
#define POLICY_MAX_REST_NS (30 * NS_PER_S)

struct claim {
	double cost;	   /* if it is on all the time */
	unsigned int rank; /* the lowest gives way first */
	bool kept;	   /* it never does */
	bool replaceable;  /* the same is had more cheaply, so it is all on or all off, and goes
			      first */
	double duty;	   /* the share of the time for which it is on */
};

/* Replaces each claim's duty. */
void policy_share(double limit, struct claim *claims, size_t count);

struct phase {
	bool on;
	uint64_t since_ns;
	uint64_t last_on_ns; /* how long it was on before that */
};

bool policy_is_on(double duty, const struct phase *phase, uint64_t now_ns);

#endif /* CAPTURE_BUDGET_POLICY_H */
