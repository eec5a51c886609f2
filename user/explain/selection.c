// SPDX-License-Identifier: BSD-2-Clause
/* Picks slow and typical instances at random from the log, and the very slowest. */
#include "explain/selection.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "cursor/sieve.h"
#include "explain/attribution/intervals.h"
#include "explain/flows/route.h"
#include "explain/shape/net.h"

struct selection {
	struct log_reader reader;
	struct analysis *analysis;
	uint64_t random;    /* seeded alike each time: one file has one explanation */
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
	instance->start_ns = logged->start_ns;
	instance->dur_ns = logged->dur_ns;
	instance->pid = thread->pid;
	instance->tid = thread->tid;
	instance->async = logged->async;
	instance->thread = store_text(store, thread->name, strlen(thread->name));
	if (logged->async)
		return;
	route_cut(&builder, store, logged->route,
		  (struct segment){ .thread = thread->serial,
				    .name = store_text_of(store, logged->population >> 1),
				    .base = logged->depth });
	instance_take_segments(store, instance, &builder);
}

/*
 * Reservoir sampling, by the generator of drand48(): each instance that @qualifies is as likely to
 * be kept as any other. Half of all are typical, at random, so nothing branches on that.
 */
static inline void offer(struct store *store, struct reservoir *set, uint64_t *random,
			 const struct logged_instance *logged, bool qualifies)
{
	uint64_t next = (*random * 0x5deece66dULL + 0xb) & ((1ULL << 48) - 1);
	double slot;

	set->seen += qualifies;
	if (unlikely(set->size < MAX_COMPARED)) {
		if (qualifies)
			fill(store, &set->instances[set->size++], logged);
		return;
	}
	*random ^= (*random ^ next) & -(uint64_t)qualifies;
	slot = (double)(int64_t)next * 0x1p-48 * (double)(int64_t)set->seen;
	if (unlikely((slot < MAX_COMPARED) & qualifies))
		fill(store, &set->instances[(int)slot], logged);
}

/* It is slower than the last of them, if there are all. */
__attribute__((noinline)) static void add_worst(struct store *store, struct subject *subject,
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

static void consider(struct selection *selection, struct subject *subject,
		     const struct logged_instance *logged)
{
	/* Looking for other shapes must not change which instances of a tail are compared. */
	bool tail = subject->result.shape == TAIL_SHAPE_TAIL && subject->weight_ns > 0 &&
		    !subject->is_extra;
	uint64_t *random = tail ? &selection->random : &subject->random;
	struct store *store = &selection->analysis->store;
	uint64_t dur_ns = subject_duration_ns(subject, logged);
	bool slow = dur_ns > subject->result.threshold_ns;

	if (subject->result.nr_worst < TAIL_MAX_WORST ||
	    logged->dur_ns > subject->worst[TAIL_MAX_WORST - 1].dur_ns)
		add_worst(store, subject, logged);
	if (dur_ns > subject->result.ceiling_ns) {
		subject->result.nr_slower++;
		return;
	}
	period_add(&subject->period, logged->start_ns, dur_ns, dur_ns > subject->alike_ns);
	if (slow) {
		subject->slow_total_ns += (double)dur_ns;
		offer(store, &subject->slow, random, logged, true);
		return;
	}
	offer(store, &subject->typical, random, logged,
	      (dur_ns >= subject->typical_min_ns) & (dur_ns <= subject->typical_max_ns));
	if (logged->sampled)
		offer(store, &subject->sampled, &subject->sampled_random, logged,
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
		consider(selection, analysis->subjects[__builtin_ctz(mask)], logged);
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
	    (intervals_move_window(sifting->selected, &sifting->window, from_ns, to_ns)
		     ? sifting->window.count
		     : !!intervals_next(sifting->selected, NULL, from_ns, to_ns)))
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
	struct interval_index all = intervals_build(analysis);
	struct sifting sifting = { .reader.take = sift_one,
				   .sieve = calloc(1, sizeof(*sifting.sieve)),
				   .selected = intervals_of_thread(all, WHOLE_INSTANCES) };
	int err;

	analysis->sieve = sifting.sieve;
	if (sifting.sieve)
		sifting.sieve->shift = sieve_shift(analysis->nr_async_events);
	err = sifting.sieve ? read_log(analysis, &sifting.reader, error) : error_no_memory(error);
	free(all.items);
	return err;
}

int select_instances(struct analysis *analysis, struct tracer_error *error)
{
	struct selection selection = { .reader.take = select_one, .analysis = analysis };
	int err = 0;

	_Static_assert(MAX_SUBJECTS <= 8 * sizeof(*selection.subjects), "a bit for each");
	for (size_t i = 0; !err && i < analysis->nr_subjects; i++) {
		const struct tail_explanation *result = &analysis->subjects[i]->result;
		uint32_t number = population_number(result->name, result->from_flow);

		if (array_reserve(selection.subjects, selection.nr_populations, number + 1))
			err = error_no_memory(error);
		else
			selection.subjects[number] |= 1U << i;
	}
	err = err ?: read_log(analysis, &selection.reader, error);
	if (!err && analysis->nr_async_events)
		err = make_sieve(analysis, error);
	free(selection.subjects);
	instance_log_release(&analysis->log);
	return err;
}
