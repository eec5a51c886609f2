/* SPDX-License-Identifier: BSD-2-Clause */
/* The name of a process by the title that it wrote over its command line, as ps shows it. */
#ifndef BASE_TITLE_H
#define BASE_TITLE_H

#include <stdbool.h>
#include <stddef.h>

/* Empty if the title gives none. */
struct title_name {
	char s[64];
};

/* "postgres: 15/main: checkpointer " gives "postgres: checkpointer". @title may lack its NUL. */
struct title_name title_role(const char *title, size_t max_bytes);
/* That, or from "postgres: alice shop [local] idle in transaction", the name and its last words. */
struct title_name title_role_or_state(const char *title, size_t max_bytes);
/* Whether a thread's @name is one of those. */
bool title_gave_name(const char *name);

#endif /* BASE_TITLE_H */
