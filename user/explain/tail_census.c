// SPDX-License-Identifier: BSD-2-Clause
/* The first reading: how long the instances of each name take. */
#include "explain/tail_census.h"

#include <stdlib.h>
#include <string.h>

#include "stats/stored.h"

struct census {
	struct journeys journeys;
	struct inquiry *inquiry;
	struct map populations[2]; /* by name: of spans, and of journeys */
};

static struct population *population_of(struct census *census, const char *name, bool journey)
{
	struct population *population = map_get(&census->populations[journey], (uintptr_t)name);

	if (population)
		return population;
	population = calloc(1, sizeof(*population));
	if (!population || map_put(&census->populations[journey], (uintptr_t)name, population)) {
		free(population);
		census->inquiry->store.out_of_memory = true;
		return NULL;
	}
	population->name = name;
	population->journey = journey;
	return population;
}

bool sighting_passes(const struct inquiry *inquiry, const struct sighting *sighting)
{
	const struct tracer_filter *filter = inquiry->opts->filter;
	uint64_t from_ns = sub_or_zero(sighting->start_ns, inquiry->tail.start_ns);

	if (!filter)
		return true;
	if (from_ns + sighting->dur_ns < filter->from_ns ||
	    (filter->to_ns && from_ns > filter->to_ns))
		return false;
	for (size_t i = 0; i < filter->nr_tids; i++)
		if (filter->tids[i] == sighting->walker->tid)
			return true;
	return !filter->nr_tids;
}

static void sighted(struct journeys *journeys, const struct sighting *sighting)
{
	struct census *census = container_of(journeys, struct census, journeys);
	struct population *population = population_of(census, sighting->name, sighting->journey);
	uint32_t depth = sighting->walker->depth;

	if (!population || !sighting_passes(census->inquiry, sighting))
		return;
	if (histogram_add(&population->wall_ns, sighting->dur_ns))
		census->inquiry->store.out_of_memory = true;
	if (!sighting->journey && depth >= 2 && depth <= TAIL_MAX_DEPTH) {
		const char *parent = sighting->walker->frames[depth - 2].name;

		if (!population->parent || population->parent->name != parent)
			population->parent = population_of(census, parent, false);
	}
}

static void linked(struct journeys *journeys, const char *span, const char *flow)
{
	struct population *population =
		population_of(container_of(journeys, struct census, journeys), span, false);

	if (population)
		population->flow = flow;
}

/* A name or a duration chooses what to explain, and leaves its distribution as it is. */
static void load_whole_run(struct census *census)
{
	struct inquiry *inquiry = census->inquiry;
	struct tracer_filter filter = { 0 };

	if (inquiry->opts->filter)
		filter = *inquiry->opts->filter;
	filter.nr_names = filter.slower_than_ns = 0;
	inquiry->whole_run = summary_of_whole_run(census->journeys.walk.cursor,
						  &(struct summary_opts){ .filter = &filter });
}

static void adopt_whole_run(struct census *census, const struct summary *run)
{
	struct tail_coverage *coverage = &census->inquiry->tail.coverage;

	*coverage = (struct tail_coverage){ .no_sched = coverage->no_sched,
					    .excerpts = true,
					    .stored = true,
					    .file_damaged = coverage->file_damaged,
					    .probes_off = run->loss[TRACER_LOSS_PROBES_OFF].gaps,
					    .pauses = run->pauses,
					    .flows_given_up = coverage->flows_given_up };
	for (size_t cause = 0; cause < SUMMARY_LOSS_CAUSES; cause++) {
		if (cause == TRACER_LOSS_PROBES_OFF || cause == TRACER_LOSS_NOT_KEPT)
			continue;
		coverage->gaps += run->loss[cause].gaps;
		coverage->uncounted_gaps += run->loss[cause].uncounted_gaps;
		coverage->lost_events += run->loss[cause].events;
		coverage->lost_sched_events += run->loss[cause].sched_events;
	}
	for (size_t i = 0; i < run->nr_spans; i++) {
		const char *name = run->spans[i]->name;
		struct population *population = population_of(
			census, store_text(&census->inquiry->store, name, strlen(name)), false);

		if (population)
			population->run = run->spans[i];
	}
}

