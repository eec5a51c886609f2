// SPDX-License-Identifier: BSD-2-Clause
/* An instance that is compared: its critical path, where its time went, and its features. */
#include "explain/instance.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "events/fields.h"

#define MAX_BARS 2000

void instance_release(struct instance *instance)
{
	free(instance->segments);
	free(instance->charges);
	free(instance->features);
	free(instance->samples);
	*instance = (struct instance){ 0 };
}

void instance_take_segments(struct store *store, struct instance *instance,
			    const struct segment_builder *builder)
{
	size_t count = MAX_SEGMENTS - builder->next;

	free(instance->segments);
	instance->nr_segments = 0;
	instance->segments = calloc(count + 1, sizeof(*instance->segments));
	if (!instance->segments) {
		store->out_of_memory = true;
		return;
	}
	memcpy(instance->segments, builder->segments + builder->next,
	       count * sizeof(*instance->segments));
	instance->nr_segments = count;
}

static struct charge *find_charge(const struct instance *instance, const struct charge *like)
{
	for (size_t i = instance->nr_charges; i--;) {
		struct charge *charge = &instance->charges[i];

		if (charge->category == like->category && charge->path == like->path &&
		    charge->tid == like->tid && charge->culprit == like->culprit &&
		    charge->culprit_span == like->culprit_span &&
		    charge->stack.user == like->stack.user &&
		    charge->stack.kernel == like->stack.kernel &&
		    charge->request == like->request && charge->process == like->process &&
		    charge->ahead == like->ahead && charge->meanwhile == like->meanwhile &&
		    charge->inferred == like->inferred && charge->unread == like->unread &&
		    charge->purpose == like->purpose && charge->file.path == like->file.path &&
		    charge->file.device == like->file.device &&
		    charge->culprit_block.state == like->culprit_block.state &&
		    charge->culprit_block.stack == like->culprit_block.stack)
			return charge;
	}
	return NULL;
}

/* Keeps those that survive the thinning and are not of the charge @evicted. */
static void sift_samples(struct instance *instance, const struct charge *evicted)
{
	size_t count = 0;

	for (size_t i = 0; i < instance->nr_samples; i++)
		if (sample_survives(instance->samples[i].number, instance->thinning) &&
		    &instance->charges[instance->samples[i].charge] != evicted)
			instance->samples[count++] = instance->samples[i];
	instance->nr_samples = count;
}

static struct charge *add_charge(struct store *store, struct instance *instance,
				 struct charge charge)
{
	struct charge *kept = find_charge(instance, &charge);

	if (kept) {
		kept->ns += charge.ns;
		if (charge.wait_to_ns - charge.wait_from_ns >
		    kept->wait_to_ns - kept->wait_from_ns) {
			kept->waiter = charge.waiter;
			kept->wait_from_ns = charge.wait_from_ns;
			kept->wait_to_ns = charge.wait_to_ns;
		}
		return kept;
	}
	kept = store_push(store, instance->charges, instance->nr_charges,
			  instance->charges_capacity);
	if (kept)
		*kept = charge;
	return kept;
}

struct charge *instance_add_time(struct store *store, struct instance *instance,
				 struct charge charge)
{
	struct charge *least = NULL, bare = { 0 };
	size_t slot;

	if (instance->nr_charges < MAX_CHARGES || find_charge(instance, &charge))
		return add_charge(store, instance, charge);
	/* The least charge so far gives way, so that a late, long wait keeps its details. */
	for (struct charge *each = instance->charges; each < instance->charges + MAX_CHARGES;
	     each++)
		if (each->path && each->ns < (least ? least->ns : charge.ns))
			least = each;
	bare.category = (least ?: &charge)->category;
	bare.ns = (least ?: &charge)->ns;
	if (!least)
		return add_charge(store, instance, bare);
	slot = least - instance->charges;
	sift_samples(instance, least);
	*least = charge;
	add_charge(store, instance, bare);
	return &instance->charges[slot];
}

void instance_take_unblamed(struct instance *instance, struct charge *charge, uint64_t ns)
{
	for (size_t i = instance->nr_charges; ns && i--;) {
		struct charge *earlier = &instance->charges[i];
		uint64_t taken_ns = min_u64(earlier->ns, ns);

		if (earlier->category != charge->category || earlier->path != charge->path ||
		    earlier->culprit || !taken_ns)
			continue;
		earlier->ns -= taken_ns;
		charge->ns += taken_ns;
		ns -= taken_ns;
		/* The last try may be too short to have one. */
		if (charge->stack.user || !earlier->stack.user)
			continue;
		charge->stack = earlier->stack;
		charge->purpose = charge->purpose ?: earlier->purpose;
	}
}

