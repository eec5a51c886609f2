// SPDX-License-Identifier: BSD-2-Clause
/* The JSON writer, against known text. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <tracer/common.h>

#include "base/json.h"
#include "lib/test.h"

static const char *finish(struct json *json)
{
	const char *text;

	assert_int_equal(json_finish(json), 0);
	text = format("%.*s", (int)json->out->size - 1, (const char *)json->out->data);
	buffer_release(json->out);
	return text;
}

static const char *quoted(const char *text, size_t size)
{
	struct json json = { .out = &(struct buffer){ 0 } };

	json_strn(&json, NULL, text, size);
	return finish(&json);
}

#define QUOTED(literal) quoted(literal, sizeof(literal) - 1)

static void any_bytes_stay_text(void **state)
{
	assert_string_equal(QUOTED("a\"b\\c\n\0d"), "\"a\\\"b\\\\c\\n\\u0000d\"");
	assert_string_equal(QUOTED("</script>&"), "\"\\u003c/script\\u003e\\u0026\"");
	assert_string_equal(QUOTED("\033\x7f\xc2\x9b\xe2\x80\xa8"),
			    "\"\\u001b\\u007f\\u009b\\u2028\"");
	assert_string_equal(QUOTED("µ日😀"), "\"µ日😀\"");
	/* A stray byte, an overlong form, a surrogate, past U+10FFFF, and cut short. */
	assert_string_equal(QUOTED("\xff"), "\"\\ufffd\"");
	assert_string_equal(QUOTED("\xe0\x80\xaf"), "\"\\ufffd\\ufffd\\ufffd\"");
	assert_string_equal(QUOTED("\xed\xa0\x80"), "\"\\ufffd\\ufffd\\ufffd\"");
	assert_string_equal(QUOTED("\xf4\x90\x80\x80"), "\"\\ufffd\\ufffd\\ufffd\\ufffd\"");
	assert_string_equal(quoted("日", 2), "\"\\ufffd\\ufffd\"");
}

static void numbers_are_exact(void **state)
{
	struct json json = { .out = &(struct buffer){ 0 } };

	json_array_begin(&json, NULL);
	json_u64(&json, NULL, 0);
	json_u64(&json, NULL, 100);
	json_u64(&json, NULL, UINT64_MAX);
	json_i64(&json, NULL, INT64_MIN);
	json_measured(&json, NULL, TRACER_UNKNOWN);
	json_thousandths(&json, NULL, 12005);
	json_id(&json, NULL, 1ULL << 63);
	json_double(&json, NULL, 0.1);
	json_double(&json, NULL, 0.1 + 0.2);
	json_double(&json, NULL, -1e300);
	json_double(&json, NULL, NAN);
	json_hex(&json, NULL, "\0\xfe", 2);
	json_array_end(&json);
	assert_string_equal(finish(&json), "[0,100,18446744073709551615,-9223372036854775808,null,"
					   "12.005,\"9223372036854775808\",0.1,0.30000000000000004,"
					   "-1e+300,null,\"00fe\"]");
}

static const char *nested(uint32_t pretty_depth)
{
	struct json json = { .out = &(struct buffer){ 0 }, .pretty_depth = pretty_depth };

	json_object_begin(&json, NULL);
	json_array_begin(&json, "a\"");
	json_bool(&json, NULL, true);
	json_str(&json, NULL, NULL);
	json_array_end(&json);
	json_object_begin(&json, "b");
	json_object_end(&json);
	json_object_end(&json);
	return finish(&json);
}

static void containers_nest(void **state)
{
	assert_string_equal(nested(0), "{\"a\\\"\":[true,null],\"b\":{}}");
	assert_string_equal(nested(1), "{\n  \"a\\\"\": [true, null],\n  \"b\": {}\n}");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(any_bytes_stay_text),
		TEST(numbers_are_exact),
		TEST(containers_nest),
	};

	return RUN_TESTS(tests);
}
