// SPDX-License-Identifier: BSD-2-Clause
/* Where the finder puts a function's probes, and what it refuses. */
#include <stdlib.h>

#include "base/text.h"
#include "functions/pattern.h"
#include "lib/code.h"
#include "lib/test.h"

/* "entry@0 return@4", or the refusal. A "|" in @hex ends the function. */
static const char *probes_with(const struct instruction_decoder *decoder, const char *hex,
			       struct test_code code)
{
	static const char *const kinds[] = { "return", "tail", "restart" };
	size_t word_bytes = decoder->fixed_bytes ?: 1;
	struct function_probes probes;
	uint8_t bytes[64];
	const char *text;

	for (char *end; *hex; hex = end + strspn(end, " |")) {
		uint32_t word = (uint32_t)strtoul(hex, &end, 16);

		memcpy(bytes + code.size, &word, word_bytes);
		code.size += word_bytes;
		if (!strncmp(end, " |", 2))
			code.function_bytes = code.size;
	}
	code.bytes = bytes;
	code.function_bytes = code.function_bytes ?: code.size;
	if (test_code_find(&code, decoder, &probes))
		return probes.refusal;
	text = format("entry@%lu", probes.entry - CODE_START);
	for (size_t i = 0; i < probes.nr_exits; i++)
		text = format("%s %s@%lu", text, kinds[probes.exits[i].kind],
			      probes.exits[i].address - CODE_START);
	function_probes_release(&probes);
	return text;
}

#ifdef __x86_64__
static const char *x86_with(const char *hex, struct test_code code)
{
	struct instruction_decoder decoder;
	struct tracer_error error;
	const char *text;

	assert_int_equal(x86_decoder_open(&decoder, &error), 0);
	text = probes_with(&decoder, hex, code);
	free(decoder.state);
	return text;
}

static const char *x86(const char *hex)
{
	return x86_with(hex, (struct test_code){ 0 });
}

static void x86_exits_are_whole_instructions(void **state)
{
	/* mov $0xc3c3c3c3, %eax; ret */
	assert_string_equal(x86("b8 c3 c3 c3 c3 c3"), "entry@0 return@5");
	/* A call that does not return, and padding. */
	assert_string_equal(x86("50 e8 00 10 00 00 90 cc"), "entry@0");
	/* Nothing can reach the second. */
	assert_string_equal(x86("c3 c3"), "entry@0 return@0");
}

static void x86_entry_passes_what_must_not_be_probed(void **state)
{
	/* endbr64; a loop back to the instruction after it. */
	assert_string_equal(x86("f3 0f 1e fa ff cf 75 fc c3"), "entry@4 restart@6 return@8");
	/* vpor, which the kernel would take for a jump; lock incl; a USDT's NOP. */
	assert_string_equal(x86("c5 f9 eb c1 f0 ff 07 90 c3"), "entry@8 return@8");
	/* test; je: the jump takes one trap fewer. */
	assert_string_equal(x86("85 ff 74 01 c3 c3"), "entry@2 return@4 return@5");
	/* lock xadd writes an argument's register. */
	assert_string_equal(x86("f0 0f c1 37 c3"), "the kernel cannot probe its first instruction");
}

static void x86_code_that_misleads_is_refused(void **state)
{
	assert_string_equal(x86("b8 01 02"), "it does not decode");
	assert_string_equal(x86("eb 01 b8 90 90 90 c3 c3"),
			    "it jumps into the middle of an instruction");
	/* A load, and a lea, of the byte after the ret. */
	assert_string_equal(x86("8a 05 01 00 00 00 c3 c3"), "it holds data");
	assert_string_equal(x86("48 8d 05 01 00 00 00 c3 c3"), "it holds data");
	assert_non_null(strstr(x86("c3 00 00 c3"), "holds data"));
	/* jrcxz out of the function; ret with a segment prefix. */
	assert_string_equal(x86("50 e3 10 c3"), "the kernel cannot probe one of its exits");
	assert_string_equal(x86("50 2e c3"), "the kernel cannot probe one of its exits");
}

static void x86_jump_tables_are_not_probed(void **state)
{
	struct test_code framed = { .frames = { [1] = FRAME_HELD, [4] = FRAME_NONE } };

	assert_string_equal(x86("50 ff e0 58 c3"), "entry@0 tail@1 return@4");
	assert_string_equal(x86_with("50 ff e0 58 c3", framed), "entry@0 return@4");
	/* The unwind table has a frame even at the ret, so it does not know of epilogues. */
	framed.frames[4] = FRAME_HELD;
	assert_string_equal(x86_with("50 ff e0 58 c3", framed), "entry@0 tail@1 return@4");
	/* notrack jmp; add %rdx, %rax and jmp *%rax. */
	assert_string_equal(x86("50 3e ff e0 c3"), "entry@0 return@4");
	assert_string_equal(x86("48 01 d0 ff e0 c3"), "entry@0 return@5");
}

static void x86_cold_parts_are_told_from_tail_calls(void **state)
{
	struct test_code code = { .rest = EXTENT_COLD };

	assert_string_equal(x86_with("74 01 c3 | c3", code), "entry@0 return@2 return@3");
	code.rest = EXTENT_FUNCTION;
	assert_string_equal(x86_with("74 01 c3 | c3", code), "entry@0 tail@0 return@2");
	code = (struct test_code){ .rest = EXTENT_UNNAMED, .frames[3] = FRAME_HELD };
	assert_string_equal(x86_with("74 01 c3 | c3", code), "entry@0 return@2 return@3");
	code.frames[3] = FRAME_NONE;
	assert_string_equal(x86_with("74 01 c3 | c3", code), "entry@0 tail@0 return@2");
	assert_string_equal(x86_with("74 01 c3 | eb fd", code), "entry@0 return@2");
}

