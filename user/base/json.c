// SPDX-License-Identifier: BSD-2-Clause
/* A streaming JSON writer. Each call reserves its worst case once, then writes without checks. */
#include "base/json.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <tracer/common.h>

#include "base/text.h"

#define ESCAPE_BYTES 6 /* \u00XX */
#define NUMBER_BYTES 32
#define INDENT 2

static const char hex_digits[] = "0123456789abcdef";

static inline bool is_plain(uint8_t byte)
{
	const uint64_t low =
		~0ULL << ' ' & ~(1ULL << '"' | 1ULL << '&' | 1ULL << '<' | 1ULL << '>');
	const uint64_t high = ~(1ULL << ('\\' - 64) | 1ULL << (0x7f - 64));

	return byte < 128 && ((byte < 64 ? low : high) >> (byte & 63) & 1);
}

static char *put_escape(char *pos, uint32_t code)
{
	*pos++ = '\\';
	if (code == '"' || code == '\\' || code == '\n' || code == '\t') {
		*pos++ = (char)(code == '\n' ? 'n' : code == '\t' ? 't' : code);
		return pos;
	}
	*pos++ = 'u';
	for (int shift = 12; shift >= 0; shift -= 4)
		*pos++ = hex_digits[code >> shift & 15];
	return pos;
}

static char *put_string(char *pos, const char *text, size_t size)
{
	*pos++ = '"';
	for (size_t i = 0; i < size;) {
		uint32_t code;
		size_t length;

		if (likely(is_plain((uint8_t)text[i]))) {
			*pos++ = text[i++];
			continue;
		}
		length = utf8_decode(text + i, size - i, &code);
		if (!length)
			pos = put_escape(pos, 0xfffd);
		else if (length == 1 || text_is_control(code))
			pos = put_escape(pos, code);
		else
			pos = mempcpy(pos, text + i, length);
		i += length ? length : 1;
	}
	*pos++ = '"';
	return pos;
}

static char *put_digits(char *pos, uint64_t value)
{
	char digits[2 * 20];
	char *first = digits + 20;

	/* Two at a time halves the chain of divisions; a copy of fixed size needs no call. */
	for (; value >= 100; value /= 100) {
		uint32_t pair = (uint32_t)(value % 100);

		*--first = (char)('0' + pair % 10);
		*--first = (char)('0' + pair / 10);
	}
	*--first = (char)('0' + value % 10);
	if (value >= 10)
		*--first = (char)('0' + value / 10);
	memcpy(pos, first, 20);
	return pos + (digits + 20 - first);
}

static char *put_line(char *pos, size_t depth)
{
	*pos++ = '\n';
	memset(pos, ' ', depth * INDENT);
	return pos + depth * INDENT;
}

static inline char *reserve(struct json *json, size_t bytes)
{
	char *pos = (char *)buffer_room(json->out, bytes + (size_t)json->depth * INDENT + 8);

	json->failed |= !pos;
	return pos;
}

static inline void commit(struct json *json, const char *end)
{
	json->out->size = (size_t)((const uint8_t *)end - json->out->data);
}

/* Writes what comes before a value of at most @bytes, and returns where that goes, or NULL. */
static char *begin_value(struct json *json, const char *key, size_t bytes)
{
	size_t key_size = key ? strlen(key) : 0;
	char *pos = reserve(json, key_size * ESCAPE_BYTES + bytes);

	if (!pos)
		return NULL;
	if (json->comma)
		*pos++ = ',';
	if (json->pretty_depth && json->depth) {
		if (json->depth <= json->pretty_depth)
			pos = put_line(pos, json->depth);
		else if (json->comma)
			*pos++ = ' ';
	}
	json->comma = true;
	if (key) {
		pos = put_string(pos, key, key_size);
		*pos++ = ':';
		if (json->pretty_depth)
			*pos++ = ' ';
	}
	return pos;
}

static void json_raw(struct json *json, const char *key, const void *text, size_t size)
{
	char *pos = begin_value(json, key, size);

	if (pos)
		commit(json, mempcpy(pos, text, size));
}

