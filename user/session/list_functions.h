/* SPDX-License-Identifier: BSD-2-Clause */
/* The part of tracer_list() that is about functions. */
#ifndef SESSION_LIST_FUNCTIONS_H
#define SESSION_LIST_FUNCTIONS_H

#include <tracer/probes.h>

#include "target/elf.h"

struct function_listing {
	const char *pattern;
	pid_t pid; /* or 0 */
	tracer_probe_fn fn;
	void *ctx;
};

/* Returns 0 or -ENOMEM. @result gets that of the callback. */
int list_functions(const struct function_listing *listing, const struct elf_file *file,
		   const char *path, int *result);

#endif /* SESSION_LIST_FUNCTIONS_H */
