// SPDX-License-Identifier: BSD-2-Clause
/*
 * Inlining, templates, garbage collection, LTO and strip: each hit counts once with every linker.
 */
#include <elf.h>

#include "builds.h"
#include "lib/macros.h"

#define SPAN(text) "begin " text "\nend " text "\n"

static const char *const linkers[] = { "bfd", "gold", "lld", "mold" };

/* Compiles once, and adds a plain and a stripped program for each linker. */
static void add_all(struct builds *builds, const char *compiler, bool lld_reads_it)
{
	const char *out = temp_path(format("%zu", builds->count));

	build(format(
		"for part in one two; do %s -std=c++17 -O2 -ffunction-sections -fdata-sections " STRICT
		" -c tests/host/build/$part.cc -o %s-$part.o; done",
		compiler, out));
	for (size_t i = 0; i < ARRAY_SIZE(linkers); i++) {
		const char *program = format("%s-%s", out, linkers[i]);

		if (i == 2 && !lld_reads_it)
			continue;
		build(format("%s -O2 -fuse-ld=%s -Wl,--gc-sections %s-one.o %s-two.o $PROBE -o %s\n"
			     "strip %s -o %s-stripped",
			     compiler, linkers[i], out, out, program, program, program));
		builds_add(builds, program);
		builds_add(builds, format("%s-stripped", program));
	}
}

static void check(const struct builds *builds)
{
	builds_check(builds, SPAN("inlined site=1") SPAN("template value=10") SPAN("inlined site=2")
				     SPAN("template value=20") SPAN("template value=30")
					     SPAN("inlined site=3"));
}

static void gc_sections_and_strip_keep_the_events(void **state)
{
	struct builds builds = { 0 };

	need_plain_build();
	add_all(&builds, "g++", true);
	add_all(&builds, "clang++", true);
	check(&builds);
}

static void link_time_optimisation_keeps_the_events(void **state)
{
	struct builds builds = { 0 };

	need_plain_build();
	/* lld has no plug-in for gcc's intermediate code. */
	add_all(&builds, "g++ -flto", false);
	add_all(&builds, "clang++ -flto", true);
	check(&builds);
}

/* Where the CPU has protection keys, the kernel then makes the code unreadable. */
static void code_that_is_only_executable_is_not_read(void **state)
{
	const char *program = temp_path("execute-only");
	struct builds builds = { 0 };
	Elf64_Ehdr *header;
	Elf64_Phdr *segments;
	size_t size;

	need_plain_build();
	build(format("gcc -O2 -Wl,-z,separate-code " STRICT " tests/targets/macros.c $PROBE -o %s",
		     program));
	header = (void *)read_file(program, &size);
	segments = (void *)((char *)header + header->e_phoff);
	for (size_t i = 0; i < header->e_phnum; i++)
		if (segments[i].p_flags & PF_X)
			segments[i].p_flags = PF_X;
	write_file(program, header, size);
	builds_add(&builds, program);
	builds_check(&builds, MACROS_TEXT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(gc_sections_and_strip_keep_the_events),
		TEST(link_time_optimisation_keeps_the_events),
		TEST(code_that_is_only_executable_is_not_read),
	};

	return RUN_TESTS(tests);
}
