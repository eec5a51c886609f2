// SPDX-License-Identifier: BSD-2-Clause
/* Stacks in the stream and in recordings: what a reader gets, however little of it is there. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <tracer/export.h>

#include "abi/file.h"
#include "format/stack_table.h"
#include "format/stack_writer.h"
#include "lib/script.h"
#include "lib/test.h"

#define TID 7
/* So many blocks, each with a long name of its own, define more than anyone keeps. */
#define MANY_BLOCKS 20000
#define NAME_BYTES 1000

struct run {
	struct script *script;
	struct stack_writer writer;
};

static struct run run_start(void)
{
	struct script *script = script_new(NULL);

	return (struct run){ script, { .sink = script_sink(script) } };
}

static void block_at(struct run *run, uint64_t ns, uint64_t kernel, uint64_t user)
{
	SCRIPT_VARINTS(run->script, TID, ns - 1, EVENT_SWITCH_OUT, 0, 1);
	SCRIPT_VARINTS(run->script, TID, ns, EVENT_BLOCK_STACKS, kernel, user);
	SCRIPT_VARINTS(run->script, TID, ns, EVENT_SWITCH_IN, 0, 1, 0, 0, 0, 0, 0, 0, 0);
	batch_flush(script_thread(run->script, TID), script_sink(run->script));
}

static const char *run_save(struct run *run)
{
	const char *path = temp_path("stacks.trace");

	script_save(run->script, path);
	script_free(run->script);
	stack_writer_release(&run->writer);
	return path;
}

static void read_blocks(struct tracer_cursor *cursor, tracer_event_fn fn, void *ctx)
{
	TRACER_OPTS(tracer_callbacks, callbacks, .sched = fn);

	assert_non_null(cursor);
	tracer_cursor_set_callbacks(cursor, &callbacks);
	while (!tracer_cursor_done(cursor))
		assert_true(tracer_cursor_poll(cursor, ctx, 0) >= 0);
	tracer_cursor_free(cursor);
}

static int check_members(const struct tracer_event *event, void *count)
{
	const struct tracer_sched *sched = event->sched;
	const struct tracer_frame *const *frames;

	if (sched->kind != TRACER_SCHED_RESUMED)
		return 0;
	assert_null(sched->kernel_frames);
	assert_string_equal(sched->user_stack, "handle\nlibc.so.6+0x85f16\n[unknown]");
	assert_true(sched->user_stack_cut);
	assert_int_equal(sched->user_frames->flags, TRACER_STACK_CUT);
	assert_int_equal(sched->user_frames->nr_frames, 3);
	assert_string_equal(sched->user_frames->advice, "add a flag");
	frames = sched->user_frames->frames;
	assert_int_equal(frames[0]->kind, TRACER_FRAME_PYTHON);
	assert_int_equal(frames[0]->flags, TRACER_FRAME_INLINED);
	assert_string_equal(frames[0]->file, "app.py");
	assert_int_equal(frames[0]->line, 42);
	assert_null(frames[0]->binary);
	assert_null(frames[1]->name);
	assert_string_equal(frames[1]->binary->path, "/lib/libc.so.6");
	assert_int_equal(frames[1]->binary->build_id_bytes, 3);
	assert_memory_equal(frames[1]->binary->build_id, "\1\0\3", 3);
	++*(int *)count;
	return 0;
}

static void a_frame_keeps_all_its_members(void **state)
{
	const struct tracer_binary libc = { "/lib/libc.so.6", (const uint8_t *)"\1\0\3", 3 };
	const struct tracer_frame *frames[] = {
		&(struct tracer_frame){ .kind = TRACER_FRAME_PYTHON,
					.flags = TRACER_FRAME_INLINED,
					.name = "handle",
					.file = "app.py",
					.line = 42 },
		&(struct tracer_frame){
			.kind = TRACER_FRAME_NATIVE, .binary = &libc, .address = 0x85f16 },
		&(struct tracer_frame){ 0 },
	};
	const struct tracer_stack stack = { 0, TRACER_STACK_CUT, ARRAY_SIZE(frames), frames,
					    "add a flag" };
	struct run run = run_start();
	uint64_t number = stack_writer_put(&run.writer, &stack);
	int count = 0;

	assert_int_equal(stack_writer_put(&run.writer, &stack), number);
	block_at(&run, 10, STACK_NONE, number);
	read_blocks(tracer_cursor_open(run_save(&run), NULL, NULL), check_members, &count);
	assert_int_equal(count, 1);
}

/* The block at each millisecond is in a function that is named for it, under main(). */
static const char *record_many(uint64_t count)
{
	static const struct tracer_binary program = { .path = "/bin/app" };
	char name[NAME_BYTES + 1];
	struct tracer_frame leaf = { .binary = &program, .name = name };
	const struct tracer_frame *frames[] = {
		&leaf,
		&(struct tracer_frame){ .id = 1, .binary = &program, .name = "main" },
	};
	struct run run = run_start();

	for (uint64_t ms = 1; ms <= count; ms++) {
		snprintf(name, sizeof(name), "%0*" PRIu64, NAME_BYTES, ms);
		/* Few enough to leave main() its slot among the writer's known frames. */
		leaf.id = (ms << 12) + 2 + ms % 100;
		if (ms == count / 2)
			script_begin(run.script, TID, ms * NS_PER_MS - 2, "slow");
		block_at(&run, ms * NS_PER_MS, STACK_NONE,
			 stack_writer_put(&run.writer,
					  &(struct tracer_stack){ 0, 0, 2, frames, NULL }));
		if (ms == count / 2 + 10)
			script_end(run.script, TID, ms * NS_PER_MS, "slow");
		assert_true(run.writer.defined_bytes <= DEFINITIONS_IN_USE_BYTES);
	}
	return run_save(&run);
}

