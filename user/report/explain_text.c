// SPDX-License-Identifier: BSD-2-Clause
/* An explanation as a few plain lines. */
#include <stdio.h>
#include <string.h>

#include "report/explain.h"
#include "report/page.h"
#include "report/phrase/phrase.h"

#define CAUSE_INDENT "       "
#define MAX_WAITERS_SHOWN 8
#define MIN_WRAPPED_COLUMNS 30

/* A paragraph whose first line starts with @lead, and whose others line up under it. */
static void say_hanging(struct page *page, const char *lead, const char *text, const char *more)
{
	size_t indent = text_width(lead, strlen(lead));
	struct buffer lines = { 0 };
	struct page inner = { .out = &lines };

	if (page->columns)
		inner.columns = max_u64(page->columns, indent + MIN_WRAPPED_COLUMNS) - indent;
	page_say(&inner, "%s%s", text, more);
	for (size_t at = 0; !inner.failed && at < lines.size; page->rows_used++) {
		const char *line = (const char *)lines.data + at;
		int size = (int)((const char *)memchr(line, '\n', lines.size - at) - line) + 1;

		page->failed |= buffer_printf(page->out, "%*s%.*s", at ? (int)indent : 0,
					      at ? "" : lead, size, line) != 0;
		at += size;
	}
	page->failed |= inner.failed;
	buffer_release(&lines);
}

static void put_cause(struct page *page, const struct tail *tail,
		      const struct tail_explanation *explanation, const struct tail_cause *cause)
{
	struct phrase details[MAX_DETAILS];
	size_t count = phrase_details(tail, explanation, cause, details);
	char lead[48];

	snprintf(lead, sizeof(lead), " %4s  ", text_percent(cause->share).s);
	say_hanging(page, lead, phrase_state(cause), phrase_cause(cause).s);
	for (size_t i = 0; i < count; i++)
		say_hanging(page, CAUSE_INDENT "  ", details[i].s, "");
}

static void put_stages(struct page *page, const struct tail_explanation *explanation)
{
	static const struct table_column columns[] = {
		{ "  mean time by hop", 0, true },
		{ "typical", 0, false },
		{ "slow", 0, false },
	};
	struct table table = { 0 };

	table_columns(&table, columns, ARRAY_SIZE(columns));
	for (uint32_t i = 0; i < explanation->nr_stages; i++) {
		const struct tail_stage *stage = &explanation->stages[i];

		table_cellf(&table, "  %s", phrase_stage(stage).s);
		table_cell(&table, text_duration(stage->typical_ns).s);
		table_cell(&table, text_duration(stage->slow_ns).s);
	}
	page_add_table(page, &table);
}

static void put_worst(struct page *page, const struct tail *tail,
		      const struct tail_explanation *explanation)
{
	int at_columns = 0;
	struct phrase date = phrase_date(tail, explanation->worst[0].start_ns);

	if (!explanation->nr_worst || explanation->continued)
		return;
	for (uint32_t i = 0; i < explanation->nr_worst; i++)
		at_columns = (int)max_u64(
			at_columns, strlen(phrase_offset(tail, explanation->worst[i].start_ns).s));
	page_gap(page);
	say_hanging(page, "  ", *date.s ? "worst instances, " : "worst instances", date.s);
	for (uint32_t i = 0; i < explanation->nr_worst; i++) {
		const struct tail_instance *worst = &explanation->worst[i];
		struct text_figure took = text_duration(worst->dur_ns);
		struct buffer lead = { 0 }, text = { 0 };
		int err;

		err = *date.s ? buffer_printf(&lead, "  %s", phrase_clock(tail, worst->start_ns).s)
			      : 0;
		err |= buffer_printf(&lead, "  %*s%s at %*s  ",
				     7 - (int)min_u64(text_width(took.s, strlen(took.s)), 7), "",
				     took.s, at_columns, phrase_offset(tail, worst->start_ns).s);
		err |= worst->tid ? buffer_printf(&text, "tid %d", worst->tid)
				  : buffer_printf(&text, "%s", phrase_thread(worst->thread, 0).s);
		if (worst->request && worst->request->nr_fields)
			err |= buffer_printf(&text, ", %s", phrase_request(worst->request).s);
		if (worst->has_cause)
			err |= buffer_printf(&text, ": %s %s", text_percent(worst->cause.share).s,
					     phrase_state(&worst->cause));
		if (!err)
			say_hanging(page, (const char *)lead.data, (const char *)text.data,
				    worst->has_cause ? phrase_cause(&worst->cause).s : "");
		page->failed |= err != 0;
		buffer_release(&lead);
		buffer_release(&text);
	}
}

