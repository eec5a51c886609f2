// SPDX-License-Identifier: BSD-2-Clause
/* From a Method through its ConstMethod and its class's constant pool to their Symbols. */
#include "symbols/hotspot/method.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "symbols/hotspot/stream.h"

#define MAX_SYMBOL_BYTES 512
#define MAX_LINES_BYTES (16 * KIB)
#define HAS_LINE_TABLE 1
#define LONG_PAIR 0xff

struct names {
	char method[2 * MAX_SYMBOL_BYTES];
	char file[MAX_SYMBOL_BYTES];
};

static bool read_symbol(const struct vm *vm, uint64_t address, char text[MAX_SYMBOL_BYTES])
{
	size_t size =
		min_u64(vm_number(vm, address + vm->at.symbol_length, 2), MAX_SYMBOL_BYTES - 1);
	/* Its modified UTF-8 has no zero bytes. */
	bool sound = size && vm_read(vm, address + vm->at.symbol_body, text, size) &&
		     !memchr(text, 0, size);

	text[sound ? size : 0] = '\0';
	return sound;
}

static bool read_constant(const struct vm *vm, uint64_t address, const struct vm_struct *pool,
			  uint64_t index, char text[MAX_SYMBOL_BYTES])
{
	*text = '\0';
	return index && index < vm_member(pool, vm->at.pool_length, 4) &&
	       read_symbol(vm, vm_word(vm, address + vm->at.pool_bytes + 8 * index), text);
}

static void spell_as_in_source(char *class)
{
	/* A hidden class, such as a lambda's, ends in an address that differs in every run. */
	char *suffix = strstr(class, "+0x");

	if (suffix)
		*suffix = '\0';
	while ((class = strchr(class, '/')))
		*class = '.';
}

static bool read_names(const struct vm *vm, uint64_t address, const struct vm_struct *pool,
		       uint64_t name_index, struct names *names)
{
	uint64_t holder = vm_member(pool, vm->at.pool_holder, 8);
	char class[MAX_SYMBOL_BYTES], method[MAX_SYMBOL_BYTES];

	if (!read_symbol(vm, vm_word(vm, holder + vm->at.class_name), class) ||
	    !read_constant(vm, address, pool, name_index, method))
		return false;
	spell_as_in_source(class);
	snprintf(names->method, sizeof(names->method), "%s.%s", class, method);
	read_constant(vm, address, pool, vm_member(pool, vm->at.pool_source_file, 2), names->file);
	return true;
}

static struct java_method *method_new(const struct names *names, size_t lines_bytes)
{
	size_t name_bytes = strlen(names->method) + 1, file_bytes = strlen(names->file) + 1;
	size_t bytes = sizeof(struct java_method) + lines_bytes + name_bytes + file_bytes;
	struct java_method *method = calloc(1, bytes);

	if (!method)
		return NULL;
	method->bytes = bytes;
	method->lines_bytes = lines_bytes;
	method->name = memcpy(method->lines + lines_bytes, names->method, name_bytes);
	method->file = memcpy(method->lines + lines_bytes + name_bytes, names->file, file_bytes);
	return method;
}

/* The bytecodes follow a ConstMethod, then the line table, and then others. */
static size_t room_for_lines(const struct vm *vm, const struct vm_struct *header)
{
	const struct vm_layout *at = &vm->at;
	uint64_t before = at->const_bytes + vm_member(header, at->const_code_size, 2);

	if (!(vm_member(header, at->const_flags, 2) & HAS_LINE_TABLE))
		return 0;
	return min_u64(sub_or_zero(8 * vm_member(header, at->const_words, 4), before),
		       MAX_LINES_BYTES);
}

struct java_method *java_method_read(const struct vm *vm, uint64_t address)
{
	const struct vm_layout *at = &vm->at;
	uint64_t const_method = vm_word(vm, address + at->method_const), pool_address;
	struct vm_struct header, pool;
	struct java_method *method;
	struct names names;

	if (!vm_read_struct(vm, const_method, at->const_bytes, &header))
		return NULL;
	pool_address = vm_member(&header, at->const_pool, 8);
	if (!vm_read_struct(vm, pool_address, at->pool_bytes, &pool) ||
	    !read_names(vm, pool_address, &pool, vm_member(&header, at->const_name, 2), &names))
		return NULL;
	method = method_new(&names, room_for_lines(vm, &header));
	if (!method)
		return NULL;
	method->bytecodes = const_method + at->const_bytes;
	method->nr_bytecodes = (uint32_t)vm_member(&header, at->const_code_size, 2);
	method->pool_cache = vm_member(&pool, at->pool_cache, 8);
	if (!vm_read(vm, method->bytecodes + method->nr_bytecodes, method->lines,
		     method->lines_bytes))
		method->lines_bytes = 0;
	return method;
}

bool java_method_equal(const struct java_method *a, const struct java_method *b)
{
	return a->bytecodes == b->bytecodes && a->nr_bytecodes == b->nr_bytecodes &&
	       a->pool_cache == b->pool_cache && !strcmp(a->name, b->name) &&
	       !strcmp(a->file, b->file) && a->lines_bytes == b->lines_bytes &&
	       !memcmp(a->lines, b->lines, a->lines_bytes);
}

uint32_t java_method_line(const struct java_method *method, uint64_t bytecode_index)
{
	struct compressed_stream table = { method->lines, method->lines + method->lines_bytes,
					   false };
	uint32_t start = 0, line = 0, best_start = 0, best_line = 0, pair;

	if (bytecode_index >= method->nr_bytecodes)
		return 0;
	/* Each pair is a step from the last, and they are in no order. */
	while ((pair = compressed_byte(&table))) {
		start += pair == LONG_PAIR ? compressed_signed(&table) : pair >> 3;
		line += pair == LONG_PAIR ? compressed_signed(&table) : pair & 7;
		if (start == bytecode_index && !table.overrun)
			return line;
		if (start < bytecode_index && start >= best_start) {
			best_start = start;
			best_line = line;
		}
	}
	return table.overrun ? 0 : best_line;
}
