// SPDX-License-Identifier: BSD-2-Clause
/* Reads and writes of sockets, as BPF would send them, through the collector and a cursor. */
#include <stdlib.h>
#include <sys/syscall.h>

#include "abi/ring/samples.h"
#include "base/text.h"
#include "collect/sockets/traffic.h"
#include "lib/records.h"
#include "lib/script.h"
#include "lib/test.h"

#define GET "*2\r\n$3\r\nGET\r\n$1\r\nk\r\n"
#define KEYS "*2\r\n$4\r\nKEYS\r\n$1\r\n*\r\n"
#define NIL "$-1\r\n"
#define NONE "*0\r\n"
/* Sockets from this number on are the target's own connections to others. */
#define UPSTREAM 5
#define NR_SOCKETS 8

struct rig {
	struct script *script;
	struct unloaded capture;
	struct traffic traffic;
	struct buffer log;
	uint32_t positions[NR_SOCKETS][2];
	/* Of the next record. The last three are then cleared. */
	uint32_t tid;
	uint32_t sp;
	uint64_t goroutine;
	uint32_t lost_events;
	uint8_t flags;
	uint32_t replaced;
};

static int take(struct collector *self, struct thread_stream *thread,
		const struct ring_header *record)
{
	return traffic_take(&container_of(self->env, struct rig, capture.env)->traffic, thread,
			    record);
}

/* In place of the collector, which has BPF programs to attach. */
static const struct collector_ops traffic_only = {
	.size = sizeof(struct collector),
	.record_bytes = (const size_t[]){ 0, 0, 0, 0 },
	.nr_kinds = 4,
	.on_record = take,
	.on_other_record = take,
	.on_thread_exit = free,
};

static struct rig *rig_new(void)
{
	const struct collector_ops *table[NR_COLLECTORS];
	struct rig *rig = test_defer(free, calloc(1, sizeof(*rig)));

	rig->script = script_new(NULL);
	rig->tid = 1;
	memcpy(table, all_collectors, sizeof(table));
	table[RING_SOCKETS] = &traffic_only;
	assert_true(unloaded_init(&rig->capture, table, script_sink(rig->script), NULL, 0));
	assert_int_equal(traffic_init(&rig->traffic, &rig->capture.coder, false), 0);
	assert_int_equal(requests_add_sites(&rig->traffic.requests), 0);
	return rig;
}

static void send_record(struct rig *rig, uint64_t ns, struct ring_header *header, size_t size)
{
	header->pid = 1;
	header->tid = rig->tid;
	header->ns = ns;
	header->lost_events = rig->lost_events;
	rig->lost_events = rig->flags = rig->replaced = 0;
	assert_int_equal(transcode_record(&rig->capture.coder, header, size), 0);
}

static void transfer(struct rig *rig, uint64_t ns, uint8_t kind, uint32_t socket, const char *text,
		     uint64_t arrived_ns)
{
	bool first = !rig->positions[socket][0] && !rig->positions[socket][1];
	struct {
		struct ring_transfer head;
		char data[256];
	} record = { .head = {
			     .header = { .collector = RING_SOCKETS, .kind = kind },
			     .socket = { .inode = socket,
					 .role = socket < UPSTREAM ? SOCKET_ACCEPTED
								   : SOCKET_CONNECTED,
					 .family = AF_INET },
			     .arrived_ns = arrived_ns,
			     .goroutine = rig->goroutine,
			     .replaced = rig->replaced,
			     .position = rig->positions[socket][kind] += strlen(text),
			     .size = strlen(text),
			     .head_bytes = strlen(text),
			     .flags = rig->flags | (first ? TRANSFER_FIRST : 0),
		     } };

	memcpy(record.data, text, record.head.size);
	send_record(rig, ns, &record.head.header, sizeof(record));
}

static void reads(struct rig *rig, uint64_t ns, uint32_t socket, const char *text,
		  uint64_t arrived_ns)
{
	transfer(rig, ns, RING_SOCKET_READ, socket, text, arrived_ns);
}

static void writes(struct rig *rig, uint64_t ns, uint32_t socket, const char *text)
{
	transfer(rig, ns, RING_SOCKET_WRITE, socket, text, 0);
}

static void reads_the_end(struct rig *rig, uint64_t ns, uint32_t socket)
{
	rig->flags = TRANSFER_HUNG_UP;
	reads(rig, ns, socket, "", 0);
}

static void changes(struct rig *rig, uint64_t ns, uint8_t kind, uint32_t socket)
{
	struct ring_socket_change record = { .header = { .collector = RING_SOCKETS, .kind = kind },
					     .inode = socket };

	send_record(rig, ns, &record.header, sizeof(record));
}

