// SPDX-License-Identifier: BSD-2-Clause
/* What report, diff and explain say of recordings that lack events, against the known truth. */
#include <unistd.h>

#include "lib/recorded.h"
#include "lib/summarize.h"
#include "report/summary.h"
#include "stats/stored/stored.h"

#define US NS_PER_US
#define COUNT 6000
#define LIMIT "--fail-above", "request p99 +20%"

enum shape {
	STALLS,	   /* requests of 100 µs, and one in 500 of 20 ms */
	AFTERMATH, /* and midway between those, 11 of 500 µs */
};

enum note {
	NO_NOTE,
	RECORDS,
	RELEASED_JSON,
};

static struct script *requests(enum shape shape, uint64_t stall_ns)
{
	struct script *script = script_new(NULL);
	uint64_t now_ns = 1;

	for (uint64_t i = 1; i <= COUNT; i++) {
		bool slow = shape == AFTERMATH && i % 500 >= 250 && i % 500 < 261;

		now_ns = add_span(script, 1, now_ns,
				  !(i % 500) ? stall_ns
				  : slow     ? 500 * US
					     : 100 * US,
				  "request");
		if (i == 300)
			now_ns = add_span(script, 1, now_ns, US, "unkept");
	}
	return script;
}

static void put_blob(struct buffer *note, const void *data, size_t size)
{
	uint8_t *room = buffer_room(note, VARINT_MAX_BYTES + size);

	note->size += (size_t)(blob_put(room, data, size) - room);
}

static void store(struct tracer_cursor *cursor, const struct summary *summary, enum note kind)
{
	struct buffer note = { 0 }, json = { 0 };

	if (kind == RECORDS) {
		assert_int_equal(summary_store(summary, &note), 0);
	} else {
		assert_int_equal(report_json(summary, &json), 0);
		put_blob(&note, "tracer summary", strlen("tracer summary"));
		put_blob(&note, json.data, json.size);
	}
	assert_int_equal(tracer_cursor_record_note(cursor, note.data, note.size), 0);
	buffer_release(&note);
	buffer_release(&json);
}

static const char *whole(struct script *script, const char *name)
{
	script_save(script, temp_path(name));
	script_free(script);
	return temp_path(name);
}

/* As with --trigger request=5ms. */
static const char *excerpts(struct script *script, enum note note, const char *name)
{
	const struct tracer_trigger trigger = { "request", 5 * NS_PER_MS };
	struct tracer_cursor *cursor = tracer_cursor_open(whole(script, name), NULL, NULL);
	struct summary *summary = summary_new(cursor, NULL);
	struct buffer file = { 0 };
	TRACER_OPTS(tracer_sink, sink, .write = write_to_buffer, .ctx = &file);
	TRACER_OPTS(tracer_record_opts, opts, .triggers = &trigger, .nr_triggers = 1);

	assert_int_equal(tracer_cursor_record_with(cursor, &sink, &opts, NULL), 0);
	drain_cursor(cursor, summary);
	assert_int_equal(summary_update(summary), 0);
	if (note != NO_NOTE)
		store(cursor, summary, note);
	summary_free(summary);
	tracer_cursor_free(cursor);
	write_file(temp_path(name), file.data, file.size);
	buffer_release(&file);
	return temp_path(name);
}

static const char *stalling(enum shape shape, enum note note)
{
	return excerpts(requests(shape, 20 * NS_PER_MS), note, format("%d-%d", shape, note));
}

static struct process *exits(int status, const char *const *args)
{
	struct process *cli = cli_run(args);

	assert_exits(cli, status);
	return cli;
}

static void assert_near(json_t *root, const char *path, uint64_t ns)
{
	assert_in_range(json_int(root, path), ns - ns / 100, ns + ns / 100);
}

static void diff_judges_the_whole_run(void **state)
{
	const char *all = whole(requests(STALLS, 20 * NS_PER_MS), "all");

	for (enum note note = RECORDS; note <= RELEASED_JSON; note++) {
		const char *before = stalling(STALLS, note), *after = stalling(AFTERMATH, note);
		json_t *root = json_parse(
			process_out(exits(3, ARGV("diff", "--json", before, after, LIMIT))));

		assert_near(root, "checks/0/before", 100 * US);
		assert_near(root, "checks/0/after", 500 * US);
		assert_int_equal(json_num(root, "spans/request/figures/count/after"), COUNT);
		assert_int_equal(json_num(root, "spans/request/figures/mean/after"), 148600);
		assert_string_equal(json_text(root, "after/figures_from"), "stored");
		exits(3, ARGV("diff", before, after, "--name", "req*", LIMIT));
		exits(3, ARGV("diff", all, after, LIMIT));
		exits(0, ARGV("diff", all, before, "--fail-above", "* count +0%", LIMIT));
	}
}

