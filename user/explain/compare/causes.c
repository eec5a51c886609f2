// SPDX-License-Identifier: BSD-2-Clause
/*
 * Splits the extra time of slow instances into causes. Each charge of a slow instance weighs for
 * its cause and each charge of a typical one against it, so the weights sum to the difference of
 * means.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "explain/async/doubt.h"
#include "explain/async/requests.h"
#include "explain/code/code.h"
#include "explain/compare/causes.h"
#include "explain/compare/grouping.h"
#include "explain/waits/purpose.h"

#define MIN_SHARE 0.03
/* A span, a stack or a thread is named if it holds this much of its cause. */
#define MOST 0.6
#define NEARLY_ALL 0.9
#define MIN_CULPRIT_SHARE 0.1
#define MIN_INFERRED_SHARE 0.1
#define MIN_KIND_SHARE 0.1
#define TYPICAL UINT32_MAX /* as entry.instance, which is otherwise one of comparison.slow */
#define MIXED_KINDS UINT64_MAX

/* The kinds of request that are causes of their own. The others are taken together. */
struct major_kinds {
	uint64_t kinds[TAIL_MAX_CAUSES];
};

static const struct key_args no_args;

static uint64_t path_id(const struct tail_path *path)
{
	return path ? path->id : 0;
}

/* One whose begin and end both went by unasked is not known. */
static const struct tail_request *request_of(const struct charge *charge)
{
	return charge->request && charge->request->name ? charge->request : NULL;
}

static uint64_t request_kind_key(const struct charge *charge, struct key_args args)
{
	uint64_t kind = request_of(charge) ? charge->request->kind : 0;
	bool major = !args.major;

	for (size_t i = 0; !major && i < ARRAY_SIZE(args.major->kinds); i++)
		major = args.major->kinds[i] == kind;
	if (!kind || (major && time_categories[charge->category].grouping != GROUP_BY_STATE))
		return kind;
	return MIXED_KINDS;
}

static uint64_t request_key(const struct charge *charge, struct key_args args)
{
	(void)args;
	return (uintptr_t)request_of(charge);
}

static uint64_t op_key(const struct charge *charge, struct key_args args)
{
	const struct tail_field *op = tail_request_field(charge->request, "op");

	(void)args;
	return op ? (uintptr_t)op->value : 0;
}

/* What makes two charges one cause. */
static uint64_t cause_key(const struct charge *charge, struct key_args args)
{
	enum time_grouping grouping = time_categories[charge->category].grouping;
	uint64_t state = (uint64_t)charge->category << 56 | (uint64_t)charge->meanwhile << 48 |
			 (uint64_t)charge->ahead << 40;
	const struct tail_path *span = charge->culprit_span;

	/* One system call serves for many things. A lock's short waits have no stack to tell by. */
	if (charge->category == TIME_IO || charge->meanwhile == TIME_IO)
		state |= (uint64_t)charge->purpose << 44;
	if (grouping == GROUP_AS_ONE || grouping == GROUP_BY_STATE)
		return state;
	if (grouping == GROUP_BY_SPAN)
		return state | (uint64_t)charge->kind << 32 | path_id(charge->path);
	if (request_of(charge))
		return state | 1ULL << 39 | request_kind_key(charge, args) >> 25;
	if (!span)
		return state | path_id(charge->path);
	while (span->parent)
		span = span->parent;
	return state | 1ULL << 32 | span->id;
}

static const struct tail_path *path_at(const struct tail_path *path, uint32_t depth)
{
	while (path && path->depth > depth)
		path = path->parent;
	return path && path->depth == depth ? path : NULL;
}

static uint64_t place_key(const struct charge *charge, struct key_args args)
{
	return (uintptr_t)path_at(charge->path, args.depth);
}

static uint64_t culprit_span_key(const struct charge *charge, struct key_args args)
{
	return (uintptr_t)path_at(charge->culprit_span, args.depth);
}

static uint64_t culprit_key(const struct charge *charge, struct key_args args)
{
	(void)args;
	return (uintptr_t)charge->culprit;
}

static uint64_t process_key(const struct charge *charge, struct key_args args)
{
	(void)args;
	return (uintptr_t)charge->process;
}

static uint64_t tid_key(const struct charge *charge, struct key_args args)
{
	(void)args;
	return (uint32_t)charge->tid;
}

