// SPDX-License-Identifier: BSD-2-Clause
/* What <tracer/consumer.h> promises, on a cursor on this process and on its recording. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <tracer/probe.h>

#include "lib/recorded.h"

/* Counter events hold 0, 1, 2 and so on, so that one which is skipped or repeated shows. */
struct reader {
	struct tracer_cursor *cursor;
	int64_t next;
	int64_t stop_every;
	int64_t flushes;
	uint64_t lost;
	ssize_t reentry;
};

static int on_counter(const struct tracer_event *event, void *ctx)
{
	struct reader *reader = ctx;

	assert_int_equal(event->value, reader->next++);
	reader->reentry = tracer_cursor_poll(reader->cursor, ctx, 1);
	return reader->stop_every && !(reader->next % reader->stop_every);
}

static int on_lifecycle(const struct tracer_event *event, void *ctx)
{
	((struct reader *)ctx)->flushes += event->lifecycle->kind == TRACER_FLUSH;
	return 0;
}

static void free_cursor(void *cursor)
{
	tracer_cursor_free(cursor);
}

/* On @path, or with NULL on this process. */
static struct tracer_cursor *open_with(const char *path, const struct tracer_callbacks *callbacks)
{
	TRACER_OPTS(tracer_cursor_opts, opts, .callbacks = callbacks);
	struct tracer_error error;
	struct tracer_cursor *cursor =
		path ? tracer_cursor_open(path, &opts, &error) : tracer_cursor_self(&opts, &error);

	if (!cursor)
		FAIL("%s", error.cause);
	return test_defer(free_cursor, cursor);
}

static struct reader reader_open(const char *path)
{
	TRACER_OPTS(tracer_callbacks, callbacks, .counter = on_counter, .lifecycle = on_lifecycle);

	return (struct reader){ .cursor = open_with(path, &callbacks) };
}

static void count_from(int64_t from, int64_t to)
{
	for (; from < to; from++)
		TRACER_COUNTER("n", from);
}

static void poll_all(struct tracer_cursor *cursor, void *ctx)
{
	ssize_t count;

	while ((count = tracer_cursor_poll(cursor, ctx, 0)) > 0)
		;
	assert_int_equal(count, 0);
}

/* A reader of each kind, with 1000 counter events ahead of it. */
static void open_both(struct reader readers[2])
{
	readers[0] = reader_open(NULL);
	assert_int_equal(tracer_start(temp_path("own")), 0);
	count_from(0, 1000);
	assert_int_equal(tracer_stop(), 0);
	readers[1] = reader_open(temp_path("own"));
}

static void a_poll_consumes_no_more_than_its_maximum(void **state)
{
	struct reader readers[2];

	open_both(readers);
	for (struct reader *reader = readers; reader < readers + 2; reader++) {
		/* The start of tracing, and of the thread. */
		assert_int_equal(tracer_cursor_poll(reader->cursor, reader, 2), 2);
		assert_int_equal(reader->next, 0);
		for (int64_t most = 1; most <= 40; most++) {
			assert_int_equal(tracer_cursor_poll(reader->cursor, reader, most), most);
			assert_int_equal(reader->next + reader->flushes, most * (most + 1) / 2);
		}
	}
}

static void a_callback_stops_a_poll_and_the_next_resumes(void **state)
{
	struct reader readers[2];

	open_both(readers);
	for (struct reader *reader = readers; reader < readers + 2; reader++) {
		reader->stop_every = 100;
		for (int64_t stop = 100; stop <= 1000; stop += 100) {
			assert_true(tracer_cursor_poll(reader->cursor, reader, 0) >= 100);
			assert_int_equal(reader->next, stop);
		}
	}
}

static void a_poll_from_a_callback_is_refused(void **state)
{
	struct reader readers[2];

	open_both(readers);
	for (struct reader *reader = readers; reader < readers + 2; reader++) {
		poll_all(reader->cursor, reader);
		assert_int_equal(reader->reentry, -EBUSY);
		assert_int_equal(reader->next, 1000);
	}
	assert_false(tracer_cursor_done(readers[0].cursor));
	assert_true(tracer_cursor_done(readers[1].cursor));
}

