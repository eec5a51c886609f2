// SPDX-License-Identifier: BSD-2-Clause
/* Telling change from noise, on seeded workloads where the truth is known. */
#include <math.h>
#include <stdlib.h>

#include "diff/diff.h"
#include "lib/summarize.h"

#define TRIALS 100

struct workload {
	uint32_t count;
	double scale;	   /* of every instance */
	double tail_share; /* of instances that take 20 times as long */
	bool neighbour;	   /* comes and goes, and slows all instances by 30% while it is there */
};

static struct script *generate(const struct workload *workload, unsigned short seed[3])
{
	struct script *script = script_new(NULL);
	uint32_t begin = script_site(script, SITE_BEGIN, "request", NULL);
	uint32_t end = script_site(script, SITE_END, "request", NULL);
	uint64_t now_ns = 0;
	bool busy = false;

	for (uint32_t i = 0; i < workload->count; i++) {
		double ns = 1e5 * workload->scale * exp((erand48(seed) + erand48(seed) - 1) / 2);

		if (workload->neighbour && erand48(seed) < 0.02)
			busy = !busy;
		ns *= (busy ? 1.3 : 1) * (erand48(seed) < workload->tail_share ? 20 : 1);
		script_event(script, 1, now_ns, begin, NULL, 0);
		now_ns += (uint64_t)ns;
		script_event(script, 1, now_ns, end, NULL, 0);
	}
	return script;
}

/* In how many of the trials each figure gets @verdict. */
static void run_trials(struct workload before, struct workload after, enum diff_verdict verdict,
		       int counts[FIGURE_COUNTER])
{
	for (unsigned short trial = 0; trial < TRIALS; trial++) {
		unsigned short seed[3] = { 11, 22, trial };
		struct script *scripts[] = { generate(&before, seed), generate(&after, seed) };
		struct tracer_cursor *again[] = { script_cursor(scripts[0], NULL),
						  script_cursor(scripts[1], NULL) };
		struct diff *diff =
			diff_new(summarize(scripts[0], NULL), summarize(scripts[1], NULL));

		for (int side = 0; side < DIFF_SIDES; side++) {
			assert_int_equal(diff_begin_pass(diff, (enum diff_side)side, again[side]),
					 0);
			drain_cursor(again[side], diff);
			tracer_cursor_free(again[side]);
		}
		assert_int_equal(diff_judge(diff), 0);
		for (int kind = 0; kind < FIGURE_COUNTER; kind++)
			counts[kind] += diff->spans[0].figures[kind].verdict == verdict;
		diff_free(diff);
		test_cleanup(NULL);
	}
}

static void the_same_workload_twice_is_noise(void **state)
{
	static const struct workload workloads[] = {
		{ 10, 1, 0, false },
		{ 200, 1, 0.01, false },
		{ 2000, 1, 0.01, false },
		{ 2000, 1, 0, true },
	};

	for (size_t i = 0; i < ARRAY_SIZE(workloads); i++) {
		int noise[FIGURE_COUNTER] = { 0 };

		run_trials(workloads[i], workloads[i], DIFF_NOISE, noise);
		for (int kind = FIGURE_P50; kind <= FIGURE_MEAN; kind++)
			assert_in_range(noise[kind], TRIALS - 4, TRIALS);
	}
}

static void a_shift_is_found(void **state)
{
	int up[FIGURE_COUNTER] = { 0 }, down[FIGURE_COUNTER] = { 0 };

	run_trials((struct workload){ 1000, 1, 0, false }, (struct workload){ 1000, 1.1, 0, false },
		   DIFF_UP, up);
	assert_int_equal(up[FIGURE_P50], TRIALS);
	assert_int_equal(up[FIGURE_MEAN], TRIALS);
	run_trials((struct workload){ 100, 2, 0, false }, (struct workload){ 100, 1, 0, false },
		   DIFF_DOWN, down);
	assert_int_equal(down[FIGURE_P50], TRIALS);
	assert_int_equal(down[FIGURE_P99], TRIALS);
}

static void a_new_tail_moves_the_p99_alone(void **state)
{
	int up[FIGURE_COUNTER] = { 0 };

	run_trials((struct workload){ 2000, 1, 0, false },
		   (struct workload){ 2000, 1, 0.02, false }, DIFF_UP, up);
	assert_int_equal(up[FIGURE_P99], TRIALS);
	assert_in_range(up[FIGURE_P50], 0, 4);
}

static void a_few_instances_are_not_tested(void **state)
{
	int untested[FIGURE_COUNTER] = { 0 };

	run_trials((struct workload){ DIFF_MIN_INSTANCES - 1, 1, 0, false },
		   (struct workload){ 100, 5, 0, false }, DIFF_UNTESTED, untested);
	assert_int_equal(untested[FIGURE_P50], TRIALS);
}

/* The critical values are those of any table of the distribution. */
static void students_distribution_matches_the_tables(void **state)
{
	assert_float_equal(student_tails(12.706, 1), 0.05, 1e-4);
	assert_float_equal(student_tails(-4.303, 2), 0.05, 1e-4);
	assert_float_equal(student_tails(4.032, 5), 0.01, 1e-4);
	assert_float_equal(student_tails(2.228, 10), 0.05, 1e-4);
	assert_float_equal(student_tails(2.861, 19), 0.01, 1e-4);
	assert_float_equal(student_tails(0, 38), 1, 1e-9);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(the_same_workload_twice_is_noise),
		TEST(a_shift_is_found),
		TEST(a_new_tail_moves_the_p99_alone),
		TEST(a_few_instances_are_not_tested),
		TEST(students_distribution_matches_the_tables),
	};

	return RUN_TESTS(tests);
}
