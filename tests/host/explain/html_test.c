// SPDX-License-Identifier: BSD-2-Clause
/* The HTML report as a browser sees it. inspect.js runs in the page, and says what it finds. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/scene.h"

/* Each would add an element or an attribute, or end the one it is in, if it were not escaped. */
#define MARKUP "</script></title></pre><img src=x onerror=\"document.title='hacked'\">&amp;"
#define ATTRIBUTE "\" onclick=\"hacked\" x='"
#define BYTES "a\x1b[31m\xff\n"
#define BYTES_SHOWN "a\\x1b[31m\\xff\\n"

/* 1,000 requests of 100 µs, of which 10 wait 5 ms more for a lock. */
static const char *record(void)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *server = actor_new(scene, 10, "<b>server"),
		     *other = actor_new(scene, 11, "<i>\"");
	const char *file = temp_path("trace");

	server->stack = "operator<<\n<img src=x>";
	for (int i = 0; i < 1000; i++) {
		enter(at(server, (i + 1) * 10000.0), MARKUP);
		work(server, BYTES, 75);
		enter(server, ATTRIBUTE);
		run(server, 25);
		if (i % 100 == 50) {
			annotate_text(server, "<u>", "<script>document.title='hacked'</script>");
			work(at(other, server->now), "compact", 5000);
			block(server, TRACER_WAIT_FUTEX, 5000, other, 0);
		}
		leave(server);
		leave(server);
	}
	script_save(scene->script, file);
	return file;
}

static char *report_with(const char *file, const char *option)
{
	struct process *cli =
		cli_run(ARGV("report", file, "--html", temp_path("report.html"), option));

	assert_exits(cli, 0);
	assert_string_equal(process_out(cli), "");
	return read_file(temp_path("report.html"), NULL);
}

static char *report(const char *file)
{
	return report_with(file, NULL);
}

static json_t *inspect(const char *page, const char *flag)
{
	const char *browser = getenv("CHROMIUM") ?: "chromium", *path = temp_path("inspected.html");
	const char *both = format("%s<script>%s</script>", page,
				  read_file("tests/host/explain/inspect.js", NULL));
	struct process *chromium;
	const char *found;

	if (process_wait(process_start(ARGV("sh", "-c", "command -v \"$0\"", browser))))
		skip_because("%s is not installed", browser);
	write_file(path, both, strlen(both));
	chromium = process_run(ARGV(
		"env", format("HOME=%s", temp_path("")), browser, "--headless", "--disable-gpu",
		"--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--window-size=1280,900",
		format("--user-data-dir=%s", temp_path("profile")), flag, "--dump-dom",
		format("file://%s", path), geteuid() ? NULL : "--no-sandbox"));
	assert_exits(chromium, 0);
	found = strstr(process_out(chromium), "<output>");
	if (!found)
		FAIL("the page did not run: %s", process_err(chromium));
	found += strlen("<output>");
	return json_parse(format("%.*s", (int)strcspn(found, "<"), found));
}

static void assert_near(json_t *json, const char *path, double expected)
{
	if (fabs(json_num(json, path) - expected) > 0.01)
		FAIL("%s is %g, not %g", path, json_num(json, path), expected);
}

static void the_page_shows_the_trace_and_names_stay_text(void **state)
{
	json_t *page = inspect(report(record()), "--blink-settings=preferredColorScheme=1");

	assert_string_equal(json_text(page, "title"), "trace: tracer report");
	assert_string_equal(json_text(page, "foreign"), "");
	assert_int_equal(json_int(page, "scripts"), 2);
	assert_int_equal(json_int(page, "fetched"), 0);
	assert_true(json_is_false(json_at(page, "overflows")));
	assert_true(json_num(page, "lightness") > 0.8);

	assert_string_equal(json_text(page, "rows/0/0"), MARKUP);
	assert_string_equal(json_text(page, "rows/0/1"), "1,000");
	assert_string_equal(json_text(page, "rows/0/6"), "5.10 ms");
	assert_string_equal(json_text(page, "byName/0"), ATTRIBUTE);
	assert_string_equal(json_text(page, "byName/2"), BYTES_SHOWN);
	assert_near(page, "breakdown/on_cpu", 2.0 / 3);
	assert_near(page, "breakdown/futex", 1.0 / 3);
	assert_int_equal(json_int(page, "histogramBars"), 2);

	assert_contains(json_text(page, "cause"), "behind \"<i>\"\" (tid 11) in compact");
	assert_contains(json_text(page, "cause"), "stack: operator<< < <img src=x>");
	assert_contains(json_text(page, "cause"), "<script>document.title='hacked'</script>");
	assert_near(page, "worst/compact", 5000.0 / 5100);
	assert_near(page, "worst/futex", 5000.0 / 5100);
	assert_near(page, format("typical/%s", BYTES_SHOWN), 0.75);
	assert_null(json_find(page, "typical/compact"));
	assert_true(json_is_true(json_at(page, "sideBySide")));

	assert_near(page, "flame/compact", 0.25);
	assert_near(page, format("flame/%s", BYTES_SHOWN), 0.375);
	assert_near(page, "zoomed/compact", 1);
	assert_null(json_find(page, format("zoomed/%s", BYTES_SHOWN)));
}

