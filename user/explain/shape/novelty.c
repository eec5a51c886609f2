// SPDX-License-Identifier: BSD-2-Clause
/* Two causes are the same unless something that both name tells them apart. */
#include "explain/shape/novelty.h"

/* A cause with less is easily overlooked: among others, and under a wait for a CPU. */
#define TOLD_SHARE 0.1
#define TOLD_SHARE_IN_A_CROWD 0.2

static bool share_a_function(const struct tail_call_path *a, const struct tail_call_path *b)
{
	for (uint32_t i = 0; i < a->nr_frames; i++)
		for (uint32_t j = 0; j < b->nr_frames; j++)
			if (a->frames[i].frame->name &&
			    a->frames[i].frame->name == b->frames[j].frame->name)
				return true;
	return false;
}

/* Whether the first value that goes with @a is of a field that has only other values in @b. */
static bool clues_differ(const struct tail_cause *a, const struct tail_cause *b)
{
	const struct tail_clue *clue = a->clues;
	bool has_field = false;

	while (clue < a->clues + a->nr_clues && clue->kind != TAIL_CLUE_VALUE)
		clue++;
	for (uint32_t i = 0; clue < a->clues + a->nr_clues && i < b->nr_clues; i++) {
		if (b->clues[i].name != clue->name || b->clues[i].owner != clue->owner)
			continue;
		if (b->clues[i].value == clue->value)
			return false;
		has_field = true;
	}
	return has_field;
}

/* Who else wanted the CPU changes from one wait to the next, unless there is a hog. */
static bool has_other_hog(const struct tail_cause *a, const struct tail_cause *b)
{
	for (uint32_t i = 0; i < b->nr_culprits; i++)
		if (b->culprits[i].name == a->culprits[0].name)
			return false;
	return a->culprits[0].share >= 0.5;
}

static bool differ(const struct tail_cause *a, const struct tail_cause *b)
{
	if (a->category != b->category || (a->purpose && b->purpose && a->purpose != b->purpose))
		return true;
	if (a->category == TIME_RUN_QUEUE)
		return has_other_hog(a, b);
	if (a->path != b->path || clues_differ(a, b))
		return true;
	if (a->requests.heaviest && b->requests.heaviest)
		return a->requests.heaviest->kind != b->requests.heaviest->kind;
	if (a->code.nr_paths && b->code.nr_paths)
		return !share_a_function(a->code.paths, b->code.paths);
	return a->ahead != b->ahead;
}

bool tells_of(const struct tail_explanation *explanation, const struct tail_cause *cause)
{
	double least = explanation->causes[0].category == TIME_RUN_QUEUE ? TOLD_SHARE_IN_A_CROWD
									 : TOLD_SHARE;

	for (uint32_t i = 0; i < explanation->nr_causes; i++)
		if (explanation->causes[i].share >= least &&
		    !differ(cause, &explanation->causes[i]))
			return true;
	return false;
}
