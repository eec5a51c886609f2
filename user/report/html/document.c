// SPDX-License-Identifier: BSD-2-Clause
/* The HTML report as a whole: its head, its style and script, and the order of its parts. */
#include "report/html/document.h"

#include <errno.h>
#include <string.h>

#include "report/coverage.h"
#include "report/html/explain.h"
#include "report/html/flame.h"
#include "report/html/histogram.h"
#include "report/html/spans.h"
#include "report/html/threads.h"
#include "report/phrase/phrase.h"
#include "report/summary.h"

/* The assembler reads the file, by its path from the top of the tree. html.mk knows of each. */
#define EMBED(symbol, path)                                                               \
	__asm__(".pushsection .rodata\n.globl " #symbol "\n.hidden " #symbol "\n" #symbol \
		":\n.incbin \"" path "\"\n.byte 0\n.popsection");                         \
	extern const char symbol[]

EMBED(html_style, "user/report/html/style.css");
EMBED(html_script, "user/report/html/script.js");
EMBED(html_flame_script, "user/report/html/flame.js");

#define TEXT_COLUMNS 120
#define COLOURS_GO_HERE "/* document.c puts a colour for each time category here. */\n"

static void put_embedded(struct html *html, const char *text)
{
	html->failed |= buffer_append(html->out, text, strlen(text)) != 0;
}

static void put_style(struct html *html)
{
	const char *colours = strstr(html_style, COLOURS_GO_HERE);

	html->failed |= buffer_append(html->out, html_style, (size_t)(colours - html_style)) != 0;
	for (enum time_category category = 0; category < NR_TIME_CATEGORIES; category++)
		if (time_categories[category].colour)
			html_put(html, ".%s { background: %s; }\n", time_categories[category].key,
				 time_categories[category].colour);
	put_embedded(html, colours + strlen(COLOURS_GO_HERE));
}

static void put_head(struct html *html, const char *title)
{
	html_put(html,
		 "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
		 "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
		 "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
		 "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
		 "<title>%s: tracer report</title>\n<style>\n",
		 title);
	put_style(html);
	html_put(html, "</style>\n</head>\n");
}

static void put_header(struct html *html, const struct summary *summary, const struct tail *tail,
		       const char *title)
{
	struct phrase date = phrase_date(tail, tail->start_ns);

	html_put(html, "<header><h1 title=\"%s\">%s</h1><p>", title, title);
	if (*date.s)
		html_put(html, "<span>%s, %s</span>", phrase_clock(tail, tail->start_ns).s, date.s);
	html_put(html, "<span>%s</span><span>%s events</span><span class=\"%s\">%s</span>",
		 text_duration(summary->duration_ns).s, text_count(summary->info->events).s,
		 summary_has_gaps(summary) ? "bad" : "", report_lost_text(summary).s);
	html_put(html, "</p></header>\n");
}

static void put_caveats(struct html *html, const struct tail *tail)
{
	struct phrase caveats[MAX_CAVEATS];
	size_t count = phrase_caveats(tail, caveats);

	for (size_t i = 0; i < count; i++)
		html_put(html, "<p class=\"caveat\">%s</p>\n", caveats[i].s);
}

/* Counters, marks, allocations and the rest need no picture. */
static void put_text_report(struct html *html, const struct summary *summary)
{
	struct buffer text = { 0 };
	char *rest, *line;

	html->failed |= report_text(summary, TEXT_COLUMNS, &text) || buffer_append(&text, "", 1);
	html_put(html, "<details id=\"text\"><summary>All the figures, as text</summary><pre>");
	for (rest = html->failed ? NULL : (char *)text.data; (line = strsep(&rest, "\n"));)
		html_put(html, "%s\n", line);
	html_put(html, "</pre></details>\n");
	buffer_release(&text);
}

int report_html(const struct summary *summary, const struct summary *kept, const struct tail *tail,
		struct buffer *out)
{
	struct text_name title =
		text_safe(*summary->info->target ? summary->info->target : "trace");
	struct html html = { .out = out, .summary = summary };

	put_head(&html, title.s);
	html_put(&html, "<body>\n");
	put_header(&html, summary, tail, title.s);
	html_put(&html, "<main>\n");
	if (*report_source_text(summary).s)
		html_put(&html, "<p class=\"caveat\">%s</p>\n", report_source_text(summary).s);
	put_caveats(&html, tail);
	html_explanations(&html, tail);
	if (summary->nr_spans) {
		html_span_table(&html, summary);
		if (!summary->percentiles_only)
			html_histograms(&html, summary);
		html_span_flame(&html, summary);
	}
	html_threads(&html, summary);
	html_sample_flame(&html, kept ?: summary);
	put_text_report(&html, summary);
	html_put(&html, "</main>\n<footer>tracer %s</footer>\n<script>\n", tracer_version());
	put_embedded(&html, html_script);
	put_embedded(&html, html_flame_script);
	html_put(&html, "</script>\n</body>\n</html>\n");
	return html.failed ? -ENOMEM : 0;
}
