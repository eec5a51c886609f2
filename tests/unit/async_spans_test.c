// SPDX-License-Identifier: BSD-2-Clause
/* Spans with ids: how they pair across threads, and how their time is split. */
#include <stdlib.h>

#include "abi/async.h"
#include "base/text.h"
#include "cursor/cursor.h"
#include "lib/script.h"
#include "lib/test.h"
#include "spans/run.h"

#define BEGIN SITE_ASYNC_BEGIN
#define END SITE_ASYNC_END
#define RUN SITE_ASYNC_RUN
#define SUSPEND SITE_ASYNC_SUSPEND
#define READY SITE_ASYNC_READY

static uint32_t site_of(struct script *script, enum site_kind kind)
{
	return script_site(script, kind, kind == BEGIN || kind == END ? "req" : "", "uid");
}

static void emit(struct script *script, pid_t tid, uint64_t ts_ns, enum site_kind kind, uint64_t id)
{
	SCRIPT_VARINTS(script, tid, ts_ns, site_of(script, kind), VALUE_U64, id);
}

static void run(struct script *script, pid_t tid, uint64_t from_ns, uint64_t to_ns, uint64_t id)
{
	emit(script, tid, from_ns, RUN, id);
	emit(script, tid, to_ns, SUSPEND, id);
}

/* On a futex, and then for @queue_ns in the run queue. */
static void block(struct script *script, pid_t tid, uint64_t from_ns, uint64_t to_ns,
		  uint64_t queue_ns)
{
	SCRIPT_VARINTS(script, tid, from_ns, EVENT_SWITCH_OUT, 0, 1 + TRACER_WAIT_FUTEX);
	SCRIPT_VARINTS(script, tid, to_ns, EVENT_SWITCH_IN, 0, 1 + queue_ns, 0);
}

static void put_part(struct buffer *log, const char *name, uint64_t value)
{
	if (value)
		buffer_printf(log, " %s=%lu", name, value);
}

static void put_figures(struct buffer *log, const struct tracer_span *span,
			const struct tracer_async *async)
{
	const struct tracer_off_cpu *off = span->off_cpu;

	buffer_printf(log, ":%lu", span->dur_ns);
	put_part(log, "children", span->dur_ns - span->self_ns);
	put_part(log, "cpu", span->on_cpu_ns);
	put_part(log, "queue", off->run_queue_ns - (async ? async->ready_ns : 0));
	put_part(log, "futex", off->blocked_by_ns[TRACER_WAIT_FUTEX]);
	put_part(log, "unknown", off->unknown_ns);
	if (async) {
		assert_int_equal(off->blocked_by_ns[TRACER_WAIT_OTHER], async->waiting_ns);
		assert_in_range(span->on_cpu_ns, 0, async->running_ns);
		put_part(log, "ready", async->ready_ns);
		put_part(log, "waiting", async->waiting_ns);
	}
	if (span->counters && span->counters_known)
		buffer_printf(log, " {%lu}", span->counters[0]);
	else if (span->counters)
		buffer_printf(log, " {?}");
}

struct reader {
	struct tracer_cursor *cursor;
	struct buffer log;
};

static int on_end(const struct tracer_event *event, void *ctx)
{
	const struct tracer_async *async = event->span->async;
	const struct tracer_span *span = event->span;
	const struct tracer_off_cpu *off = span->off_cpu;
	struct reader *reader = ctx;
	struct buffer *log = &reader->log;

	assert_int_equal(span->on_cpu_ns + off->run_queue_ns + off->blocked_ns + off->unknown_ns,
			 span->dur_ns);
	assert_in_range(span->on_cpu_ns, 0, span->dur_ns);
	assert_in_range(span->self_ns, 0, span->dur_ns);
	for (uint32_t i = 0; i < span->depth; i++)
		buffer_printf(log, "%s>", tracer_cursor_name(reader->cursor, span->path[i]));
	buffer_printf(log, "%s", event->name);
	if (async)
		buffer_printf(log, "#%lu", async->id);
	if (span->status == TRACER_SPAN_COMPLETE)
		put_figures(log, span, async);
	else
		buffer_printf(log, "!%d", span->status);
	put_part(log, "repeat", !!(event->flags & TRACER_EVENT_REPEAT));
	put_part(log, "parent", async ? async->parent_id : 0);
	for (uint32_t i = 0; i < event->nr_fields; i++)
		put_part(log, event->fields[i].name, event->fields[i].u64);
	buffer_printf(log, "; ");
	return 0;
}

