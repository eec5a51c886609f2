/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The overhead budget. Probes that trap are attached in groups, each with links of its own, so that
 * one can be detached while the others go on. Closing a link is slow, so there are few groups.
 */
#ifndef CAPTURE_BUDGET_H
#define CAPTURE_BUDGET_H

#include "base/intern.h"
#include "capture/collector.h"
#include "capture/uprobe.h"

/* In the order in which they are given up. Our own spans lose only their counters. */
enum budget_tier {
	TIER_DETAIL,
	TIER_COUNTED,
	TIER_PARENT,
	TIER_TOP,
	NR_TIERS,
};

struct budget_group {
	struct links links;
	struct intern_set names;
	size_t nr_said;	       /* of those, how many the user has been told are off */
	uint64_t traps_before; /* as this period began */
	bool outermost;	       /* one of its spans was seen with no other around it */
	bool has_any_name;     /* one has a name that is made at run time */
	bool off;
	uint64_t off_ns;  /* when it was last detached */
	uint64_t rest_ns; /* how long it then stays off in an endless trace */
};

struct budget {
	double limit; /* as a share of the time; 0 if there is none */
	uint64_t period_ns;
	struct budget_group groups[BUDGET_GROUPS];
	uint32_t nr_names[NR_TIERS];
	uint64_t *cpu_traps_before;
	/* A probe that is not on a site's NOP costs as much as this many more of those. */
	bool wants_surcharges;
	uint8_t emulated_surcharge;
	uint8_t stepped_surcharge;
};

int budget_init(struct budget *budget, const struct tracer_attach_opts *opts,
		struct tracer_error *error);
/* The group for the probes of a span or a mark, or -ENOMEM. */
int budget_group_for(struct budget *budget, const char *name, enum budget_tier tier);
/* Attaches each probe in the group that its cookie names, unless that is off. Gives 0 or -errno. */
int budget_attach(struct budget *budget, const struct uprobe_request *request);
/* Call it often. About once a second it detaches what is over the budget. Returns 0 or -ENOMEM. */
int budget_enforce(const struct collector_env *env);
/* Marks a group as on again, and returns it, if one has rested or @all may; or else -1. */
int budget_give_back(const struct collector_env *env, uint64_t now_ns, bool all);
/* As links_move_some(), from all the groups. */
void budget_take_links(struct budget *budget, struct links *to_close, int file_fd, pid_t pid);
/* Leaves the closing of its links to the caller, who has others to close with them. */
void budget_release(struct budget *budget, struct links *to_close);

#endif /* CAPTURE_BUDGET_H */
