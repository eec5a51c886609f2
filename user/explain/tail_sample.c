// SPDX-License-Identifier: BSD-2-Clause
/* The second reading: draws even samples of slow and typical instances. And what a sample holds. */
#include "explain/tail_sample.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_VALUE_BYTES 200
#define MAX_BARS 2000

struct sampler {
	struct journeys journeys;
	struct inquiry *inquiry;
	unsigned short random[3]; /* seeded alike each time: one file has one explanation */
};

void sample_release(struct sample *sample)
{
	free(sample->legs);
	free(sample->cells);
	free(sample->features);
	*sample = (struct sample){ 0 };
}

static void sample_fill(struct store *store, struct sample *sample, const struct sighting *sighting)
{
	struct leg legs[MAX_LEGS];
	size_t nr_legs = sighting_legs(sighting, legs);

	sample_release(sample);
	sample->start_ns = sighting->start_ns;
	sample->dur_ns = sighting->dur_ns;
	sample->pid = sighting->walker->pid;
	sample->tid = sighting->walker->tid;
	sample->thread = store_text(store, sighting->thread_name, strlen(sighting->thread_name));
	sample->legs = calloc(nr_legs + 1, sizeof(*legs));
	if (!sample->legs) {
		store->out_of_memory = true;
		return;
	}
	memcpy(sample->legs, legs, nr_legs * sizeof(*legs));
	sample->nr_legs = nr_legs;
}

/* Reservoir sampling: every instance is as likely to be kept as any other. */
static void offer(struct sampler *sampler, struct sample_set *set, const struct sighting *sighting)
{
	uint64_t slot = set->seen++;

	if (slot < MAX_SAMPLES)
		set->size++;
	else
		slot = (uint64_t)(erand48(sampler->random) * (double)set->seen);
	if (slot < MAX_SAMPLES)
		sample_fill(&sampler->inquiry->store, &set->samples[slot], sighting);
}

static void offer_worst(struct store *store, struct subject *subject,
			const struct sighting *sighting)
{
	struct sample *worst = subject->worst;
	uint32_t rank = subject->result.nr_worst;

	while (rank && worst[rank - 1].dur_ns < sighting->dur_ns)
		rank--;
	if (rank == TAIL_MAX_WORST)
		return;
	sample_release(&worst[TAIL_MAX_WORST - 1]);
	memmove(&worst[rank + 1], &worst[rank], (TAIL_MAX_WORST - 1 - rank) * sizeof(*worst));
	worst[rank] = (struct sample){ 0 };
	sample_fill(store, &worst[rank], sighting);
	subject->result.nr_worst += subject->result.nr_worst < TAIL_MAX_WORST;
}

static void sighted(struct journeys *journeys, const struct sighting *sighting)
{
	struct sampler *sampler = container_of(journeys, struct sampler, journeys);
	struct inquiry *inquiry = sampler->inquiry;

	for (size_t i = 0; i < inquiry->nr_subjects; i++) {
		struct subject *subject = inquiry->subjects[i];

		if (subject->result.name != sighting->name ||
		    subject->result.journey != sighting->journey ||
		    !sighting_passes(inquiry, sighting))
			continue;
		offer_worst(&inquiry->store, subject, sighting);
		if (sighting->dur_ns > subject->result.threshold_ns)
			offer(sampler, &subject->slow, sighting);
		else if (sighting->dur_ns >= subject->typical_min_ns &&
			 sighting->dur_ns <= subject->typical_max_ns)
			offer(sampler, &subject->typical, sighting);
	}
}

int draw_samples(struct inquiry *inquiry, struct tracer_error *error)
{
	struct sampler sampler = { .journeys.sighted = sighted, .inquiry = inquiry };
	int err;

	journeys_init(&sampler.journeys, &inquiry->store);
	err = walk_run(&sampler.journeys.walk, inquiry->opts, 1, error);
	journeys_release(&sampler.journeys);
	return err;
}

struct sample *subject_sample(struct subject *subject, size_t i)
{
	if (i < subject->slow.size)
		return &subject->slow.samples[i];
	i -= subject->slow.size;
	if (i < subject->typical.size)
		return &subject->typical.samples[i];
	i -= subject->typical.size;
	return i < subject->result.nr_worst ? &subject->worst[i] : NULL;
}

static struct cell *find_cell(const struct sample *sample, const struct cell *like)
{
	for (size_t i = sample->nr_cells; i--;) {
		struct cell *cell = &sample->cells[i];

		if (cell->state == like->state && cell->path == like->path &&
		    cell->tid == like->tid && cell->culprit == like->culprit &&
		    cell->culprit_span == like->culprit_span &&
		    cell->stack.user == like->stack.user &&
		    cell->stack.kernel == like->stack.kernel)
			return cell;
	}
	return NULL;
}

