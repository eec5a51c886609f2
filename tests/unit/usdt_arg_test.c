// SPDX-License-Identifier: BSD-2-Clause
/* The operands of USDT notes, as gcc and clang write them. */
#include <elf.h>
#include <string.h>

#include "lib/test.h"
#include "target/usdt_arg.h"

#define PROBE 0x1000
#define STATS 0x5230

/* Indexes in x86-64's struct pt_regs. */
enum {
	R15,
	R14,
	R13,
	R12,
	RBP,
	RBX,
	R11,
	R10,
	R9,
	R8,
	RAX,
	RCX,
	RDX,
	RSI,
	RDI,
	RSP = 19
};
enum {
	NONE = USDT_NO_REGISTER,
	MEM = USDT_ARG_MEMORY,
	SIGNED = USDT_ARG_SIGNED
};
enum {
	FLOAT = USDT_ARG_FLOAT,
	SYM = USDT_ARG_FROM_PROBE,
	TLS = USDT_ARG_FROM_THREAD
};

struct form {
	const char *text;
	struct usdt_arg arg; /* offset, flags, size, base, index, shift */
};

static bool find_symbol(const char *name, size_t size, bool thread_local, uint64_t *value,
			void *ctx)
{
	const char *known = thread_local ? "mine" : "stats.0";

	*value = thread_local ? (uint64_t)-16 : STATS;
	return size == strlen(known) && !memcmp(name, known, size);
}

static struct usdt_arg parse(unsigned int machine, const char *text)
{
	struct usdt_place place = { machine, PROBE, find_symbol, NULL };
	struct usdt_arg arg;

	usdt_arg_parse(&arg, text, strlen(text), &place);
	return arg;
}

static const char *spell(const char *text, struct usdt_arg arg)
{
	return format("%s: offset %lld flags %#x size %u base %u index %u shift %u unreadable %u",
		      text, arg.offset, arg.flags, arg.size_bytes, arg.base, arg.index, arg.shift,
		      arg.unreadable);
}

static void check_forms(unsigned int machine, const struct form *forms, size_t count)
{
	for (const struct form *form = forms; form < forms + count; form++)
		assert_string_equal(spell(form->text, parse(machine, form->text)),
				    spell(form->text, form->arg));
}

static void x86_64_forms_are_read(void **state)
{
	static const struct form forms[] = {
		{ "8@%rax", { 0, 0, 8, RAX, NONE, 0, 0 } },
		{ "-4@%r14d", { 0, SIGNED, 4, R14, NONE, 0, 0 } },
		{ "-2@%r15w", { 0, SIGNED, 2, R15, NONE, 0, 0 } },
		{ "2@%si", { 0, 0, 2, RSI, NONE, 0, 0 } },
		{ "1@%dil", { 0, 0, 1, RDI, NONE, 0, 0 } },
		{ "1@%r8b", { 0, 0, 1, R8, NONE, 0, 0 } },
		{ "1@%ch", { 0, USDT_ARG_HIGH_BYTE, 1, RCX, NONE, 0, 0 } },
		{ "%rdx", { 0, SIGNED, 8, RDX, NONE, 0, 0 } },
		{ "-4@$-5", { -5, SIGNED, 4, NONE, NONE, 0, 0 } },
		{ "8@$0x10", { 16, 0, 8, NONE, NONE, 0, 0 } },
		{ "8@$18446744073709551615", { -1, 0, 8, NONE, NONE, 0, 0 } },
		{ "8@$stats.0+8", { STATS + 8 - PROBE, SYM, 8, NONE, NONE, 0, 0 } },
		{ "8@(%rsp)", { 0, MEM, 8, RSP, NONE, 0, 0 } },
		{ "-4@-136(%rbp)", { -136, MEM | SIGNED, 4, RBP, NONE, 0, 0 } },
		{ "1@-96(%rbp,%rax,8)", { -96, MEM, 1, RBP, RAX, 3, 0 } },
		{ "1@(%r9,%r10)", { 0, MEM, 1, R9, R10, 0, 0 } },
		{ "2@6(,%r11,2)", { 6, MEM, 2, NONE, R11, 1, 0 } },
		{ "4@stats.0(%rip)", { STATS - PROBE, MEM | SYM, 4, NONE, NONE, 0, 0 } },
		{ "4@40+stats.0(%rip)", { STATS + 40 - PROBE, MEM | SYM, 4, NONE, NONE, 0, 0 } },
		{ "4@-8+stats.0(%rip)", { STATS - 8 - PROBE, MEM | SYM, 4, NONE, NONE, 0, 0 } },
		{ "4@stats.0-8(%rip)", { STATS - 8 - PROBE, MEM | SYM, 4, NONE, NONE, 0, 0 } },
		{ "4@stats.0+12(,%rsi,4)", { STATS + 12 - PROBE, MEM | SYM, 4, NONE, RSI, 2, 0 } },
		{ "4@stats.0", { STATS - PROBE, MEM | SYM, 4, NONE, NONE, 0, 0 } },
		{ "4@%fs:mine@tpoff", { -16, MEM | TLS, 4, NONE, NONE, 0, 0 } },
		{ "4@%fs:4+mine@TPOFF", { -12, MEM | TLS, 4, NONE, NONE, 0, 0 } },
		{ "4@%fs:(%rbx)", { 0, MEM | TLS, 4, RBX, NONE, 0, 0 } },
		{ "8f@%r12", { 0, FLOAT, 8, R12, NONE, 0, 0 } },
		{ "-4f@4(%r13)", { 4, MEM | FLOAT, 4, R13, NONE, 0, 0 } },
	};

	check_forms(EM_X86_64, forms, ARRAY_SIZE(forms));
}

