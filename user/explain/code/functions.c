// SPDX-License-Identifier: BSD-2-Clause
/*
 * A function's time is its share of the samples times the time that was measured. Counting a period
 * for each sample would be wrong, since a sample makes an instance likelier to be a slow one.
 *
 * The search starts from a function that typical instances are hardly in, and goes inwards for as
 * long as one callee keeps most of its extra time. It goes by function and not by whole stack, so
 * that cut stacks, recursion and several callers do not scatter the samples.
 */
#include "explain/code/functions.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "explain/code/call_path.h"
#include "explain/code/chance.h"

#define ANY_FUNCTION UINT32_MAX
#define NOT_IN_STACK UINT32_MAX
#define MIN_FIRST_SHARE 0.33
#define MIN_PATH_SHARE 0.2 /* of the extra time */
#define MOST 0.6
#define NEARLY_ALL 0.8
#define MIN_LIFT 2
#define PARTING_LIFT 10
#define MIN_CALLEE_SHARE 0.15 /* of its caller's samples */
#define MIN_CALLEE_SAMPLES 5
/* A culprit has no typical side. A function is named if it holds significantly more than this. */
#define CULPRIT_BASE_RATE 0.1
/* With fewer, only the thread's main loop would have enough of them. */
#define MIN_SAMPLES_FOR_CALLER 10

struct function_tally {
	uint32_t hits[NR_POOL_SIDES];
	uint32_t last;	 /* the sample that was counted last, from 1 */
	uint64_t height; /* the sum of its distances from the innermost frame */
};

struct search {
	struct pool *pool;
	struct function_tally *tallies; /* these three are by the function's number */
	uint8_t *roles;
	double *lifts; /* its share of slow samples over that of typical ones; 0 if not significant
			*/
	uint32_t nr_functions;
	uint32_t candidates;
	uint32_t *lines; /* room for one of each sample */
};

/* Its innermost place. */
static uint32_t index_of(const struct sampled_stack *stack, uint32_t function)
{
	if (function == ANY_FUNCTION)
		return stack->nr_functions;
	for (uint32_t i = 0; i < stack->nr_functions; i++)
		if (stack->functions[i] == function)
			return i;
	return NOT_IN_STACK;
}

/* Of the samples left that have @function, tallies what it calls, or else it and its callers. */
static void tally_around(struct search *search, uint32_t function, bool callees)
{
	memset(search->tallies, 0, search->nr_functions * sizeof(*search->tallies));
	for (uint32_t i = 0; i < search->pool->size; i++) {
		const struct pooled_sample *sample = &search->pool->samples[i];
		uint32_t at = sample->named ? NOT_IN_STACK : index_of(sample->stack, function);
		uint32_t end = callees ? at : sample->stack->nr_functions;

		for (uint32_t j = callees ? 0 : at; at != NOT_IN_STACK && j < end; j++) {
			struct function_tally *tally =
				&search->tallies[sample->stack->functions[j]];

			if (tally->last == i + 1)
				continue;
			tally->last = i + 1;
			tally->hits[sample->side]++;
			tally->height += sample->side == POOL_SLOW ? j : 0;
		}
	}
}

static double share_of(const struct pool *pool, const uint32_t *hits, enum pool_side side)
{
	return pool->count[side] ? (double)hits[side] / pool->count[side] : 0;
}

static double time_of(const struct pool *pool, const uint32_t *hits, enum pool_side side)
{
	return share_of(pool, hits, side) * pool->ns[side];
}

/* As a share of the cause's. */
static double extra_of(const struct pool *pool, const uint32_t *hits)
{
	double all =
		time_of(pool, pool->count, POOL_SLOW) - time_of(pool, pool->count, POOL_TYPICAL);

	return (time_of(pool, hits, POOL_SLOW) - time_of(pool, hits, POOL_TYPICAL)) / fmax(all, 1);
}

static bool is_rare(const struct search *search, double chance)
{
	return chance * search->candidates < SIGNIFICANCE;
}

static bool splits_rarely(const struct search *search, const uint32_t *hits, const uint32_t *totals)
{
	return is_rare(search, chance_of_split(hits[POOL_SLOW], totals[POOL_SLOW],
					       hits[POOL_TYPICAL], totals[POOL_TYPICAL]));
}

