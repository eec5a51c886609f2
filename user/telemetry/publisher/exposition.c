// SPDX-License-Identifier: BSD-2-Clause
/* Each metric, from a copy of the board. docs/watch.md lists them. */
#include "telemetry/publisher/exposition.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "export/details.h"
#include "telemetry/queue.h"

#define MAX_COPY_ATTEMPTS 1000

struct page {
	struct buffer *out;
	bool openmetrics;
	bool failed;
	const struct metrics_board *board;
	const char *family;
	const char *suffix; /* of its samples */
};

#define put(page, ...) ((page)->failed |= buffer_printf((page)->out, __VA_ARGS__) != 0)

static bool copy_board(struct metrics_board *copy, const struct metrics_board *board)
{
	uint64_t sequence = shared_get(&board->sequence), nr_series = shared_get(&board->nr_series);
	const uint64_t *from = (const uint64_t *)board;
	size_t size = (size_t)((const char *)&board->series[nr_series] - (const char *)board);

	for (size_t i = 0; i < size / sizeof(*from); i++)
		memcpy((uint64_t *)copy + i, &(uint64_t){ shared_get(&from[i]) }, sizeof(*from));
	return !(sequence & 1) && shared_get(&board->sequence) == sequence;
}

/* The older format names a counter's family as it does its samples. */
static void family(struct page *page, const char *name, const char *type, const char *help)
{
	const char *suffix = strcmp(type, "counter") ? "" : "_total";

	page->family = name;
	page->suffix = suffix;
	if (page->openmetrics)
		suffix = "";
	put(page, "# HELP %s%s %s\n# TYPE %s%s %s\n", name, suffix, help, name, suffix, type);
	if (page->openmetrics && (strstr(name, "_seconds") || strstr(name, "_bytes")))
		put(page, "# UNIT %s %s\n", name, strrchr(name, '_') + 1);
}

static void put_label(struct page *page, char before, const char *name, const char *value)
{
	put(page, "%c%s=\"", before, name);
	while (*value) {
		size_t plain = strcspn(value, "\\\"");

		put(page, "%.*s", (int)plain, value);
		value += plain;
		if (*value)
			put(page, "\\%c", *value++);
	}
	put(page, "\"");
}

/* A sample up to its value. @series and @label may be NULL. */
static void sample(struct page *page, const struct series *series, const char *label,
		   const char *value)
{
	put(page, "%s%s", page->family, page->suffix);
	if (series)
		put_label(page, '{', "span", series->span);
	if (series && series->op[0])
		put_label(page, ',', "op", series->op);
	if (label)
		put_label(page, series ? ',' : '{', label, value);
	put(page, "%s ", series || label ? "}" : "");
}

static void put_seconds(struct page *page, uint64_t ns, const char *after)
{
	put(page, "%llu.%09llu%s", ns / NS_PER_S, ns % NS_PER_S, after);
}

static void count(struct page *page, const struct series *series, const char *label,
		  const char *value, uint64_t number)
{
	sample(page, series, label, value);
	put(page, "%lu\n", number);
}

static void seconds(struct page *page, const struct series *series, const char *label,
		    const char *value, uint64_t ns)
{
	sample(page, series, label, value);
	put_seconds(page, ns, "\n");
}

static uint64_t sum(const uint64_t *numbers, size_t size)
{
	uint64_t total = 0;

	while (size)
		total += numbers[--size];
	return total;
}

static bool is_shown(const struct series *series)
{
	return series->serial && (series->nr_incomplete || sum(series->buckets, NR_BUCKETS));
}

#define for_each_series(page, each)                                           \
	for (const struct series *each = (page)->board->series;               \
	     each < (page)->board->series + (page)->board->nr_series; each++) \
		if (is_shown(each))

