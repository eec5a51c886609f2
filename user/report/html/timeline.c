// SPDX-License-Identifier: BSD-2-Clause
/* The worst instance beside a typical one: a lane for each thread, with its time categories and
 * spans. */
#include "report/html/timeline.h"

#include "report/phrase/phrase.h"

#define MAX_LANES 8
#define MAX_ROWS 8
#define TICKS 4

struct lane {
	const struct tail_bar *first; /* the one that starts first */
	uint32_t min_depth;
	uint32_t max_depth;
};

struct chart {
	const struct tail_explanation *explanation;
	const struct tail_timeline *timeline;
	struct lane lanes[MAX_LANES];
	size_t nr_lanes;
	bool cut;
};

static bool names(const struct tail_cause *cause, const struct tail_bar *bar)
{
	for (uint32_t i = 0; i < cause->nr_culprits; i++)
		if (cause->culprits[i].tid == bar->tid)
			return true;
	for (uint32_t i = 0; i < cause->nr_clues; i++)
		if (cause->clues[i].kind == TAIL_CLUE_OVERLAP && cause->clues[i].name == bar->name)
			return true;
	return false;
}

/* Of the threads that did not work on the instance, only those that are blamed are drawn. */
static bool is_shown(const struct chart *chart, const struct tail_bar *bar)
{
	const struct tail_explanation *explanation = chart->explanation;
	bool shown = !bar->bystander;

	if (chart->timeline == &explanation->worst_timeline) {
		shown |= names(&explanation->worst[0].cause, bar);
		shown |= explanation->nr_causes && names(explanation->causes, bar);
	}
	return shown;
}

static void find_lanes(struct chart *chart)
{
	for (size_t i = 0; i < chart->timeline->nr_bars; i++) {
		const struct tail_bar *bar = &chart->timeline->bars[i];
		struct lane *lane = chart->lanes;

		if (!is_shown(chart, bar))
			continue;
		while (lane < chart->lanes + chart->nr_lanes && lane->first->tid != bar->tid)
			lane++;
		if (lane == chart->lanes + MAX_LANES) {
			chart->cut = true;
			continue;
		}
		if (lane == chart->lanes + chart->nr_lanes)
			chart->lanes[chart->nr_lanes++] = (struct lane){ bar, UINT32_MAX, 0 };
		if (bar->name) {
			lane->min_depth = min_u64(lane->min_depth, bar->depth);
			lane->max_depth = max_u64(lane->max_depth, bar->depth);
		}
	}
}

static double position(const struct tail_timeline *timeline, uint64_t ts_ns)
{
	return html_percent((double)(int64_t)(ts_ns - timeline->start_ns),
			    (double)timeline->dur_ns);
}

/* Returns the categories that it drew. */
static unsigned int put_lane(struct html *html, struct chart *chart, const struct lane *lane)
{
	const struct tail_timeline *timeline = chart->timeline;
	uint32_t rows =
		lane->max_depth >= lane->min_depth ? lane->max_depth - lane->min_depth + 1 : 0;
	unsigned int categories = 0;

	html_put(html, "<div class=\"thread\">%s</div><div class=\"lane\" style=\"--rows:%u\">\n",
		 phrase_thread(lane->first->thread, lane->first->tid).s,
		 (unsigned int)min_u64(rows, MAX_ROWS));
	chart->cut |= rows > MAX_ROWS;
	for (size_t i = 0; i < timeline->nr_bars; i++) {
		const struct tail_bar *bar = &timeline->bars[i];
		double left = position(timeline, bar->from_ns);
		double width = position(timeline, bar->to_ns) - left;
		struct text_figure took = text_duration(bar->to_ns - bar->from_ns);

		if (bar->tid != lane->first->tid || !is_shown(chart, bar))
			continue;
		if (!bar->name) {
			categories |= 1U << bar->category;
			html_put(
				html,
				"<i class=\"%s\" style=\"left:%.3f%%;width:%.3f%%\" title=\"%s: %s\"></i>\n",
				time_categories[bar->category].key, left, width,
				time_categories[bar->category].words, took.s);
		} else if (bar->depth - lane->min_depth < MAX_ROWS) {
			html_put(
				html,
				"<div class=\"bar\" style=\"left:%.3f%%;width:%.3f%%;--row:%u;--hue:%u\" "
				"title=\"%s: %s\">%s <small>%s</small></div>\n",
				left, width, bar->depth - lane->min_depth,
				html_hue(html, bar->name), text_safe(bar->name).s, took.s,
				text_safe(bar->name).s, took.s);
		}
	}
	html_put(html, "</div>\n");
	return categories;
}

static unsigned int put_chart(struct html *html, const struct tail_explanation *explanation,
			      const struct tail_timeline *timeline)
{
	struct chart chart = { .explanation = explanation, .timeline = timeline };
	unsigned int categories = 0;

	find_lanes(&chart);
	html_put(html, "<div class=\"axis\">");
	for (unsigned int i = 0; i <= TICKS; i++)
		html_put(
			html, "<span style=\"left:%u%%\">%s</span>", 100 * i / TICKS,
			i ? text_duration(timeline->dur_ns / TICKS * i + timeline->dur_ns % TICKS).s
			  : "0");
	html_put(html, "</div>\n");
	/* The threads that did the work come first. */
	for (int bystander = 0; bystander <= 1; bystander++)
		for (size_t i = 0; i < chart.nr_lanes; i++)
			if (chart.lanes[i].first->bystander == bystander)
				categories |= put_lane(html, &chart, &chart.lanes[i]);
	if (chart.cut || timeline->cut)
		html_put(html, "<p class=\"note\">There was more than is drawn.</p>\n");
	return categories;
}

void html_timelines(struct html *html, const struct tail *tail,
		    const struct tail_explanation *explanation)
{
	const struct tail_timeline *worst = &explanation->worst_timeline;
	const struct tail_timeline *typical = &explanation->typical_timeline;
	unsigned int categories;

	if (!worst->nr_bars)
		return;
	html_put(html,
		 "<div class=\"timelines\">\n<figure class=\"timeline\"><figcaption><b>The worst"
		 "</b> %s, at %s</figcaption>\n",
		 text_duration(worst->dur_ns).s, phrase_moment(tail, worst->start_ns).s);
	categories = put_chart(html, explanation, worst);
	html_put(html, "</figure>\n");
	if (typical->nr_bars) {
		html_put(
			html,
			"<figure class=\"timeline\"><figcaption><b>A typical one</b> %s, on a scale "
			"%s times finer</figcaption>\n",
			text_duration(typical->dur_ns).s,
			text_amount((double)worst->dur_ns / (double)typical->dur_ns).s);
		categories |= put_chart(html, explanation, typical);
		html_put(html, "</figure>\n");
	}
	html_put(html, "</div>\n");
	html_legend(html, categories);
}
