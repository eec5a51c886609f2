// SPDX-License-Identifier: BSD-2-Clause
/* The explanations in the HTML report. */
#include "report/html/explain.h"

#include "explain/waits/purpose.h"
#include "report/html/course.h"
#include "report/html/flame.h"
#include "report/html/timeline.h"
#include "report/phrase/phrase.h"
#include "report/thread_tables.h"

static void put_cause(struct html *html, const struct tail *tail,
		      const struct tail_explanation *explanation, const struct tail_cause *cause)
{
	struct phrase details[MAX_DETAILS];
	size_t count = phrase_details(tail, explanation, cause, details);

	html_put(html, "<li>");
	html_share(html, cause->share, drawn_category(cause->category, cause->purpose));
	html_put(html, "<div><p><b>%s</b>%s</p>", phrase_state(cause), phrase_cause(cause).s);
	for (size_t i = 0; i < count; i++)
		html_put(html, "<p class=\"detail\">%s</p>", details[i].s);
	html_put(html, "</div></li>\n");
}

static void put_stages(struct html *html, const struct tail_explanation *explanation)
{
	html_put(html, "<table class=\"hops\"><thead><tr><th>mean time by hop</th><th>typical</th>"
		       "<th>slow</th></tr></thead><tbody>\n");
	for (uint32_t i = 0; i < explanation->nr_stages; i++) {
		const struct tail_stage *stage = &explanation->stages[i];

		html_put(html, "<tr><td>%s</td><td>%s</td><td>%s</td></tr>\n",
			 phrase_stage(stage).s, text_duration(stage->typical_ns).s,
			 text_duration(stage->slow_ns).s);
	}
	html_put(html, "</tbody></table>\n");
}

static void put_worst(struct html *html, const struct tail *tail,
		      const struct tail_explanation *explanation)
{
	struct phrase date = phrase_date(tail, explanation->worst[0].start_ns);

	html_put(
		html,
		"<table class=\"worst\"><thead><tr><th>worst</th><th>%s</th><th>into the trace</th>"
		"<th>tid</th><th class=\"words\">largest cause</th></tr></thead><tbody>\n",
		date.s);
	for (uint32_t i = 0; i < explanation->nr_worst; i++) {
		const struct tail_instance *worst = &explanation->worst[i];
		const struct tail_cause *cause = &worst->cause;

		html_put(html, "<tr><td>%s</td><td>%s</td><td>%s</td><td title=\"%s\">",
			 text_duration(worst->dur_ns).s,
			 *date.s ? phrase_clock(tail, worst->start_ns).s : "",
			 phrase_offset(tail, worst->start_ns).s,
			 phrase_thread(worst->thread, worst->tid).s);
		if (worst->tid)
			html_put(html, "%u", worst->tid);
		html_put(html, "</td><td class=\"words\">");
		if (worst->has_cause)
			html_put(html, "<i class=\"%s\"></i>%s %s%s",
				 time_categories[drawn_category(cause->category, cause->purpose)]
					 .key,
				 text_percent(cause->share).s, phrase_state(cause),
				 phrase_cause(cause).s);
		if (worst->request && worst->request->nr_fields)
			html_put(html, "<p class=\"detail\">%s</p>",
				 phrase_request(worst->request).s);
		html_put(html, "</td></tr>\n");
	}
	html_put(html, "</tbody></table>\n");
}

static void put_causes(struct html *html, const struct tail *tail,
		       const struct tail_explanation *explanation, const char *class,
		       const struct tail_cause *causes, uint32_t count)
{
	html_put(html, "<ol class=\"%s\">\n", class);
	for (uint32_t i = 0; i < count; i++)
		put_cause(html, tail, explanation, &causes[i]);
	html_put(html, "</ol>\n");
}

static void put_paragraph(struct html *html, struct phrase phrase)
{
	if (*phrase.s)
		html_put(html, "<p>%s</p>\n", phrase.s);
}

