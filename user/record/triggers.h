/* SPDX-License-Identifier: BSD-2-Clause */
/* The times above which spans and flows are slow, as the user gave them by globs. */
#ifndef RECORD_TRIGGERS_H
#define RECORD_TRIGGERS_H

#include "base/error.h"

#define UNWATCHED UINT64_MAX

/* Zeroed is none. */
struct triggers {
	struct tracer_trigger *items;
	size_t size;
	uint64_t *limits_ns; /* by name id; 0 where it has not been looked up */
	size_t limits_capacity;
};

/* Copies them. Release @triggers even on failure. */
int triggers_init(struct triggers *triggers, const struct tracer_trigger *given, size_t count,
		  struct tracer_error *error);
void triggers_release(struct triggers *triggers);
/* For when names have got other ids. */
void triggers_forget_names(struct triggers *triggers);

/* These give UNWATCHED if there is none. */
uint64_t triggers_limit_ns(struct triggers *triggers, const struct tracer_cursor *cursor,
			   uint32_t name_id);
uint64_t triggers_shortest_ns(const struct triggers *triggers);

#endif /* RECORD_TRIGGERS_H */