static int on_state(const struct tracer_event *event, void *ctx)
{
	static const char *const words[] = { "runs", "ready", "waits", "unknown" };
	const struct tracer_span_state *state = event->span_state;
	struct buffer *log = &((struct reader *)ctx)->log;

	buffer_printf(log, "#%lu %s@%d from %lu", state->id, words[state->state],
		      event->thread->tid, state->since_ns);
	put_part(log, "for", state->waiting_for);
	buffer_printf(log, "; ");
	return 0;
}

static int on_lost(const struct tracer_event *event, void *ctx)
{
	buffer_printf(&((struct reader *)ctx)->log, "lost; ");
	return 0;
}

static void on_notice(enum tracer_notice_level level, const char *message, void *log)
{
	if (strstr(message, "async spans are open at once"))
		buffer_printf(log, "full; ");
}

static char *read_all(struct script *script, bool states, size_t most)
{
	struct reader reader = { 0 };
	TRACER_OPTS(tracer_cursor_opts, opts, .unordered = true, .notice = on_notice,
		    .notice_ctx = &reader.log);
	struct subscriber subscriber = { .callbacks = { .span_end = on_end,
							.lost = on_lost,
							.span_state = states ? on_state : NULL },
					 .ctx = &reader };
	char *text;

	reader.cursor = script_cursor(script, &opts);
	cursor_subscribe(reader.cursor, &subscriber);
	while (!tracer_cursor_done(reader.cursor))
		assert_in_range(tracer_cursor_poll(reader.cursor, NULL, most), 0, most ? 1 : 65536);
	tracer_cursor_free(reader.cursor);
	buffer_append(&reader.log, "", 1);
	text = format("%s", (char *)reader.log.data);
	buffer_release(&reader.log);
	return text;
}

/* Reads it whole and one event a poll, which must come to the same. */
static void assert_reads(struct script *script, const char *expected)
{
	assert_string_equal(read_all(script, false, 0), expected);
	assert_string_equal(read_all(script, false, 1), expected);
	script_free(script);
}

static void assert_states(struct script *script, const char *expected)
{
	assert_string_equal(read_all(script, true, 0), expected);
	assert_string_equal(read_all(script, true, 1), expected);
	script_free(script);
}

static void time_splits_into_running_ready_and_waiting(void **state)
{
	struct script *script = script_new(NULL);

	emit(script, 2, 100, BEGIN, 7);
	emit(script, 2, 101, READY, 7);
	emit(script, 3, 110, RUN, 7);
	block(script, 3, 112, 122, 3);
	emit(script, 3, 130, SUSPEND, 7);
	block(script, 3, 140, 150, 0);
	emit(script, 2, 230, READY, 7);
	emit(script, 2, 240, READY, 7);
	run(script, 4, 260, 265, 7);
	emit(script, 2, 300, END, 7);
	assert_reads(script, "req#7:200 cpu=15 queue=3 futex=7 ready=39 waiting=136; ");
}

