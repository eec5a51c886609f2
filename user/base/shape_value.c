// SPDX-License-Identifier: BSD-2-Clause
/* The shape of a field's value, if it seems to be a statement or a path. */
#include <string.h>

#include "base/shape.h"

static bool starts_with(const char *text, size_t size, const char *start)
{
	return size >= strlen(start) && !memcmp(text, start, strlen(start));
}

size_t shape_value(char *out, size_t capacity, const char *text, size_t size, bool is_cut)
{
	if ((starts_with(text, size, "/") && !starts_with(text, size, "/*")) ||
	    starts_with(text, size, "http://") || starts_with(text, size, "https://"))
		return shape_path(out, capacity, text, size, is_cut);
	if (!size || !looks_like_sql(text, size))
		return 0;
	return shape_sql(out, capacity, text, size, is_cut,
			 memchr(text, '`', size) ? SQL_MYSQL : SQL_POSTGRESQL);
}

bool span_has_shapes(const char *name)
{
	return starts_with(name, strlen(name), "socket:");
}
