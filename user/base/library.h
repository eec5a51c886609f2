/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Loading a library on request. Linked in, one like libcurl would bring some thirty others to every
 * start of the command, and into the process that has root.
 */
#ifndef BASE_LIBRARY_H
#define BASE_LIBRARY_H

#include "base/error.h"

/* Given to a macro that lists functions, these make a struct of pointers and the names for it. */
#define LIBRARY_POINTER(function) typeof(function) *(function);
#define LIBRARY_NAME(function) #function,

struct library {
	const char *file;
	const char *purpose; /* as in "cannot use --otlp" */
	const char *package;
	const char *const *names; /* it ends with NULL */
};

/* Fills in @pointers, in the order of the names. The library stays loaded. */
int library_load(const struct library *library, void *pointers, struct tracer_error *error);

#endif /* BASE_LIBRARY_H */