static void spans_overlap_on_one_thread_and_keep_their_children(void **state)
{
	struct script *script = script_new(NULL);

	script_begin(script, 2, 0, "loop");
	emit(script, 2, 10, BEGIN, 1);
	emit(script, 2, 20, BEGIN, 2);
	emit(script, 2, 30, RUN, 1);
	script_begin(script, 2, 32, "parse");
	block(script, 2, 33, 35, 0);
	script_end(script, 2, 38, "parse");
	emit(script, 2, 39, BEGIN, 3);
	emit(script, 2, 40, SUSPEND, 1);
	run(script, 2, 40, 45, 2);
	emit(script, 2, 50, END, 1);
	emit(script, 2, 60, END, 2);
	emit(script, 2, 61, END, 3);
	script_end(script, 2, 100, "loop");
	assert_reads(script,
		     "loop>req>parse:6 cpu=4 futex=2; "
		     "req#1:40 children=17 cpu=8 futex=2 waiting=30; req#2:40 cpu=5 waiting=35; "
		     "req#3:22 waiting=22 parent=1; loop:100 children=15 cpu=98 futex=2; ");
}

static void an_end_inside_a_run_leaves_the_nesting_whole(void **state)
{
	struct script *script = script_new(NULL);

	emit(script, 2, 0, BEGIN, 1);
	emit(script, 2, 10, RUN, 1);
	script_begin(script, 2, 12, "reply");
	block(script, 2, 13, 17, 0);
	emit(script, 2, 20, END, 1);
	script_end(script, 2, 22, "reply");
	emit(script, 2, 23, SUSPEND, 1);
	script_begin(script, 2, 30, "next");
	script_end(script, 2, 31, "next");
	assert_reads(script, "req#1:20 children=8 cpu=6 futex=4 waiting=10; "
			     "req>reply:10 cpu=6 futex=4; next:1 cpu=1; ");
}

static void a_wake_up_or_a_run_may_come_before_the_suspend(void **state)
{
	struct script *script = script_new(NULL);

	emit(script, 2, 0, BEGIN, 1);
	run(script, 2, 0, 10, 1);
	emit(script, 3, 8, READY, 1);
	run(script, 2, 30, 45, 1);
	emit(script, 3, 40, RUN, 1);
	run(script, 3, 46, 47, 1);
	emit(script, 3, 50, SUSPEND, 1);
	emit(script, 3, 53, END, 1);
	assert_reads(script, "req#1:53 cpu=30 ready=20 waiting=3; ");
}

static void count(struct script *script, pid_t tid, uint64_t ts_ns, enum site_kind kind,
		  uint64_t id, uint64_t total)
{
	if (kind == RUN)
		emit(script, tid, ts_ns, kind, id);
	SCRIPT_VARINTS(script, tid, ts_ns, EVENT_COUNTER_READING, site_of(script, kind), 0, 1,
		       total);
	if (kind != RUN)
		emit(script, tid, ts_ns, kind, id);
}

static void counters_add_up_only_if_every_run_has_them(void **state)
{
	struct script *script =
		script_new(&(struct tracer_info){ .nr_counters = 1, .counters = { "cycles" } });

	emit(script, 2, 0, BEGIN, 1);
	count(script, 2, 0, RUN, 1, 100);
	count(script, 2, 10, SUSPEND, 1, 130);
	count(script, 3, 11, RUN, 1, 5000);
	count(script, 3, 20, END, 1, 5004);
	count(script, 3, 21, SUSPEND, 1, 5009);
	emit(script, 2, 30, BEGIN, 2);
	run(script, 2, 30, 31, 2);
	count(script, 2, 31, RUN, 2, 200);
	count(script, 2, 32, SUSPEND, 2, 210);
	emit(script, 2, 32, END, 2);
	assert_reads(script, "req#1:20 cpu=19 waiting=1 {34}; req#2:2 cpu=2 {?}; ");
}

static void fault(struct script *script, pid_t tid, uint64_t ts_ns, uint64_t faults)
{
	SCRIPT_VARINTS(script, tid, ts_ns, EVENT_TALLY, TALLY_FAULTS, faults);
}