static void blocks(struct rig *rig, uint64_t from_ns, uint64_t to_ns, int syscall, int second_arg)
{
	struct ring_switch_out out = { .header = { .collector = RING_SCHED,
						   .kind = RING_SWITCH_OUT },
				       .syscall = (int16_t)syscall,
				       .second_arg = (uint8_t)second_arg,
				       .user_sp = rig->sp,
				       .blocked = true };
	struct ring_switch_in in = { .header = { .collector = RING_SCHED, .kind = RING_SWITCH_IN },
				     .woken_ns = to_ns };

	send_record(rig, from_ns, &out.header, sizeof(out));
	send_record(rig, to_ns, &in.header, sizeof(in));
}

static void polls(struct rig *rig, uint64_t from_ns, uint64_t to_ns)
{
	blocks(rig, from_ns, to_ns, SYS_epoll_pwait, 0);
}

static void is_sampled_in(struct rig *rig, uint64_t ns, uint64_t goroutine)
{
	struct ring_sample_stacks record = {
		.sample = { .header.collector = RING_SAMPLES, .flags = SAMPLE_HAS_STACKS },
		.image = 1,
	};

	for (size_t i = 0; i < ARRAY_SIZE(record.registers); i++)
		record.registers[i] = goroutine;
	send_record(rig, ns, &record.sample.header, sizeof(record));
}

/* "GET 10-40 5/20/5" has those times running, ready and waiting. "GET!" is incomplete. */
static int on_end(const struct tracer_event *event, void *log)
{
	const struct tracer_span *span = event->span;
	struct bytes op = bytes_of("?", 1);

	for (uint32_t i = 0; i < event->nr_fields; i++)
		if (!strcmp(event->fields[i].name, "op") &&
		    event->fields[i].type == TRACER_FIELD_STR)
			op = bytes_of(event->fields[i].data, event->fields[i].size);
	buffer_printf(log, "%s%.*s", strcmp(event->name, "socket:call") ? "" : "call ",
		      (int)bytes_left(&op), op.pos);
	if (span->async->parent_id)
		buffer_printf(log, " of #%lu", span->async->parent_id);
	if (span->status != TRACER_SPAN_COMPLETE)
		return buffer_printf(log, "!, ");
	return buffer_printf(log, " %lu-%lu %lu/%lu/%lu, ", span->start_ns,
			     span->start_ns + span->dur_ns, span->async->running_ns,
			     span->async->ready_ns, span->async->waiting_ns);
}

static int on_state(const struct tracer_event *event, void *log)
{
	enum tracer_waiting_for peer = event->span_state->waiting_for;

	if (!peer || !strcmp(event->name, "socket:call"))
		return 0;
	return buffer_printf(log, "peer to %s at %lu, ",
			     peer == TRACER_WAITING_FOR_PEER_TO_READ ? "read" : "send",
			     event->span_state->since_ns);
}

static void assert_gives(struct rig *rig, const char *expected)
{
	TRACER_OPTS(tracer_callbacks, callbacks, .span_end = on_end, .span_state = on_state);
	TRACER_OPTS(tracer_cursor_opts, opts, .callbacks = &callbacks);
	struct tracer_cursor *cursor;

	assert_int_equal(transcode_flush(&rig->capture.coder), 0);
	unloaded_release(&rig->capture);
	traffic_release(&rig->traffic);
	cursor = script_cursor(rig->script, &opts);
	script_free(rig->script);
	while (!tracer_cursor_done(cursor))
		assert_true(tracer_cursor_poll(cursor, &rig->log, 0) >= 0);
	tracer_cursor_free(cursor);
	buffer_append(&rig->log, "", 1);
	assert_string_equal(test_defer(free, rig->log.data), expected);
}

static void a_reply_that_is_put_off_is_ready(void **state)
{
	struct rig *rig = rig_new();

	reads(rig, 20, 1, GET, 10);
	reads(rig, 25, 2, KEYS, 12);
	writes(rig, 100, 1, NIL);
	writes(rig, 110, 2, NONE);
	assert_gives(rig, "GET 10-100 5/85/0, KEYS 12-110 75/23/0, ");
}

/* From 128 bytes on, the size of an event's fields takes a second byte. */
static void an_op_of_any_length_arrives(void **state)
{
	const char *path =
		"/alpha/beta/gamma/delta/epsilon/zeta/eta/theta/iota/kappa/lambda/mu/nu/xi/"
		"omicron/pi/rho/sigma/tau/upsilon/phi/chi/psi/omega";

	for (int size = 70; size <= (int)strlen(path); size++) {
		struct rig *rig = rig_new();

		reads(rig, 20, 1, format("GET %.*s HTTP/1.1\r\n\r\n", size, path), 10);
		writes(rig, 100, 1, "HTTP/1.1 204 No Content\r\n\r\n");
		assert_gives(rig, format("GET %.*s 10-100 80/10/0, ", size, path));
	}
}