static uint64_t purpose_key(const struct charge *charge, struct key_args args)
{
	(void)args;
	return charge->purpose;
}

static uint64_t culprit_block_key(const struct charge *charge, struct key_args args)
{
	const struct tail_block *block = &charge->culprit_block;

	return args.depth ? (uintptr_t)block->stack : (uint64_t)block->state << 32 | block->purpose;
}

static uint64_t file_key(const struct charge *charge, struct key_args args)
{
	return (uintptr_t)(args.depth ? charge->file.path : charge->file.device);
}

static uint64_t stack_key(const struct charge *charge, struct key_args args)
{
	(void)args;
	return (uintptr_t)(charge->stack.user ?: charge->stack.kernel);
}

/* The innermost span that holds most of @whole: where it was spent, or where its culprit was. */
static const struct tail_path *innermost(struct entry_group whole, bool of_culprit)
{
	const struct tail_path *path = NULL;
	struct entry_group group = whole;

	for (uint32_t depth = 0; depth < TAIL_MAX_DEPTH; depth++) {
		const struct charge *charge;

		split(group, of_culprit ? culprit_span_key : place_key,
		      (struct key_args){ .depth = depth }, &group, 1);
		if (!group.size || !group.entries->key || group.weight < MOST * whole.weight)
			break;
		charge = group.entries->charge;
		path = path_at(of_culprit ? charge->culprit_span : charge->path, depth);
	}
	return path;
}

static void name_culprits(struct entry_group whole, struct tail_cause *cause)
{
	struct entry_group names[TAIL_MAX_CULPRITS + 1], thread;
	double total = split(whole, culprit_key, no_args, names, ARRAY_SIZE(names)).weight;

	for (size_t i = 0; i < ARRAY_SIZE(names) && cause->nr_culprits < TAIL_MAX_CULPRITS; i++) {
		struct tail_culprit *culprit = &cause->culprits[cause->nr_culprits];
		uint32_t nr_threads;

		if (names[i].weight < MIN_CULPRIT_SHARE * total ||
		    !names[i].entries->charge->culprit)
			continue;
		if (!cause->nr_culprits++ && names[i].weight >= total / 2)
			cause->culprit_span = innermost(names[i], true);
		nr_threads = split(names[i], tid_key, no_args, &thread, 1).count;
		*culprit = (struct tail_culprit){ .name = names[i].entries->charge->culprit,
						  .tid = thread.entries->charge->tid,
						  .nr_threads = 1,
						  .share = names[i].weight / total };
		if (thread.weight < 0.9 * names[i].weight)
			culprit->nr_threads = nr_threads;
	}
}

static bool has_field(const struct tail_request *request, const struct tail_field *like, bool host)
{
	const struct tail_field *field = tail_request_field(request, like->name);
	size_t size = host ? tail_peer_host_size(like->value) : 0;

	if (!field || !host)
		return field && field->value == like->value;
	return size && tail_peer_host_size(field->value) == size &&
	       !memcmp(field->value, like->value, size);
}

static bool most_have(struct entry_group group, const struct tail_field *like, bool host)
{
	double all = 0, having = 0;

	for (const struct entry *entry = group.entries; entry < group.entries + group.size;
	     entry++) {
		all += fmax(entry->weight, 0);
		if (entry->weight > 0 && has_field(entry->charge->request, like, host))
			having += entry->weight;
	}
	return having >= NEARLY_ALL * all;
}

/* Those of one kind, if they hold most of the cause. Gives that kind, or 0. */
static uint64_t name_requests(struct entry_group whole, struct key_args args,
			      struct tail_requests *requests)
{
	const struct tail_request *heaviest;
	struct entry_group kind, one;
	uint64_t key;

	split(whole, request_kind_key, args, &kind, 1);
	if (!kind.entries->key || kind.weight < MOST * whole.weight)
		return 0;
	/* An example is of the op that weighs most, since the longest one may be an accident. */
	split(kind, op_key, no_args, &one, 1);
	split(one, request_key, no_args, &one, 1);
	requests->heaviest = heaviest = one.entries->charge->request;
	key = request_kind_key(one.entries->charge, args);
	requests->count = split(kind, request_key, no_args, NULL, 0).count;
	for (uint32_t i = 0; i < heaviest->nr_fields; i++) {
		const struct tail_field *field = &heaviest->fields[i];

		requests->shared[i] = most_have(kind, field, false);
		if (!strcmp(field->name, "peer"))
			requests->one_host = most_have(kind, field, true);
	}
	return key;
}