static void each_cursor_has_its_own_position(void **state)
{
	struct reader first, second, third, again;

	count_from(-50, 0);
	assert_false(tracer_active());
	first = reader_open(NULL);
	assert_true(tracer_active());
	count_from(0, 10);
	second = reader_open(NULL);
	second.next = 10;
	count_from(10, 20000);
	poll_all(first.cursor, &first);
	assert_int_equal(first.next, 20000);
	tracer_cursor_stop(first.cursor);
	count_from(20000, 20010);
	poll_all(first.cursor, &first);
	poll_all(second.cursor, &second);
	assert_true(tracer_cursor_done(first.cursor));
	assert_int_equal(first.next, 20000);
	assert_int_equal(second.next, 20010);
	tracer_cursor_stop(second.cursor);
	assert_false(tracer_active());

	assert_int_equal(tracer_start(temp_path("own")), 0);
	count_from(0, 100);
	assert_int_equal(tracer_stop(), 0);
	third = reader_open(temp_path("own"));
	again = reader_open(temp_path("own"));
	tracer_cursor_poll(third.cursor, &third, 50);
	poll_all(again.cursor, &again);
	assert_int_equal(third.next + third.flushes, 48);
	assert_int_equal(again.next, 100);
}

static void *count_slowly(void *unused)
{
	for (int64_t i = 0; i < 5; i++) {
		usleep(3000);
		count_from(i, i + 1);
	}
	return NULL;
}

static void a_live_cursor_wakes_epoll_and_a_file_has_no_descriptor(void **state)
{
	struct reader readers[2];
	struct epoll_event event = { .events = EPOLLIN };
	int epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	struct reader *live = &readers[0];
	pthread_t thread;

	open_both(readers);
	assert_int_equal(tracer_cursor_fd(readers[1].cursor), -EOPNOTSUPP);
	assert_int_equal(epoll_ctl(epoll_fd, EPOLL_CTL_ADD, tracer_cursor_fd(live->cursor), &event),
			 0);
	/* What a poll left behind keeps it readable. */
	assert_int_equal(tracer_cursor_poll(live->cursor, live, 10), 10);
	assert_int_equal(epoll_wait(epoll_fd, &event, 1, 0), 1);
	poll_all(live->cursor, live);

	live->next = 0;
	pthread_create(&thread, NULL, count_slowly, NULL);
	while (live->next < 5) {
		assert_int_equal(epoll_wait(epoll_fd, &event, 1, 60000), 1);
		assert_true(tracer_cursor_poll(live->cursor, live, 0) >= 0);
	}
	pthread_join(thread, NULL);
	close(epoll_fd);
}

static void every_kind_of_event_reaches_its_own_callback(void **state)
{
	const struct tracer_callbacks each[] = {
		{ .span_begin = recorded_add }, { .span_end = recorded_add },
		{ .mark = recorded_add },	{ .user = recorded_add },
		{ .counter = recorded_add },	{ .flow_begin = recorded_add },
		{ .flow_end = recorded_add },	{ .alloc = recorded_add },
	};
	static const char *const expected[] = {
		"begin span\n",	 "end span rows=3\n",
		"mark here\n",	 "event login user='ada' score=0.5f\n",
		"counter n 7\n", "send job\n",
		"receive job\n", "alloc heap count=1 bytes=5 5-5:1\n",
	};
	struct tracer_cursor *cursor = open_with(NULL, NULL);

	for (size_t i = 0; i < ARRAY_SIZE(each); i++) {
		struct tracer_callbacks callbacks = each[i];
		struct recorded *seen = recorded_new();
		uint64_t flow;

		callbacks.sz = sizeof(callbacks);
		assert_int_equal(tracer_cursor_set_callbacks(cursor, &callbacks), 0);
		TRACER_BEGIN("span");
		TRACER_ANNOTATE(TRACER_I64("rows", 3));
		TRACER_END("span");
		TRACER_MARK("here");
		TRACER_EVENT("login", TRACER_STR("user", "ada"), TRACER_F64("score", 0.5));
		count_from(7, 8);
		flow = TRACER_FLOW_BEGIN("job");
		TRACER_FLOW_END("job", flow);
		TRACER_ALLOC("heap", 5);
		TRACER_ALLOC_FLUSH("heap");
		poll_all(cursor, seen);
		assert_trace(&seen->trace, 0, expected[i]);
	}
}

static int on_lost(const struct tracer_event *event, void *ctx)
{
	assert_int_equal(event->loss->cause, TRACER_LOSS_OVERFLOW);
	((struct reader *)ctx)->lost += event->loss->events;
	return 0;
}