static void count_loss(struct census *census, const struct tracer_event *event)
{
	struct tail_coverage *coverage = &census->inquiry->tail.coverage;
	const struct tracer_loss *loss = event->loss;
	struct population *population;

	if (loss->cause == TRACER_LOSS_NOT_KEPT) {
		if (!coverage->excerpts)
			load_whole_run(census);
		coverage->excerpts = true;
	} else if (loss->cause == TRACER_LOSS_PROBES_OFF && !event->name[0]) {
		coverage->probes_off = coverage->all_probes_off = true;
	} else if (loss->cause == TRACER_LOSS_PROBES_OFF) {
		coverage->probes_off = true;
		population = population_of(census, walk_name(&census->journeys.walk, event), false);
		if (population)
			population->partial = true;
	} else {
		coverage->gaps++;
		coverage->file_damaged |= loss->cause == TRACER_LOSS_DAMAGE && !event->thread->pid;
		if (loss->events == TRACER_UNKNOWN)
			coverage->uncounted_gaps++;
		else
			coverage->lost_events += loss->events;
		if (loss->sched_events != TRACER_UNKNOWN)
			coverage->lost_sched_events += loss->sched_events;
	}
}

static void count_incomplete(struct census *census, struct population *population,
			     const struct walker *walker, uint64_t start_ns, uint64_t end_ns)
{
	const struct sighting sighting = { .start_ns = start_ns,
					   .dur_ns = sub_or_zero(end_ns, start_ns),
					   .walker = walker };

	if (population && sighting_passes(census->inquiry, &sighting))
		population->incomplete++;
}

/* A name that has only open instances gets no population. */
static void left(struct journeys *journeys, const struct walker *walker)
{
	struct census *census = container_of(journeys, struct census, journeys);

	for (const struct frame *frame = walker->frames;
	     frame < walker->frames + walker_frames(walker); frame++)
		count_incomplete(census,
				 map_get(&census->populations[false], (uintptr_t)frame->name),
				 walker, frame->start_ns, journeys->walk.info->end_ns);
}

static void observe(struct journeys *journeys, const struct walker *walker,
		    const struct tracer_event *event)
{
	struct census *census = container_of(journeys, struct census, journeys);
	struct tail *tail = &census->inquiry->tail;
	struct population *population;

	tail->start_ns = journeys->walk.info->start_ns;
	tail->coverage.no_sched = journeys->walk.info->origin == TRACER_ORIGIN_SELF;
	if (event->kind == TRACER_KIND_LOST) {
		count_loss(census, event);
	} else if (event->kind == TRACER_KIND_LIFECYCLE) {
		tail->coverage.pauses += event->lifecycle->kind == TRACER_TRACING_PAUSE;
	} else if (event->kind == TRACER_KIND_SPAN_END &&
		   event->span->status != TRACER_SPAN_COMPLETE &&
		   !(event->flags & TRACER_EVENT_REPEAT)) {
		population = population_of(census, walk_name(&journeys->walk, event), false);
		count_incomplete(census, population, walker, event->span->start_ns, event->ts_ns);
	}
}

int take_census(struct inquiry *inquiry, struct tracer_error *error)
{
	struct census census = {
		.journeys = { .sighted = sighted,
			      .linked = linked,
			      .observe = observe,
			      .left = left },
		.inquiry = inquiry,
	};
	int err;

	journeys_init(&census.journeys, &inquiry->store);
	err = walk_run(&census.journeys.walk, inquiry->opts, 0, error);
	inquiry->tail.coverage.flows_given_up = census.journeys.given_up;
	journeys_release(&census.journeys);
	if (inquiry->whole_run)
		adopt_whole_run(&census, inquiry->whole_run);
	err = err ?: choose_subjects(inquiry, census.populations, error);
	for (size_t i = 0; i < ARRAY_SIZE(census.populations); i++) {
		map_for_each(&census.populations[i], slot) {
			histogram_release(&((struct population *)slot->value)->wall_ns);
			free(slot->value);
		}
		map_release(&census.populations[i]);
	}
	return err;
}