static void faults_are_those_of_the_runs_and_unknown_if_another_thread_ends_one(void **state)
{
	struct script *script = script_new(&(struct tracer_info){
		.nr_counters = 1, .counters = { "page-faults" }, .every_span_counters = 1 });

	emit(script, 2, 0, BEGIN, 1);
	emit(script, 2, 0, RUN, 1);
	fault(script, 2, 10, 3);
	emit(script, 2, 10, SUSPEND, 1);
	fault(script, 2, 11, 100);
	emit(script, 3, 11, RUN, 1);
	script_begin(script, 3, 12, "a");
	fault(script, 3, 20, 4);
	emit(script, 3, 20, END, 1);
	fault(script, 3, 21, 10);
	script_end(script, 3, 21, "a");
	emit(script, 3, 21, SUSPEND, 1);
	emit(script, 2, 30, BEGIN, 2);
	emit(script, 2, 30, RUN, 2);
	emit(script, 3, 32, END, 2);
	assert_reads(script, "req#1:20 children=8 cpu=19 waiting=1 {7}; req>a:9 cpu=9 {14}; "
			     "req#2:2 cpu=2 {?}; ");
}

static void fields_come_from_the_begin_the_runs_and_the_end(void **state)
{
	struct script *script = script_new(NULL);
	uint32_t end = script_site(script, END, "req", "uid,ustatus");

	SCRIPT_VARINTS(script, 2, 0, script_site(script, BEGIN, "req", "uid,uuser"), VALUE_U64, 1,
		       VALUE_U64, 42);
	emit(script, 3, 1, RUN, 1);
	SCRIPT_VARINTS(script, 3, 2, script_site(script, SITE_ANNOTATE, "", "urows"), VALUE_U64, 9);
	SCRIPT_VARINTS(script, 2, 5, end, VALUE_U64, 1, VALUE_U64, 200);
	SCRIPT_VARINTS(script, 2, 6, end, VALUE_U64, 8, VALUE_U64, 404);
	assert_reads(script,
		     "req#1:5 cpu=4 waiting=1 user=42 rows=9 status=200; req#8!2 status=404; ");
}

static void what_crosses_a_run_is_not_guessed_at(void **state)
{
	struct script *script = script_new(NULL);

	emit(script, 2, 0, BEGIN, 1);
	emit(script, 2, 0, RUN, 1);
	script_begin(script, 2, 1, "held");
	emit(script, 2, 5, SUSPEND, 1);
	script_begin(script, 2, 10, "outer");
	emit(script, 2, 11, RUN, 1);
	script_end(script, 2, 15, "outer");
	emit(script, 2, 18, SUSPEND, 1);
	emit(script, 2, 20, END, 1);
	assert_reads(script, "req>held!3; outer:5 cpu=5; req#1:20 cpu=5 unknown=7 waiting=8; ");
}

static void no_span_crosses_a_gap_in_its_process(void **state)
{
	struct script *script = script_new(NULL);

	script_thread(script, 9)->header.pid = 9;
	emit(script, 2, 0, BEGIN, 1);
	emit(script, 9, 1, BEGIN, 1);
	emit(script, 2, 2, RUN, 1);
	SCRIPT_VARINTS(script, 3, 5, EVENT_LOSS, TRACER_LOSS_OVERFLOW, 2, 0, 0);
	emit(script, 2, 7, SUSPEND, 1);
	emit(script, 2, 8, END, 1);
	emit(script, 9, 11, END, 1);
	assert_reads(script, "req#1!4; lost; req#1!2 repeat=1; req#1:10 waiting=10; ");
}

static void exit_thread(struct script *script, pid_t tid, uint64_t ts_ns)
{
	SCRIPT_VARINTS(script, tid, ts_ns, EVENT_LIFECYCLE, TRACER_THREAD_EXIT, 0, 0);
}

