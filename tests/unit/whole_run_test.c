// SPDX-License-Identifier: BSD-2-Clause
/* The summary that a recording carries reads back as it was, and is checked on the way. */
#include <jansson.h>
#include <stdlib.h>

#include "base/json_check.h"
#include "lib/summarize.h"
#include "report/report.h"
#include "stats/stored.h"

/*
 * By version 0.1, in a guest. Never make it again:
 *
 *	tracer -o FILE --trigger stall=5ms --group-by path -- \
 *		sh -c "macros; printf 'fast 200\nslow 20\nfast 5000\nhang\n' | stalls"
 */
#define RELEASED "tests/fixtures/format-1-excerpts.trace"

static bool jansson_reads(const char *text, size_t size)
{
	json_error_t error;
	json_t *value = json_loadb(text, size, JSON_DECODE_ANY | JSON_ALLOW_NUL, &error);
	bool valid = value || json_error_code(&error) == json_error_numeric_overflow;

	json_decref(value);
	return valid;
}

static void json_is_judged_as_jansson_judges_it(void **state)
{
	static const char document[] =
		"{\"a\": [1, -0.5e+3, true, false, null, {}, []],\n \"\\\"µ\\n\": {\"b\": 10}}\n";
	static const char alphabet[] = "{}[]\",:\\ 0-.e1tn\x01\xff";
	size_t size = sizeof(document) - 1;
	char copy[sizeof(document)];

	assert_true(json_is_plain(document, size));
	for (size_t at = 0; at < size; at++) {
		assert_int_equal(json_is_plain(document, at), jansson_reads(document, at));
		for (const char *letter = alphabet; *letter; letter++) {
			memcpy(copy, document, sizeof(copy));
			copy[at] = *letter;
			if (json_is_plain(copy, size) != jansson_reads(copy, size))
				FAIL("they differ on %s", copy);
		}
	}
	assert_false(json_is_plain("\"\xc2\x9b\"", 4));
	assert_false(json_is_plain(memset(test_defer(free, malloc(MIB)), '[', MIB), MIB));
}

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

static void strings_are_unescaped(void **state)
{
	static const char text[] = "{\"a\": 1, \"ab\": \"\\\"\\n\\u001b\\u009b\\ufffdµ\"}";
	struct buffer out = { 0 };

	assert_int_equal(json_unquote(json_member(bytes_of(text, strlen(text)), "ab"), &out), 0);
	assert_string_equal(format("%.*s", (int)out.size, out.data),
			    "\"\n\033\xc2\x9b\xef\xbf\xbdµ");
	buffer_release(&out);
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

			assert_int_equal(report_json(summary, &out), 0);
			assert_true(json_is_plain(out.data, out.size));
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
		TEST(json_is_judged_as_jansson_judges_it),
		TEST(every_figure_reads_back),
		TEST(the_json_that_was_released_gives_the_same_report),
		TEST(strings_are_unescaped),
		TEST(a_spoilt_note_gives_sound_output_or_none),
	};

	return RUN_TESTS(tests);
}
