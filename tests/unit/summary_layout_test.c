// SPDX-License-Identifier: BSD-2-Clause
/* The text summary and the live view fit any terminal, whatever the names hold. */
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "lib/summarize.h"

static const char *const hostile[] = {
	"\033]0;title\a\033[2J",
	"two\nlines\r",
	"bad\xff\xc3",
	"</script>\"\\",
	"%s%n",
	"日本語の長い名前日本語の長い名前日本語の長い名前日本語の長い名前",
};

static struct summary *crowded_summary(void)
{
	struct script *script = counting_script();
	uint64_t now_ns = 0;

	for (size_t i = 0; i < ARRAY_SIZE(hostile); i++) {
		const char *name = hostile[i];

		now_ns = add_counted_span(script, now_ns, 123456789, name, 3, 1000, 500);
		script_event(script, 1, now_ns, script_site(script, SITE_MARK, name, NULL), NULL,
			     0);
		SCRIPT_VARINTS(script, 1, now_ns, script_site(script, SITE_COUNTER, name, "iv"),
			       VALUE_I64, 1ULL << 62);
		SCRIPT_VARINTS(script, 1, now_ns, script_site(script, SITE_FLOW_BEGIN, name, "uid"),
			       VALUE_U64, i + 1);
		SCRIPT_VARINTS(script, 1, now_ns, script_site(script, SITE_ALLOC_FLUSH, name, NULL),
			       512, alloc_bucket(512), 1);
		script_begin(script, 1, now_ns, name);
		batch_add_lifecycle(script_thread(script, 1), script_sink(script), now_ns,
				    &(struct tracer_lifecycle){ TRACER_THREAD_RENAME, 0 },
				    hostile[0]);
	}
	for (int i = 0; i < 40; i++)
		now_ns = add_span(script, 2, now_ns, 1000, format("filler-%d", i));
	return summarize(script, &(struct summary_opts){ .live = true });
}

/* Measures with the C library, which refuses invalid UTF-8 and control characters. */
static size_t assert_fits(const char *text, size_t columns)
{
	size_t rows = 0;

	for (const char *end; (end = strchr(text, '\n')); text = end + 1, rows++) {
		char *line = strndup(text, (size_t)(end - text));
		wchar_t wide[1024];
		size_t length = mbstowcs(wide, line, ARRAY_SIZE(wide));
		int width = length < ARRAY_SIZE(wide) ? wcswidth(wide, length) : -1;

		free(line);
		if (width < 0 || (size_t)width > columns)
			FAIL("width %d of %zu: %.*s", width, columns, (int)(end - text), text);
	}
	assert_string_equal(text, "");
	return rows;
}

static void the_summary_fits_any_width(void **state)
{
	struct summary *summary = crowded_summary();

	for (size_t columns = 1; columns <= 160; columns++)
		assert_fits(summary_as_text(summary, columns), columns);
	assert_fits(summary_as_text(summary, 0), 1000);
	assert_contains(summary_as_text(summary, 0), hostile[5]);
	assert_contains(summary_as_text(summary, 80), "two\\nlines\\x0d ");
	/* Figures are dropped whole, and never cut. */
	assert_contains(summary_as_text(summary, 40), " 123 ms\n");
	assert_lacks(summary_as_text(summary, 40), "p90");
}

static void the_live_view_fits_any_screen(void **state)
{
	struct summary *summary = crowded_summary();
	struct live_view view = { .sort = LIVE_TOTAL };
	const char *usual = summary_as_screen(summary, &view, 80, 23);

	for (size_t rows = 1; rows <= 100; rows += rows / 8 + 1) {
		for (size_t columns = 1; columns <= 160; columns += 13) {
			const char *screen = summary_as_screen(summary, &view, columns, rows);

			assert_in_range(assert_fits(screen, columns), 1, rows);
			assert_int_equal(live_view_act(&view, summary, LIVE_DOWN), 0);
			assert_int_equal(live_view_act(&view, summary, LIVE_OPEN), 0);
		}
	}
	live_view_release(&view);
	assert_contains(usual, "0 lost");
	assert_contains(usual, "5s p99");
	assert_contains(usual, "IPC");
	assert_contains(usual, " more\n");
}

static void names_come_back_from_json(void **state)
{
	json_t *root = summary_as_json(crowded_summary());

	assert_string_equal(json_text(root, "open_spans/0/name"), hostile[0]);
	assert_string_equal(json_text(root, "open_spans/1/name"), hostile[1]);
	assert_string_equal(json_text(root, "open_spans/2/name"), "bad\ufffd\ufffd");
	assert_string_equal(json_text(root, "open_spans/3/name"), hostile[3]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(the_summary_fits_any_width),
		TEST(the_live_view_fits_any_screen),
		TEST(names_come_back_from_json),
	};

	setlocale(LC_CTYPE, "C.UTF-8");
	return RUN_TESTS(tests);
}
