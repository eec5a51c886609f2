// SPDX-License-Identifier: BSD-2-Clause
/* A PostgreSQL backend's probes and its socket, as the budget changes which of them gives the span.
 */
#include <stdlib.h>

#include "base/text.h"
#include "collect/usdt/pairing.h"
#include "collect/usdt/stand_in.h"
#include "events/fields.h"
#include "lib/records.h"
#include "lib/script.h"
#include "lib/test.h"

#define QUERY(text) "Q\0\0\0\x0d" text "\0"
#define PARSE(name, text) "P\0\0\0\x11" name "\0" text "\0\0\0"
#define RUN(name) "B\0\0\0\x0d\0" name "\0\0\0\0\0\0\0E\0\0\0\x09\0\0\0\0\0"
#define SYNC "S\0\0\0\4"
#define PARSED "1\0\0\0\4"
#define DONE "C\0\0\0\6x\0"
#define RAN "2\0\0\0\4" DONE
#define READY "Z\0\0\0\5I"
#define IN_TLS "\x17\x03\x03\0\2xx"

struct rig {
	struct script *script;
	struct unloaded capture;
	struct pairing pairing;
	struct stand_ins stand_ins;
	struct foreign_span span;
	struct foreign_site site;
	struct buffer log;
	uint32_t lost_events; /* before the next record */
	uint64_t ns;
};

static int take(struct collector *self, struct thread_stream *thread,
		const struct ring_header *header)
{
	struct rig *rig = container_of(self->env, struct rig, capture.env);
	const struct ring_usdt *record = (const struct ring_usdt *)header;

	if (header->collector == RING_SOCKETS)
		return stand_ins_take(&rig->stand_ins, thread, header) != 1;
	stand_ins_see_hit(&rig->stand_ins, &rig->site, record);
	return pairing_take_hit(&rig->pairing, self->env->coder, thread, &rig->site, record);
}

/* In place of the two collectors, which take their sites from files and attach programs. */
static const struct collector_ops both = {
	.size = sizeof(struct collector),
	.record_bytes = (const size_t[]){ 0, 0 },
	.nr_kinds = 2,
	.on_record = take,
	.on_thread_exit = pairing_free_thread,
};

static struct rig *rig_new(void)
{
	static const char texts[2][16] = { "Bq\0\0000\0ssql\0", "bq\0\0000\0" };
	const struct collector_ops *table[NR_COLLECTORS];
	struct rig *rig = test_defer(free, calloc(1, sizeof(*rig)));
	struct site_table *sites = &rig->capture.coder.sites;

	rig->script = script_new(NULL);
	memcpy(table, all_collectors, sizeof(table));
	table[RING_USDT] = table[RING_SOCKETS] = &both;
	assert_true(unloaded_init(&rig->capture, table, script_sink(rig->script), NULL, 0));
	for (int i = 0; i < 2; i++)
		intern_add(&sites->descriptors, texts[i], site_text_size(texts[i], 16));
	assert_int_equal(site_table_update(sites), 0);
	rig->span = (struct foreign_span){ .name = "q",
					   .protocol = "postgresql",
					   .stand_in_sites = { sites->by_index[0],
							       sites->by_index[1] } };
	rig->site = (struct foreign_site){
		.roles = { { .kind = ROLE_STATE,
			     .span = &rig->span,
			     .site = sites->by_index[0],
			     .end_site = sites->by_index[1] } },
		.nr_roles = 1,
		.spec = { .nr_values = 1, .values = { { .kind = USDT_STRING } } },
		.nr_fields = 1,
	};
	rig->stand_ins.env = &rig->capture.env;
	stand_ins_add_process(&rig->stand_ins, 1, &rig->span);
	return rig;
}

/* Records come at 1, 2, 3... ns. */
static void send_record(struct rig *rig, struct ring_header *header, size_t size)
{
	header->pid = header->tid = 1;
	header->ns = ++rig->ns;
	header->lost_events = rig->lost_events;
	rig->lost_events = 0;
	assert_int_equal(transcode_record(&rig->capture.coder, header, size), 0);
}

