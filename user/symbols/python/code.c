// SPDX-License-Identifier: BSD-2-Clause
/* Reading a code object from a process that is running, and may free it at any moment. */
#include "symbols/python/code.h"

#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "base/array.h"
#include "base/search.h"
#include "base/util.h"

#define MAX_CHARACTERS 1024
#define MAX_TABLE_BYTES MIB
#define UTF8_MAX_BYTES 4
#define REPLACEMENT_CHARACTER 0xfffd
#define BYTES_DATA 32 /* ob_sval */
#define MALLOC_OVERHEAD_BYTES 16

/* The start of a PyASCIIObject. */
struct string_head {
	uint64_t references;
	uint64_t type;
	uint64_t length;
	uint64_t hash;
	uint8_t interned : 2;
	uint8_t character_bytes : 3;
	uint8_t compact : 1;
	uint8_t ascii : 1;
};

/* An entry of co_linetable starts with the only one of its bytes that has the top bit set. */
#define ENTRY_START 0x80
#define VARINT_MORE 0x40

enum entry_form {
	FORM_ONE_LINE = 10, /* and the next two; those before it stay on their line */
	FORM_NO_COLUMNS = 13,
	FORM_LONG = 14,
	FORM_NO_LINE = 15,
};

struct python_line {
	uint32_t end; /* the instruction after its last */
	uint32_t line;
};