static void a_span_outlives_its_threads_but_not_its_process(void **state)
{
	struct script *script = script_new(NULL);

	emit(script, 2, 0, BEGIN, 1);
	emit(script, 2, 1, BEGIN, 2);
	emit(script, 2, 2, RUN, 1);
	exit_thread(script, 2, 4);
	emit(script, 3, 10, END, 1);
	exit_thread(script, SCRIPT_PID, 20);
	assert_reads(script, "req#1:10 unknown=8 waiting=2; req#2!3; ");
}

static void odd_ids_pair_with_nothing_else(void **state)
{
	struct script *script = script_new(NULL);

	emit(script, 2, 0, BEGIN, 0);
	emit(script, 2, 1, END, 0);
	emit(script, 2, 2, BEGIN, 1);
	emit(script, 2, 3, BEGIN, 1);
	run(script, 2, 4, 5, 99);
	emit(script, 2, 6, RUN, 1);
	script_end(script, 2, 7, "");
	emit(script, 2, 8, END, 1);
	script_event(script, 2, 9, site_of(script, END), NULL, 0);
	assert_reads(script, "req#1!3; !2; req#1:5 cpu=2 waiting=3; lost; ");
}

static void the_oldest_make_way_at_the_limit(void **state)
{
	uint64_t fit = SPANS_MAX_BYTES / sizeof(struct async_span) + 1;
	struct script *script = script_new(NULL);
	uint32_t begin = site_of(script, BEGIN);

	for (uint64_t id = 1; id <= fit + 2; id++)
		SCRIPT_VARINTS(script, 2, 0, begin, VALUE_U64, id);
	emit(script, 2, 5, END, 3);
	assert_reads(script, "full; req#1!3; req#2!3; req#3:5 waiting=5; ");
}

static void without_switches_only_the_runs_are_unknown(void **state)
{
	struct script *script = script_new(&(struct tracer_info){ .origin = TRACER_ORIGIN_SELF });

	emit(script, 2, 0, BEGIN, 1);
	emit(script, 2, 1, READY, 1);
	run(script, 2, 4, 10, 1);
	emit(script, 2, 10, END, 1);
	assert_reads(script, "req#1:10 unknown=6 ready=3 waiting=1; ");
}

/* Only a live cursor has stragglers, so this goes to the table itself. */
static void a_late_event_makes_the_states_unknown(void **state)
{
	const struct site site = { 0 };
	struct async_table table;
	struct async_span *async;
	struct async_figures end;

	async_table_init(&table);
	async = async_open(&table, 1, 1, &site, 0);
	run_leave_for(&table, async, TRACER_STATE_READY, 20);
	run_leave_for(&table, async, TRACER_STATE_WAITING, 10);
	async_keep_end(&(struct tallied){ 0 }, async, 30);
	end = async->end;
	async_table_release(&table);
	assert_int_equal(end.off_cpu.unknown_ns, 30);
	assert_int_equal(end.async.ready_ns + end.async.waiting_ns + end.span.on_cpu_ns, 0);
}

#define TAKE (ASYNC_BEGIN | ASYNC_READY | ASYNC_RUN)

/* As a collector writes them. With a @status, that is a field. */
static void steps(struct script *script, pid_t tid, uint64_t ts_ns, uint64_t id, uint32_t which,
		  uint64_t age_ns, uint8_t status)
{
	uint32_t site =
		script_site(script, SITE_ASYNC_STEPS, which & ASYNC_AS_CHILD ? "call" : "req",
			    status ? "uid,usteps,uage,ustatus" : "uid,usteps,uage");
	uint8_t payload[ASYNC_HEAD_MAX_BYTES + 2];
	uint8_t *end = async_head_put(payload, id, which, age_ns);

	end[0] = VALUE_U64;
	end[1] = status;
	script_event(script, tid, ts_ns, site, payload, (size_t)(end - payload) + (status ? 2 : 0));
}

