// SPDX-License-Identifier: BSD-2-Clause
/* Profiles as people save them: each reads as the clean one does, or its fault is named. */
#include <stdio.h>
#include <string.h>

#include "lib/test.h"
#include "rules/profile.h"
#include "rules/rules.h"

#define CLEAN "about C# and #1|span serve,a:start,a:done|arg sql,a:start|top serve"

/* The profile's rules in a line, or the error. */
static const char *read_bytes(const char *bytes, size_t size)
{
	const char *path = temp_path("profile"), *text;
	TRACER_OPTS(tracer_attach_opts, opts, .profiles = (const char *const[]){ path, NULL });
	struct tracer_error error = { 0 };
	struct rules rules = { 0 };
	FILE *file = fopen(path, "we");

	assert_non_null(file);
	assert_int_equal(fwrite(bytes, 1, size, file), size);
	assert_int_equal(fclose(file), 0);
	if (rules_read(&rules, &opts, &error)) {
		rules_release(&rules);
		return format("%s; %s", strstr(error.cause, path) + strlen(path), error.remedy);
	}
	text = format("about %s", rules.profiles[0].about);
	rules_for_each(&rules, rule) {
		text = format("%s|%s %s", text, rule_keyword(rule->kind), rule->name);
		for (uint32_t i = 0; i < rule->nr_probes; i++)
			text = format("%s,%s", text, rule->probes[i]);
	}
	rules_release(&rules);
	return text;
}

static const char *read_string(const char *text)
{
	return read_bytes(text, strlen(text));
}

static void the_way_it_is_saved_makes_no_difference(void **state)
{
	/* Before the file, after a keyword, between lines, and after the last. */
	static const char *const forms[][4] = {
		{ "", " ", "\n", "\n" },
		{ "", " ", "\n", "" },
		{ "", " ", "\r\n", "\r\n" },
		{ "", " ", "\r", "\r" },
		{ "\xef\xbb\xbf", " ", "\r\n", "" },
		{ "\xef\xbb\xbf# mine\n", " ", "\n\xef\xbb\xbf", "\n" },
		{ "\n \t", "\t\t", " \t\n\n  ", "\n\n" },
		{ "", "\xc2\xa0", "\xc2\xa0\n", "" },
		{ "#1\n", " ", " # a=b, c\n", "\t#why" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		const char *gap = forms[i][1], *end = forms[i][2];

		assert_string_equal(read_string(format("%sabout%sC# and #1%s"
						       "span%sserve=a:start,%sa:done%s"
						       "arg%sa:start:sql=str(arg0,%sarg1)%s"
						       "top%sserve%s",
						       forms[i][0], gap, end, gap, gap, end, gap,
						       gap, end, gap, forms[i][3])),
				    CLEAN);
	}
	assert_string_equal(read_string("top two\xc2\xa0words"), "about |top two words");
}

static void a_fault_is_named_with_its_line(void **state)
{
	static const char utf16[] = "\xff\xfet\0o\0p\0 \0a\0";

	assert_string_equal(read_bytes(utf16, sizeof(utf16) - 1),
			    " has NUL bytes, as UTF-16 does; save it as UTF-8 text");
	assert_string_equal(read_string("# one\r\n\r--span a=b,c"),
			    ", line 3: '--span' is not a keyword; did you mean 'span'?");
	assert_string_equal(read_string("\nTop\n"),
			    ", line 2: 'Top' is not a keyword; did you mean 'top'?");
	assert_string_equal(read_string("\ntop # serve\n"),
			    ", line 2: top '' is not understood; write the name of a span");
	assert_string_equal(read_string("\xef\xbb\xbf\r\n"), " is empty; ");
	assert_non_null(
		strstr(read_string("expect a:b=1,13"), "numbers of arguments from 0 to 12"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(the_way_it_is_saved_makes_no_difference),
		TEST(a_fault_is_named_with_its_line),
	};

	return RUN_TESTS(tests);
}