static void open_container(struct json *json, const char *key, char bracket)
{
	char *pos = begin_value(json, key, 1);

	json->depth++;
	json->comma = false;
	if (!pos)
		return;
	*pos++ = bracket;
	commit(json, pos);
}

static void close_container(struct json *json, char bracket)
{
	char *pos = reserve(json, 1);

	json->depth--;
	if (!pos)
		return;
	if (json->comma && json->depth < json->pretty_depth)
		pos = put_line(pos, json->depth);
	*pos++ = bracket;
	json->comma = true;
	commit(json, pos);
}

void json_object_begin(struct json *json, const char *key)
{
	open_container(json, key, '{');
}

void json_object_end(struct json *json)
{
	close_container(json, '}');
}

void json_array_begin(struct json *json, const char *key)
{
	open_container(json, key, '[');
}

void json_array_end(struct json *json)
{
	close_container(json, ']');
}

void json_absent(struct json *json, const char *key)
{
	json_raw(json, key, "null", 4);
}

void json_bool(struct json *json, const char *key, bool value)
{
	json_raw(json, key, value ? "true" : "false", value ? 4 : 5);
}

void json_u64(struct json *json, const char *key, uint64_t value)
{
	char *pos = begin_value(json, key, NUMBER_BYTES);

	if (pos)
		commit(json, put_digits(pos, value));
}

void json_i64(struct json *json, const char *key, int64_t value)
{
	char *pos = begin_value(json, key, NUMBER_BYTES);

	if (!pos)
		return;
	if (value < 0)
		*pos++ = '-';
	commit(json, put_digits(pos, value < 0 ? -(uint64_t)value : (uint64_t)value));
}

void json_measured(struct json *json, const char *key, uint64_t value)
{
	if (value == TRACER_UNKNOWN)
		json_absent(json, key);
	else
		json_u64(json, key, value);
}

void json_double(struct json *json, const char *key, double value)
{
	char text[NUMBER_BYTES];
	size_t size = 0;

	if (!isfinite(value)) {
		json_absent(json, key);
		return;
	}
	snprintf(text, sizeof(text), "%.15g", value);
	if (strtod(text, NULL) != value)
		snprintf(text, sizeof(text), "%.17g", value);
	/* The host program's locale may have another decimal point, even of several bytes. */
	for (size_t i = 0; text[i]; i++) {
		if (strchr("0123456789+-e", text[i]))
			text[size++] = text[i];
		else if (size && text[size - 1] != '.')
			text[size++] = '.';
	}
	json_raw(json, key, text, size);
}

void json_thousandths(struct json *json, const char *key, uint64_t value)
{
	char *pos = begin_value(json, key, NUMBER_BYTES);

	if (!pos)
		return;
	pos = put_digits(pos, value / 1000);
	*pos++ = '.';
	*pos++ = (char)('0' + value / 100 % 10);
	*pos++ = (char)('0' + value / 10 % 10);
	*pos++ = (char)('0' + value % 10);
	commit(json, pos);
}

void json_id(struct json *json, const char *key, uint64_t value)
{
	char *pos = begin_value(json, key, NUMBER_BYTES);

	if (!pos)
		return;
	*pos++ = '"';
	pos = put_digits(pos, value);
	*pos++ = '"';
	commit(json, pos);
}

void json_strn(struct json *json, const char *key, const char *text, size_t size)
{
	char *pos = begin_value(json, key, size * ESCAPE_BYTES + 2);

	if (pos)
		commit(json, put_string(pos, text, size));
}

void json_str(struct json *json, const char *key, const char *text)
{
	if (text)
		json_strn(json, key, text, strlen(text));
	else
		json_absent(json, key);
}

void json_hex(struct json *json, const char *key, const void *data, size_t size)
{
	char *pos = begin_value(json, key, size * 2 + 2);
	const uint8_t *bytes = data;

	if (!pos)
		return;
	*pos++ = '"';
	for (size_t i = 0; i < size; i++) {
		*pos++ = hex_digits[bytes[i] >> 4];
		*pos++ = hex_digits[bytes[i] & 15];
	}
	*pos++ = '"';
	commit(json, pos);
}

int json_finish(struct json *json)
{
	json->comma = false;
	return buffer_append(json->out, "\n", 1) || json->failed ? -ENOMEM : 0;
}
