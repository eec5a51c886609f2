/* SPDX-License-Identifier: BSD-2-Clause */
/* Matching names: by a pattern that the user gave, or by their parts. */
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

static inline bool starts_with(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

/* These two take a list that ends with NULL. */
static inline bool starts_with_any(const char *text, const char *const *starts)
{
	for (; *starts; starts++)
		if (starts_with(text, *starts))
			return true;
	return false;
}

/* @text may be NULL. */
static inline bool has_any(const char *text, const char *const *parts)
{
	for (; text && *parts; parts++)
		if (strstr(text, *parts))
			return true;
	return false;
}

#endif /* BASE_MATCH_H */