static void what_a_neglected_cursor_cannot_hold_is_counted(void **state)
{
	TRACER_OPTS(tracer_callbacks, callbacks, .lost = on_lost);
	struct reader neglected = { .cursor = open_with(NULL, &callbacks) }, polled = { 0 };
	static const char data[2000];
	const uint64_t count = 10000;

	polled.cursor = open_with(NULL, &callbacks);
	for (uint64_t i = 1; i <= count; i++) {
		TRACER_EVENT("large", TRACER_BYTES("data", data, sizeof(data)));
		if (!(i % 1000))
			poll_all(polled.cursor, &polled);
	}
	poll_all(neglected.cursor, &neglected);
	assert_int_equal(polled.lost, 0);
	assert_int_equal(tracer_cursor_info(polled.cursor)->events, count);
	assert_in_range(neglected.lost, 1, count / 4);
	assert_int_equal(tracer_cursor_info(neglected.cursor)->events + neglected.lost, count);
}

static void *count_in_thread(void *finished)
{
	count_from(0, 200000);
	__atomic_store_n((bool *)finished, true, __ATOMIC_RELEASE);
	return NULL;
}

static void polling_beside_a_busy_thread_skips_and_repeats_nothing(void **state)
{
	struct reader reader = reader_open(NULL);
	bool finished = false;
	pthread_t thread;

	pthread_create(&thread, NULL, count_in_thread, &finished);
	while (!__atomic_load_n(&finished, __ATOMIC_ACQUIRE))
		assert_true(tracer_cursor_poll(reader.cursor, &reader, 0) >= 0);
	pthread_join(thread, NULL);
	poll_all(reader.cursor, &reader);
	assert_int_equal(reader.next, 200000);
}

static void a_child_of_fork_leaves_its_parents_cursor_alone(void **state)
{
	struct reader reader = reader_open(NULL);
	int status = -1;

	count_from(0, 5);
	if (!fork()) {
		bool refused = tracer_cursor_poll(reader.cursor, &reader, 0) == -ECHILD;

		tracer_cursor_free(reader.cursor);
		_exit(refused && !tracer_active() ? 0 : 1);
	}
	wait(&status);
	assert_int_equal(status, 0);
	count_from(5, 10);
	poll_all(reader.cursor, &reader);
	assert_int_equal(reader.next, 10);
}

static void a_program_can_hand_out_its_own_trace(void **state)
{
	struct tracer_cursor *cursor = open_with(NULL, NULL);
	struct buffer file = { 0 };
	TRACER_OPTS(tracer_sink, sink, .write = write_to_buffer, .ctx = &file);
	struct tracer_error error;

	assert_int_equal(tracer_cursor_record(cursor, &sink, NULL), 0);
	assert_int_equal(tracer_cursor_record(cursor, &sink, &error), -EINVAL);
	assert_true(error.bad_usage);
	count_from(0, 2);
	tracer_cursor_stop(cursor);
	poll_all(cursor, NULL);
	write_file(temp_path("own"), test_defer(free, file.data), file.size);
	assert_trace(recorded_whole(temp_path("own")), 0, "counter n 0\ncounter n 1\n");
}

static void option_structs_of_other_releases_are_read_by_their_size(void **state)
{
	struct {
		struct tracer_cursor_opts known;
		uint64_t added;
	} newer = { .known.sz = sizeof(newer) };
	/* The callback lies past the size, so it must not be seen. */
	struct tracer_callbacks older = { .sz = offsetof(struct tracer_callbacks, counter),
					  .counter = on_counter };
	struct reader reader = { .cursor = open_with(NULL, &older) };
	struct tracer_cursor *cursor = tracer_cursor_self(&newer.known, NULL);
	struct tracer_error error;

	assert_non_null(cursor);
	tracer_cursor_free(cursor);
	count_from(0, 1);
	poll_all(reader.cursor, &reader);
	assert_int_equal(reader.next, 0);

	newer.added = 1;
	assert_null(tracer_cursor_self(&newer.known, &error));
	assert_contains(error.cause, "does not know");
	newer.known.sz = 0;
	assert_null(tracer_cursor_self(&newer.known, &error));
	assert_contains(error.remedy, "TRACER_OPTS");
	assert_int_equal(errno, EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_poll_consumes_no_more_than_its_maximum),
		TEST(a_callback_stops_a_poll_and_the_next_resumes),
		TEST(a_poll_from_a_callback_is_refused),
		TEST(each_cursor_has_its_own_position),
		TEST(a_live_cursor_wakes_epoll_and_a_file_has_no_descriptor),
		TEST(every_kind_of_event_reaches_its_own_callback),
		TEST(what_a_neglected_cursor_cannot_hold_is_counted),
		TEST(polling_beside_a_busy_thread_skips_and_repeats_nothing),
		TEST(a_child_of_fork_leaves_its_parents_cursor_alone),
		TEST(a_program_can_hand_out_its_own_trace),
		TEST(option_structs_of_other_releases_are_read_by_their_size),
	};

	return RUN_TESTS(tests);
}
