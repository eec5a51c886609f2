// SPDX-License-Identifier: BSD-2-Clause
/* How the cursor pairs spans, splits their time, and orders and filters events. */
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "lib/script.h"
#include "lib/test.h"
#include "spans/stack.h"

/* Writes "name:dur/self" for a complete span, and "name!status" for another; "=" is a repeat. */
static int on_end(const struct tracer_event *event, void *log)
{
	const struct tracer_span *span = event->span;
	const struct tracer_off_cpu *off = span->off_cpu;

	assert_int_equal(span->on_cpu_ns + off->run_queue_ns + off->blocked_ns + off->unknown_ns,
			 span->dur_ns);
	if (span->status != TRACER_SPAN_COMPLETE) {
		buffer_printf(log, "%s!%d%s ", event->name, span->status,
			      event->flags & TRACER_EVENT_REPEAT ? "=" : "");
		return 0;
	}
	buffer_printf(log, "%s:%lu/%lu", event->name, span->dur_ns, span->self_ns);
	if (span->on_cpu_ns != span->dur_ns)
		buffer_printf(log, "[queue %lu, futex %lu, unknown %lu]", off->run_queue_ns,
			      off->blocked_by_ns[TRACER_WAIT_FUTEX], off->unknown_ns);
	if (span->counters && span->counters_known)
		buffer_printf(log, "{%lu}", span->counters[0]);
	else if (span->counters)
		buffer_printf(log, "{?}");
	for (uint32_t i = 0; i < event->nr_fields; i++)
		buffer_printf(log, ",%s=%lu", event->fields[i].name, event->fields[i].u64);
	buffer_printf(log, " ");
	return 0;
}

static int on_lost(const struct tracer_event *event, void *log)
{
	buffer_printf(log, "lost(%d,%ld) ", event->loss->cause, (long)event->loss->events);
	return 0;
}

/* Reads it whole and one event a poll, which must come to the same. */
static void assert_filtered(struct script *script, const struct tracer_filter *filter,
			    const char *expected)
{
	TRACER_OPTS(tracer_callbacks, callbacks, .span_end = on_end, .lost = on_lost);
	TRACER_OPTS(tracer_cursor_opts, opts, .callbacks = &callbacks, .filter = filter);

	for (size_t most = 0; most <= 1; most++) {
		struct tracer_cursor *cursor = script_cursor(script, &opts);
		struct buffer log = { 0 };

		while (!tracer_cursor_done(cursor))
			assert_in_range(tracer_cursor_poll(cursor, &log, most), 0,
					most ? 1 : 65536);
		buffer_append(&log, "", 1);
		assert_string_equal((char *)log.data, expected);
		buffer_release(&log);
		tracer_cursor_free(cursor);
	}
}

static void assert_reads(struct script *script, const char *expected)
{
	assert_filtered(script, NULL, expected);
	script_free(script);
}

static void span(struct script *script, pid_t tid, uint64_t from_ns, uint64_t to_ns,
		 const char *name)
{
	script_begin(script, tid, from_ns, name);
	script_end(script, tid, to_ns, name);
}

static void recursion_and_self_time(void **state)
{
	struct script *script = script_new(NULL);

	script_begin(script, 1, 100, "a");
	span(script, 1, 110, 130, "a");
	span(script, 1, 140, 145, "b");
	script_end(script, 1, 200, "a");
	assert_reads(script, "a:20/20 b:5/5 a:100/75 ");
}

static void an_outer_end_abandons_inner_spans(void **state)
{
	struct script *script = script_new(NULL);

	script_end(script, 1, 5, "early");
	script_begin(script, 1, 10, "a");
	script_begin(script, 1, 20, "b");
	script_begin(script, 1, 30, "c");
	script_end(script, 1, 50, "a");
	assert_reads(script, "early!2 c!3 b!3 a:40/40 ");
}

static void no_span_crosses_a_gap(void **state)
{
	struct script *script = script_new(NULL);
	struct batch_builder *thread = script_thread(script, 1);

	script_begin(script, 1, 10, "a");
	SCRIPT_VARINTS(script, 1, 20, EVENT_LOSS, TRACER_LOSS_OVERFLOW, 2, 0, 0);
	script_end(script, 1, 30, "a");
	script_end(script, 1, 35, "a");
	script_begin(script, 1, 40, "b");
	batch_flush(thread, script_sink(script));
	thread->header.seq++;
	script_end(script, 1, 50, "b");
	script_begin(script, 1, 60, "c");
	script_event(script, 1, 70, EVENT_SKIPPED, NULL, 0);
	script_end(script, 1, 80, "c");
	assert_reads(script, "a!4 lost(0,2) a!2= a!2 b!4 b!2= c!4 c!2= ");
}

