// SPDX-License-Identifier: BSD-2-Clause
/* Incidents, of scripted traces: which moments get one, what it holds, and the folder's upkeep. */
#include <glob.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cursor/cursor.h"
#include "events/names.h"
#include "incident/incidents.h"
#include "lib/recorded.h"
#include "lib/scene.h"

/* A scene's times are in microseconds. */
#define MS 1e3
#define SECOND 1e6
#define MAX_INCIDENTS 128

static const struct tracer_trigger trigger = { "request", 50 * NS_PER_MS };
static const struct incident_settings triggered = { &trigger, 1, 0 }, learned = { 0 };

struct outcome {
	json_t *json[MAX_INCIDENTS]; /* as --exec would get it */
	size_t count;
	const char *notices;
};

static struct actor *server_new(void)
{
	struct actor *server = actor_new(scene_new(TRACER_ORIGIN_BPF), 7, "server");

	server->stack = "read\nfetch_row\nmain";
	return at(server, SECOND);
}

static void serve(struct actor *server, const char *op, double wait, enum tracer_wait reason)
{
	enter(server, "request");
	annotate_text(server, "op", op);
	work(server, "parse", 100 + 20 * scene_random(server->scene));
	if (wait > 0)
		block(server, reason, wait, NULL, 0);
	leave(server);
	batch_flush(script_thread(server->scene->script, server->tid),
		    script_sink(server->scene->script));
}

static void serve_for(struct actor *server, double time, double period)
{
	double end = server->now + time;

	while (server->now < end) {
		serve(server, "get", 0, 0);
		server->now += period;
	}
}

/* No file may grow past @max_file_bytes meanwhile. */
static struct outcome watch_limited(struct scene *scene, const struct incident_settings *settings,
				    rlim_t max_file_bytes)
{
	struct recorded *heard = recorded_new();
	TRACER_OPTS(tracer_cursor_opts, opts, .notice = recorded_notice, .notice_ctx = heard);
	struct tracer_cursor *cursor = script_cursor(scene->script, &opts);
	struct outcome outcome = { 0 };
	struct incidents *incidents;
	struct incident *incident;
	struct folder folder;
	struct rlimit usual;

	getrlimit(RLIMIT_FSIZE, &usual);
	setrlimit(RLIMIT_FSIZE,
		  &(struct rlimit){ min_u64(max_file_bytes, usual.rlim_cur), usual.rlim_max });
	assert_int_equal(folder_open(&folder, temp_path("new/folder"), NULL), 0);
	incidents = incidents_new(cursor, &folder, 0, NULL);
	assert_int_equal(incidents_configure(incidents, settings, NULL), 0);
	while (!tracer_cursor_done(cursor))
		assert_true(tracer_cursor_poll(cursor, NULL, 16) >= 0);
	assert_int_equal(incidents_status(incidents), 0);
	incidents_finish(incidents);
	setrlimit(RLIMIT_FSIZE, &usual);
	while ((incident = incidents_take(incidents))) {
		assert_in_range(outcome.count, 0, MAX_INCIDENTS - 1);
		outcome.json[outcome.count++] =
			json_parse(format("%.*s", (int)incident->json.size, incident->json.data));
		incident_free(incident);
	}
	incidents_free(incidents);
	tracer_cursor_free(cursor);
	folder_close(&folder);
	outcome.notices = heard->notices;
	return outcome;
}

static struct outcome watch(struct scene *scene, const struct incident_settings *settings)
{
	return watch_limited(scene, settings, RLIM_INFINITY);
}

static const char *file_of(json_t *json, const char *ending)
{
	return temp_path(format("new/folder/%s%s", json_text(json, "incident/name"), ending));
}

static size_t count_files(const char *pattern, uint64_t *bytes)
{
	glob_t found = { 0 };
	struct stat status;
	size_t count;

	glob(temp_path(format("new/folder/%s", pattern)), 0, NULL, &found);
	count = found.gl_pathc;
	for (size_t i = 0; bytes && i < count; i++)
		*bytes += stat(found.gl_pathv[i], &status) ? 0 : (uint64_t)status.st_size;
	globfree(&found);
	return count;
}

