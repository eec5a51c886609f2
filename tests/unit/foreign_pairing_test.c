// SPDX-License-Identifier: BSD-2-Clause
/* Hits of foreign probes, as BPF would send them, through their pairing and a cursor. */
#include <stdlib.h>

#include "base/text.h"
#include "collect/usdt/pairing.h"
#include "lib/records.h"
#include "lib/script.h"
#include "lib/test.h"

/* Stack pointers: two fibres', a goroutine's beside the first, and a call's worth. */
#define HIGH 0x7f0000100000
#define LOW (HIGH - 0x10000)
#define BESIDE (HIGH - 0x800)
#define CALL 0x40

enum probe {
	A_BEGIN,
	A_END,
	B_BEGIN,
	B_END,
	NR_PROBES
};

struct rig {
	struct script *script;
	struct unloaded capture;
	struct pairing pairing;
	struct foreign_span spans[2];
	struct foreign_site sites[NR_PROBES];
	struct buffer log;
	uint32_t tid;
	uint32_t lost_events; /* before the next hit */
	uint64_t ns;
};

static int take_hit(struct collector *self, struct thread_stream *thread,
		    const struct ring_header *header)
{
	struct rig *rig = container_of(self->env, struct rig, capture.env);
	const struct ring_usdt *record = (const struct ring_usdt *)header;

	return pairing_take_hit(&rig->pairing, self->env->coder, thread,
				&rig->sites[record->reading.site], record);
}

/* In place of the collector, which takes its sites from files. */
static const struct collector_ops pairing_only = {
	.size = sizeof(struct collector),
	.record_bytes = (const size_t[]){ sizeof(struct ring_usdt) },
	.nr_kinds = 1,
	.on_record = take_hit,
	.on_thread_exit = pairing_free_thread,
};

static struct rig *rig_new(void)
{
	static const char texts[NR_PROBES][8] = { "Ba\0\0000\0", "ba\0\0000\0", "Bb\0\0000\0",
						  "bb\0\0000\0" };
	const struct collector_ops *table[NR_COLLECTORS];
	struct rig *rig = test_defer(free, calloc(1, sizeof(*rig)));

	rig->script = script_new(NULL);
	rig->tid = 1;
	memcpy(table, all_collectors, sizeof(table));
	table[RING_USDT] = &pairing_only;
	assert_true(unloaded_init(&rig->capture, table, script_sink(rig->script), NULL, 0));
	for (int i = 0; i < NR_PROBES; i++)
		intern_add(&rig->capture.coder.sites.descriptors, texts[i],
			   site_text_size(texts[i], 8));
	assert_int_equal(site_table_update(&rig->capture.coder.sites), 0);
	for (int i = 0; i < NR_PROBES; i++) {
		rig->spans[i / 2] =
			(struct foreign_span){ .name = texts[i] + 1, .by_suffix = true };
		rig->sites[i].nr_roles = 1;
		rig->sites[i].roles[0] =
			(struct foreign_role){ .kind = i % 2 ? ROLE_END : ROLE_BEGIN,
					       .span = &rig->spans[i / 2],
					       .site = rig->capture.coder.sites.by_index[i] };
	}
	return rig;
}

/* Hits come at 1, 2, 3... ns. */
static void hit(struct rig *rig, enum probe probe, uint64_t stack_pointer)
{
	struct ring_usdt record = {
		.reading = { .header = { .collector = RING_USDT,
					 .pid = 1,
					 .tid = rig->tid,
					 .ns = ++rig->ns,
					 .lost_events = rig->lost_events },
			     .site = probe },
		.stack_pointer = stack_pointer,
	};

	rig->lost_events = 0;
	assert_int_equal(
		transcode_record(&rig->capture.coder, &record.reading.header, sizeof(record)), 0);
}

static void span(struct rig *rig, uint64_t begin_at, uint64_t end_at)
{
	hit(rig, A_BEGIN, begin_at);
	hit(rig, A_END, end_at);
}

