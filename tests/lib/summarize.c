// SPDX-License-Identifier: BSD-2-Clause
/* Whole spans for a script, and the summary of one. */
#include "lib/summarize.h"

#include "report/summary.h"

struct script *counting_script(void)
{
	return script_new(&(struct tracer_info){
		.counter_choice = TRACER_COUNTERS_HARDWARE,
		.started_at_ns = 1767225600 * NS_PER_S,
		.nr_counters = 2,
		.counters = { "instructions:u", "cycles:u" },
		.probe_cost_ns = 1800,
		.empty_span_ns = 900,
		.empty_span_counters = { 8, TRACER_UNKNOWN },
	});
}

uint64_t add_span(struct script *script, pid_t tid, uint64_t start_ns, uint64_t dur_ns,
		  const char *name)
{
	script_begin(script, tid, start_ns, name);
	script_end(script, tid, start_ns + dur_ns, name);
	return start_ns + dur_ns;
}

uint64_t add_counted_span(struct script *script, uint64_t start_ns, uint64_t dur_ns,
			  const char *name, uint32_t known, uint64_t instructions, uint64_t cycles)
{
	uint32_t begin = script_site(script, SITE_BEGIN, name, NULL);
	uint32_t end = script_site(script, SITE_END, name, NULL);
	uint64_t end_ns = start_ns + dur_ns;

	script_begin(script, 1, start_ns, name);
	SCRIPT_VARINTS(script, 1, start_ns, EVENT_COUNTER_READING, begin, 0, known, 0, 0);
	SCRIPT_VARINTS(script, 1, end_ns, EVENT_COUNTER_READING, end, 0, 3, instructions, cycles);
	script_end(script, 1, end_ns, name);
	return end_ns;
}

void drain_cursor(struct tracer_cursor *cursor, void *ctx)
{
	while (!tracer_cursor_done(cursor))
		assert_true(tracer_cursor_poll(cursor, ctx, 0) >= 0);
}

static void free_cursor(void *cursor)
{
	tracer_cursor_free(cursor);
}

static void free_summary(void *summary)
{
	summary_free(summary);
}

struct summary *summarize(struct script *script, const struct summary_opts *opts)
{
	TRACER_OPTS(tracer_cursor_opts, cursor_opts, .filter = opts ? opts->filter : NULL,
		    .unordered = true);
	struct tracer_cursor *cursor = test_defer(free_cursor, script_cursor(script, &cursor_opts));
	struct summary *summary = test_defer(free_summary, summary_new(cursor, opts));

	script_free(script);
	drain_cursor(cursor, summary);
	assert_int_equal(summary_update(summary), 0);
	return summary;
}

static const char *take_text(struct buffer *out)
{
	const char *text = format("%.*s", (int)out->size, (const char *)out->data);

	buffer_release(out);
	return text;
}

json_t *summary_as_json(const struct summary *summary)
{
	struct buffer out = { 0 };

	assert_int_equal(report_json(summary, &out), 0);
	return json_parse(take_text(&out));
}

const char *summary_as_text(const struct summary *summary, size_t columns)
{
	struct buffer out = { 0 };

	assert_int_equal(report_text(summary, columns, &out), 0);
	return take_text(&out);
}

const char *summary_as_screen(const struct summary *summary, struct live_view *view, size_t columns,
			      size_t rows)
{
	struct live_view first = { .sort = LIVE_TOTAL };
	struct buffer out = { 0 };

	assert_int_equal(report_live(summary, view ?: &first, columns, rows, &out), 0);
	live_view_release(&first);
	return take_text(&out);
}
