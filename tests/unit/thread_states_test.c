// SPDX-License-Identifier: BSD-2-Clause
/* The states of threads and their hottest stacks, in a trace that has no spans. */
#include "base/text.h"
#include "lib/script.h"
#include "lib/summarize.h"
#include "lib/test.h"
#include "report/summary.h"
#include "stats/stored/stored.h"

#define WORKER 7
#define IDLER 8

static void block(struct script *script, uint64_t from_ns, uint64_t to_ns, uint64_t queue_ns,
		  enum tracer_wait wait, const char *stack)
{
	SCRIPT_VARINTS(script, WORKER, from_ns, EVENT_SWITCH_OUT, 0, 1 + wait);
	SCRIPT_VARINTS(script, WORKER, to_ns, EVENT_BLOCK_STACKS, STACK_NONE,
		       script_stack(script, stack, 0));
	SCRIPT_VARINTS(script, WORKER, to_ns, EVENT_SWITCH_IN, 0, 1 + queue_ns, 0);
}

static void sample(struct script *script, uint64_t ns, const char *kernel, const char *user)
{
	SCRIPT_VARINTS(script, WORKER, ns, EVENT_CPU_SAMPLE,
		       kernel ? script_stack(script, kernel, 0) : STACK_NONE,
		       script_stack(script, user, 0), 0, 0);
}

/* The worker runs from the start, and the idler is found asleep and never wakes. */
static struct script *story(void)
{
	struct script *script =
		script_new(&(struct tracer_info){ .target = "app", .sample_period_ns = 10 });

	SCRIPT_VARINTS(script, 0, 5, EVENT_BLOCKED_THREAD, STACK_NONE,
		       script_stack(script, "nap\nmain", 0), SCRIPT_PID, IDLER, 0, 0,
		       TRACER_WAIT_SLEEP, 0, IDLER, 0);
	sample(script, 10, NULL, "sort\nmain");
	sample(script, 20, "clear_page", "sort\nmain");
	sample(script, 30, NULL, "parse\nmain");
	block(script, 100, 400, 50, TRACER_WAIT_FUTEX, "lock\nmain");
	block(script, 500, 600, 0, TRACER_WAIT_IO, "read\nmain");
	/* A switch in is missing between these two. */
	SCRIPT_VARINTS(script, WORKER, 700, EVENT_SWITCH_OUT, 0, 0);
	block(script, 800, 1000, 0, TRACER_WAIT_FUTEX, "lock\nmain");
	return script;
}

static struct summary *summary_of(struct script *script, const struct tracer_filter *filter)
{
	TRACER_OPTS(tracer_cursor_opts, opts, .filter = filter);
	struct tracer_cursor *cursor =
		test_defer((void (*)(void *))tracer_cursor_free, script_cursor(script, &opts));
	struct summary *summary =
		test_defer((void (*)(void *))summary_free,
			   summary_new(cursor, &(struct summary_opts){ .filter = filter }));

	script_free(script);
	drain_cursor(cursor, NULL);
	assert_int_equal(summary_update(summary), 0);
	assert_int_equal(summary_update(summary), 0);
	return summary;
}

static const char *times_of(json_t *json, int row)
{
	json_t *thread = json_at(json, format("threads/%d", row));

	return format("%ld: cpu %ld queue %ld futex %ld io %ld sleep %ld unknown %ld of %ld",
		      json_int(thread, "tid"), json_int(thread, "on_cpu_ns"),
		      json_int(thread, "run_queue_ns"), json_int(thread, "blocked_by_ns/futex"),
		      json_int(thread, "blocked_by_ns/io"), json_int(thread, "blocked_by_ns/sleep"),
		      json_int(thread, "unknown_ns"), json_int(thread, "wall_ns"));
}

static void all_of_a_threads_time_is_accounted_for(void **state)
{
	json_t *json = summary_as_json(summary_of(story(), NULL));

	assert_string_equal(times_of(json, 0),
			    "7: cpu 300 queue 50 futex 450 io 100 sleep 0 unknown 100 of 1000");
	assert_string_equal(times_of(json, 1),
			    "8: cpu 0 queue 0 futex 0 io 0 sleep 1000 unknown 0 of 1000");
}

static void stacks_are_ranked_on_and_off_the_cpu(void **state)
{
	json_t *json = json_at(summary_as_json(summary_of(story(), NULL)), "hottest_stacks");

	assert_string_equal(json_text(json, "on_cpu/0/stack/0"), "sort");
	assert_string_equal(json_text(json, "on_cpu/0/stack/1"), "main");
	assert_int_equal(json_int(json, "on_cpu/0/samples"), 2);
	assert_int_equal(json_int(json, "on_cpu/0/kernel_ns"), 10);
	assert_string_equal(json_text(json, "off_cpu/0/stack/0"), "nap");
	assert_int_equal(json_int(json, "off_cpu/0/total_ns"), 1000);
	assert_string_equal(json_text(json, "off_cpu/1/wait"), "futex");
	assert_int_equal(json_int(json, "off_cpu/1/total_ns"), 450);
	assert_int_equal(json_int(json, "off_cpu/1/blocks"), 2);
}

static void a_window_cuts_the_states_that_cross_it(void **state)
{
	TRACER_OPTS(tracer_filter, filter, .from_ns = 200, .to_ns = 550, .tids = &(pid_t){ WORKER },
		    .nr_tids = 1);
	json_t *json = summary_as_json(summary_of(story(), &filter));

	assert_int_equal(json_array_size(json_at(json, "threads")), 1);
	assert_string_equal(times_of(json, 0),
			    "7: cpu 100 queue 50 futex 150 io 50 sleep 0 unknown 0 of 350");
}

static void they_are_stored_and_shown_live(void **state)
{
	struct summary *summary = summary_of(story(), NULL), *loaded;
	struct buffer note = { 0 };
	const char *screen;

	assert_int_equal(summary_store(summary, &note), 0);
	loaded = test_defer((void (*)(void *))summary_free, summary_load(note.data, note.size));
	assert_true(json_equal(summary_as_json(loaded), summary_as_json(summary)));
	screen = summary_as_screen(loaded, NULL, 80, 24);
	assert_contains(screen, "run queue");
	assert_contains(screen, "sort < main");
	assert_contains(screen, "lock < main");
	assert_contains(screen, "--func");
	buffer_release(&note);
}

static void callers_with_no_name_leave_room_for_the_others(void **state)
{
	struct script *script = script_new(&(struct tracer_info){ .sample_period_ns = 10 });

	sample(script, 10, NULL, "0x10\n0x20\n0x30\nsort\n0x40\nmain");
	assert_contains(summary_as_screen(summary_of(script, NULL), NULL, 80, 24),
			"+0x10 < ... < sort < ... < main ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(all_of_a_threads_time_is_accounted_for),
		TEST(stacks_are_ranked_on_and_off_the_cpu),
		TEST(a_window_cuts_the_states_that_cross_it),
		TEST(they_are_stored_and_shown_live),
		TEST(callers_with_no_name_leave_room_for_the_others),
	};

	return RUN_TESTS(tests);
}
