/* SPDX-License-Identifier: BSD-2-Clause */
/* The user who ran sudo, on whose behalf files are written and commands are launched. */
#ifndef CLI_OUTPUT_INVOKER_H
#define CLI_OUTPUT_INVOKER_H

#include "base/error.h"

struct invoker {
	bool sudo; /* if not, we are the invoker ourselves, and the rest is unset */
	uid_t uid;
	gid_t gid;
	gid_t *groups;
	size_t nr_groups;
	char *name; /* NULL for a user without an account, as is @home */
	char *home;
};

int invoker_find(struct invoker *invoker, struct tracer_error *error);
void invoker_release(struct invoker *invoker);
/* Turns a child into the invoker for good, environment included. Returns 0 or -errno. */
int invoker_become(const struct invoker *invoker);
/* Calls @fn with the invoker's rights and no more, and returns what it does. */
int invoker_call(int (*fn)(void *ctx, struct tracer_error *error), void *ctx,
		 struct tracer_error *error);

#endif /* CLI_OUTPUT_INVOKER_H */