/* "a1-4" is complete, with a '?' if its time is not split; "a1!" is incomplete; ">" is depth. */
static int on_end(const struct tracer_event *event, void *log)
{
	const struct tracer_span *span = event->span;

	if (event->flags & TRACER_EVENT_REPEAT)
		return 0;
	buffer_printf(log, "%.*s%s%lu", (int)span->depth, ">>>>", event->name, span->start_ns);
	if (span->status == TRACER_SPAN_COMPLETE)
		buffer_printf(log, "-%lu%s ", event->ts_ns, span->off_cpu->unknown_ns ? "?" : "");
	else
		buffer_printf(log, "! ");
	return 0;
}

static void on_notice(enum tracer_notice_level level, const char *message, void *log)
{
	assert_contains(message, "Choose probes between which the program does not yield");
	buffer_printf(log, "warning ");
}

static void assert_gives(struct rig *rig, const char *expected)
{
	TRACER_OPTS(tracer_callbacks, callbacks, .span_end = on_end);
	TRACER_OPTS(tracer_cursor_opts, opts, .callbacks = &callbacks, .notice = on_notice,
		    .notice_ctx = &rig->log);
	struct tracer_cursor *cursor;

	assert_int_equal(transcode_flush(&rig->capture.coder), 0);
	unloaded_release(&rig->capture);
	pairing_release(&rig->pairing);
	cursor = script_cursor(rig->script, &opts);
	script_free(rig->script);
	while (!tracer_cursor_done(cursor))
		assert_true(tracer_cursor_poll(cursor, &rig->log, 0) >= 0);
	tracer_cursor_free(cursor);
	buffer_append(&rig->log, "", 1);
	assert_string_equal(test_defer(free, rig->log.data), expected);
}

static void recursion_goes_deeper(void **state)
{
	struct rig *rig = rig_new();

	hit(rig, A_BEGIN, HIGH);
	span(rig, HIGH - CALL, HIGH - CALL);
	span(rig, LOW, LOW);
	hit(rig, A_END, HIGH);
	assert_gives(rig, ">a2-3 >a4-5 a1-6 ");
}

static void a_skipped_end_costs_one_span(void **state)
{
	struct rig *rig = rig_new();

	hit(rig, A_BEGIN, HIGH);
	hit(rig, A_BEGIN, HIGH);
	hit(rig, A_BEGIN, HIGH - CALL);
	hit(rig, B_BEGIN, BESIDE);
	hit(rig, A_END, HIGH);
	assert_gives(rig, "a1! >>b4! >a3! a2-5 ");
}

static void an_interpreter_is_found_to_nest_in_place(void **state)
{
	struct rig *rig = rig_new();

	for (int round = 0; round < 2; round++) {
		hit(rig, A_BEGIN, HIGH);
		span(rig, HIGH, HIGH);
		hit(rig, A_END, HIGH);
	}
	assert_gives(rig, "a1! a2-3 >a6-7 a5-8 ");
}

static void an_end_may_be_in_a_helper_or_after_alloca(void **state)
{
	struct rig *rig = rig_new();

	hit(rig, A_BEGIN, HIGH);
	span(rig, LOW - CALL, LOW - 0x10000);
	hit(rig, A_END, LOW);
	span(rig, HIGH, HIGH - CALL);
	assert_gives(rig, ">a2-3 a1-4 a5-6 ");
}

static void a_handler_on_a_higher_stack_is_no_fibre(void **state)
{
	struct rig *rig = rig_new();

	for (int round = 0; round < 2; round++) {
		hit(rig, A_BEGIN, LOW);
		span(rig, HIGH, HIGH);
		hit(rig, A_END, LOW);
	}
	assert_gives(rig, "a1! a2-3 >a6-7 a5-8 ");
}

/* Twice over, two fibres each begin a span, and then end them in the same order. */
static struct rig *cross(uint64_t first, uint64_t second, uint64_t helper_bytes)
{
	struct rig *rig = rig_new();

