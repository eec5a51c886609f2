// SPDX-License-Identifier: BSD-2-Clause
/* The span table with its breakdown bars. A span and its groups are one body of the table. */
#include "report/html/spans.h"

#include <string.h>

#include "report/sections.h"

#define MAX_SPANS 1000
#define MAX_GROUPS 100 /* of each span */

/* These return the categories that they drew. */
static unsigned int put_breakdown(struct html *html, const struct span_figures *figures)
{
	struct breakdown breakdown = span_breakdown(html->summary->info, figures);

	/* Without the scheduler's events, it is still known when it did not run. */
	if (breakdown.ns[TIME_ON_CPU] == TRACER_UNKNOWN && span_has_states(figures))
		memcpy(breakdown.ns, figures->time_ns, sizeof(breakdown.ns));
	if (breakdown.ns[TIME_ON_CPU] != TRACER_UNKNOWN && figures->wall_ns.total)
		return html_breakdown_cell(html, &breakdown, figures->wall_ns.total);
	html_put(html, "<td class=\"words note\" data-value=\"-1\">%s</td>",
		 figures->wall_ns.count ? "not measured" : "none was complete");
	return 0;
}

/* All of a row but the name, whose cell is still open. */
static unsigned int put_figures(struct html *html, const struct span_figures *figures,
				uint64_t open)
{
	static const double shares[] = { 0.5, 0.9, 0.99, 0.999, 1 };
	const struct histogram *wall = &figures->wall_ns;
	unsigned int categories;

	if (open)
		html_put(html, " <small>%s still open</small>", text_count(open).s);
	if (figures->incomplete)
		html_put(html, " <small>%s incomplete</small>", text_count(figures->incomplete).s);
	html_put(html, "</td><td data-value=\"%.3f\">%s</td>", (double)wall->count,
		 text_count(wall->count).s);
	for (size_t i = 0; i < ARRAY_SIZE(shares); i++)
		html_duration_cell(html, histogram_quantile(wall, shares[i]));
	html_duration_cell(html, wall->count ? wall->total : TRACER_UNKNOWN);
	html_duration_cell(html, wall->count ? figures->self_ns : TRACER_UNKNOWN);
	categories = put_breakdown(html, figures);
	html_put(html, "</tr>\n");
	return categories;
}

static unsigned int put_group(struct html *html, const struct span_group *group)
{
	struct buffer value = { 0 };

	if (group->overflow ? buffer_printf(&value, "(other values)")
			    : put_field_value(&value, &group->value))
		html->failed = true;
	else
		html_put(html, "<tr class=\"group\"><td>%s", (const char *)value.data);
	buffer_release(&value);
	return put_figures(html, &group->figures, 0);
}

static unsigned int put_span(struct html *html, const struct span_stats *span)
{
	unsigned int categories;

	html_put(html, "<tbody><tr><td>%s", span->name);
	if (span->partial)
		html_put(html, " <small class=\"bad\">partial</small>");
	if (span->groups.size > MAX_GROUPS)
		html_put(html, " <small>the %u of %s groups with the most time</small>", MAX_GROUPS,
			 text_count(span->groups.size).s);
	categories = put_figures(html, &span->figures, span->open);
	for (size_t i = 0; i < min_u64(span->groups.size, MAX_GROUPS); i++)
		categories |= put_group(html, span->groups.items[i]);
	html_put(html, "</tbody>\n");
	return categories;
}

void html_span_table(struct html *html, const struct summary *summary)
{
	static const char *const titles[] = { "span",  "count", "p50",	 "p90", "p99",
					      "p99.9", "max",	"total", "self" };
	unsigned int categories = 0;

	html_put(html,
		 "<section id=\"spans\"><h2>Spans%s%s</h2><div class=\"card\">"
		 "<div class=\"rows\"><table class=\"sortable\"><thead><tr>",
		 summary->grouping.field ? ", by " : "", summary->grouping.field ?: "");
	for (size_t i = 0; i < ARRAY_SIZE(titles); i++)
		html_put(html, "<th>%s</th>", titles[i]);
	html_put(html, "<th class=\"words\">where the time goes</th></tr></thead>\n");
	for (size_t i = 0; i < min_u64(summary->nr_spans, MAX_SPANS); i++)
		categories |= put_span(html, summary->spans[i]);
	html_put(html, "</table></div>\n");
	if (summary->nr_spans > MAX_SPANS)
		html_put(html, "<p class=\"note\">%s more took less time.</p>\n",
			 text_count(summary->nr_spans - MAX_SPANS).s);
	html_legend(html, categories);
	if (categories >> TIME_IO & 1)
		html_put(
			html,
			"<p class=\"note\">This table goes by the system call, so a poll counts as I/O "
			"even if it was for a lock or a timer.</p>\n");
	html_put(html, "</div></section>\n");
}
