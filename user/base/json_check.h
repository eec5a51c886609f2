/* SPDX-License-Identifier: BSD-2-Clause */
/* Checking JSON from a file, and taking it apart where it lies. */
#ifndef BASE_JSON_CHECK_H
#define BASE_JSON_CHECK_H

#include "abi/varint.h"
#include "base/array.h"

/*
 * Whether @text is one JSON value such as base/json.h writes: valid UTF-8, with no white space but
 * spaces and newlines, and no other control characters.
 */
bool json_is_plain(const void *text, size_t size);

/* The rest take values from within such a text. What is absent, or of another type, is empty. */

/* The members of an object or the items of an array, for json_next(). */
struct bytes json_inside(struct bytes value);
/* @key, which may be NULL, keeps its quotes. Returns false after the last. */
bool json_next(struct bytes *inside, struct bytes *key, struct bytes *value);
/* @key has no character that needs an escape. */
struct bytes json_member(struct bytes object, const char *key);
/* Appends a string's text to @out. Returns 0 or -ENOMEM. */
int json_unquote(struct bytes value, struct buffer *out);

struct json_number {
	char s[32];
};

/* The text of a number, which may be in quotes. */
struct json_number json_number(struct bytes value);

#endif /* BASE_JSON_CHECK_H */