static void weigh_flags(struct entry_group whole, struct tail_cause *cause)
{
	double all = 0, inferred = 0, unread = 0, forked = 0;

	for (const struct entry *entry = whole.entries; entry < whole.entries + whole.size;
	     entry++) {
		double weight = fmax(entry->weight, 0);

		all += weight;
		inferred += entry->charge->inferred ? weight : 0;
		unread += entry->charge->unread ? weight : 0;
		forked += entry->charge->forked ? weight : 0;
	}
	cause->forked = forked >= MOST * all && cause->ahead != TAIL_AHEAD_ORDINARY;
	cause->inferred = inferred >= MIN_INFERRED_SHARE * all;
	cause->unread = unread >= all / 2;
}

/* The longest wait of the cause's purpose, and behind its first culprit if it has one. */
static void name_wait(const struct comparison *all, struct entry_group whole,
		      struct tail_cause *cause)
{
	struct entry_group purpose;
	struct tail_wait *wait = &cause->wait;

	split(whole, purpose_key, no_args, &purpose, 1);
	if (purpose.weight >= MOST * whole.weight)
		cause->purpose = purpose.entries->charge->purpose;
	if (cause->category == TIME_UPSTREAM || cause->category == TIME_SLOW_READER ||
	    cause->category == TIME_SLOW_SENDER)
		cause->purpose = TAIL_FOR_NETWORK;
	for (size_t i = 0;
	     i < purpose.size && cause->purpose != TAIL_FOR_GIL && cause->purpose != TAIL_FOR_GC;
	     i++) {
		const struct entry *entry = &purpose.entries[i];
		const struct charge *charge = entry->charge;

		if (entry->instance == TYPICAL || !all->slow[entry->instance]->request ||
		    charge->culprit != cause->culprits[0].name ||
		    charge->wait_to_ns - charge->wait_from_ns <= wait->to_ns - wait->from_ns)
			continue;
		*wait = (struct tail_wait){ .waiter = charge->waiter,
					    .holder = charge->tid,
					    .from_ns = charge->wait_from_ns,
					    .to_ns = charge->wait_to_ns,
					    .only_woke = cause->category != TIME_FUTEX &&
							 cause->purpose != TAIL_FOR_LOCK &&
							 cause->purpose != TAIL_FOR_HOLDERS_DISK,
					    .async = cause->async };
		if (cause->async && all->slow[entry->instance]->request->name)
			wait->waiter_span = all->slow[entry->instance]->request;
	}
}

/* One block cannot tell: it may be a try at a lock, which the next try gets. */
static bool timed_out(struct entry_group whole, const struct tail_cause *cause)
{
	struct entry_group waker;

	if (cause->category != TIME_FUTEX || cause->purpose ||
	    !stack_has_timeout(cause->stack.user))
		return false;
	split(whole, culprit_key, no_args, &waker, 1);
	return !waker.entries->key && waker.weight >= NEARLY_ALL * whole.weight;
}

static void name_culprit_block(struct entry_group whole, struct tail_cause *cause)
{
	struct entry_group state, stack;

	split(whole, culprit_block_key, no_args, &state, 1);
	if (!state.entries->key || state.weight < MOST * whole.weight)
		return;
	split(state, culprit_block_key, (struct key_args){ .depth = 1 }, &stack, 1);
	cause->culprit_block = stack.entries->charge->culprit_block;
	if (stack.weight < state.weight / 2)
		cause->culprit_block.stack = NULL;
}

static void name_file(struct entry_group whole, struct tail_cause *cause)
{
	struct entry_group device, file;

	split(whole, file_key, no_args, &device, 1);
	if (!device.entries->key || device.weight < MOST * whole.weight)
		return;
	split(device, file_key, (struct key_args){ .depth = 1 }, &file, 1);
	cause->file = file.entries->charge->file;
	cause->other_files = file.weight < MOST * whole.weight;
}

