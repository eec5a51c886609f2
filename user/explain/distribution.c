// SPDX-License-Identifier: BSD-2-Clause
/* The first pass: how long the instances of each name take. */
#include "explain/distribution.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "cursor/cursor.h"
#include "cursor/decode.h"
#include "explain/choice.h"
#include "explain/stuck/finder.h"
#include "stats/stored/stored.h"

/* Each takes 3 KiB. */
#define MAX_COURSES 1024

struct distributions {
	struct critical_paths paths;
	struct analysis *analysis;
	struct stuck_finder finder;
	size_t nr_courses;
	struct coverage coverage;
	uint64_t gap_ns;	       /* of the last gap that concerns every thread */
	struct map populations[2];     /* by name: of spans, and of chains */
	struct population **by_number; /* the same, by population_number() */
	size_t nr_numbers;
};

__attribute__((cold)) static struct population *add_population(struct distributions *distributions,
							       const char *name, bool from_flow)
{
	struct population *population = calloc(1, sizeof(*population));
	uint32_t number = population_number(name, from_flow);

	if (!population ||
	    array_reserve(distributions->by_number, distributions->nr_numbers, number + 1) ||
	    map_put(&distributions->populations[from_flow], (uintptr_t)name, population)) {
		free(population);
		distributions->analysis->store.out_of_memory = true;
		return NULL;
	}
	population->name = name;
	population->from_flow = from_flow;
	return distributions->by_number[number] = population;
}

static inline struct population *population_of(struct distributions *distributions,
					       const char *name, bool from_flow)
{
	uint32_t number = population_number(name, from_flow);

	if (likely(number < distributions->nr_numbers && distributions->by_number[number]))
		return distributions->by_number[number];
	return add_population(distributions, name, from_flow);
}

__attribute__((noinline)) static void start_course(struct distributions *distributions,
						   struct population *population)
{
	distributions->nr_courses++;
	population->course = calloc(1, sizeof(*population->course));
	distributions->analysis->store.out_of_memory |= !population->course;
}

static void note_outermost(struct tail_coverage *coverage, struct population *population,
			   uint64_t dur_ns)
{
	coverage->outermost_ns += dur_ns;
	if (likely(population->is_outermost))
		return;
	population->is_outermost = true;
	if (coverage->nr_outermost < TAIL_MAX_NAMES)
		coverage->outermost[coverage->nr_outermost] = population->name;
	coverage->nr_outermost += coverage->nr_outermost <= TAIL_MAX_NAMES;
}

__attribute__((noinline)) static void find_parent(struct distributions *distributions,
						  struct population *population,
						  const struct ended_instance *ended)
{
	uint32_t depth = open_depth(ended->thread);

	if (depth < 2 || depth > TAIL_MAX_DEPTH)
		return;
	population->parent =
		population_of(distributions, open_name(ended->thread, depth - 2), false);
	population->parent_name_id = ended->span->parent_name_id + 1;
}

static void on_instance(struct critical_paths *paths, const struct ended_instance *ended)
{
	struct distributions *distributions = container_of(paths, struct distributions, paths);
	struct population *population = population_of(distributions, ended->name, ended->from_flow);
	struct analysis *analysis = distributions->analysis;
	const struct tracer_span *span = ended->span;

	if (!population)
		return;
	if (span && !span->depth)
		note_outermost(&analysis->tail.coverage, population, ended->dur_ns);
	if (!filter_admits(analysis, ended->thread->tid, ended->start_ns, ended->dur_ns))
		return;
	if (ended->waited_for_work) {
		analysis->tail.coverage.waits_for_work++;
		return;
	}
	if (population_add(population, ended))
		analysis->store.out_of_memory = true;
	if (unlikely(!population->course) && distributions->nr_courses < MAX_COURSES)
		start_course(distributions, population);
	if (population->course)
		course_add(population->course,
			   sub_or_zero(ended->start_ns, analysis->tail.start_ns), ended->dur_ns);
	if (span && !ended->async && span->depth &&
	    span->parent_name_id + 1 != population->parent_name_id)
		find_parent(distributions, population, ended);
}

static void on_link(struct critical_paths *paths, const char *span, const char *flow)
{
	struct population *population =
		population_of(container_of(paths, struct distributions, paths), span, false);

	if (population)
		population->flow = flow;
}

