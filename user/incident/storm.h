/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Which moments start an incident. Those in close succession are a storm, and only its first does,
 * unless a later one is news. However they come, there is a limit on incidents in an hour.
 */
#ifndef INCIDENT_STORM_H
#define INCIDENT_STORM_H

#include "record/flight.h"

/* A storm ends with this much quiet. */
#define STORM_QUIET_NS NS_PER_S
#define STORM_MAX_NAMES 16

/* Zeroed is calm. */
struct storm {
	uint64_t last_ns;		 /* of the latest moment */
	uint64_t incident_ns;		 /* when the latest incident started */
	uint64_t worst_ns;		 /* that any incident has of this storm */
	uint32_t names[STORM_MAX_NAMES]; /* likewise */
	size_t nr_names;
	uint64_t paid_until_ns; /* each incident moves this on, and it may run only so far ahead */
};

/* Whether @moment, which no incident is open for, is to start one. */
bool storm_wants_incident(const struct storm *storm, const struct moment *moment, uint64_t now_ns,
			  bool learned);
void storm_note_incident(struct storm *storm, uint64_t now_ns, bool learned);
/* Call it for every moment. */
void storm_note_moment(struct storm *storm, const struct moment *moment, uint64_t now_ns,
		       bool recorded);

#endif /* INCIDENT_STORM_H */