static int64_t slowest_ms(json_t *json)
{
	return json_int(json, "incident/slowest/dur_ns") / (int64_t)NS_PER_MS;
}

/* The second needs the sites and the stack that came before the first, and not its cause. */
static void each_slow_moment_is_recorded_and_explained_alone(void **state)
{
	struct actor *server = server_new();
	struct outcome outcome;

	serve_for(server, 60 * SECOND, SECOND);
	serve(server, "export\033[2J", 300 * MS, TRACER_WAIT_FUTEX);
	serve_for(server, 3 * SECOND, SECOND);
	serve(server, "import", 80 * MS, TRACER_WAIT_IO);
	serve_for(server, 3 * SECOND, SECOND);
	outcome = watch(server->scene, &triggered);

	assert_int_equal(outcome.count, 2);
	assert_int_equal(slowest_ms(outcome.json[0]), 300);
	assert_string_equal(json_text(outcome.json[0], "incident/slowest/fields/op"),
			    "export\033[2J");
	assert_lacks(read_file(file_of(outcome.json[0], ".txt"), NULL), "\033");
	assert_contains(json_text(outcome.json[0], "incident/summary"), "on a lock");
	assert_contains(
		json_text(outcome.json[1], "incident/summary"),
		"request (import) took 80.1 ms, over its trigger of 50.0 ms: 100% waiting for I/O");
	for (size_t i = 0; i < outcome.count; i++) {
		json_t *stored = json_parse(read_file(file_of(outcome.json[i], ".json"), NULL));
		struct recorded *recorded = recorded_read(json_text(stored, "incident/recording"));

		assert_true(json_equal(stored, outcome.json[i]));
		assert_string_equal(recorded->notices, "");
		assert_in_range(trace_count_exactly(&recorded->trace, "end parse"), 61, 66);
		assert_int_equal(json_int(stored, "slow/count"), 1);
		assert_contains(read_file(file_of(stored, ".txt"), NULL), "read < fetch_row");
	}
	assert_int_equal(count_files("*", NULL), 6);
}

static void a_storm_is_one_incident_until_it_gets_much_worse(void **state)
{
	struct actor *server = server_new();
	struct outcome outcome;

	serve_for(server, SECOND, 10 * MS);
	for (int i = 0; i < 1000; i++)
		serve(server, "get", i == 800 ? 400 * MS : 60 * MS, TRACER_WAIT_IO);
	serve_for(server, 3 * SECOND, 10 * MS);
	outcome = watch(server->scene, &triggered);

	assert_int_equal(outcome.count, 2);
	assert_int_equal(slowest_ms(outcome.json[0]), 60);
	assert_int_equal(slowest_ms(outcome.json[1]), 400);
	assert_contains(outcome.notices,
			format("recorded: %ld, of up to 60.1 ms",
			       1000 - json_int(outcome.json[0], "incident/slow_count") -
				       json_int(outcome.json[1], "incident/slow_count")));
}

static void a_span_that_hangs_is_an_incident_before_it_ends(void **state)
{
	struct actor *server = server_new(), *other = actor_new(server->scene, 8, "other");
	struct outcome outcome;

	serve_for(server, SECOND, 10 * MS);
	enter(server, "request");
	for (int ms = 0; ms < 8000; ms++)
		mark(at(other, server->now + ms * MS), "tick");
	outcome = watch(server->scene, &triggered);

	assert_int_equal(outcome.count, 1);
	assert_string_equal(json_text(outcome.json[0], "incident/slowest/status"), "open");
	assert_in_range(slowest_ms(outcome.json[0]), 5000, 5200);
	assert_int_equal(json_array_size(json_at(outcome.json[0], "stuck")), 1);
}

/* A thread that comes back from a gap in the recording must not end it. */
static void an_async_span_is_whole_though_another_thread_wakes_in_it(void **state)
{
	struct actor *loop = server_new(), *other = actor_new(loop->scene, 8, "other");
	struct tracer_record_opts opts = { .sz = sizeof(opts),
					   .triggers = &trigger,
					   .nr_triggers = 1 };

	for (uint64_t id = 1; id <= 2; id++) {
		async_steps(at(loop, (double)id * 10 * SECOND), "request", id, ASYNC_BEGIN, 0,
			    NULL);
		mark(at(other, loop->now + 100 * MS), "tick");
		mark(at(other, loop->now + 5 * SECOND), "tick");
		async_steps(at(loop, loop->now + 2 * SECOND), "request", id, ASYNC_END, 0, NULL);
	}
	record_to_file(script_cursor(loop->scene->script, NULL), &opts, temp_path("kept"));
	assert_int_equal(
		trace_count_exactly(&recorded_read(temp_path("kept"))->trace, "end request"), 2);
}

