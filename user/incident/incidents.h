/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Making incidents of a cursor's slow moments. Only the first step is on the cursor's thread:
 *
 *	flight recorder --> the writer's thread --> the explainer's thread --> incidents_take()
 *	                     NAME.trace              NAME.txt, NAME.json
 */
#ifndef INCIDENT_INCIDENTS_H
#define INCIDENT_INCIDENTS_H

#include "incident/folder.h"
#include "incident/incident.h"

struct incidents;

struct incident_settings {
	const struct tracer_trigger *triggers; /* with none, thresholds are learned */
	size_t nr_triggers;
	uint64_t max_bytes; /* of the folder; 0 is 1 GiB */
};

/*
 * Before the cursor's first poll. @folder outlives it. Incidents are explained at @nice, first
 * those that an earlier watch left unfinished. Returns NULL on failure.
 */
struct incidents *incidents_new(struct tracer_cursor *cursor, struct folder *folder, int nice,
				struct tracer_error *error);
/* Call it before the first poll too. On failure nothing changes. */
int incidents_configure(struct incidents *incidents, const struct incident_settings *settings,
			struct tracer_error *error);
/* Ends the one that is open. Call it after the last poll; the cursor may then be freed. */
void incidents_stop(struct incidents *incidents);
/* The same, if need be, and waits until all can be taken. */
void incidents_finish(struct incidents *incidents);
/* Accepts NULL. */
void incidents_free(struct incidents *incidents);

/* The next one that is finished, for the caller to free; or NULL. */
struct incident *incidents_take(struct incidents *incidents);
/* Makes one of the last second. */
void incidents_keep_now(struct incidents *incidents);
/* Above this an instance of that name is slow, or 0 if none is. */
uint64_t incidents_threshold_ns(struct incidents *incidents, uint32_t name_id);
/* 0, or -ENOMEM once they can no longer be made. */
int incidents_status(const struct incidents *incidents);

#endif /* INCIDENT_INCIDENTS_H */