static uint32_t scope_site(struct script *script, char kind, int line)
{
	char text[32] = "";
	int size = snprintf(text, sizeof(text), "%ca%cf.c%c%d", kind, 0, 0, line);

	return (uint32_t)record_put_site(script_sink(script), text, (size_t)size + 2);
}

/* The first release's producer writes no EVENT_CONTEXT, so only the sites of the ends can tell. */
static void scopes_of_one_name_are_told_apart_by_their_lines(void **state)
{
	struct script *script = script_new(NULL);
	uint32_t begins[] = { scope_site(script, 'S', 1), scope_site(script, 'S', 2) };
	uint32_t ends[] = { scope_site(script, 's', 1), scope_site(script, 's', 2) };
	const uint32_t events[] = { begins[0], begins[1], ends[0], ends[1], begins[1], ends[1] };

	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		script_event(script, 1, 10 * i, events[i], NULL, 0);
	assert_reads(script, "a!3 a:20/20 a!2= a!3 ");
}

static void spans_that_overlap_are_counted_once(void **state)
{
	struct script *script = script_new(NULL);

	script_begin(script, 1, 10, "a");
	script_begin(script, 1, 20, "b");
	script_end(script, 1, 30, "a");
	script_end(script, 1, 40, "b");
	span(script, 1, 50, 60, "b");
	assert_reads(script, "b!3 a:20/20 b!2= b:10/10 ");
}

static void time_off_the_cpu_reaches_the_parent(void **state)
{
	struct script *script = script_new(NULL);

	script_begin(script, 1, 0, "a");
	script_begin(script, 1, 100, "b");
	SCRIPT_VARINTS(script, 1, 110, EVENT_SWITCH_OUT, 0, 1 + TRACER_WAIT_FUTEX);
	SCRIPT_VARINTS(script, 1, 410, EVENT_SWITCH_IN, 0, 1 + 50, 0, 0, 0, 0, 0, 0, 0);
	script_end(script, 1, 500, "b");
	SCRIPT_VARINTS(script, 1, 600, EVENT_SWITCH_OUT, 0, 0);
	SCRIPT_VARINTS(script, 1, 607, EVENT_SWITCH_IN, 0, 0, 0, 0, 0, 0, 0, 0, 0);
	script_event(script, 1, 700, EVENT_SCHED_UNKNOWN, NULL, 0);
	span(script, 1, 710, 720, "c");
	script_event(script, 1, 730, EVENT_SCHED_KNOWN, NULL, 0);
	script_end(script, 1, 1000, "a");
	assert_reads(script, "b:400/400[queue 50, futex 250, unknown 0] "
			     "c:10/10[queue 0, futex 0, unknown 10] "
			     "a:1000/590[queue 57, futex 250, unknown 30] ");
}

static void counters_compare_only_within_an_epoch(void **state)
{
	struct script *script =
		script_new(&(struct tracer_info){ .nr_counters = 1, .counters = { "n" } });
	uint32_t begin = script_site(script, SITE_BEGIN, "a", NULL);
	uint32_t end = script_site(script, SITE_END, "a", NULL);

	for (uint64_t epoch = 1; epoch <= 2; epoch++) {
		script_begin(script, 1, epoch * 100, "a");
		SCRIPT_VARINTS(script, 1, epoch * 100, EVENT_COUNTER_READING, begin, 1, 1, 40);
		SCRIPT_VARINTS(script, 1, epoch * 100 + 9, EVENT_COUNTER_READING, end, epoch, 1,
			       47);
		script_end(script, 1, epoch * 100 + 9, "a");
	}
	assert_reads(script, "a:9/9{7} a:9/9{?} ");
}

static void late_fields_go_to_the_innermost_span(void **state)
{
	struct script *script = script_new(NULL);
	uint32_t rows = script_site(script, SITE_ANNOTATE, "", "urows");

	SCRIPT_VARINTS(script, 1, 0, script_site(script, SITE_BEGIN, "a", "uid"), VALUE_U64, 5);
	script_begin(script, 1, 1, "b");
	SCRIPT_VARINTS(script, 1, 2, rows, VALUE_U64, 6);
	script_end(script, 1, 3, "b");
	SCRIPT_VARINTS(script, 1, 4, rows, VALUE_U64, 7);
	script_end(script, 1, 5, "a");
	assert_reads(script, "b:2/2,rows=6 a:5/3,id=5,rows=7 ");
}

