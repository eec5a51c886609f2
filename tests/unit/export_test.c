// SPDX-License-Identifier: BSD-2-Clause
/* The exporters as a program uses them: its own live events, its own sinks, and their failures. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <tracer/consumer.h>
#include <tracer/probe.h>

#include "lib/e2e.h"
#include "lib/script.h"

struct memory {
	char text[1 << 16];
	size_t size;
	unsigned int writes;
	int result;
};

static int to_memory(const void *data, size_t size, void *ctx)
{
	struct memory *memory = ctx;

	memory->writes++;
	if (memory->result)
		return memory->result;
	assert_true(size < sizeof(memory->text) - memory->size);
	memcpy(memory->text + memory->size, data, size);
	memory->size += size;
	return 0;
}

static size_t count_of(const char *text, const char *part)
{
	size_t count = 0;

	for (; (text = strstr(text, part)); text++)
		count++;
	return count;
}

static void a_program_exports_its_own_events(void **state)
{
	struct tracer_cursor *cursor = tracer_cursor_self(NULL, NULL);
	struct memory memory = { 0 };
	TRACER_OPTS(tracer_sink, sink, .write = to_memory, .ctx = &memory);
	TRACER_OPTS(tracer_export_opts, opts, .format = TRACER_EXPORT_NDJSON, .sink = &sink);

	assert_non_null(cursor);
	for (int i = 0; i < 10; i++) {
		TRACER_SCOPE("work", TRACER_I64("i", i));
	}
	TRACER_BEGIN("unfinished");
	tracer_cursor_stop(cursor);
	assert_int_equal(tracer_export(cursor, &opts, NULL), 0);
	tracer_cursor_free(cursor);
	assert_int_equal(count_of(memory.text, "\"name\":\"work\""), 10);
	assert_contains(memory.text, "\"fields\":{\"i\":9}");
	assert_contains(memory.text, "\"name\":\"unfinished\",\"dur_ns\":null,\"status\":\"open\"");
	/* Nothing watched the scheduler. */
	assert_int_equal(count_of(memory.text, "\"on_cpu_ns\":null"), 11);
}

static int open_in_memory(const char *name, struct tracer_sink *sink, void *memory)
{
	sink->write = to_memory;
	sink->ctx = memory;
	return 0;
}

static void every_format_takes_every_kind_of_event(void **state)
{
	static const char *const names[] = { "a-span", "a-mark",   "an-event",	"a-counter",
					     "a-flow", "an-alloc", "still-open" };
	char text[2000];

	memset(text, 0xff, sizeof(text));
	for (enum tracer_export_format id = 0; id <= TRACER_EXPORT_NDJSON; id++) {
		struct tracer_cursor *cursor = tracer_cursor_self(NULL, NULL);
		struct memory memory = { 0 };
		TRACER_OPTS(tracer_sink, sink, .write = to_memory, .ctx = &memory);
		TRACER_OPTS(tracer_export_opts, opts, .format = id, .sink = &sink,
			    .open = open_in_memory, .open_ctx = &memory);
		uint64_t flow = TRACER_FLOW_BEGIN("a-flow");

		{
			TRACER_SCOPE("a-span", TRACER_STRN("status", text, sizeof(text)));
			TRACER_MARK("a-mark");
		}
		TRACER_EVENT("an-event", TRACER_BYTES("bytes", text, 200), TRACER_F64("half", 0.5),
			     TRACER_STR("null", NULL));
		TRACER_COUNTER("a-counter", INT64_MIN);
		TRACER_FLOW_END("a-flow", flow);
		TRACER_ALLOC("an-alloc", 100);
		TRACER_ALLOC_FLUSH("an-alloc");
		TRACER_BEGIN("still-open");
		tracer_cursor_stop(cursor);
		assert_int_equal(tracer_export(cursor, &opts, NULL), 0);
		tracer_cursor_free(cursor);
		for (size_t i = 0; i < ARRAY_SIZE(names); i++)
			assert_non_null(
				memmem(memory.text, memory.size, names[i], strlen(names[i])));
	}
}

/* Each thread has one span, inside that of the thread before. */
static struct tracer_cursor *overlapping_threads(pid_t count, bool unordered)
{
	TRACER_OPTS(tracer_cursor_opts, opts, .unordered = unordered);
	struct script *script = script_new(NULL);
	struct tracer_cursor *cursor;

	for (pid_t tid = 1; tid <= count; tid++) {
		script_begin(script, tid, (uint64_t)tid, "span");
		script_end(script, tid, 100000 - (uint64_t)tid, "span");
	}
	cursor = script_cursor(script, &opts);
	script_free(script);
	return cursor;
}

static void a_sink_that_fails_ends_the_export(void **state)
{
	struct tracer_cursor *cursor = overlapping_threads(2000, false);
	struct memory memory = { .result = -ENOSPC };
	TRACER_OPTS(tracer_sink, sink, .write = to_memory, .ctx = &memory);
	TRACER_OPTS(tracer_export_opts, opts, .format = TRACER_EXPORT_CHROME, .sink = &sink);
	struct tracer_error error;

	assert_int_equal(tracer_export(cursor, &opts, &error), -ENOSPC);
	assert_contains(error.cause, "No space left");
	assert_int_equal(memory.writes, 1);
	/* The cursor is still good, and no longer calls the exporter that was freed. */
	assert_true(tracer_cursor_poll(cursor, NULL, 0) > 0);
	tracer_cursor_free(cursor);
}

