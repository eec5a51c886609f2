// SPDX-License-Identifier: BSD-2-Clause
/* The subscriber that counts. Every span comes through here, so the usual one takes few steps. */
#include "telemetry/metrics.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/time_split.h"
#include "cursor/cursor.h"
#include "events/fields.h"
#include "stats/coverage.h"
#include "target/proc.h"
#include "telemetry/series.h"

#define USAGE_EVERY_NS NS_PER_S
#define SWEEP_EVERY_NS (60 * NS_PER_S)

/* The durations with one highest bit, among which there is at most one bound. */
struct octave {
	uint64_t bound_ns; /* of @bucket; longer ones are in the next */
	size_t bucket;
};

/* What is particular to a cursor. */
struct follower {
	struct subscriber subscriber;
	struct metrics *metrics;
	const struct tracer_info *info;
	struct series_entry **by_name_id;
	size_t capacity;
	uint8_t counter_slots[TRACER_MAX_COUNTERS]; /* 1 + its index on the board, or 0 */
	uint64_t nr_events, nr_sched_events;	    /* that the board includes */
	struct coverage coverage;		    /* its times are those that the board lacks */
	LIST_ENTRY(follower) link;
};

struct metrics {
	struct metrics_board *board;
	struct octave octaves[64];
	struct series_table table;
	LIST_HEAD(, follower) followers;
	uint64_t usage_due_ns;
	uint64_t sweep_due_ns;
};

static inline size_t bucket_of(const struct metrics *metrics, uint64_t ns)
{
	const struct octave *octave = &metrics->octaves[63 - __builtin_clzll(ns | 1)];

	return octave->bucket + (ns > octave->bound_ns);
}

static struct series_entry *span_entry(struct follower *follower, const struct tracer_event *event)
{
	struct series_table *table = &follower->metrics->table;
	struct series_entry **entry;

	if (array_reserve(follower->by_name_id, follower->capacity, (size_t)event->name_id + 1))
		return series_of_span(table, event->name);
	entry = &follower->by_name_id[event->name_id];
	if (!*entry)
		*entry = series_of_span(table, event->name);
	return *entry;
}

static struct series_entry *op_entry(struct series_table *table, struct series_entry *span,
				     const struct tracer_field *op)
{
	char digits[24];

	if (op && op->type == TRACER_FIELD_STR)
		return series_of_op(table, span, op->data, op->size);
	if (!op || (op->type != TRACER_FIELD_I64 && op->type != TRACER_FIELD_U64))
		return span;
	snprintf(digits, sizeof(digits), op->type == TRACER_FIELD_I64 ? "%ld" : "%lu", op->i64);
	return series_of_op(table, span, digits, strlen(digits));
}

static struct series *series_of(struct follower *follower, const struct tracer_event *event)
{
	struct series_table *table = &follower->metrics->table;
	struct series_entry *span = span_entry(follower, event);
	struct series *whole = span->series;
	const struct series_entry *entry = op_entry(table, span, event_field(event, "op"));

	if (!entry || entry->is_other) {
		shared_add(&table->board->health.nr_unlabelled, 1);
		table->was_full = true;
	}
	return entry ? entry->series : whole;
}

/* Returns 1 + its index, or 0 if there is no room. */
static uint8_t counter_slot(struct metrics_board *board, const char *name)
{
	for (uint8_t i = 0; i < MAX_COUNTER_NAMES; i++) {
		char *known = board->counter_names[i];

		if (!*known) {
			board_change_begin(board);
			snprintf(known, sizeof(*board->counter_names), "%s", name);
			board_change_end(board);
		}
		if (!strncmp(known, name, sizeof(*board->counter_names) - 1))
			return i + 1;
	}
	return 0;
}

static void add_counters(struct follower *follower, struct series *series,
			 const struct tracer_span *span)
{
	for (uint32_t i = 0; i < follower->info->nr_counters; i++) {
		uint8_t *slot = &follower->counter_slots[i];

		if (!*slot)
			*slot = counter_slot(follower->metrics->board, follower->info->counters[i]);
		if (!*slot || !(span->counters_known >> i & 1))
			continue;
		shared_add(&series->counters[*slot - 1], span->counters[i]);
		shared_add(&series->nr_readings[*slot - 1], 1);
	}
}

static void add_time(struct series *series, const struct tracer_span *span)
{
	uint64_t ns[NR_TIME_CATEGORIES];

	if (span->on_cpu_ns == span->dur_ns) {
		shared_add(&series->time_ns[TIME_ON_CPU], span->dur_ns);
		return;
	}
	time_split(span, ns);
	for (size_t i = 0; i < NR_TIME_CATEGORIES; i++)
		shared_add(&series->time_ns[i], ns[i]);
}