static void a_request_is_two_events_and_began_before_them(void **state)
{
	struct script *script = script_new(NULL);

	steps(script, 2, 100, 1, TAKE, 30, 0);
	steps(script, 2, 110, 1, ASYNC_END, 0, 7);
	script_begin(script, 2, 111, "next");
	script_end(script, 2, 112, "next");
	assert_states(script, "#1 ready@2 from 70; #1 runs@2 from 100; "
			      "req#1:40 cpu=10 ready=30 status=7; next:1 cpu=1; ");
}

static void one_loose_run_displaces_another(void **state)
{
	struct script *script = script_new(NULL);

	steps(script, 2, 10, 1, TAKE, 0, 0);
	steps(script, 2, 20, 2, TAKE, 5, 0);
	steps(script, 2, 30, 2, ASYNC_SUSPEND | ASYNC_FOR_PEER_TO_READ, 0, 0);
	steps(script, 2, 40, 1, ASYNC_READY | ASYNC_END, UINT64_MAX, 0);
	steps(script, 2, 50, 2, ASYNC_READY | ASYNC_RUN, 4, 0);
	steps(script, 2, 51, 2, ASYNC_ABANDON, 0, 0);
	assert_states(script, "#1 ready@2 from 10; #1 runs@2 from 10; #2 ready@2 from 15; "
			      "#1 waits@2 from 20; #2 runs@2 from 20; #2 waits@2 from 30 for=2; "
			      "#1 ready@2 from 20; req#1:30 cpu=10 ready=20; "
			      "#2 ready@2 from 46; #2 runs@2 from 50; req#2!3; ");
}

static void a_reply_from_another_thread_ends_the_run_where_it_blocked(void **state)
{
	struct script *script = script_new(NULL);

	steps(script, 2, 10, 1, TAKE, 0, 0);
	block(script, 2, 14, 50, 0);
	steps(script, 3, 30, 1, ASYNC_END, 0, 0);
	script_begin(script, 2, 51, "next");
	script_end(script, 2, 52, "next");
	assert_states(script, "#1 ready@2 from 10; #1 runs@2 from 10; #1 waits@2 from 14; "
			      "req#1:20 cpu=4 waiting=16; next:1 cpu=1; ");
}

static void it_can_end_at_its_last_provisional_end(void **state)
{
	struct script *script = script_new(NULL);

	steps(script, 2, 10, 1, TAKE, 0, 0);
	steps(script, 2, 12, 1, ASYNC_MAY_END, 0, 0);
	block(script, 2, 13, 16, 0);
	steps(script, 2, 20, 1, ASYNC_MAY_END, 0, 0);
	block(script, 2, 21, 90, 0);
	steps(script, 3, 100, 1, ASYNC_END_EARLIER, 0, 7);
	steps(script, 2, 110, 2, TAKE, 0, 0);
	steps(script, 2, 111, 2, ASYNC_END_EARLIER, 0, 0);
	steps(script, 2, 120, 3, TAKE, 0, 0);
	steps(script, 2, 121, 3, ASYNC_WITHDRAW, 0, 0);
	steps(script, 2, 122, 3, ASYNC_ABANDON, 0, 0);
	assert_reads(script, "req#1:10 cpu=7 futex=3 status=7; req#2!3; req#3!5; ");
}

static void scopes_keep_their_figures_though_loose_runs_cross_them(void **state)
{
	struct script *script = script_new(NULL);

	script_begin(script, 2, 0, "loop");
	script_begin(script, 2, 10, "read");
	steps(script, 2, 12, 1, TAKE, 0, 0);
	block(script, 2, 13, 15, 0);
	SCRIPT_VARINTS(script, 2, 16, script_site(script, SITE_ANNOTATE, "", "urows"), VALUE_U64,
		       9);
	script_end(script, 2, 20, "read");
	script_begin(script, 2, 22, "parse");
	script_end(script, 2, 25, "parse");
	script_begin(script, 2, 30, "gc");
	block(script, 2, 31, 35, 0);
	steps(script, 2, 40, 2, TAKE, 0, 0);
	block(script, 2, 41, 42, 0);
	script_end(script, 2, 50, "gc");
	steps(script, 2, 55, 2, ASYNC_END, 0, 0);
	steps(script, 2, 60, 1, ASYNC_END, 0, 0);
	script_end(script, 2, 100, "loop");
	assert_reads(script, "loop>read:10 cpu=8 futex=2 rows=9; loop>req>parse:3 cpu=3; "
			     "loop>gc:20 cpu=15 futex=5; req#2:15 cpu=14 futex=1; "
			     "req#1:48 children=13 cpu=22 futex=6 waiting=20; "
			     "loop:100 children=33 cpu=93 futex=7; ");
}

