// SPDX-License-Identifier: BSD-2-Clause
/* JSON's grammar, by recursive descent. */
#include "base/json_check.h"

#include <errno.h>
#include <stdlib.h>

#include "base/text.h"
#include "base/util.h"

#define MAX_DEPTH 4096
#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"

/* Takes one byte, if it is among @choices. */
static bool take(struct bytes *in, const char *choices)
{
	if (!bytes_left(in) || !*in->pos || !strchr(choices, *in->pos))
		return false;
	in->pos++;
	return true;
}

static bool take_many(struct bytes *in, const char *choices)
{
	bool any = false;

	while (take(in, choices))
		any = true;
	return any;
}

static bool take_mark(struct bytes *in, const char *mark)
{
	take_many(in, " \n");
	return take(in, mark);
}

static bool take_word(struct bytes *in, const char *word)
{
	if (bytes_left(in) < strlen(word) || memcmp(in->pos, word, strlen(word)) != 0)
		return false;
	in->pos += strlen(word);
	return true;
}

static bool take_number(struct bytes *in)
{
	take(in, "-");
	if ((!take(in, "0") && !take_many(in, DIGITS)) || (take(in, ".") && !take_many(in, DIGITS)))
		return false;
	if (!take(in, "eE"))
		return true;
	take(in, "+-");
	return take_many(in, DIGITS);
}

static bool take_escape(struct bytes *in)
{
	if (!take(in, "u"))
		return take(in, "\"\\/bfnrt");
	for (int i = 0; i < 4; i++)
		if (!take(in, HEX_DIGITS))
			return false;
	return true;
}

/* After the opening quote. */
static bool take_string(struct bytes *in)
{
	while (bytes_left(in)) {
		uint32_t code = 0;
		size_t size = utf8_decode((const char *)in->pos, bytes_left(in), &code);

		in->pos += size;
		if (!size || text_is_control(code) || (code == '\\' && !take_escape(in)))
			return false;
		if (code == '"')
			return true;
	}
	return false;
}

static bool take_value(struct bytes *in, unsigned int depth)
{
	bool object = take_mark(in, "{");
	const char *closer = object ? "}" : "]";

	if (!object && !take(in, "["))
		return take(in, "\"") ? take_string(in)
				      : take_word(in, "null") || take_word(in, "true") ||
						take_word(in, "false") || take_number(in);
	if (take_mark(in, closer))
		return true;
	do {
		if (object && !(take_mark(in, "\"") && take_string(in) && take_mark(in, ":")))
			return false;
		if (depth == MAX_DEPTH || !take_value(in, depth + 1))
			return false;
	} while (take_mark(in, ","));
	return take_mark(in, closer);
}

bool json_is_plain(const void *text, size_t size)
{
	struct bytes in = bytes_of(text, size);
	bool valid = take_value(&in, 0);

	take_many(&in, " \n");
	return valid && !bytes_left(&in);
}

struct bytes json_inside(struct bytes value)
{
	return take_mark(&value, "{[") ? value : bytes_of(NULL, 0);
}

static bool next_value(struct bytes *in, struct bytes *value)
{
	bool found;

	take_many(in, " \n");
	*value = *in;
	found = take_value(in, 0);
	value->end = in->pos;
	return found;
}

bool json_next(struct bytes *inside, struct bytes *key, struct bytes *value)
{
	if (!next_value(inside, value))
		return false;
	if (key)
		*key = *value;
	if (take_mark(inside, ":") && !next_value(inside, value))
		return false;
	take_mark(inside, ",");
	return true;
}

struct bytes json_member(struct bytes object, const char *key)
{
	struct bytes members = json_inside(object), name, value;

	while (json_next(&members, &name, &value))
		if (take(&name, "\"") && take_word(&name, key) && bytes_left(&name) == 1)
			return value;
	return bytes_of(NULL, 0);
}

/* After the backslash. base/json.h writes no surrogates. Returns the size of its UTF-8. */
static size_t unescape(struct bytes *in, uint8_t out[3])
{
	static const char letters[] = "bfnrt", controls[] = "\b\f\n\r\t";
	const char *letter = strchr(letters, *in->pos);
	char digits[5] = "";
	unsigned long code;

	if (!take(in, "u")) {
		out[0] = letter ? (uint8_t)controls[letter - letters] : *in->pos;
		in->pos++;
		return 1;
	}
	memcpy(digits, bytes_take(in, 4).pos, 4);
	code = strtoul(digits, NULL, 16);
	out[0] = (uint8_t)(code < 0x80	  ? code
			   : code < 0x800 ? 0xc0 | code >> 6
					  : 0xe0 | code >> 12);
	out[1] = (uint8_t)(0x80 | ((code < 0x800 ? code : code >> 6) & 0x3f));
	out[2] = (uint8_t)(0x80 | (code & 0x3f));
	return code < 0x80 ? 1 : code < 0x800 ? 2 : 3;
}

int json_unquote(struct bytes value, struct buffer *out)
{
	if (!take(&value, "\""))
		return 0;
	while (bytes_left(&value) > 1) {
		uint8_t text[3] = { *value.pos++ };
		size_t size = text[0] == '\\' ? unescape(&value, text) : 1;

		if (buffer_append(out, text, size))
			return -ENOMEM;
	}
	return 0;
}

struct json_number json_number(struct bytes value)
{
	struct json_number number = { "" };
	const uint8_t *start;

	take(&value, "\"");
	start = value.pos;
	if (take_number(&value))
		memcpy(number.s, start, min_u64((size_t)(value.pos - start), sizeof(number.s) - 1));
	return number;
}
