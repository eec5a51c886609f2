// SPDX-License-Identifier: BSD-2-Clause
/* Latency over time: for each bin, a bar up to the mean and a fainter one up to the slowest. */
#include "report/html/course.h"

#include <math.h>

#include "report/phrase/phrase.h"

#define AXIS_STEPS 4

struct chart {
	const struct tail *tail;
	const struct tail_request *stuck[STUCK_MAX_WAITERS]; /* the instances that never ended */
	size_t nr_stuck;
	double length_ns;
	double low, decades; /* the vertical axis, in powers of ten */
};

static void find_stuck(struct chart *chart, const struct tail_explanation *explanation)
{
	const struct stuck *stuck = chart->tail->stuck;

	for (size_t i = 0; i < stuck->nr_waiters && !explanation->from_flow; i++) {
		const struct waiter *waiter = &stuck->waiters[i];

		for (uint32_t j = 0; j < waiter->nr_spans; j++) {
			if (strcmp(waiter->spans[j].request.name, explanation->name))
				continue;
			chart->stuck[chart->nr_stuck++] = &waiter->spans[j].request;
			break;
		}
	}
}

static struct chart chart_of(const struct tail *tail, const struct tail_explanation *explanation)
{
	const struct course *course = &explanation->course;
	struct chart chart = { .tail = tail,
			       .length_ns = (double)max_u64(
				       sub_or_zero(tail->end_ns, tail->start_ns), 1) };
	double least_ns = INFINITY, most_ns = 1;

	for (const struct course_bin *bin = course->bins; bin < course->bins + COURSE_BINS; bin++) {
		if (!bin->count)
			continue;
		least_ns = fmin(least_ns, (double)course_bin_mean_ns(bin));
		most_ns = fmax(most_ns, (double)bin->max_ns);
	}
	find_stuck(&chart, explanation);
	for (size_t i = 0; i < chart.nr_stuck; i++)
		most_ns = fmax(most_ns, (double)chart.stuck[i]->dur_ns);
	chart.low = floor(log10(fmax(least_ns / 1.5, 1)));
	chart.decades = fmax(ceil(log10(most_ns)) - chart.low, 1);
	return chart;
}

static double height_of(const struct chart *chart, uint64_t ns)
{
	return html_percent(log10(fmax((double)ns, 1)) - chart->low, chart->decades);
}

static void put_bin(struct html *html, const struct chart *chart, const struct course *course,
		    uint64_t index)
{
	const struct course_bin *bin = &course->bins[index];
	uint64_t from_ns = index << course->bin_bits, mean_ns = course_bin_mean_ns(bin);
	double left = html_percent((double)from_ns, chart->length_ns);
	double width = html_percent(ldexp(1, (int)course->bin_bits), chart->length_ns);

	html_put(
		html,
		"<div style=\"left:%.3f%%;width:%.3f%%\" title=\"%s: %s began, about %s, at most %s\">"
		"<i style=\"height:%.3f%%\"></i><b style=\"height:%.3f%%\"></b></div>",
		left, fmin(width, 100 - left),
		phrase_moment(chart->tail, chart->tail->start_ns + from_ns).s,
		text_count(bin->count).s, text_duration(mean_ns).s, text_duration(bin->max_ns).s,
		height_of(chart, bin->max_ns), height_of(chart, mean_ns));
}

static double left_of(const struct chart *chart, uint64_t ts_ns)
{
	return html_percent((double)sub_or_zero(ts_ns, chart->tail->start_ns), chart->length_ns);
}

static void put_stretch(struct html *html, const struct chart *chart, const char *class,
			uint64_t from_ns, uint64_t to_ns)
{
	html_put(html, "<p class=\"%s\" style=\"left:%.3f%%;right:%.3f%%\"></p>", class,
		 left_of(chart, from_ns), 100 - left_of(chart, to_ns));
}

static void put_stuck(struct html *html, const struct chart *chart, const struct tail_request *span)
{
	html_put(
		html,
		"<p class=\"stuck\" style=\"left:%.3f%%;height:%.3f%%\" title=\"%s: open for %s\"></p>",
		left_of(chart, span->start_ns), height_of(chart, span->dur_ns),
		phrase_request(span).s, text_duration(span->dur_ns).s);
}

static void put_key(struct html *html, bool drawn, const char *class, const char *words)
{
	if (drawn)
		html_put(html, "<span><i class=\"%s\"></i>%s</span>", class, words);
}

static void put_levels(struct html *html, const struct chart *chart)
{
	unsigned int decades = (unsigned int)chart->decades;

	for (unsigned int i = 0; i <= decades; i += 1 + decades / 5)
		html_put(html, "<span style=\"bottom:%.3f%%\">%s</span>", html_percent(i, decades),
			 text_duration((uint64_t)fmin(pow(10, chart->low + i) + 0.5, 0x1p63)).s);
}

void html_course(struct html *html, const struct tail *tail,
		 const struct tail_explanation *explanation)
{
	const struct course *course = &explanation->course;
	const struct tail_period *period = &explanation->period;
	bool bunched = *phrase_period(tail, explanation).s;
	bool unseen = explanation->partial && tail->coverage.probes_off &&
		      explanation->source == TAIL_FROM_EVENTS &&
		      tail->start_ns + course->last_ns + (1ULL << course->bin_bits) < tail->end_ns;
	struct chart chart;

	if (course->count < 2)
		return;
	chart = chart_of(tail, explanation);
	html_put(
		html,
		"<figure class=\"course\"><figcaption><b>Latency over time</b> by when they began%s"
		"</figcaption><div class=\"plot\">",
		explanation->source == TAIL_FROM_EVENTS ? "" : ", in the excerpts");
	if (bunched)
		put_stretch(html, &chart, "period", period->from_ns, period->to_ns);
	if (unseen)
		put_stretch(html, &chart, "missing", tail->start_ns + course->last_ns,
			    tail->end_ns);
	put_levels(html, &chart);
	for (uint64_t i = 0; i < COURSE_BINS; i++)
		if (course->bins[i].count)
			put_bin(html, &chart, course, i);
	for (size_t i = 0; i < chart.nr_stuck; i++)
		put_stuck(html, &chart, chart.stuck[i]);
	html_put(html, "</div><div class=\"axis\">");
	for (unsigned int i = 0; i <= AXIS_STEPS; i++)
		html_put(html, "<span style=\"left:%.3f%%\">%s</span>", html_percent(i, AXIS_STEPS),
			 phrase_clock(tail,
				      tail->start_ns + (uint64_t)(chart.length_ns / AXIS_STEPS) * i)
				 .s);
	html_put(html, "</div><p class=\"legend\">");
	put_key(html, true, "mean", "geometric mean");
	put_key(html, true, "slowest", "slowest");
	put_key(html, bunched, "period", "when the slow ones came");
	put_key(html, chart.nr_stuck, "stuck", "stuck, and its age at the end");
	put_key(html, unseen, "missing", "none seen since; its probes were off for a time");
	html_put(html, "</p></figure>\n");
}
