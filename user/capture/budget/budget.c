// SPDX-License-Identifier: BSD-2-Clause
/* Each period, giving the policy what the groups cost; and turning them off and on as it says. */
#include "capture/budget/budget.h"

#include <stdlib.h>

#include "capture/budget/notices.h"
#include "capture/linker.h"
#include "capture/programs.h"
#include "capture/transcode.h"

#define DEFAULT_LIMIT 0.05
/* A burst is put up with until it has spent the budget of a whole period. */
#define PERIOD_NS NS_PER_S
#define LOOK_NS (10 * NS_PER_MS)
#define MEASURABLE_NS (POLICY_MIN_TURN_NS / 2)
#define GROUPS_PER_TIER (BUDGET_GROUPS / NR_TIERS)
/* A stand-in may fail for one request in this many. */
#define TOLERANCE 100
#define PERIODS_OVER_TO_SAY 2

_Static_assert(NR_GROUPS <= POLICY_MAX_CLAIMS, "each group makes a claim");

#define for_each_group(budget, group)                                                             \
	for (struct budget_group *group = (budget)->groups; group < (budget)->groups + NR_GROUPS; \
	     group++)

static enum tracer_coverage when_off(int index)
{
	if (index < TIER_DETAIL * GROUPS_PER_TIER)
		return TRACER_COVERAGE_NO_COUNTERS;
	return index == GROUP_STACKS || index == GROUP_SAMPLES ? TRACER_COVERAGE_NO_EVIDENCE
							       : TRACER_COVERAGE_OFF;
}

/* Those who set no budget came for every request, and for the code that it ran. */
int budget_init(struct budget *budget, const struct tracer_attach_opts *opts,
		struct tracer_error *error)
{
	bool is_default = opts->max_overhead == 0;

	for (int i = 0; i < NR_GROUPS; i++)
		budget->groups[i] = (struct budget_group){
			.when_off = when_off(i),
			.kept = i >= (is_default ? GROUP_SAMPLES : GROUP_SWITCHES),
			.phase.on = true,
			.duty = 1,
		};
	if (opts->max_overhead == TRACER_NO_BUDGET)
		return 0;
	if (!(opts->max_overhead >= 0 && opts->max_overhead <= 1))
		return error_usage(error, "the overhead budget must be between 0 and 100%%");
	budget->limit = is_default && !attach_launches(opts) ? DEFAULT_LIMIT : opts->max_overhead;
	return 0;
}

int budget_add_name(struct budget *budget, int group, const char *name)
{
	return intern_add(&budget->groups[group].names, name, strlen(name)) ? 0 : -ENOMEM;
}

int budget_group_for(struct budget *budget, const char *name, enum budget_tier tier)
{
	int first = (int)tier * GROUPS_PER_TIER, group;

	if (budget->limit <= 0)
		return 0;
	for (group = first; group < first + GROUPS_PER_TIER; group++)
		if (intern_find(&budget->groups[group].names, name, strlen(name)))
			return group;
	group = first + (int)(budget->nr_names[tier]++ % GROUPS_PER_TIER);
	return budget_add_name(budget, group, name) ?: group;
}

int budget_attach(struct budget *budget, const struct uprobe_request *request)
{
	struct uprobe *probes = calloc(request->nr_probes + 1, sizeof(*probes));
	struct uprobe_request part = *request;
	int err = probes ? 0 : -ENOMEM;

	part.probes = probes;
	for (uint64_t group = 0; !err && group < BUDGET_GROUPS; group++) {
		part.nr_probes = 0;
		for (size_t i = 0; i < request->nr_probes; i++)
			if (request->probes[i].cookie >> COOKIE_GROUP_SHIFT == group)
				probes[part.nr_probes++] = request->probes[i];
		if (!budget_is_off(budget, group) || budget->groups[group].returning)
			err = uprobes_attach(&budget->groups[group].links, &part);
	}
	free(probes);
	return err;
}

static void count_time_on(struct budget_group *group, uint64_t now_ns)
{
	group->on_ns += group->phase.on ? sub_or_zero(now_ns, group->counted_ns) : 0;
	group->counted_ns = now_ns;
}

/* Only the probes show all that the sockets miss, so it takes one of their turns to clear those. */
static void judge_stand_in(struct budget_group *group, uint64_t watched_ns, bool was_probed)
{
	const struct stand_in_counts *period = &group->period;
	bool misses = period->nr_missed > period->nr_requests / TOLERANCE;
	double requests_per_ns = (double)period->nr_requests / (double)watched_ns;

	group->misses = misses || (group->misses && !was_probed);
	group->lacks_text = period->nr_nameless > period->nr_requests / TOLERANCE;
	if (was_probed)
		group->request_ns = period->nr_requests ? group->cost / requests_per_ns : 0;
	else if (!group->misses)
		group->cost = group->request_ns * requests_per_ns;
	group->period = (struct stand_in_counts){ 0 };
}