/* One request in 500 waits for up to 100 ms, day and night. */
static void learned_thresholds_put_up_with_what_is_usual(void **state)
{
	struct actor *server = server_new();
	struct outcome outcome;

	for (int i = 1; i <= 60000; i++)
		serve(at(server, server->now + 200 * MS), "get",
		      i % 500 ? 0 : 100 * MS * scene_random(server->scene), TRACER_WAIT_IO);
	serve(server, "get", 250 * MS, TRACER_WAIT_FUTEX);
	outcome = watch(server->scene, &learned);

	assert_in_range(outcome.count, 2, 10);
	assert_int_equal(slowest_ms(outcome.json[outcome.count - 1]), 250);
	assert_true(
		json_is_true(json_at(outcome.json[outcome.count - 1], "incident/slowest/learned")));
	/* The others are all of the first hour, and a scene starts at 01:46. */
	assert_true(strcmp(json_text(outcome.json[outcome.count - 2], "incident/time"),
			   "2001-09-09T02:46") < 0);
	assert_string_equal(outcome.notices, "");
}

static void serve_slow_moments(struct actor *server, int count)
{
	for (int i = 0; i < count; i++) {
		serve_for(server, 2 * SECOND, 20 * MS);
		serve(server, "get", (60 + i) * MS, TRACER_WAIT_IO);
	}
}

static void incidents_that_never_stop_are_held_to_a_rate(void **state)
{
	struct actor *server = server_new();

	for (int i = 0; i < 100; i++)
		serve(at(server, server->now + 2 * SECOND), "get", 60 * MS, TRACER_WAIT_IO);
	/* After the burst, one for each of the three minutes. */
	assert_int_equal(watch(server->scene, &triggered).count, 60 + 3);
}

static void the_oldest_go_at_the_cap_and_only_ours(void **state)
{
	static const char *const others[] = { "notes.txt", "incident-old.trace",
					      "incident-19000101T000000.000Z.keep.trace",
					      "incident-19000101T000000.000Z.trace.gz" };
	const struct incident_settings capped = { &trigger, 1, 64 * KIB };
	const char *link = temp_path("new/folder/incident-19000101T000000.000Z.json");
	struct actor *server = server_new();
	struct outcome outcome;
	uint64_t bytes = 0;
	size_t nr_kept;

	watch(server_new()->scene, &capped);
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		write_file(temp_path(format("new/folder/%s", others[i])), "mine", 4);
	assert_int_equal(symlink(others[0], link), 0);
	serve_slow_moments(server, 20);
	outcome = watch(server->scene, &capped);

	assert_int_equal(outcome.count, 20);
	nr_kept = count_files("incident-2001*", &bytes) / 3;
	assert_in_range(bytes, 40 * KIB, 64 * KIB);
	for (size_t i = 0; i < outcome.count; i++)
		assert_int_equal(
			count_files(format("%s.*", json_text(outcome.json[i], "incident/name")),
				    NULL),
			i < outcome.count - nr_kept ? 0 : 3);
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		assert_int_equal(count_files(others[i], NULL), 1);
	assert_string_equal(read_file(link, NULL), "mine");
}

static void a_failed_write_costs_no_other_incident(void **state)
{
	struct actor *server = server_new(), *later = server_new();
	struct outcome outcome;

	serve_slow_moments(server, 1);
	watch(server->scene, &triggered);
	serve_for(at(later, 100 * SECOND), 2 * SECOND, 0.1 * MS);
	serve(later, "large", 70 * MS, TRACER_WAIT_IO);
	later->now += 600 * SECOND;
	serve_slow_moments(later, 6);
	outcome = watch_limited(later->scene, &triggered, 32 * KIB);

	assert_contains(json_text(outcome.json[0], "incident/summary"),
			"cannot write it: File too");
	assert_true(json_is_null(json_at(outcome.json[0], "incident/recording")));
	assert_int_equal(count_files("*.part", NULL), 0);
	assert_int_equal(count_files("incident-20010909T0146*", NULL), 3);
	assert_string_equal(json_text(outcome.json[6], "verdict"), "explained");
}

