// SPDX-License-Identifier: BSD-2-Clause
/* The summary that a recording carries comes from a file, so it is checked before it is shown. */
#include <jansson.h>
#include <stdlib.h>

#include "base/json_check.h"
#include "lib/script.h"
#include "lib/test.h"
#include "report/whole_run.h"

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

static void a_spoilt_note_gives_sound_output_or_none(void **state)
{
	struct script *script = script_new(NULL);
	struct buffer note = { 0 }, out = { 0 };
	struct tracer_cursor *cursor;
	struct summary *summary;
	struct whole_run run;

	script_begin(script, 1, 10, "request");
	script_end(script, 1, 20, "request");
	cursor = script_cursor(script, NULL);
	summary = summary_new(cursor, NULL);
	while (!tracer_cursor_done(cursor))
		tracer_cursor_poll(cursor, summary, 0);
	assert_int_equal(summary_update(summary), 0);
	assert_int_equal(whole_run_store(summary, &note), 0);
	assert_true(whole_run_load(&run, note.data, note.size));
	assert_false(whole_run_load(&run, NULL, 0));

	for (size_t at = 0; at < note.size; at++) {
		uint8_t original = note.data[at];

		assert_false(whole_run_load(&run, note.data, at));
		note.data[at] = at % 2 ? '\033' : '7';
		if (whole_run_load(&run, note.data, note.size)) {
			out.size = 0;
			assert_int_equal(whole_run_json(&run, summary, &out), 0);
			assert_true(jansson_reads((char *)out.data, out.size));
			assert_int_equal(whole_run_text(&run, summary, at % 4 < 2 ? 0 : 40, &out),
					 0);
			assert_null(memchr(out.data, '\033', out.size));
		}
		note.data[at] = original;
	}
	buffer_release(&note);
	buffer_release(&out);
	summary_free(summary);
	tracer_cursor_free(cursor);
	script_free(script);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(json_is_judged_as_jansson_judges_it),
		TEST(a_spoilt_note_gives_sound_output_or_none),
	};

	return RUN_TESTS(tests);
}
