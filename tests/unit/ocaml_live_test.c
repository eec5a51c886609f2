// SPDX-License-Identifier: BSD-2-Clause
/* OCaml's rings read while they are written. The test itself is the OCaml process. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cursor/cursor.h"
#include "lib/ocaml_ring.h"
#include "lib/process.h"
#include "ocaml/link.h"
#include "ocaml/live.h"

#define PROMOTED 4
#define RACE_EVENTS 2000000

static const struct source never_done;

static struct tracer_cursor *new_cursor(struct source **source)
{
	struct tracer_cursor *cursor = cursor_new(NULL, NULL);

	*source = ocaml_live_new(&(struct tracer_attach_opts){ 0 }, cursor_sink(cursor), NULL);
	assert_int_equal(cursor_add_source(cursor, *source, NULL), 0);
	return cursor;
}

static struct fake_ring *own_ring(uint64_t words)
{
	return fake_ring_new(temp_path(format("%d.events", getpid())), words, true);
}

static struct tracer_cursor *attach_to_self(void)
{
	struct source *source;
	struct tracer_cursor *cursor = new_cursor(&source);

	assert_int_equal(ocaml_live_attach(source, getpid(), NULL), 1);
	ocaml_live_start(source, &never_done, monotonic_ns(), 0);
	return cursor;
}

static void count(struct fake_ring *ring, uint64_t value)
{
	fake_runtime(ring, 0, monotonic_ns(), RING_COUNTER, PROMOTED, value);
}

static void poll_until_events(struct tracer_cursor *cursor, uint64_t nr_events)
{
	uint64_t deadline_ns = test_deadline_ns();

	while (tracer_cursor_info(cursor)->events < nr_events) {
		tracer_cursor_wait(cursor, 1000);
		assert_true(tracer_cursor_poll(cursor, NULL, 0) >= 0);
		assert_true(monotonic_ns() < deadline_ns);
	}
}

static const char *stop(struct tracer_cursor *cursor)
{
	tracer_cursor_stop(cursor);
	return ocaml_events(cursor);
}

static void only_the_time_of_the_trace_counts(void **state)
{
	struct fake_ring *ring = own_ring(16);
	struct tracer_cursor *cursor;

	for (int i = 0; i < 100; i++)
		count(ring, 0);
	cursor = attach_to_self();
	count(ring, 1);
	tracer_cursor_stop(cursor);
	count(ring, 2);
	assert_string_equal(ocaml_events(cursor), "0:minor_promoted=1");
}

static void another_process_s_ring_is_not_taken(void **state)
{
	struct source *source;
	struct tracer_cursor *cursor = new_cursor(&source);

	fake_ring_new(temp_path(format("%d.events", getpid() + 1)), 16, true);
	assert_int_equal(ocaml_live_attach(source, getpid(), NULL), 0);
	tracer_cursor_free(cursor);
}

static void a_file_cut_short_is_loss(void **state)
{
	struct fake_ring *ring = own_ring(256);
	struct tracer_cursor *cursor = attach_to_self();

	fake_runtime(ring, 0, monotonic_ns(), RING_BEGIN, 6, 0);
	count(ring, 1);
	poll_until_events(cursor, 2);
	assert_int_equal(truncate(ring->path, 0), 0);
	assert_string_equal(stop(cursor), "0:major! 0:lost(damage)");
}

static void an_event_from_the_future_is_damage(void **state)
{
	struct fake_ring *ring = own_ring(256);
	struct tracer_cursor *cursor = attach_to_self();

	fake_runtime(ring, 0, monotonic_ns() + 3600 * NS_PER_S, RING_COUNTER, PROMOTED, 1);
	count(ring, 2);
	assert_string_equal(stop(cursor), "0:lost(damage) 0:minor_promoted=2");
}

/* As after an exec, whether or not the new program has written as much as the old one. */
static void a_ring_that_starts_afresh_is_read_from_its_start(void **state)
{
	const char *expected = "0:lost(probes_off) 0:minor_promoted=1 0:minor_promoted=2";

	for (uint64_t before = 1; before <= 3; before++) {
		struct fake_ring *ring = own_ring(256);
		struct tracer_cursor *cursor = attach_to_self();

		for (uint64_t i = 0; i < before; i++)
			count(ring, 0);
		poll_until_events(cursor, before);
		ring = own_ring(256);
		count(ring, 1);
		count(ring, 2);
		assert_string_equal(stop(cursor), expected);
	}
}