static void status(struct rig *rig, const char *text)
{
	struct {
		struct ring_usdt head;
		uint64_t address;
		char text[32];
	} record = { .head.reading.header.collector = RING_USDT, .address = (uintptr_t)text };

	record.head.outcomes[0] = (uint16_t)(stpcpy(record.text, text ?: "") - record.text);
	send_record(rig, &record.head.reading.header, sizeof(record));
}

static void transfer(struct rig *rig, uint8_t kind, const char *data, uint16_t size)
{
	struct {
		struct ring_transfer head;
		char data[256];
	} record = { .head = { .header = { .collector = RING_SOCKETS, .kind = kind },
			       .socket = { .inode = 1, .role = SOCKET_ACCEPTED },
			       .size = size,
			       .head_bytes = size } };

	memcpy(record.data, data, size);
	send_record(rig, &record.head.header, sizeof(record));
}

#define reads(rig, text) transfer(rig, RING_SOCKET_READ, text, sizeof(text) - 1)
#define writes(rig, text) transfer(rig, RING_SOCKET_WRITE, text, sizeof(text) - 1)

static void detach(struct rig *rig)
{
	rig->capture.budget.groups[0].stands_in = true;
	rig->span.on_from_ns = rig->span.stood_in_until_ns = UINT64_MAX;
	assert_int_equal(stand_ins_follow_budget(&rig->stand_ins), 0);
	assert_int_equal(pairing_abandon_off(&rig->pairing, &rig->capture.coder), 0);
}

static void attach(struct rig *rig)
{
	rig->capture.budget.groups[0].stands_in = false;
	rig->span.on_from_ns = rig->span.stood_in_until_ns = rig->ns + 1;
	assert_int_equal(stand_ins_follow_budget(&rig->stand_ins), 0);
}

static int on_end(const struct tracer_event *event, void *log)
{
	const struct tracer_field *sql = event_field(event, "sql");

	buffer_printf(log, "[%.*s]%s", sql ? (int)sql->size : 1, sql ? sql->data : "?",
		      event->span->status == TRACER_SPAN_COMPLETE ? "" : "!");
	return 0;
}

/* "[TEXT]" for each instance, with "!" if it is incomplete. */
static const char *finish(struct rig *rig)
{
	TRACER_OPTS(tracer_callbacks, callbacks, .span_end = on_end);
	TRACER_OPTS(tracer_cursor_opts, opts, .callbacks = &callbacks);
	struct tracer_cursor *cursor;

	assert_int_equal(transcode_flush(&rig->capture.coder), 0);
	cursor = script_cursor(rig->script, &opts);
	while (!tracer_cursor_done(cursor))
		assert_true(tracer_cursor_poll(cursor, &rig->log, 0) >= 0);
	tracer_cursor_free(cursor);
	stand_ins_release(&rig->stand_ins);
	pairing_release(&rig->pairing);
	unloaded_release(&rig->capture);
	script_free(rig->script);
	return rig->log.data ? test_defer(free, rig->log.data) : "";
}

static void take_step(struct rig *rig, int step)
{
	const char *text = format("select %d", step / 4);
	char query[] = QUERY("select 0");

	stpcpy(query + 5, text);
	if (step % 4 == 0)
		reads(rig, query);
	else if (step % 4 == 3)
		writes(rig, DONE READY);
	else
		status(rig, step % 4 == 1 ? text : NULL);
}

/* Probes go on firing for a while after a detach, and start to before an attach is whole. */
static void each_query_is_counted_once_wherever_the_probes_go_and_return(void **state)
{
	for (int off = 0; off <= 12; off++)
		for (int on = off; on <= 12; on++)
			for (int lingers = 0; lingers < 2; lingers++) {
				struct rig *rig = rig_new();

				for (int step = 0; step < 12; step++) {
					if (step == off)
						detach(rig);
					if (step == on)
						attach(rig);
					if (lingers || step < off || step >= on ||
					    step % 4 % 3 == 0)
						take_step(rig, step);
				}
				assert_string_equal(finish(rig), "[select 0][select 1][select 2]");
			}
}