static void spin(struct actor *actor, int samples, const char *user, const char *kernel)
{
	while (samples--) {
		run(actor, SCENE_SAMPLE_PERIOD);
		sample(actor, user, kernel);
	}
}

/* 1,000 requests of 2 samples, of which 10 sort for 50 more. */
static void the_flame_graphs_show_the_samples_and_can_be_walked(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *server = actor_new(scene, 10, "server");
	json_t *page;

	for (int i = 0; i < 1000; i++) {
		enter(at(server, (i + 1) * 100000.0), "request");
		spin(server, 2, "parse\nmain", NULL);
		spin(server, i % 100 == 50 ? 40 : 0, MARKUP "\nmerge_sort\nsort\nmain", NULL);
		spin(server, i % 100 == 50 ? 10 : 0, "sort\nmain", "do_fault");
		leave(server);
	}
	script_save(scene->script, temp_path("trace"));
	page = inspect(report(temp_path("trace")), "--window-size=500,900");
	assert_string_equal(json_text(page, "title"), "trace: tracer report");
	assert_string_equal(json_text(page, "foreign"), "");
	assert_true(json_is_false(json_at(page, "overflows")));
	assert_near(page, "samples/parse", 0.8);
	assert_near(page, "samples/do_fault", 0.04);
	assert_non_null(json_object_get(json_at(page, "samples"), MARKUP));

	assert_string_equal(json_text(page, "walk"), "request main parse sort parse main");
	assert_near(page, "inSort/frames/main", 1);
	assert_near(page, "inSort/frames/do_fault", 0.2);
	assert_null(json_find(page, "inSort/frames/parse"));
	assert_string_equal(json_text(page, "inSort/chosen"),
			    "sort (script): 20%, 500 samples, about 500 ms");
	assert_string_equal(json_text(page, "afterEscape"), "all");
	assert_true(json_is_true(json_at(page, "searching")));
	assert_string_equal(json_text(page, "matches"), "sort,merge_sort: 20% of all");

	assert_near(page, "tail/sort", 50.0 / 52);
	assert_string_equal(json_text(page, "extra"), "all main sort merge_sort do_fault " MARKUP);
	assert_contains(json_text(page, "tailChosen"),
			"about 50.0 ms in a slow one (500 samples), in none");
}

/* But for the worst instances, which are a table, and the shares, which stand apart. */
static void assert_has_explanation(json_t *page, const char *file)
{
	char *rest = (char *)format("%s", process_out(cli_run(ARGV("explain", file)))), *line;
	size_t compared = 0;
	bool table = false;

	while ((line = strsep(&rest, "\n"))) {
		table = *line && (table || strstr(line, "worst instances"));
		line += strspn(line, " <>0123456789%");
		if (table || !*line)
			continue;
		assert_contains(json_text(page, "text"),
				format("%.*s", (int)strlen(line) - 1, line));
		compared++;
	}
	assert_true(compared >= 6);
}

/* Of 10 s of requests, those after the sixth sleep. One that begins at the eighth never ends. */
static void the_page_says_what_explain_does_and_draws_when_it_happened(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *server = actor_new(scene, 10, "server"), *hung = actor_new(scene, 11, "hung");
	const char *file = temp_path("trace");
	json_t *page;

	server->stack = "nanosleep\nbackoff\nmain";
	for (int i = 0; i < 1000; i++) {
		enter(at(server, (i + 1) * 10000.0), "request");
		annotate_text(server, "op", i % 4 ? MARKUP : "0");
		run(server, 100);
		if (i >= 600)
			block(server, TRACER_WAIT_SLEEP, 2000, NULL, 0);
		leave(server);
	}
	enter(at(hung, 8e6), "request");
	annotate_text(hung, "op", ATTRIBUTE);
	block_forever(hung, TRACER_WAIT_FUTEX);
	script_save(scene->script, file);

	page = inspect(report_with(file, "--group-by=op"), "--window-size=1280,900");
	assert_string_equal(json_text(page, "foreign"), "");
	assert_has_explanation(page, file);
	assert_near(page, "course/period", 0.6);
	assert_near(page, "course/stuck", 0.8);
	assert_string_equal(json_text(page, "rows/0/0"), "request 1 still open");
	assert_string_equal(json_text(page, "rows/1/0"), MARKUP);
	assert_string_equal(json_text(page, "rows/1/1"), "750");
	assert_string_equal(json_text(page, "byName/0"), "request 1 still open");
}

