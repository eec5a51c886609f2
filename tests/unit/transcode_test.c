// SPDX-License-Identifier: BSD-2-Clause
/* Ring records, as BPF would send them, through the transcoder and a cursor. */
#include <stdlib.h>

#include "abi/thread_buffer.h"
#include "base/text.h"
#include "lib/records.h"
#include "lib/script.h"
#include "lib/test.h"

#define START_NS 1000
#define MAX_EVENTS 64

static const char begin_text[] = "Sspan\0f.c\0001\0", end_text[] = "sspan\0f.c\0001\0";
#define BEGIN site_id(begin_text, sizeof(begin_text))
#define END site_id(end_text, sizeof(end_text))

struct rig {
	struct script *script;
	struct tick_clock clock; /* two ticks to the nanosecond */
	struct unloaded capture;
	struct ring_shared shared;
	struct {
		struct ring_events record;
		struct tbuf_event events[MAX_EVENTS];
	} copy;
};

static struct rig *rig_with(const struct tracer_info *info)
{
	struct rig *rig = test_defer(free, calloc(1, sizeof(*rig)));

	rig->script = script_new(info);
	rig->clock.readings[1] = (struct clock_reading){ 2 * NS_PER_S, NS_PER_S };
	rig->clock.nr_readings = 2;
	assert_true(unloaded_init(&rig->capture, all_collectors, script_sink(rig->script),
				  &rig->clock, START_NS));
	rig->capture.coder.stop_ns = NS_PER_S;
	intern_add(&rig->capture.coder.sites.descriptors, begin_text, sizeof(begin_text));
	intern_add(&rig->capture.coder.sites.descriptors, end_text, sizeof(end_text));
	assert_int_equal(site_table_update(&rig->capture.coder.sites), 0);
	return rig;
}

static struct rig *rig_new(void)
{
	return rig_with(NULL);
}

static struct ring_header header_of(uint8_t collector, uint8_t kind, uint64_t ns, uint16_t flags)
{
	return (struct ring_header){
		.collector = collector, .kind = kind, .flags = flags, .pid = 1, .tid = 1, .ns = ns
	};
}

static void write_event(struct rig *rig, uint64_t id, uint64_t ns)
{
	struct ring_events *record = &rig->copy.record;

	rig->copy.events[record->size / sizeof(struct tbuf_event)] =
		(struct tbuf_event){ 2 * ns, id << TBUF_ID_SHIFT };
	record->size += sizeof(struct tbuf_event);
	record->count++;
}

static void drain(struct rig *rig, struct ring_header header)
{
	struct ring_events *record = &rig->copy.record;

	record->header = header;
	record->reading.site = RING_NO_SITE;
	assert_int_equal(transcode_record(&rig->capture.coder, &record->header, sizeof(rig->copy)),
			 0);
	record->size = record->count = 0;
}

static void preempt(struct rig *rig, uint64_t from_ns, uint64_t to_ns, uint16_t flags)
{
	struct ring_switch_out out = { .header = header_of(RING_SCHED, RING_SWITCH_OUT, from_ns,
							   flags) };
	struct ring_switch_in in = { .header =
					     header_of(RING_SCHED, RING_SWITCH_IN, to_ns, flags) };

	assert_int_equal(transcode_record(&rig->capture.coder, &out.header, sizeof(out)), 0);
	assert_int_equal(transcode_record(&rig->capture.coder, &in.header, sizeof(in)), 0);
}

/* Ends the trace, and hands its events to @fn. Returns how many of the program's there were. */
static uint64_t finish(struct rig *rig, tracer_event_fn fn, void *ctx)
{
	TRACER_OPTS(tracer_callbacks, callbacks, .span_end = fn, .lost = fn);
	TRACER_OPTS(tracer_cursor_opts, opts, .callbacks = &callbacks);
	struct tracer_cursor *cursor;
	uint64_t events;

	assert_int_equal(transcode_finish(&rig->capture.coder, &rig->shared), 0);
	unloaded_release(&rig->capture);
	cursor = script_cursor(rig->script, &opts);
	script_free(rig->script);
	while (!tracer_cursor_done(cursor))
		assert_true(tracer_cursor_poll(cursor, ctx, 0) >= 0);
	events = tracer_cursor_info(cursor)->events;
	tracer_cursor_free(cursor);
	return events;
}

static int describe(const struct tracer_event *event, void *log)
{
	const struct tracer_span *span = event->span;

	if (event->kind == TRACER_KIND_LOST)
		buffer_printf(log, "lost(%ld) ", (long)event->loss->events);
	else if (span->status != TRACER_SPAN_COMPLETE)
		buffer_printf(log, "incomplete ");
	else
		buffer_printf(log, "%lu+%lu(queue %lu, unknown %lu) ", span->start_ns, span->dur_ns,
			      span->off_cpu->run_queue_ns, span->off_cpu->unknown_ns);
	return 0;
}