struct race {
	struct fake_ring *ring;
	int64_t last;
	bool after_loss;
};

static void *write_fast(void *ring)
{
	for (uint64_t i = 1; i <= RACE_EVENTS; i++)
		count(ring, i);
	return NULL;
}

static int check_order(const struct tracer_event *event, void *ctx)
{
	struct race *race = ctx;

	if (event->kind == TRACER_KIND_LOST) {
		assert_int_equal(event->loss->cause, TRACER_LOSS_OVERFLOW);
		race->after_loss = true;
	} else if (event->kind == TRACER_KIND_COUNTER) {
		assert_true(event->value > race->last);
		assert_int_equal(event->value > race->last + 1, race->after_loss);
		race->last = event->value;
		race->after_loss = false;
	}
	return 0;
}

static void each_hole_left_by_a_faster_writer_is_reported(void **state)
{
	TRACER_OPTS(tracer_callbacks, callbacks, .other = check_order);
	struct race race = { .ring = own_ring(4096) };
	struct tracer_cursor *cursor = attach_to_self();
	uint64_t deadline_ns = test_deadline_ns();
	pthread_t writer;

	tracer_cursor_set_callbacks(cursor, &callbacks);
	assert_int_equal(pthread_create(&writer, NULL, write_fast, race.ring), 0);
	while (race.last < RACE_EVENTS && monotonic_ns() < deadline_ns) {
		tracer_cursor_wait(cursor, 1000);
		tracer_cursor_poll(cursor, &race, 0);
	}
	pthread_join(writer, NULL);
	tracer_cursor_free(cursor);
	assert_int_equal(race.last, RACE_EVENTS);
}

static const char *spool_of(struct source *source)
{
	const char *spool;

	assert_true(ocaml_live_prepare(source, (char *[]){ NULL }));
	assert_int_equal(ocaml_live_set_child_up(source), 0);
	assert_non_null(getenv(OCAML_DIR));
	spool = format("%s", getenv(OCAML_DIR));
	unsetenv(OCAML_START);
	unsetenv(OCAML_PRESERVE);
	unsetenv(OCAML_DIR);
	return spool;
}

static void nothing_planted_in_the_spool_is_followed_or_left(void **state)
{
	struct fake_ring *secret = fake_ring_new(temp_path("secret"), 16, true);
	struct source *source;
	struct tracer_cursor *cursor = new_cursor(&source);
	const char *spool = spool_of(source);
	struct fake_ring *linked = fake_ring_new(format("%s/other", spool), 16, true);

	ocaml_live_start(source, &never_done, monotonic_ns(), 0);
	count(secret, 1);
	count(linked, 2);
	assert_int_equal(symlink(secret->path, format("%s/1.events", spool)), 0);
	assert_int_equal(link(linked->path, format("%s/2.events", spool)), 0);
	assert_int_equal(mkfifo(format("%s/3.events", spool), 0600), 0);
	assert_int_equal(mkdir(format("%s/4.events", spool), 0700), 0);
	count(fake_ring_new(format("%s/%d.events", spool, getpid()), 16, true), 3);
	assert_string_equal(stop(cursor), "0:minor_promoted=3");
	assert_int_equal(access(secret->path, F_OK), 0);
	assert_int_equal(access(format("%.*s", (int)(strrchr(spool, '/') - spool), spool), F_OK),
			 -1);
}

static void the_spool_stays_for_a_process_that_may_need_it(void **state)
{
	struct process *child = process_start(ARGV("cat"));
	struct source *source;
	struct tracer_cursor *cursor = new_cursor(&source);
	const char *spool = spool_of(source);

	ocaml_live_start(source, &never_done, monotonic_ns(), child->pid);
	assert_string_equal(stop(cursor), "");
	assert_int_equal(rmdir(spool), 0);
	assert_int_equal(rmdir(format("%.*s", (int)(strrchr(spool, '/') - spool), spool)), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(only_the_time_of_the_trace_counts),
		TEST(another_process_s_ring_is_not_taken),
		TEST(a_file_cut_short_is_loss),
		TEST(an_event_from_the_future_is_damage),
		TEST(a_ring_that_starts_afresh_is_read_from_its_start),
		TEST(each_hole_left_by_a_faster_writer_is_reported),
		TEST(nothing_planted_in_the_spool_is_followed_or_left),
		TEST(the_spool_stays_for_a_process_that_may_need_it),
	};

	return RUN_TESTS(tests);
}
