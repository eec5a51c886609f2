// SPDX-License-Identifier: BSD-2-Clause
/* The hottest functions of each span, in a summary and in a diff. */
#include <stdlib.h>

#include "lib/scene.h"
#include "lib/summarize.h"
#include "report/diff.h"
#include "report/summary.h"
#include "stats/stored/stored.h"

static void spin(struct actor *actor, int samples, const char *user, const char *kernel)
{
	while (samples--) {
		run(actor, SCENE_SAMPLE_PERIOD);
		sample(actor, user, kernel);
	}
}

static struct summary *summary_of(struct scene *scene, const struct tracer_filter *filter)
{
	TRACER_OPTS(tracer_cursor_opts, opts, .filter = filter);
	struct tracer_cursor *cursor = test_defer((void (*)(void *))tracer_cursor_free,
						  script_cursor(scene->script, &opts));
	struct summary *summary =
		test_defer((void (*)(void *))summary_free, summary_new(cursor, NULL));

	drain_cursor(cursor, NULL);
	assert_int_equal(summary_update(summary), 0);
	return summary;
}

/* A request of 20 samples, which has another inside it, and one of 2. */
static struct scene *two_requests(void)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *server = actor_new(scene, 10, "server");

	spin(server, 1, "poll\nmain", NULL);
	enter(server, "request");
	spin(server, 6, "sort\nsort\nmain", NULL);
	spin(server, 4, "sort\nmain", "clear_page\ndo_fault");
	spin(server, 3, NULL, "tcp_rcv\nnet_rx");
	enter(server, "request");
	enter(server, "parse");
	spin(server, 7, "decode\nmain", NULL);
	for (int i = 0; i < 3; i++)
		leave(server);
	enter(server, "request");
	spin(server, 2, "greet\nmain", NULL);
	leave(server);
	return scene;
}

static void assert_function(json_t *json, const char *path, const char *name, int self, int total)
{
	assert_string_equal(json_text(json, format("%s/name", path)), name);
	assert_int_equal(json_int(json, format("%s/self", path)), self);
	assert_int_equal(json_int(json, format("%s/total", path)), total);
}

static void a_span_has_the_samples_of_those_inside_it_once(void **state)
{
	struct summary *summary = summary_of(two_requests(), NULL);
	json_t *json;

	assert_int_equal(summary_update(summary), 0);
	json = summary_as_json(summary);
	assert_int_equal(json_int(json, "spans/0/samples/count"), 22);
	assert_function(json, "spans/0/samples/hottest/0", "decode", 7, 7);
	assert_function(json, "spans/0/samples/hottest/1", "sort", 6, 10);
	assert_function(json, "spans/0/samples/hottest/2", "clear_page", 4, 4);
	assert_function(json, "spans/0/samples/hottest/3", "[interrupt]", 3, 3);
	assert_null(json_find(json, "spans/0/samples/hottest/5"));
	assert_int_equal(json_int(json, "spans/1/samples/count"), 7);
	assert_function(json, "samples_in_no_span/hottest/0", "poll", 1, 1);
	assert_contains(summary_as_text(summary, 80),
			"\n  sort               6   27%    45%  script\n");
}

static void slower_than_leaves_out_the_samples_of_quick_spans(void **state)
{
	TRACER_OPTS(tracer_filter, filter, .slower_than_ns = 10 * NS_PER_MS);
	json_t *json = summary_as_json(summary_of(two_requests(), &filter));

	assert_int_equal(json_int(json, "spans/0/samples/count"), 20);
	assert_int_equal(json_int(json, "samples_in_no_span/count"), 0);
}

static void they_are_stored_with_the_summary_and_shown_live(void **state)
{
	struct summary *summary = summary_of(two_requests(), NULL), *loaded;
	struct buffer out = { 0 };

	assert_int_equal(summary_store(summary, &out), 0);
	loaded = summary_load(out.data, out.size);
	assert_non_null(loaded);
	assert_true(json_equal(summary_as_json(summary), summary_as_json(loaded)));
	summary_free(loaded);
	assert_contains(summary_as_screen(summary, NULL, 80, 24), "  decode");
	buffer_release(&out);
}