static void assert_gives(struct rig *rig, const char *expected)
{
	struct buffer log = { 0 };

	finish(rig, describe, &log);
	buffer_append(&log, "", 1);
	assert_string_equal((char *)log.data, expected);
	buffer_release(&log);
}

static void write_span(struct rig *rig, uint64_t from_ns, uint64_t to_ns)
{
	write_event(rig, BEGIN, from_ns);
	write_event(rig, END, to_ns);
}

static void switches_that_overtake_the_buffer_are_put_in_their_place(void **state)
{
	struct rig *rig = rig_new();

	write_span(rig, 1100, 1200);
	write_span(rig, 1300, 1900);
	write_span(rig, 2000, 2100);
	preempt(rig, 1400, 1700, RING_BEHIND);
	drain(rig, header_of(RING_BUFFERS, RING_EVENTS, 2200, 0));
	assert_gives(rig, "1100+100(queue 0, unknown 0) 1300+600(queue 300, unknown 0) "
			  "2000+100(queue 0, unknown 0) ");
}

static void a_missed_switch_makes_only_that_stretch_unknown(void **state)
{
	struct rig *rig = rig_new();

	write_event(rig, BEGIN, 1100);
	drain(rig, header_of(RING_BUFFERS, RING_EVENTS, 1150, 0));
	preempt(rig, 1200, 1300, 0);
	write_event(rig, END, 1500);
	drain(rig, header_of(RING_BUFFERS, RING_EVENTS, 1600, RING_SCHED_GAP));
	write_span(rig, 1700, 1800);
	drain(rig, header_of(RING_BUFFERS, RING_EVENTS, 1900, 0));
	assert_gives(rig, "1100+400(queue 100, unknown 200) 1700+100(queue 0, unknown 0) ");
}

static void events_from_outside_the_trace_are_dropped(void **state)
{
	struct rig *rig = rig_new();

	rig->capture.coder.stop_ns = 1500;
	write_span(rig, 100, 200);
	write_span(rig, 1100, 1200);
	write_span(rig, 1600, 1700);
	drain(rig, header_of(RING_BUFFERS, RING_EVENTS, 1800, RING_UNCOUNTED));
	assert_gives(rig, "1100+100(queue 0, unknown 0) ");
}

static void a_cpus_own_offset_is_taken_out(void **state)
{
	struct ring_header header = header_of(RING_BUFFERS, RING_EVENTS, 2000, 0);
	int64_t skews[] = { 0, 2 * 5000 };
	struct rig *rig = rig_new();

	rig->clock.cpu_skews = skews;
	rig->clock.nr_cpus = 2;
	header.cpu = 1;
	write_span(rig, 5000 + 1100, 5000 + 1250);
	drain(rig, header);
	assert_gives(rig, "1100+150(queue 0, unknown 0) ");
}

static void an_unknown_id_is_a_loss(void **state)
{
	struct rig *rig = rig_new();

	write_event(rig, BEGIN, 1100);
	write_event(rig, BEGIN + 1, 1200);
	write_event(rig, END, 1300);
	drain(rig, header_of(RING_BUFFERS, RING_EVENTS, 1400, 0));
	assert_gives(rig, "incomplete lost(1) incomplete ");
}

/* Each would be a switch, if its collector, its kind or its size were not looked at. */
static void an_unknown_record_is_damage_and_no_other_kind(void **state)
{
	const struct {
		uint8_t collector;
		uint8_t kind;
		size_t size;
	} unknown[] = {
		{ NR_COLLECTORS, RING_SWITCH_OUT, sizeof(struct ring_switch_out) },
		{ RING_SCHED, RING_SWITCH_IN + 1, sizeof(struct ring_switch_out) },
		{ RING_SCHED, RING_SWITCH_OUT, sizeof(struct ring_header) },
		{ RING_LIFECYCLE, NR_RING_LIFECYCLE_KINDS, sizeof(struct ring_lifecycle) },
	};

	for (size_t i = 0; i < ARRAY_SIZE(unknown); i++) {
		struct ring_switch_in record = { .header = header_of(unknown[i].collector,
								     unknown[i].kind, 1050, 0) };
		struct rig *rig = rig_new();

		assert_int_equal(
			transcode_record(&rig->capture.coder, &record.header, unknown[i].size), 0);
		write_span(rig, 1100, 1200);
		drain(rig, header_of(RING_BUFFERS, RING_EVENTS, 1300, 0));
		assert_gives(rig, "lost(-1) 1100+100(queue 0, unknown 0) ");
	}
}

