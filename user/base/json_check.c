// SPDX-License-Identifier: BSD-2-Clause
/* JSON's grammar, by recursive descent. */
#include "base/json_check.h"

#include "abi/varint.h"
#include "base/text.h"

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
