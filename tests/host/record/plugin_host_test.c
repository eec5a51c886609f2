// SPDX-License-Identifier: BSD-2-Clause
/* A process that has no probes of its own, this one, and a shared object that has. */
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/recorded.h"
#include "targets/plugin.h"

static void *load(void)
{
	void *handle = dlopen(target_path("libplugin.so"), RTLD_NOW);

	assert_non_null(handle);
	return handle;
}

static void call_and_unload(void *handle, const char *who)
{
	((const struct plugin *)dlsym(handle, "plugin"))->call(who, NULL);
	assert_int_equal(dlclose(handle), 0);
}

static void a_cursor_needs_probes_and_ends_with_the_last_of_them(void **state)
{
	TRACER_OPTS(tracer_callbacks, callbacks, .other = recorded_add);
	TRACER_OPTS(tracer_cursor_opts, opts, .callbacks = &callbacks);
	struct recorded *seen = recorded_new();
	struct tracer_cursor *cursor;
	struct tracer_error error;
	void *handle;

	need_plain_build();
	assert_null(tracer_cursor_self(&opts, &error));
	assert_contains(error.cause, "no probes");
	assert_contains(error.remedy, "<tracer/probe.h>");

	handle = load();
	cursor = tracer_cursor_self(&opts, &error);
	assert_non_null(cursor);
	call_and_unload(handle, "gone");
	assert_true(tracer_cursor_poll(cursor, seen, 0) > 0);
	assert_true(tracer_cursor_done(cursor));
	tracer_cursor_free(cursor);
	assert_trace(&seen->trace, 0, "begin plugin who='gone'\nend plugin who='gone'\n");
}

static void loading_it_again_does_not_overwrite_its_recording(void **state)
{
	const char *path = temp_path("out");

	need_plain_build();
	setenv("TRACER_OUTPUT", path, 1);
	call_and_unload(load(), "first");
	call_and_unload(load(), "second");
	unsetenv("TRACER_OUTPUT");
	trace_one(recorded_whole(path), "end plugin who='first'");
	trace_one(recorded_whole(format("%s.%d", path, getpid())), "end plugin who='second'");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_cursor_needs_probes_and_ends_with_the_last_of_them),
		TEST(loading_it_again_does_not_overwrite_its_recording),
	};

	return RUN_TESTS(tests);
}