/* More readings overtake the thread's buffer than can wait for it. */
static void one_collectors_loss_leaves_the_schedulers_time_known(void **state)
{
	struct ring_reading reading = { header_of(RING_COUNTERS, RING_READING, 1800, RING_BEHIND),
					.site = RING_NO_SITE };
	struct rig *rig = rig_new();

	write_span(rig, 1300, 1900);
	preempt(rig, 1400, 1700, RING_BEHIND);
	for (int i = 0; i < 1000; i++)
		assert_int_equal(
			transcode_record(&rig->capture.coder, &reading.header, sizeof(reading)), 0);
	assert_true(rig->capture.coder.lost_own[RING_COUNTERS] > 0);
	drain(rig, header_of(RING_BUFFERS, RING_EVENTS, 2000, 0));
	assert_gives(rig, "1300+600(queue 300, unknown 0) ");
}

#define STEP_NS 10

static int add_loss(const struct tracer_event *event, void *lost)
{
	if (event->kind == TRACER_KIND_LOST)
		*(uint64_t *)lost += event->loss->events;
	else if (event->span->status == TRACER_SPAN_COMPLETE)
		assert_int_equal(event->span->dur_ns, STEP_NS);
	return 0;
}

/* Each copy arrives, finds the ring full, or is never made because its flush went unseen. */
static void delivered_and_lost_sum_to_emitted(void **state)
{
	for (unsigned int seed = 1; seed <= 200; seed++) {
		uint64_t emitted = 0, lost = 0, ns = START_NS, delivered;
		unsigned int random = seed, odds = 3 + seed % 7;
		uint32_t unreported = 0;
		struct rig *rig = rig_new();
		struct ring_events *record = &rig->copy.record;

		for (int copies = 100; copies--;) {
			unsigned int fate = (unsigned int)rand_r(&random) % odds;
			struct ring_header header;

			for (int n = 1 + rand_r(&random) % MAX_EVENTS; n--; ns += STEP_NS)
				write_event(rig, emitted++ % 2 ? END : BEGIN, ns);
			if (fate == 0) {
				unreported += record->count;
				rig->shared.lost_events += record->count;
				record->size = record->count = 0;
			} else if (fate == 1 && copies) {
				record->size = 0;
			} else {
				header = header_of(RING_BUFFERS, RING_EVENTS, ns, 0);
				header.lost_events = unreported;
				unreported = 0;
				drain(rig, header);
			}
		}
		delivered = finish(rig, add_loss, &lost);
		assert_true(lost > 0 && delivered > 0);
		assert_int_equal(delivered + lost, emitted);
	}
}

/* A span in which the first counter goes from @from to @to, and the second from 1 to 2. */
static void write_counted_span(struct rig *rig, uint64_t ns, uint64_t from, uint64_t to,
			       uint16_t missing)
{
	struct ring_reading begin = { header_of(RING_COUNTERS, RING_READING, ns + 10, 0), .site = 0,
				      .valid = true, .missing = missing, .values = { from, 1 } };
	struct ring_reading end = { header_of(RING_COUNTERS, RING_READING, ns + 30, 0), .site = 1,
				    .valid = true, .missing = missing, .values = { to, 2 } };

	write_event(rig, BEGIN, ns);
	drain(rig, header_of(RING_BUFFERS, RING_EVENTS, ns + 10, 0));
	assert_int_equal(transcode_record(&rig->capture.coder, &begin.header, sizeof(begin)), 0);
	assert_int_equal(transcode_record(&rig->capture.coder, &end.header, sizeof(end)), 0);
	write_event(rig, END, ns + 40);
	drain(rig, header_of(RING_BUFFERS, RING_EVENTS, ns + 50, 0));
}

static int describe_counters(const struct tracer_event *event, void *log)
{
	for (int i = 0; i < 2; i++)
		buffer_printf(log, "%ld%c",
			      event->span->counters_known >> i & 1 ? (long)event->span->counters[i]
								   : -1,
			      ", "[i]);
	return 0;
}

static void a_counter_is_unknown_until_it_has_moved_and_where_it_is_missing(void **state)
{
	struct rig *rig = rig_with(&(struct tracer_info){
		.target = "", .nr_counters = 2, .counters = { "cache-misses", "cycles" } });
	struct buffer log = { 0 };

	unloaded_counters(&rig->capture)->set.size = 2;
	unloaded_counters(&rig->capture)->read = 3;
	unloaded_counters(&rig->capture)->silent = 1;
	write_counted_span(rig, 1100, 0, 0, 0);
	write_counted_span(rig, 1200, 0, 5, 0);
	write_counted_span(rig, 1300, 5, 5, 0);
	write_counted_span(rig, 1400, 5, 5, 1);
	finish(rig, describe_counters, &log);
	buffer_append(&log, "", 1);
	assert_string_equal((char *)log.data, "-1,1 5,1 0,1 -1,1 ");
	buffer_release(&log);
}

