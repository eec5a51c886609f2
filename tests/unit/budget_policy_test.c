// SPDX-License-Identifier: BSD-2-Clause
/* The overhead budget's policy, and its estimate of what tracing costs. */
#include <math.h>

#include "capture/budget/cost.h"
#include "capture/budget/policy.h"
#include "lib/test.h"

#define LIMIT 0.05
#define CLAIM(...)                     \
	{                              \
		.duty = 1, __VA_ARGS__ \
	}
#define SHARE(claims) policy_share(LIMIT, claims, ARRAY_SIZE(claims))
#define assert_near(value, expected) assert_true(fabs((value) - (expected)) <= 0.02 * (expected))

static double spent(const struct claim *claims, size_t count)
{
	double sum = 0;

	for (size_t i = 0; i < count; i++)
		sum += claims[i].cost * claims[i].duty;
	return sum;
}

static void what_fits_stays_whole(void **state)
{
	struct claim claims[] = { CLAIM(.cost = 0.02, .kept = true), CLAIM(.cost = 0.019),
				  CLAIM(.cost = 0.01, .replaceable = true), CLAIM(.cost = 0) };

	SHARE(claims);
	for (size_t i = 0; i < ARRAY_SIZE(claims); i++)
		assert_true(claims[i].duty == 1);
}

static void a_cheaper_way_is_taken_before_anything_is_lost(void **state)
{
	struct claim claims[] = { CLAIM(.cost = 0.03, .rank = 9, .replaceable = true),
				  CLAIM(.cost = 0.03, .rank = 0) };

	SHARE(claims);
	assert_true(claims[0].duty == 0);
	assert_true(claims[1].duty == 1);
}

static void the_lowest_rank_takes_turns_and_the_sum_is_the_limit(void **state)
{
	struct claim claims[] = { CLAIM(.cost = 0.5, .rank = 1), CLAIM(.cost = 0.02, .rank = 2),
				  CLAIM(.cost = 0.01, .kept = true) };

	SHARE(claims);
	assert_near(claims[0].duty, 0.04);
	assert_true(claims[1].duty == 1 && claims[2].duty == 1);
	assert_near(spent(claims, ARRAY_SIZE(claims)), LIMIT);
}

static void nothing_goes_blind_and_what_is_cheap_is_spared(void **state)
{
	struct claim claims[] = { CLAIM(.cost = 0.9, .rank = 3), CLAIM(.cost = 0.5, .rank = 2),
				  CLAIM(.cost = 0.001, .rank = 1) };

	SHARE(claims);
	assert_true(claims[0].duty > claims[1].duty && claims[1].duty > 0);
	assert_true(claims[2].duty == 1);
	assert_near(spent(claims, ARRAY_SIZE(claims)), LIMIT);
}

static void of_two_that_matter_alike_the_busier_gives_way(void **state)
{
	struct claim claims[] = { CLAIM(.cost = 0.2), CLAIM(.cost = 0.03) };

	SHARE(claims);
	assert_true(claims[0].duty < 1 && claims[1].duty == 1);
}

static void what_is_kept_leaves_the_others_half(void **state)
{
	struct claim claims[] = { CLAIM(.cost = 0.3, .kept = true), CLAIM(.cost = 0.01, .rank = 1),
				  CLAIM(.cost = 0.1) };

	SHARE(claims);
	assert_true(claims[0].duty == 1 && claims[1].duty == 1);
	assert_near(spent(claims + 1, 2), LIMIT / 2);
}

static void a_load_near_the_limit_does_not_make_it_come_and_go(void **state)
{
	for (int replaceable = 0; replaceable < 2; replaceable++) {
		struct claim claims[] = { CLAIM(.cost = 0.051, .replaceable = replaceable) };

		SHARE(claims);
		assert_true(claims->duty < 1);
		claims->cost = 0.045;
		SHARE(claims);
		assert_true(claims->duty < 1);
		claims->cost = 0.02;
		SHARE(claims);
		assert_true(claims->duty == 1);
	}
}

/* The share of ten minutes for which it is on, if it is asked each @tick_ns. */
static double time_on(double duty, uint64_t tick_ns, uint64_t *longest_rest_ns)
{
	struct phase phase = { .on = true };
	uint64_t on_ns = 0, from_ns = 60 * NS_PER_S, length_ns = 600 * NS_PER_S;

	*longest_rest_ns = 0;
	for (uint64_t now_ns = from_ns; now_ns < from_ns + length_ns; now_ns += tick_ns) {
		if (policy_is_on(duty, &phase, now_ns) != phase.on)
			phase = (struct phase){ !phase.on, now_ns, now_ns - phase.since_ns };
		on_ns += phase.on ? tick_ns : 0;
		if (!phase.on)
			*longest_rest_ns = max_u64(*longest_rest_ns, now_ns - phase.since_ns);
	}
	return (double)on_ns / (double)length_ns;
}

