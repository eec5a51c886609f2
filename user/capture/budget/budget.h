/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The overhead budget. Probes that trap are attached in groups, each with links of its own, so that
 * one can be detached while the others go on. Closing a link is slow, so there are few groups.
 * Stacks, samples and sockets are a group each, which its collector turns off and on.
 */
#ifndef CAPTURE_BUDGET_BUDGET_H
#define CAPTURE_BUDGET_BUDGET_H

#include "capture/budget/group.h"
#include "capture/budget/meter.h"
#include "capture/uprobe.h"

/* In the order in which they give way. Our own spans lose only their counters. */
enum budget_tier {
	TIER_COUNTED,
	TIER_PARENT,
	TIER_DETAIL,
	TIER_TOP,
	NR_TIERS,
};

struct budget {
	double limit; /* as a share of the time; 0 if there is none */
	struct budget_group groups[NR_GROUPS];
	uint32_t nr_names[NR_TIERS];
	struct meter meter;
	uint64_t next_look_ns;
	uint32_t nr_periods_over; /* with what is kept alone */
	/* A probe that is not on a site's NOP costs as much as this many more of those. */
	bool wants_surcharges;
	uint8_t emulated_surcharge;
	uint8_t stepped_surcharge;
};

int budget_init(struct budget *budget, const struct tracer_attach_opts *opts,
		struct tracer_error *error);
/* The group for the probes of a span or a mark, or -ENOMEM. */
int budget_group_for(struct budget *budget, const char *name, enum budget_tier tier);
/* Adds to what the group is known to stand for. Returns 0 or -ENOMEM. */
int budget_add_name(struct budget *budget, int group, const char *name);
/* Attaches each probe in the group that its cookie names, unless that is off. Gives 0 or -errno. */
int budget_attach(struct budget *budget, const struct uprobe_request *request);

static inline bool budget_is_off(const struct budget *budget, uint64_t group)
{
	return !budget->groups[group].phase.on;
}

/* The time from which the group's records count. Before it, some of its hooks were missing. */
static inline uint64_t budget_on_from_ns(const struct budget *budget, uint64_t group)
{
	return budget_is_off(budget, group) ? UINT64_MAX : budget->groups[group].phase.since_ns;
}

/*
 * Call it often. It turns off what is to give way, from @taken_ns on: the collectors have had the
 * ring's records up to then. Returns 0 or -ENOMEM.
 */
int budget_enforce(const struct collector_env *env, uint64_t taken_ns);
/* A group of uprobes whose turn has come, or -1. The caller attaches it, and then resumes it. */
int budget_next_due(const struct collector_env *env);
/* One that is not @whole stays off. Returns 0 or -ENOMEM. */
int budget_resume(const struct collector_env *env, int group, bool whole);
/* With no target left, the next starts with everything. */
void budget_forget_load(struct budget *budget);

/* As links_move_some(), from all the groups. */
void budget_take_links(struct budget *budget, struct links *to_close, int file_fd, pid_t pid);
/* Leaves the closing of its links to the caller, who has others to close with them. */
void budget_release(struct budget *budget, struct links *to_close);

#endif /* CAPTURE_BUDGET_BUDGET_H */
