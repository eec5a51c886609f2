/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The shape of a path or an SQL statement: its text without the values, by which requests can be
 * grouped and shown. Each writes at most @capacity bytes, which must be 16 or more, and no NUL, and
 * returns their number. @is_cut says that @text is only the start. A shape that is not whole ends
 * in an ellipsis.
 */
#ifndef BASE_SHAPE_H
#define BASE_SHAPE_H

#include <stdbool.h>
#include <stddef.h>

#define SHAPE_ELLIPSIS "…"

enum sql_dialect {
	SQL_POSTGRESQL,
	SQL_MYSQL,
};

/* "/users/42?tab=1", or a URL with that path, gives "/users/{id}". */
size_t shape_path(char *out, size_t capacity, const char *text, size_t size, bool is_cut);
/* "select * from t where a = 'x' and b in (1, 2)" gives "... where a = ? and b in (...)". */
size_t shape_sql(char *out, size_t capacity, const char *text, size_t size, bool is_cut,
		 enum sql_dialect dialect);
/* Either of those, as @text seems to be. Returns 0 if it is neither. */
size_t shape_value(char *out, size_t capacity, const char *text, size_t size, bool is_cut);
/* The fields of spans from sockets are shapes already, or addresses. */
bool span_has_shapes(const char *name);
/* Whether @text starts with a statement's keyword, after any spaces and comments. */
bool looks_like_sql(const char *text, size_t size);

#endif /* BASE_SHAPE_H */
