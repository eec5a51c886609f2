// SPDX-License-Identifier: BSD-2-Clause
/* tracer diff on recordings with known differences: its gates, exit statuses and output. */
#include "lib/summarize.h"

/* 200 requests of 100 to 109 units, and one "start up". */
static const char *recording(const char *name, uint64_t unit_ns, uint64_t instructions)
{
	struct script *script = counting_script();
	uint64_t now_ns = add_counted_span(script, 0, 1000, "start up", 1, instructions, 0);

	for (uint64_t i = 0; i < 200; i++)
		now_ns = add_counted_span(script, now_ns, (100 + i % 10) * unit_ns, "request", 1,
					  instructions, 0);
	add_span(script, 1, now_ns, 5, name);
	script_save(script, temp_path(name));
	script_free(script);
	return temp_path(name);
}

static struct process *gated(uint64_t unit_ns, uint64_t instructions, const char *limit, int status)
{
	struct process *cli =
		cli_run(ARGV("diff", recording("old", 1000, 10000),
			     recording("new", unit_ns, instructions), "--fail-above", limit));

	assert_exits(cli, status);
	return cli;
}

static void latency_above_the_limit_fails(void **state)
{
	const char *out = process_out(gated(1200, 10000, "request p99 +5%", 3));

	assert_contains(out, "REGRESSION: request p99 went from 109 µs to 131 µs");
	assert_contains(out, "SLOWER");
	gated(1200, 10000, " req*  MEAN  19.9 % ", 3);
	assert_contains(process_out(gated(1200, 10000, "request mean +20%", 0)),
			"ok: request mean");
	assert_contains(process_out(gated(500, 10000, "request p50 +5%", 0)), "faster");
	assert_contains(process_out(gated(1000, 10000, "* p99.9 +0%", 0)), "same");
}

static void a_counter_is_gated_exactly(void **state)
{
	gated(1000, 10011, "request instructions +0.1%", 3);
	gated(1000, 10010, "request instructions:u +0.1%", 0);
	assert_contains(process_out(gated(1000, 10200, "start up instructions +1%", 3)),
			"not tested for noise");
}

static void noise_above_the_limit_passes(void **state)
{
	struct script *script = counting_script();
	struct process *cli;
	uint64_t now_ns = 0;

	for (uint64_t i = 0; i < 200; i++)
		now_ns = add_span(script, 1, now_ns, (i == 77 ? 5000 : 100 + i % 10) * 1000,
				  "request");
	script_save(script, temp_path("hiccup"));
	script_free(script);
	cli = cli_run(ARGV("diff", recording("old", 1000, 1), temp_path("hiccup"), "--fail-above",
			   "request mean +5%", "--fail-above", "request p999 +5%"));
	assert_exits(cli, 0);
	assert_contains(process_out(cli), "above the limit of +5%, but within the noise");
}

static void a_limit_that_checks_nothing_does_not_pass(void **state)
{
	assert_contains(process_err(gated(1000, 1, "reqest p99 +5%", 1)),
			"did you mean \"request\"");
	assert_contains(process_err(gated(1000, 1, "old p99 +5%", 1)), "second recording has no");
	assert_contains(process_err(gated(1000, 1, "request cycles +5%", 1)), "not measured");
	assert_contains(process_err(gated(1000, 1, "request page-faults +5%", 1)),
			"-e page-faults");
	assert_contains(process_err(gated(1000, 1, "request ready +5%", 1)), "only an async span");
	assert_contains(process_err(gated(1000, 1, "request maen +5%", 2)),
			"did you mean \"mean\"");
	gated(1000, 1, "request p99", 2);
	gated(1000, 1, "p99 +5%", 2);
	gated(1000, 1, "request p99 -5%", 2);
}

static void json_holds_the_figures(void **state)
{
	struct process *cli =
		cli_run(ARGV("diff", "--json", "--fail-above", "request mean +50%",
			     recording("old", 1000, 10000), recording("new", 2000, 5000)));
	json_t *root = json_parse(process_out(cli));

	assert_exits(cli, 3);
	assert_true(json_is_true(json_at(root, "regression")));
	assert_true(json_is_true(json_at(root, "checks/0/failed")));
	assert_int_equal(json_int(root, "spans/request/figures/mean/before"), 104500);
	assert_true(json_num(root, "spans/request/figures/mean/change") == 1);
	assert_string_equal(json_text(root, "spans/request/figures/p50/verdict"), "up");
	assert_true(json_num(root, "spans/request/counters/instructions:u/change") == -0.5);
	assert_true(json_is_null(json_at(root, "spans/request/counters/cycles:u/before")));
	assert_string_equal(json_text(root, "spans/old/in"), "before");
	assert_string_equal(json_text(root, "spans/new/in"), "after");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(latency_above_the_limit_fails),
		TEST(a_counter_is_gated_exactly),
		TEST(noise_above_the_limit_passes),
		TEST(a_limit_that_checks_nothing_does_not_pass),
		TEST(json_holds_the_figures),
	};

	return RUN_TESTS(tests);
}
