// SPDX-License-Identifier: BSD-2-Clause
/* Picks the samples to compare, so that no instance outvotes the others and none counts twice. */
#include "explain/code/pool.h"

#include <stdlib.h>

/* Of each side. More would only take longer. */
#define MAX_POOLED 4096

struct side {
	const struct instance *instances[MAX_COMPARED];
	uint32_t size;
	uint32_t limit; /* of samples from one instance */
};

static bool is_on_cpu(const struct charge *charge, const void *ctx)
{
	(void)ctx;
	return charge->category == TIME_ON_CPU;
}

static const struct charge_filter on_cpu = { is_on_cpu, NULL };

static bool admits(struct charge_filter filter, const struct instance *instance,
		   const struct instance_sample *sample, uint32_t thinning)
{
	return sample_survives(sample->number, thinning) &&
	       filter.admits(&instance->charges[sample->charge], filter.ctx);
}

static uint32_t count_samples(const struct instance *instance, struct charge_filter filter,
			      uint32_t thinning)
{
	uint32_t count = 0;

	for (size_t i = 0; i < instance->nr_samples; i++)
		count += admits(filter, instance, &instance->samples[i], thinning);
	return count;
}

static struct charge total_of(const struct instance *instance, struct charge_filter filter)
{
	struct charge total = { 0 };

	for (size_t i = 0; i < instance->nr_charges; i++) {
		if (!filter.admits(&instance->charges[i], filter.ctx))
			continue;
		total.ns += instance->charges[i].ns;
		total.samples += instance->charges[i].samples;
	}
	return total;
}

/* As in weighing causes, an outlier counts for little more than the third largest. */
static void set_limit(struct side *side, struct charge_filter filter)
{
	uint32_t outliers = side->size >= 10 ? 2 : side->size >= 3;
	double counts[MAX_COMPARED];

	if (!side->size)
		return;
	for (uint32_t i = 0; i < side->size; i++)
		counts[i] = count_samples(side->instances[i], filter, 0);
	quantile_of(counts, side->size, 1);
	side->limit = min_u64(2 * (uint64_t)counts[side->size - 1 - outliers] + 2,
			      MAX_POOLED / side->size);
}

static struct side slow_side(const struct comparison *comparison, struct charge_filter filter)
{
	struct side side = { .size = comparison->nr_slow };

	for (uint32_t i = 0; i < side.size; i++)
		side.instances[i] = comparison->slow[i];
	set_limit(&side, filter);
	return side;
}

static struct side typical_side(const struct subject *subject, struct charge_filter filter)
{
	struct side side = { .size = subject->sampled.size };

	for (uint32_t i = 0; i < side.size; i++)
		side.instances[i] = &subject->sampled.instances[i];
	set_limit(&side, filter);
	return side;
}

static uint32_t thinning_for(const struct instance *instance, struct charge_filter filter,
			     uint32_t limit)
{
	uint32_t thinning = 0;

	while (count_samples(instance, filter, thinning) > limit)
		thinning++;
	return thinning;
}

static void add_side(struct store *store, struct pool *pool, const struct side *side,
		     struct charge_filter filter, enum pool_side which)
{
	for (uint32_t i = 0; i < side->size; i++) {
		const struct instance *instance = side->instances[i];
		uint32_t thinning = thinning_for(instance, filter, side->limit);

		pool->count_anywhere[which] += count_samples(instance, on_cpu, thinning);
		for (uint32_t j = 0; j < instance->nr_samples; j++) {
			const struct instance_sample *sample = &instance->samples[j];
			struct pooled_sample *pooled;

			if (!admits(filter, instance, sample, thinning))
				continue;
			pooled = store_push(store, pool->samples, pool->size, pool->capacity);
			if (pooled)
				*pooled = (struct pooled_sample){ sample->stack, sample->number,
								  (uint16_t)i, which, false };
		}
	}
}

static int by_number(const void *a, const void *b)
{
	const struct pooled_sample *left = a, *right = b;

	if (left->side != right->side)
		return left->side - right->side;
	if (left->number != right->number)
		return left->number < right->number ? -1 : 1;
	return left->instance - right->instance;
}

/* Instances that wait behind one thread all hold its samples. */
static void drop_repeats(struct pool *pool)
{
	size_t size = 0;

	if (pool->size)
		qsort(pool->samples, pool->size, sizeof(*pool->samples), by_number);
	for (size_t i = 0; i < pool->size; i++) {
		const struct pooled_sample *sample = &pool->samples[i];

		if (size && sample->number == pool->samples[size - 1].number &&
		    sample->side == pool->samples[size - 1].side)
			continue;
		pool->count[sample->side]++;
		pool->samples[size++] = *sample;
	}
	pool->size = size;
}

static void measure(struct pool *pool, const struct comparison *slow, struct charge_filter filter)
{
	const struct subject *subject = slow->subject;
	double ns[MAX_COMPARED];

	for (uint32_t i = 0; i < slow->nr_slow; i++) {
		struct charge total = total_of(slow->slow[i], filter);

		ns[i] = (double)total.ns;
		pool->taken += total.samples;
		pool->due += ns[i] / (double)subject->sample_period_ns;
		pool->nr_sampled += total.samples > 0;
	}
	pool->ns[POOL_SLOW] = slow->nr_slow ? quantile_of(ns, slow->nr_slow, 0.5) : 0;
	for (uint32_t i = 0; i < subject->typical.size; i++)
		pool->ns[POOL_TYPICAL] +=
			(double)total_of(&subject->typical.instances[i], filter).ns /
			subject->typical.size;
}

static bool is_among(const struct comparison *comparison, const struct instance *instance)
{
	for (uint32_t i = 0; i < comparison->nr_slow; i++)
		if (comparison->slow[i] == instance)
			return true;
	return false;
}

struct pool pool_gather(const struct comparison *all, const struct comparison *affected,
			struct charge_filter filter, bool of_culprit)
{
	struct pool pool = { .of_culprit = of_culprit };
	struct side side = slow_side(affected, filter);

	add_side(all->store, &pool, &side, filter, POOL_SLOW);
	for (uint32_t i = 0; i < all->nr_slow; i++)
		if (!is_among(affected, all->slow[i]))
			pool.count_anywhere[POOL_SLOW] +=
				min_u64(count_samples(all->slow[i], on_cpu, 0), side.limit);
	if (!of_culprit) {
		side = typical_side(all->subject, filter);
		add_side(all->store, &pool, &side, filter, POOL_TYPICAL);
	}
	drop_repeats(&pool);
	measure(&pool, affected, filter);
	return pool;
}

void pool_plant_tree(const struct comparison *all, struct stack_tree *tree)
{
	struct pool pool = pool_gather(all, all, on_cpu, false);

	for (size_t i = 0; i < pool.size; i++) {
		const struct pooled_sample *sample = &pool.samples[i];
		struct stack_node *node =
			stack_tree_place_sample(tree, &tree->root, &sample->stack->sample);

		if (node)
			stack_node_add(
				node, sample->side,
				(uint64_t)(pool.ns[sample->side] / pool.count[sample->side]));
		all->store->out_of_memory |= !node;
	}
	free(pool.samples);
}