static void children_take_from_self_time_only_once(void **state)
{
	struct script *script = script_new(NULL);
	uint32_t call = ASYNC_BEGIN | ASYNC_AS_CHILD;

	steps(script, 2, 0, 1, TAKE, 0, 0);
	script_begin(script, 2, 10, "query");
	steps(script, 2, 12, 2, call, 0, 0);
	script_end(script, 2, 15, "query");
	steps(script, 2, 20, 3, call, 0, 0);
	steps(script, 2, 21, 1, ASYNC_SUSPEND, 0, 0);
	steps(script, 2, 30, 2, ASYNC_END, 0, 0);
	steps(script, 2, 40, 3, ASYNC_READY | ASYNC_END, 2, 0);
	steps(script, 2, 50, 1, ASYNC_END, 0, 0);
	assert_reads(script, "req>query:5 cpu=5; req>query>call#2:18 waiting=18 parent=1; "
			     "req>call#3:20 ready=2 waiting=18 parent=1; "
			     "req#1:50 children=30 cpu=21 waiting=29; ");
}

static int on_open(const struct tracer_event *event, void *log)
{
	return buffer_printf(log, "#%lu@%d:%lu; ", event->span->async->id, event->thread->tid,
			     event->span->dur_ns);
}

static void open_ones_are_listed_with_what_is_known_of_their_age(void **state)
{
	struct script *script = script_new(NULL);
	struct tracer_cursor *cursor;
	struct buffer log = { 0 };

	script_begin(script, SCRIPT_PID, 0, "main");
	script_end(script, SCRIPT_PID, 1, "main");
	steps(script, 2, 10, 1, TAKE, 5, 0);
	steps(script, 2, 20, 1, ASYNC_MAY_END, 0, 0);
	emit(script, 3, 30, BEGIN, 2);
	exit_thread(script, 3, 100);
	cursor = script_cursor(script, NULL);
	while (!tracer_cursor_done(cursor))
		assert_true(tracer_cursor_poll(cursor, NULL, 0) >= 0);
	assert_int_equal(tracer_cursor_open_spans(cursor, on_open, &log), 0);
	assert_string_equal(log.data, "#1@2:15; #2@1:70; ");
	buffer_release(&log);
	tracer_cursor_free(cursor);
	script_free(script);
}

#define NR_RANDOM_THREADS 3

/* Scopes that nest and block, among steps of any kind if @loose, and any other probes if @own. */
static struct script *random_script(unsigned short seed, bool loose, bool own)
{
	static const enum site_kind kinds[] = { BEGIN, RUN, RUN, SUSPEND, SUSPEND, READY, END };
	struct script *script = script_new(NULL);
	unsigned short random[3] = { seed };
	int depths[NR_RANDOM_THREADS] = { 0 };
	bool blocked[NR_RANDOM_THREADS] = { 0 };

