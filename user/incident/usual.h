/* SPDX-License-Identifier: BSD-2-Clause */
/* A subscriber that knows what is usual for each span: how long it takes, and how often it comes.
 */
#ifndef INCIDENT_USUAL_H
#define INCIDENT_USUAL_H

#include "events/subscriber.h"
#include "record/triggers.h"

struct usual {
	struct subscriber subscriber;
	struct tracer_cursor *cursor;
	struct triggers triggers; /* with none, thresholds are learned */
	struct usual_span *by_name;
	size_t capacity;
	bool out_of_memory;
};

/* @usual is zeroed. Subscribe it before whoever asks it about a span's end. */
void usual_subscribe(struct usual *usual, struct tracer_cursor *cursor);
/* On failure the triggers stay as they were. */
int usual_set_triggers(struct usual *usual, const struct tracer_trigger *triggers, size_t count,
		       struct tracer_error *error);
void usual_release(struct usual *usual);

/* Above this an instance is slow; or UNWATCHED. */
uint64_t usual_limit_ns(struct usual *usual, uint32_t name_id);
/* No limit is below this. */
uint64_t usual_shortest_ns(const struct usual *usual);
/* A time since which there were enough instances to compare a slow one with, or 0. */
uint64_t usual_enough_since_ns(const struct usual *usual, uint32_t name_id);

#endif /* INCIDENT_USUAL_H */