/* What a request does: stacks with the microseconds in each. */
struct part {
	const char *stack;
	double time;
};

/* Samples fall at random, as they do among requests much shorter than their period. */
static struct scene *serve(const struct part *parts, int requests, unsigned short seed)
{
	struct scene *scene = scene_new(TRACER_ORIGIN_BPF);
	struct actor *server = actor_new(scene, 10, "server");

	scene->random[0] = seed;
	while (requests--) {
		enter(server, "request");
		for (const struct part *part = parts; part->stack; part++) {
			run(server, part->time * (0.9 + scene_random(scene) / 5));
			if (scene_random(scene) < part->time / SCENE_SAMPLE_PERIOD)
				sample(server, part->stack, NULL);
		}
		leave(server);
	}
	return scene;
}

#define PARTS(...) ((const struct part[]){ __VA_ARGS__, { 0 } })

/* The lines that diff prints about functions. */
static const char *compare(const struct part *before, const struct part *after, int requests)
{
	struct scene *scenes[] = { serve(before, requests, 1), serve(after, requests, 2) };
	struct diff *diff = diff_new(summary_of(scenes[0], NULL), summary_of(scenes[1], NULL));
	const struct diff_report report = { { "a", "b" }, diff, &(struct gate_checks){ 0 } };
	struct buffer out = { 0 };
	const char *text;

	for (int side = 0; side < DIFF_SIDES; side++) {
		struct tracer_cursor *again = script_cursor(scenes[side]->script, NULL);

		assert_int_equal(diff_begin_pass(diff, (enum diff_side)side, again), 0);
		drain_cursor(again, diff);
		tracer_cursor_free(again);
	}
	assert_int_equal(diff_judge(diff), 0);
	assert_int_equal(report_diff_text(&report, 0, &out), 0);
	text = format("%.*s", (int)out.size, out.data);
	buffer_release(&out);
	diff_free(diff);
	return strstr(text, "request: ") ?: "";
}

static const struct part usual[] = { { "parse\nmain", 100 },
				     { "memcpy\nreply\nmain", 100 },
				     { 0 } };

static void assert_only(const char *text, const char *expected)
{
	assert_contains(text, expected);
	assert_string_equal(strchr(text, '\n'), "\n");
}

static void diff_names_the_innermost_function_that_holds_the_change(void **state)
{
	const struct part *spread = PARTS(usual[0], usual[1], { "a\ncheck\nauth\nmain", 50 },
					  { "b\ncheck\nauth\nmain", 50 });
	const char *text = compare(usual, spread, 3000);

	assert_only(text, "request: check, under auth, takes about ");
	assert_contains(text, "more in each (0 of ");
	assert_contains(compare(spread, usual, 3000), "less in each");
	assert_only(compare(usual, PARTS(usual[0], { "memcpy\nreply\nmain", 300 }), 3000),
		    "request: memcpy, under reply, takes");
	assert_only(compare(PARTS({ "hash\nmain", 100 }), PARTS({ "hash\nmain", 150 }), 3000),
		    "request: hash takes");
}

static void diff_names_none_that_the_samples_do_not_bear_out(void **state)
{
	const char *none = "request: no function stands out";

	assert_string_equal(compare(usual, usual, 3000), "");
	/* A slower machine. */
	assert_only(compare(usual, PARTS({ usual[0].stack, 150 }, { usual[1].stack, 150 }), 3000),
		    none);
	/* The same function, in a stripped build and then in one with symbols. */
	assert_only(compare(PARTS({ "0x10\nmain", 100 }, usual[1]),
			    PARTS({ "parse\nmain", 120 }, { usual[1].stack, 120 }), 3000),
		    none);
	/* Too few samples. */
	assert_only(compare(usual, PARTS(usual[0], usual[1], { "check\nmain", 100 }), 60), none);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_span_has_the_samples_of_those_inside_it_once),
		TEST(slower_than_leaves_out_the_samples_of_quick_spans),
		TEST(they_are_stored_with_the_summary_and_shown_live),
		TEST(diff_names_the_innermost_function_that_holds_the_change),
		TEST(diff_names_none_that_the_samples_do_not_bear_out),
	};

	return RUN_TESTS(tests);
}
