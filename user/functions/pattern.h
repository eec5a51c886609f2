/* SPDX-License-Identifier: BSD-2-Clause */
/* Choosing functions by "[OBJECT:]GLOB". */
#ifndef FUNCTIONS_PATTERN_H
#define FUNCTIONS_PATTERN_H

#include "functions/functions.h"

struct function_names {
	const char *symbol;
	char full[SYMBOL_MAX_BYTES]; /* demangled, as stacks show it */
	char bare[SYMBOL_MAX_BYTES]; /* without parameters, a version or the suffix of a clone */
	bool has_other_args;	     /* it is a clone, whose arguments may not be the source's */
};

void function_names_of(struct function_names *names, const char *symbol);

/* What follows the object, if there is one. */
const char *pattern_glob(const char *pattern);
/* "libssl" stands for libssl.so.3. With no object, any does. */
bool pattern_takes_object(const char *pattern, const char *path);
bool pattern_takes_function(const char *pattern, const struct function_names *names);

/* Another function that has this one's code, other than by a variant of its name; or NULL. */
const struct function *function_alias(const struct functions *functions,
				      const struct function *function);

#endif /* FUNCTIONS_PATTERN_H */