static void after_a_poll_it_was_waiting(void **state)
{
	struct rig *rig = rig_new();

	reads(rig, 20, 1, GET, 10);
	polls(rig, 25, 90);
	writes(rig, 100, 1, NIL);
	/* Reading what came later shows a poll that did not block. */
	reads(rig, 200, 1, GET, 200);
	reads(rig, 205, 2, KEYS, 190);
	writes(rig, 210, 2, NONE);
	reads(rig, 230, 2, KEYS, 220);
	writes(rig, 240, 2, NONE);
	writes(rig, 250, 1, NIL);
	assert_gives(rig, "GET 10-100 5/10/75, KEYS 190-210 5/15/0, KEYS 220-240 10/10/0, "
			  "GET 200-250 5/0/45, ");
}

static void other_blocks_are_part_of_the_run(void **state)
{
	struct rig *rig = rig_new();

	reads(rig, 20, 1, GET, 10);
	blocks(rig, 30, 40, SYS_futex, 0);
	blocks(rig, 50, 60, SYS_ppoll, 1);
	blocks(rig, 70, 80, SYS_ppoll, 2);
	writes(rig, 100, 1, NIL);
	assert_gives(rig, "GET 10-100 50/10/30, ");
}

static void polls_at(struct rig *rig, uint64_t from_ns, uint64_t to_ns, uint32_t sp)
{
	rig->sp = sp;
	polls(rig, from_ns, to_ns);
}

static void a_poll_is_for_more_work_where_one_has_led_to_a_request(void **state)
{
	const uint32_t loop = 0x9000, handler = 0x8000, other_loop = 0x7000;
	struct rig *rig = rig_new();

	reads(rig, 5, 1, KEYS, 5);
	writes(rig, 10, 1, NONE);
	polls_at(rig, 12, 20, loop);
	/* The next is there already when the handler is done, and its poll did not lead to that. */
	for (uint64_t ns = 20; ns < 200; ns += 100) {
		reads(rig, ns, 1, GET, ns);
		polls_at(rig, ns + 10, ns + 50, handler);
		writes(rig, ns + 60, 1, NIL);
	}
	reads(rig, 200, 1, GET, 200);
	polls_at(rig, 210, 250, loop);
	writes(rig, 260, 1, NIL);
	polls_at(rig, 270, 300, other_loop);
	reads(rig, 300, 1, GET, 300);
	polls_at(rig, 310, 350, other_loop);
	writes(rig, 360, 1, NIL);
	assert_gives(rig, "KEYS 5-10 5/0/0, GET 20-80 60/0/0, GET 120-180 60/0/0, "
			  "GET 200-260 10/0/50, GET 300-360 10/0/50, ");
}

static void a_slow_client_is_told(void **state)
{
	struct rig *rig = rig_new();

	reads(rig, 20, 1, "*2\r\n$3\r\nGET\r\n", 10);
	blocks(rig, 30, 52, SYS_read, 0);
	reads(rig, 55, 1, "$1\r\nk\r\n", 50);
	rig->flags = TRANSFER_STALLED;
	writes(rig, 60, 1, "$2\r\na");
	polls(rig, 65, 90);
	writes(rig, 100, 1, "b\r\n");
	assert_gives(rig, "peer to send at 30, peer to read at 65, GET 10-100 20/25/45, ");
}

static void a_call_belongs_to_the_request_that_connected(void **state)
{
	struct rig *rig = rig_new();

	reads(rig, 20, 1, KEYS, 10);
	changes(rig, 22, RING_SOCKET_CONNECT, UPSTREAM);
	reads(rig, 30, 2, GET, 25);
	writes(rig, 40, UPSTREAM, GET);
	polls(rig, 45, 82);
	reads(rig, 90, UPSTREAM, NIL, 80);
	writes(rig, 100, 1, NONE);
	/* With no request running, it is nobody's. */
	writes(rig, 110, UPSTREAM, GET);
	reads(rig, 120, UPSTREAM, NIL, 115);
	assert_gives(
		rig,
		"call GET of #1 40-90 0/10/40, KEYS 10-100 25/20/45, call GET 110-120 0/5/5, ");
}

