// SPDX-License-Identifier: BSD-2-Clause
/* Text for people. */
#include "base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <utf8proc.h>

#include <tracer/common.h>

#define ELLIPSIS "…"

size_t utf8_decode(const char *text, size_t size, uint32_t *code)
{
	utf8proc_int32_t decoded;
	utf8proc_ssize_t length =
		utf8proc_iterate((const utf8proc_uint8_t *)text, (utf8proc_ssize_t)size, &decoded);

	*code = (uint32_t)decoded;
	return length > 0 ? (size_t)length : 0;
}

/* One character as it is shown. */
struct glyph {
	char text[12];
	size_t size;
	size_t columns;
};

bool text_is_control(uint32_t code)
{
	return code < ' ' || (code >= 0x7f && code <= 0x9f) || code == 0x61c || code == 0x200e ||
	       code == 0x200f || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069);
}

/* Returns how many bytes of @text the glyph stands for. */
static size_t next_glyph(const char *text, size_t size, struct glyph *glyph)
{
	uint32_t code;
	size_t length = utf8_decode(text, size, &code);

	if (length && !text_is_control(code)) {
		memcpy(glyph->text, text, length);
		glyph->size = length;
		glyph->columns = (size_t)utf8proc_charwidth((utf8proc_int32_t)code);
		return length;
	}
	if (length > 1)
		snprintf(glyph->text, sizeof(glyph->text), "\\u%04x", code);
	else if (*text == '\n' || *text == '\t')
		snprintf(glyph->text, sizeof(glyph->text), "\\%c", *text == '\n' ? 'n' : 't');
	else
		snprintf(glyph->text, sizeof(glyph->text), "\\x%02x", (uint8_t)*text);
	glyph->size = glyph->columns = strlen(glyph->text);
	return length ? length : 1;
}

/* Whether each byte is shown as it is, in one column. Nearly all text is so. */
static bool is_plain(const char *text, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if (text[i] < ' ' || text[i] > '~')
			return false;
	return true;
}

size_t text_width(const char *text, size_t size)
{
	struct glyph glyph;
	size_t columns = 0;

	if (is_plain(text, size))
		return size;
	for (size_t i = 0; i < size; columns += glyph.columns)
		i += next_glyph(text + i, size - i, &glyph);
	return columns;
}

int text_append_safe(struct buffer *out, const char *text, size_t size, size_t columns)
{
	struct glyph glyph;
	size_t used = 0;
	bool cut;

	if (size <= columns && is_plain(text, size))
		return buffer_append(out, text, size) ?: (int)size;
	cut = text_width(text, size) > columns;
	if (cut && !columns)
		return 0;
	for (size_t i = 0; i < size; used += glyph.columns) {
		i += next_glyph(text + i, size - i, &glyph);
		if (used + glyph.columns + cut > columns)
			break;
		if (buffer_append(out, glyph.text, glyph.size))
			return -ENOMEM;
	}
	if (cut && buffer_append(out, ELLIPSIS, strlen(ELLIPSIS)))
		return -ENOMEM;
	return (int)(used + cut);
}

struct text_name text_safe(const char *text)
{
	struct text_name name = { "" };
	size_t size = strlen(text), used = 0;
	struct glyph glyph;

	for (size_t i = 0; i < size; used += glyph.size) {
		i += next_glyph(text + i, size - i, &glyph);
		if (used + glyph.size + sizeof(ELLIPSIS) > sizeof(name.s)) {
			memcpy(name.s + used, ELLIPSIS, sizeof(ELLIPSIS));
			break;
		}
		memcpy(name.s + used, glyph.text, glyph.size);
	}
	return name;
}

int buffer_printf(struct buffer *out, const char *fmt, ...)
{
	va_list args;
	char *room;
	int size;

	va_start(args, fmt);
	size = vsnprintf(NULL, 0, fmt, args);
	va_end(args);
	room = size < 0 ? NULL : (char *)buffer_room(out, (size_t)size);
	if (!room)
		return -ENOMEM;
	va_start(args, fmt);
	vsnprintf(room, (size_t)size + 1, fmt, args);
	va_end(args);
	out->size += (size_t)size;
	return 0;
}

PRINTF_LIKE(1, 2)
static struct text_figure figure(const char *fmt, ...)
{
	struct text_figure result;
	va_list args;

	va_start(args, fmt);
	vsnprintf(result.s, sizeof(result.s), fmt, args);
	va_end(args);
	return result;
}

/* Three digits of @value, in the first of @units that leaves it below 1000. */
static struct text_figure scaled(double value, double step, const char *const *units)
{
	bool whole = value == floor(value);
	double size;

	for (; fabs(value) >= 999.5 && units[1]; units++) {
		value /= step;
		whole = false;
	}
	size = fabs(value);
	return figure("%.*f%s", whole || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2, value, *units);
}

struct text_figure text_duration(uint64_t ns)
{
	static const char *const units[] = { " ns", " µs", " ms", " s", NULL };
	uint64_t s = ns / NS_PER_S;

	if (ns == TRACER_UNKNOWN)
		return figure("-");
	if (s >= 3600)
		return figure("%" PRIu64 "h%02" PRIu64 "m", s / 3600, s / 60 % 60);
	if (s >= 120)
		return figure("%" PRIu64 "m%02" PRIu64 "s", s / 60, s % 60);
	return scaled((double)ns, 1000, units);
}

struct text_figure text_count(uint64_t count)
{
	struct text_figure digits = figure("%" PRIu64, count), result = { "" };
	size_t size = strlen(digits.s), used = 0;

	if (count == TRACER_UNKNOWN)
		return figure("-");
	for (size_t i = 0; i < size; i++) {
		if (i && (size - i) % 3 == 0)
			result.s[used++] = ',';
		result.s[used++] = digits.s[i];
	}
	return result;
}

struct text_figure text_amount(double amount)
{
	static const char *const units[] = { "", "k", "M", "G", "T", "P", "E", NULL };

	if (!isfinite(amount))
		return figure("-");
	if (amount > 0 && amount < 0.005)
		return figure("<0.01");
	return scaled(amount, 1000, units);
}

struct text_figure text_bytes(uint64_t bytes)
{
	static const char *const units[] = { " B",   " KiB", " MiB", " GiB",
					     " TiB", " PiB", " EiB", NULL };

	return bytes == TRACER_UNKNOWN ? figure("-") : scaled((double)bytes, 1024, units);
}

struct text_figure text_percent(double share)
{
	if (!isfinite(share))
		return figure("-");
	if (share > 0 && share < 0.005)
		return figure("<1%%");
	if (share >= 0.995 && share < 1)
		return figure(">99%%");
	return figure("%.0f%%", share * 100);
}
