// SPDX-License-Identifier: BSD-2-Clause
/* The live table: its last seconds, its keys, and what an opened row says. */
#include <stdlib.h>
#include <string.h>

#include "cli/live/keys.h"
#include "lib/scene.h"
#include "lib/summarize.h"
#include "stats/recent.h"

#define SECOND 1e6
#define UP "\033[A"
#define DOWN "\033[B"
#define RIGHT "\033[C"
#define LEFT "\033[D"
#define PAGE_DOWN "\033[6~"
#define TAKE (ASYNC_BEGIN | ASYNC_READY | ASYNC_RUN)

struct terminal {
	struct summary *summary;
	struct live_view view;
	size_t rows;
	const char *text; /* with each run of spaces as one */
};

static const char *draw(struct terminal *terminal)
{
	char *text =
		(char *)summary_as_screen(terminal->summary, &terminal->view, 160, terminal->rows);
	char *to = text;

	for (const char *from = text; *from; from++)
		if (*from != ' ' || from[1] != ' ')
			*to++ = *from;
	*to = '\0';
	return terminal->text = text;
}

static struct terminal *show(struct scene *scene, const char *group_by, size_t rows)
{
	TRACER_OPTS(tracer_cursor_opts, opts, .unordered = true);
	struct tracer_cursor *cursor = test_defer((void (*)(void *))tracer_cursor_free,
						  script_cursor(scene->script, &opts));
	struct terminal *terminal = test_defer(free, calloc(1, sizeof(*terminal)));

	terminal->summary = test_defer(
		(void (*)(void *))summary_free,
		summary_new(cursor, &(struct summary_opts){ .group_by = group_by, .live = true }));
	terminal->view.sort = LIVE_TOTAL;
	terminal->rows = rows;
	test_defer((void (*)(void *))live_view_release, &terminal->view);
	drain_cursor(cursor, NULL);
	assert_int_equal(summary_update(terminal->summary), 0);
	draw(terminal);
	return terminal;
}

static const char *type(struct terminal *terminal, const char *keys)
{
	while (*keys) {
		struct key key = key_take(&keys);

		assert_int_equal(key.kind, KEY_ACTION);
		assert_int_equal(live_view_act(&terminal->view, terminal->summary, key.action), 0);
	}
	return draw(terminal);
}

/* The first word of the line that is highlighted. */
static const char *chosen(const struct terminal *terminal)
{
	const char *line = terminal->text;

	assert_in_range(terminal->view.chosen_line, 1, terminal->rows);
	for (size_t i = 1; i < terminal->view.chosen_line; i++)
		line = strchr(line, '\n') + 1;
	line += *line == ' ';
	return format("%.*s", (int)strcspn(line, " "), line);
}

static void the_last_seconds_stand_beside_the_whole_run(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *main = actor_new(scene, 10, "main");
	struct terminal *terminal;

	work(main, "boot", 50);
	for (int i = 1; i < 200; i++)
		work(at(main, i * SECOND / 10), "req", i == 7 ? 9000 : i < 150 ? 100 : 400);
	terminal = show(scene, NULL, 24);
	assert_contains(terminal->text, "span count per s 5s p50 5s p99 5s max p50 p99 max");
	assert_contains(terminal->text, "req 199 10.2 399 µs 400 µs 400 µs 100 µs 399 µs 9.00 ms");
	assert_contains(terminal->text, "boot 1 0 - - - 50.0 µs");
	assert_contains(type(terminal, "\n"),
			"last 5 s, and when they began:\n 01:46:55.000 400 µs");
	assert_contains(type(terminal, "G"),
			"whole run, and when they began:\n 01:46:40.700 9.00 ms");
	assert_contains(type(terminal, "\033" DOWN "\n"), "None has ended in the last 5 s.");
}

/* Threads are delivered one after the other, so the second one's instances all come late. */
static void an_instance_counts_in_the_second_in_which_it_ended(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *one = actor_new(scene, 10, "one"), *two = actor_new(scene, 11, "two");
	struct histogram last = { 0 };
	struct summary *summary;

	for (int i = 0; i < 9000; i++) {
		work(at(one, i * SECOND / 1000), "req", i < 4000 ? 1 : 20);
		work(at(two, i * SECOND / 1000), "req", i < 4000 ? 2 : 10);
	}
	summary = show(scene, NULL, 24)->summary;
	assert_int_equal(recent_durations(summary->spans[0]->figures.last, &last), 0);
	assert_int_equal(last.count, 10000);
	assert_in_range(histogram_value_at(&last, 1), 9900, 10100);
	assert_in_range(histogram_value_at(&last, 5000), 9900, 10100);
	assert_in_range(histogram_value_at(&last, 5001), 19800, 20000);
	histogram_release(&last);
}

