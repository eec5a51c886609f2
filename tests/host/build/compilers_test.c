// SPDX-License-Identifier: BSD-2-Clause
/* The producer builds without a warning and gives the same events, whatever compiles it. */
#include <string.h>

#include "builds.h"
#include "lib/macros.h"
#include "lib/recorded.h"

static const char *const compilers[] = {
	"gcc -std=c11",
	"clang -std=c11",
	"g++ -std=c++17 -x c++",
	"clang++ -std=c++17 -x c++",
};

/* Position-dependent code is compiled apart, since it may address its sites differently. */
static void static_pie_and_shared_builds_give_the_same_events(void **state)
{
	struct builds builds = { 0 };

	need_plain_build();
	for (size_t i = 0; i < 2 * ARRAY_SIZE(compilers); i++) {
		const char *out = temp_path(format("%zu", i));
		const char *compile = format("%s -O%zu " STRICT " -c tests/targets/macros.c",
					     compilers[i / 2], i % 2 * 2);

		build(format("o=%s; %s -fno-pic -o $o-fixed.o; %s -fPIC -o $o.o\n"
			     "g++ -static $o-fixed.o $PROBE -o $o-static\n"
			     "g++ -pie $o.o $PROBE -o $o-pie\n"
			     "g++ -shared -Wl,-z,text,-z,defs $o.o $PROBE -o $o.so\n"
			     "g++ $o.so -o $o-shared",
			     out, compile, compile));
		builds_add(&builds, format("%s-static", out));
		builds_add(&builds, format("%s-pie", out));
		builds_add(&builds, format("%s-shared", out));
	}
	builds_check(&builds, MACROS_TEXT);
}

/* Debian's musl-gcc has no kernel headers of its own. */
static void the_producer_works_with_musl(void **state)
{
	const char *out = temp_path("musl");
	struct builds builds = { 0 };

	need_plain_build();
	build(format(
		"o=%s; kernel=\"-idirafter /usr/include -idirafter /usr/include/$(gcc -dumpmachine)\"\n"
		"env -u MAKEFLAGS make -s O=$o CC=musl-gcc CFLAGS=-O1 LDFLAGS= WERROR=1 "
		"CPPFLAGS=\"$kernel\" $o/libtracer-probe.a\n"
		"musl-gcc " STRICT " -c tests/targets/macros.c -o $o.o\n"
		"musl-gcc $o.o $o/libtracer-probe.a -o $o-shared\n"
		"musl-gcc -static $o.o $o/libtracer-probe.a -o $o-static",
		out));
	builds_add(&builds, format("%s-shared", out));
	builds_add(&builds, format("%s-static", out));
	builds_check(&builds, MACROS_TEXT);
	for (size_t i = 0; i < builds.count; i++) {
		const char *path = format("%s.trace", builds.paths[i]);

		assert_exits(
			process_run(ARGV("env", format("TRACER_OUTPUT=%s", path), builds.paths[i])),
			0);
		assert_trace(recorded_whole(path), 0, MACROS_TEXT);
	}
}

static void the_cxx_additions_build_without_warnings(void **state)
{
	build("for compiler in g++ clang++; do for switch in -UTRACER_DISABLE -DTRACER_DISABLE; do "
	      "$compiler -std=c++17 $switch " STRICT " -Wno-unused-parameter "
	      "-fsyntax-only tests/targets/cxx.cc; done; done");
}

static void tracer_disable_leaves_nothing_and_needs_no_library(void **state)
{
	const char *out = temp_path("disabled");

	for (size_t i = 0; i < ARRAY_SIZE(compilers); i++) {
		const char *contents;

		build(format("%s -DTRACER_DISABLE " STRICT " tests/targets/macros.c -o %s",
			     compilers[i], out));
		assert_exits(process_start(ARGV(out)), 0);
		contents = process_out(process_run(ARGV("readelf", "-W", "-S", "-n", out)));
		assert_contains(contents, ".text");
		assert_lacks(contents, "stapsdt");
		assert_lacks(contents, "tracer");
		assert_exits(process_start(ARGV("grep", "-qF", "cache-miss", out)), 1);
	}
}

static void assert_one_error(const char *compiler, const char *message)
{
	struct process *shell = process_start(ARGV(
		"sh", "-c",
		format("printf '%%s\\n' '#include <tracer/probe.h>' 'void f(int n) {' "
		       "'TRACER_PARENT_SCOPE(\"a\", TRACER_I64(\"n\", n)); TRACER_MARK(\"b\"); }' | "
		       "%s -Iinclude -fsyntax-only -",
		       compiler)));
	const char *first;

	assert_exits(shell, 1);
	first = strstr(process_err(shell), "error: ");
	assert_contains(first, message);
	assert_lacks(first + 1, "error: ");
}

static void an_old_standard_or_another_architecture_gets_one_error(void **state)
{
	assert_one_error("g++ -std=c++14 -x c++", "needs C++17");
	assert_one_error("g++ -std=c++11 -DTRACER_DISABLE -x c++", "needs C++17");
	assert_one_error("clang++ -std=c++14 -x c++", "needs C++17");
	assert_one_error("clang -ffreestanding -target i686-linux-gnu -x c", "64-bit programs");
	assert_one_error("clang -ffreestanding -target x86_64-linux-gnux32 -x c",
			 "64-bit programs");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(static_pie_and_shared_builds_give_the_same_events),
		TEST(an_old_standard_or_another_architecture_gets_one_error),
		TEST(the_producer_works_with_musl),
		TEST(the_cxx_additions_build_without_warnings),
		TEST(tracer_disable_leaves_nothing_and_needs_no_library),
	};

	return RUN_TESTS(tests);
}
