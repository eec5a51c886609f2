// SPDX-License-Identifier: BSD-2-Clause
/* The summary that a recording carries reads back as it was, and is checked on the way. */
#include <jansson.h>
#include <stdlib.h>

#include "lib/summarize.h"
#include "report/summary.h"
#include "stats/stored/restore.h"
#include "stats/stored/stored.h"

/*
 * By version 0.1, in a guest. Never make it again:
 *
 *	tracer -o FILE --trigger stall=5ms --group-by path -- \
 *		sh -c "macros; printf 'fast 200\nslow 20\nfast 5000\nhang\n' | stalls"
 */
#define RELEASED "tests/fixtures/format-1-excerpts.trace"

static void free_summary(void *summary)
{
	summary_free(summary);
}

static struct bytes keep_note(const void *data, size_t size)
{
	return bytes_of(memcpy(test_defer(free, malloc(size)), data, size), size);
}

static struct bytes released_note(void)
{
	struct tracer_cursor *cursor = tracer_cursor_open(RELEASED, NULL, NULL);
	size_t size;
	const void *data = tracer_cursor_note(cursor, &size);
	struct bytes note = keep_note(data, size);

	tracer_cursor_free(cursor);
	return note;
}

static struct bytes note_of(const struct summary *summary)
{
	struct buffer buffer = { 0 };
	struct bytes note;

	assert_int_equal(summary_store(summary, &buffer), 0);
	note = keep_note(buffer.data, buffer.size);
	buffer_release(&buffer);
	return note;
}

static struct summary *load(struct bytes note)
{
	struct summary *summary = summary_load(note.pos, bytes_left(&note));

	assert_non_null(summary);
	return test_defer(free_summary, summary);
}

static void free_cursor(void *cursor)
{
	tracer_cursor_free(cursor);
}

/* It has every kind of event. */
static struct summary *summary_of_fixture(const struct summary_opts *opts)
{
	struct tracer_cursor *cursor = test_defer(
		free_cursor, tracer_cursor_open("tests/fixtures/format-1.trace", NULL, NULL));
	struct summary *summary = test_defer(free_summary, summary_new(cursor, opts));

	drain_cursor(cursor, summary);
	assert_int_equal(summary_update(summary), 0);
	return summary;
}

static void assert_reads_back(const struct summary *summary)
{
	assert_true(json_equal(summary_as_json(summary), summary_as_json(load(note_of(summary)))));
}

static void every_figure_reads_back(void **state)
{
	struct script *script = counting_script();
	uint64_t now_ns = add_counted_span(script, 0, 1ULL << 40, "counted", 3, 700, 900);

	assert_reads_back(summary_of_fixture(&(struct summary_opts){ .group_by = "path" }));
	assert_reads_back(summary_of_fixture(&(struct summary_opts){ .group_by = "rows" }));
	for (uint64_t i = 0; i < 100000; i++)
		now_ns = add_span(script, 1, now_ns, i % 5 ? 100 : i * i, "request");
	batch_add_loss(script_thread(script, 1), script_sink(script), now_ns,
		       &(struct tracer_loss){ TRACER_LOSS_OVERFLOW, 12, 3 }, NULL);
	script_begin(script, 1, now_ns, "open");
	assert_reads_back(summarize(script, NULL));
}

/* Whether @actual has all that @expected has. Keys are only ever added. */
static bool json_covers(json_t *actual, json_t *expected)
{
	const char *key;
	json_t *value;
	size_t i;

	if (!json_is_object(expected) && !json_is_array(expected))
		return json_equal(actual, expected);
	json_object_foreach(expected, key, value) if (!json_covers(json_object_get(actual, key),
								   value)) FAIL("%s differs", key);
	json_array_foreach(expected, i, value)
		if (!json_covers(json_array_get(actual, i), value))
			return false;
	return json_array_size(actual) == json_array_size(expected);
}

static void the_json_that_was_released_gives_the_same_report(void **state)
{
	struct bytes note = released_note(), in = note, json;
	json_t *report = summary_as_json(load(note));

	blob_get(&in);
	json = blob_get(&in);
	assert_int_equal(json_int(report, "spans/request/count"), 5201);
	assert_true(
		json_covers(report, json_parse(format("%.*s", (int)bytes_left(&json), json.pos))));
}

static struct summary *load_json(const char *members)
{
	const char *json = format("{\"version\": 1, \"target\": \"t\", %s}", members);
	uint8_t note[512], *end = blob_put(note, NOTE_TAG_JSON, strlen(NOTE_TAG_JSON));

	end = blob_put(end, json, strlen(json));
	return test_defer(free_summary, summary_load(note, (size_t)(end - note)));
}

static void released_json_may_hold_any_text_and_any_integer(void **state)
{
	struct summary *summary = load_json("\"group_by\": \"\\\"\\n\\u001b\\ufffdµ\", "
					    "\"events\": 9007199254740993");

	assert_string_equal(summary->grouping.field, "\"\n\033\xef\xbf\xbdµ");
	assert_int_equal(summary->info->events, (1ULL << 53) + 1);
	summary = load_json("\"events\": 9223372036854775808, \"pauses\": 3");
	assert_int_equal(summary->info->events, 1ULL << 63);
	assert_int_equal(summary->pauses, 3);
	assert_null(load_json("\"events\": 1,"));
}

static void spoil(struct bytes note, size_t step)
{
	uint8_t *data = (uint8_t *)note.pos;

	for (size_t at = 0; at < bytes_left(&note); at += step) {
		uint8_t original = data[at];
		struct summary *summary;

		data[at] = at % 2 ? '\033' : '7';
		summary = summary_load(data, bytes_left(&note));
		if (summary) {
			struct buffer out = { 0 };
			json_t *json;

			assert_int_equal(report_json(summary, &out), 0);
			json = json_loadb((const char *)out.data, out.size,
					  JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
			assert_non_null(json);
			json_decref(json);
			assert_null(memchr(out.data, '\033', out.size));
			buffer_release(&out);
			assert_null(strchr(summary_as_text(summary, at % 4 < 2 ? 0 : 40), '\033'));
		}
		summary_free(summary);
		data[at] = original;
	}
}

static void a_spoilt_note_gives_sound_output_or_none(void **state)
{
	struct bytes note =
		note_of(summary_of_fixture(&(struct summary_opts){ .group_by = "path" }));

	assert_null(summary_load(NULL, 0));
	for (size_t size = 0; size < bytes_left(&note); size++)
		assert_null(summary_load(note.pos, size));
	spoil(note, 1);
	spoil(released_note(), 31);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(every_figure_reads_back),
		TEST(the_json_that_was_released_gives_the_same_report),
		TEST(released_json_may_hold_any_text_and_any_integer),
		TEST(a_spoilt_note_gives_sound_output_or_none),
	};

	return RUN_TESTS(tests);
}
