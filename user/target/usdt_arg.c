// SPDX-License-Identifier: BSD-2-Clause
/* Parsing the operands that compilers write into USDT notes, for x86-64 and arm64. */
#include "target/usdt_arg.h"

#include <ctype.h>
#include <elf.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"

#define MAX_TEXT_BYTES 1024
#define ARM64_SP 31
#define ARM64_LOW_12_BITS 0xfff

struct parser {
	const char *at;
	struct usdt_arg *arg;
	const struct usdt_place *place;
};

/* Keeps the first reason. Parsing goes on, but its result no longer matters. */
static void fail(struct parser *parser, enum null_reason reason)
{
	if (!parser->arg->unreadable)
		parser->arg->unreadable = reason;
}

static bool take(struct parser *parser, const char *word)
{
	parser->at += strspn(parser->at, " ");
	if (strncmp(parser->at, word, strlen(word)) != 0)
		return false;
	parser->at += strlen(word);
	return true;
}

static void expect(struct parser *parser, const char *word)
{
	if (!take(parser, word))
		fail(parser, NULL_UNKNOWN_FORM);
}

static size_t word_size(const char *text)
{
	size_t size = 0;

	while (isalnum((uint8_t)text[size]) || (text[size] && strchr("_.$", text[size])) ||
	       (uint8_t)text[size] >= 0x80)
		size++;
	return size;
}

static bool word_is(const char *text, const char *word)
{
	return word && word_size(text) == strlen(word) && !strncmp(text, word, strlen(word));
}

static uint64_t take_number(struct parser *parser)
{
	const char *start = parser->at + strspn(parser->at, " ");
	uint64_t number;
	char *end;

	if (!isdigit((uint8_t)*start)) {
		fail(parser, NULL_UNKNOWN_FORM);
		return 0;
	}
	number = strtoull(start, &end, 0);
	parser->at = end;
	return number;
}

static uint64_t take_symbol(struct parser *parser)
{
	const struct usdt_place *place = parser->place;
	const char *name = parser->at;
	size_t size = word_size(name);
	bool thread_local;
	uint64_t value = 0;

	parser->at += size;
	thread_local = take(parser, "@tpoff") || take(parser, "@TPOFF");
	if (!size || *parser->at == '@' || parser->arg->flags & USDT_ARG_FROM_PROBE)
		fail(parser, NULL_UNKNOWN_FORM);
	else if (!place->find_symbol(name, size, thread_local, &value, place->ctx))
		fail(parser, NULL_NO_SYMBOL);
	if (thread_local)
		return value;
	parser->arg->flags |= USDT_ARG_FROM_PROBE;
	return value - place->address;
}

/* Numbers and at most one symbol, in any order: "-96", "40+stats", "table+12". */
static void take_sum(struct parser *parser)
{
	uint64_t sum = 0;

	do {
		bool minus = take(parser, "-");

		if (!minus)
			take(parser, "+");
		if (minus)
			sum -= take_number(parser);
		else
			sum += isdigit((uint8_t)*parser->at) ? take_number(parser)
							     : take_symbol(parser);
	} while (*parser->at == '+' || *parser->at == '-');
	parser->arg->offset = (int64_t)sum;
}

enum x86_width {
	X86_64_BITS,
	X86_32_BITS,
	X86_16_BITS,
	X86_LOW_BYTE,
	X86_HIGH_BYTE,
	X86_WIDTHS
};

