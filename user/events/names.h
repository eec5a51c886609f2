/* SPDX-License-Identifier: BSD-2-Clause */
/* The names of a cursor's events, each with a small id. */
#ifndef EVENTS_NAMES_H
#define EVENTS_NAMES_H

#include <tracer/event.h>

#include "abi/varint.h"
#include "base/intern.h"

/* Each costs a summary about 2 KiB. */
#define MAX_RUN_TIME_NAMES 16384
#define NR_LIFECYCLE_KINDS (TRACER_COVERAGE + 1)

enum name_use {
	NAME_FIXED, /* built in, or a site's */
	NAME_IDLE,
	NAME_USED, /* since the last names_free_idle() */
};

struct names {
	struct intern_set set;
	size_t nr_builtin;
	size_t nr_run_time;
	uint8_t *uses; /* enum name_use, by id */
	size_t uses_capacity;
	const struct interned *none;
	const struct interned *overflow;
	const struct interned *sample;
	const struct interned *lifecycle[NR_LIFECYCLE_KINDS];
	const struct interned *sched[TRACER_SCHED_RESUMED + 1];
};

/* @names is zeroed. Returns 0 or -ENOMEM. */
int names_init(struct names *names);
void names_release(struct names *names);

/*
 * A name that was made at run time. Never NULL: past the limit it gives a stand-in, and says so in
 * @flags as it does for a cut.
 */
const struct interned *names_get(struct names *names, const void *text, size_t size,
				 uint32_t *flags);
/* The same for the name that the next value of @payload holds. */
const struct interned *names_decode(struct names *names, struct bytes *payload, uint32_t *flags);
/* Sites have a limit of their own, so run-time names cannot crowd theirs out. */
const struct interned *names_of_site(struct names *names, const char *text, uint32_t *flags);

static inline void names_note_use(struct names *names, uint32_t id)
{
	if (id < names->uses_capacity && names->uses[id] == NAME_IDLE)
		names->uses[id] = NAME_USED;
}

/* Frees the run-time names that were not used since the last call. Their ids will be used again. */
void names_free_idle(struct names *names);

#endif /* EVENTS_NAMES_H */
