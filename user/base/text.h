/* SPDX-License-Identifier: BSD-2-Clause */
/* Text for people: untrusted names made safe for a terminal, widths, durations and counts. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include <stdbool.h>

#include "base/array.h"
#include "base/util.h"

/* Decodes one character of @size > 0 bytes. Returns its length, or 0 if it is not valid UTF-8. */
size_t utf8_decode(const char *text, size_t size, uint32_t *code);
/* Control characters, line separators, and the marks that reorder the text around them. */
bool text_is_control(uint32_t code);

/*
 * Appends @text so that it can only ever show as text, on one line: control characters, direction
 * overrides and invalid UTF-8 become escapes such as \n and \x1b. Doing it twice changes nothing
 * more. If that takes over @columns, it is cut and ends in an ellipsis. Returns the columns used,
 * or -ENOMEM. Widths do not depend on the locale.
 */
int text_append_safe(struct buffer *out, const char *text, size_t size, size_t columns);
/* The columns that text_append_safe() needs for all of @text. */
size_t text_width(const char *text, size_t size);

/* Returns 0 or -ENOMEM. A NUL follows the text, outside the buffer's size. */
int buffer_printf(struct buffer *out, const char *fmt, ...) PRINTF_LIKE(2, 3);

/* These return their text by value, for use in one expression: printf("%s", text_count(n).s). */
struct text_name {
	char s[512];
};

struct text_figure {
	char s[32];
};

/* As text_append_safe(), cut to fit the struct. */
struct text_name text_safe(const char *text);

/* Each gives "-" for TRACER_UNKNOWN, or for a NaN. */
struct text_figure text_duration(uint64_t ns); /* 999 ns, 4.10 ms, 12.5 s, 3m20s, 2h05m */
struct text_figure text_count(uint64_t count); /* exact: 1,234,567 */
struct text_figure text_amount(double amount); /* three digits: 0.25, 12, 12.5, 1.23M */
struct text_figure text_bytes(uint64_t bytes); /* 512 B, 1.50 MiB */
struct text_figure text_percent(double share); /* of 1: 0%, <1%, 92%, >99%, 100% */

#endif /* BASE_TEXT_H */
