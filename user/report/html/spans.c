// SPDX-License-Identifier: BSD-2-Clause
/* The span table with its breakdown bars. */
#include "report/html/spans.h"

#include <string.h>

#define MAX_ROWS 1000
#define MIN_PART_PERCENT 0.2

static void put_duration(struct html *html, uint64_t ns)
{
	html_put(html, "<td data-value=\"%.3f\">%s</td>", ns == TRACER_UNKNOWN ? -1 : (double)ns,
		 text_duration(ns).s);
}

/* Returns the categories that it drew. */
static unsigned int put_breakdown(struct html *html, const struct summary *summary,
				  const struct span_figures *figures)
{
	struct breakdown breakdown = span_breakdown(summary->info, figures);
	double total_ns = (double)figures->wall_ns.total;
	unsigned int categories = 0;

	/* Without the scheduler's events, it is still known when it did not run. */
	if (breakdown.ns[TIME_ON_CPU] == TRACER_UNKNOWN && span_has_states(figures))
		memcpy(breakdown.ns, figures->time_ns, sizeof(breakdown.ns));
	if (breakdown.ns[TIME_ON_CPU] == TRACER_UNKNOWN || !figures->wall_ns.total) {
		html_put(html, "<td class=\"words note\" data-value=\"-1\">not measured</td>");
		return 0;
	}
	html_put(html, "<td data-value=\"%.3f\"><span class=\"breakdown\">",
		 100 - html_percent((double)breakdown.ns[TIME_ON_CPU], total_ns));
	for (enum time_category category = 0; category < NR_TIME_CATEGORIES; category++) {
		uint64_t ns = breakdown_own_ns(&breakdown, category);

		if (!time_categories[category].colour ||
		    html_percent((double)ns, total_ns) < MIN_PART_PERCENT)
			continue;
		categories |= 1U << category;
		html_put(html, "<i class=\"%s\" style=\"width:%.3f%%\" title=\"%s: %s, %s\"></i>",
			 time_categories[category].key, html_percent((double)ns, total_ns),
			 time_categories[category].words, text_percent((double)ns / total_ns).s,
			 text_duration(ns).s);
	}
	html_put(html, "</span></td>");
	return categories;
}

void html_span_table(struct html *html, const struct summary *summary)
{
	static const char *const titles[] = { "span",  "count", "p50",	 "p90", "p99",
					      "p99.9", "max",	"total", "self" };
	static const double shares[] = { 0.5, 0.9, 0.99, 0.999, 1 };
	unsigned int categories = 0;

	html_put(html,
		 "<section id=\"spans\"><h2>Spans</h2><div class=\"card\"><table><thead><tr>");
	for (size_t i = 0; i < ARRAY_SIZE(titles); i++)
		html_put(html, "<th>%s</th>", titles[i]);
	html_put(html, "<th class=\"words\">where the time goes</th></tr></thead><tbody>\n");
	for (size_t i = 0; i < min_u64(summary->nr_spans, MAX_ROWS); i++) {
		const struct span_stats *span = summary->spans[i];
		const struct histogram *wall = &span->figures.wall_ns;

		html_put(html, "<tr><td>%s", span->name);
		if (span->partial)
			html_put(html, " <small class=\"bad\">partial</small>");
		html_put(html, "</td><td data-value=\"%.3f\">%s</td>", (double)wall->count,
			 text_count(wall->count).s);
		for (size_t j = 0; j < ARRAY_SIZE(shares); j++)
			put_duration(html, histogram_quantile(wall, shares[j]));
		put_duration(html, wall->count ? wall->total : TRACER_UNKNOWN);
		put_duration(html, wall->count ? span->figures.self_ns : TRACER_UNKNOWN);
		categories |= put_breakdown(html, summary, &span->figures);
		html_put(html, "</tr>\n");
	}
	html_put(html, "</tbody></table>\n");
	if (summary->nr_spans > MAX_ROWS)
		html_put(html, "<p class=\"note\">%s more took less time.</p>\n",
			 text_count(summary->nr_spans - MAX_ROWS).s);
	html_legend(html, categories);
	html_put(html, "</div></section>\n");
}