static void find_lifts(struct search *search)
{
	const struct pool *pool = search->pool;

	tally_around(search, ANY_FUNCTION, true);
	for (uint32_t i = 0; i < search->nr_functions; i++)
		search->candidates += search->tallies[i].hits[POOL_SLOW] > 0;
	for (uint32_t i = 0; i < search->nr_functions; i++) {
		const uint32_t *hits = search->tallies[i].hits;

		if (extra_of(pool, hits) >= MIN_PATH_SHARE &&
		    splits_rarely(search, hits, pool->count))
			search->lifts[i] = share_of(pool, hits, POOL_SLOW) /
					   fmax(share_of(pool, hits, POOL_TYPICAL), 1e-9);
	}
}

/* The tallied function with the most extra time, if that is @least or more; of equals the inner. */
static uint32_t heaviest(const struct search *search, bool distinct, double least, double *extra)
{
	uint32_t best = ANY_FUNCTION;

	for (uint32_t i = 0; i < search->nr_functions; i++) {
		const struct function_tally *tally = &search->tallies[i];
		double its = extra_of(search->pool, tally->hits);

		if (its < least || (distinct && search->lifts[i] < MIN_LIFT) ||
		    (best != ANY_FUNCTION && its == least &&
		     tally->height >= search->tallies[best].height))
			continue;
		best = i;
		*extra = least = its;
	}
	return best;
}

/* A culprit's callee with too few samples to be named must not cost its caller the naming. */
static bool would_lose_it(const struct search *search, uint32_t hot, uint32_t callee)
{
	return search->pool->of_culprit && hot != ANY_FUNCTION &&
	       search->pool->count[POOL_SLOW] >= MIN_SAMPLES_FOR_CALLER &&
	       !is_rare(search, chance_of_hits(search->tallies[callee].hits[POOL_SLOW],
					       search->pool->count[POOL_SLOW], CULPRIT_BASE_RATE));
}

static uint32_t find_hot(struct search *search, bool first)
{
	double extra = 0, least = MIN_FIRST_SHARE;
	uint32_t hot, callee;

	tally_around(search, ANY_FUNCTION, true);
	hot = heaviest(search, true, first ? MIN_FIRST_SHARE : MIN_PATH_SHARE, &extra);
	if (hot != ANY_FUNCTION)
		least = fmax(MOST * extra, MIN_PATH_SHARE);
	/* Mutual recursion could lead round in a circle. */
	for (int steps = 0; steps < 64; steps++, hot = callee) {
		tally_around(search, hot, true);
		callee = heaviest(search, false, least, &extra);
		if (callee == ANY_FUNCTION || would_lose_it(search, hot, callee))
			break;
	}
	return hot;
}

/* Sets the roles, and gives the slow sample's stack that has most of the usual way to @hot. */
static const struct sampled_stack *find_way(struct search *search, uint32_t hot)
{
	const struct sampled_stack *best = NULL;
	uint64_t best_score = 0;

	tally_around(search, hot, false);
	for (uint32_t i = 0; i < search->nr_functions; i++) {
		bool usual = search->tallies[i].hits[POOL_SLOW] >=
			     NEARLY_ALL * search->tallies[hot].hits[POOL_SLOW];

		search->roles[i] = !usual			      ? ROLE_NONE
				   : search->lifts[i] >= PARTING_LIFT ? ROLE_DISTINCT
								      : ROLE_SHARED;
	}
	for (uint32_t i = 0; i < search->pool->count[POOL_SLOW]; i++) {
		const struct pooled_sample *sample = &search->pool->samples[i];
		const uint32_t *functions = sample->stack->functions;
		uint64_t score = 0;

		for (uint32_t j = index_of(sample->stack, hot); j < sample->stack->nr_functions;
		     j++)
			score += search->roles[functions[j]] != ROLE_NONE;
		if (!sample->named && score > best_score) {
			best_score = score;
			best = sample->stack;
		}
	}
	return best;
}

struct match {
	uint32_t functions[TAIL_MAX_FRAMES + 1];
	uint32_t size;
};

