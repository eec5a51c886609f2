/* SPDX-License-Identifier: BSD-2-Clause */
/* The names of a cursor's events, each with a small id. */
#ifndef EVENTS_NAMES_H
#define EVENTS_NAMES_H

#include <tracer/event.h>

#include "abi/varint.h"
#include "base/intern.h"

/* Each costs a summary about 2 KiB. */
#define MAX_RUN_TIME_NAMES 16384
#define NR_LIFECYCLE_KINDS (TRACER_FLUSH + 1)

struct names {
	struct intern_set set;
	size_t nr_builtin;
	size_t nr_run_time;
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

#endif /* EVENTS_NAMES_H */