static int check_named_for_its_time(const struct tracer_event *event, void *count)
{
	const char *text = event->sched->user_stack;
	char *rest;

	if (event->sched->kind != TRACER_SCHED_RESUMED)
		return 0;
	assert_non_null(text);
	assert_int_equal(strtoull(text, &rest, 10), event->ts_ns / NS_PER_MS);
	assert_string_equal(rest, "\nmain");
	++*(uint64_t *)count;
	return 0;
}

static uint64_t count_named(const char *path)
{
	uint64_t count = 0;

	read_blocks(tracer_cursor_open(path, NULL, NULL), check_named_for_its_time, &count);
	return count;
}

static void a_long_run_renews_its_definitions(void **state)
{
	assert_int_equal(count_named(record_many(MANY_BLOCKS)), MANY_BLOCKS);
}

static void a_frame_known_by_its_id_is_renewed_too(void **state)
{
	const struct tracer_frame *frame = &(struct tracer_frame){ .id = 1, .name = "main" };
	const struct tracer_stack stack = { 0, 0, 1, &frame, NULL };
	struct run run = run_start();

	stack_writer_put(&run.writer, &stack);
	stack_writer_release(&run.writer);
	stack_writer_put(&run.writer, &stack);
	assert_int_equal(run.writer.defined.size, 2);
	run_save(&run);
}

static void the_chunks_around_damage_have_their_stacks(void **state)
{
	const char *path = record_many(1000);
	size_t size;
	char *file = read_file(path, &size);

	file[sizeof(struct file_header) + sizeof(struct chunk_header) + 10] ^= 1;
	write_file(path, file, size * 3 / 4);
	assert_in_range(count_named(path), 500, 900);
}

static int write_to(const void *data, size_t size, void *file)
{
	return buffer_append(file, data, size);
}

static void an_excerpt_has_its_stacks_and_no_others(void **state)
{
	struct tracer_cursor *cursor = tracer_cursor_open(record_many(MANY_BLOCKS), NULL, NULL);
	struct buffer file = { 0 };
	TRACER_OPTS(tracer_sink, sink, .write = write_to, .ctx = &file);
	TRACER_OPTS(tracer_record_opts, opts,
		    .triggers = &(struct tracer_trigger){ "slow", NS_PER_MS }, .nr_triggers = 1);

	assert_int_equal(tracer_cursor_record_with(cursor, &sink, &opts, NULL), 0);
	read_blocks(cursor, NULL, NULL);
	write_file(temp_path("kept"), file.data, file.size);
	assert_in_range(count_named(temp_path("kept")), 11, 500);
	assert_true(file.size < 16 * KIB);
	buffer_release(&file);
}

static int check_lost(const struct tracer_event *event, void *count)
{
	if (event->sched->kind != TRACER_SCHED_RESUMED)
		return 0;
	assert_int_equal(event->sched->user_frames->flags, TRACER_STACK_LOST);
	assert_int_equal(event->sched->user_frames->nr_frames, 0);
	assert_null(event->sched->user_stack);
	++*(int *)count;
	return 0;
}

#define DEFINE(sink, type, body) (sink)->put(sink, type, body, sizeof(body) - 1)

static void what_is_missing_or_malformed_is_lost(void **state)
{
	struct run run = run_start();
	struct record_sink *sink = script_sink(run.script);
	int count = 0;

	DEFINE(sink, RECORD_FRAME, "\2\0\0\1\0\2no\0\0"); /* a name with no NUL */
	DEFINE(sink, RECORD_STACK, "\3\0\1\2");
	DEFINE(sink, RECORD_STACK, "\4\0\1\4");		 /* it is its own frame */
	DEFINE(sink, RECORD_FRAME, "\5\77\0\1\0\0\0\0"); /* its binary is missing */
	DEFINE(sink, RECORD_STACK, "\6\0\1\5");
	for (uint64_t number = STACK_LOST; number <= 7; number++)
		block_at(&run, 10 * number, STACK_NONE, number);
	read_blocks(tracer_cursor_open(run_save(&run), NULL, NULL), check_lost, &count);
	assert_int_equal(count, 7);
}

static void a_table_drops_what_was_defined_longest_ago(void **state)
{
	struct stack_table table = { 0 };
	uint8_t body[NAME_BYTES] = { 0 };

	for (uint64_t number = 3; number < MANY_BLOCKS; number++) {
		varint_put(body, number % 1000 ? number : 3);
		stack_table_add(&table, RECORD_FRAME, bytes_of(body, sizeof(body)));
	}
	assert_true(table.by_number.size * sizeof(body) < DEFINITIONS_KEPT_BYTES);
	assert_false(stack_table_get(&table, RECORD_FRAME, 3).bad);
	assert_true(stack_table_get(&table, RECORD_FRAME, 4).bad);
	stack_table_release(&table);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_frame_keeps_all_its_members),
		TEST(a_long_run_renews_its_definitions),
		TEST(a_frame_known_by_its_id_is_renewed_too),
		TEST(the_chunks_around_damage_have_their_stacks),
		TEST(an_excerpt_has_its_stacks_and_no_others),
		TEST(what_is_missing_or_malformed_is_lost),
		TEST(a_table_drops_what_was_defined_longest_ago),
	};

	return RUN_TESTS(tests);
}
