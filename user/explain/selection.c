// SPDX-License-Identifier: BSD-2-Clause
/* The second pass: picks slow and typical instances at random, and the very slowest. */
#include "explain/selection.h"

#include <stdlib.h>
#include <string.h>

struct selection {
	struct critical_paths paths;
	struct analysis *analysis;
	unsigned short random[3]; /* seeded alike each time: one file has one explanation */
};

/* Reservoir sampling: every instance is as likely to be kept as any other. */
static void offer(struct selection *selection, struct reservoir *set,
		  const struct ended_instance *ended)
{
	uint64_t slot = set->seen++;

	if (slot < MAX_COMPARED)
		set->size++;
	else
		slot = (uint64_t)(erand48(selection->random) * (double)set->seen);
	if (slot < MAX_COMPARED)
		instance_fill(&selection->analysis->store, &set->instances[slot], ended);
}

static void offer_worst(struct store *store, struct subject *subject,
			const struct ended_instance *ended)
{
	struct instance *worst = subject->worst;
	uint32_t rank = subject->result.nr_worst;

	while (rank && worst[rank - 1].dur_ns < ended->dur_ns)
		rank--;
	if (rank == TAIL_MAX_WORST)
		return;
	instance_release(&worst[TAIL_MAX_WORST - 1]);
	memmove(&worst[rank + 1], &worst[rank], (TAIL_MAX_WORST - 1 - rank) * sizeof(*worst));
	worst[rank] = (struct instance){ 0 };
	instance_fill(store, &worst[rank], ended);
	subject->result.nr_worst += subject->result.nr_worst < TAIL_MAX_WORST;
}

static void on_instance(struct critical_paths *paths, const struct ended_instance *ended)
{
	struct selection *selection = container_of(paths, struct selection, paths);
	struct analysis *analysis = selection->analysis;

	for (size_t i = 0; i < analysis->nr_subjects; i++) {
		struct subject *subject = analysis->subjects[i];

		if (subject->result.name != ended->name ||
		    subject->result.from_flow != ended->from_flow ||
		    !filter_admits(analysis, ended))
			continue;
		offer_worst(&analysis->store, subject, ended);
		if (ended->dur_ns > subject->result.threshold_ns)
			offer(selection, &subject->slow, ended);
		else if (ended->dur_ns >= subject->typical_min_ns &&
			 ended->dur_ns <= subject->typical_max_ns)
			offer(selection, &subject->typical, ended);
	}
}

int select_instances(struct analysis *analysis, struct tracer_error *error)
{
	struct selection selection = { .paths.on_instance = on_instance, .analysis = analysis };
	int err;

	critical_paths_init(&selection.paths, &analysis->store);
	err = pass_run(&selection.paths.pass, analysis->opts, 1, error);
	critical_paths_release(&selection.paths);
	return err;
}
