// SPDX-License-Identifier: BSD-2-Clause
/* Matches instances by their place in the log. Copies are deep, since subjects change them. */
#include "explain/copies.h"

#include <stdlib.h>
#include <string.h>

void find_copies(struct analysis *analysis)
{
	struct map originals = { 0 };
	struct instance *instance;

	for (size_t i = 0; i < analysis->nr_subjects; i++) {
		for (size_t j = 0; (instance = subject_instance(analysis->subjects[i], j)); j++) {
			if (instance->timeline)
				continue;
			instance->original = map_get(&originals, instance->ordinal);
			if (!instance->original && map_put(&originals, instance->ordinal, instance))
				analysis->store.out_of_memory = true;
		}
	}
	map_release(&originals);
}

/* Sets @count to 0 when out of memory. */
static void *duplicate(struct store *store, const void *items, size_t *count, size_t item_bytes)
{
	void *copy = *count ? reallocarray(NULL, *count, item_bytes) : NULL;

	if (copy)
		return memcpy(copy, items, *count * item_bytes);
	store->out_of_memory |= *count != 0;
	*count = 0;
	return NULL;
}

static void fill_copy(struct store *store, struct instance *copy)
{
	const struct instance *from = copy->original;

	instance_release(copy);
	*copy = *from;
	copy->segments =
		duplicate(store, from->segments, &copy->nr_segments, sizeof(*from->segments));
	copy->charges = duplicate(store, from->charges, &copy->nr_charges, sizeof(*from->charges));
	copy->features =
		duplicate(store, from->features, &copy->nr_features, sizeof(*from->features));
	/* Samples refer to charges. */
	if (!copy->nr_charges)
		copy->nr_samples = 0;
	copy->samples = duplicate(store, from->samples, &copy->nr_samples, sizeof(*from->samples));
	copy->charges_capacity = copy->nr_charges;
	copy->features_capacity = copy->nr_features;
	copy->samples_capacity = copy->nr_samples;
}

void fill_copies(struct analysis *analysis)
{
	struct instance *instance;

	for (size_t i = 0; i < analysis->nr_subjects; i++)
		for (size_t j = 0; (instance = subject_instance(analysis->subjects[i], j)); j++)
			if (instance->original)
				fill_copy(&analysis->store, instance);
}
