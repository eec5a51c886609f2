// SPDX-License-Identifier: BSD-2-Clause
/*
 * Splits the extra time of slow instances into causes. Each cell of a slow instance weighs for its
 * cause and each cell of a typical one against it, so the weights sum to the difference of means.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "explain/tail_sample.h"

#define MIN_SHARE 0.03
/* A span, a stack or a thread is named if it holds this much of its cause. */
#define MOST 0.6
#define MIN_CULPRIT_SHARE 0.1
#define TYPICAL UINT32_MAX

struct entry {
	const struct cell *cell;
	uint64_t key;	 /* that the entries are sorted by at the moment */
	uint32_t sample; /* in comparison.slow, or TYPICAL */
	uint32_t order;	 /* so that ties fall the same way in every run */
	double weight;
};

/* Entries with one key. */
struct run {
	struct entry *entries;
	size_t size;
	double weight;
};

typedef uint64_t (*key_fn)(const struct cell *cell, uint32_t depth);

static int by_key(const void *a, const void *b)
{
	const struct entry *left = a, *right = b;

	if (left->key != right->key)
		return left->key < right->key ? -1 : 1;
	return (left->order > right->order) - (left->order < right->order);
}

static bool heavier(const struct run *a, const struct run *b)
{
	return a->weight != b->weight ? a->weight > b->weight
				      : b->size && a->entries->order < b->entries->order;
}

/*
 * Sorts @whole by a key and leaves its @max heaviest runs in @top. They last until it is sorted
 * again. Returns the sum of all the runs that weigh more than nothing.
 */
static double split(struct run whole, key_fn key, uint32_t depth, struct run *top, size_t max)
{
	double positive = 0;

	memset(top, 0, max * sizeof(*top));
	for (size_t i = 0; i < whole.size; i++)
		whole.entries[i].key = key(whole.entries[i].cell, depth);
	if (whole.size)
		qsort(whole.entries, whole.size, sizeof(*whole.entries), by_key);
	for (size_t i = 0; i < whole.size;) {
		struct run run = { .entries = &whole.entries[i] };
		size_t rank = max;

		for (; i < whole.size && whole.entries[i].key == run.entries->key; i++, run.size++)
			run.weight += whole.entries[i].weight;
		positive += fmax(run.weight, 0);
		for (; rank && heavier(&run, &top[rank - 1]); rank--)
			if (rank < max)
				top[rank] = top[rank - 1];
		if (rank < max)
			top[rank] = run;
	}
	return positive;
}

static uint64_t path_id(const struct tail_path *path)
{
	return path ? path->id : 0;
}

/*
 * What makes two cells one cause. A wait for a CPU strikes wherever the thread happens to be, and
 * so may a wait for another thread's span. The rest belong to the place in the code.
 */
static uint64_t cause_key(const struct cell *cell, uint32_t depth)
{
	uint64_t state = (uint64_t)cell->state << 33;
	const struct tail_path *span = cell->culprit_span;

	(void)depth;
	switch (cell->state) {
	case TAIL_RUN_QUEUE:
	case TAIL_THROTTLED:
	case TAIL_PROBE:
	case TAIL_FLUSH:
		return state;
	case TAIL_FUTEX:
	case TAIL_OTHER_WAIT:
		while (span && span->parent)
			span = span->parent;
		return span ? state | 1ULL << 32 | span->id : state | path_id(cell->path);
	default:
		return state | path_id(cell->path);
	}
}

static const struct tail_path *path_at(const struct tail_path *path, uint32_t depth)
{
	while (path && path->depth > depth)
		path = path->parent;
	return path && path->depth == depth ? path : NULL;
}

static uint64_t place_key(const struct cell *cell, uint32_t depth)
{
	return (uintptr_t)path_at(cell->path, depth);
}

static uint64_t culprit_span_key(const struct cell *cell, uint32_t depth)
{
	return (uintptr_t)path_at(cell->culprit_span, depth);
}

static uint64_t culprit_key(const struct cell *cell, uint32_t depth)
{
	(void)depth;
	return (uintptr_t)cell->culprit;
}

static uint64_t tid_key(const struct cell *cell, uint32_t depth)
{
	(void)depth;
	return (uint32_t)cell->tid;
}

static uint64_t stack_key(const struct cell *cell, uint32_t depth)
{
	(void)depth;
	return (uintptr_t)(cell->stack.user ?: cell->stack.kernel);
}

/* The innermost span that holds most of @whole: where it was spent, or where its culprit was. */
static const struct tail_path *innermost(struct run whole, bool of_culprit)
{
	const struct tail_path *path = NULL;
	struct run run = whole;

	for (uint32_t depth = 0; depth < TAIL_MAX_DEPTH; depth++) {
		const struct cell *cell;

		split(run, of_culprit ? culprit_span_key : place_key, depth, &run, 1);
		if (!run.size || !run.entries->key || run.weight < MOST * whole.weight)
			break;
		cell = run.entries->cell;
		path = path_at(of_culprit ? cell->culprit_span : cell->path, depth);
	}
	return path;
}

/* The runs that weigh more than nothing, in what split() has just sorted. */
static uint32_t count_runs(struct run whole)
{
	uint32_t count = 0;
	double weight = 0;

	for (size_t i = 0; i < whole.size; i++) {
		weight += whole.entries[i].weight;
		if (i + 1 < whole.size && whole.entries[i + 1].key == whole.entries[i].key)
			continue;
		count += weight > 0;
		weight = 0;
	}
	return count;
}

