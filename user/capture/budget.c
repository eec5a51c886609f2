// SPDX-License-Identifier: BSD-2-Clause
/*
 * Estimating what the traps cost, and detaching the groups that cost too much. The estimate is the
 * share of its time that the busiest thread loses, or the busiest CPU if that is more: many threads
 * may share one, and so may processes that are not traced but map a probed file.
 */
#include "capture/budget.h"

#include <bpf/bpf.h>
#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "capture/programs.h"
#include "capture/transcode.h"
#include "tracer.skel.h"

#define DEFAULT_LIMIT 0.05
/* A shorter burst over the budget is put up with. */
#define PERIOD_NS NS_PER_S
#define USUAL_TRAP_NS 2000
#define GROUPS_PER_TIER (BUDGET_GROUPS / NR_TIERS)
/* Detaching a group with less than this share of the traps would lose its events for nothing. */
#define NEGLIGIBLE_SHARE 0.01
#define MAX_CONTENTION 20
#define MAX_NAMES_SAID 6
/* Each try costs the target a period over the budget, so those that fail come ever more rarely. */
#define MIN_REST_NS (10 * NS_PER_S)
#define MAX_REST_NS (1800 * NS_PER_S)

struct period {
	double cost; /* as a share of the time */
	uint64_t nr_traps;
	uint64_t traps[BUDGET_GROUPS];
};

int budget_init(struct budget *budget, const struct tracer_attach_opts *opts,
		struct tracer_error *error)
{
	if (opts->max_overhead == TRACER_NO_BUDGET)
		return 0;
	if (!(opts->max_overhead >= 0 && opts->max_overhead <= 1))
		return error_usage(error, "the overhead budget must be between 0 and 100%%");
	budget->limit = opts->max_overhead > 0 || attach_launches(opts) ? opts->max_overhead
									: DEFAULT_LIMIT;
	return 0;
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
	return intern_add(&budget->groups[group].names, name, strlen(name)) ? group : -ENOMEM;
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
		if (!budget->groups[group].off)
			err = uprobes_attach(&budget->groups[group].links, &part);
	}
	free(probes);
	return err;
}

/* A thread that spends its time waiting for a CPU is slowed by the share of the rest. */
static double busiest_thread_rate(const struct budget_counts *cpu, uint64_t elapsed_ns)
{
	uint64_t own_ns = elapsed_ns - min_u64(cpu->busiest_queued_ns, elapsed_ns);

	return (double)(uint32_t)cpu->busiest_thread /
	       (double)max_u64(own_ns, elapsed_ns / MAX_CONTENTION);
}

static int measure(const struct collector_env *env, uint64_t elapsed_ns, struct period *period)
{
	uint32_t nr_cpus = (uint32_t)libbpf_num_possible_cpus(), first = 0;
	struct budget_counts *cpus = calloc(nr_cpus, sizeof(*cpus));
	uint64_t trap_ns = env->info->probe_cost_ns;
	struct budget *budget = env->budget;
	double traps_per_ns = 0;

	if (!budget->cpu_traps_before)
		budget->cpu_traps_before = calloc(nr_cpus, sizeof(uint64_t));
	if (!cpus || !budget->cpu_traps_before ||
	    bpf_map_lookup_elem(bpf_map__fd(env->programs->bpf->maps.budget), &first, cpus)) {
		free(cpus);
		return -ENOMEM;
	}
	for (uint32_t cpu = 0; cpu < nr_cpus; cpu++) {
		uint64_t traps = 0;

		for (size_t i = 0; i < BUDGET_GROUPS; i++) {
			traps += cpus[cpu].traps[i];
			period->traps[i] += cpus[cpu].traps[i];
		}
		traps_per_ns = fmax(traps_per_ns, (double)(traps - budget->cpu_traps_before[cpu]) /
							  (double)elapsed_ns);
		budget->cpu_traps_before[cpu] = traps;
		if (cpus[cpu].busiest_thread >> 32 == env->programs->shared->budget_period)
			traps_per_ns =
				fmax(traps_per_ns, busiest_thread_rate(&cpus[cpu], elapsed_ns));
	}
	for (size_t i = 0; i < BUDGET_GROUPS; i++) {
		period->traps[i] -= budget->groups[i].traps_before;
		budget->groups[i].traps_before += period->traps[i];
		period->nr_traps += period->traps[i];
	}
	period->cost = traps_per_ns * (double)(trap_ns == TRACER_UNKNOWN ? USUAL_TRAP_NS : trap_ns);
	free(cpus);
	return 0;
}

static double share_of(const struct period *period, int group)
{
	return (double)period->traps[group] / (double)period->nr_traps;
}

static int rank_of(const struct budget *budget, int group)
{
	return 2 * (group / GROUPS_PER_TIER) + budget->groups[group].outermost;
}

/* The busiest of those that matter least, or -1. */
static int next_to_go(const struct budget *budget, const struct period *period)
{
	int chosen = -1;

	for (int group = 0; group < BUDGET_GROUPS; group++) {
		if (budget->groups[group].off || share_of(period, group) < NEGLIGIBLE_SHARE)
			continue;
		if (chosen < 0 || rank_of(budget, group) < rank_of(budget, chosen) ||
		    (rank_of(budget, group) == rank_of(budget, chosen) &&
		     period->traps[group] > period->traps[chosen]))
			chosen = group;
	}
	return chosen;
}

