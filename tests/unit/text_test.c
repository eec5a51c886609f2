// SPDX-License-Identifier: BSD-2-Clause
/* Names made safe for a terminal, and figures for people. */
#include <math.h>
#include <string.h>

#include <tracer/common.h>

#include "base/text.h"
#include "lib/test.h"

#define assert_text(value, expected) assert_string_equal(format("%s", (value).s), expected)

static void nothing_acts_on_the_terminal(void **state)
{
	const char *hostile = "\033[2J\r\n\t\x7f\xff\xc2\x9b\xe2\x80\xae µ";
	const char *safe = "\\x1b[2J\\x0d\\n\\t\\x7f\\xff\\u009b\\u202e µ";
	char endless[4096] = "";

	assert_text(text_safe(hostile), safe);
	assert_text(text_safe(safe), safe);
	memset(endless, '\033', sizeof(endless) - 1);
	assert_contains(format("%s", text_safe(endless).s), "\\x1b…");
}

static const char *fitted(const char *text, size_t columns, int expected_columns)
{
	struct buffer out = { 0 };

	assert_int_equal(text_append_safe(&out, text, strlen(text), columns), expected_columns);
	text = format("%.*s", (int)out.size, out.size ? (const char *)out.data : "");
	buffer_release(&out);
	return text;
}

static void text_is_cut_by_columns(void **state)
{
	assert_string_equal(fitted("parse", 5, 5), "parse");
	assert_string_equal(fitted("parse", 4, 4), "par…");
	assert_string_equal(fitted("parse", 0, 0), "");
	assert_string_equal(fitted("日本語", 6, 6), "日本語");
	assert_string_equal(fitted("日本語", 4, 3), "日…");
	assert_string_equal(fitted("e\xcc\x81", 1, 1), "e\xcc\x81");
	assert_string_equal(fitted("a\033b", 4, 2), "a…");
}

static void durations_have_three_digits(void **state)
{
	assert_text(text_duration(0), "0 ns");
	assert_text(text_duration(999), "999 ns");
	assert_text(text_duration(1000), "1.00 µs");
	assert_text(text_duration(9996), "10.0 µs");
	assert_text(text_duration(999600), "1.00 ms");
	assert_text(text_duration(119 * NS_PER_S), "119 s");
	assert_text(text_duration(200 * NS_PER_S), "3m20s");
	assert_text(text_duration(7500 * NS_PER_S), "2h05m");
	assert_text(text_duration(TRACER_UNKNOWN), "-");
}

static void a_little_never_shows_as_none(void **state)
{
	assert_text(text_count(1234567), "1,234,567");
	assert_text(text_count(UINT64_MAX - 1), "18,446,744,073,709,551,614");
	assert_text(text_amount(0), "0");
	assert_text(text_amount(0.001), "<0.01");
	assert_text(text_amount(12), "12");
	assert_text(text_amount(1234567), "1.23M");
	assert_text(text_amount(NAN), "-");
	assert_text(text_bytes(1536 * KIB), "1.50 MiB");
	assert_text(text_percent(0), "0%");
	assert_text(text_percent(0.001), "<1%");
	assert_text(text_percent(0.999), ">99%");
	assert_text(text_percent(1), "100%");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(nothing_acts_on_the_terminal),
		TEST(text_is_cut_by_columns),
		TEST(durations_have_three_digits),
		TEST(a_little_never_shows_as_none),
	};

	return RUN_TESTS(tests);
}
