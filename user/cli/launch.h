/* SPDX-License-Identifier: BSD-2-Clause */
/* What the tracer changes about its own process, and the command that it launches without that. */
#ifndef CLI_LAUNCH_H
#define CLI_LAUNCH_H

#include <sys/resource.h>

#include "cli/invoker.h"
#include "cli/signals.h"

/* Zeroed is fine for launch_release(). */
struct launch {
	struct invoker invoker;
	struct rlimit files; /* as they were when the tracer started */
	int nice;
	int priority_error; /* why it could not be raised, as an errno value, or 0 */
	pid_t child;	    /* 0 if there is none, or no longer */
	bool stdout_taken;  /* the command's output goes to standard error */
	bool terminated;    /* by us, because the trace ended first */
};

/* Raises this process's priority and its limit on open files. */
int launch_prepare(struct launch *launch, struct tracer_error *error);
void launch_release(struct launch *launch);
/* For tracer_attach_opts.child_setup; @ctx is the launch. */
int launch_child_setup(void *ctx);
/* Whether the child is still there. It is left for launch_finish() to reap. */
bool launch_running(const struct launch *launch);
/* Passes a request to stop on to the child, unless that got it too. */
void launch_forward(const struct launch *launch, const struct signal_notes *notes);
/* Sends SIGTERM to the child if it is still there. */
void launch_terminate(struct launch *launch);
/* Waits for the child. Returns its exit status as a shell would, or 0 if we ended it. */
int launch_finish(struct launch *launch);

#endif /* CLI_LAUNCH_H */