/* That of the slowest which has one, if most do: one or two may be chance. */
static void name_spin_holder(const struct comparison *affected, struct tail_cause *cause)
{
	const struct instance *slowest = NULL;
	uint32_t count = 0;

	for (uint32_t i = 0; i < affected->nr_slow; i++) {
		const struct instance *instance = affected->slow[i];

		count += instance->spin_holder.name != NULL;
		if (instance->spin_holder.name && (!slowest || instance->dur_ns > slowest->dur_ns))
			slowest = instance;
	}
	if (!slowest || count <= affected->nr_slow / 2)
		return;
	cause->spin_holder = slowest->spin_holder;
	cause->nr_spin_holders = count;
}

static uint32_t median_ahead(const struct comparison *affected)
{
	double counts[MAX_COMPARED] = { 0 };

	for (uint32_t i = 0; i < affected->nr_slow; i++)
		for (size_t j = 0; j < affected->slow[i]->nr_segments; j++)
			counts[i] += affected->slow[i]->segments[j].nr_ahead;
	return (uint32_t)quantile_of(counts, affected->nr_slow, 0.5);
}

/* The slow instances that have at least half as much of it as the mean. */
static void find_affected(const struct comparison *all, struct entry_group group,
			  struct comparison *affected, uint64_t *members)
{
	double ns[MAX_COMPARED] = { 0 }, typical_ns = 0;

	for (const struct entry *entry = group.entries; entry < group.entries + group.size;
	     entry++) {
		if (entry->instance == TYPICAL)
			typical_ns += (double)entry->charge->ns / all->subject->typical.size;
		else
			ns[entry->instance] += (double)entry->charge->ns;
	}
	affected->store = all->store;
	affected->subject = all->subject;
	affected->nr_slow = 0;
	for (uint32_t i = 0; i < all->nr_slow; i++) {
		if (ns[i] - typical_ns < group.weight / 2)
			continue;
		affected->slow[affected->nr_slow++] = all->slow[i];
		members[i / 64] |= 1ULL << i % 64;
	}
}

struct cause_identity {
	struct key_args args;
	uint64_t key;
	const char *culprit;   /* the first, or NULL */
	uint64_t request_kind; /* which stands in for that, unless it is 0 */
};

static bool is_of_cause(const struct charge *charge, const void *ctx)
{
	const struct cause_identity *identity = ctx;

	return cause_key(charge, identity->args) == identity->key &&
	       (identity->request_kind
			? request_kind_key(charge, identity->args) == identity->request_kind
			: charge->culprit == identity->culprit);
}

static void describe(const struct comparison *all, const struct comparison *affected,
		     struct entry_group group, struct key_args args, struct tail_cause *cause)
{
	struct cause_identity identity = { .args = args,
					   .key = cause_key(group.entries->charge, args) };
	struct entry_group stack, process;

	cause->category = group.entries->charge->category;
	cause->extra_ns = (uint64_t)fmin(group.weight + 0.5, 0x1p63);
	cause->instances = affected->nr_slow;
	cause->path = innermost(group, false);
	cause->async = all->slow[0]->async;
	cause->ahead = group.entries->charge->ahead;
	cause->meanwhile = group.entries->charge->meanwhile;
	if (cause->ahead == TAIL_AHEAD_ORDINARY)
		cause->nr_ahead = median_ahead(affected);
	weigh_flags(group, cause);
	split(group, process_key, no_args, &process, 1);
	if (process.weight >= MOST * group.weight)
		cause->process = process.entries->charge->process;
	name_culprits(group, cause);
	name_wait(all, group, cause);
	name_culprit_block(group, cause);
	name_file(group, cause);
	if (cause->category == TIME_ON_CPU && cause->purpose == TAIL_FOR_LOCK)
		name_spin_holder(affected, cause);
	identity.request_kind = name_requests(group, args, &cause->requests);
	split(group, stack_key, no_args, &stack, 1);
	if (stack.weight >= group.weight / 2)
		cause->stack = stack.entries->charge->stack;
	if (timed_out(group, cause))
		cause->purpose = TAIL_FOR_TIMEOUT;
	compare_counters(affected, cause);
	cause->nr_clues = find_clues(affected, cause->path, cause->clues);
	identity.culprit = cause->culprits[0].name;
	identify_code(all, affected, (struct charge_filter){ is_of_cause, &identity }, cause);
	if (!is_by_chance(all->subject, cause))
		return;
	cause->requests = (struct tail_requests){ 0 };
	/* The code is now told as the first thread's, so the others' samples must go. */
	if (cause->nr_culprits > 1) {
		identity.request_kind = 0;
		cause->code = (struct tail_code){ 0 };
		identify_code(all, affected, (struct charge_filter){ is_of_cause, &identity },
			      cause);
	}
}

