// SPDX-License-Identifier: BSD-2-Clause
/* Past each limit of docs/limits.md that a cursor keeps, there is a flagged cut or counted loss. */
#include <stdio.h>

#include "abi/file.h"
#include "lib/script.h"
#include "lib/test.h"

#define TID 7

struct tally {
	uint64_t whole;
	uint64_t cut;
	uint64_t lost_events;
	enum tracer_loss_cause cause;
	bool lost_any_name;
	/* Of the last one that was cut. */
	char name[2 * SITE_MAX_NAME_BYTES];
	uint32_t nr_fields;
};

static int on_event(const struct tracer_event *event, void *ctx)
{
	struct tally *tally = ctx;

	if (event->kind == TRACER_KIND_LOST) {
		tally->lost_events += event->loss->events;
		tally->cause = event->loss->cause;
		tally->lost_any_name = !event->name[0];
	} else if (event->flags & TRACER_EVENT_CUT) {
		tally->cut++;
		tally->nr_fields = event->nr_fields;
		snprintf(tally->name, sizeof(tally->name), "%s", event->name);
	} else {
		tally->whole++;
	}
	return 0;
}

static struct tally tally_of(struct tracer_cursor *cursor)
{
	TRACER_OPTS(tracer_callbacks, callbacks, .span_end = on_event, .mark = on_event,
		    .lost = on_event);
	struct tally tally = { 0 };

	assert_non_null(cursor);
	assert_int_equal(tracer_cursor_set_callbacks(cursor, &callbacks), 0);
	while (!tracer_cursor_done(cursor))
		assert_true(tracer_cursor_poll(cursor, &tally, 0) >= 0);
	tracer_cursor_free(cursor);
	return tally;
}

static struct tally read_script(struct script *script)
{
	struct tracer_cursor *cursor = script_cursor(script, NULL);

	script_free(script);
	return tally_of(cursor);
}

static void add_mark(struct script *script, pid_t tid, const char *name)
{
	script_event(script, tid, 1, script_site(script, SITE_MARK, name, NULL), NULL, 0);
}

static void add_named_span(struct script *script, const char *name)
{
	uint8_t payload[1024] = { VALUE_STR }, *end = blob_put(payload + 1, name, strlen(name));

	script_event(script, TID, 1, script_site(script, SITE_NAMED_BEGIN, "", "sname"), payload,
		     (size_t)(end - payload));
	script_event(script, TID, 1, script_site(script, SITE_NAMED_END, "", NULL), NULL, 0);
}

static void run_time_names_have_a_limit_that_sites_do_not_share(void **state)
{
	const unsigned int limit = 16384, count = limit + 10;
	const struct tracer_loss gap = { .cause = TRACER_LOSS_PROBES_OFF };
	struct script *script = script_new(NULL);
	struct tally tally;
	char name[32];

	for (unsigned int i = 0; i < count; i++) {
		snprintf(name, sizeof(name), "site-%u", i);
		add_mark(script, TID, name);
		snprintf(name, sizeof(name), "made-%u", i);
		add_named_span(script, name);
	}
	add_named_span(script, "made-0");
	batch_add_loss(script_thread(script, 0), script_sink(script), 2, &gap, "later");
	tally = read_script(script);
	assert_int_equal(tally.whole, count + limit + 1);
	assert_int_equal(tally.cut, count - limit);
	assert_string_equal(tally.name, "(too many names)");
	assert_true(tally.lost_any_name);
}

static void a_long_name_is_cut(void **state)
{
	struct script *script = script_new(NULL);
	struct tally tally;

	for (int size = 255; size <= 256; size++) {
		add_mark(script, TID, format("%0*d", size, 0));
		add_named_span(script, format("%0*d", size, 0));
	}
	tally = read_script(script);
	assert_int_equal(tally.whole, 2);
	assert_int_equal(tally.cut, 2);
	assert_int_equal(strlen(tally.name), 255);
}

static void late_fields_are_cut(void **state)
{
	struct script *script = script_new(NULL);
	uint32_t site = script_site(script, SITE_ANNOTATE, "", "urows");
	const int counts[] = { 64, 65, 100000 };
	struct tally tally;

	for (size_t span = 0; span < ARRAY_SIZE(counts); span++) {
		script_begin(script, TID, 1, "query");
		for (int i = 0; i < counts[span]; i++)
			SCRIPT_VARINTS(script, TID, 1, site, VALUE_U64, 1);
		script_end(script, TID, 1, "query");
	}
	tally = read_script(script);
	assert_int_equal(tally.whole, 1);
	assert_int_equal(tally.cut, 2);
	assert_int_equal(tally.nr_fields, 64);
}

static void the_events_of_too_many_threads_are_counted(void **state)
{
	const pid_t count = 65536 + 10;
	struct script *script = script_new(NULL);
	struct tally tally;

	for (pid_t tid = 1; tid <= count; tid++)
		add_mark(script, tid, "here");
	tally = read_script(script);
	assert_int_equal(tally.whole, 65536);
	assert_int_equal(tally.lost_events, 10);
	assert_int_equal(tally.cause, TRACER_LOSS_LIMIT);
}

static void the_events_of_too_many_sites_are_counted(void **state)
{
	const uint64_t count = 262128;
	struct script *script = script_new(NULL);
	struct tally tally;
	char name[32];

	for (uint64_t i = 0; i < count; i++) {
		snprintf(name, sizeof(name), "%lu", i);
		add_mark(script, TID, name);
	}
	assert_int_equal(record_put_site(script_sink(script), "Mmore\0f\0\0", 10), -E2BIG);
	/* They pass the limit on the table's bytes too. */
	tally = read_script(script);
	assert_true(tally.whole > 65536 && tally.lost_events > 0);
	assert_int_equal(tally.whole + tally.lost_events, count);
}

static void a_chunk_that_claims_too_much_is_damage(void **state)
{
	struct {
		struct file_header file;
		struct chunk_header chunks[2];
	} file = { file_header_make(),
		   { { .kind = CHUNK_RECORDS,
		       .codec = CODEC_ZSTD,
		       .unpacked_bytes = UINT32_MAX,
		       .nr_events = 5 },
		     { .kind = CHUNK_END } } };
	const char *path = temp_path("large.trace");
	struct file_position position = { 0 };
	struct tally tally;

	for (size_t i = 0; i < ARRAY_SIZE(file.chunks); i++)
		chunk_seal(&file.chunks[i], path, &position);
	write_file(path, &file, sizeof(file));
	tally = tally_of(tracer_cursor_open(path, NULL, NULL));
	assert_int_equal(tally.lost_events, 5);
	assert_int_equal(tally.cause, TRACER_LOSS_DAMAGE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(run_time_names_have_a_limit_that_sites_do_not_share),
		TEST(a_long_name_is_cut),
		TEST(late_fields_are_cut),
		TEST(the_events_of_too_many_threads_are_counted),
		TEST(the_events_of_too_many_sites_are_counted),
		TEST(a_chunk_that_claims_too_much_is_damage),
	};

	return RUN_TESTS(tests);
}
