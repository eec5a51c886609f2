// SPDX-License-Identifier: BSD-2-Clause
/* Leaves out what is minor or told already, and puts first what a user most likely came for. */
#include "explain/publish.h"

#include <string.h>

#include "explain/compare/causes.h"
#include "explain/shape/noise.h"
#include "explain/shape/novelty.h"

/* If the slow instances' extra time is less of the span's, they may not be the complaint. */
#define MINOR_SHARE 0.2
/* An extra band is told for a new cause with this share. */
#define NEW_CAUSE_SHARE 0.15
/* Waits for a CPU come before the program's own trouble only if they cost this many times more. */
#define CROWD_FACTOR 4
#define FELT_NS (10 * NS_PER_MS)

static uint64_t excess_ns(const struct tail_explanation *result)
{
	return result->verdict == TAIL_EXPLAINED ? sub_or_zero(result->slow_ns, result->typical_ns)
						 : 0;
}

static bool is_crowded_out(const struct tail_explanation *result)
{
	return result->nr_causes && result->causes[0].category == TIME_RUN_QUEUE;
}

static bool is_lone(const struct tail_explanation *result)
{
	return result->shape == TAIL_SHAPE_RARE && result->slow_kept < RECURS;
}

/* Whether @whole has @part among its stages, and so would tell its story. */
static bool takes_in(const struct tail_explanation *whole, const struct tail_explanation *part)
{
	if (is_same_span(whole, part) || whole->verdict != TAIL_EXPLAINED)
		return false;
	for (uint32_t i = 0; i < whole->nr_causes && !part->from_flow; i++)
		if (cause_involves(&whole->causes[i], part->name) && whole->causes[i].share >= 0.25)
			return true;
	for (uint32_t i = 0; i < whole->nr_stages; i++) {
		if (whole->stages[i].name != part->name ||
		    whole->stages[i].queue != part->from_flow)
			continue;
		/* A chain replaces a span only if it has much to add. */
		return whole->from_flow ? excess_ns(whole) / 2 > excess_ns(part)
					: excess_ns(whole) >= excess_ns(part) / 4;
	}
	return false;
}

static bool is_redundant(const struct analysis *analysis, const struct tail_explanation *result)
{
	for (size_t i = 0; i < analysis->nr_subjects; i++) {
		const struct tail_explanation *other = &analysis->subjects[i]->result;

		if (!analysis->subjects[i]->is_extra && takes_in(other, result) &&
		    !(other->from_flow && analysis->opts->name))
			return true;
	}
	return false;
}

/*
 * What clients see comes first. A chain that adds little to the tail of one of its spans comes
 * after that span, and an outlier after a pattern.
 */
static bool outranks(const struct tail_explanation *a, const struct tail_explanation *b)
{
	if (is_same_span(a, b) && a->net && is_crowded_out(b))
		return CROWD_FACTOR * subject_of(a)->weight_ns > subject_of(b)->weight_ns;
	if (is_same_span(a, b))
		return is_lone(b) && !is_lone(a) && a->nr_causes && !is_ambient(a->causes);
	if (!strcmp(a->name, TAIL_SOCKET_REQUEST) || !strcmp(b->name, TAIL_SOCKET_REQUEST))
		return !strcmp(a->name, TAIL_SOCKET_REQUEST);
	if (a->from_flow == b->from_flow)
		return false;
	return a->from_flow ? excess_ns(a) / 2 > excess_ns(b) : excess_ns(a) >= excess_ns(b) / 2;
}

/* A majority may be a healthy mix, and what clients see is never minor to anything else. */
static bool is_minor(const struct analysis *analysis, const struct subject *subject)
{
	const struct tail_explanation *result = &subject->result;

	for (size_t i = 0; i < analysis->nr_subjects; i++) {
		const struct subject *other = analysis->subjects[i];

		if (other->result.verdict == TAIL_EXPLAINED &&
		    other->result.shape != TAIL_SHAPE_MAJORITY &&
		    (!other->is_extra || subject->is_extra) &&
		    !(result->net && is_crowded_out(&other->result)) &&
		    other->weight_ns > MINOR_TAIL * subject->weight_ns &&
		    !outranks(result, &other->result) &&
		    (!analysis->opts->name || is_same_span(result, &other->result)))
			return true;
	}
	return false;
}

/* Where requests show no trouble of the program's, a call or a collection must be long to matter.
 */