/* What was hardly on keeps its last estimate. The sockets were on for @watched_ns. */
static void estimate(struct budget_group *group, double spent_ns, uint64_t watched_ns)
{
	bool was_on = group->on_ns >= MEASURABLE_NS;

	group->spent_ns += spent_ns;
	if (was_on) {
		group->cost = group->spent_ns / (double)group->on_ns;
		group->spent_ns = 0;
		group->on_ns = 0;
	}
	if (group->stand_in && watched_ns >= MEASURABLE_NS)
		judge_stand_in(group, watched_ns, was_on);
}

/* Stacks and samples say why, and so matter more than detail, but less than the spans themselves.
 */
enum rank {
	RANK_STACKS = 2 * TIER_TOP,
	RANK_SAMPLES,
	RANK_INNER,
	RANK_OUTERMOST,
	RANK_SOCKETS,
	NR_RANKS,
};

static unsigned int rank_of(const struct budget *budget, int index)
{
	const struct budget_group *group = &budget->groups[index];
	unsigned int tier = (unsigned int)index / GROUPS_PER_TIER;

	if (index == GROUP_STACKS || index == GROUP_SAMPLES)
		return index == GROUP_STACKS ? RANK_STACKS : RANK_SAMPLES;
	if (index >= GROUP_SOCKETS)
		return RANK_SOCKETS;
	if (group->stand_in && !group->misses)
		return 0;
	return (tier == TIER_TOP ? RANK_INNER : 2 * tier) + group->outermost;
}

/* What is whole answers for a whole period, though this one ended early: it may be a burst. */
static double claimed_cost(const struct budget_group *group, uint64_t elapsed_ns)
{
	if (group->stays_off && !group->phase.on)
		return 0;
	if (group->duty < 1 || elapsed_ns >= PERIOD_NS)
		return group->cost;
	return group->cost * (double)elapsed_ns / PERIOD_NS;
}

static void share_out(struct budget *budget, uint64_t elapsed_ns)
{
	struct claim claims[NR_GROUPS];

	for (int i = 0; i < NR_GROUPS; i++) {
		const struct budget_group *group = &budget->groups[i];

		claims[i] = (struct claim){
			.cost = claimed_cost(group, elapsed_ns),
			.rank = rank_of(budget, i),
			.kept = group->kept,
			.replaceable = group->stand_in && !group->misses && !group->lacks_text &&
				       group->names.size == 1,
			.duty = group->duty,
		};
	}
	policy_share(budget->limit, claims, NR_GROUPS);
	for (int i = 0; i < NR_GROUPS; i++)
		budget->groups[i].duty = claims[i].duty;
}

static void review(const struct collector_env *env, uint64_t now_ns)
{
	struct budget *budget = env->budget;
	uint64_t elapsed_ns = now_ns - budget->meter.began_ns;
	double spent_ns[NR_GROUPS];

	for_each_group(budget, group)
		count_time_on(group, now_ns);
	/* With that tracepoint, only a block that was long saves its stack. */
	if (budget->groups[GROUP_STACKS].names.size && !env->programs->features.resume_tracepoint)
		budget->meter.usage.stacks_share =
			(double)budget->groups[GROUP_STACKS].on_ns / (double)elapsed_ns;
	usage_cost(&budget->meter.usage, spent_ns);
	for (int i = 0; i < NR_GROUPS; i++)
		estimate(&budget->groups[i], spent_ns[i], budget->groups[GROUP_SOCKETS].on_ns);
	share_out(budget, elapsed_ns);
}

static int tell_user(const struct collector_env *env, uint64_t now_ns)
{
	struct budget *budget = env->budget;
	struct budget_state state = { env->notifier, budget->limit, 0, now_ns };
	double kept = 0;
	int err = 0;

	for_each_group(budget, group) {
		state.total += group->cost;
		kept += group->kept ? group->cost : 0;
	}
	for (unsigned int rank = 0; rank < NR_RANKS; rank++)
		for (int i = 0; !err && i < NR_GROUPS; i++)
			if (rank_of(budget, i) == rank)
				err = notice_group(&state, &budget->groups[i]);
	if (kept > budget->limit && ++budget->nr_periods_over == PERIODS_OVER_TO_SAY)
		notice_kept(&state, budget->groups, kept);
	return err;
}

/* A gap with no name marks those that are made at run time, but also cuts every async span. */
static int record_name(struct transcoder *coder, struct budget_group *group, const char *name,
		       uint64_t ns)
{
	enum tracer_coverage coverage = group->phase.on ? TRACER_COVERAGE_FULL : group->when_off;
	const struct tracer_loss gap = { TRACER_LOSS_PROBES_OFF, TRACER_UNKNOWN, 0 };
	int err = 0;

	if (group->stands_in && !strcmp(name, group->stand_in))
		coverage = TRACER_COVERAGE_SOCKETS;
	if (coverage == TRACER_COVERAGE_OFF)
		err = batch_add_loss(&coder->whole, coder->sink, ns, &gap,
				     group->has_any_name && !group->had_gap ? NULL : name);
	group->had_gap |= coverage == TRACER_COVERAGE_OFF;
	return err
		       ?: batch_add_lifecycle(
				  &coder->whole, coder->sink, ns,
				  &(struct tracer_lifecycle){ TRACER_COVERAGE, coverage }, name);
}