#define CONDITION_AS_THE_CPU_HAS_IT(number, name, a, b)                                         \
	do {                                                                                    \
		uint64_t flags;                                                                 \
		bool taken;                                                                     \
                                                                                                \
		__asm__("lea -128(%%rsp), %%rsp; cmp %3, %2; set" name " %0; pushf; pop %1;"    \
			"lea 128(%%rsp), %%rsp"                                                 \
			: "=&q"(taken), "=&r"(flags)                                            \
			: "r"(a), "r"(b)                                                        \
			: "cc");                                                                \
		assert_int_equal(branch_is_taken(&(struct branch_test){ .kind = TEST_X86_FLAGS, \
									.code = (number) },     \
						 flags),                                        \
				 taken);                                                        \
		assert_int_equal(branch_is_taken(&(struct branch_test){ .kind = TEST_X86_FLAGS, \
									.code = (number) + 1 }, \
						 flags),                                        \
				 !taken);                                                       \
	} while (0)

static void x86_conditions_are_the_cpus(void **state)
{
	static const int64_t values[] = { INT64_MIN, -1, 0, 1, 3, INT64_MAX };

	for (size_t i = 0; i < ARRAY_SIZE(values) * ARRAY_SIZE(values); i++) {
		int64_t a = values[i / ARRAY_SIZE(values)], b = values[i % ARRAY_SIZE(values)];

		CONDITION_AS_THE_CPU_HAS_IT(0, "o", a, b);
		CONDITION_AS_THE_CPU_HAS_IT(2, "b", a, b);
		CONDITION_AS_THE_CPU_HAS_IT(4, "e", a, b);
		CONDITION_AS_THE_CPU_HAS_IT(6, "be", a, b);
		CONDITION_AS_THE_CPU_HAS_IT(8, "s", a, b);
		CONDITION_AS_THE_CPU_HAS_IT(10, "p", a, b);
		CONDITION_AS_THE_CPU_HAS_IT(12, "l", a, b);
		CONDITION_AS_THE_CPU_HAS_IT(14, "le", a, b);
	}
}
#endif

static const char *arm64(const char *hex)
{
	return probes_with(&arm64_decoder, hex, (struct test_code){ 0 });
}

static void arm64_exits_are_found(void **state)
{
	/* bti c; paciasp; add; autiasp; ret */
	assert_string_equal(arm64("d503245f d503233f 91000400 d50323bf d65f03c0"),
			    "entry@8 return@16");
	/* cbz out; tbnz back; br x1 */
	assert_string_equal(arm64("b4000100 3707ffe0 d61f0020"), "entry@0 tail@0 restart@4 tail@8");
	/* bl; ldr of a literal that looks like a ret; ret */
	assert_string_equal(arm64("94000100 18000040 d65f03c0 d65f03c0"), "entry@0 return@8");
}

static void arm64_refuses_what_would_harm(void **state)
{
	/* retaa */
	assert_string_equal(arm64("91000400 d65f0bff"), "the kernel cannot probe one of its exits");
	/* ldxr; then the same after an add, with a cbz out before the stxr. */
	assert_string_equal(arm64("885f7c01 88027c01 d65f03c0"),
			    "the kernel cannot probe its first instruction");
	assert_string_equal(arm64("91000400 885f7c01 34000101 88027c01 d65f03c0"),
			    "the kernel cannot probe one of its exits");
	/* adr of the word after the ret */
	assert_string_equal(arm64("10000040 d65f03c0 d65f03c0"), "it holds data");
}

static bool takes(const char *pattern, const char *path, const char *symbol)
{
	struct function_names names;

	function_names_of(&names, symbol);
	return pattern_takes_object(pattern, path) && pattern_takes_function(pattern, &names);
}

static void patterns_take_names_as_people_write_them(void **state)
{
	assert_true(takes("db::get", "/a", "_ZN2db3getEi"));
	assert_true(takes("db::get(int)", "/a", "_ZN2db3getEi"));
	assert_true(takes("_ZN2db3getEi", "/a", "_ZN2db3getEi"));
	assert_false(takes("db::get(long)", "/a", "_ZN2db3getEi"));
	assert_true(takes("name", "/a", "_Z4nameB5cxx11v"));
	assert_true(takes("name[abi:cxx11]()", "/a", "_Z4nameB5cxx11v"));
	assert_true(takes("parse", "/a", "parse.isra.0"));
	assert_true(takes("main.Map[...]", "/a", "main.Map[...]"));
	assert_false(takes("main", "/a", "main.run"));
	assert_true(takes("libssl:SSL_*", "/usr/lib/libssl.so.3", "SSL_read"));
	assert_true(takes("app:db::*", "/srv/app", "_ZN2db3getEi"));
	assert_false(takes("libc:*", "/usr/lib/libcrypto.so.3", "RAND_bytes"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
#ifdef __x86_64__
		TEST(x86_exits_are_whole_instructions),
		TEST(x86_entry_passes_what_must_not_be_probed),
		TEST(x86_code_that_misleads_is_refused),
		TEST(x86_jump_tables_are_not_probed),
		TEST(x86_cold_parts_are_told_from_tail_calls),
		TEST(x86_conditions_are_the_cpus),
#endif
		TEST(arm64_exits_are_found),
		TEST(arm64_refuses_what_would_harm),
		TEST(patterns_take_names_as_people_write_them),
	};

	return RUN_TESTS(tests);
}