	for (int round = 0; round < 2; round++) {
		hit(rig, A_BEGIN, first);
		hit(rig, A_BEGIN, second);
		hit(rig, A_END, first - helper_bytes);
		hit(rig, A_END, second - helper_bytes);
	}
	return rig;
}

static void fibres_take_no_other_end(void **state)
{
	assert_gives(cross(LOW, HIGH, 0), "a1! warning a2-4? a5! a6-8? ");
	assert_gives(cross(HIGH, LOW, 0), ">a2! a1-3? warning a5! a6-8? ");
	assert_gives(cross(BESIDE, HIGH, 0), "a1! warning a2-4? a5! a6-8? ");
	assert_gives(cross(HIGH, BESIDE, 0), ">a2! a1-3 warning a5! a6-8? ");
}

static void nor_do_they_when_the_end_is_in_a_helper(void **state)
{
	assert_gives(cross(LOW, HIGH, CALL), "a1! warning a2-4? a5! a6-8? ");
	assert_gives(cross(HIGH, LOW, CALL), "warning >a2-4? a1! a5! a6-8? ");
}

static void spans_of_different_names_cross_too(void **state)
{
	struct rig *rig = rig_new();

	hit(rig, A_BEGIN, LOW);
	hit(rig, B_BEGIN, HIGH);
	hit(rig, A_END, LOW);
	hit(rig, B_END, HIGH);
	hit(rig, B_BEGIN, HIGH);
	span(rig, LOW, LOW);
	hit(rig, B_END, HIGH);
	assert_gives(rig, ">b2! a1-3? warning b5! a6-7 ");
}

static void a_goroutine_that_changes_threads_takes_no_other_end(void **state)
{
	struct rig *rig = rig_new();

	hit(rig, A_BEGIN, HIGH);
	rig->tid = 2;
	hit(rig, A_BEGIN, BESIDE);
	hit(rig, A_END, HIGH);
	hit(rig, A_END, BESIDE);
	hit(rig, A_BEGIN, HIGH);
	rig->tid = 1;
	hit(rig, A_END, HIGH);
	span(rig, LOW, LOW);
	assert_gives(rig, "warning a2-4? a1! a7-8? ");
}

static void an_end_from_before_the_trace_closes_no_other_fibres_span(void **state)
{
	struct rig *rig = rig_new();

	hit(rig, A_BEGIN, LOW);
	hit(rig, A_END, HIGH);
	hit(rig, A_END, LOW);
	assert_gives(rig, "a2! a1-3 ");
}

static void a_span_around_a_loss_is_counted_once(void **state)
{
	struct rig *rig = rig_new();

	hit(rig, A_BEGIN, HIGH);
	rig->lost_events = 2;
	span(rig, HIGH - CALL, HIGH - CALL);
	hit(rig, A_END, HIGH);
	assert_gives(rig, "a1! a2-3 ");
}

static void a_declared_span_ends_at_the_first_of_its_ends(void **state)
{
	struct rig *rig = rig_new();

	rig->spans[0].by_suffix = false;
	span(rig, LOW, HIGH);
	hit(rig, A_END, LOW);
	assert_gives(rig, "a1-2 ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(recursion_goes_deeper),
		TEST(a_skipped_end_costs_one_span),
		TEST(an_interpreter_is_found_to_nest_in_place),
		TEST(an_end_may_be_in_a_helper_or_after_alloca),
		TEST(a_handler_on_a_higher_stack_is_no_fibre),
		TEST(fibres_take_no_other_end),
		TEST(nor_do_they_when_the_end_is_in_a_helper),
		TEST(spans_of_different_names_cross_too),
		TEST(a_goroutine_that_changes_threads_takes_no_other_end),
		TEST(an_end_from_before_the_trace_closes_no_other_fibres_span),
		TEST(a_span_around_a_loss_is_counted_once),
		TEST(a_declared_span_ends_at_the_first_of_its_ends),
	};

	return RUN_TESTS(tests);
}
