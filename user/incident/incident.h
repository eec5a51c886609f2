/* SPDX-License-Identifier: BSD-2-Clause */
/* An incident: one slow moment, with its recording and its explanation. */
#ifndef INCIDENT_INCIDENT_H
#define INCIDENT_INCIDENT_H

#include <sys/queue.h>

#include "export/details.h"
#include "record/flight.h"

#define INCIDENT_PREFIX "incident-"
/* What follows the prefix, as a glob: the time in UTC, so that names sort by age. */
#define INCIDENT_TIME_GLOB \
	"[0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9]T[0-9][0-9][0-9][0-9][0-9][0-9].[0-9][0-9][0-9]Z"
#define INCIDENT_NAME_BYTES sizeof(INCIDENT_PREFIX "20260102T030405.678Z")
#define INCIDENT_MAX_FIELDS 16

/* The slowest instance of an incident. It owns its strings. */
struct slowest {
	char *span; /* or flow; NULL if nothing was slow */
	uint64_t start_ns;
	uint64_t dur_ns;
	uint64_t threshold_ns;
	bool learned;  /* the threshold is from the span's history */
	bool open;     /* it had not ended when the recording did */
	bool given_up; /* it will not: its process or thread has gone, or events were lost */
	pid_t tid;     /* or 0 */
	struct detail fields[INCIDENT_MAX_FIELDS];
	size_t nr_fields;
};

struct incident {
	char name[INCIDENT_NAME_BYTES];
	int64_t realtime_offset_ns; /* from the events' clock */
	uint64_t at_ns;		    /* when it was noticed */
	pid_t pid;		    /* or 0 */
	char command[256];
	struct slowest slowest;
	uint64_t nr_slow; /* that ended in it */
	pid_t crashed;	  /* the first process that did, or 0 */
	int crash_signal;
	bool asked_for;
	bool recovered; /* from a watch that was killed, so nothing else is known */

	struct folder *folder;
	int fd;	 /* of the recording while it is written, or -1 */
	int err; /* why a file of it is missing */
	bool has_recording;
	struct buffer line; /* these two come with the explanation */
	struct buffer json;
	void *owner;
	STAILQ_ENTRY(incident) link;
};

STAILQ_HEAD(incident_queue, incident);

/* Returns NULL when out of memory. */
struct incident *incident_new(struct folder *folder);
/* Accepts NULL. */
void incident_free(struct incident *incident);
/* Names it for this CLOCK_REALTIME. */
void incident_set_name(struct incident *incident, uint64_t realtime_ns);
/* Makes @moment the slowest instance. Returns 0 or -ENOMEM. */
int incident_set_slowest(struct incident *incident, const struct tracer_cursor *cursor,
			 const struct moment *moment);
/* The slowest instance's string field of that name, or NULL. */
const char *incident_field(const struct incident *incident, const char *name);

#endif /* INCIDENT_INCIDENT_H */