static void put_typical(struct page *page, const struct tail *tail,
			const struct tail_explanation *explanation)
{
	page_gap(page);
	say_hanging(page, "  ", phrase_typical(explanation).s, "");
	for (uint32_t i = 0; i < explanation->nr_typical; i++)
		put_cause(page, tail, explanation, &explanation->typical[i]);
}

static void put_waiters(struct page *page, const struct tail *tail, const char *title,
			const struct waiter *waiters, size_t count, uint64_t nr_threads)
{
	struct phrase lines[MAX_DETAILS];

	page_gap(page);
	page_say(page, "%s:", title);
	for (size_t i = 0; i < min_u64(count, MAX_WAITERS_SHOWN); i++) {
		size_t nr_lines =
			phrase_waiter(tail, &waiters[i], i ? &waiters[i - 1] : NULL, lines);

		for (size_t j = 0; j < nr_lines; j++)
			say_hanging(page, j ? CAUSE_INDENT "  " : "  ", lines[j].s, "");
		nr_threads -= waiters[i].nr_threads;
	}
	if (nr_threads)
		say_hanging(page, "  and ", text_count(nr_threads).s, " more");
}

static void put_explanation(struct page *page, const struct tail *tail,
			    const struct tail_explanation *explanation)
{
	struct phrase clues[MAX_DETAILS];
	size_t count = phrase_other_clues(explanation, clues);

	page_gap(page);
	page_say(page, "%s: %s", phrase_subject(explanation).s, phrase_headline(explanation).s);
	say_hanging(page, "  ", phrase_period(tail, explanation).s, "");
	say_hanging(page, "  ", phrase_verdict(explanation).s, "");
	for (uint32_t i = 0; i < explanation->nr_causes; i++)
		put_cause(page, tail, explanation, &explanation->causes[i]);
	for (size_t i = 0; i < count; i++)
		say_hanging(page, "  ", clues[i].s, "");
	if (explanation->verdict == TAIL_EXPLAINED)
		put_stages(page, explanation);
	if (explanation->typical_matters)
		put_typical(page, tail, explanation);
	put_worst(page, tail, explanation);
}

int explain_text(const struct tail *tail, size_t columns, struct buffer *out)
{
	struct page page = { .out = out, .columns = columns };
	const struct stuck *stuck = tail->stuck;
	struct phrase caveats[MAX_CAVEATS];
	size_t count = phrase_caveats(tail, caveats);

	if (stuck->nr_waiters)
		put_waiters(&page, tail, phrase_stuck_title(tail).s, stuck->waiters,
			    stuck->nr_waiters, stuck->nr_stuck);
	if (!tail->nr_explanations) {
		page_gap(&page);
		page_say(&page, "Too few instances: there is no complete span to explain.");
	}
	for (size_t i = 0; i < tail->nr_explanations; i++)
		put_explanation(&page, tail, tail->explanations[i]);
	if (others_matter(tail))
		put_waiters(&page, tail, phrase_others_title(tail).s, stuck->others,
			    stuck->nr_others, stuck->nr_other_threads);
	if (count)
		page_gap(&page);
	for (size_t i = 0; i < count; i++)
		page_say(&page, "%s", caveats[i].s);
	return page_status(&page);
}