/* Takes the name that follows a '%'. */
static uint8_t take_x86_register(struct parser *parser, enum x86_width *width)
{
	/* In the order of struct pt_regs. */
	static const char *const names[][X86_WIDTHS] = {
		{ "r15", "r15d", "r15w", "r15b" },  { "r14", "r14d", "r14w", "r14b" },
		{ "r13", "r13d", "r13w", "r13b" },  { "r12", "r12d", "r12w", "r12b" },
		{ "rbp", "ebp", "bp", "bpl" },	    { "rbx", "ebx", "bx", "bl", "bh" },
		{ "r11", "r11d", "r11w", "r11b" },  { "r10", "r10d", "r10w", "r10b" },
		{ "r9", "r9d", "r9w", "r9b" },	    { "r8", "r8d", "r8w", "r8b" },
		{ "rax", "eax", "ax", "al", "ah" }, { "rcx", "ecx", "cx", "cl", "ch" },
		{ "rdx", "edx", "dx", "dl", "dh" }, { "rsi", "esi", "si", "sil" },
		{ "rdi", "edi", "di", "dil" },	    [19] = { "rsp", "esp", "sp", "spl" },
	};
	const char *name = parser->at;
	bool floating = (*name && strchr("xyz", *name) && !strncmp(name + 1, "mm", 2)) ||
			word_is(name, "st");

	parser->at += word_size(name);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		for (*width = 0; *width < X86_WIDTHS; (*width)++)
			if (word_is(name, names[i][*width]))
				return (uint8_t)i;
	fail(parser, floating ? NULL_VECTOR_REGISTER : NULL_UNKNOWN_FORM);
	return USDT_NO_REGISTER;
}

static uint8_t take_x86_address_register(struct parser *parser)
{
	enum x86_width width;
	uint8_t number = take_x86_register(parser, &width);

	if (width != X86_64_BITS)
		fail(parser, NULL_UNKNOWN_FORM);
	return number;
}

/* What follows the '(' of "(base,index,scale)", where each part may be missing. */
static void take_x86_address(struct parser *parser)
{
	struct usdt_arg *arg = parser->arg;
	uint64_t scale = 1;

	if (take(parser, "%rip")) {
		/* A bare number would count from the end of an instruction that is not there. */
		if (!(arg->flags & USDT_ARG_FROM_PROBE))
			fail(parser, NULL_UNKNOWN_FORM);
	} else if (take(parser, "%")) {
		arg->base = take_x86_address_register(parser);
	}
	if (take(parser, ",")) {
		expect(parser, "%");
		arg->index = take_x86_address_register(parser);
		if (take(parser, ","))
			scale = take_number(parser);
	}
	if (scale == 1 || scale == 2 || scale == 4 || scale == 8)
		arg->shift = (uint8_t)__builtin_ctzll(scale);
	else
		fail(parser, NULL_UNKNOWN_FORM);
	expect(parser, ")");
}

static void take_x86_operand(struct parser *parser)
{
	struct usdt_arg *arg = parser->arg;
	enum x86_width width;

	if (take(parser, "$")) {
		take_sum(parser);
		return;
	}
	if (take(parser, "%fs:")) {
		arg->flags |= USDT_ARG_FROM_THREAD;
	} else if (take(parser, "%")) {
		arg->base = take_x86_register(parser, &width);
		if (width == X86_HIGH_BYTE)
			arg->flags |= USDT_ARG_HIGH_BYTE;
		return;
	}
	arg->flags |= USDT_ARG_MEMORY;
	if (*parser->at != '(')
		take_sum(parser);
	if (take(parser, "("))
		take_x86_address(parser);
}

/* Takes nothing unless a register comes next. The zero register is USDT_NO_REGISTER. */
static bool take_arm64_register(struct parser *parser, uint8_t *number)
{
	const char *name = parser->at + strspn(parser->at, " ");
	size_t size = word_size(name), digits = size ? strspn(name + 1, "0123456789") : 0;
	unsigned long index = digits ? strtoul(name + 1, NULL, 10) : 0;

	if (word_is(name, "sp") || word_is(name, "wsp"))
		*number = ARM64_SP;
	else if (word_is(name, "xzr") || word_is(name, "wzr"))
		*number = USDT_NO_REGISTER;
	else if (digits && digits + 1 == size && strchr("xw", *name) && index < ARM64_SP)
		*number = (uint8_t)index;
	else if (digits && strchr("bhsdqv", *name) &&
		 (digits + 1 == size || name[digits + 1] == '.'))
		fail(parser, NULL_VECTOR_REGISTER);
	else
		return false;
	parser->at = name + size;
	return true;
}