/* Kept out of line, so that the usual case saves no registers for it. */
__attribute__((noinline)) static int add_any_span(struct follower *follower,
						  const struct tracer_event *event)
{
	struct metrics *metrics = follower->metrics;
	const struct tracer_span *span = event->span;
	struct series *series;

	if (event->flags & TRACER_EVENT_REPEAT || span->status == TRACER_SPAN_WITHDRAWN)
		return 0;
	series = series_of(follower, event);
	if (span->status != TRACER_SPAN_COMPLETE) {
		shared_add(&series->nr_incomplete, 1);
		return 0;
	}
	shared_add(&series->buckets[bucket_of(metrics, span->dur_ns)], 1);
	add_time(series, span);
	if (span->counters)
		add_counters(follower, series, span);
	return 0;
}

static int on_span_end(const struct tracer_event *event, void *ctx)
{
	struct follower *follower = ctx;
	const struct tracer_span *span = event->span;
	const struct series_entry *entry =
		event->name_id < follower->capacity ? follower->by_name_id[event->name_id] : NULL;

	if (unlikely(!entry || entry->is_other || event->nr_fields ||
		     span->status != TRACER_SPAN_COMPLETE || span->on_cpu_ns != span->dur_ns))
		return add_any_span(follower, event);
	shared_add(&entry->series->buckets[bucket_of(follower->metrics, span->dur_ns)], 1);
	shared_add(&entry->series->time_ns[TIME_ON_CPU], span->dur_ns);
	if (span->counters)
		add_counters(follower, entry->series, span);
	return 0;
}

static int on_lost(const struct tracer_event *event, void *ctx)
{
	struct health *health = &((struct follower *)ctx)->metrics->board->health;
	const struct tracer_loss *loss = event->loss;

	if ((unsigned int)loss->cause >= NR_LOSS_CAUSES)
		return 0;
	shared_add(&health->nr_gaps[loss->cause], 1);
	if (loss->events != TRACER_UNKNOWN)
		shared_add(&health->nr_lost_events[loss->cause], loss->events);
	return 0;
}

/* Without the memory, that time is not counted. */
static int on_lifecycle(const struct tracer_event *event, void *ctx)
{
	coverage_take(&((struct follower *)ctx)->coverage, event, 0);
	return 0;
}

static void add_coverage(struct follower *follower, uint64_t now_ns)
{
	coverage_advance(&follower->coverage, now_ns);
	for_each_coverage(&follower->coverage, each) {
		uint64_t *off_ns = &each->ns[TRACER_COVERAGE_OFF];
		uint64_t *sockets_ns = &each->ns[TRACER_COVERAGE_SOCKETS];
		struct series *series;

		if (!*off_ns && !*sockets_ns)
			continue;
		series = series_of_span(&follower->metrics->table, each->name)->series;
		shared_add(&series->untraced_ns, *off_ns);
		shared_add(&series->from_sockets_ns, *sockets_ns);
		*off_ns = *sockets_ns = 0;
	}
}

static void on_polled(struct subscriber *subscriber, uint64_t delivered_ns)
{
	struct follower *follower = container_of(subscriber, struct follower, subscriber);
	struct health *health = &follower->metrics->board->health;
	const struct tracer_info *info = follower->info;

	shared_add(&health->nr_events, info->events - follower->nr_events);
	shared_add(&health->nr_sched_events, info->sched_events - follower->nr_sched_events);
	follower->nr_events = info->events;
	follower->nr_sched_events = info->sched_events;
	shared_set(&health->probe_cost_ns, info->probe_cost_ns);
	add_coverage(follower, min_u64(delivered_ns, monotonic_ns()));
	shared_set(&health->caught_up_ns,
		   max_u64(health->caught_up_ns, min_u64(delivered_ns, monotonic_ns())));
}

static void forget_name_ids(struct subscriber *subscriber)
{
	struct follower *follower = container_of(subscriber, struct follower, subscriber);

	for (size_t i = 0; i < follower->capacity; i++)
		follower->by_name_id[i] = NULL;
}

static void free_follower(struct subscriber *subscriber)
{
	struct follower *follower = container_of(subscriber, struct follower, subscriber);

	subscriber_cancel(subscriber);
	LIST_REMOVE(follower, link);
	coverage_release(&follower->coverage);
	free(follower->by_name_id);
	free(follower);
}