static void threads_merge_by_time_and_filters_keep_figures(void **state)
{
	struct script *script = script_new(NULL);
	const char *glob = "[bc]";
	const pid_t tid = 3;

	span(script, 1, 0, 40, "a");
	span(script, 2, 10, 20, "b");
	span(script, 3, 15, 30, "c");
	span(script, 2, 50, 60, "d");
#define FILTER(...) (&(struct tracer_filter){ .sz = sizeof(struct tracer_filter), __VA_ARGS__ })
	assert_filtered(script, FILTER(.from_ns = 35), "a:40/40 d:10/10 ");
	assert_filtered(script, FILTER(.to_ns = 12), "b:10/10 a:40/40 ");
	assert_filtered(script, FILTER(.names = &glob, .nr_names = 1), "b:10/10 c:15/15 ");
	assert_filtered(script, FILTER(.tids = &tid, .nr_tids = 1), "c:15/15 ");
	assert_filtered(script, FILTER(.slower_than_ns = 15), "a:40/40 ");
	assert_reads(script, "b:10/10 c:15/15 a:40/40 d:10/10 ");
}

static void nesting_past_the_limit_is_reported(void **state)
{
	struct script *script = script_new(NULL);
	struct buffer expected = { 0 };

	for (int i = 0; i < SPANS_MAX_DEPTH; i++) {
		script_begin(script, 1, 1, "a");
		buffer_printf(&expected, "a!4 ");
	}
	script_begin(script, 1, 1, "a");
	span(script, 1, 2, 3, "b");
	buffer_printf(&expected, "lost(1,1) b:1/1 %c", 0);
	assert_reads(script, (char *)expected.data);
	buffer_release(&expected);
}

static int on_end_in_full(const struct tracer_event *event, void *log)
{
	const struct tracer_span *span = event->span;

	buffer_printf(log, "%d %lu %lu %u %u %u", event->thread->tid, event->ts_ns, span->start_ns,
		      event->site->id, event->name_id, span->parent_name_id);
	for (uint32_t i = 0; i < span->depth; i++)
		buffer_printf(log, ">%u", span->path[i]);
	return on_end(event, log);
}

/* A poll for one event never takes the short cut of cursor/plain.c. */
static void the_short_cut_changes_nothing(void **state)
{
	TRACER_OPTS(tracer_callbacks, callbacks, .span_end = on_end_in_full);
	TRACER_OPTS(tracer_cursor_opts, opts, .callbacks = &callbacks);

	for (unsigned int seed = 1; seed <= 8; seed++) {
		struct script *script = script_new(&(struct tracer_info){ .origin = seed % 2 });
		uint64_t ns[2] = { 0 }, events[2];
		struct buffer logs[2] = { 0 };
		unsigned int random = seed;
		char open[2][16][8] = { 0 };
		int depths[2] = { 0 };

		for (int i = 0; i < 20000; i++) {
			int t = i / 300 % 2, choice = rand_r(&random) % 100;

			ns[t] += (uint64_t)rand_r(&random) >> (rand_r(&random) % 32);
			if (choice == 0) {
				SCRIPT_VARINTS(script, t + 1, ns[t], EVENT_SWITCH_OUT, 0, 0);
			} else if (depths[t] && (choice < 50 || depths[t] == 16)) {
				/* Now and then an end goes missing. */
				if (--depths[t] == 0 || choice > 1)
					script_end(script, t + 1, ns[t], open[t][depths[t]]);
			} else {
				snprintf(open[t][depths[t]], sizeof(open[0][0]), "%d", choice);
				script_begin(script, t + 1, ns[t], open[t][depths[t]++]);
			}
		}
		opts.unordered = seed > 4;
		for (size_t most = 0; most <= 1; most++) {
			struct tracer_cursor *cursor = script_cursor(script, &opts);

			while (!tracer_cursor_done(cursor))
				assert_true(tracer_cursor_poll(cursor, &logs[most], most) >= 0);
			events[most] = tracer_cursor_info(cursor)->events;
			tracer_cursor_free(cursor);
		}
		assert_true(events[0] > 15000 && events[0] == events[1]);
		assert_int_equal(logs[0].size, logs[1].size);
		/* Unsorted, the threads take turns differently. */
		if (!opts.unordered)
			assert_memory_equal(logs[0].data, logs[1].data, logs[0].size);
		buffer_release(&logs[0]);
		buffer_release(&logs[1]);
		script_free(script);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(recursion_and_self_time),
		TEST(an_outer_end_abandons_inner_spans),
		TEST(no_span_crosses_a_gap),
		TEST(scopes_of_one_name_are_told_apart_by_their_lines),
		TEST(spans_that_overlap_are_counted_once),
		TEST(time_off_the_cpu_reaches_the_parent),
		TEST(counters_compare_only_within_an_epoch),
		TEST(late_fields_go_to_the_innermost_span),
		TEST(threads_merge_by_time_and_filters_keep_figures),
		TEST(the_short_cut_changes_nothing),
		TEST(nesting_past_the_limit_is_reported),
	};

	return RUN_TESTS(tests);
}
