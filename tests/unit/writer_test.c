// SPDX-License-Identifier: BSD-2-Clause
/* The writer and its sink: writing as it goes, a sink that fails, and one that stalls. */
#include <semaphore.h>
#include <stdlib.h>

#include "format/stack_writer.h"
#include "lib/recorded.h"
#include "lib/script.h"
#include "record/writer.h"

/* A stand-in for a disk, in front of a writer that batches can be built into. */
struct disk {
	struct record_sink records;
	struct writer *writer;
	struct batch_builder thread;
	uint32_t site;
	uint64_t nr_events;
	struct buffer file;
	size_t capacity;
	bool stalled;
	sem_t go_on;
};

static int disk_write(const void *data, size_t size, void *ctx)
{
	struct disk *disk = ctx;
	size_t room = min_u64(size, disk->capacity - disk->file.size);

	if (disk->stalled) {
		sem_wait(&disk->go_on);
		disk->stalled = false;
	}
	buffer_append(&disk->file, data, room);
	return room < size ? -ENOSPC : 0;
}

static int to_writer(struct record_sink *sink, enum record_type type, const void *body, size_t size)
{
	return writer_put(container_of(sink, struct disk, records)->writer, type, body, size);
}

static void disk_start(struct disk *disk)
{
	static const char text[] = "Eblob\0test.c\0"
				   "1\0bdata\0";
	TRACER_OPTS(tracer_sink, sink, .write = disk_write, .ctx = disk);

	sem_init(&disk->go_on, 0, 0);
	disk->capacity = SIZE_MAX;
	disk->records = (struct record_sink){ .put = to_writer, .next_site = EVENT_FIRST_SITE };
	disk->thread.header = (struct batch_header){ .pid = 1, .tid = 1 };
	disk->writer = writer_new(&sink, &(struct writer_opts){ 0 });
	assert_int_equal(record_put_info(&disk->records, &(struct tracer_info){ 0 }), 0);
	disk->site = (uint32_t)record_put_site(&disk->records, text, sizeof(text));
}

static void put_events(struct disk *disk, size_t count)
{
	static const uint8_t payload[16000] = { VALUE_BYTES };

	while (count--)
		assert_int_equal(batch_add(&disk->thread, &disk->records, disk->site,
					   ++disk->nr_events, payload, sizeof(payload)),
				 0);
	assert_int_equal(batch_flush(&disk->thread, &disk->records), 0);
}

static void wait_until_written(struct disk *disk)
{
	for (uint64_t deadline_ns = test_deadline_ns(); writer_state(disk->writer).queued_bytes;)
		test_retry(deadline_ns, "the writer");
}

static struct recorded *disk_read(struct disk *disk)
{
	write_file(temp_path("disk"), disk->file.data, disk->file.size);
	return recorded_read(temp_path("disk"));
}

static void disk_free(struct disk *disk)
{
	writer_free(disk->writer);
	batch_release(&disk->thread);
	buffer_release(&disk->file);
}

static void a_trickle_is_written_as_it_goes(void **state)
{
	struct disk disk = { 0 };
	struct recorded *recorded;

	disk_start(&disk);
	put_events(&disk, 1);
	assert_int_equal(writer_tick(disk.writer, NS_PER_S), 0);
	assert_int_equal(writer_tick(disk.writer, NS_PER_S + 250 * NS_PER_MS), 0);
	wait_until_written(&disk);
	recorded = disk_read(&disk);
	assert_int_equal(recorded->info.events, 1);
	assert_contains(recorded->notices, "still being written");
	disk_free(&disk);
}

/* If the writer waited for the sink, this would never end. */
static void a_stalled_sink_costs_a_counted_gap_and_holds_nobody_up(void **state)
{
	struct disk disk = { .stalled = true };
	struct recorded *recorded;

	disk_start(&disk);
	put_events(&disk, 1000);
	assert_true(writer_state(disk.writer).stalled);
	assert_in_range(writer_state(disk.writer).queued_bytes, 0, 9 * MIB);
	sem_post(&disk.go_on);
	wait_until_written(&disk);
	assert_int_equal(writer_tick(disk.writer, NS_PER_S), 0);
	put_events(&disk, 10);
	assert_int_equal(writer_finish(disk.writer, 0), 0);

	recorded = disk_read(&disk);
	assert_int_equal(trace_one(&recorded->trace, "lost")->loss.cause, TRACER_LOSS_OVERFLOW);
	assert_in_range(recorded->trace.lost_events, 450, 500);
	assert_int_equal(recorded->info.events + recorded->trace.lost_events, 1010);
	assert_int_equal(recorded->info.end_ns, 1010);
	disk_free(&disk);
}

/* These events are zeros. The queue is over half full until the first 2 of their 6 MB have gone. */
static void compression_gives_way_while_the_writer_is_behind(void **state)
{
	struct disk disk = { .stalled = true };
	size_t caught_up_bytes;

	disk_start(&disk);
	put_events(&disk, 400);
	sem_post(&disk.go_on);
	wait_until_written(&disk);
	caught_up_bytes = disk.file.size;
	assert_in_range(caught_up_bytes, 2000000, 2400000);
	put_events(&disk, 100);
	assert_int_equal(writer_finish(disk.writer, 0), 0);
	assert_in_range(disk.file.size - caught_up_bytes, 1, 100000);
	assert_int_equal(disk_read(&disk)->info.events, 500);
	disk_free(&disk);
}

static int keep_stack(const struct tracer_event *event, void *text)
{
	*(const char **)text = format("%s", event->sched->user_stack ?: "");
	return 0;
}