static void what_a_killed_watch_left_is_finished_or_cleared(void **state)
{
	struct actor *server = server_new();
	struct outcome outcome;
	const char *trace, *bytes;
	size_t size;

	serve_slow_moments(server, 1);
	outcome = watch(server->scene, &triggered);
	trace = file_of(outcome.json[0], ".trace");
	bytes = read_file(trace, &size);
	write_file(temp_path("new/folder/incident-20200101T000000.000Z.trace.part"), bytes,
		   size - 9);
	write_file(temp_path("new/folder/incident-20200101T000000.000Z.txt.part"), "half", 4);
	write_file(temp_path("new/folder/incident-20210101T000000.000Z.trace.part"), "", 0);
	outcome = watch(server_new()->scene, &triggered);

	assert_int_equal(outcome.count, 1);
	assert_string_equal(json_text(outcome.json[0], "incident/reason"), "recovered");
	assert_int_equal(json_int(outcome.json[0], "count"), 101);
	assert_int_equal(count_files("incident-2020*", NULL), 3);
	assert_int_equal(count_files("*", NULL), 6);
}

static int note_name(const struct tracer_event *event, void *last)
{
	*(const char **)last = format("%s", event->name);
	return 0;
}

static void named_event(struct script *script, uint64_t ts_ns, enum site_kind kind,
			const char *name)
{
	uint8_t payload[64] = { VALUE_STR }, *end = blob_put(payload + 1, name, strlen(name));

	script_event(script, 7, ts_ns, script_site(script, kind, "", *name ? "sname" : NULL),
		     payload, *name ? (size_t)(end - payload) : 0);
}

static void idle_names_make_room_and_an_open_span_keeps_its_own(void **state)
{
	TRACER_OPTS(tracer_callbacks, callbacks, .span_end = note_name);
	TRACER_OPTS(tracer_cursor_opts, opts, .callbacks = &callbacks);
	struct script *script = script_new(NULL);
	struct tracer_cursor *cursor;
	const char *last = NULL;
	uint64_t ts_ns = 1;

	named_event(script, ts_ns++, SITE_NAMED_BEGIN, "outer");
	for (int i = 0; i < 2 * MAX_RUN_TIME_NAMES; i++) {
		named_event(script, ts_ns++, SITE_NAMED_BEGIN, format("name%d", i));
		named_event(script, ts_ns++, SITE_NAMED_END, "");
	}
	named_event(script, ts_ns++, SITE_NAMED_END, "");
	cursor = script_cursor(script, &opts);
	for (int i = 1000; i <= 2 * MAX_RUN_TIME_NAMES; i += 1000) {
		assert_int_equal(tracer_cursor_poll(cursor, &last, 2000 + (i == 1000)),
				 2000 + (i == 1000));
		assert_string_equal(last, format("name%d", i - 1));
		cursor_free_idle_names(cursor);
	}
	while (!tracer_cursor_done(cursor))
		tracer_cursor_poll(cursor, &last, 0);
	assert_string_equal(last, "outer");
	tracer_cursor_free(cursor);
	script_free(script);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(each_slow_moment_is_recorded_and_explained_alone),
		TEST(a_storm_is_one_incident_until_it_gets_much_worse),
		TEST(a_span_that_hangs_is_an_incident_before_it_ends),
		TEST(an_async_span_is_whole_though_another_thread_wakes_in_it),
		TEST(learned_thresholds_put_up_with_what_is_usual),
		TEST(incidents_that_never_stop_are_held_to_a_rate),
		TEST(the_oldest_go_at_the_cap_and_only_ours),
		TEST(a_failed_write_costs_no_other_incident),
		TEST(what_a_killed_watch_left_is_finished_or_cleared),
		TEST(idle_names_make_room_and_an_open_span_keeps_its_own),
	};

	return RUN_TESTS(tests);
}