void sample_add_time(struct store *store, struct sample *sample, struct cell cell)
{
	struct cell *kept = find_cell(sample, &cell);

	/* The least of the cells so far gives way, so that a late, long wait keeps its details. */
	if (!kept && sample->nr_cells >= MAX_CELLS) {
		struct cell *least = NULL, bare = { 0 };

		for (struct cell *each = sample->cells; each < sample->cells + MAX_CELLS; each++)
			if (each->path && each->ns < (least ? least->ns : cell.ns))
				least = each;
		bare.state = (least ?: &cell)->state;
		bare.ns = (least ?: &cell)->ns;
		if (least)
			*least = cell;
		cell = bare;
		kept = find_cell(sample, &cell);
	}
	if (kept) {
		kept->ns += cell.ns;
		return;
	}
	kept = store_push(store, sample->cells, sample->nr_cells, sample->cells_capacity);
	if (kept)
		*kept = cell;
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
	return order ?: compare_names(a->value, b->value);
}

void sample_add_feature(struct store *store, struct sample *sample, struct feature feature)
{
	bool field = feature.kind == TAIL_CLUE_VALUE || feature.kind == TAIL_CLUE_NUMBER;
	struct feature *kept;
	size_t of_its_kind = 0;

	for (size_t i = 0; i < sample->nr_features; i++) {
		kept = &sample->features[i];
		of_its_kind += kept->kind == feature.kind;
		if (kept->name != feature.name || feature_compare(kept, &feature))
			continue;
		kept->number =
			field ? fmax(kept->number, feature.number) : kept->number + feature.number;
		return;
	}
	if (of_its_kind >= MAX_FEATURES)
		return;
	kept = store_push(store, sample->features, sample->nr_features, sample->features_capacity);
	if (kept)
		*kept = feature;
}

/* The field as text, or NULL if it is of a type whose values are not told apart. */
static const char *field_text(struct store *store, const struct tracer_field *field)
{
	char text[MAX_VALUE_BYTES + 4];
	size_t size = 0;

	if (field->type == TRACER_FIELD_I64) {
		size = snprintf(text, sizeof(text), "%" PRId64, field->i64);
	} else if (field->type == TRACER_FIELD_U64) {
		size = snprintf(text, sizeof(text), "%" PRIu64, field->u64);
	} else if (field->type == TRACER_FIELD_STR) {
		for (; size < min_u64(field->size, MAX_VALUE_BYTES); size++)
			text[size] = (char)(field->data[size] ?: ' ');
		if (field->cut || field->size > size)
			size += snprintf(text + size, sizeof(text) - size, "...");
	} else {
		return NULL;
	}
	return store_text(store, text, size);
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

/* An integer may be a quantity or a label, so it is kept as both. */
void sample_add_fields(struct store *store, struct sample *sample, const char *owner,
		       const struct tracer_event *event)
{
	for (uint32_t i = 0; i < event->nr_fields; i++) {
		const struct tracer_field *field = &event->fields[i];
		struct feature number = { .kind = TAIL_CLUE_NUMBER,
					  .name = store_text(store, field->name,
							     strlen(field->name)),
					  .owner = owner,
					  .number = field_number(field) };
		struct feature value = { .kind = TAIL_CLUE_VALUE,
					 .name = number.name,
					 .owner = owner,
					 .value = field_text(store, field),
					 .quoted = field->type == TRACER_FIELD_STR,
					 .number = 1 };

		if (isfinite(number.number))
			sample_add_feature(store, sample, number);
		if (value.value)
			sample_add_feature(store, sample, value);
	}
}

void sample_add_bar(struct store *store, struct sample *sample, struct tail_bar bar)
{
	struct tail_timeline *timeline = sample->timeline;
	struct tail_bar *last;

	if (!timeline)
		return;
	/* A state goes on across the spans that begin and end in it. */
	for (size_t i = timeline->nr_bars; !bar.name && i--;) {
		last = &timeline->bars[i];
		if (last->name || last->tid != bar.tid)
			continue;
		if (last->state != bar.state || last->to_ns != bar.from_ns)
			break;
		last->to_ns = bar.to_ns;
		return;
	}
	/* Spans come by their ends, so the outer ones are last: room is left for long bars. */
	if (timeline->nr_bars >= MAX_BARS ||
	    (timeline->nr_bars >= MAX_BARS / 2 && bar.to_ns - bar.from_ns < sample->dur_ns / 200)) {
		timeline->cut = true;
		return;
	}
	last = store_push(store, timeline->bars, timeline->nr_bars, timeline->capacity);
	if (last)
		*last = bar;
}