static bool is_unfelt(const struct analysis *analysis, const struct tail_explanation *result)
{
	bool untroubled = false;

	if (analysis->opts->name || !strcmp(result->name, TAIL_SOCKET_REQUEST) ||
	    subject_of(result)->chosen_by_user || excess_ns(result) >= FELT_NS)
		return false;
	for (size_t i = 0; i < analysis->nr_subjects; i++) {
		const struct tail_explanation *each = &analysis->subjects[i]->result;

		if (!analysis->subjects[i]->is_main || strcmp(each->name, TAIL_SOCKET_REQUEST) != 0)
			continue;
		untroubled = each->verdict == TAIL_NO_DIFFERENCE || is_crowded_out(each);
	}
	return untroubled && (!strcmp(result->name, TAIL_SOCKET_CALL) ||
			      subject_of(result)->total_ns <
				      (analysis->tail.end_ns - analysis->tail.start_ns) / 20);
}

/* With nothing found, the span that has the most time says so, and where that time goes. */
static struct tail_explanation *fallback(const struct analysis *analysis)
{
	struct subject *best = analysis->subjects[0];

	for (size_t i = 1; i < analysis->nr_subjects; i++) {
		struct subject *each = analysis->subjects[i];

		if (each->is_level || each->is_extra || each->result.verdict == TAIL_EXPLAINED)
			continue;
		if (is_same_span(&each->result, &best->result) ? best->is_level : each->is_main)
			best = each;
	}
	return &best->result;
}

/* An extra band must also have evidence, since it is a second chance for an alarm. */
static bool adds_nothing(struct tail_explanation *const *list, size_t count,
			 const struct subject *subject)
{
	const struct tail_explanation *result = &subject->result;

	if (!subject->is_extra && (!is_crowded_out(result) || result->shape != TAIL_SHAPE_TAIL))
		return false;
	for (const struct tail_cause *cause = result->causes;
	     cause < result->causes + result->nr_causes && cause->share >= NEW_CAUSE_SHARE;
	     cause++) {
		bool told = subject->is_extra && !is_solid(result, cause);

		for (size_t i = 0; i < count; i++)
			told |= is_same_span(list[i], result) && tells_of(list[i], cause);
		if (!told)
			return false;
	}
	return true;
}

static void insert(struct tail_explanation **list, size_t *count, struct tail_explanation *result)
{
	size_t rank = (*count)++;

	for (; rank && outranks(result, list[rank - 1]); rank--)
		list[rank] = list[rank - 1];
	list[rank] = result;
}

/* Beside a real cause, the functions that every instance runs would only distract. */
static bool typical_matters(const struct tail *tail, const struct subject *subject)
{
	const struct tail_explanation *result = &subject->result;
	bool only_crowded = true;
	double extra_ns = 0;

	if (!result->nr_typical || result->verdict != TAIL_EXPLAINED)
		return result->nr_typical;
	for (size_t i = 0; i < tail->nr_explanations; i++) {
		const struct tail_explanation *each = tail->explanations[i];

		if (!is_same_span(result, each))
			continue;
		extra_ns += (double)excess_ns(each) * (double)each->slow_kept;
		only_crowded &= is_crowded_out(each);
	}
	return result->source == TAIL_FROM_EVENTS &&
	       extra_ns < MINOR_SHARE * (double)subject->total_ns &&
	       (only_crowded || result->typical[0].category != TIME_ON_CPU);
}

void tell_once(struct tail *tail)
{
	for (size_t i = 0; i < tail->nr_explanations; i++) {
		struct tail_explanation *result = tail->explanations[i];

		for (size_t j = i + 1; j < tail->nr_explanations; j++)
			result->continued |= is_same_span(result, tail->explanations[j]);
		result->typical_matters =
			!result->continued && typical_matters(tail, subject_of(result));
	}
}

void publish(struct analysis *analysis)
{
	struct tail_explanation *list[MAX_SUBJECTS];
	struct tail *tail = &analysis->tail;
	bool answered = false;
	size_t count = 0;

	for (size_t i = 0; i < analysis->nr_subjects; i++) {
		struct tail_explanation *result = &analysis->subjects[i]->result;
		bool asked_for = analysis->opts->name &&
				 is_same_span(result, &analysis->subjects[0]->result);

		if (result->verdict != TAIL_EXPLAINED ||
		    is_minor(analysis, analysis->subjects[i]) || is_unfelt(analysis, result) ||
		    adds_nothing(list, count, analysis->subjects[i]) ||
		    (!asked_for && is_redundant(analysis, result)))
			continue;
		answered |= asked_for || !analysis->opts->name;
		insert(list, &count, result);
	}
	if (!answered && analysis->nr_subjects)
		insert(list, &count, fallback(analysis));
	for (; tail->nr_explanations < min_u64(count, TAIL_MAX_EXPLANATIONS);
	     tail->nr_explanations++)
		tail->explanations[tail->nr_explanations] = list[tail->nr_explanations];
}