static void turns_add_up_to_the_duty_though_they_run_over(void **state)
{
	uint64_t rest_ns;

	assert_near(time_on(0.5, 20 * NS_PER_MS, &rest_ns), 0.5);
	assert_in_range(rest_ns, NS_PER_S / 2, POLICY_CYCLE_NS);
	assert_near(time_on(0.02, 20 * NS_PER_MS, &rest_ns), 0.02);
	assert_near(time_on(0.02, 90 * NS_PER_MS, &rest_ns), 0.02);
	assert_true(time_on(1, 20 * NS_PER_MS, &rest_ns) == 1);
	assert_true(time_on(0, 20 * NS_PER_MS, &rest_ns) == 0);
}

static void even_the_dearest_looks_again(void **state)
{
	uint64_t rest_ns;

	assert_true(time_on(1e-6, 20 * NS_PER_MS, &rest_ns) > 0);
	assert_in_range(rest_ns, POLICY_MAX_REST_NS - NS_PER_S, POLICY_MAX_REST_NS);
}

static void add_records(struct usage *usage, enum ring_collector collector, uint32_t count,
			uint32_t nr_threads, uint32_t nr_cpus)
{
	for (uint32_t i = 0; i < count; i++)
		usage_add_record(usage,
				 &(struct ring_header){ .collector = collector,
							.tid = i % nr_threads,
							.cpu = i % nr_cpus },
				 64);
}

static double cost_of(const struct usage *usage, int group)
{
	double spent_ns[NR_GROUPS];

	usage_cost(usage, spent_ns);
	return spent_ns[group];
}

static void the_busiest_thread_or_cpu_counts(void **state)
{
	double all_ns = 8000.0 * unit_costs[RING_SOCKETS].target_ns;
	struct usage moving = { .nr_cpus = 8 }, sharing = moving, apart = moving;

	add_records(&moving, RING_SOCKETS, 8000, 1, 8);
	add_records(&sharing, RING_SOCKETS, 8000, 8, 1);
	add_records(&apart, RING_SOCKETS, 8000, 8, 8);
	assert_near(cost_of(&moving, GROUP_SOCKETS), all_ns);
	assert_near(cost_of(&sharing, GROUP_SOCKETS), all_ns);
	assert_near(cost_of(&apart, GROUP_SOCKETS), all_ns / 8);
}

static void the_consumers_time_is_shared_by_the_cpus_and_goes_with_its_cause(void **state)
{
	struct usage usage = { .nr_cpus = 4 };
	double without_ns;

	add_records(&usage, RING_SAMPLES, 500, 1, 1);
	without_ns = cost_of(&usage, GROUP_SAMPLES);
	usage.consumer_ns = 8 * NS_PER_MS;
	assert_near(cost_of(&usage, GROUP_SAMPLES) - without_ns, 2.0 * NS_PER_MS);
	assert_true(cost_of(&usage, GROUP_SOCKETS) == 0);
}

static void the_tracers_fixed_costs_are_no_load(void **state)
{
	struct usage usage = { .nr_cpus = 1, .consumer_ns = NS_PER_S };

	add_records(&usage, RING_SOCKETS, 20, 1, 1);
	for (int group = 0; group < NR_GROUPS; group++)
		assert_true(cost_of(&usage, group) < 1e-4 * NS_PER_S);
}

static void traps_are_shared_out_by_their_groups(void **state)
{
	struct usage usage = { .traps = { [3] = 3000, [9] = 1000 },
			       .busiest_traps = 2000,
			       .trap_ns = 1000,
			       .nr_cpus = 2 };

	assert_near(cost_of(&usage, 3), 1.5 * NS_PER_MS);
	assert_near(cost_of(&usage, 9), 0.5 * NS_PER_MS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(what_fits_stays_whole),
		TEST(a_cheaper_way_is_taken_before_anything_is_lost),
		TEST(the_lowest_rank_takes_turns_and_the_sum_is_the_limit),
		TEST(nothing_goes_blind_and_what_is_cheap_is_spared),
		TEST(of_two_that_matter_alike_the_busier_gives_way),
		TEST(what_is_kept_leaves_the_others_half),
		TEST(a_load_near_the_limit_does_not_make_it_come_and_go),
		TEST(turns_add_up_to_the_duty_though_they_run_over),
		TEST(even_the_dearest_looks_again),
		TEST(the_busiest_thread_or_cpu_counts),
		TEST(the_consumers_time_is_shared_by_the_cpus_and_goes_with_its_cause),
		TEST(the_tracers_fixed_costs_are_no_load),
		TEST(traps_are_shared_out_by_their_groups),
	};

	return RUN_TESTS(tests);
}
