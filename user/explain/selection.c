// SPDX-License-Identifier: BSD-2-Clause
/* The second pass: picks slow and typical instances at random, and the very slowest. */
#include "explain/selection.h"

#include <stdlib.h>
#include <string.h>

#include "explain/shape/net.h"

#define RECENT_SAMPLES 256

struct recent_sample {
	uint64_t thread; /* its serial */
	uint64_t ts_ns;
};

struct selection {
	struct critical_paths paths;
	struct analysis *analysis;
	unsigned short random[3]; /* seeded alike each time: one file has one explanation */
	struct recent_sample samples[RECENT_SAMPLES]; /* a ring */
	uint64_t nr_samples;
	uint64_t sampled_ns; /* the time of the last */
};

/* The same numbers as erand48() gives, without its three calls for each instance. */
static inline double next_random(unsigned short state[3])
{
	uint64_t x = (uint64_t)state[2] << 32 | (uint64_t)state[1] << 16 | state[0];

	x = (x * 0x5deece66dULL + 0xb) & ((1ULL << 48) - 1);
	state[0] = (unsigned short)x;
	state[1] = (unsigned short)(x >> 16);
	state[2] = (unsigned short)(x >> 32);
	return (double)(int64_t)x * 0x1p-48;
}

/* Reservoir sampling: every instance is as likely to be kept as any other. */
static inline void offer(struct selection *selection, struct reservoir *set,
			 unsigned short random[3], const struct ended_instance *ended)
{
	double slot = (double)(int64_t)set->seen++;

	if (set->size < MAX_COMPARED)
		set->size++;
	else
		slot = next_random(random) * (slot + 1);
	if (slot < MAX_COMPARED)
		instance_fill(&selection->analysis->store, &set->instances[(int)slot], ended);
}

/* It is slower than the last of them, if there are all. */
__attribute__((noinline)) static void add_worst(struct store *store, struct subject *subject,
						const struct ended_instance *ended)
{
	struct instance *worst = subject->worst;
	uint32_t rank = subject->result.nr_worst;

	while (rank && worst[rank - 1].dur_ns < ended->dur_ns)
		rank--;
	instance_release(&worst[TAIL_MAX_WORST - 1]);
	memmove(&worst[rank + 1], &worst[rank], (TAIL_MAX_WORST - 1 - rank) * sizeof(*worst));
	worst[rank] = (struct instance){ 0 };
	instance_fill(store, &worst[rank], ended);
	subject->result.nr_worst += subject->result.nr_worst < TAIL_MAX_WORST;
}

static void on_event(struct critical_paths *paths, const struct pass_thread *thread,
		     const struct tracer_event *event)
{
	struct selection *selection = container_of(paths, struct selection, paths);
	struct analysis *analysis = selection->analysis;

	if (event->kind != TRACER_KIND_SAMPLE)
		return;
	selection->samples[selection->nr_samples++ % RECENT_SAMPLES] =
		(struct recent_sample){ thread->serial, event->ts_ns };
	selection->sampled_ns = event->ts_ns;
	analysis->tail.coverage.samples++;
	analysis->tail.coverage.samples_in_spans += event->sample->depth > 0;
	stuck_take_sample(&analysis->stuck, &analysis->store, event, analysis->tail.end_ns);
}

/* One that outlasts the ring is taken to have been. */
static bool was_sampled(const struct selection *selection, const struct ended_instance *ended)
{
	struct segment segments[MAX_SEGMENTS];
	size_t count = 0;

	for (uint64_t i = selection->nr_samples; i--;) {
		const struct recent_sample *sample = &selection->samples[i % RECENT_SAMPLES];

		if (selection->nr_samples - i > RECENT_SAMPLES)
			return true;
		if (sample->ts_ns < ended->start_ns)
			break;
		count = count ?: critical_path_segments(ended, segments);
		for (const struct segment *each = segments; each < segments + count; each++)
			if (each->thread == sample->thread && segment_is_work(each) &&
			    sample->ts_ns >= each->from_ns && sample->ts_ns <= each->to_ns)
				return true;
	}
	return false;
}

static bool is_typical_and_sampled(const struct selection *selection, const struct subject *subject,
				   const struct ended_instance *ended)
{
	uint64_t dur_ns = subject_duration_ns(subject, ended);

	return ended->start_ns <= selection->sampled_ns && dur_ns >= subject->typical_min_ns &&
	       dur_ns <= min_u64(subject->typical_max_ns + MAX_SAMPLE_COST_NS / 2,
				 subject->result.threshold_ns) &&
	       was_sampled(selection, ended);
}

static void consider(struct selection *selection, struct subject *subject,
		     const struct ended_instance *ended)
{
	/* Looking for other shapes must not change which instances of a tail are compared. */
	bool tail = subject->result.shape == TAIL_SHAPE_TAIL && subject->weight_ns > 0 &&
		    !subject->is_extra;
	unsigned short *random = tail ? selection->random : subject->random;
	uint64_t dur_ns = subject_duration_ns(subject, ended);
	bool slow = dur_ns > subject->result.threshold_ns;

	if (subject->result.nr_worst < TAIL_MAX_WORST ||
	    ended->dur_ns > subject->worst[TAIL_MAX_WORST - 1].dur_ns)
		add_worst(&selection->analysis->store, subject, ended);
	if (dur_ns > subject->result.ceiling_ns) {
		subject->result.nr_slower++;
		return;
	}
	period_add(&subject->period, ended->start_ns, dur_ns, dur_ns > subject->alike_ns);
	if (slow) {
		subject->slow_total_ns += (double)dur_ns;
		offer(selection, &subject->slow, random, ended);
	} else if (dur_ns >= subject->typical_min_ns && dur_ns <= subject->typical_max_ns) {
		offer(selection, &subject->typical, random, ended);
	}
	if (is_typical_and_sampled(selection, subject, ended))
		offer(selection, &subject->sampled, subject->sampled_random, ended);
}

static void on_instance(struct critical_paths *paths, const struct ended_instance *ended)
{
	struct selection *selection = container_of(paths, struct selection, paths);
	struct analysis *analysis = selection->analysis;

	if (waited_for_work(ended))
		return;
	for (size_t i = 0; i < analysis->nr_subjects; i++) {
		struct subject *subject = analysis->subjects[i];

		if (subject->result.name == ended->name &&
		    subject->result.from_flow == ended->from_flow && filter_admits(analysis, ended))
			consider(selection, subject, ended);
	}
}

int select_instances(struct analysis *analysis, struct tracer_error *error)
{
	struct selection selection = {
		.paths = { .on_instance = on_instance, .on_event = on_event }, .analysis = analysis
	};
	int err;

	critical_paths_init(&selection.paths, &analysis->store);
	selection.paths.pass.samples = true;
	selection.paths.pass.async.keep_pieces = true;
	err = pass_run(&selection.paths.pass, analysis->opts, 1, error);
	critical_paths_release(&selection.paths);
	return err;
}