/* The latest incident that was set off by a span in this bucket. */
static void put_exemplar(struct page *page, const struct series *series, unsigned int bucket)
{
	const struct metrics_board *board = page->board;

	for (size_t age = 1; age <= MAX_EXEMPLARS; age++) {
		const struct exemplar *exemplar =
			&board->exemplars[(board->health.nr_incidents - age) % MAX_EXEMPLARS];

		if (exemplar->series_serial != series->serial ||
		    exemplar->dur_ns > bucket_bound_ns(bucket) ||
		    (bucket && exemplar->dur_ns <= bucket_bound_ns(bucket - 1)))
			continue;
		put(page, " # ");
		put_label(page, '{', "incident", exemplar->incident);
		put(page, "} ");
		put_seconds(page, exemplar->dur_ns, " ");
		put_seconds(page, exemplar->at_ns, "");
		return;
	}
}

/* In OpenMetrics' canonical form, and the same in both formats, since it is a label. */
static struct text_figure bound_text(unsigned int bucket)
{
	double bound = (double)bucket_bound_ns(bucket) / NS_PER_S;
	struct text_figure text = { "+Inf" };

	if (bucket < NR_BUCKETS - 1)
		snprintf(text.s, sizeof(text.s), bound < 1 ? "%g" : "%.1f", bound);
	return text;
}

static void put_histogram(struct page *page, const struct series *series)
{
	uint64_t total = 0;

	page->suffix = "_bucket";
	for (unsigned int bucket = 0; bucket < NR_BUCKETS; bucket++) {
		total += series->buckets[bucket];
		sample(page, series, "le", bound_text(bucket).s);
		put(page, "%lu", total);
		if (page->openmetrics && series->buckets[bucket])
			put_exemplar(page, series, bucket);
		put(page, "\n");
	}
	page->suffix = "_count";
	count(page, series, NULL, NULL, total);
	page->suffix = "_sum";
	seconds(page, series, NULL, NULL, sum(series->time_ns, NR_TIME_CATEGORIES));
}

/* A category with no words is only the sum of its parts. */
static void put_causes(struct page *page, const struct series *series)
{
	for (enum time_category category = 0; category < NR_TIME_CATEGORIES; category++)
		if (time_category_is_measured(category) && time_categories[category].words)
			seconds(page, series, "cause", time_categories[category].key,
				series->time_ns[category]);
}

static void put_counters(struct page *page, const struct series *series, const uint64_t *values)
{
	for (size_t i = 0; i < MAX_COUNTER_NAMES; i++)
		if (series->nr_readings[i])
			count(page, series, "counter", page->board->counter_names[i], values[i]);
}

/* Such a span's counts may all be in the series of its ops. */
static void put_budget(struct page *page, const char *name, const char *help, size_t offset)
{
	family(page, name, "counter", help);
	for (size_t i = 0; i < page->board->nr_series; i++) {
		const struct series *series = &page->board->series[i];
		uint64_t ns = *(const uint64_t *)((const char *)series + offset);

		if (series->serial && ns)
			seconds(page, series, NULL, NULL, ns);
	}
}

static void put_spans(struct page *page)
{
	family(page, "tracer_span_duration_seconds", "histogram", "How long complete spans took.");
	for_each_series(page, series) put_histogram(page, series);
	family(page, "tracer_span_cause_seconds", "counter",
	       "Where the time of complete spans went. The causes add up to their durations.");
	for_each_series(page, series) put_causes(page, series);
	family(page, "tracer_span_incomplete", "counter",
	       "Spans whose duration is not known, which are in no other metric.");
	for_each_series(page, series) count(page, series, NULL, NULL, series->nr_incomplete);
	put_budget(page, "tracer_span_untraced_seconds",
		   "Time for which the overhead budget had a span off, so that it was not counted.",
		   offsetof(struct series, untraced_ns));
	put_budget(page, "tracer_span_from_sockets_seconds",
		   "Time for which a span was counted from the sockets, in place of its probes.",
		   offsetof(struct series, from_sockets_ns));
	family(page, "tracer_span_perf_events", "counter", "What the counters counted in spans.");
	for_each_series(page, series) put_counters(page, series, series->counters);
	family(page, "tracer_span_perf_readings", "counter", "Spans in which a counter was read.");
	for_each_series(page, series) put_counters(page, series, series->nr_readings);
}