static void a_proxy_that_reads_ahead_calls_for_the_oldest_with_that_op(void **state)
{
	struct rig *rig = rig_new();

	reads(rig, 20, 1, GET, 10);
	reads(rig, 21, 2, KEYS, 10);
	reads(rig, 22, 3, GET, 10);
	writes(rig, 30, UPSTREAM, KEYS);
	writes(rig, 31, UPSTREAM + 1, GET);
	writes(rig, 32, UPSTREAM + 2, GET);
	polls(rig, 35, 82);
	reads(rig, 90, UPSTREAM, NONE, 80);
	reads(rig, 91, UPSTREAM + 1, NIL, 80);
	reads(rig, 92, UPSTREAM + 2, NIL, 80);
	assert_gives(rig, "call KEYS of #2 30-90 0/10/50, call GET of #1 31-91 0/11/49, "
			  "call GET of #3 32-92 0/12/48, ");
}

static void a_turn_ends_with_its_last_write(void **state)
{
	struct rig *rig = rig_new();

	reads(rig, 20, 1, "\x01one", 10);
	writes(rig, 30, 1, "\x02half");
	writes(rig, 40, 1, "\x02half");
	polls(rig, 50, 95);
	reads(rig, 100, 1, "\x01two", 90);
	writes(rig, 110, 1, "\x02whole");
	assert_int_equal(traffic_settle(&rig->traffic, 110, 500), 0);
	reads(rig, 600, 2, "\x01three", 590);
	writes(rig, 610, 2, "\x02whole");
	changes(rig, 700, RING_SOCKET_CLOSE, 2);
	assert_int_equal(traffic_settle(&rig->traffic, 111, 800), 0);
	assert_gives(rig, "? 10-40 20/10/0, ? 590-610 10/10/0, ? 90-110 10/10/0, ");
}

static void only_a_close_abandons_a_whole_request(void **state)
{
	struct rig *rig = rig_new();

	reads(rig, 20, 1, GET, 10);
	reads_the_end(rig, 25, 1);
	writes(rig, 30, 1, NIL);
	reads(rig, 40, 2, KEYS, 35);
	changes(rig, 50, RING_SOCKET_CLOSE, 2);
	reads(rig, 60, 3, GET, 55);
	rig->replaced = 3;
	reads(rig, 70, 4, KEYS, 65);
	writes(rig, 80, 4, NONE);
	reads(rig, 90, 4, GET, 85);
	rig->flags = TRANSFER_FAILED;
	reads(rig, 95, 4, "", 0);
	assert_gives(rig, "GET 10-30 10/10/0, KEYS!, GET!, KEYS 65-80 10/5/0, GET!, ");
}

/* In each case the reply that comes next is to a request that was not seen. */
static void no_request_is_paired_across_a_gap(void **state)
{
	struct rig *rig = rig_new();

	reads(rig, 20, 1, GET, 10);
	rig->lost_events = 2;
	writes(rig, 50, 1, NONE);
	reads(rig, 60, 1, GET, 55);
	writes(rig, 70, 1, NIL);
	assert_int_equal(rig->traffic.counts.unseen, 0);

	reads(rig, 80, 1, KEYS, 75);
	rig->positions[1][RING_SOCKET_WRITE] += strlen(NONE);
	writes(rig, 90, 1, NIL);
	assert_int_equal(rig->traffic.counts.unseen, 1);
	assert_gives(rig, "GET!, GET 55-70 10/5/0, KEYS!, ");
}

static void a_request_follows_its_goroutine(void **state)
{
	struct rig *rig = rig_new();

	rig->goroutine = 0xc000100000;
	reads(rig, 20, 1, KEYS, 10);
	is_sampled_in(rig, 30, 0xc000200000);
	rig->tid = 2;
	is_sampled_in(rig, 50, rig->goroutine);
	blocks(rig, 70, 90, SYS_futex, 0);
	writes(rig, 100, 1, NONE);
	assert_gives(rig, "KEYS 10-100 30/10/50, ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_reply_that_is_put_off_is_ready),
		TEST(an_op_of_any_length_arrives),
		TEST(after_a_poll_it_was_waiting),
		TEST(other_blocks_are_part_of_the_run),
		TEST(a_poll_is_for_more_work_where_one_has_led_to_a_request),
		TEST(a_slow_client_is_told),
		TEST(a_call_belongs_to_the_request_that_connected),
		TEST(a_proxy_that_reads_ahead_calls_for_the_oldest_with_that_op),
		TEST(a_turn_ends_with_its_last_write),
		TEST(only_a_close_abandons_a_whole_request),
		TEST(no_request_is_paired_across_a_gap),
		TEST(a_request_follows_its_goroutine),
	};

	return RUN_TESTS(tests);
}
