// SPDX-License-Identifier: BSD-2-Clause
/* Several consumers of one cursor, and what they can ask of it. */
#include "base/text.h"
#include "cursor/cursor.h"
#include "cursor/threads.h"
#include "lib/script.h"
#include "lib/test.h"

struct consumer {
	struct subscriber subscriber;
	struct buffer log;
	int verdict;
};

static int note(const struct tracer_event *event, void *ctx)
{
	struct consumer *consumer = ctx;

	buffer_printf(&consumer->log, "%s%s", event->kind == TRACER_KIND_SPAN_BEGIN ? "+" : "-",
		      event->name);
	return consumer->verdict;
}

static void subscribe(struct tracer_cursor *cursor, struct consumer *consumer)
{
	consumer->subscriber.callbacks.span_end = note;
	consumer->subscriber.ctx = consumer;
	cursor_subscribe(cursor, &consumer->subscriber);
}

static void assert_saw(struct consumer *consumer, const char *expected)
{
	buffer_append(&consumer->log, "", 1);
	assert_string_equal((char *)consumer->log.data, expected);
	buffer_release(&consumer->log);
}

/* In turn, a takes 1 ns, b 50, c 2 and d 3. */
static struct tracer_cursor *four_spans(const struct tracer_filter *filter)
{
	static const uint64_t durations_ns[] = { 1, 50, 2, 3 };
	TRACER_OPTS(tracer_cursor_opts, opts, .filter = filter);
	struct script *script = script_new(NULL);
	struct tracer_cursor *cursor;

	for (size_t i = 0; i < ARRAY_SIZE(durations_ns); i++) {
		const char name[] = { (char)('a' + i), '\0' };

		script_begin(script, 1, 100 * i, name);
		script_end(script, 1, 100 * i + durations_ns[i], name);
	}
	cursor = script_cursor(script, &opts);
	script_free(script);
	return cursor;
}

static void finish(struct tracer_cursor *cursor, void *ctx)
{
	while (!tracer_cursor_done(cursor))
		assert_true(tracer_cursor_poll(cursor, ctx, 0) >= 0);
	tracer_cursor_free(cursor);
}

static void callbacks_replace_only_the_callers_own(void **state)
{
	TRACER_OPTS(tracer_callbacks, ends, .span_end = note);
	TRACER_OPTS(tracer_callbacks, begins, .span_begin = note);
	struct consumer subscribed = { 0 }, first = { 0 }, second = { 0 };
	struct tracer_cursor *cursor = four_spans(NULL);

	subscribe(cursor, &subscribed);
	assert_int_equal(tracer_cursor_set_callbacks(cursor, &ends), 0);
	assert_int_equal(tracer_cursor_poll(cursor, &first, 2), 2);
	assert_int_equal(tracer_cursor_poll(cursor, &second, 2), 2);
	assert_int_equal(tracer_cursor_set_callbacks(cursor, &begins), 0);
	finish(cursor, &second);
	assert_saw(&subscribed, "-a-b-c-d");
	assert_saw(&first, "-a");
	assert_saw(&second, "-b+c+d");
}

static void one_that_stops_the_poll_costs_the_others_nothing(void **state)
{
	struct consumer stopper = { .verdict = 1 }, other = { 0 };
	struct tracer_cursor *cursor = four_spans(NULL);

	subscribe(cursor, &stopper);
	subscribe(cursor, &other);
	assert_int_equal(tracer_cursor_poll(cursor, NULL, 0), 2);
	subscriber_cancel(&stopper.subscriber);
	finish(cursor, NULL);
	subscriber_cancel(&other.subscriber);
	assert_saw(&stopper, "-a");
	assert_saw(&other, "-a-b-c-d");
}

static void each_chooses_its_filter_and_its_threshold(void **state)
{
	TRACER_OPTS(tracer_filter, filter, .names = (const char *[]){ "c" }, .nr_names = 1);
	struct consumer filtered = { 0 }, all = { .subscriber.unfiltered = true };
	struct consumer slow = { .subscriber = { .unfiltered = true, .slower_than_ns = 2 } };
	struct tracer_cursor *cursor = four_spans(&filter);

	subscribe(cursor, &filtered);
	subscribe(cursor, &all);
	subscribe(cursor, &slow);
	finish(cursor, NULL);
	assert_saw(&filtered, "-c");
	assert_saw(&all, "-a-b-c-d");
	assert_saw(&slow, "-b-d");

	cursor = four_spans(NULL);
	subscribe(cursor, &slow);
	finish(cursor, NULL);
	assert_saw(&slow, "-b-d");
}

static int keep_thread(const struct tracer_event *event, void *thread)
{
	*(struct tracer_thread *)thread = *event->thread;
	return 0;
}

static void open_spans_are_those_of_the_thread_and_not_of_its_successor(void **state)
{
	TRACER_OPTS(tracer_callbacks, callbacks, .other = keep_thread);
	TRACER_OPTS(tracer_cursor_opts, opts, .callbacks = &callbacks);
	struct script *script = script_new(NULL);
	struct tracer_thread first, second;
	const struct span_stack *open;
	struct tracer_cursor *cursor;

	script_begin(script, 2, 10, "outer");
	script_begin(script, 2, 20, "inner");
	SCRIPT_VARINTS(script, 2, 30, EVENT_LIFECYCLE, TRACER_THREAD_EXIT, 0, 0);
	script_begin(script, 2, 40, "successor");
	script_event(script, 2, 50, script_site(script, SITE_MARK, "unread", NULL), NULL, 0);
	cursor = script_cursor(script, &opts);
	script_free(script);

	assert_int_equal(tracer_cursor_poll(cursor, &first, 2), 2);
	open = cursor_open_spans(cursor, first.index, first.serial);
	assert_int_equal(open->depth, 2);
	assert_string_equal(open->spans[0].name->text, "outer");
	assert_int_equal(open->spans[1].start_ns, 20);

	assert_int_equal(tracer_cursor_poll(cursor, &second, 4), 4);
	assert_int_equal(second.index, first.index);
	assert_int_equal(cursor_open_spans(cursor, second.index, second.serial)->depth, 1);
	assert_int_equal(cursor_open_spans(cursor, first.index, first.serial)->depth, 0);
	tracer_cursor_free(cursor);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(callbacks_replace_only_the_callers_own),
		TEST(one_that_stops_the_poll_costs_the_others_nothing),
		TEST(each_chooses_its_filter_and_its_threshold),
		TEST(open_spans_are_those_of_the_thread_and_not_of_its_successor),
	};

	return RUN_TESTS(tests);
}