static bool is_own(int group)
{
	return group / GROUPS_PER_TIER == TIER_COUNTED || group / GROUPS_PER_TIER == TIER_PARENT;
}

static int say_detached(const struct collector_env *env, int index, double cost)
{
	const struct budget_group *group = &env->budget->groups[index];
	size_t nr_names = group->names.size - group->nr_said;
	struct buffer list = { 0 };
	int err = buffer_printf(&list, "%s", is_own(index) ? "the counters of " : "");

	for (size_t i = 0; !err && i < min_u64(nr_names, MAX_NAMES_SAID); i++)
		err = buffer_printf(&list, "%s%.80s", i ? ", " : "",
				    group->names.by_id[group->nr_said + i]->text);
	if (!err && nr_names > MAX_NAMES_SAID)
		err = buffer_printf(&list, " and %zu more", nr_names - MAX_NAMES_SAID);
	if (!err && group->nr_said)
		notify_warning(
			env->notifier,
			"left %s off, and partial: it came to share a link with probes that were over the overhead budget (--max-overhead none keeps all)",
			(const char *)list.data);
	else if (!err)
		notify_warning(
			env->notifier,
			"detached %s, now partial: probes took about %.2g%% of the time, over the overhead budget of %g%% (--max-overhead none keeps all)",
			(const char *)list.data, 100 * fmin(cost, 0.99), 100 * env->budget->limit);
	buffer_release(&list);
	return err;
}

static int record_detached(const struct collector_env *env, int index)
{
	const struct budget_group *group = &env->budget->groups[index];
	uint64_t lost_events = is_own(index) ? 0 : TRACER_UNKNOWN;
	int err = 0;

	if (group->has_any_name)
		return transcode_probes_off(env->coder, lost_events, NULL);
	for (size_t i = group->nr_said; !err && i < group->names.size; i++)
		err = transcode_probes_off(env->coder, lost_events, group->names.by_id[i]->text);
	return err;
}

/* Names can join a group that is off, as when a library is loaded. */
static int report_detached(const struct collector_env *env, int index, double cost)
{
	struct budget_group *group = &env->budget->groups[index];
	int err;

	if (!group->off || group->nr_said == group->names.size)
		return 0;
	err = say_detached(env, index, cost) ?: record_detached(env, index);
	group->nr_said = group->names.size;
	return err;
}

static void turn_off(struct budget_group *group, uint64_t now_ns)
{
	bool failed_try = now_ns < group->off_ns + 2 * group->rest_ns;

	group->off = true;
	group->off_ns = now_ns;
	group->rest_ns = failed_try ? min_u64(4 * group->rest_ns, MAX_REST_NS) : MIN_REST_NS;
}

static int shed(const struct collector_env *env, const struct period *period)
{
	struct budget *budget = env->budget;
	int groups[BUDGET_GROUPS], group, err = 0;
	double cost = period->cost;
	struct links links = { 0 };
	size_t nr_groups = 0;

	while (cost > budget->limit && (group = next_to_go(budget, period)) >= 0) {
		turn_off(&budget->groups[group], budget->period_ns);
		links_move(&links, &budget->groups[group].links);
		cost -= period->cost * share_of(period, group);
		groups[nr_groups++] = group;
	}
	links_close(&links);
	for (size_t i = 0; !err && i < nr_groups; i++) {
		err = report_detached(env, groups[i], period->cost);
		for_each_collector(env, collector, on_detached)
			err = err ?: collector->ops->on_detached(collector, groups[i]);
	}
	return err;
}

int budget_enforce(const struct collector_env *env)
{
	struct budget *budget = env->budget;
	uint64_t now_ns = monotonic_ns();
	struct period period = { 0 };
	int err = 0;

	for (int group = 0; !err && group < BUDGET_GROUPS; group++)
		err = report_detached(env, group, 0);
	if (err || budget->limit <= 0 ||
	    (budget->period_ns && now_ns - budget->period_ns < PERIOD_NS))
		return err;
	err = budget->period_ns ? measure(env, now_ns - budget->period_ns, &period) : 0;
	budget->period_ns = now_ns;
	env->programs->shared->budget_period++;
	return err || !period.nr_traps ? err : shed(env, &period);
}

int budget_give_back(const struct collector_env *env, uint64_t now_ns, bool all)
{
	for (int index = 0; index < BUDGET_GROUPS; index++) {
		struct budget_group *group = &env->budget->groups[index];

		if (!group->off || (!all && now_ns < group->off_ns + group->rest_ns))
			continue;
		group->off = false;
		group->nr_said = 0;
		for_each_collector(env, collector, on_reattached)
			collector->ops->on_reattached(collector);
		if (!all && group->names.size)
			notify_info(env->notifier, "trying %s%.80s%s again",
				    is_own(index) ? "the counters of " : "",
				    group->names.by_id[0]->text,
				    group->names.size > 1 ? " and the rest of its group" : "");
		return index;
	}
	return -1;
}

void budget_take_links(struct budget *budget, struct links *to_close, int file_fd, pid_t pid)
{
	for (size_t i = 0; i < BUDGET_GROUPS; i++)
		links_move_some(to_close, &budget->groups[i].links, file_fd, pid);
}

void budget_release(struct budget *budget, struct links *to_close)
{
	for (size_t i = 0; i < BUDGET_GROUPS; i++) {
		links_move(to_close, &budget->groups[i].links);
		intern_release(&budget->groups[i].names);
	}
	free(budget->cpu_traps_before);
}
