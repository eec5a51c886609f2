// SPDX-License-Identifier: BSD-2-Clause
/* Picks slow and typical instances at random from the log, and the very slowest. */
#include "explain/selection.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "cursor/sieve.h"
#include "explain/attribution/intervals.h"
#include "explain/copies.h"
#include "explain/flows/route.h"
#include "explain/shape/net.h"

#define SEED 0x9e37

struct selection {
	struct log_reader reader;
	struct analysis *analysis;
	uint16_t *subjects; /* a mask of them, by population_number() */
	size_t nr_populations;
};

struct sifting {
	struct log_reader reader;
	struct sieve *sieve;
	struct interval_index selected;
	struct interval_window window;
};

/* The segments of an async span take another pass. */
static void fill(struct store *store, struct instance *instance,
		 const struct logged_instance *logged)
{
	const struct logged_thread *thread = logged->thread;
	struct segment segments[MAX_SEGMENTS];
	struct segment_builder builder =
		segment_builder_of(segments, logged->start_ns, logged->dur_ns);

	instance_release(instance);
	instance->ordinal = logged->ordinal;
	instance->start_ns = logged->start_ns;
	instance->dur_ns = logged->dur_ns;
	instance->pid = thread->pid;
	instance->tid = thread->tid;
	instance->async = logged->async;
	instance->thread = store_text(store, thread->name, strlen(thread->name));
	if (!logged->async)
		route_cut(&builder, store, logged->route,
			  (struct segment){ .thread = thread->serial,
					    .name = store_text_of(store, logged->population >> 1),
					    .base = logged->depth });
	instance_take_segments(store, instance, &builder);
}

/* Between 0 and 1, and neither. */
static double draw(struct reservoir *set)
{
	return erand48(set->random) + 0x1p-49;
}

/* Reservoir sampling by Li's Algorithm L: every instance is as likely to be kept as any other. */
__attribute__((noinline)) static void keep(struct store *store, struct reservoir *set,
					   const struct logged_instance *logged)
{
	if (!set->size) {
		set->bound = 1;
		set->random[1] = set->random[2] = SEED;
	}
	fill(store,
	     &set->instances[set->size < MAX_COMPARED ? set->size++
						      : (uint32_t)(draw(set) * MAX_COMPARED)],
	     logged);
	set->due = set->seen;
	if (set->size < MAX_COMPARED)
		return;
	set->bound *= pow(draw(set), 1.0 / MAX_COMPARED);
	set->due += (uint64_t)fmin(log(draw(set)) / log1p(-set->bound), 0x1p62);
}

/* Half of all instances are typical, at random, so nothing branches on whether it @qualifies. */
static inline void offer(struct store *store, struct reservoir *set,
			 const struct logged_instance *logged, bool qualifies)
{
	set->seen += qualifies;
	if (unlikely(set->seen > set->due))
		keep(store, set, logged);
}

/* It is slower than the last of them, if there are all. */
static void add_worst(struct store *store, struct subject *subject,
		      const struct logged_instance *logged)
{
	struct instance *worst = subject->worst;
	uint32_t rank = subject->result.nr_worst;

	while (rank && worst[rank - 1].dur_ns < logged->dur_ns)
		rank--;
	instance_release(&worst[TAIL_MAX_WORST - 1]);
	memmove(&worst[rank + 1], &worst[rank], (TAIL_MAX_WORST - 1 - rank) * sizeof(*worst));
	worst[rank] = (struct instance){ 0 };
	fill(store, &worst[rank], logged);
	subject->result.nr_worst += subject->result.nr_worst < TAIL_MAX_WORST;
}

/* Returns whether it is slow, or slower still. */
__attribute__((noinline)) static bool consider_long(struct store *store, struct subject *subject,
						    const struct logged_instance *logged)
{
	struct tail_explanation *result = &subject->result;
	const struct instance *last = &subject->worst[TAIL_MAX_WORST - 1];
	uint64_t dur_ns = subject_duration_ns(subject, logged);

	if (result->nr_worst < TAIL_MAX_WORST || logged->dur_ns > last->dur_ns)
		add_worst(store, subject, logged);
	subject->long_ns = min_u64(min_u64(last->dur_ns, subject->alike_ns),
				   min_u64(result->threshold_ns, result->ceiling_ns));
	if (dur_ns > result->ceiling_ns) {
		result->nr_slower++;
		subject->period.count--;
		return true;
	}
	if (dur_ns > subject->alike_ns)
		period_add_slow(&subject->period, logged->start_ns, dur_ns);
	if (dur_ns <= result->threshold_ns)
		return false;
	subject->slow_total_ns += (double)dur_ns;
	offer(store, &subject->slow, logged, true);
	return true;
}