static bool matches(const struct match *match, const struct pooled_sample *sample)
{
	for (uint32_t i = 0; i < match->size; i++)
		if (index_of(sample->stack, match->functions[i]) == NOT_IN_STACK)
			return false;
	return !sample->named;
}

static int by_line(const void *a, const void *b)
{
	return (*(const uint32_t *)a > *(const uint32_t *)b) -
	       (*(const uint32_t *)a < *(const uint32_t *)b);
}

static uint32_t commonest_line(struct search *search, const struct match *match, uint32_t function)
{
	uint32_t *lines = search->lines, count = 0, best = 0, best_run = 0;

	for (uint32_t i = 0; i < search->pool->count[POOL_SLOW]; i++) {
		const struct sampled_stack *stack = search->pool->samples[i].stack;

		if (matches(match, &search->pool->samples[i]))
			lines[count++] = sampled_frame(stack, index_of(stack, function))->line;
	}
	qsort(lines, count, sizeof(*lines), by_line);
	for (uint32_t i = 0, run = 0; i < count; i++) {
		run = i && lines[i] == lines[i - 1] ? run + 1 : 1;
		if (lines[i] && run > best_run) {
			best_run = run;
			best = lines[i];
		}
	}
	return best;
}

/* The kernel's work below the sample's @function, or else the first thing with a name. */
static uint32_t callee_of(const struct sampled_stack *stack, uint32_t function)
{
	uint32_t at = index_of(stack, function);

	if (stack->work)
		return at ? 0 : NOT_IN_STACK;
	for (uint32_t i = at; i--;)
		if (frame_tells(sampled_frame(stack, i), sampled_frame(stack, at)))
			return i;
	return NOT_IN_STACK;
}

/* Adds the commonest callee of the last function that is not among @found yet. */
static bool add_callee(struct search *search, const struct match *match, uint32_t *found,
		       struct tail_call_path *path)
{
	uint32_t last = match->functions[match->size - 1];
	struct tail_callee best = { 0 };

	memset(search->tallies, 0, search->nr_functions * sizeof(*search->tallies));
	for (uint32_t i = 0; i < search->pool->count[POOL_SLOW]; i++) {
		const struct sampled_stack *stack = search->pool->samples[i].stack;
		bool skip = !matches(match, &search->pool->samples[i]);
		uint32_t at = skip ? NOT_IN_STACK : callee_of(stack, last);

		for (uint32_t j = 0; j < path->nr_callees && at != NOT_IN_STACK; j++)
			skip |= stack->functions[at] == found[j];
		if (skip || at == NOT_IN_STACK ||
		    ++search->tallies[stack->functions[at]].hits[POOL_SLOW] <= best.samples)
			continue;
		found[path->nr_callees] = stack->functions[at];
		best = (struct tail_callee){ .frame = sampled_frame(stack, at),
					     .samples = best.samples + 1 };
		best.kernel = best.frame ? TAIL_KERNEL_NONE : stack->work;
		best.syscall = best.frame ? NULL : stack->syscall;
	}
	if (best.samples < fmax(MIN_CALLEE_SAMPLES, MIN_CALLEE_SHARE * path->samples))
		return false;
	path->callees[path->nr_callees++] = best;
	return path->nr_callees < TAIL_MAX_CALLEES;
}

/*
 * Where slow and typical instances run the same code, only the time tells them apart, and a
 * hypervisor that stalls a thread adds time too. But a stall yields one sample however long it is,
 * so here the first sample of each instance is not counted.
 */
static bool runs_longer(const struct search *search, uint32_t hits, uint32_t instances)
{
	const struct pool *pool = search->pool;
	double rate = pool->ns[POOL_TYPICAL] / fmax(pool->ns[POOL_SLOW], 1);
	uint32_t repeats = hits - instances;

	return rate <= 1.0 / MIN_LIFT && repeats >= hits / 3 &&
	       (double)pool->taken >= pool->due / 2 &&
	       is_rare(search, chance_of_hits(repeats, pool->count[POOL_SLOW] - instances,
					      fmax(rate, CULPRIT_BASE_RATE)));
}

/* Counts the samples of @path, and tells whether chance is ruled out. */
static bool test_path(const struct search *search, const struct match *match,
		      struct tail_call_path *path)
{
	const struct pool *pool = search->pool;
	uint32_t hits[NR_POOL_SIDES] = { 0 }, instances = 0;
	bool seen[MAX_COMPARED] = { false };

