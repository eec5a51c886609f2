/* SPDX-License-Identifier: BSD-2-Clause */
/* --exec: a program that is run for each incident, one at a time, and never waited for. */
#ifndef CLI_WATCH_HOOK_H
#define CLI_WATCH_HOOK_H

#include "cli/live/child.h"
#include "incident/incident.h"

struct hook {
	const struct child *child; /* how it is to be set up */
	const char *program;	   /* or NULL */
	struct incident_queue waiting;
	size_t nr_waiting;
	pid_t pid; /* of the one that runs, or 0 */
	char running_for[INCIDENT_NAME_BYTES];
	uint64_t deadline_ns;
	bool killed;
};

void hook_init(struct hook *hook, const struct child *child, const char *program);
/* Refuses a program that cannot be run. Accepts NULL. */
int hook_check(const char *program, struct tracer_error *error);
/* Takes @incident over. */
void hook_add(struct hook *hook, struct incident *incident);
/* Reaps one that has ended, and starts the next. Returns whether any runs. */
bool hook_tick(struct hook *hook, uint64_t now_ns);
/* Gives those that are left a few seconds. One that still runs then is left to. */
void hook_finish(struct hook *hook);

#endif /* CLI_WATCH_HOOK_H */
