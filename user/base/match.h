/* SPDX-License-Identifier: BSD-2-Clause */
/* How a pattern that the user gave picks names. */
#ifndef BASE_MATCH_H
#define BASE_MATCH_H

#include <fnmatch.h>
#include <stdbool.h>
#include <string.h>

/* A name such as "items[0]" matches itself, though it is not its own glob. */
static inline bool name_matches(const char *pattern, const char *name)
{
	return !strcmp(pattern, name) || !fnmatch(pattern, name, 0);
}

#endif /* BASE_MATCH_H */
