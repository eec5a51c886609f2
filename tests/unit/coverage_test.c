// SPDX-License-Identifier: BSD-2-Clause
/* What a summary says of the names that the overhead budget cut. */
#include "lib/summarize.h"
#include "stats/stored/stored.h"

static void change(struct script *script, uint64_t ms, const char *name, enum tracer_coverage to)
{
	struct batch_builder *whole = script_thread(script, 9);

	if (to == TRACER_COVERAGE_OFF)
		batch_add_loss(whole, script_sink(script), ms * NS_PER_MS,
			       &(struct tracer_loss){ TRACER_LOSS_PROBES_OFF, TRACER_UNKNOWN, 0 },
			       name);
	batch_add_lifecycle(whole, script_sink(script), ms * NS_PER_MS,
			    &(struct tracer_lifecycle){ TRACER_COVERAGE, to }, name);
}

/* Ten seconds, with 100 "step" in each of the two that it is on for, and 10 "query" in every one.
 */
static struct script *ten_seconds(void)
{
	struct script *script = script_new(NULL);

	for (uint64_t ms = 10; ms <= 10000; ms += 10) {
		if (ms <= 1000 || (ms > 8000 && ms <= 9000))
			add_span(script, 1, (ms - 1) * NS_PER_MS, NS_PER_MS, "step");
		if (ms % 100 == 0)
			add_span(script, 2, (ms - 1) * NS_PER_MS, NS_PER_MS, "query");
	}
	return script;
}

static struct summary *in_turns(const struct summary_opts *opts)
{
	struct script *script = ten_seconds();

	change(script, 1000, "step", TRACER_COVERAGE_OFF);
	change(script, 3000, "query", TRACER_COVERAGE_SOCKETS);
	change(script, 8000, "step", TRACER_COVERAGE_FULL);
	change(script, 9000, "step", TRACER_COVERAGE_OFF);
	return summarize(script, opts);
}

static void check_in_turns(const struct summary *summary)
{
	const char *text = summary_as_text(summary, 0);
	json_t *json = summary_as_json(summary);

	assert_contains(text, "step was traced for 20% of the time");
	assert_contains(text, "query came from the sockets for 70% of the time");
	assert_contains(text, "~100 ");
	assert_lacks(text, "~10 ");
	assert_int_equal(json_int(json, "spans/step/covered_ns"), 2 * NS_PER_S);
	assert_int_equal(json_int(json, "spans/query/covered_ns"), 10 * NS_PER_S);
	assert_false(json_is_true(json_at(json, "spans/query/partial")));
	assert_int_equal(json_int(json, "budget/query/from_sockets_ns"), 7 * NS_PER_S);
}

static void a_rate_is_over_the_time_covered_and_marked_as_an_estimate(void **state)
{
	struct summary *summary = in_turns(NULL), *loaded;
	struct buffer note = { 0 };

	check_in_turns(summary);
	assert_int_equal(summary_store(summary, &note), 0);
	loaded = summary_load(note.data, note.size);
	check_in_turns(loaded);
	summary_free(loaded);
	buffer_release(&note);
}

static void so_is_the_live_rate(void **state)
{
	assert_contains(
		summary_as_screen(in_turns(&(struct summary_opts){ .live = true }), NULL, 120, 40),
		"~100 ");
}

static void evidence_that_was_off_makes_no_name_partial(void **state)
{
	struct script *script = ten_seconds();
	const char *text;

	change(script, 4000, "the probes of --tls", TRACER_COVERAGE_NO_EVIDENCE);
	text = summary_as_text(summarize(script, NULL), 0);
	assert_contains(text, "the probes of --tls were on for 40% of the time");
	assert_lacks(text, "partial");
}

static void the_star_is_explained_only_if_a_name_has_it(void **state)
{
	struct script *script = ten_seconds();

	change(script, 4000, "never-seen", TRACER_COVERAGE_OFF);
	assert_lacks(summary_as_text(summarize(script, NULL), 0), "Names marked *");
	assert_contains(summary_as_text(in_turns(NULL), 0), "Names marked *");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_rate_is_over_the_time_covered_and_marked_as_an_estimate),
		TEST(so_is_the_live_rate),
		TEST(evidence_that_was_off_makes_no_name_partial),
		TEST(the_star_is_explained_only_if_a_name_has_it),
	};

	return RUN_TESTS(tests);
}
