/* SPDX-License-Identifier: BSD-2-Clause */
/* An incident for people and for programs. These append to @out, and return 0 or -ENOMEM. */
#ifndef INCIDENT_DESCRIBE_H
#define INCIDENT_DESCRIBE_H

#include "explain/tail.h"
#include "incident/incident.h"

/* An explanation, or why there is none. */
struct findings {
	struct tail *tail; /* or NULL */
	struct tracer_error error;
};

int incident_line(const struct incident *incident, const struct findings *findings,
		  struct buffer *out);
int incident_text(const struct incident *incident, const struct findings *findings,
		  struct buffer *out);
/* That of `explain --json`, with one more member. */
int incident_json(const struct incident *incident, const struct findings *findings,
		  struct buffer *out);

#endif /* INCIDENT_DESCRIBE_H */