int metrics_follow(struct metrics *metrics, struct tracer_cursor *cursor)
{
	static const struct subscriber_ops ops = { .polled = on_polled,
						   .names_freed = forget_name_ids,
						   .release = free_follower };
	TRACER_OPTS(tracer_callbacks, callbacks, .span_end = on_span_end, .lost = on_lost,
		    .lifecycle = on_lifecycle);
	struct follower *follower = calloc(1, sizeof(*follower));

	if (!follower)
		return -ENOMEM;
	follower->subscriber = (struct subscriber){ callbacks, follower, .ops = &ops };
	follower->metrics = metrics;
	follower->info = tracer_cursor_info(cursor);
	LIST_INSERT_HEAD(&metrics->followers, follower, link);
	cursor_subscribe(cursor, &follower->subscriber);
	return 0;
}

static uint64_t cpu_ns(int who)
{
	struct rusage usage = { 0 };

	getrusage(who, &usage);
	return (uint64_t)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * NS_PER_S +
	       (uint64_t)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * NS_PER_US;
}

static void note_usage(struct health *health)
{
	char pages[128], *resident;

	shared_set(&health->cpu_ns, cpu_ns(RUSAGE_SELF) + cpu_ns(RUSAGE_CHILDREN));
	if (read_text(pages, sizeof(pages), "/proc/self/statm") > 0 &&
	    (resident = strchr(pages, ' ')))
		shared_set(&health->resident_bytes,
			   strtoull(resident, NULL, 10) * (uint64_t)getpagesize());
}

static void sweep(struct metrics *metrics, uint64_t now_ns)
{
	struct follower *follower;

	if (!series_sweep(&metrics->table, now_ns))
		return;
	LIST_FOREACH(follower, &metrics->followers, link)
		forget_name_ids(&follower->subscriber);
}

void metrics_tick(struct metrics *metrics, size_t nr_targets, uint64_t now_ns)
{
	struct health *health = &metrics->board->health;

	shared_set(&health->nr_targets, nr_targets);
	if (!nr_targets)
		shared_set(&health->caught_up_ns, now_ns);
	if (now_ns >= metrics->usage_due_ns) {
		metrics->usage_due_ns = now_ns + USAGE_EVERY_NS;
		note_usage(health);
	}
	if (now_ns >= metrics->sweep_due_ns) {
		metrics->sweep_due_ns = now_ns + SWEEP_EVERY_NS;
		sweep(metrics, now_ns);
	}
}

void metrics_add_incident(struct metrics *metrics, const char *name, const char *span,
			  const char *op, uint64_t dur_ns)
{
	struct metrics_board *board = metrics->board;
	struct exemplar exemplar = { .dur_ns = dur_ns, .at_ns = clock_ns(CLOCK_REALTIME) };
	struct series_entry *entry = span ? series_of_span(&metrics->table, span) : NULL;

	if (entry && op)
		entry = series_of_op(&metrics->table, entry, op, strlen(op));
	/* A part of a name would name no incident. */
	if (entry && snprintf(exemplar.incident, sizeof(exemplar.incident), "%s", name) <
			     (int)sizeof(exemplar.incident))
		exemplar.series_serial = entry->series->serial;
	board_change_begin(board);
	board->exemplars[board->health.nr_incidents++ % MAX_EXEMPLARS] = exemplar;
	board_change_end(board);
}

struct metrics *metrics_new(struct metrics_board *board)
{
	struct metrics *metrics = calloc(1, sizeof(*metrics));
	unsigned int bucket = 0;

	if (!metrics || series_table_init(&metrics->table, board)) {
		free(metrics);
		return NULL;
	}
	metrics->board = board;
	for (size_t bit = 0; bit < ARRAY_SIZE(metrics->octaves); bit++) {
		while (bucket_bound_ns(bucket) < 1ULL << bit)
			bucket++;
		metrics->octaves[bit] = (struct octave){ bucket_bound_ns(bucket), bucket };
	}
	board->health.started_at_ns = clock_ns(CLOCK_REALTIME);
	board->health.probe_cost_ns = TRACER_UNKNOWN;
	metrics_tick(metrics, 0, monotonic_ns());
	return metrics;
}

void metrics_free(struct metrics *metrics)
{
	if (!metrics)
		return;
	for (struct follower *each = LIST_FIRST(&metrics->followers), *next; each; each = next) {
		next = LIST_NEXT(each, link);
		free_follower(&each->subscriber);
	}
	series_table_release(&metrics->table);
	free(metrics);
}