/* "lsl 3", "sxtw 2" or "uxtw", after an index. */
static void take_arm64_extension(struct parser *parser)
{
	struct usdt_arg *arg = parser->arg;
	uint64_t shift = 0;

	if (take(parser, "sxtw"))
		arg->flags |= USDT_ARG_INDEX_S32;
	else if (take(parser, "uxtw"))
		arg->flags |= USDT_ARG_INDEX_U32;
	else if (!take(parser, "sxtx"))
		expect(parser, "lsl");
	take(parser, "#");
	if (*parser->at != ']')
		shift = take_number(parser);
	if (shift > 4)
		fail(parser, NULL_UNKNOWN_FORM);
	arg->shift = (uint8_t)shift;
}

/* The base holds the symbol's page, and loading moves an object by whole pages. */
static void take_arm64_displacement(struct parser *parser)
{
	struct usdt_arg *arg = parser->arg;
	bool in_page;

	take(parser, "#");
	in_page = take(parser, ":lo12:");
	take_sum(parser);
	if (in_page != !!(arg->flags & USDT_ARG_FROM_PROBE))
		fail(parser, NULL_UNKNOWN_FORM);
	if (in_page)
		arg->offset = (int64_t)(((uint64_t)arg->offset + parser->place->address) &
					ARM64_LOW_12_BITS);
	arg->flags &= ~USDT_ARG_FROM_PROBE;
}

static void take_arm64_operand(struct parser *parser)
{
	struct usdt_arg *arg = parser->arg;

	if (take_arm64_register(parser, &arg->base))
		return;
	if (!take(parser, "[")) {
		take(parser, "#");
		take_sum(parser);
		return;
	}
	arg->flags |= USDT_ARG_MEMORY;
	if (!take_arm64_register(parser, &arg->base))
		fail(parser, NULL_UNKNOWN_FORM);
	if (take(parser, ",")) {
		if (!take_arm64_register(parser, &arg->index))
			take_arm64_displacement(parser);
		else if (take(parser, ","))
			take_arm64_extension(parser);
	}
	expect(parser, "]");
}

/* "-4@", "8@" or "8f@". The oldest notes have none, and mean a long. */
static void take_size(struct parser *parser)
{
	const char *start = parser->at + (*parser->at == '-');
	size_t digits = strspn(start, "0123456789");
	bool floating = start[digits] == 'f';
	unsigned long size = sizeof(uint64_t);
	struct usdt_arg *arg = parser->arg;

	if (digits && start[digits + floating] == '@') {
		size = strtoul(start, NULL, 10);
		arg->flags = floating ? USDT_ARG_FLOAT : start > parser->at ? USDT_ARG_SIGNED : 0;
		parser->at = start + digits + floating + 1;
	} else {
		arg->flags = USDT_ARG_SIGNED;
	}
	arg->size_bytes = (uint8_t)min_u64(size, UINT8_MAX);
	if (size != 4 && size != 8 && (arg->flags & USDT_ARG_FLOAT || (size != 1 && size != 2)))
		fail(parser, NULL_ODD_SIZE);
}

void usdt_arg_parse(struct usdt_arg *arg, const char *text, size_t size,
		    const struct usdt_place *place)
{
	char copy[MAX_TEXT_BYTES] = "";
	struct parser parser = { copy, arg, place };

	memset(arg, 0, sizeof(*arg));
	arg->base = arg->index = USDT_NO_REGISTER;
	if (size < sizeof(copy))
		memcpy(copy, text, size);
	take_size(&parser);
	if (place->machine == EM_X86_64)
		take_x86_operand(&parser);
	else if (place->machine == EM_AARCH64)
		take_arm64_operand(&parser);
	if (*parser.at || parser.at == copy)
		fail(&parser, NULL_UNKNOWN_FORM);
}

bool usdt_arg_may_fault(const struct usdt_arg *arg)
{
	return arg->flags & USDT_ARG_MEMORY && arg->base != USDT_STACK_POINTER;
}

size_t usdt_arg_next(const char **text)
{
	const char *start = *text + strspn(*text, " "), *end = start;

	/* Spaces part the arguments, but arm64 also has them between brackets. */
	for (bool inside = false; *end && (*end != ' ' || inside); end++)
		if (strchr("[]()", *end))
			inside = *end == '[' || *end == '(';
	*text = start;
	return (size_t)(end - start);
}
