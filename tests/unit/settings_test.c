// SPDX-License-Identifier: BSD-2-Clause
/* The settings file of `tracer watch`, as people save it. */
#include <stdlib.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/watch/settings.h"
#include "lib/test.h"

struct loaded {
	struct invocation call;
	struct settings settings;
	struct tracer_error error;
	int err;
};

static void release(void *ctx)
{
	struct loaded *loaded = ctx;

	settings_release(&loaded->settings);
	invocation_release(&watch_command, &loaded->call);
	free(loaded);
}

static struct loaded *load_bytes(const char *text, size_t size)
{
	char *argv[] = { "--config", (char *)temp_path("conf"), "--process", "typed", "--dir=typed",
			 NULL };
	struct loaded *loaded = test_defer(release, calloc(1, sizeof(*loaded)));

	write_file(temp_path("conf"), text, size);
	assert_int_equal(options_parse(&watch_command, argv, &loaded->call, NULL), 0);
	loaded->err =
		settings_load(&loaded->settings, &watch_command, &loaded->call, &loaded->error);
	return loaded;
}

static struct loaded *load(const char *text)
{
	return load_bytes(text, strlen(text));
}

static void every_way_to_write_it_gives_the_same(void **state)
{
	static const char *const files[] = {
		"process = my app\ntrigger = request=5ms\nmax-size = 2M\nno-fields\ndir = saved\n",
		"\xef\xbb\xbfprocess=my app\r\ntrigger=request=5ms\r\n\r\nmax-size=2M\r\nno-fields=yes",
		("# unit = a\r; unit = b\r\tprocess\t\"my app\" # why\rtrigger 'request=5 ms'\r"
		 "MAX_SIZE: 2 MiB  # why\rno-fields = True\rno-follow = off\r"),
		"--process my app  \n--trigger request = 5ms\n--max-size=2m\n--no-fields\n",
	};

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		const struct loaded *loaded = load(files[i]);
		const struct watch_args *args = loaded->settings.args;

		assert_string_equal(loaded->error.cause, "");
		assert_int_equal(args->trace.processes.size, 2);
		assert_string_equal(args->trace.processes.items[0], "my app");
		assert_string_equal(args->trace.processes.items[1], "typed");
		assert_string_equal(args->dir, "typed");
		assert_string_equal(args->trace.keep.triggers.items[0].span, "request");
		assert_int_equal(args->trace.keep.triggers.items[0].slower_than_ns, 5 * NS_PER_MS);
		assert_int_equal(args->trace.keep.max_bytes, 2 * MIB);
		assert_true(args->trace.no_fields && !args->trace.no_follow &&
			    !args->trace.units.size);
	}
}

static void a_mistake_is_named_with_its_line(void **state)
{
	static const char *const cases[][2] = {
		{ "unit = a\r\n\r\ntriger = a=1s\r\n", "line 3: unknown option --triger" },
		{ "trigger = request\n", "line 1: --trigger: \"request\" is not a span's name" },
		{ "\nprocess =\nunit = a\n", "line 2: --process needs a value" },
		{ "exec = \"/bin/true\n", "line 1: the quotes" },
		{ "no-fields = maybe\n", "line 1: --no-fields takes no value" },
		{ "config = other\n", "line 1: \"config\" is not a setting" },
		{ "output = a.trace\n", "line 1: unknown option --output" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct loaded *loaded = load(cases[i][0]);

		assert_int_equal(loaded->err, -EINVAL);
		assert_contains(loaded->error.cause, cases[i][1]);
	}
	assert_contains(load_bytes("\xff\xfeu\0n\0", 6)->error.cause, "UTF-16");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(every_way_to_write_it_gives_the_same),
		TEST(a_mistake_is_named_with_its_line),
	};

	return RUN_TESTS(tests);
}
