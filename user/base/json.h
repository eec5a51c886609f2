/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A streaming JSON writer. Whatever bytes a key or a string holds, the output is valid JSON in
 * valid UTF-8 that is safe on a terminal and inside an HTML script element. Each invalid byte
 * becomes U+FFFD.
 *
 *	struct json json = { .out = &buffer };
 *
 *	json_object_begin(&json, NULL);
 *	json_str(&json, "name", name);
 *	json_object_end(&json);
 *	return json_finish(&json);
 *
 * @key is the member's name inside an object, and NULL anywhere else. The buffer may be emptied
 * between any two calls.
 */
#ifndef BASE_JSON_H
#define BASE_JSON_H

#include <stdbool.h>

#include "base/array.h"

struct json {
	struct buffer *out;
	/* Containers up to this deep put each member on a line of its own. 0 is compact. */
	uint32_t pretty_depth;
	uint32_t depth;
	bool comma;  /* a value has been written at this level */
	bool failed; /* out of memory */
};

void json_object_begin(struct json *json, const char *key);
void json_object_end(struct json *json);
void json_array_begin(struct json *json, const char *key);
void json_array_end(struct json *json);

void json_absent(struct json *json, const char *key);
void json_bool(struct json *json, const char *key, bool value);
void json_u64(struct json *json, const char *key, uint64_t value);
void json_i64(struct json *json, const char *key, int64_t value);
/* Null for TRACER_UNKNOWN. */
void json_measured(struct json *json, const char *key, uint64_t value);
/* Digits that read back as the same value; null for an infinity or a NaN. */
void json_double(struct json *json, const char *key, double value);
/* Exactly @value / 1000, with three decimals. */
void json_thousandths(struct json *json, const char *key, uint64_t value);
/* Decimal digits in a string, for readers that would round a number. */
void json_id(struct json *json, const char *key, uint64_t value);
/* Null for NULL. */
void json_str(struct json *json, const char *key, const char *text);
void json_strn(struct json *json, const char *key, const char *text, size_t size);
/* A string of two hex digits for each byte. */
void json_hex(struct json *json, const char *key, const void *data, size_t size);

/* Ends the line, so that another document can follow. Returns 0, or -ENOMEM if any call failed. */
int json_finish(struct json *json);

#endif /* BASE_JSON_H */