/* A name or a duration chooses what to explain, and leaves its distribution as it is. */
static void load_whole_run(struct distributions *distributions)
{
	struct analysis *analysis = distributions->analysis;
	struct tracer_filter filter = { 0 };

	if (analysis->opts->filter)
		filter = *analysis->opts->filter;
	filter.nr_names = filter.slower_than_ns = 0;
	analysis->whole_run = summary_of_whole_run(distributions->paths.pass.cursor,
						   &(struct summary_opts){ .filter = &filter });
}

static void adopt_whole_run(struct distributions *distributions, const struct summary *run)
{
	struct tail_coverage *coverage = &distributions->analysis->tail.coverage;

	*coverage = (struct tail_coverage){ .no_sched = coverage->no_sched,
					    .excerpts = true,
					    .stored = true,
					    .file_damaged = coverage->file_damaged,
					    .probes_off = run->loss[TRACER_LOSS_PROBES_OFF].gaps,
					    .pauses = run->pauses,
					    .samples = coverage->samples,
					    .samples_in_spans = coverage->samples_in_spans,
					    .outermost_ns = TRACER_UNKNOWN,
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
			distributions,
			store_text(&distributions->analysis->store, name, strlen(name)), false);

		if (population)
			population->run = run->spans[i];
	}
}