static void add_entries(struct entry_group *group, const struct instance *instance, uint32_t index,
			double scale)
{
	for (size_t i = 0; i < instance->nr_charges; i++, group->size++)
		group->entries[group->size] = (struct entry){
			.charge = &instance->charges[i],
			.instance = index,
			.order = group->size,
			.weight = scale * (double)instance->charges[i].ns,
		};
}

/*
 * One outlier must not outvote a cause that recurs, so no instance weighs more than the third
 * slowest does, or the second of a few. Outliers are listed among the worst, each with its own
 * cause.
 */
static void weigh(const struct comparison *comparison, struct entry_group *all)
{
	const struct reservoir *typical = &comparison->subject->typical;
	uint32_t count = comparison->nr_slow, outliers = count >= 10 ? 2 : count >= 3;
	double p50_ns = (double)comparison->subject->result.p50_ns;
	double durations[MAX_COMPARED], limit_ns, total = 0;

	for (uint32_t i = 0; i < count; i++)
		durations[i] = (double)comparison->slow[i]->dur_ns;
	quantile_of(durations, count, 1);
	limit_ns = durations[count - 1 - outliers];
	for (uint32_t i = 0; i < count; i++) {
		double ns = (double)comparison->slow[i]->dur_ns, scale = 1.0 / count;

		if (ns > limit_ns && limit_ns > p50_ns)
			scale *= (limit_ns - p50_ns) / (ns - p50_ns);
		add_entries(all, comparison->slow[i], i, scale);
		total += scale;
	}
	for (uint32_t i = 0; i < typical->size; i++)
		add_entries(all, &typical->instances[i], TYPICAL, -total / typical->size);
}

static void find_major_kinds(struct entry_group all, struct major_kinds *major)
{
	struct entry_group top[TAIL_MAX_CAUSES + 1];
	double total = split(all, request_kind_key, no_args, top, ARRAY_SIZE(top)).weight;
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(top) && count < ARRAY_SIZE(major->kinds); i++)
		if (top[i].size && top[i].entries->key && top[i].weight >= MIN_KIND_SHARE * total)
			major->kinds[count++] = top[i].entries->key;
}

uint32_t rank_causes(const struct comparison *comparison, struct tail_cause *causes, uint32_t max)
{
	const struct reservoir *typical = &comparison->subject->typical;
	struct entry_group all = { .store = comparison->store }, top[2 * TAIL_MAX_CAUSES];
	struct major_kinds major = { 0 };
	const struct key_args args = { .major = &major };
	struct comparison affected;
	size_t nr_charges = 1;
	uint32_t found = 0;
	double total;

	for (uint32_t i = 0; i < comparison->nr_slow; i++)
		nr_charges += comparison->slow[i]->nr_charges;
	for (uint32_t i = 0; i < typical->size; i++)
		nr_charges += typical->instances[i].nr_charges;
	all.entries = calloc(nr_charges, sizeof(*all.entries));
	if (!all.entries) {
		comparison->store->out_of_memory = true;
		return 0;
	}
	weigh(comparison, &all);
	find_major_kinds(all, &major);
	total = split(all, cause_key, args, top, ARRAY_SIZE(top)).weight;
	for (size_t i = 0; i < ARRAY_SIZE(top) && top[i].size && found < max; i++) {
		if (top[i].weight < fmax(MIN_SHARE * total, 1))
			break;
		causes[found] = (struct tail_cause){ .share = top[i].weight / total };
		find_affected(comparison, top[i], &affected, causes[found].members);
		/* What befell one instance among many is an accident. */
		if (affected.nr_slow < (comparison->nr_slow >= 5 ? 2U : 1U))
			continue;
		describe(comparison, &affected, top[i], args, &causes[found++]);
	}
	free(all.entries);
	return found;
}

bool cause_involves(const struct tail_cause *cause, const char *name)
{
	const struct tail_path *paths[] = { cause->path, cause->culprit_span };

	for (size_t i = 0; cause->async && i < ARRAY_SIZE(paths); i++)
		for (const struct tail_path *path = paths[i]; path; path = path->parent)
			if (path->name == name)
				return true;
	return cause->category == TIME_UPSTREAM && !strcmp(name, TAIL_SOCKET_CALL);
}