static void a_program_with_no_spans_has_its_threads_and_stacks(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *worker = actor_new(scene, 10, "<u>worker");
	json_t *page;

	worker->stack = "lock\nmain";
	spin(worker, 30, MARKUP "\nmain", NULL);
	block(worker, TRACER_WAIT_FUTEX, 60 * SCENE_SAMPLE_PERIOD, NULL, 0);
	spin(worker, 10, "parse\nmain", NULL);
	script_save(scene->script, temp_path("trace"));
	page = inspect(report(temp_path("trace")), "--window-size=500,900");
	assert_string_equal(json_text(page, "foreign"), "");
	assert_true(json_is_false(json_at(page, "overflows")));
	assert_contains(json_text(page, "threads/0"), "<u>worker");
	assert_near(page, "threadStates/futex", 0.6);
	assert_contains(json_text(page, "stacks/0"), "75%" MARKUP " < main");
	assert_contains(json_text(page, "stacks/2"), "lock < main60.0 ms in 1 block, waiting on a");
	assert_contains(json_text(page, "text"), "--func");
}

static void a_poll_for_a_lock_is_drawn_as_a_lock(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *server = actor_new(scene, 10, "server");
	const char *page;

	for (int i = 0; i < 1000; i++) {
		enter(at(server, (i + 1) * 10000.0), "query");
		run(server, 100);
		if (i % 100 == 50) {
			enter(server, "lock-wait");
			block(server, TRACER_WAIT_IO, 5000, NULL, 0);
			leave(server);
		}
		leave(server);
	}
	script_save(scene->script, temp_path("trace"));
	page = report(temp_path("trace"));
	page = format("%.*s", (int)(strstr(page, "id=\"spans\"") - page), page);
	assert_contains(page, "<i class=\"futex\" style=\"left");
	assert_lacks(page, "class=\"io\"");
}

static void an_empty_trace_has_a_page_and_it_can_be_dark(void **state)
{
	json_t *page;

	script_save(scene_new(TRACER_ORIGIN_SELF)->script, temp_path("empty"));
	page = inspect(report(temp_path("empty")), "--blink-settings=preferredColorScheme=0");
	assert_true(json_num(page, "lightness") < 0.2);
	assert_contains(json_text(page, "text"), "no complete span");
}

static void mistakes_are_refused_and_harm_nothing(void **state)
{
	const char *file = record(), *page = temp_path("page.html");
	size_t before, after;
	struct process *cli;

	read_file(file, &before);
	assert_int_not_equal(process_wait(cli_start(ARGV("report", file, "--html", file))), 0);
	read_file(file, &after);
	assert_int_equal(after, before);
	assert_exits(cli_start(ARGV("report", file, "--json", "--html", page)), 2);
	assert_exits(cli_start(ARGV("report", temp_path("missing"), "--html", page)), 1);
	assert_int_not_equal(access(page, F_OK), 0);
	assert_exits(cli_start(ARGV("report", file, "--html", "/dev/full")), 1);

	cli = cli_run(ARGV("explain", file, "compcat"));
	assert_exits(cli, 1);
	assert_contains(process_err(cli), "did you mean \"compact\"?");
	cli = cli_run(ARGV("explain", file, "--name", "compcat"));
	assert_contains(process_err(cli), "did you mean \"compact\"?");
	cli = cli_run(ARGV("explain", file, BYTES));
	assert_contains(process_out(cli), BYTES_SHOWN ": p99");
	assert_lacks(process_out(cli), "\x1b");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(the_page_shows_the_trace_and_names_stay_text),
		TEST(the_flame_graphs_show_the_samples_and_can_be_walked),
		TEST(the_page_says_what_explain_does_and_draws_when_it_happened),
		TEST(a_program_with_no_spans_has_its_threads_and_stacks),
		TEST(a_poll_for_a_lock_is_drawn_as_a_lock),
		TEST(an_empty_trace_has_a_page_and_it_can_be_dark),
		TEST(mistakes_are_refused_and_harm_nothing),
	};

	return RUN_TESTS(tests);
}
