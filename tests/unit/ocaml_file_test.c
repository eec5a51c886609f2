// SPDX-License-Identifier: BSD-2-Clause
/* Preserved files of OCaml's rings: each version's numbering, every kind of event, and damage. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/ocaml_ring.h"

static struct fake_ring *new_ring(uint64_t words)
{
	return fake_ring_new(temp_path("42.events"), words, true);
}

static const char *events_of(const struct fake_ring *ring)
{
	return ocaml_events(tracer_cursor_open(ring->path, NULL, NULL));
}

/* Begins the phases one inside the other, and ends them. */
static void nest(struct fake_ring *ring, const uint32_t *ids, size_t count)
{
	for (size_t i = 0; i < count; i++)
		fake_runtime(ring, 0, 100 + i, RING_BEGIN, ids[i], 0);
	for (size_t i = count; i--;)
		fake_runtime(ring, 0, 200 - i, RING_END, ids[i], 0);
}

#define NEST(ring, ...)                               \
	nest(ring, (const uint32_t[]){ __VA_ARGS__ }, \
	     ARRAY_SIZE(((const uint32_t[]){ __VA_ARGS__ })))

static void phases_are_named_by_the_version_that_wrote_them(void **state)
{
	struct fake_ring *ring = new_ring(256);

	NEST(ring, 35, 11, 31, 9, 37, 48, 49, 50);
	assert_string_equal(
		events_of(ring),
		"0:phase 50 0:minor_ephe_clean 0:empty_minor 0:major_memprof_clean 0:major_memprof_roots 0:minor_global_roots 0:minor 0:stw_leader");

	ring = new_ring(256);
	NEST(ring, 32, 10, 35, 9, 12, 34, 43, 44);
	assert_string_equal(
		events_of(ring),
		"0:phase 44 0:compaction_release 0:minor_finalizers_admin 0:minor_finalized 0:major_mark 0:minor_remembered_set 0:minor 0:stw_leader");

	ring = fake_ring_new(temp_path("43.events"), 256, false);
	NEST(ring, 11);
	assert_string_equal(events_of(ring), "0:minor_local_roots");
}