static void put_number(struct page *page, const char *name, const char *type, const char *help,
		       uint64_t number)
{
	family(page, name, type, help);
	(strstr(name, "_seconds") ? seconds : count)(page, NULL, NULL, NULL, number);
}

static void put_loss(struct page *page, const char *name, const char *help, const uint64_t *counts)
{
	family(page, name, "counter", help);
	for (enum tracer_loss_cause cause = 0; cause < NR_LOSS_CAUSES; cause++)
		count(page, NULL, "reason", loss_cause_name(cause), counts[cause]);
}

static void put_health(struct page *page, const struct health *health)
{
	put_number(page, "tracer_targets", "gauge",
		   "Processes that are being watched, besides their children.", health->nr_targets);
	put_number(page, "tracer_incidents", "counter", "Incidents that were saved.",
		   health->nr_incidents);
	family(page, "tracer_events", "counter", "Events that were read.");
	count(page, NULL, "source", "program", health->nr_events);
	count(page, NULL, "source", "scheduler", health->nr_sched_events);
	put_loss(page, "tracer_gaps", "Stretches in which events are missing.", health->nr_gaps);
	put_loss(page, "tracer_lost_events",
		 "The program's events in the gaps whose size is known.", health->nr_lost_events);
	put_number(page, "tracer_unlabelled_spans", "counter",
		   "Spans whose name or op found no room for a label.", health->nr_unlabelled);
	put_number(page, "tracer_lag_seconds", "gauge", "How far behind these metrics are.",
		   sub_or_zero(monotonic_ns(), health->caught_up_ns));
	if (health->probe_cost_ns != TRACER_UNKNOWN)
		put_number(page, "tracer_probe_cost_seconds", "gauge",
			   "What a probe that traps costs its thread.", health->probe_cost_ns);
	put_number(page, "process_cpu_seconds", "counter", "The CPU time of watch.",
		   health->cpu_ns);
	put_number(page, "process_resident_memory_bytes", "gauge", "The resident memory of watch.",
		   health->resident_bytes);
	put_number(page, "process_start_time_seconds", "gauge",
		   "When watch started, since the Unix epoch.", health->started_at_ns);
}

static void put_otlp(struct page *page, const struct trace_queue *queue,
		     const struct receipts *receipts)
{
	put_number(page, "tracer_otlp_queued_spans", "gauge", "Spans that wait to be sent.",
		   queue_nr_waiting(queue, receipts));
	put_number(page, "tracer_otlp_sent_spans", "counter", "Spans that the collector took.",
		   shared_get(&receipts->nr_sent));
	family(page, "tracer_otlp_dropped_spans", "counter", "Spans that it will never get.");
	count(page, NULL, "reason", "queue_full", shared_get(&queue->nr_shut_out));
	count(page, NULL, "reason", "rejected", shared_get(&receipts->nr_rejected));
	count(page, NULL, "reason", "expired", shared_get(&receipts->nr_expired));
	put_number(page, "tracer_otlp_failed_posts", "counter",
		   "Attempts to send that had no answer, or an error.",
		   shared_get(&receipts->nr_failed_posts));
}

int exposition_write(const struct board *board, const struct receipts *receipts, bool openmetrics,
		     struct buffer *out)
{
	struct metrics_board *copy = calloc(1, sizeof(*copy));
	struct page page = { out, openmetrics, .board = copy };

	if (!copy)
		return -ENOMEM;
	for (int attempt = 1; !copy_board(copy, &board->metrics); attempt++) {
		if (attempt == MAX_COPY_ATTEMPTS) {
			free(copy);
			return -EAGAIN;
		}
		poll(NULL, 0, 1);
	}
	put_spans(&page);
	put_health(&page, &copy->health);
	if (board->otlp_url[0])
		put_otlp(&page, &board->queue, receipts);
	/* To the older format it is a comment. */
	put(&page, "# EOF\n");
	free(copy);
	return page.failed ? -ENOMEM : 0;
}
