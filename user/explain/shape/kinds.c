// SPDX-License-Identifier: BSD-2-Clause
/* An instance's kind is its op, or the shape of its statement or path. */
#include "explain/shape/kinds.h"

#include <string.h>

#include "explain/shape/noise.h"

/* Of the slow instances' time, for a kind to be a cause; and of typical ones, for it to be usual.
 */
#define MAJOR_SHARE 0.1
#define USUAL_SHARE 0.05

static const char *kind_of(const struct subject *subject, const struct instance *instance)
{
	const char *op = NULL;

	for (const struct feature *each = instance->features;
	     each < instance->features + instance->nr_features; each++) {
		if (each->kind != TAIL_CLUE_VALUE || each->owner != subject->result.name)
			continue;
		if (each->is_shape)
			return each->value;
		if (!strcmp(each->name, "op"))
			op = each->value;
	}
	return op;
}

static bool is_usual(const struct subject *subject, const char *kind)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < subject->typical.size; i++)
		count += kind_of(subject, &subject->typical.instances[i]) == kind;
	return count > USUAL_SHARE * subject->typical.size;
}

/* Time in a span inside it is a cause by that span's name, whatever called it. */
static bool is_own_work(const struct charge *charge)
{
	return charge->category == TIME_ON_CPU && charge->path && !charge->path->parent;
}

static double own_work_ns(const struct instance *instance)
{
	double ns = 0;

	for (size_t i = 0; i < instance->nr_charges; i++)
		ns += is_own_work(&instance->charges[i]) ? (double)instance->charges[i].ns : 0;
	return ns;
}

static void label(struct instance *instance, uint8_t kind)
{
	for (size_t i = 0; i < instance->nr_charges; i++)
		if (is_own_work(&instance->charges[i]))
			instance->charges[i].kind = kind;
}

/* The first keeps the number of typical instances, whose time is set against it. */
void tell_kinds_apart(struct subject *subject)
{
	struct reservoir *slow = &subject->slow;
	const char *kinds[MAX_COMPARED] = { 0 };
	double ns[MAX_COMPARED] = { 0 }, total_ns = 0;
	uint8_t nr_major = 0;

	for (uint32_t i = 0; i < slow->size; i++) {
		kinds[i] = kind_of(subject, &slow->instances[i]);
		total_ns += ns[i] = own_work_ns(&slow->instances[i]);
	}
	for (uint32_t first = 0; first < slow->size; first++) {
		const char *kind = kinds[first];
		uint32_t members[MAX_COMPARED], count = 0;
		double kind_ns = 0;

		for (uint32_t i = first; kind && i < slow->size; i++) {
			if (kinds[i] != kind)
				continue;
			kinds[i] = NULL;
			kind_ns += ns[i];
			members[count++] = i;
		}
		if (count < RECURS || kind_ns <= MAJOR_SHARE * total_ns ||
		    kind_ns < 2.0 * count * (double)subject->result.typical_ns ||
		    is_usual(subject, kind))
			continue;
		while (count)
			label(&slow->instances[members[--count]], nr_major);
		nr_major++;
	}
}