static void a_stack_that_was_defined_in_a_stall_is_known_after_it(void **state)
{
	const struct tracer_frame *frame = &(struct tracer_frame){ .name = "main" };
	struct disk disk = { .stalled = true };
	struct stack_writer stacks = { .sink = &disk.records };
	uint8_t payload[2 * VARINT_MAX_BYTES] = { 0 };
	struct tracer_cursor *cursor;
	TRACER_OPTS(tracer_callbacks, callbacks, .sched = keep_stack);
	const char *text = "";
	uint64_t number;

	disk_start(&disk);
	put_events(&disk, 1000);
	number = stack_writer_put(&stacks, &(struct tracer_stack){ 0, 0, 1, &frame, NULL });
	sem_post(&disk.go_on);
	wait_until_written(&disk);
	assert_int_equal(writer_tick(disk.writer, NS_PER_S), 0);
	stack_numbers_put(payload, (struct stack_numbers){ .user = number });
	batch_add(&disk.thread, &disk.records, EVENT_BLOCK_STACKS, 1000, payload, 2);
	batch_add(&disk.thread, &disk.records, EVENT_SWITCH_IN, 1000, (uint8_t[9]){ 0 }, 9);
	put_events(&disk, 1);
	assert_int_equal(writer_finish(disk.writer, 0), 0);

	write_file(temp_path("disk"), disk.file.data, disk.file.size);
	cursor = tracer_cursor_open(temp_path("disk"), NULL, NULL);
	tracer_cursor_set_callbacks(cursor, &callbacks);
	while (!tracer_cursor_done(cursor))
		tracer_cursor_poll(cursor, &text, 0);
	assert_string_equal(text, "main");
	tracer_cursor_free(cursor);
	stack_writer_release(&stacks);
	disk_free(&disk);
}

static void free_script(void *script)
{
	script_free(script);
}

static struct script *many_spans(void)
{
	struct script *script = test_defer(free_script, script_new(NULL));
	unsigned int seed = 1;

	for (uint64_t n = 0, ts_ns = 1; n < 100000; n++, ts_ns += rand_r(&seed) % 1000)
		(n % 2 ? script_end : script_begin)(script, 1, ts_ns, "span");
	return script;
}

static void a_full_disk_is_warned_of_once_and_tracing_goes_on(void **state)
{
	struct script *script = many_spans();

	for (size_t capacity = 0; capacity <= 160000; capacity += 80000) {
		struct recorded *live = recorded_new();
		struct disk disk = { .capacity = capacity };
		TRACER_OPTS(tracer_sink, sink, .write = disk_write, .ctx = &disk);
		TRACER_OPTS(tracer_cursor_opts, opts, .notice = recorded_notice,
			    .notice_ctx = live);
		struct tracer_cursor *cursor = script_cursor(script, &opts);

		assert_int_equal(tracer_cursor_record(cursor, &sink, NULL), 0);
		while (!tracer_cursor_done(cursor))
			assert_true(tracer_cursor_poll(cursor, NULL, 0) >= 0);
		assert_int_equal(tracer_cursor_info(cursor)->events, 100000);
		assert_int_equal(tracer_cursor_record_status(cursor), -ENOSPC);
		assert_int_equal(tracer_cursor_record_note(cursor, "late", 4), -ENOSPC);
		tracer_cursor_free(cursor);
		assert_string_equal(live->notices, "cannot write the recording: No space left on "
						   "device; it ends here, and tracing goes on\n");
		if (capacity) {
			struct recorded *file = disk_read(&disk);

			assert_in_range(file->info.events, capacity / 5, capacity);
			assert_contains(file->notices, "cut short");
		}
		disk_free(&disk);
	}
}

static void the_last_note_is_read_back(void **state)
{
	struct tracer_cursor *cursor = script_cursor(many_spans(), NULL);
	struct buffer file = { 0 };
	TRACER_OPTS(tracer_sink, sink, .write = write_to_buffer, .ctx = &file);
	const void *note;
	size_t size;

	assert_int_equal(tracer_cursor_record_note(cursor, "early", 5), -EINVAL);
	assert_int_equal(tracer_cursor_record(cursor, &sink, NULL), 0);
	assert_int_equal(tracer_cursor_record_note(cursor, "first", 5), 0);
	assert_int_equal(tracer_cursor_record_note(cursor, "", 9 * MIB), -E2BIG);
	while (!tracer_cursor_done(cursor))
		tracer_cursor_poll(cursor, NULL, 0);
	assert_int_equal(tracer_cursor_record_note(cursor, "the last", 8), 0);
	write_file(temp_path("noted"), test_defer(free, file.data), file.size);
	tracer_cursor_free(cursor);

	cursor = tracer_cursor_open(temp_path("noted"), NULL, NULL);
	note = tracer_cursor_note(cursor, &size);
	assert_int_equal(size, 8);
	assert_memory_equal(note, "the last", 8);
	tracer_cursor_free(cursor);
	assert_int_equal(trace_count(recorded_whole(temp_path("noted")), "end span"), 50000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_trickle_is_written_as_it_goes),
		TEST(a_stalled_sink_costs_a_counted_gap_and_holds_nobody_up),
		TEST(compression_gives_way_while_the_writer_is_behind),
		TEST(a_stack_that_was_defined_in_a_stall_is_known_after_it),
		TEST(a_full_disk_is_warned_of_once_and_tracing_goes_on),
		TEST(the_last_note_is_read_back),
	};

	return RUN_TESTS(tests);
}