static struct rig *rig_with_tallies(void)
{
	return rig_with(&(struct tracer_info){ .target = "",
					       .nr_counters = 2,
					       .counters = { "page-faults", "context-switches" },
					       .every_span_counters = 3 });
}

static void assert_counts(struct rig *rig, const char *expected)
{
	struct buffer log = { 0 };

	finish(rig, describe_counters, &log);
	buffer_append(&log, "", 1);
	assert_string_equal((char *)log.data, expected);
	buffer_release(&log);
}

static void drain_after_faults(struct rig *rig, uint64_t ns, uint16_t faults, uint16_t flags)
{
	struct ring_header header = header_of(RING_BUFFERS, RING_EVENTS, ns, flags);

	header.faults = faults;
	drain(rig, header);
}

static void faults_go_before_the_events_of_the_record_that_reports_them(void **state)
{
	struct ring_header many = header_of(RING_COUNTERS, RING_FAULTS, 1450, 0);
	struct rig *rig = rig_with_tallies();

	write_event(rig, BEGIN, 1100);
	write_span(rig, 1200, 1210);
	write_event(rig, BEGIN, 1300);
	drain_after_faults(rig, 1400, 5, 0);
	many.faults = 40000;
	assert_int_equal(transcode_record(&rig->capture.coder, &many, sizeof(many)), 0);
	preempt(rig, 1500, 1600, 0);
	write_event(rig, END, 1700);
	write_span(rig, 1710, 1720);
	drain_after_faults(rig, 1800, 2, 0);
	write_event(rig, END, 1900);
	drain_after_faults(rig, 2000, 1, 0);
	assert_counts(rig, "0,0 40002,1 0,0 40003,1 ");
}

static void faults_are_unknown_where_some_were_missed_or_have_no_place(void **state)
{
	struct ring_lifecycle rename = { .header = header_of(RING_LIFECYCLE, RING_RENAME, 0,
							     RING_FAULT_GAP) };
	struct rig *rig = rig_with_tallies();

	write_span(rig, 1100, 1110);
	write_event(rig, BEGIN, 1120);
	drain_after_faults(rig, 1200, 0, 0);
	assert_int_equal(transcode_record(&rig->capture.coder, &rename.header, sizeof(rename)), 0);
	write_event(rig, END, 1210);
	write_span(rig, 1220, 1230);
	write_event(rig, BEGIN, 1240);
	drain_after_faults(rig, 1300, 0, 0);
	write_event(rig, END, 1310);
	write_span(rig, 1320, 1330);
	write_event(rig, BEGIN, 1340);
	drain_after_faults(rig, 1400, 0, 0);
	preempt(rig, 1410, 1420, RING_BEHIND);
	write_event(rig, END, 1430);
	drain_after_faults(rig, 1500, 1, 0);
	write_span(rig, 1510, 1520);
	drain_after_faults(rig, 1600, 0, 0);
	assert_counts(rig, "0,0 -1,0 -1,0 -1,0 0,0 -1,1 0,0 ");
}

static void a_missed_switch_leaves_the_faults_known(void **state)
{
	struct rig *rig = rig_with_tallies();

	write_event(rig, BEGIN, 1100);
	drain_after_faults(rig, 1200, 0, 0);
	write_event(rig, END, 1300);
	drain_after_faults(rig, 1400, 3, RING_SCHED_GAP);
	assert_counts(rig, "3,-1 ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_counter_is_unknown_until_it_has_moved_and_where_it_is_missing),
		TEST(faults_go_before_the_events_of_the_record_that_reports_them),
		TEST(faults_are_unknown_where_some_were_missed_or_have_no_place),
		TEST(a_missed_switch_leaves_the_faults_known),
		TEST(switches_that_overtake_the_buffer_are_put_in_their_place),
		TEST(a_missed_switch_makes_only_that_stretch_unknown),
		TEST(events_from_outside_the_trace_are_dropped),
		TEST(a_cpus_own_offset_is_taken_out),
		TEST(an_unknown_id_is_a_loss),
		TEST(an_unknown_record_is_damage_and_no_other_kind),
		TEST(one_collectors_loss_leaves_the_schedulers_time_known),
		TEST(delivered_and_lost_sum_to_emitted),
	};

	return RUN_TESTS(tests);
}