static void options_are_checked(void **state)
{
	struct tracer_cursor *cursor = overlapping_threads(1, false);
	struct memory memory = { 0 };
	TRACER_OPTS(tracer_sink, sink, .write = to_memory, .ctx = &memory);
	TRACER_OPTS(tracer_export_opts, opts, .format = TRACER_EXPORT_CTF, .sink = &sink);
	struct tracer_exporter *exporter;
	struct tracer_error error;

	assert_int_equal(tracer_export(cursor, NULL, &error), -EINVAL);
	assert_contains(error.remedy, "sink");
	assert_int_equal(tracer_export(cursor, &opts, &error), -EINVAL);
	assert_contains(error.remedy, "open function");
	opts.format = (enum tracer_export_format)(TRACER_EXPORT_OTLP + 1);
	assert_int_equal(tracer_export(cursor, &opts, &error), -EINVAL);
	assert_true(error.bad_usage);

	opts.format = TRACER_EXPORT_CHROME;
	opts.flags = TRACER_EXPORT_OFF_CPU;
	assert_int_equal(tracer_export(cursor, &opts, &error), -EINVAL);
	opts.flags = 0;
	exporter = tracer_exporter_new(cursor, &opts, NULL);
	assert_int_equal(tracer_exporter_finish(exporter, NULL), 0);
	assert_int_equal(tracer_exporter_finish(exporter, NULL), -EINVAL);
	assert_int_equal(json_array_size(json_at(json_parse(memory.text), "traceEvents")), 0);
	tracer_exporter_free(exporter);
	tracer_exporter_free(NULL);
	tracer_cursor_free(cursor);
}

static int append_to_file(const void *data, size_t size, void *path)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);

	assert_int_equal(write(fd, data, size), size);
	return close(fd);
}

static int open_in_directory(const char *name, struct tracer_sink *sink, void *nr_files)
{
	++*(int *)nr_files;
	sink->write = append_to_file;
	sink->ctx = format("%s/%s", temp_path("ctf"), name);
	return 0;
}

static void ctf_takes_events_that_are_out_of_order(void **state)
{
	int nr_files = 0;
	TRACER_OPTS(tracer_export_opts, opts, .format = TRACER_EXPORT_CTF,
		    .open = open_in_directory, .open_ctx = &nr_files);
	struct tracer_cursor *cursor;
	struct process *reader;

	if (process_wait(process_start(ARGV("sh", "-c", "command -v babeltrace2"))))
		skip_because("babeltrace2 is not installed");
	assert_int_equal(mkdir(temp_path("ctf"), 0700), 0);
	cursor = overlapping_threads(70, true);
	assert_int_equal(tracer_export(cursor, &opts, NULL), 0);
	tracer_cursor_free(cursor);
	assert_int_equal(nr_files, TRACER_EXPORT_MAX_FILES);
	reader = process_run(ARGV("babeltrace2", temp_path("ctf")));
	assert_exits(reader, 0);
	assert_string_equal(process_err(reader), "");
	assert_int_equal(count_of(process_out(reader), " span_end:span: "), 64);
	assert_int_equal(count_of(process_out(reader), "\n"), 2 * 70);
	assert_contains(process_out(reader), "tid = 70 }, { ts_ns = 99930, kind = \"span_end\"");
}

static void export_script(struct script *script, enum tracer_export_format id,
			  struct memory *memory)
{
	TRACER_OPTS(tracer_sink, sink, .write = to_memory, .ctx = memory);
	TRACER_OPTS(tracer_export_opts, opts, .format = id, .sink = &sink);
	struct tracer_cursor *cursor = script_cursor(script, NULL);

	assert_int_equal(tracer_export(cursor, &opts, NULL), 0);
	tracer_cursor_free(cursor);
	script_free(script);
}

static void what_is_not_known_is_not_zero(void **state)
{
	struct script *script = script_new(&(struct tracer_info){ .origin = TRACER_ORIGIN_SELF });
	struct memory memory = { 0 };

	script_end(script, 1, 10, "early");
	script_begin(script, 1, 20, "unwatched");
	script_end(script, 1, 50, "unwatched");
	SCRIPT_VARINTS(script, 1, 60, script_site(script, SITE_FLOW_END, "queued", "uid"),
		       VALUE_U64, 0);
	export_script(script, TRACER_EXPORT_NDJSON, &memory);
	assert_contains(memory.text, "\"status\":\"no_begin\",\"depth\":null");
	assert_contains(memory.text, "\"blocked_ns\":null,\"unknown_ns\":30");
	assert_contains(memory.text, "\"name\":\"queued\",\"id\":null");
}

static void perfetto_s_top_bucket_has_no_maximum(void **state)
{
	struct script *script = script_new(NULL);
	struct memory memory = { 0 };

	SCRIPT_VARINTS(script, 1, 10, script_site(script, SITE_ALLOC_FLUSH, "heap", NULL), 900,
		       ALLOC_BUCKETS + ALLOC_WORD_BUCKETS - 1, 1);
	export_script(script, TRACER_EXPORT_PERFETTO, &memory);
	assert_non_null(memmem(memory.text, memory.size, "800+", strlen("800+")));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_program_exports_its_own_events),
		TEST(every_format_takes_every_kind_of_event),
		TEST(a_sink_that_fails_ends_the_export),
		TEST(options_are_checked),
		TEST(ctf_takes_events_that_are_out_of_order),
		TEST(what_is_not_known_is_not_zero),
		TEST(perfetto_s_top_bucket_has_no_maximum),
	};

	return RUN_TESTS(tests);
}