static void arm64_forms_are_read(void **state)
{
	static const struct form forms[] = {
		{ "-4@x24", { 0, SIGNED, 4, 24, NONE, 0, 0 } },
		{ "4@w0", { 0, 0, 4, 0, NONE, 0, 0 } },
		{ "8@sp", { 0, 0, 8, 31, NONE, 0, 0 } },
		{ "8@xzr", { 0, 0, 8, NONE, NONE, 0, 0 } },
		{ "-4@-5", { -5, SIGNED, 4, NONE, NONE, 0, 0 } },
		{ "4@#7", { 7, 0, 4, NONE, NONE, 0, 0 } },
		{ "1@[x10]", { 0, MEM, 1, 10, NONE, 0, 0 } },
		{ "8f@[sp, 104]", { 104, MEM | FLOAT, 8, 31, NONE, 0, 0 } },
		{ "8@[x29, #-16]", { -16, MEM, 8, 29, NONE, 0, 0 } },
		{ "8@[x1, x2]", { 0, MEM, 8, 1, 2, 0, 0 } },
		{ "8@[x1, x2, lsl 3]", { 0, MEM, 8, 1, 2, 3, 0 } },
		{ "4@[x1, w2, sxtw #2]", { 0, MEM | USDT_ARG_INDEX_S32, 4, 1, 2, 2, 0 } },
		{ "1@[x1,w2,uxtw]", { 0, MEM | USDT_ARG_INDEX_U32, 1, 1, 2, 0, 0 } },
		{ "4@[x3, #:lo12:stats.0+4]", { 0x234, MEM, 4, 3, NONE, 0, 0 } },
		{ "8@stats.0", { STATS - PROBE, SYM, 8, NONE, NONE, 0, 0 } },
	};

	check_forms(EM_AARCH64, forms, ARRAY_SIZE(forms));
}

static void what_cannot_be_read_has_a_reason(void **state)
{
	static const struct {
		unsigned int machine;
		enum null_reason reason;
		const char *text;
	} cases[] = {
		{ EM_X86_64, NULL_VECTOR_REGISTER, "8f@%xmm0" },
		{ EM_X86_64, NULL_VECTOR_REGISTER, "8f@%st(1)" },
		{ EM_X86_64, NULL_NO_SYMBOL, "-4@40+gone(%rip)" },
		{ EM_X86_64, NULL_NO_SYMBOL, "8f@.LC0(%rip)" },
		{ EM_X86_64, NULL_NO_SYMBOL, "4@%fs:stats.0@tpoff" },
		{ EM_X86_64, NULL_ODD_SIZE, "-16@192(%rsp)" },
		{ EM_X86_64, NULL_ODD_SIZE, "2f@%ax" },
		{ EM_X86_64, NULL_ODD_SIZE, "264@%rax" },
		{ EM_X86_64, NULL_UNKNOWN_FORM, "8@stats.0@GOTPCREL(%rip)" },
		{ EM_X86_64, NULL_UNKNOWN_FORM, "8@stats.0+stats.0(%rip)" },
		{ EM_X86_64, NULL_UNKNOWN_FORM, "8@8(%rip)" },
		{ EM_X86_64, NULL_UNKNOWN_FORM, "8@(%eax)" },
		{ EM_X86_64, NULL_UNKNOWN_FORM, "8@(%rax,%rbx,3)" },
		{ EM_X86_64, NULL_UNKNOWN_FORM, "8@(%rax" },
		{ EM_X86_64, NULL_UNKNOWN_FORM, "8@%raxx" },
		{ EM_X86_64, NULL_UNKNOWN_FORM, "8@%gs:8" },
		{ EM_X86_64, NULL_UNKNOWN_FORM, "8@" },
		{ EM_X86_64, NULL_UNKNOWN_FORM, "" },
		{ EM_AARCH64, NULL_VECTOR_REGISTER, "8f@v0" },
		{ EM_AARCH64, NULL_VECTOR_REGISTER, "4f@s31" },
		{ EM_AARCH64, NULL_NO_SYMBOL, "4@[x0, #:lo12:.LANCHOR0]" },
		{ EM_AARCH64, NULL_UNKNOWN_FORM, "8@[x0, 8]!" },
		{ EM_AARCH64, NULL_UNKNOWN_FORM, "8@[x31]" },
		{ EM_AARCH64, NULL_UNKNOWN_FORM, "8@[x0, x1, lsl 64]" },
		{ EM_AARCH64, NULL_UNKNOWN_FORM, "8@" },
		{ EM_RISCV, NULL_UNKNOWN_FORM, "8@a0" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct usdt_arg arg = parse(cases[i].machine, cases[i].text);

		if (arg.unreadable != cases[i].reason)
			FAIL("%s, not %d", spell(cases[i].text, arg), cases[i].reason);
	}
}

static void arguments_part_at_spaces_outside_brackets(void **state)
{
	static const char *const parts[] = { "8@[sp, 16]", "-4@x0", "4@(%rax, %rbx)", "1@[x0, 1 " };
	const char *text = " 8@[sp, 16]  -4@x0 4@(%rax, %rbx) 1@[x0, 1 ";

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		size_t size = usdt_arg_next(&text);

		assert_string_equal(format("%.*s", (int)size, text), parts[i]);
		text += size;
	}
	assert_int_equal(usdt_arg_next(&text), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(x86_64_forms_are_read),
		TEST(arm64_forms_are_read),
		TEST(what_cannot_be_read_has_a_reason),
		TEST(arguments_part_at_spaces_outside_brackets),
	};

	return RUN_TESTS(tests);
}
