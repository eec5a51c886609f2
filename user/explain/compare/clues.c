// SPDX-License-Identifier: BSD-2-Clause
/*
 * Tells which fields, counters and overlaps set slow instances apart. Each candidate splits the
 * instances into those that show it and those that do not. It is a clue if the difference is large,
 * and Fisher's exact test rules out chance even after allowing for all the candidates tried.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "abi/stream.h"
#include "explain/code/chance.h"
#include "explain/compare/clues.h"
#include "explain/waits/purpose.h"

#define MIN_SLOW_RATE 0.3
#define MIN_LIFT 2
/* A number is unusual if few typical instances go as far, and it is this far from their median. */
#define UNUSUAL_QUANTILE 0.95
#define UNUSUAL_FACTOR 2
#define UNUSUAL_COUNTER_FACTOR 1.25
#define MIN_FAULTS 8
#define LARGE_MESSAGE_BYTES (16 * 1024)
#define MAX_FOUND 16 /* before those that only echo others are dropped */

/* A feature's value in each instance; NaN where it is not known. */
struct values {
	double slow[MAX_COMPARED];
	double typical[MAX_COMPARED];
};

static int by_value(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

double quantile_of(double *values, size_t count, double share)
{
	size_t sorted = 1;

	/* Most features have one value, and most lists are asked more than once. */
	while (sorted < count && values[sorted - 1] <= values[sorted])
		sorted++;
	if (sorted < count)
		qsort(values, count, sizeof(*values), by_value);
	return values[(size_t)fmax(ceil(share * (double)count) - 1, 0)];
}

static double slow_rate(const struct tail_clue *clue)
{
	return (double)clue->slow_hits / clue->slow_total;
}

static double typical_rate(const struct tail_clue *clue)
{
	return (double)clue->typical_hits / clue->typical_total;
}

static double strength(const struct tail_clue *clue)
{
	return slow_rate(clue) - typical_rate(clue);
}

static bool is_significant(const struct tail_clue *clue, size_t candidates)
{
	return clue->slow_hits >= 2 && clue->typical_total && slow_rate(clue) >= MIN_SLOW_RATE &&
	       slow_rate(clue) >= MIN_LIFT * typical_rate(clue) &&
	       chance_of_split(clue->slow_hits, clue->slow_total, clue->typical_hits,
			       clue->typical_total) *
			       (double)candidates <
		       SIGNIFICANCE;
}

/* Most instances have theirs in the same order, so it starts at @place, where the last one was. */
static const struct feature *find_feature(const struct instance *instance,
					  const struct feature *like, size_t *place)
{
	if (*place < instance->nr_features && feature_equals(&instance->features[*place], like))
		return &instance->features[*place];
	for (size_t i = 0; i < instance->nr_features; i++)
		if (feature_equals(&instance->features[i], like))
			return &instance->features[*place = i];
	return NULL;
}

/* An overlap is measured against @usual_ns less than the instance took. */
static double value_in(const struct instance *instance, const struct feature *like,
		       uint64_t usual_ns, size_t *place)
{
	const struct feature *feature = find_feature(instance, like, place);

	if (!feature)
		return like->kind == TAIL_CLUE_NUMBER || like->kind == TAIL_CLUE_COUNTER ? NAN : 0;
	if (like->kind == TAIL_CLUE_OVERLAP)
		return fmin(feature->number / (double)(sub_or_zero(instance->dur_ns, usual_ns) + 1),
			    1);
	return feature->number;
}

/* Leaves the known values, and their numbers in the clue. */
static struct tail_clue gather(const struct comparison *comparison, const struct feature *like,
			       struct values *values)
{
	const struct subject *subject = comparison->subject;
	struct tail_clue clue = { .kind = like->kind,
				  .name = like->name,
				  .owner = like->owner,
				  .value = like->value,
				  .quoted = like->quoted,
				  .tid = like->tid };
	size_t place = 0;

	for (uint32_t i = 0; i < comparison->nr_slow; i++) {
		values->slow[clue.slow_total] =
			value_in(comparison->slow[i], like, subject->result.p50_ns, &place);
		clue.slow_total += !isnan(values->slow[clue.slow_total]);
	}
	for (uint32_t i = 0; i < subject->typical.size; i++) {
		values->typical[clue.typical_total] =
			value_in(&subject->typical.instances[i], like, 0, &place);
		clue.typical_total += !isnan(values->typical[clue.typical_total]);
	}
	return clue;
}

/* Counts the values beyond @limit: above it if @sign is 1, and below if it is -1. */
static void count_hits(struct tail_clue *clue, const struct values *values, double limit, int sign)
{
	double hits[MAX_COMPARED];

	clue->slow_hits = clue->typical_hits = 0;
	for (uint32_t i = 0; i < clue->slow_total; i++)
		if (sign * values->slow[i] > sign * limit)
			hits[clue->slow_hits++] = values->slow[i];
	for (uint32_t i = 0; i < clue->typical_total; i++)
		clue->typical_hits += sign * values->typical[i] > sign * limit;
	clue->slow = clue->slow_hits ? quantile_of(hits, clue->slow_hits, 0.5) : NAN;
}

static bool is_unusual(struct tail_clue *clue, struct values *values, double factor, int sign,
		       size_t candidates)
{
	double rare = quantile_of(values->typical, clue->typical_total,
				  sign > 0 ? UNUSUAL_QUANTILE : 1 - UNUSUAL_QUANTILE);
	double margin = fabs(clue->typical) * (sign > 0 ? factor - 1 : 1 - 1 / factor);

	count_hits(clue, values, clue->typical + sign * fmax(fabs(rare - clue->typical), margin),
		   sign);
	return is_significant(clue, candidates);
}

/* A sequence number or a timestamp only says that the slow instances came in a bunch. */
static bool grows_with_time(const struct subject *subject, const struct feature *like)
{
	const struct instance *instances = subject->typical.instances;
	uint32_t pairs = 0, rising = 0;
	size_t place = 0;

	for (uint32_t i = 0, half = subject->typical.size / 2; i < half; i++) {
		double step = value_in(&instances[i + half], like, 0, &place) -
			      value_in(&instances[i], like, 0, &place);

		pairs += !isnan(step);
		rising +=
			instances[i + half].start_ns > instances[i].start_ns ? step > 0 : step < 0;
	}
	return pairs >= 5 && rising >= 0.9 * pairs;
}

/* Other instances of the same work that are slow at the same time are victims too. */
static bool is_own_work(const struct comparison *comparison, const char *name)
{
	for (uint32_t i = 0; i < comparison->nr_slow; i++)
		for (size_t j = 0; j < comparison->slow[i]->nr_features; j++)
			if (comparison->slow[i]->features[j].kind == TAIL_CLUE_CALLS &&
			    comparison->slow[i]->features[j].name == name)
				return true;
	return false;
}

static bool test_feature(const struct comparison *comparison, const struct feature *like,
			 size_t candidates, struct values *values, struct tail_clue *clue)
{
	*clue = gather(comparison, like, values);
	if (!clue->slow_total || !clue->typical_total)
		return false;
	clue->typical = quantile_of(values->typical, clue->typical_total, 0.5);
	switch (like->kind) {
	case TAIL_CLUE_VALUE:
	case TAIL_CLUE_OVERLAP:
		count_hits(clue, values, 0.5, 1);
		return is_significant(clue, candidates) &&
		       (like->kind == TAIL_CLUE_VALUE || !is_own_work(comparison, like->name));
	case TAIL_CLUE_NUMBER:
		return (is_unusual(clue, values, UNUSUAL_FACTOR, 1, 2 * candidates) ||
			is_unusual(clue, values, UNUSUAL_FACTOR, -1, 2 * candidates)) &&
		       !grows_with_time(comparison->subject, like);
	case TAIL_CLUE_COUNTER:
		return is_unusual(clue, values, UNUSUAL_COUNTER_FACTOR, 1, candidates);
	default:
		return is_unusual(clue, values, UNUSUAL_FACTOR, 1, candidates);
	}
}

static bool is_field(const struct tail_clue *clue)
{
	return clue->kind == TAIL_CLUE_VALUE || clue->kind == TAIL_CLUE_NUMBER;
}

static bool is_of_socket(const struct tail_clue *clue, const char *field)
{
	return is_field(clue) && (!field || !strncmp(clue->name, field, strlen(field))) &&
	       (!strcmp(clue->owner, TAIL_SOCKET_REQUEST) ||
		!strcmp(clue->owner, TAIL_SOCKET_CALL));
}

/*
 * A message's size is a label of its kind, unless it is large enough to take time. That there was
 * one call shows in its op, or as the cause, and so does one wait for a lock.
 */
static bool tells_nothing(const struct tail_clue *clue)
{
	if (clue->kind == TAIL_CLUE_CALLS)
		return clue->slow == 1 &&
		       (!strcmp(clue->name, TAIL_SOCKET_CALL) || names_lock_wait(clue->name));
	return is_of_socket(clue, "traceparent") ||
	       (is_of_socket(clue, "bytes_") &&
		(clue->kind == TAIL_CLUE_VALUE || clue->slow < LARGE_MESSAGE_BYTES ||
		 clue->slow < clue->typical));
}

/* An op has its usual client, protocol and status, which add nothing to it. */
static bool follows_from_op(const struct tail_clue *clue, const struct tail_clue *clues,
			    uint32_t count)
{
	if (!is_of_socket(clue, NULL) || clue->kind != TAIL_CLUE_VALUE || is_of_socket(clue, "op"))
		return false;
	for (uint32_t i = 0; i < count; i++)
		if (is_of_socket(&clues[i], "op") && strength(&clues[i]) > strength(clue) - 0.1)
			return true;
	return false;
}

static uint32_t drop_echoes(struct tail_clue *clues, uint32_t count)
{
	for (uint32_t i = count; i--;)
		if (follows_from_op(&clues[i], clues, count))
			memmove(&clues[i], &clues[i + 1], (--count - i) * sizeof(*clues));
	return count;
}

/* Keeps the strongest: one for each field, and one overlap, as the others lie in or around it. */
static uint32_t keep_clue(struct tail_clue *clues, uint32_t count, const struct tail_clue *clue)
{
	uint32_t slot = 0;

	while (slot < count &&
	       !(clue->kind == TAIL_CLUE_OVERLAP && clues[slot].kind == TAIL_CLUE_OVERLAP) &&
	       !(is_field(clue) && is_field(&clues[slot]) && clues[slot].name == clue->name &&
		 clues[slot].owner == clue->owner))
		slot++;
	slot = min_u64(slot, MAX_FOUND - 1);
	if (slot < count && strength(clue) <= strength(&clues[slot]))
		return count;
	count += slot == count;
	for (; slot && strength(clue) > strength(&clues[slot - 1]); slot--)
		clues[slot] = clues[slot - 1];
	clues[slot] = *clue;
	return count;
}

/* A feature, and how many of the slow instances have it. */
struct candidate {
	const struct feature *like; /* of the thread of most of them, if one thread has most */
	uint32_t count;
	uint32_t lead; /* of that thread, in Boyer and Moore's vote */
};

struct candidates {
	struct map by_key; /* to an index, plus 1 */
	struct candidate *items;
	size_t size, capacity;
};

static int by_feature(const void *a, const void *b)
{
	return feature_compare(((const struct candidate *)a)->like,
			       ((const struct candidate *)b)->like);
}

static void add_candidate(struct store *store, struct candidates *all,
			  const struct feature *feature)
{
	uint64_t key = (uintptr_t)feature->name * MAP_GOLDEN_RATIO ^ (uintptr_t)feature->value;
	struct candidate *candidate;
	uintptr_t place;

	while ((place = (uintptr_t)map_get(&all->by_key, key)) &&
	       !feature_equals(all->items[place - 1].like, feature))
		key++;
	candidate = place ? &all->items[place - 1]
			  : store_push(store, all->items, all->size, all->capacity);
	if (!candidate)
		return;
	if (!place && map_put(&all->by_key, key, (void *)(uintptr_t)all->size))
		store->out_of_memory = true;
	if (!candidate->lead)
		candidate->like = feature;
	candidate->lead += candidate->like->tid == feature->tid ? 1 : -1;
	candidate->count++;
}

/* A thread that blocks for its calls is still in its own span. */
static bool counts_in(const struct feature *calls, const struct tail_path *path)
{
	return calls->path == path || (path && calls->path && calls->path->parent == path &&
				       !strcmp(calls->name, TAIL_SOCKET_CALL));
}

static struct candidates list_candidates(const struct comparison *comparison,
					 const struct tail_path *path)
{
	struct candidates all = { 0 };

	for (uint32_t i = 0; i < comparison->nr_slow; i++) {
		const struct instance *instance = comparison->slow[i];

		for (const struct feature *each = instance->features;
		     each < instance->features + instance->nr_features; each++)
			if (each->kind != TAIL_CLUE_COUNTER &&
			    (each->kind != TAIL_CLUE_CALLS || counts_in(each, path)))
				add_candidate(comparison->store, &all, each);
	}
	map_release(&all.by_key);
	return all;
}

uint32_t find_clues(const struct comparison *comparison, const struct tail_path *path,
		    struct tail_clue clues[TAIL_MAX_CLUES])
{
	struct tail_clue strongest[MAX_FOUND], clue;
	uint32_t found = 0, nr_common = 0;
	struct candidates all;
	struct values values;

	if (comparison->nr_slow < 2 || !comparison->subject->typical.size)
		return 0;
	all = list_candidates(comparison, path);
	for (size_t i = 0; i < all.size; i++)
		if (all.items[i].count >= MIN_SLOW_RATE * comparison->nr_slow)
			all.items[nr_common++] = all.items[i];
	if (nr_common)
		qsort(all.items, nr_common, sizeof(*all.items), by_feature);
	for (uint32_t i = 0; i < nr_common; i++)
		if (test_feature(comparison, all.items[i].like, all.size, &values, &clue) &&
		    !tells_nothing(&clue))
			found = keep_clue(strongest, found, &clue);
	free(all.items);
	found = min_u64(drop_echoes(strongest, found), TAIL_MAX_CLUES);
	memcpy(clues, strongest, found * sizeof(*clues));
	return found;
}

/* Any instance may touch those for the first time. A major fault is a read from a disk. */
static bool is_a_page_or_two(const struct tail_counter *counter)
{
	return strstr(counter->name, "faults") && !strstr(counter->name, "major") &&
	       counter->slow < counter->typical + MIN_FAULTS;
}

static void compare_counter(const struct comparison *comparison, const struct feature *like,
			    struct tail_cause *cause)
{
	struct tail_counter *counter = &cause->counters[cause->nr_counters];
	struct values values;
	struct tail_clue clue;
	bool moved;

	moved = test_feature(comparison, like, TRACER_MAX_COUNTERS, &values, &clue);
	if (!clue.typical_total)
		return;
	*counter =
		(struct tail_counter){ like->name, quantile_of(values.slow, clue.slow_total, 0.5),
				       clue.typical, false };
	/* One or two instances cannot pass the test, but can lie far beyond every typical one. */
	if (clue.slow_total <= 2)
		moved = counter->slow >
			UNUSUAL_FACTOR * (quantile_of(values.typical, clue.typical_total, 1) + 1);
	counter->moved = moved && counter->slow > counter->typical * UNUSUAL_COUNTER_FACTOR &&
			 !is_a_page_or_two(counter);
	cause->counted_at = like->path;
	cause->nr_counters++;
}

/* The innermost span at or around @path at which a counter was read, or else @path. */
static const struct tail_path *best_counted(const struct comparison *comparison,
					    const struct tail_path *path)
{
	for (const struct tail_path *outer = path; outer; outer = outer->parent) {
		for (uint32_t i = 0; i < comparison->nr_slow; i++) {
			const struct feature *features = comparison->slow[i]->features;

			for (size_t j = 0; j < comparison->slow[i]->nr_features; j++)
				if (features[j].kind == TAIL_CLUE_COUNTER &&
				    features[j].path == outer &&
				    tally_kind_of(features[j].name) == NR_TALLY_KINDS)
					return outer;
		}
	}
	return path;
}

/* Each counter is tried once, though typical instances may lack it. */
static void compare_counters_at(const struct comparison *comparison, const struct tail_path *path,
				struct tail_cause *cause)
{
	const char *tried[TRACER_MAX_COUNTERS];
	uint32_t nr_tried = 0;

	for (uint32_t i = 0; i < comparison->nr_slow; i++) {
		const struct instance *instance = comparison->slow[i];

		for (const struct feature *each = instance->features;
		     each < instance->features + instance->nr_features; each++) {
			uint32_t at = 0;

			if (each->kind != TAIL_CLUE_COUNTER || each->path != path)
				continue;
			while (at < nr_tried && tried[at] != each->name)
				at++;
			if (at < nr_tried || at == TRACER_MAX_COUNTERS)
				continue;
			tried[nr_tried++] = each->name;
			compare_counter(comparison, each, cause);
		}
	}
}

void compare_counters(const struct comparison *comparison, struct tail_cause *cause)
{
	for (const struct tail_path *path = best_counted(comparison, cause->path);
	     path && !cause->nr_counters; path = path->parent)
		compare_counters_at(comparison, path, cause);
}