/* It wraps around, so adding a negative one subtracts. */
static uint32_t signed_varint(const uint8_t *at, const uint8_t *end)
{
	uint32_t value = 0;

	for (unsigned int shift = 0; at < end && shift < 32; shift += 6, at++) {
		value |= (uint32_t)(*at % VARINT_MORE) << shift;
		if (!(*at & VARINT_MORE))
			break;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

static uint32_t line_step(enum entry_form form, const uint8_t *operands, const uint8_t *end)
{
	if (form == FORM_NO_COLUMNS || form == FORM_LONG)
		return signed_varint(operands, end);
	return form < FORM_ONE_LINE || form == FORM_NO_LINE ? 0 : form - FORM_ONE_LINE;
}

static bool decode_lines(struct python_code *code, const uint8_t *table, size_t size, uint32_t line)
{
	struct python_line run = { 0 };
	size_t capacity = 0;

	for (const uint8_t *at = table; at < table + size; at++) {
		enum entry_form form = *at >> 3 & 15;

		if (!(*at & ENTRY_START))
			continue;
		line += line_step(form, at + 1, table + size);
		run.end += (*at & 7U) + 1;
		run.line = form == FORM_NO_LINE || line > INT32_MAX ? 0 : line;
		if (code->nr_lines && code->lines[code->nr_lines - 1].line == run.line)
			code->nr_lines--;
		if (array_reserve(code->lines, capacity, code->nr_lines + 1))
			return false;
		code->lines[code->nr_lines++] = run;
	}
	code->bytes += capacity * sizeof(run);
	return true;
}

/* A table that is too large leaves the lines unknown. */
static bool read_lines(const struct memory_reader *memory, struct python_code *code,
		       uint64_t address, uint32_t first_line)
{
	uint64_t size = memory_word(memory, address + PYTHON_OB_SIZE);
	uint8_t *table;
	bool read;

	if (!size || size > MAX_TABLE_BYTES)
		return true;
	table = malloc(size);
	read = table && memory->read(memory, address + BYTES_DATA, table, size) &&
	       decode_lines(code, table, size, first_line);
	free(table);
	return read;
}

static size_t put_character(char *out, uint32_t character)
{
	/* That is how Python keeps the bytes of a path that are not UTF-8. */
	if (character >= 0xdc80 && character <= 0xdcff) {
		*out = (char)(character & 0xff);
		return 1;
	}
	if (!character || character > INT32_MAX || !utf8proc_codepoint_valid((int32_t)character))
		character = REPLACEMENT_CHARACTER;
	return (size_t)utf8proc_encode_char((int32_t)character, (uint8_t *)out);
}

static char *read_string(const struct memory_reader *memory, const struct python_layout *layout,
			 uint64_t address)
{
	uint8_t characters[MAX_CHARACTERS * sizeof(uint32_t)];
	char text[MAX_CHARACTERS * UTF8_MAX_BYTES];
	struct string_head head;
	size_t width, size = 0;

	if (!memory->read(memory, address, &head, sizeof(head)))
		return NULL;
	width = head.character_bytes;
	address += head.ascii ? layout->ascii_text : layout->compact_text;
	if (!head.compact || __builtin_popcountl(width) != 1 || head.length > MAX_CHARACTERS ||
	    !memory->read(memory, address, characters, head.length * width))
		return NULL;
	for (size_t i = 0; i < head.length; i++) {
		uint32_t character = 0;

		memcpy(&character, characters + i * width, width);
		size += put_character(text + size, character);
	}
	return strndup(text, size);
}

/* Reads what bpf_probe_read_user_str() does. The page after the string may not be mapped. */
static uint64_t mix_string(const struct memory_reader *memory, uint64_t hash, uint64_t address)
{
	__u64 words[PYTHON_TEXT_WORDS] = { 0 };
	char *text = (char *)words;
	size_t most = sizeof(words) - 1;
	size_t size = min_u64(most, RING_PAGE_BYTES - address % RING_PAGE_BYTES);

	if (!memory->read(memory, address, text, size) ||
	    (strlen(text) == size && !memory->read(memory, address, text, most)))
		return hash;
	size = strlen(text);
	memset(text + size, 0, most - size);
	return python_mix_text(hash, words);
}

static uint32_t fingerprint(const struct memory_reader *memory, const struct python_layout *layout,
			    const __u64 *object)
{
	uint32_t version = python_code_version(layout, object);
	uint64_t hash = python_mix_code(layout, object);

	if (version)
		return (uint32_t)python_mix(hash, version);
	hash = mix_string(memory, hash,
			  python_word(object, layout->code_name) + layout->ascii_text);
	hash = mix_string(memory, hash,
			  python_word(object, layout->code_file) + layout->ascii_text);
	return (uint32_t)hash;
}

/* Freeing leaves most of an object as it was, but its count of references is 0, or a pointer. */
static bool read_object(const struct memory_reader *memory, const struct python_layout *layout,
			const struct python_frame *frame, __u64 *object)
{
	return memory->read(memory, frame->address, object, layout->code_bytecode) && object[0] &&
	       object[0] <= UINT32_MAX && fingerprint(memory, layout, object) == frame->fingerprint;
}

struct python_code *python_code_read(const struct memory_reader *memory,
				     const struct python_layout *layout,
				     const struct python_frame *frame)
{
	__u64 object[PYTHON_CODE_WORDS] = { 0 };
	struct python_code *code;

	if (!read_object(memory, layout, frame, object))
		return NULL;
	code = calloc(1, sizeof(*code));
	if (!code)
		return NULL;
	code->name = read_string(memory, layout, python_word(object, layout->code_name));
	code->file = read_string(memory, layout, python_word(object, layout->code_file));
	/* If it is still there afterwards, it has kept its strings alive meanwhile. */
	if (!code->name || !code->file ||
	    !read_lines(memory, code, python_word(object, layout->code_lines),
			python_int(object, layout->code_first_line)) ||
	    !read_object(memory, layout, frame, object)) {
		python_code_free(code);
		return NULL;
	}
	code->bytes +=
		sizeof(*code) + strlen(code->name) + strlen(code->file) + 4 * MALLOC_OVERHEAD_BYTES;
	return code;
}

uint32_t python_code_line(const struct python_code *code, uint32_t instruction)
{
	size_t low = partition_point(code->nr_lines, at, code->lines[at].end <= instruction);

	return low < code->nr_lines ? code->lines[low].line : 0;
}

void python_code_free(struct python_code *code)
{
	if (!code)
		return;
	free(code->name);
	free(code->file);
	free(code->lines);
	free(code);
}
