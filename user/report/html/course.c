// SPDX-License-Identifier: BSD-2-Clause
/* Latency over time: for each bin, a bar up to the mean and a fainter one up to the slowest. */
#include "report/html/course.h"

#include <math.h>

#include "report/phrase.h"

#define AXIS_STEPS 4

struct chart {
	const struct tail *tail;
	double length_ns;
	double low, decades; /* the vertical axis, in powers of ten */
};

static struct chart chart_of(const struct tail *tail, const struct course *course)
{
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
	struct chart chart;

	if (course->count < 2)
		return;
	chart = chart_of(tail, course);
	html_put(html,
		 "<figure class=\"course\"><figcaption><b>Latency over time</b> the geometric mean "
		 "and the slowest of those that began together%s</figcaption><div class=\"plot\">",
		 explanation->source == TAIL_FROM_EVENTS ? "" : ", in the excerpts");
	put_levels(html, &chart);
	for (uint64_t i = 0; i < COURSE_BINS; i++)
		if (course->bins[i].count)
			put_bin(html, &chart, course, i);
	html_put(html, "</div><div class=\"axis\">");
	for (unsigned int i = 0; i <= AXIS_STEPS; i++)
		html_put(html, "<span style=\"left:%.3f%%\">%s</span>", html_percent(i, AXIS_STEPS),
			 phrase_clock(tail,
				      tail->start_ns + (uint64_t)(chart.length_ns / AXIS_STEPS) * i)
				 .s);
	html_put(html, "</div></figure>\n");
}