static int record_names(struct transcoder *coder, struct budget_group *group, uint64_t ns)
{
	int err = 0;

	while (!err && group->nr_recorded < group->names.size)
		err = record_name(coder, group, group->names.by_id[group->nr_recorded++]->text, ns);
	return err;
}

static bool can_stand_in(const struct budget *budget, const struct budget_group *group)
{
	return !group->phase.on && group->stand_in && !group->misses &&
	       !budget_is_off(budget, GROUP_SOCKETS);
}

static int announce(const struct collector_env *env, struct budget_group *group, uint64_t ns)
{
	int err = 0;

	group->stands_in = can_stand_in(env->budget, group);
	group->nr_recorded = 0;
	for_each_collector(env, collector, on_coverage)
		err = err
			      ?: collector->ops->on_coverage(collector,
							     (int)(group - env->budget->groups));
	return err ?: record_names(env->coder, group, ns);
}

static int change_turn(const struct collector_env *env, struct budget_group *group, uint64_t ns)
{
	count_time_on(group, ns);
	group->phase =
		(struct phase){ !group->phase.on, ns, sub_or_zero(ns, group->phase.since_ns) };
	if (!group->phase.on)
		linker_close(env->linker, &group->links);
	return announce(env, group, ns);
}

static bool is_due_to_change(const struct budget_group *group, uint64_t now_ns)
{
	return policy_is_on(group->duty, &group->phase, now_ns) != group->phase.on &&
	       (group->phase.on || !group->stays_off);
}

static int take_turns(const struct collector_env *env, uint64_t now_ns, uint64_t taken_ns)
{
	struct budget *budget = env->budget;
	int err = 0;

	for_each_group(budget, group) {
		bool has_uprobes = group < budget->groups + BUDGET_GROUPS;

		if (!err && is_due_to_change(group, now_ns) && (group->phase.on || !has_uprobes))
			err = change_turn(env, group,
					  group->phase.on ? max_u64(taken_ns, group->phase.since_ns)
							  : now_ns);
	}
	for_each_group(budget, group) {
		if (!err && group->stands_in != can_stand_in(budget, group))
			err = announce(
				env, group,
				max_u64(taken_ns, budget->groups[GROUP_SOCKETS].phase.since_ns));
		/* Names can join a group that is off, as when a library is loaded. */
		if (!err && !group->phase.on)
			err = record_names(env->coder, group, taken_ns);
	}
	return err;
}

static bool is_period_over(const struct budget *budget, uint64_t now_ns)
{
	const struct usage *usage = &budget->meter.usage;
	uint64_t elapsed_ns = now_ns - budget->meter.began_ns;

	return elapsed_ns >= PERIOD_NS ||
	       (elapsed_ns >= POLICY_MIN_TURN_NS &&
		usage->busiest_traps * (double)usage->trap_ns > budget->limit * PERIOD_NS);
}

int budget_enforce(const struct collector_env *env, uint64_t taken_ns)
{
	struct budget *budget = env->budget;
	struct meter *meter = &budget->meter;
	uint64_t now_ns = monotonic_ns();
	bool over;

	if (budget->limit <= 0 || now_ns < budget->next_look_ns)
		return 0;
	budget->next_look_ns = now_ns + LOOK_NS;
	if (meter_read(meter, env, now_ns))
		return -ENOMEM;
	over = is_period_over(budget, now_ns);
	if (!meter->began_ns) {
		for_each_group(budget, group)
			group->counted_ns = now_ns;
	} else if (over) {
		review(env, now_ns);
	}
	if (over)
		meter_restart(meter, env, now_ns);
	return take_turns(env, now_ns, taken_ns) ?: over ? tell_user(env, now_ns) : 0;
}

/* To wait for the linker would hold up all but the ring. */
int budget_next_due(const struct collector_env *env)
{
	for (int i = 0; i < BUDGET_GROUPS; i++) {
		struct budget_group *group = &env->budget->groups[i];

		if (group->phase.on || !is_due_to_change(group, monotonic_ns()) ||
		    !linker_is_idle(env->linker))
			continue;
		group->returning = true;
		return i;
	}
	return -1;
}

int budget_resume(const struct collector_env *env, int index, bool whole)
{
	struct budget_group *group = &env->budget->groups[index];

	group->returning = false;
	if (whole)
		return change_turn(env, group, monotonic_ns());
	group->stays_off = true;
	linker_close(env->linker, &group->links);
	return 0;
}

void budget_forget_load(struct budget *budget)
{
	for_each_group(budget, group) {
		group->stays_off = group->misses = false;
		group->cost = group->spent_ns = 0;
		group->duty = 1;
	}
}

void budget_take_links(struct budget *budget, struct links *to_close, int file_fd, pid_t pid)
{
	for_each_group(budget, group)
		links_move_some(to_close, &group->links, file_fd, pid);
}

void budget_release(struct budget *budget, struct links *to_close)
{
	for_each_group(budget, group) {
		links_move(to_close, &group->links);
		intern_release(&group->names);
	}
	meter_release(&budget->meter);
}