void instance_add_sample(struct store *store, struct instance *instance, struct charge *charge,
			 const struct logged_sample *sample)
{
	struct instance_sample *kept;

	charge->samples++;
	while (instance->nr_samples == MAX_SAMPLES) {
		instance->thinning++;
		sift_samples(instance, NULL);
	}
	if (!sample_survives(sample->number, instance->thinning))
		return;
	kept = store_push(store, instance->samples, instance->nr_samples,
			  instance->samples_capacity);
	if (kept)
		*kept = (struct instance_sample){ sample->stack, (uint32_t)sample->number,
						  (uint32_t)(charge - instance->charges) };
}

static int compare_words(uintptr_t a, uintptr_t b)
{
	return (a > b) - (a < b);
}

/* By their text and not their address, so that ties fall the same way in every run. */
static int compare_names(const char *a, const char *b)
{
	return a == b ? 0 : a && b ? strcmp(a, b) : compare_words(!!a, !!b);
}

int feature_compare(const struct feature *a, const struct feature *b)
{
	int order = compare_words(a->kind, b->kind);

	order = order ?: compare_words(a->path ? a->path->id : 0, b->path ? b->path->id : 0);
	order = order ?: compare_names(a->name, b->name);
	if (a->kind != TAIL_CLUE_OVERLAP)
		order = order ?: compare_names(a->owner, b->owner);
	order = order ?: compare_words(a->is_shape, b->is_shape);
	return order ?: compare_names(a->value, b->value);
}

void instance_add_feature(struct store *store, struct instance *instance, struct feature feature)
{
	bool field = feature.kind == TAIL_CLUE_VALUE || feature.kind == TAIL_CLUE_NUMBER;
	struct feature *kept;
	size_t of_its_kind = 0;

	for (size_t i = 0; i < instance->nr_features; i++) {
		kept = &instance->features[i];
		of_its_kind += kept->kind == feature.kind;
		if (!feature_equals(kept, &feature))
			continue;
		kept->number =
			field ? fmax(kept->number, feature.number) : kept->number + feature.number;
		return;
	}
	/* The outermost span ends last, and may be the only one with hardware counters. */
	if (of_its_kind >= MAX_FEATURES &&
	    (feature.kind != TAIL_CLUE_COUNTER || !feature.path || feature.path->parent))
		return;
	kept = store_push(store, instance->features, instance->nr_features,
			  instance->features_capacity);
	if (kept)
		*kept = feature;
}

static double field_number(const struct tracer_field *field)
{
	switch (field->type) {
	case TRACER_FIELD_I64:
		return (double)field->i64;
	case TRACER_FIELD_U64:
		return (double)field->u64;
	case TRACER_FIELD_F64:
		return field->f64;
	default:
		return NAN;
	}
}

/* An integer may be a quantity or a label, so it is kept as both. Words for the numbers replace
 * them. */
void instance_add_fields(struct store *store, struct instance *instance, const char *owner,
			 const struct tracer_event *event)
{
	const struct tracer_field *meaning = event_field(event, TAIL_WAITS_FOR);

	for (uint32_t i = 0; i < (meaning ? 1 : event->nr_fields); i++) {
		const struct tracer_field *field = meaning ?: &event->fields[i];
		struct feature number = { .kind = TAIL_CLUE_NUMBER,
					  .name = store_text(store, field->name,
							     strlen(field->name)),
					  .owner = owner,
					  .number = field_number(field) };
		struct feature value = { .kind = TAIL_CLUE_VALUE,
					 .name = number.name,
					 .owner = owner,
					 .value = store_value(store, field),
					 .quoted = field->type == TRACER_FIELD_STR,
					 .number = 1 };

		if (isfinite(number.number))
			instance_add_feature(store, instance, number);
		if (value.value)
			instance_add_feature(store, instance, value);
		value.value = store_shape(store, owner, field);
		value.is_shape = true;
		if (value.value)
			instance_add_feature(store, instance, value);
	}
}

void instance_add_bar(struct store *store, struct instance *instance, struct tail_bar bar)
{
	struct tail_timeline *timeline = instance->timeline;
	struct tail_bar *last;

	if (!timeline)
		return;
	/* A category goes on across the spans that begin and end in it. */
	for (size_t i = timeline->nr_bars; !bar.name && i--;) {
		last = &timeline->bars[i];
		if (last->name || last->tid != bar.tid)
			continue;
		if (last->category != bar.category || last->to_ns != bar.from_ns)
			break;
		last->to_ns = bar.to_ns;
		return;
	}
	/* Spans come by their ends, so the outer ones are last: room is left for long bars. */
	if (timeline->nr_bars >= MAX_BARS || (timeline->nr_bars >= MAX_BARS / 2 &&
					      bar.to_ns - bar.from_ns < instance->dur_ns / 200)) {
		timeline->cut = true;
		return;
	}
	last = store_push(store, timeline->bars, timeline->nr_bars, timeline->capacity);
	if (last)
		*last = bar;
}