static void one_instance_more_in_a_stored_tail_is_noise(void **state)
{
	const char *paths[2];

	for (uint64_t side = 0; side < 2; side++) {
		struct script *script = script_new(NULL);
		uint64_t now_ns = 1;

		for (uint64_t i = 0; i < 1000; i++)
			now_ns = add_span(script, 1, now_ns, i < 10 + side ? NS_PER_MS : US,
					  "request");
		paths[side] = excerpts(script, RECORDS, format("%lu", side));
	}
	assert_contains(process_out(exits(0, ARGV("diff", paths[0], paths[1], LIMIT))),
			"but within the noise");
}

static void excerpts_alone_get_no_verdict(void **state)
{
	const char *stored = stalling(STALLS, RECORDS), *bare = stalling(AFTERMATH, NO_NOTE);
	const char *text = process_out(exits(0, ARGV("diff", stored, bare)));

	assert_contains(text, "loss unknown; only excerpts");
	assert_contains(text, "seen in one only");
	assert_null(strstr(text, "SLOWER"));
	assert_contains(process_err(exits(1, ARGV("diff", stored, bare, LIMIT))),
			"the second recording holds excerpts");
	assert_contains(process_err(exits(1, ARGV("diff", stored, stored, "--from", "1ms", LIMIT))),
			"the first recording holds excerpts");
}

static void explain_gives_the_whole_runs_percentiles(void **state)
{
	for (enum note note = RECORDS; note <= RELEASED_JSON; note++) {
		json_t *root =
			cli_json(cli_run(ARGV("explain", "--json", stalling(AFTERMATH, note))));

		assert_string_equal(json_text(root, "verdict"), "explained");
		assert_near(root, "wall_ns/p99", 500 * US);
		assert_int_equal(json_int(root, "count"), COUNT);
		assert_int_equal(json_int(root, "slow/kept"), 12);
		assert_int_equal(json_int(root, "lost_events"), 0);
		if (note == RELEASED_JSON) {
			assert_true(json_is_null(json_at(root, "slow/count")));
			continue;
		}
		assert_int_equal(json_int(root, "slow/count"), 144);
		assert_near(root, "slow/p50_ns", 500 * US);
		assert_contains(json_text(root, "caveats/1"), "only 12 of the 144 slow");
	}
}

static void explain_claims_nothing_that_was_not_kept(void **state)
{
	const char *untriggered = excerpts(requests(AFTERMATH, 100 * US), RECORDS, "a");
	const char *even = excerpts(requests(STALLS, 100 * US), RECORDS, "b");
	json_t *root = cli_json(cli_run(ARGV("explain", "--json", stalling(STALLS, NO_NOTE))));

	assert_true(json_is_null(json_at(root, "wall_ns/p99")));
	assert_true(json_is_null(json_at(root, "lost_events")));
	assert_null(strstr(
		process_out(exits(0, ARGV("explain", stalling(STALLS, RECORDS), "--to", "1s"))),
		"p99"));
	assert_contains(process_out(exits(0, ARGV("explain", untriggered, "request"))),
			"The excerpts hold too little");
	assert_contains(process_out(exits(0, ARGV("explain", even))), "none of 6,000 instances");
}

static void reports_say_whose_figures_they_have(void **state)
{
	for (enum note note = RECORDS; note <= RELEASED_JSON; note++) {
		const char *path = stalling(STALLS, note), *page = temp_path("page");
		struct process *cli = exits(0, ARGV("report", "--json", path, "--name", "unkept"));

		assert_int_equal(json_array_size(json_at(cli_json(cli), "spans")), 1);
		assert_string_equal(process_err(cli), "");
		exits(0, ARGV("report", path, "--html", page));
		assert_contains(read_file(page, NULL),
				"<td>request</td><td data-value=\"6000.000\">");
		assert_int_equal(!strstr(read_file(page, NULL), "id=\"histograms\""),
				 note == RELEASED_JSON);
		cli = exits(0, ARGV("report", path, "--tid", "1"));
		assert_contains(process_out(cli), "loss unknown");
		assert_contains(process_out(cli), "These are not the run's figures");
	}
}