static bool is_first_of_its_span(const struct tail *tail,
				 const struct tail_explanation *explanation)
{
	for (struct tail_explanation *const *each = tail->explanations; *each != explanation;
	     each++)
		if ((*each)->from_flow == explanation->from_flow &&
		    !strcmp((*each)->name, explanation->name))
			return false;
	return true;
}

static void put_explanation(struct html *html, const struct tail *tail,
			    const struct tail_explanation *explanation)
{
	struct phrase clues[MAX_DETAILS];
	size_t count = phrase_other_clues(explanation, clues);

	html_put(html, "<article class=\"card\"><h3><b>%s</b>: %s</h3>\n",
		 phrase_subject(explanation).s, phrase_headline(explanation).s);
	put_paragraph(html, phrase_period(tail, explanation));
	put_paragraph(html, phrase_verdict(explanation));
	put_causes(html, tail, explanation, "causes", explanation->causes, explanation->nr_causes);
	for (size_t i = 0; i < count; i++)
		put_paragraph(html, clues[i]);
	if (explanation->typical_matters) {
		html_put(html, "<h4>%s</h4>\n", phrase_typical(explanation).s);
		put_causes(html, tail, explanation, "parts", explanation->typical,
			   explanation->nr_typical);
	}
	if (is_first_of_its_span(tail, explanation) || *phrase_period(tail, explanation).s)
		html_course(html, tail, explanation);
	if (!explanation->continued)
		html_timelines(html, tail, explanation);
	html_put(html, "<div class=\"tables\">\n");
	if (explanation->nr_worst && !explanation->continued)
		put_worst(html, tail, explanation);
	if (explanation->nr_stages && explanation->verdict == TAIL_EXPLAINED)
		put_stages(html, explanation);
	html_put(html, "</div>\n");
	html_tail_flame(html, explanation);
	html_put(html, "</article>\n");
}

static void put_waiters(struct html *html, const struct tail *tail, const struct waiter *waiters,
			size_t count, uint64_t nr_threads)
{
	struct phrase lines[MAX_DETAILS];

	html_put(html, "<ul class=\"card waiters\">\n");
	for (size_t i = 0; i < count; i++) {
		size_t nr_lines = phrase_waiter(tail, &waiters[i], NULL, lines);

		html_put(html, "<li><p>%s</p>", lines[0].s);
		for (size_t j = 1; j < nr_lines; j++)
			html_put(html, "<p class=\"detail\">%s</p>", lines[j].s);
		html_put(html, "</li>\n");
		nr_threads -= waiters[i].nr_threads;
	}
	if (nr_threads)
		html_put(html, "<li>and %s more</li>\n", text_count(nr_threads).s);
	html_put(html, "</ul>\n");
}

void html_explanations(struct html *html, const struct tail *tail)
{
	const struct stuck *stuck = tail->stuck;

	if (stuck->nr_waiters) {
		html_put(html, "<section id=\"stuck\"><h2>%s</h2>\n", phrase_stuck_title(tail).s);
		put_waiters(html, tail, stuck->waiters, stuck->nr_waiters, stuck->nr_stuck);
		html_put(html, "</section>\n");
	}
	if (tail->nr_explanations) {
		html_put(html, "<section id=\"explanation\"><h2>Where the extra time went</h2>\n");
		for (size_t i = 0; i < tail->nr_explanations; i++)
			put_explanation(html, tail, tail->explanations[i]);
		html_put(html, "</section>\n");
	} else {
		html_put(html, "<p class=\"caveat\">There is no complete span to explain.</p>\n");
	}
	if (stuck->nr_others) {
		html_put(html, "<details id=\"waiting\"%s><summary>%s</summary>\n",
			 tail->nr_explanations || threads_are_shown(html->summary) ? "" : " open",
			 phrase_others_title(tail).s);
		put_waiters(html, tail, stuck->others, stuck->nr_others, stuck->nr_other_threads);
		html_put(html, "</details>\n");
	}
}
