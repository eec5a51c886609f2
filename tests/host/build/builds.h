/* SPDX-License-Identifier: BSD-2-Clause */
/* One program built in many ways, all of which must give the same events. */
#ifndef BUILD_BUILDS_H
#define BUILD_BUILDS_H

#include "lib/trace.h"

#define STRICT "-Wall -Wextra -Wpedantic -Werror -Iinclude -Itests"

struct builds {
	const char *paths[32];
	size_t count;
};

/* Runs a shell command, which must succeed and print nothing. $PROBE is the producer's library. */
void build(const char *command);
void builds_add(struct builds *builds, const char *path);
/* Runs and traces them all at once: first with no span counted, and then with every one. */
void builds_check(const struct builds *builds, const char *expected);

#endif /* BUILD_BUILDS_H */