/* Only a quarter of the samples are in the stall that is kept. */
static void the_samples_of_excerpts_do_not_pass_for_the_runs(void **state)
{
	struct script *script = script_new(&(struct tracer_info){ .sample_period_ns = NS_PER_MS });
	const char *path, *page = temp_path("page");
	struct process *cli;

	for (uint64_t i = 1; i <= 4; i++) {
		script_begin(script, 1, i * 10 * NS_PER_S, "request");
		SCRIPT_VARINTS(script, 1, i * 10 * NS_PER_S + US, EVENT_CPU_SAMPLE, STACK_NONE,
			       script_stack(script, i == 4 ? "stall" : "serve", 0), 0, 0);
		script_end(script, 1, i * 10 * NS_PER_S + (i == 4 ? 20 : 1) * NS_PER_MS, "request");
		for (uint64_t j = 0; j < 20000; j++)
			add_span(script, 1, (i * 10 + 1) * NS_PER_S + j * 100 * US, US, "other");
	}
	path = excerpts(script, RECORDS, "samples");
	cli = exits(0, ARGV("report", "--json", path, "--name", "request"));
	assert_string_equal(json_text(cli_json(cli), "spans/0/samples/hottest/0/name"), "serve");
	assert_int_equal(json_int(cli_json(cli), "spans/0/samples/count"), 4);
	assert_int_equal(json_int(cli_json(cli), "kept/spans/0/samples/count"), 1);
	exits(0, ARGV("report", path, "--html", page));
	assert_contains(read_file(page, NULL), "These are not the run's samples");
	cli = exits(0, ARGV("export", path, "--format", "folded"));
	assert_string_equal(process_out(cli), "span:request;stall 1\n");
	assert_contains(process_err(cli), "not the run's profile");
}

static const char *cut_short(const char *path)
{
	size_t size;

	read_file(path, &size);
	assert_int_equal(truncate(path, (off_t)(size - sizeof(struct chunk_header) - 1)), 0);
	return path;
}

static void a_file_that_was_cut_short_is_partial(void **state)
{
	const char *all = whole(requests(STALLS, 100 * US), "all"), *cut = temp_path("cut");
	size_t size;
	const char *data = read_file(all, &size);

	write_file(cut, data, size - 1);
	assert_true(json_is_true(json_at(cli_json(cli_run(ARGV("report", "--json", cut))),
					 "spans/request/partial")));
	assert_true(json_is_true(
		json_at(cli_json(cli_run(ARGV("explain", "--json", cut))), "partial")));
	assert_contains(process_out(exits(0, ARGV("diff", all, cut, LIMIT))),
			"in what was recorded");
	assert_contains(
		process_err(exits(1, ARGV("diff", all, cut, "--fail-above", "request count +1%"))),
		"is not known");
	assert_contains(process_out(exits(0, ARGV("report", cut_short(stalling(STALLS, NO_NOTE))))),
			"left out uncounted events");
}

static void names_of_the_wrong_kind_are_told_of(void **state)
{
	const char *path = "tests/fixtures/format-1.trace";

	assert_contains(
		process_err(exits(1, ARGV("diff", path, path, "--fail-above", "queued p99 +5%"))),
		"is a flow");
	assert_contains(process_err(exits(0, ARGV("report", path, "--name", "blocked"))),
			"nothing in the trace is called");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(diff_judges_the_whole_run),
		TEST(one_instance_more_in_a_stored_tail_is_noise),
		TEST(excerpts_alone_get_no_verdict),
		TEST(explain_gives_the_whole_runs_percentiles),
		TEST(explain_claims_nothing_that_was_not_kept),
		TEST(reports_say_whose_figures_they_have),
		TEST(the_samples_of_excerpts_do_not_pass_for_the_runs),
		TEST(a_file_that_was_cut_short_is_partial),
		TEST(names_of_the_wrong_kind_are_told_of),
	};

	return RUN_TESTS(tests);
}