static inline void consider(struct store *store, struct subject *subject,
			    const struct logged_instance *logged)
{
	uint64_t dur_ns = subject_duration_ns(subject, logged);

	subject->period.count++;
	if (logged->dur_ns >= subject->long_ns && consider_long(store, subject, logged))
		return;
	offer(store, &subject->typical, logged,
	      (dur_ns >= subject->typical_min_ns) & (dur_ns <= subject->typical_max_ns));
	if (logged->sampled)
		offer(store, &subject->sampled, logged,
		      dur_ns >= subject->typical_min_ns &&
			      dur_ns <= subject->typical_max_ns + MAX_SAMPLE_COST_NS / 2);
}

static void select_one(struct log_reader *reader, const struct logged_instance *logged)
{
	struct selection *selection = container_of(reader, struct selection, reader);
	struct analysis *analysis = selection->analysis;
	unsigned int mask = logged->population < selection->nr_populations
				    ? selection->subjects[logged->population]
				    : 0;

	if (!mask ||
	    !filter_admits(analysis, logged->thread->tid, logged->start_ns, logged->dur_ns))
		return;
	for (; mask; mask &= mask - 1)
		consider(&analysis->store, analysis->subjects[__builtin_ctz(mask)], logged);
}

static void ask_for_timeline(struct instance *instance, struct tail_timeline *timeline)
{
	instance->timeline = timeline;
	timeline->start_ns = instance->start_ns;
	timeline->dur_ns = instance->dur_ns;
}

static void ask_for_timelines(struct subject *subject)
{
	struct instance *nearest = NULL;
	uint64_t least_ns = UINT64_MAX;

	for (uint32_t i = 0; i < subject->typical.size; i++) {
		struct instance *instance = &subject->typical.instances[i];
		uint64_t off_ns = sub_or_zero(instance->dur_ns, subject->result.typical_ns) +
				  sub_or_zero(subject->result.typical_ns, instance->dur_ns);

		if (off_ns < least_ns) {
			least_ns = off_ns;
			nearest = instance;
		}
	}
	if (nearest)
		ask_for_timeline(nearest, &subject->result.typical_timeline);
	if (subject->result.nr_worst)
		ask_for_timeline(&subject->worst[0], &subject->result.worst_timeline);
}

static void sift_one(struct log_reader *reader, const struct logged_instance *logged)
{
	struct sifting *sifting = container_of(reader, struct sifting, reader);
	/* Those that only touch may be of no length. */
	uint64_t from_ns = sub_or_zero(logged->start_ns, 1);
	uint64_t to_ns = min_u64(logged->heard_ns, UINT64_MAX - 2) + 1;

	if (!logged->async)
		return;
	if (logged->tells_of_thread ||
	    intervals_any(sifting->selected, &sifting->window, from_ns, to_ns))
		sieve_add(sifting->sieve, logged->async - 1);
}

/* If there was no room to keep the log, it is made again, and read as it comes. */
static int read_log(struct analysis *analysis, struct log_reader *reader,
		    struct tracer_error *error)
{
	struct critical_paths paths = { 0 };
	struct instance_log again;
	int err, read_err;

	if (!analysis->log.lost) {
		err = instance_log_read(&analysis->log, reader);
		return err ? error_system(error, err, "cannot read a temporary file") : 0;
	}
	if (instance_log_init(&again, &analysis->store, reader))
		return error_no_memory(error);
	critical_paths_init(&paths, &again);
	err = pass_run(&paths.pass, analysis->opts, PASS_SELECTION, error);
	critical_paths_release(&paths);
	read_err = instance_log_read(&again, reader);
	instance_log_release(&again);
	return err ?: read_err ? error_no_memory(error) : 0;
}

static int make_sieve(struct analysis *analysis, struct tracer_error *error)
{
	struct sifting sifting = { .reader.take = sift_one,
				   .sieve = calloc(1, sizeof(*sifting.sieve)),
				   .selected = analysis->selected };

	analysis->sieve = sifting.sieve;
	if (!sifting.sieve)
		return error_no_memory(error);
	sifting.sieve->shift = sieve_shift(analysis->nr_async_events);
	return read_log(analysis, &sifting.reader, error);
}

int select_instances(struct analysis *analysis, struct tracer_error *error)
{
	struct selection selection = { .reader.take = select_one, .analysis = analysis };
	int err = 0;

	_Static_assert(MAX_SUBJECTS <= 8 * sizeof(*selection.subjects), "a bit for each");
	for (size_t i = 0; !err && i < analysis->nr_subjects; i++) {
		const struct tail_explanation *result = &analysis->subjects[i]->result;
		uint32_t number = population_number(result->name, result->from_flow);

		if (array_reserve(selection.subjects, selection.nr_populations, (size_t)number + 1))
			err = error_no_memory(error);
		else
			selection.subjects[number] |= 1U << i;
	}
	err = err ?: read_log(analysis, &selection.reader, error);
	for (size_t i = 0; analysis->opts->timelines && i < analysis->nr_subjects; i++)
		ask_for_timelines(analysis->subjects[i]);
	find_copies(analysis);
	analysis->selected = intervals_of_instances(analysis);
	if (!err && analysis->nr_async_events)
		err = make_sieve(analysis, error);
	free(selection.subjects);
	instance_log_release(&analysis->log);
	return err;
}