static void the_version_shows_before_any_collection(void **state)
{
	const struct {
		uint32_t id;
		const char *name;
	} cases[] = {
		{ 38, "domain_condition_wait" },
		{ 42, "domain_condition_wait" },
		{ 32, "stw_leader" },
		{ 35, "stw_leader" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct fake_ring *ring = new_ring(256);

		fake_runtime(ring, 0, 1, RING_LIFECYCLE, RING_START, 42);
		NEST(ring, cases[i].id);
		assert_string_equal(events_of(ring), format("0:tracing_start 0:%s", cases[i].name));
	}
}

static void no_name_is_guessed(void **state)
{
	struct fake_ring *ring = new_ring(256);

	NEST(ring, 6, 11);
	assert_string_equal(events_of(ring), "0:phase 11 0:major");
}

static void counters_and_user_events_come_by_name(void **state)
{
	const uint64_t minus_seven = (uint64_t)-7, bytes[] = { 0x3837363534333231, 7ULL << 56 };
	struct fake_ring *ring = new_ring(256);

	fake_ring_name(ring, 0, "job");
	fake_ring_name(ring, 8191, "note");
	fake_runtime(ring, 0, 1, RING_COUNTER, 0, 1);
	fake_runtime(ring, 2, 2, RING_COUNTER, 25, 2);
	fake_runtime(ring, 0, 3, RING_COUNTER, 26, 3);
	fake_ring_write(ring, 1, &(struct ring_event){ true, RING_USER_BEGIN, 0, 0, 4, NULL });
	fake_ring_write(ring, 1, &(struct ring_event){ true, RING_USER_UNIT, 5, 0, 5, NULL });
	fake_ring_write(ring, 1,
			&(struct ring_event){ true, RING_USER_INT, 0, 1, 6, &minus_seven });
	fake_ring_write(ring, 1, &(struct ring_event){ true, RING_USER_CUSTOM, 8191, 2, 7, bytes });
	fake_ring_write(ring, 1, &(struct ring_event){ true, RING_USER_END, 0, 0, 8, NULL });
	fake_runtime(ring, 0, 9, RING_LIFECYCLE, 8, 0);
	fake_runtime(ring, 0, 10, (enum ring_runtime_type)9, 3, 0);
	assert_string_equal(
		events_of(ring),
		"0:force_minor_alloc_small=1 2:major_slice_budget=2 0:counter 26=3 1:user event 5 1:job=-7 1:note=12345678 1:job 0:lifecycle 8 0:runtime event 9.3");
}

static int check_alloc(const struct tracer_event *event, void *seen)
{
	const struct tracer_alloc_bucket expected[] = { { 16, 16, 5 },
							{ 80, 152, 1 },
							{ 800, UINT64_MAX, 2 } };

	assert_int_equal(event->alloc->total_bytes, TRACER_UNKNOWN);
	assert_int_equal(event->alloc->nr_buckets, ARRAY_SIZE(expected));
	assert_memory_equal(event->alloc->buckets, expected, sizeof(expected));
	assert_int_equal(event->thread->pid, 42);
	assert_int_equal(event->thread->tid, 0);
	return ++*(int *)seen;
}

static void allocations_are_in_bytes(void **state)
{
	const uint64_t buckets[20] = { [2] = 5, [10] = 1, [19] = 2 };
	TRACER_OPTS(tracer_callbacks, callbacks, .alloc = check_alloc);
	TRACER_OPTS(tracer_cursor_opts, opts, .callbacks = &callbacks);
	struct fake_ring *ring = new_ring(256);
	struct tracer_cursor *cursor;
	int seen = 0;

	fake_ring_write(ring, 0, &(struct ring_event){ false, RING_ALLOC, 0, 20, 1, buckets });
	cursor = tracer_cursor_open(ring->path, &opts, NULL);
	tracer_cursor_poll(cursor, &seen, 0);
	tracer_cursor_free(cursor);
	assert_int_equal(seen, 1);
}

static void no_span_is_paired_across_a_pause_or_a_new_domain(void **state)
{
	struct fake_ring *ring = new_ring(256);

	fake_runtime(ring, 1, 1, RING_BEGIN, 6, 0);
	fake_runtime(ring, 0, 2, RING_LIFECYCLE, RING_RESUME, 0);
	fake_runtime(ring, 1, 3, RING_END, 6, 0);
	fake_runtime(ring, 1, 4, RING_BEGIN, 7, 0);
	fake_runtime(ring, 1, 5, RING_LIFECYCLE, RING_DOMAIN_TERMINATE, 42);
	fake_runtime(ring, 1, 6, RING_LIFECYCLE, RING_DOMAIN_SPAWN, 42);
	fake_runtime(ring, 1, 7, RING_END, 7, 0);
	assert_contains(events_of(ring), "0:tracing_resume");
	assert_contains(events_of(ring), "1:major! 1:major_sweep! 1:major_sweep!");
	assert_lacks(format("%s ", events_of(ring)), "major ");
}

static void what_was_overwritten_is_loss(void **state)
{
	struct fake_ring *ring = new_ring(16);

	for (uint64_t i = 1; i <= 8; i++)
		fake_runtime(ring, 0, i, RING_COUNTER, 4, i);
	assert_string_equal(
		events_of(ring),
		"0:lost(overflow) 0:minor_promoted=5 0:minor_promoted=6 0:minor_promoted=7 0:minor_promoted=8");
}

static void damage_costs_only_its_own_domain(void **state)
{
	struct fake_ring *ring = new_ring(256);
	uint64_t *words = (uint64_t *)(ring->headers + FAKE_DOMAINS);

	fake_runtime(ring, 0, 1, RING_BEGIN, 6, 0);
	fake_runtime(ring, 0, 2, RING_BEGIN, 7, 0);
	fake_runtime(ring, 0, 3, RING_END, 6, 0);
	fake_runtime(ring, 1, 4, RING_COUNTER, 4, 1);
	words[2] = 0;
	assert_string_equal(events_of(ring), "0:major! 0:lost(damage) 1:minor_promoted=1");

	assert_int_equal(truncate(ring->path, 100), 0);
	assert_string_equal(events_of(ring), "-1:lost(damage)");
}

static void a_bad_header_is_refused(void **state)
{
	struct fake_ring *ring = new_ring(256);
	struct tracer_error error;

	ring->metadata->version = 2;
	assert_null(tracer_cursor_open(ring->path, NULL, &error));
	assert_contains(error.cause, "version 2 of OCaml's");
	ring->metadata->version = 1;
	ring->metadata->max_domains = 1ULL << 61;
	assert_null(tracer_cursor_open(ring->path, NULL, &error));
	assert_contains(error.cause, "damaged");
}

static void random_damage_is_survived(void **state)
{
	unsigned int seed = 1, nr_damaged = 0;

	for (int round = 0; round < 500; round++) {
		struct fake_ring *ring = new_ring(64);
		struct tracer_cursor *cursor;

		for (uint32_t i = 0; i < 150; i++)
			fake_runtime(ring, i % FAKE_DOMAINS, i + 1,
				     (enum ring_runtime_type)(1 + rand_r(&seed) % 5),
				     (uint32_t)rand_r(&seed) % 12, i);
		for (int i = 0; i < 20; i++)
			((uint8_t *)ring->metadata)[(unsigned int)rand_r(&seed) % 2432] =
				(uint8_t)rand_r(&seed);
		cursor = tracer_cursor_open(ring->path, NULL, NULL);
		nr_damaged += cursor && strstr(ocaml_events(cursor), "lost(damage)");
	}
	assert_in_range(nr_damaged, 100, 499);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(phases_are_named_by_the_version_that_wrote_them),
		TEST(the_version_shows_before_any_collection),
		TEST(no_name_is_guessed),
		TEST(counters_and_user_events_come_by_name),
		TEST(allocations_are_in_bytes),
		TEST(no_span_is_paired_across_a_pause_or_a_new_domain),
		TEST(what_was_overwritten_is_loss),
		TEST(damage_costs_only_its_own_domain),
		TEST(a_bad_header_is_refused),
		TEST(random_damage_is_survived),
	};

	return RUN_TESTS(tests);
}
