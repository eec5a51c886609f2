// SPDX-License-Identifier: BSD-2-Clause
/* Writing markup in which names can only ever be text. */
#include "report/html/markup.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

#define MIN_PART_PERCENT 0.2

static void put_bytes(struct html *html, const void *text, size_t size)
{
	html->failed |= buffer_append(html->out, text, size) != 0;
}

static void put_text(struct html *html, const char *text)
{
	struct buffer safe = { 0 };

	html->failed |= text_append_safe(&safe, text, strlen(text), SIZE_MAX) < 0;
	for (size_t i = 0; i < safe.size; i++) {
		if (strchr("<>&\"'", safe.data[i]))
			html->failed |= buffer_printf(html->out, "&#%d;", safe.data[i]) != 0;
		else
			put_bytes(html, &safe.data[i], 1);
	}
	buffer_release(&safe);
}

void html_put(struct html *html, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	for (size_t plain; plain = strcspn(fmt, "%"), put_bytes(html, fmt, plain), fmt[plain];) {
		fmt += plain + 1;
		fmt += strspn(fmt, ".3");
		if (*fmt == 's') {
			put_text(html, va_arg(args, const char *));
		} else if (*fmt == 'u') {
			html->failed |=
				buffer_printf(html->out, "%u", va_arg(args, unsigned int)) != 0;
		} else if (*fmt == 'f') {
			html->failed |= buffer_printf(html->out, "%.3f", va_arg(args, double)) != 0;
		} else {
			put_bytes(html, "%", 1);
		}
		fmt++;
	}
	va_end(args);
}

double html_percent(double part, double whole)
{
	return whole > 0 ? fmin(fmax(100 * part / whole, 0), 100) : 0;
}

/* Steps of the golden angle keep the spans that take the most time far apart. */
unsigned int html_hue(const struct html *html, const char *name)
{
	for (size_t i = 0; i < min_u64(html->summary->nr_spans, 32); i++)
		if (!strcmp(html->summary->spans[i]->name, name))
			return (215 + 137 * i) % 360;
	return hash_bytes(name, strlen(name)) % 360;
}

_Static_assert(NR_TIME_CATEGORIES <= 32, "each has a bit of an unsigned int");

void html_legend(struct html *html, unsigned int categories)
{
	html_put(html, "<p class=\"legend\">");
	for (enum time_category category = 0; category < NR_TIME_CATEGORIES; category++)
		if (categories >> category & 1)
			html_put(html, "<span><i class=\"%s\"></i>%s</span>",
				 time_categories[category].key, time_categories[category].words);
	html_put(html, "</p>\n");
}

void html_duration_cell(struct html *html, uint64_t ns)
{
	html_put(html, "<td data-value=\"%.3f\">%s</td>", ns == TRACER_UNKNOWN ? -1 : (double)ns,
		 text_duration(ns).s);
}

unsigned int html_breakdown_cell(struct html *html, const struct breakdown *breakdown,
				 uint64_t whole_ns)
{
	double total_ns = (double)whole_ns;
	unsigned int categories = 0;

	html_put(html, "<td data-value=\"%.3f\"><span class=\"breakdown\">",
		 100 - html_percent((double)breakdown->ns[TIME_ON_CPU], total_ns));
	for (enum time_category category = 0; category < NR_TIME_CATEGORIES; category++) {
		uint64_t ns = breakdown_own_ns(breakdown, category);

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

void html_share(struct html *html, double share, enum time_category category)
{
	html_put(html,
		 "<span class=\"share\">%s</span>"
		 "<span class=\"meter\"><i class=\"%s\" style=\"width:%.3f%%\"></i></span>",
		 text_percent(share).s, time_categories[category].key, html_percent(share, 1));
}
