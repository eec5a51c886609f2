/* SPDX-License-Identifier: BSD-2-Clause */
/* What the tracer changes about its own process, and the command that it launches without that. */
#ifndef CLI_LIVE_CHILD_H
#define CLI_LIVE_CHILD_H

#include <sys/resource.h>

#include "cli/live/signals.h"
#include "cli/output/invoker.h"

/* Zeroed is fine for child_release(). */
struct child {
	struct invoker invoker;
	struct rlimit files; /* as they were when the tracer started */
	int nice;
	int priority_error; /* why it could not be raised, as an errno value, or 0 */
	pid_t pid;	    /* 0 if there is none, or no longer */
	bool stdout_taken;  /* the command's output goes to standard error */
	bool terminated;    /* by us, because the trace ended first */
};

/* Raises this process's priority and its limit on open files. */
int child_prepare(struct child *child, struct tracer_error *error);
/* Tells the user if the first could not be done. */
void child_warn_of_priority(const struct child *child);
void child_release(struct child *child);
/* For tracer_attach_opts.child_setup; @ctx is the child. */
int child_setup(void *ctx);
/* Whether the child is still there. It is left for child_finish() to reap. */
bool child_running(const struct child *child);
/* Passes a request to stop on to the child, unless that got it too. */
void child_forward(const struct child *child, const struct signal_notes *notes);
/* Sends SIGTERM to the child if it is still there. */
void child_terminate(struct child *child);
/* Waits for the child. Returns its exit status as a shell would, or 0 if we ended it. */
int child_finish(struct child *child);

#endif /* CLI_LIVE_CHILD_H */
