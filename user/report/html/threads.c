// SPDX-License-Identifier: BSD-2-Clause
/* The table of threads, and the lists of stacks on and off a CPU. */
#include "report/html/threads.h"

#include <string.h>

#include "report/thread_tables.h"

#define MAX_ROWS 200

static unsigned int put_thread(struct html *html, const struct thread_row *row)
{
	struct breakdown breakdown;
	unsigned int categories;

	memcpy(breakdown.ns, row->time_ns, sizeof(breakdown.ns));
	html_put(html, "<tbody><tr><td>%s</td>", row->name);
	if (row->tid)
		html_put(html, "<td data-value=\"%u\">%u</td>", row->tid, row->tid);
	else
		html_put(html, "<td data-value=\"-1\"></td>");
	html_duration_cell(html, row->time_ns[TIME_ON_CPU]);
	categories = html_breakdown_cell(html, &breakdown, row->wall_ns);
	html_put(html, "</tr></tbody>\n");
	return categories;
}

static void put_table(struct html *html, const struct thread_overview *overview)
{
	unsigned int categories = 0;

	html_put(html, "<div class=\"card\"><div class=\"rows\"><table class=\"sortable\"><thead>"
		       "<tr><th>thread</th><th>tid</th><th>CPU time</th>"
		       "<th class=\"words\">where the time goes</th></tr></thead>\n");
	for (size_t i = 0; i < min_u64(overview->nr_rows, MAX_ROWS); i++)
		categories |= put_thread(html, &overview->rows[i]);
	html_put(html, "</table></div>\n");
	if (overview->nr_rows > MAX_ROWS)
		html_put(html, "<p class=\"note\">%s more had less CPU time.</p>\n",
			 text_count(overview->nr_rows - MAX_ROWS).s);
	html_legend(html, categories);
	html_put(html, "</div>\n");
}

static enum time_category wait_of(const struct hot_stack *stack)
{
	for (enum time_category category = 0; category < NR_TIME_CATEGORIES; category++)
		if (time_categories[category].words &&
		    !strcmp(time_categories[category].key, stack->under))
			return category;
	return TIME_UNKNOWN;
}

static void put_stack(struct html *html, const struct hot_stacks *stacks, size_t index,
		      bool blocked)
{
	const struct hot_stack *stack = &stacks->items[index];
	size_t first = blocked ? first_frame_of_block(stack) : 0;
	const char *plural = stack->weight.count == 1 ? "" : "s";

	html_put(html, "<li>");
	html_share(html, hot_stack_share(stacks, index), blocked ? wait_of(stack) : TIME_ON_CPU);
	html_put(html, "<div><p>");
	for (size_t i = first; i < stack->nr_frames; i++)
		html_put(html, i == first ? "<b>%s</b>" : " &lt; %s", stack->frames[i]);
	html_put(html, "%s</p><p class=\"detail\">", stack->cut ? " < …" : "");
	if (blocked)
		html_put(html, "%s in %s block%s, %s", text_duration(stack->weight.ns).s,
			 text_count(stack->weight.count).s, plural,
			 time_categories[wait_of(stack)].words);
	else
		html_put(html, "%s sample%s, %s in the kernel", text_count(stack->weight.count).s,
			 plural, text_percent(hot_stack_kernel_share(stack)).s);
	html_put(html, "</p></div></li>\n");
}

static void put_stacks(struct html *html, const struct summary *summary, const char *title,
		       const struct hot_stacks *stacks)
{
	size_t count = hot_stacks_shown(summary, stacks, SIZE_MAX);

	if (!count)
		return;
	html_put(html, "<h2>%s</h2><ol class=\"card stacks\">\n", title);
	for (size_t i = 0; i < count; i++)
		put_stack(html, stacks, i, stacks == &summary->overview.off_cpu);
	html_put(html, "</ol>\n");
}

void html_threads(struct html *html, const struct summary *summary)
{
	if (!threads_are_shown(summary) || !summary->overview.nr_rows)
		return;
	html_put(html, "<section id=\"threads\"><h2>Threads</h2>\n");
	put_table(html, &summary->overview);
	put_stacks(html, summary, "Hottest stacks on a CPU", &summary->overview.on_cpu);
	put_stacks(html, summary, "Longest blocked in", &summary->overview.off_cpu);
	html_put(html, "<p class=\"note\">%s</p></section>\n", span_advice(summary));
}
