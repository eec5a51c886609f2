// SPDX-License-Identifier: BSD-2-Clause
/* Latency histograms. Both axes are logarithmic, or a tail of one in a thousand would not show. */
#include "report/html/histogram.h"

#include <math.h>

#define MAX_SPANS 24
#define MAX_FLOWS 8
#define BINS 48

/* The time axis, in powers of ten. */
struct scale {
	double low;
	double range;
};

static double percent_at(struct scale scale, uint64_t ns)
{
	return html_percent(log10(fmax((double)ns, 1)) - scale.low, scale.range);
}

static struct text_figure time_at(struct scale scale, double share)
{
	return text_duration(
		(uint64_t)fmin(pow(10, scale.low + scale.range * share) + 0.5, 0x1p63));
}

static void put_bins(struct html *html, const struct histogram *wall, struct scale scale)
{
	uint64_t bins[BINS] = { 0 }, most = 0;

	for (uint32_t i = 0; i < wall->size; i++) {
		struct histogram_bucket bucket = histogram_bucket(wall, i);
		size_t bin =
			min_u64((size_t)(percent_at(scale, bucket.min) * BINS / 100), BINS - 1);

		bins[bin] += bucket.count;
		most = max_u64(most, bins[bin]);
	}
	for (size_t i = 0; i < BINS; i++)
		if (bins[i])
			html_put(
				html,
				"<i style=\"left:%.3f%%;height:%.3f%%\" title=\"%s from %s to %s\"></i>",
				100.0 * (double)i / BINS,
				html_percent(log1p((double)bins[i]), log1p((double)most)),
				text_count(bins[i]).s, time_at(scale, (double)i / BINS).s,
				time_at(scale, (double)(i + 1) / BINS).s);
}

static void put_histogram(struct html *html, const char *kind, const char *name,
			  const struct histogram *wall)
{
	static const char *const powers[] = { "1 ns", "10 ns", "100 ns", "1 µs", "10 µs", "100 µs",
					      "1 ms", "10 ms", "100 ms", "1 s",	 "10 s",  "100 s" };
	uint64_t p50_ns = histogram_quantile(wall, 0.5), p99_ns = histogram_quantile(wall, 0.99);
	struct scale scale = { .low = floor(log10(fmax((double)wall->min, 1))) };
	unsigned int decades;

	if (!wall->count)
		return;
	scale.range = fmax(ceil(log10(fmax((double)wall->max, 1))) - scale.low, 1);
	decades = (unsigned int)scale.range;
	html_put(
		html,
		"<figure class=\"card\"><figcaption><b>%s%s</b><span>p50 %s, <em>p99 %s</em></span>"
		"</figcaption><div class=\"histogram\" style=\"--bins:%u\">",
		kind, text_safe(name).s, text_duration(p50_ns).s, text_duration(p99_ns).s, BINS);
	put_bins(html, wall, scale);
	html_put(html, "<hr style=\"left:%.3f%%\"><hr class=\"p99\" style=\"left:%.3f%%\">",
		 percent_at(scale, p50_ns), percent_at(scale, p99_ns));
	html_put(html, "</div><div class=\"axis\">");
	for (unsigned int i = 0; i <= decades; i += 1 + decades / 5) {
		size_t power = (size_t)scale.low + i;

		html_put(html, "<span style=\"left:%.3f%%\">%s</span>", html_percent(i, decades),
			 power < ARRAY_SIZE(powers) ? powers[power]
						    : time_at(scale, i / scale.range).s);
	}
	html_put(html, "</div></figure>\n");
}

void html_histograms(struct html *html, const struct summary *summary)
{
	html_put(html, "<section id=\"histograms\"><h2>Latency</h2><div class=\"grid\">\n");
	for (size_t i = 0; i < min_u64(summary->nr_spans, MAX_SPANS); i++)
		put_histogram(html, "", summary->spans[i]->name,
			      &summary->spans[i]->figures.wall_ns);
	for (size_t i = 0; i < min_u64(summary->nr_flows, MAX_FLOWS); i++)
		put_histogram(html, "flow ", summary->flows[i]->name, &summary->flows[i]->wall_ns);
	html_put(html, "</div><p class=\"note\">Both axes are logarithmic.%s</p></section>\n",
		 summary->nr_spans > MAX_SPANS || summary->nr_flows > MAX_FLOWS
			 ? " Not all are drawn: choose others with --name."
			 : "");
}