static void it_sorts_and_scrolls(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *main = actor_new(scene, 10, "main");
	struct terminal *terminal;

	for (int i = 10; i < 50; i++)
		work(main, format("s%d", i), i * 10);
	for (int i = 0; i < 3; i++)
		work(main, "s20", 1);
	terminal = show(scene, NULL, 14);
	assert_string_equal(chosen(terminal), "s49");
	assert_contains(terminal->text, "Rows 1-10 of 40.");
	assert_contains(type(terminal, PAGE_DOWN DOWN DOWN UP), "Rows 3-12 of 40.");
	assert_string_equal(chosen(terminal), "s38");
	assert_lacks(type(terminal, "G" DOWN), "s49");
	assert_string_equal(chosen(terminal), "s10");
	assert_contains(type(terminal, "r"), "▲ total");
	assert_string_equal(chosen(terminal), "s10");
	assert_contains(type(terminal, "<<<<<<<<"), "▼ count");
	assert_string_equal(chosen(terminal), "s20");
	assert_contains(type(terminal, LEFT LEFT RIGHT DOWN), "▲ span");
	assert_string_equal(chosen(terminal), "s11");
}

static void an_opened_group_shows_its_own_slowest_and_their_causes(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *main = actor_new(scene, 10, "main"), *other = actor_new(scene, 11, "flusher");
	struct terminal *terminal;

	for (int i = 0; i < 100; i++) {
		enter(main, "req");
		annotate_text(main, "op", i % 2 ? "get" : "put");
		annotate(main, "n", i);
		run(main, 10);
		if (i == 40)
			block(main, TRACER_WAIT_FUTEX, 8000, other, 0);
		if (i == 41)
			work(main, "decode", 3000);
		leave(main);
	}
	terminal = show(scene, "op", 60);
	type(terminal, DOWN);
	assert_string_equal(chosen(terminal), "put");
	assert_contains(type(terminal, "\n"), "op=\"put\" n=40\n 8.00 ms ");
	assert_contains(terminal->text, "until woken by");
	assert_contains(terminal->text, "flusher");
	assert_lacks(terminal->text, "get");
	assert_contains(type(terminal, "\033" DOWN "\n"),
			"op=\"get\" n=41\n 3.01 ms on CPU\n 3.00 ms in one decode\n");
	assert_lacks(terminal->text, "flusher");
}

static void a_poll_in_a_lock_wait_is_not_called_io(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *main = actor_new(scene, 10, "main"), *other = actor_new(scene, 11, "holder");

	enter(main, "query");
	block(main, TRACER_WAIT_IO, 1000, NULL, 0);
	enter(main, "lock-wait");
	block(main, TRACER_WAIT_IO, 2000, NULL, 0);
	block(main, TRACER_WAIT_IO, 5000, other, 0);
	leave(main);
	leave(main);
	assert_contains(type(show(scene, NULL, 60), "\n"),
			" 7.00 ms waiting for a lock; 1.00 ms waiting for I/O\n"
			" 5.00 ms at a stretch waiting for a lock, until woken by \"holder\"");
}

static void a_request_that_was_ready_names_the_one_that_ran(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *loop = actor_new(scene, 10, "loop");

	async_steps(at(loop, 100), "req", 1, TAKE, 0, "op=KEYS");
	async_steps(at(loop, 5100), "req", 1, ASYNC_END, 0, NULL);
	async_steps(loop, "req", 2, TAKE, 4000, "op=GET");
	async_steps(at(loop, 5110), "req", 2, ASYNC_END, 0, NULL);
	assert_contains(type(show(scene, NULL, 60), "\n"),
			"ready for at least 3.99 ms while its thread ran req op=\"KEYS\"");
}

static void ordinary_runs_do_not_push_out_the_long_one(void **state)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *loop = actor_new(scene, 10, "loop");

	async_steps(at(loop, 100), "req", 1, TAKE, 0, "op=KEYS");
	async_steps(at(loop, 5100), "req", 1, ASYNC_END, 0, NULL);
	for (uint64_t id = 2; id < 200; id++) {
		async_steps(loop, "req", id, TAKE, loop->now - 100, "op=GET");
		async_steps(at(loop, loop->now + 100), "req", id, ASYNC_END, 0, NULL);
	}
	assert_contains(type(show(scene, NULL, 60), "\n"), "its thread ran req op=\"KEYS\"");
}

static void an_unknown_sequence_is_no_key_of_its_own(void **state)
{
	const char *typed = "\033[1;5qq\033[";

	assert_int_equal(key_take(&typed).kind, KEY_UNKNOWN);
	assert_int_equal(key_take(&typed).kind, KEY_QUIT);
	assert_int_equal(key_take(&typed).kind, KEY_UNKNOWN);
	assert_string_equal(typed, "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(the_last_seconds_stand_beside_the_whole_run),
		TEST(an_instance_counts_in_the_second_in_which_it_ended),
		TEST(it_sorts_and_scrolls),
		TEST(an_opened_group_shows_its_own_slowest_and_their_causes),
		TEST(a_poll_in_a_lock_wait_is_not_called_io),
		TEST(a_request_that_was_ready_names_the_one_that_ran),
		TEST(ordinary_runs_do_not_push_out_the_long_one),
		TEST(an_unknown_sequence_is_no_key_of_its_own),
	};

	setenv("TZ", "UTC", 1);
	return RUN_TESTS(tests);
}
