/* SPDX-License-Identifier: BSD-2-Clause */
/* Checking JSON from a file before it is passed on as it is. */
#ifndef BASE_JSON_CHECK_H
#define BASE_JSON_CHECK_H

#include <stdbool.h>
#include <stddef.h>

/*
 * Whether @text is one JSON value such as base/json.h writes: valid UTF-8, with no white space but
 * spaces and newlines, and no other control characters.
 */
bool json_is_plain(const void *text, size_t size);

#endif /* BASE_JSON_CHECK_H */