static void a_statement_that_was_prepared_under_the_probes_keeps_its_text(void **state)
{
	struct rig *rig = rig_new();

	reads(rig, PARSE("a", "select 1") SYNC);
	writes(rig, PARSED READY);
	detach(rig);
	reads(rig, PARSE("b", "select 2") SYNC);
	writes(rig, PARSED READY);
	reads(rig, RUN("a") SYNC);
	writes(rig, RAN READY);
	reads(rig, RUN("b") SYNC);
	writes(rig, RAN READY);
	assert_string_equal(finish(rig), "[select 1][select 2]");
}

static void the_probes_name_what_was_prepared_before_the_attach(void **state)
{
	struct rig *rig = rig_new();

	reads(rig, RUN("a") SYNC);
	status(rig, "select 1");
	writes(rig, RAN READY);
	status(rig, NULL);
	detach(rig);
	reads(rig, RUN("a") SYNC);
	writes(rig, RAN READY);
	reads(rig, RUN("b") SYNC);
	writes(rig, RAN READY);
	assert_int_equal(rig->capture.budget.groups[0].period.nr_nameless, 1);
	assert_string_equal(finish(rig), "[select 1][select 1][?]");
}

static void a_text_that_could_be_of_another_statement_names_none(void **state)
{
	struct rig *rig = rig_new();

	reads(rig, RUN("a") RUN("b") SYNC);
	status(rig, "select 1");
	writes(rig, RAN RAN READY);
	reads(rig, PARSE("c", "select 3") RUN("c") RUN("a") SYNC);
	status(rig, "select 3");
	writes(rig, PARSED RAN RAN READY);
	status(rig, NULL);
	detach(rig);
	reads(rig, RUN("a") SYNC);
	writes(rig, RAN READY);
	assert_string_equal(finish(rig), "[select 1][select 3][?]");
}

static void statements_that_are_read_together_are_one_instance(void **state)
{
	struct rig *rig = rig_new();

	detach(rig);
	reads(rig, PARSE("a", "select 1") RUN("a") PARSE("b", "select 2") RUN("b") SYNC);
	writes(rig, PARSED RAN PARSED RAN READY);
	reads(rig, RUN("a"));
	reads(rig, RUN("b") SYNC);
	writes(rig, RAN RAN READY);
	assert_string_equal(finish(rig), "[select 1; select 2][select 1][select 2]");
}

/* What was lost may have given the name to another statement. */
static void a_loss_cuts_the_instance_and_forgets_the_statements(void **state)
{
	struct rig *rig = rig_new();

	detach(rig);
	reads(rig, PARSE("a", "select 1") RUN("a") SYNC);
	rig->lost_events = 2;
	writes(rig, RAN READY);
	reads(rig, RUN("a") SYNC);
	writes(rig, RAN READY);
	assert_string_equal(finish(rig), "[select 1]![?]");
}

static void requests_in_tls_are_missed_and_count_as_incomplete(void **state)
{
	struct rig *rig = rig_new();

	detach(rig);
	for (int i = 0; i < 3; i++) {
		reads(rig, IN_TLS);
		writes(rig, IN_TLS);
	}
	assert_int_equal(rig->capture.budget.groups[0].period.nr_missed, 2);
	assert_string_equal(finish(rig), "[?]![?]!");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(each_query_is_counted_once_wherever_the_probes_go_and_return),
		TEST(a_statement_that_was_prepared_under_the_probes_keeps_its_text),
		TEST(the_probes_name_what_was_prepared_before_the_attach),
		TEST(a_text_that_could_be_of_another_statement_names_none),
		TEST(statements_that_are_read_together_are_one_instance),
		TEST(a_loss_cuts_the_instance_and_forgets_the_statements),
		TEST(requests_in_tls_are_missed_and_count_as_incomplete),
	};

	return RUN_TESTS(tests);
}
