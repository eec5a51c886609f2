// SPDX-License-Identifier: BSD-2-Clause
/*
 * A cause is planted in 1% of a real server's requests, and explain has to rank it first and name
 * the culprit. Throttling needs a guest, and is in tests/e2e/breakdown_test.c.
 */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/e2e.h"

#define REQUESTS "2000"
#define DELAY_US "10000"

struct outcome {
	struct process *target;
	json_t *json;
	json_t *first; /* of the causes, or NULL */
	const char *text;
};

static struct outcome explain(struct process *target, const char *file)
{
	struct outcome outcome = { .target = target };
	struct process *cli = cli_run(ARGV("explain", file));

	assert_exits(cli, 0);
	outcome.text = process_out(cli);
	fputs(outcome.text, stdout);
	outcome.json = cli_json(cli_start(ARGV("explain", file, "request", "--json")));
	outcome.first = json_find(outcome.json, "causes/0");
	assert_int_equal(json_int(outcome.json, "count"), strtol(REQUESTS, NULL, 10));
	return outcome;
}

static int become_real_time(void *unused)
{
	if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }))
		_exit(1);
	return 0;
}

/* Otherwise the machine's other work may well be the largest cause, and rightly be ranked first. */
static void need_real_time(void)
{
	if (process_wait(process_start_with(ARGV("true"), become_real_time, NULL)))
		skip_because("the real-time scheduling class is not allowed here");
}

static struct outcome plant(const char *cause)
{
	const char *file = temp_path("trace");
	struct process *target, *cli;

	need_root();
	need_real_time();
	target = target_start("planted", ARGV(cause, REQUESTS, DELAY_US));
	cli = cli_attach(target, ARGV("-e", "page-faults", "-o", file));
	target_step(target);
	cli_stop(cli);
	return explain(target, file);
}

static void assert_first(const struct outcome *outcome, const char *kind, const char *words)
{
	assert_non_null(outcome->first);
	assert_string_equal(json_text(outcome->first, "kind"), kind);
	assert_contains(json_text(outcome->first, "text"), words);
	assert_contains(outcome->text, words);
	assert_true(json_num(outcome->first, "share") > 0.5);
	/* An instance shows all its fields, but this one is no clue. */
	for (const char *at = outcome->text; (at = strstr(at, "goes with")); at++)
		assert_lacks(format("%.*s", (int)strcspn(at, "\n"), at), "shard");
}

static long printed(const struct outcome *outcome, const char *key)
{
	const char *line = strstr(process_out(outcome->target), key);

	assert_non_null(line);
	return strtol(line + strlen(key), NULL, 10);
}

static const char *culprit(const struct outcome *outcome, const char *name)
{
	return format("\"%s\" (tid %ld)", name, printed(outcome, "culprit "));
}

static void a_hog_on_the_same_core(void **state)
{
	struct outcome outcome = plant("hog");

	assert_first(&outcome, "run_queue",
		     format("waiting for a CPU, in request > parse, behind %s",
			    culprit(&outcome, "hog")));
}

static void a_held_mutex(void **state)
{
	struct outcome outcome = plant("mutex");

	assert_first(&outcome, "blocked",
		     format("a lock or condition, in request > lookup, behind %s in compact",
			    culprit(&outcome, "compactor")));
}

static void a_sleep(void **state)
{
	struct outcome outcome = plant("sleep");

	assert_first(&outcome, "blocked", "sleeping, in request > lookup");
	assert_contains(outcome.text, "< lookup < serve < main");
}

static void a_blocking_read(void **state)
{
	struct outcome outcome = plant("read");

	assert_first(&outcome, "blocked",
		     format("waiting for I/O, in request > lookup, woken by %s",
			    culprit(&outcome, "backend")));
	assert_contains(outcome.text, "< lookup < serve < main");
	assert_contains(outcome.text, "pipe_read");
}

static void a_burst_of_page_faults(void **state)
{
	struct outcome outcome = plant("faults");

	assert_first(&outcome, "on_cpu", "on CPU, in request > render");
	assert_first(&outcome, "on_cpu", ": 2.00k more page faults");
	assert_int_equal(json_num(outcome.first, "counters/page-faults/slow"), 2000);
}

static void more_work_in_one_child(void **state)
{
	struct outcome outcome = plant("work");

	assert_first(&outcome, "on_cpu", "on CPU, in request > render");
	assert_contains(outcome.text, "goes with format = \"pdf\" in render");
	assert_lacks(outcome.text, "page faults");
}

static void a_backed_up_queue(void **state)
{
	struct outcome outcome = plant("queue");

	assert_first(&outcome, "blocked",
		     format("queued, in flow \"jobs\", behind %s in batch-job",
			    culprit(&outcome, "worker")));
	assert_true(json_int(outcome.json, "hops/jobs/slow_ns") > 5 * (int64_t)NS_PER_MS);
	assert_true(json_int(outcome.json, "hops/jobs/typical_ns") < (int64_t)NS_PER_MS);
	assert_true(json_int(outcome.json, "hops/handle/typical_ns") > 15 * (int64_t)NS_PER_US);
}

static void a_stop_the_world_pause(void **state)
{
	struct outcome outcome = plant("pause");

	assert_first(&outcome, "blocked", "in request > parse");
	assert_string_equal(json_text(outcome.first, "clues/gc/kind"), "overlap");
	assert_contains(outcome.text, culprit(&outcome, "collector"));
}

/*
 * A virtual machine can stall any thread, unseen by its kernel. If that befalls many requests it is
 * a real tail, so then the workload's own clock has to have seen it too.
 */
static void nothing_planted(void **state)
{
	struct outcome outcome = plant("nothing");
	int64_t delayed = printed(&outcome, "delayed ");

	assert_int_equal(json_array_size(json_at(outcome.json, "clues")), 0);
	if (!outcome.first) {
		assert_contains(outcome.text, "No real difference");
		return;
	}
	assert_true(delayed >= json_int(outcome.json, "slow/count") / 2);
	assert_string_not_equal(json_text(outcome.first, "kind"), "blocked");
}

static void a_self_recording_needs_no_root(void **state)
{
	const char *file = temp_path("trace");
	struct process *target;
	struct outcome outcome;

	need_real_time();
	target = process_run(ARGV("env", format("TRACER_OUTPUT=%s", file), target_path("planted"),
				  "work", REQUESTS, DELAY_US));
	assert_exits(target, 0);
	outcome = explain(target, file);
	assert_contains(json_text(outcome.first, "text"), "in request > render");
	assert_true(json_is_null(json_at(outcome.first, "kind")));
	assert_contains(outcome.text, "goes with format = \"pdf\" in render");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_hog_on_the_same_core),
		TEST(a_held_mutex),
		TEST(a_sleep),
		TEST(a_blocking_read),
		TEST(a_burst_of_page_faults),
		TEST(more_work_in_one_child),
		TEST(a_backed_up_queue),
		TEST(a_stop_the_world_pause),
		TEST(nothing_planted),
		TEST(a_self_recording_needs_no_root),
	};

	return RUN_TESTS(tests);
}
