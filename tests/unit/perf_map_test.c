// SPDX-License-Identifier: BSD-2-Clause
/* Perf maps: finding one, following it as it grows, and V8's names in it. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/test.h"
#include "symbols/perf_map.h"
#include "symbols/perf_map_file.h"
#include "symbols/v8_name.h"

static void free_map(void *map)
{
	perf_map_release(map);
	free(map);
}

static void append(struct perf_map *map, const char *text)
{
	assert_int_equal(write(map->fd, text, strlen(text)), strlen(text));
}

static struct perf_map *map_with(const char *text)
{
	struct perf_map *map = test_defer(free_map, calloc(1, sizeof(*map)));

	map->fd = open(temp_path("map"), O_RDWR | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600);
	append(map, text);
	return map;
}

static const char *name_then(struct perf_map *map, uint64_t address, uint64_t ns)
{
	const struct perf_map_entry *entry = perf_map_find(map, address, ns);

	return entry ? entry->name : "?";
}

static const char *name_now(struct perf_map *map, uint64_t address)
{
	/* A line is dated by when it is read. */
	perf_map_find(map, address, monotonic_ns());
	return name_then(map, address, monotonic_ns());
}

static void a_name_covers_its_range_and_no_more(void **state)
{
	struct perf_map *map = map_with("1000 10 first one\n0x2000\t0x10  second\r\n"
					"junk\n3000 0 empty\n4000 10\n-5000 10 negative\n"
					"6000 ffffffffffffffff wraps\n7000 10zz glued\n");

	assert_string_equal(name_now(map, 0x1000), "first one");
	assert_string_equal(name_now(map, 0x100f), "first one");
	assert_string_equal(name_now(map, 0x2000), "second");
	assert_string_equal(name_now(map, 0xfff), "?");
	assert_string_equal(name_now(map, 0x1010), "?");
	for (uint64_t address = 0x3000; address <= 0x7000; address += 0x1000)
		assert_string_equal(name_now(map, address), "?");
}

static void a_line_counts_once_it_is_whole(void **state)
{
	struct perf_map *map = map_with("1000 10 hal");

	assert_string_equal(name_now(map, 0x1000), "?");
	append(map, "ves\n");
	assert_string_equal(name_now(map, 0x1000), "halves");
}

static void the_rest_of_a_long_line_is_no_line(void **state)
{
	struct perf_map *map = map_with("1000 10 ");

	for (int i = 0; i < 5000; i++)
		append(map, "2000 10 ");
	append(map, "\n3000 10 next\n");
	assert_int_equal(strlen(name_now(map, 0x1000)), 511);
	assert_string_equal(name_now(map, 0x2000), "?");
	assert_string_equal(name_now(map, 0x3000), "next");
}

static void new_code_does_not_name_what_ran_before_it(void **state)
{
	struct perf_map *map = map_with("1000 100 old\n2000 100 other\n");
	uint64_t before_ns;

	assert_string_equal(name_now(map, 0x1010), "old");
	before_ns = monotonic_ns();
	append(map, "1000 20 new\n");
	assert_string_equal(name_then(map, 0x1010, before_ns), "?");
	assert_string_equal(name_then(map, 0x2010, before_ns), "other");
	assert_string_equal(name_now(map, 0x1010), "new");
	assert_string_equal(name_now(map, 0x1080), "?");
}

static void a_map_that_is_written_anew_is_read_anew(void **state)
{
	struct perf_map *map = map_with("1000 10 old\n");

	assert_string_equal(name_now(map, 0x1000), "old");
	assert_int_equal(ftruncate(map->fd, 0), 0);
	append(map, "2000 10 new and longer\n");
	assert_string_equal(name_now(map, 0x1000), "?");
	assert_string_equal(name_now(map, 0x2000), "new and longer");
}

static void a_full_map_still_forgets_replaced_code(void **state)
{
	struct perf_map *map = map_with("10 10 old\n");

	for (unsigned int i = 1; i < 40000; i++)
		dprintf(map->fd, "%x000 10 %0500d\n", i, 0);
	append(map, "10 1 new\n");
	assert_string_equal(name_now(map, 0x18), "?");
	assert_true(map->full);
	assert_true(map->bytes < 17 * MIB);
}

static int open_own(void)
{
	char path[PERF_MAP_PATH_BYTES];
	int fd = perf_map_open(getpid(), path);

	return fd < 0 ? fd : close(fd);
}

static void remove_file(void *path)
{
	unlink(path);
}

static void only_a_fresh_plain_file_of_the_user_is_opened(void **state)
{
	static char path[PERF_MAP_PATH_BYTES];
	const struct timespec long_ago[2] = { { .tv_sec = 1000 }, { .tv_sec = 1000 } };
	const char *other = temp_path("other");

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	unlink(test_defer(remove_file, path));
	assert_int_equal(open_own(), -ENOENT);
	assert_int_equal(mkfifo(path, 0600), 0);
	assert_int_equal(open_own(), -EPERM);
	assert_int_equal(unlink(path) || mknod(other, 0600, 0) || symlink(other, path), 0);
	assert_int_equal(open_own(), -EPERM);
	assert_int_equal(unlink(path) || mknod(path, 0600, 0), 0);
	assert_int_equal(open_own(), 0);
	if (!chown(path, getuid() + 1, (gid_t)-1))
		assert_int_equal(open_own(), -EPERM);
	assert_int_equal(utimensat(AT_FDCWD, path, long_ago, 0), 0);
	assert_int_equal(open_own(), -ESTALE);
}

static void v8s_tiers_have_one_name(void **state)
{
	static const char *const cases[][2] = {
		{ "JS:*handle /srv/app.js:12:3", "handle|/srv/app.js|12" },
		{ "JS:^handle /srv/app.js:12:3", "handle|/srv/app.js|12" },
		{ "LazyCompile:~handle /srv/app.js:12", "handle|/srv/app.js|12" },
		{ "InterpretedFunction:get size /my app/a.js:1", "get size|/my app/a.js|1" },
		{ "JS:~emit node:events:467:44", "emit|node:events|467" },
		{ "JS:* file:///srv/a.mjs:7:1", "(anonymous a.mjs:7)|file:///srv/a.mjs|7" },
		{ "JS:~evaluated :1:1", "evaluated||1" },
	};
	struct call_stack *stack = test_defer(free, calloc(1, sizeof(*stack)));
	struct tracer_frame frame = { 0 };
	char text[128];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_true(v8_name_read(cases[i][0], stack, &frame));
		snprintf(text, sizeof(text), "%s|%s|%u", frame.name, frame.file ?: "", frame.line);
		assert_string_equal(text, cases[i][1]);
	}
	assert_false(v8_name_read("RegExp:a b:1", stack, &frame));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_name_covers_its_range_and_no_more),
		TEST(a_line_counts_once_it_is_whole),
		TEST(the_rest_of_a_long_line_is_no_line),
		TEST(new_code_does_not_name_what_ran_before_it),
		TEST(a_map_that_is_written_anew_is_read_anew),
		TEST(a_full_map_still_forgets_replaced_code),
		TEST(only_a_fresh_plain_file_of_the_user_is_opened),
		TEST(v8s_tiers_have_one_name),
	};

	return RUN_TESTS(tests);
}