static void count_loss(struct distributions *distributions, const struct tracer_event *event)
{
	struct tail_coverage *coverage = &distributions->analysis->tail.coverage;
	const struct tracer_loss *loss = event->loss;
	struct population *population;

	if (!event->thread->tid && !event->name[0])
		distributions->gap_ns = event->ts_ns;
	if (loss->cause == TRACER_LOSS_NOT_KEPT) {
		if (!coverage->excerpts)
			load_whole_run(distributions);
		coverage->excerpts = true;
	} else if (loss->cause == TRACER_LOSS_PROBES_OFF && !event->name[0]) {
		coverage->probes_off = coverage->all_probes_off = true;
	} else if (loss->cause == TRACER_LOSS_PROBES_OFF) {
		coverage->probes_off = true;
		population = population_of(distributions,
					   pass_name(&distributions->paths.pass, event), false);
		if (population) {
			population->partial = true;
			population->probes_off_ns = event->ts_ns;
		}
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

static void count_incomplete(struct distributions *distributions, struct population *population,
			     const struct pass_thread *thread, uint64_t start_ns, uint64_t end_ns)
{
	if (population && filter_admits(distributions->analysis, thread->tid, start_ns,
					sub_or_zero(end_ns, start_ns)))
		population->incomplete++;
}

/* A name that has only open instances gets no population. */
static void on_leave(struct critical_paths *paths, const struct pass_thread *thread)
{
	struct distributions *distributions = container_of(paths, struct distributions, paths);

	for (uint32_t i = 0; i < nr_open_spans(thread); i++)
		count_incomplete(distributions,
				 map_get(&distributions->populations[false],
					 (uintptr_t)open_name(thread, i)),
				 thread, open_since_ns(thread, i), paths->pass.info->end_ns);
}

static void take_info(struct analysis *analysis, const struct pass *pass)
{
	analysis->tail.start_ns = pass->info->start_ns;
	analysis->tail.started_at_ns = pass->info->started_at_ns;
	analysis->tail.coverage.no_sched = pass->info->origin == TRACER_ORIGIN_SELF;
	analysis->sample_period_ns = pass->info->sample_period_ns;
	analysis->predates_samples = cursor_decoder(pass->cursor)->predates_samples;
}

static void on_event(struct critical_paths *paths, const struct pass_thread *thread,
		     const struct tracer_event *event)
{
	struct distributions *distributions = container_of(paths, struct distributions, paths);
	struct tail *tail = &distributions->analysis->tail;
	struct population *population;

	if (event->kind == TRACER_KIND_LOST) {
		count_loss(distributions, event);
	} else if (event->kind == TRACER_KIND_SCHED) {
		cursor_read_stacks(paths->pass.cursor);
		stuck_finder_see_switch(&distributions->finder, event);
	} else if (event->kind == TRACER_KIND_SAMPLE) {
		tail->coverage.samples++;
		tail->coverage.samples_in_spans += event->sample->depth > 0;
	} else if (event->kind == TRACER_KIND_LIFECYCLE) {
		tail->coverage.pauses += event->lifecycle->kind == TRACER_TRACING_PAUSE;
		if (coverage_take(&distributions->coverage, event, tail->start_ns))
			distributions->analysis->store.out_of_memory = true;
	} else if (event->kind == TRACER_KIND_SPAN_END &&
		   event->span->status != TRACER_SPAN_WITHDRAWN &&
		   !(event->flags & TRACER_EVENT_REPEAT)) {
		population = population_of(distributions, pass_name(&paths->pass, event), false);
		count_incomplete(distributions, population, thread, event->span->start_ns,
				 event->ts_ns);
	}
}

static struct span_record record_of(const char *name, void *ctx)
{
	const struct distributions *distributions = ctx;
	const struct population *population =
		map_get(&distributions->populations[false], (uintptr_t)name);

	return (struct span_record){ population ? &population->wall_ns : NULL,
				     max_u64(distributions->gap_ns,
					     population ? population->probes_off_ns : 0) };
}

static void start(struct pass *pass, struct tracer_cursor *cursor)
{
	struct distributions *distributions = container_of(pass, struct distributions, paths.pass);

	take_info(distributions->analysis, pass);
	stuck_finder_start(&distributions->finder, pass->store, cursor);
}

/* Of the names that were cut, "socket:call" is one even where there are no calls. */
static void list_what_was_cut(struct distributions *distributions)
{
	struct analysis *analysis = distributions->analysis;
	struct tail_coverage *told = &analysis->tail.coverage;

	coverage_advance(&distributions->coverage,
			 sub_or_zero(analysis->tail.end_ns, analysis->tail.start_ns));
	for_each_coverage(&distributions->coverage, each) {
		const char *name = store_text(&analysis->store, each->name, strlen(each->name));
		const struct population *population =
			map_get(&distributions->populations[false], (uintptr_t)name);

		if (told->nr_cut == TAIL_MAX_NAMES || !coverage_is_reduced(each) ||
		    (!strcmp(each->name, TAIL_SOCKET_CALL) &&
		     !(population && population->wall_ns.count)))
			continue;
		told->cut[told->nr_cut] = *each;
		told->cut[told->nr_cut++].name = name;
	}
}

static void on_finish(struct critical_paths *paths, struct tracer_cursor *cursor)
{
	struct distributions *distributions = container_of(paths, struct distributions, paths);
	const struct pass *pass = &paths->pass;
	struct analysis *analysis = distributions->analysis;
	const struct stuck_opts opts = { .record_of = record_of,
					 .ctx = distributions,
					 .filter = analysis->opts->filter,
					 .excerpts = analysis->tail.coverage.excerpts };

	analysis->nr_async_events = cursor_decoder(cursor)->nr_async_events;
	analysis->long_turn_ns = async_long_turn_ns(&pass->async);
	analysis->tail.end_ns = pass->info->end_ns;
	map_for_each(&distributions->populations[false], slot)
		analysis->store.out_of_memory |= population_complete(slot->value) != 0;
	stuck_find(&distributions->finder, cursor, &opts, &analysis->stuck);
}

int measure_distributions(struct analysis *analysis, struct tracer_error *error)
{
	struct distributions distributions = {
		.paths = { .on_instance = on_instance,
			   .on_link = on_link,
			   .on_event = on_event,
			   .on_leave = on_leave,
			   .on_finish = on_finish },
		.analysis = analysis,
	};
	int err;

	if (instance_log_init(&analysis->log, &analysis->store, NULL))
		return error_no_memory(error);
	critical_paths_init(&distributions.paths, &analysis->log);
	distributions.paths.pass.start = start;
	err = pass_run(&distributions.paths.pass, analysis->opts, PASS_DISTRIBUTION, error);
	stuck_finder_release(&distributions.finder);
	analysis->tail.coverage.flows_given_up = distributions.paths.given_up;
	critical_paths_release(&distributions.paths);
	if (analysis->whole_run)
		adopt_whole_run(&distributions, analysis->whole_run);
	list_what_was_cut(&distributions);
	coverage_release(&distributions.coverage);
	err = err ?: choose_subjects(analysis, distributions.populations, error);
	for (size_t i = 0; i < ARRAY_SIZE(distributions.populations); i++) {
		map_for_each(&distributions.populations[i], slot) {
			struct population *population = slot->value;

			histogram_release(&population->wall_ns);
			histogram_release(&population->net_ns);
			histogram_release(&population->delayed_ns);
			free(population->course);
			free(population);
		}
		map_release(&distributions.populations[i]);
	}
	free(distributions.by_number);
	return err;
}
