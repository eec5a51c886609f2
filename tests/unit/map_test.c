// SPDX-License-Identifier: BSD-2-Clause
/* The hash map: what it holds, and how far its keys lie from home. */
#include "base/map.h"

#include "lib/test.h"

#define NR_KEYS 50000

static void fill(struct map *map, uint64_t first, uint64_t step)
{
	for (uint64_t i = 0; i < NR_KEYS; i++)
		assert_int_equal(map_put(map, first + i * step, (void *)(i + 1)), 0);
}

static size_t steps_from_home(const struct map *map, uint64_t key)
{
	return ((size_t)(map_slot(map, key) - map->slots) - map_home(map, key)) &
	       (map->capacity - 1);
}

static void each_entry_is_visited_once(void **state)
{
	struct map map = { 0 };

	for (uint64_t count = 0; count < 300; count++) {
		uint64_t sum = 0, visits = 0;

		map_for_each(&map, slot) {
			sum += slot->key;
			visits++;
		}
		assert_int_equal(visits, count);
		assert_int_equal(sum, count * (count - 1) / 2);
		assert_int_equal(map_put(&map, count, &map), 0);
	}
	map_release(&map);
}

static void a_removal_leaves_the_others(void **state)
{
	struct map map = { 0 };

	/* The multiples of a Fibonacci number collide. */
	fill(&map, 0, 987);
	for (uint64_t i = 0; i < NR_KEYS; i += 2)
		assert_int_equal((uintptr_t)map_remove(&map, i * 987), i + 1);
	for (uint64_t i = 0; i < NR_KEYS; i++)
		assert_int_equal((uintptr_t)map_get(&map, i * 987), i % 2 ? i + 1 : 0);
	map_release(&map);
}

static void ids_that_count_up_do_not_collide(void **state)
{
	struct map map = { 0 };
	size_t steps = 0;

	fill(&map, 1ULL << 62 | 123456789, 1);
	map_for_each(&map, slot)
		steps += steps_from_home(&map, slot->key);
	assert_in_range(steps, 0, NR_KEYS / 10);
	map_release(&map);
}

static void a_copy_does_not_cluster(void **state)
{
	struct map map = { 0 }, copy = { 0 };
	size_t steps = 0;

	fill(&map, 1, 1);
	map_for_each(&map, slot) {
		assert_int_equal(map_put(&copy, slot->key, slot->value), 0);
		steps += steps_from_home(&copy, slot->key);
	}
	assert_in_range(steps, 0, NR_KEYS);
	map_release(&map);
	map_release(&copy);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(each_entry_is_visited_once),
		TEST(a_removal_leaves_the_others),
		TEST(ids_that_count_up_do_not_collide),
		TEST(a_copy_does_not_cluster),
	};

	return RUN_TESTS(tests);
}
