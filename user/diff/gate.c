// SPDX-License-Identifier: BSD-2-Clause
/* Applying limits to a diff. A limit that checks nothing must not pass. */
#include "diff/gate.h"

#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "base/match.h"
#include "base/suggest.h"

/* So that a rise of exactly 5% is not above 5% by rounding. */
#define SLACK 1e-12

enum figure_kind gate_figure_kind(const char *name)
{
	int kind = 0;

	if (!strcasecmp(name, "p99.9"))
		return FIGURE_P999;
	if (!strcasecmp(name, "median"))
		return FIGURE_P50;
	while (kind < FIGURE_COUNTER &&
	       strcasecmp(name, figure_kind_name((enum figure_kind)kind)) != 0)
		kind++;
	return (enum figure_kind)kind;
}

static const struct diff_figure *find_figure(const struct diff_span *span, const char *name)
{
	enum figure_kind kind = gate_figure_kind(name);
	const struct diff_figure *found = NULL;
	size_t size = strlen(name);

	if (kind != FIGURE_COUNTER)
		return &span->figures[kind];
	for (size_t i = FIGURE_COUNTER; i < span->nr_figures; i++) {
		const struct diff_figure *figure = &span->figures[i];

		if (!strncasecmp(figure->name, name, size) &&
		    (!figure->name[size] || (figure->name[size] == ':' && !found)))
			found = figure;
	}
	return found;
}

static int add_check(const struct gate *gate, const struct diff_span *span,
		     const struct diff_figure *figure, struct gate_checks *checks)
{
	bool above = figure->change > gate->limit + SLACK;
	bool failed = above && figure->verdict != DIFF_NOISE;

	if (array_reserve(checks->items, checks->capacity, checks->size + 1))
		return -ENOMEM;
	checks->items[checks->size++] =
		(struct gate_check){ span, figure, gate->limit, above, failed };
	checks->failed |= failed;
	return 0;
}

static bool names_flow(const struct gate *gate, const struct diff *diff)
{
	for (int side = 0; side < DIFF_SIDES; side++)
		for (size_t i = 0; i < diff->summaries[side]->nr_flows; i++)
			if (name_matches(gate->span, diff->summaries[side]->flows[i]->name))
				return true;
	return false;
}

/* @match is a span that the gate names, or NULL. */
static int nothing_to_check(const struct gate *gate, const struct diff *diff,
			    const struct diff_span *match, struct tracer_error *error)
{
	struct suggestion suggestion = { .typed = gate->span };

	if (match && match->figures) {
		error_set(error, ENODATA, "%s of \"%s\" was not measured in both recordings",
			  gate->figure, match->name);
		if (gate_figure_kind(gate->figure) == FIGURE_COUNTER)
			error_remedy(error, "record both with sudo tracer -e %s --count '%s'",
				     gate->figure, gate->span);
		else if (gate_figure_kind(gate->figure) >= FIGURE_RUNNING)
			error_remedy(error, "only an async span that tells of its runs has that");
		else
			error_remedy(error,
				     "record both with sudo tracer, which sees the scheduler");
	} else if (match) {
		error_set(error, ENODATA, "the %s recording has no complete \"%s\" span",
			  match->stats[DIFF_BEFORE] ? "second" : "first", match->name);
		error_remedy(error, "tracer report FILE lists a recording's spans");
	} else if (names_flow(gate, diff)) {
		error_set(error, ENODATA, "\"%s\" is a flow, and diff compares only spans",
			  gate->span);
		error_remedy(error, "tracer report --json FILE gives a flow's percentiles");
	} else {
		error_set(error, ENODATA, "neither recording has a span called \"%s\"", gate->span);
		for (size_t i = 0; i < diff->nr_spans; i++)
			suggestion_offer(&suggestion, diff->spans[i].name);
		if (suggestion.best)
			error_remedy(error, "did you mean \"%s\"?", suggestion.best);
		else
			error_remedy(error, "tracer report FILE lists a recording's spans");
	}
	return -ENODATA;
}

static const char *side_word(int side)
{
	return side == DIFF_BEFORE ? "first" : "second";
}

static int refuse_excerpts(const struct diff *diff, struct tracer_error *error)
{
	error_set(
		error, ENODATA,
		"cannot apply a limit: the %s recording holds excerpts, and not the whole run's figures for this",
		side_word(!summary_is_of_excerpts(diff->summaries[DIFF_BEFORE])));
	error_remedy(
		error,
		"let the trace end in good order and filter only by --name, or record without --trigger and --max-size");
	return -ENODATA;
}

/* What remains of a trace with gaps still has percentiles and means, but no sum. */
static int check_sum_known(const struct diff *diff, const struct diff_span *span,
			   const struct diff_figure *figure, struct tracer_error *error)
{
	for (int side = 0; figure->kind <= FIGURE_TOTAL && side < DIFF_SIDES; side++) {
		const struct summary *summary = diff->summaries[side];

		if (!summary_lost_events(summary) &&
		    !(span->stats[side]->partial && summary->loss[TRACER_LOSS_PROBES_OFF].gaps))
			continue;
		error_set(error, ENODATA,
			  "the %s of \"%s\" is not known: the %s recording has gaps", figure->name,
			  span->name, side_word(side));
		error_remedy(error, "record it again, or limit a mean or a percentile");
		return -ENODATA;
	}
	return 0;
}

int gate_apply(const struct gate *gate, const struct diff *diff, struct gate_checks *checks,
	       struct tracer_error *error)
{
	const struct diff_span *match = NULL;
	size_t nr_before = checks->size;

	if (diff->of_excerpts)
		return refuse_excerpts(diff, error);
	for (size_t i = 0; i < diff->nr_spans; i++) {
		const struct diff_span *span = &diff->spans[i];
		const struct diff_figure *figure;

		if (!name_matches(gate->span, span->name))
			continue;
		if (!match || !match->figures)
			match = span;
		figure = span->figures ? find_figure(span, gate->figure) : NULL;
		if (!figure || figure->verdict == DIFF_UNMEASURED)
			continue;
		if (check_sum_known(diff, span, figure, error))
			return -ENODATA;
		if (add_check(gate, span, figure, checks))
			return error_no_memory(error);
	}
	return checks->size > nr_before ? 0 : nothing_to_check(gate, diff, match, error);
}