static void name_culprits(struct run whole, struct tail_cause *cause)
{
	struct run names[TAIL_MAX_CULPRITS + 1], thread;
	double total = split(whole, culprit_key, 0, names, ARRAY_SIZE(names));

	for (size_t i = 0; i < ARRAY_SIZE(names) && cause->nr_culprits < TAIL_MAX_CULPRITS; i++) {
		struct tail_culprit *culprit = &cause->culprits[cause->nr_culprits];

		if (names[i].weight < MIN_CULPRIT_SHARE * total || !names[i].entries->cell->culprit)
			continue;
		if (!cause->nr_culprits++ && names[i].weight >= total / 2)
			cause->culprit_span = innermost(names[i], true);
		split(names[i], tid_key, 0, &thread, 1);
		*culprit = (struct tail_culprit){ .name = names[i].entries->cell->culprit,
						  .tid = thread.entries->cell->tid,
						  .nr_threads = 1,
						  .share = names[i].weight / total };
		if (thread.weight < 0.9 * names[i].weight)
			culprit->nr_threads = count_runs(names[i]);
	}
}

/* The slow instances that have at least half as much of it as the mean. */
static void find_affected(const struct comparison *all, struct run run, struct comparison *affected)
{
	double ns[MAX_SAMPLES] = { 0 }, typical_ns = 0;

	for (const struct entry *entry = run.entries; entry < run.entries + run.size; entry++) {
		if (entry->sample == TYPICAL)
			typical_ns += (double)entry->cell->ns / all->subject->typical.size;
		else
			ns[entry->sample] += (double)entry->cell->ns;
	}
	affected->store = all->store;
	affected->subject = all->subject;
	affected->nr_slow = 0;
	for (uint32_t i = 0; i < all->nr_slow; i++)
		if (ns[i] - typical_ns >= run.weight / 2)
			affected->slow[affected->nr_slow++] = all->slow[i];
}

static void describe(const struct comparison *affected, struct run run, struct tail_cause *cause)
{
	struct run stack;

	cause->state = run.entries->cell->state;
	cause->extra_ns = (uint64_t)fmin(run.weight + 0.5, 0x1p63);
	cause->instances = affected->nr_slow;
	cause->path = innermost(run, false);
	name_culprits(run, cause);
	split(run, stack_key, 0, &stack, 1);
	if (stack.weight >= run.weight / 2)
		cause->stack = stack.entries->cell->stack;
	compare_counters(affected, cause);
	cause->nr_clues = find_clues(affected, cause->path, cause->clues);
}

static void add_entries(struct run *run, const struct sample *sample, uint32_t index, double scale)
{
	for (size_t i = 0; i < sample->nr_cells; i++, run->size++)
		run->entries[run->size] = (struct entry){
			.cell = &sample->cells[i],
			.sample = index,
			.order = run->size,
			.weight = scale * (double)sample->cells[i].ns,
		};
}

/*
 * One freak must not outvote a cause that recurs, so no instance weighs more than the third slowest
 * does, or the second of a few. Freaks are listed among the worst, each with its own cause.
 */
static void weigh(const struct comparison *comparison, struct run *all)
{
	const struct sample_set *typical = &comparison->subject->typical;
	uint32_t count = comparison->nr_slow, freaks = count >= 10 ? 2 : count >= 3;
	double p50_ns = (double)comparison->subject->result.p50_ns;
	double durations[MAX_SAMPLES], limit_ns, total = 0;

	for (uint32_t i = 0; i < count; i++)
		durations[i] = (double)comparison->slow[i]->dur_ns;
	quantile_of(durations, count, 1);
	limit_ns = durations[count - 1 - freaks];
	for (uint32_t i = 0; i < count; i++) {
		double ns = (double)comparison->slow[i]->dur_ns, scale = 1.0 / count;

		if (ns > limit_ns && limit_ns > p50_ns)
			scale *= (limit_ns - p50_ns) / (ns - p50_ns);
		add_entries(all, comparison->slow[i], i, scale);
		total += scale;
	}
	for (uint32_t i = 0; i < typical->size; i++)
		add_entries(all, &typical->samples[i], TYPICAL, -total / typical->size);
}

uint32_t rank_causes(const struct comparison *comparison, struct tail_cause *causes, uint32_t max)
{
	const struct sample_set *typical = &comparison->subject->typical;
	struct run all = { 0 }, top[2 * TAIL_MAX_CAUSES];
	struct comparison affected;
	size_t nr_cells = 1;
	uint32_t found = 0;
	double total;

	for (uint32_t i = 0; i < comparison->nr_slow; i++)
		nr_cells += comparison->slow[i]->nr_cells;
	for (uint32_t i = 0; i < typical->size; i++)
		nr_cells += typical->samples[i].nr_cells;
	all.entries = calloc(nr_cells, sizeof(*all.entries));
	if (!all.entries) {
		comparison->store->out_of_memory = true;
		return 0;
	}
	weigh(comparison, &all);
	total = split(all, cause_key, 0, top, ARRAY_SIZE(top));
	for (size_t i = 0; i < ARRAY_SIZE(top) && top[i].size && found < max; i++) {
		if (top[i].weight < fmax(MIN_SHARE * total, 1))
			break;
		find_affected(comparison, top[i], &affected);
		/* What befell one instance among many is an accident. */
		if (affected.nr_slow < (comparison->nr_slow >= 5 ? 2U : 1U))
			continue;
		causes[found] = (struct tail_cause){ .share = top[i].weight / total };
		describe(&affected, top[i], &causes[found++]);
	}
	free(all.entries);
	return found;
}