	/* With this site the cursor merges the threads, whatever events follow. */
	site_of(script, BEGIN);
	for (uint64_t ns = 100; ns < 3000; ns += 2) {
		uint64_t choice = (uint64_t)nrand48(random), more = (uint64_t)nrand48(random);
		int thread = (int)(choice % NR_RANDOM_THREADS), *depth = &depths[thread];
		uint32_t which = (uint32_t)(more & more >> 14 & 0x3fff);
		uint64_t id = 1 + (choice >> 4) % 4, action = (choice >> 8) % 10;
		pid_t tid = 2 + thread;

		if (blocked[thread])
			SCRIPT_VARINTS(script, tid, ns, EVENT_SWITCH_IN, 0, 2, 0);
		else if (action == 0)
			SCRIPT_VARINTS(script, tid, ns, EVENT_SWITCH_OUT, 0, 1 + TRACER_WAIT_FUTEX);
		blocked[thread] = !blocked[thread] && action == 0;
		if (action == 1 && *depth < 4)
			script_begin(script, tid, ns + 1, format("s%d", ++*depth));
		else if (action == 2 && *depth)
			script_end(script, tid, ns + 1, format("s%d", (*depth)--));
		else if (action == 3)
			SCRIPT_VARINTS(script, tid, ns + 1,
				       script_site(script, SITE_ANNOTATE, "", "un"), VALUE_U64, id);
		else if (action > 6 && own)
			emit(script, tid, ns + 1, kinds[more % ARRAY_SIZE(kinds)], id);
		else if (action > 3 && loose)
			steps(script, tid, ns + 1, id, more % 4 ? which & ~0x1d0U : which,
			      more % 50, more % 2);
	}
	return script;
}

/* The next end of a scope in a log, without its path; or "". */
static const char *next_scope(char **log)
{
	for (char *end; (end = strsep(log, ";"));) {
		const char *last = strrchr(end, '>'), *name = last ? last + 1 : end + (*end == ' ');

		if (*name == 's')
			return name;
	}
	return "";
}

static void no_steps_change_a_scope(void **state)
{
	for (unsigned short seed = 0; seed < 20; seed++) {
		struct script *with = random_script(seed, true, false);
		struct script *without = random_script(seed, false, false);
		char *expected = read_all(without, false, 0), *got = read_all(with, false, 0);

		assert_contains(expected, "futex=");
		while (expected || got)
			assert_string_equal(next_scope(&got), next_scope(&expected));
		script_free(with);
		script_free(without);
	}
}

/* on_end() checks each span's sums. */
static void any_events_add_up_wherever_a_poll_ends(void **state)
{
	for (unsigned short seed = 0; seed < 20; seed++) {
		struct script *script = random_script(seed, true, true);

		assert_states(script, read_all(script, true, 0));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(time_splits_into_running_ready_and_waiting),
		TEST(spans_overlap_on_one_thread_and_keep_their_children),
		TEST(an_end_inside_a_run_leaves_the_nesting_whole),
		TEST(a_wake_up_or_a_run_may_come_before_the_suspend),
		TEST(faults_are_those_of_the_runs_and_unknown_if_another_thread_ends_one),
		TEST(counters_add_up_only_if_every_run_has_them),
		TEST(fields_come_from_the_begin_the_runs_and_the_end),
		TEST(what_crosses_a_run_is_not_guessed_at),
		TEST(no_span_crosses_a_gap_in_its_process),
		TEST(a_span_outlives_its_threads_but_not_its_process),
		TEST(odd_ids_pair_with_nothing_else),
		TEST(the_oldest_make_way_at_the_limit),
		TEST(without_switches_only_the_runs_are_unknown),
		TEST(a_late_event_makes_the_states_unknown),
		TEST(a_request_is_two_events_and_began_before_them),
		TEST(one_loose_run_displaces_another),
		TEST(a_reply_from_another_thread_ends_the_run_where_it_blocked),
		TEST(it_can_end_at_its_last_provisional_end),
		TEST(scopes_keep_their_figures_though_loose_runs_cross_them),
		TEST(children_take_from_self_time_only_once),
		TEST(open_ones_are_listed_with_what_is_known_of_their_age),
		TEST(no_steps_change_a_scope),
		TEST(any_events_add_up_wherever_a_poll_ends),
	};

	return RUN_TESTS(tests);
}