	for (size_t i = 0; i < pool->size; i++) {
		const struct pooled_sample *sample = &pool->samples[i];

		if (!matches(match, sample))
			continue;
		hits[sample->side]++;
		if (sample->side == POOL_SLOW && !seen[sample->instance]) {
			seen[sample->instance] = true;
			instances++;
		}
	}
	path->samples = hits[POOL_SLOW];
	path->typical_samples = hits[POOL_TYPICAL];
	path->share = extra_of(pool, hits);
	if (pool->of_culprit)
		return is_rare(search, chance_of_hits(path->samples, pool->count[POOL_SLOW],
						      CULPRIT_BASE_RATE));
	if (time_of(pool, hits, POOL_SLOW) < MIN_LIFT * time_of(pool, hits, POOL_TYPICAL))
		return false;
	/* The second test is for a span that typical instances are hardly in. */
	path->distinct = splits_rarely(search, hits, pool->count) ||
			 splits_rarely(search, hits, pool->count_anywhere);
	return path->distinct || runs_longer(search, path->samples, instances);
}

static bool calls_named(const struct pool *pool, uint32_t function)
{
	int balance = 0;

	for (uint32_t i = 0; i < pool->count[POOL_SLOW]; i++)
		if (pool->samples[i].named)
			balance +=
				index_of(pool->samples[i].stack, function) != NOT_IN_STACK ? 1 : -1;
	return balance > 0;
}

static bool find_path(struct search *search, const struct tail_code *code,
		      struct tail_call_path *path)
{
	uint32_t hot = find_hot(search, !code->nr_paths);
	const struct sampled_stack *stack = hot == ANY_FUNCTION ? NULL : find_way(search, hot);
	uint32_t callees[TAIL_MAX_CALLEES];
	struct match match = { 0 };

	if (!stack)
		return false;
	*path = (struct tail_call_path){ 0 };
	call_path_choose(stack, index_of(stack, hot), search->roles, path, match.functions);
	match.size = path->nr_frames;
	if (path->kernel)
		match.functions[match.size++] = hot;
	if (!test_path(search, &match, path))
		return false;
	/* What is left of a common caller once its callees have been named tells nothing new. */
	if (!path->distinct && calls_named(search->pool, hot) && path->share < code->paths[0].share)
		return false;
	for (uint32_t i = 0; i < path->nr_frames; i++)
		path->frames[i].line = commonest_line(search, &match, match.functions[i]);
	while (add_callee(search, &match, callees, path))
		continue;
	for (size_t i = 0; i < search->pool->size; i++)
		search->pool->samples[i].named |= matches(&match, &search->pool->samples[i]);
	return true;
}

static void add_path(struct tail_code *code, const struct tail_call_path *path)
{
	uint32_t rank = code->nr_paths++;

	for (; rank && code->paths[rank - 1].share < path->share; rank--)
		code->paths[rank] = code->paths[rank - 1];
	code->paths[rank] = *path;
}

void find_call_paths(const struct comparison *comparison, struct pool *pool, struct tail_code *code)
{
	struct search search = { .pool = pool };
	struct tail_call_path path;

	for (size_t i = 0; i < pool->size; i++)
		for (uint32_t j = 0; j < pool->samples[i].stack->nr_functions; j++)
			search.nr_functions = max_u64(search.nr_functions,
						      pool->samples[i].stack->functions[j] + 1);
	if (!search.nr_functions)
		return;
	search.tallies = calloc(search.nr_functions, sizeof(*search.tallies));
	search.roles = calloc(search.nr_functions, sizeof(*search.roles));
	search.lifts = calloc(search.nr_functions, sizeof(*search.lifts));
	search.lines = calloc(pool->size, sizeof(*search.lines));
	if (search.tallies && search.roles && search.lifts && search.lines) {
		find_lifts(&search);
		while (code->nr_paths < TAIL_MAX_CALL_PATHS && find_path(&search, code, &path))
			add_path(code, &path);
	} else {
		comparison->store->out_of_memory = true;
	}
	free(search.tallies);
	free(search.roles);
	free(search.lifts);
	free(search.lines);
}
