/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Launching a command. It is held before exec until tracing has started, and each instrumented
 * object that it or its children load then calls, and waits to be attached to (LAUNCHER_VARIABLE).
 */
#ifndef TARGET_LAUNCH_H
#define TARGET_LAUNCH_H

#include "base/error.h"

struct launch {
	pid_t pid;     /* 0 if nothing is launched */
	int child_fd;  /* to the held child; -1 once it runs */
	int listen_fd; /* -1 if nobody may call */
};

int launch_hold(struct launch *launch, const struct tracer_attach_opts *opts,
		struct tracer_error *error);
/* Lets the child go, and waits for its exec. If that fails, the child has been reaped. */
int launch_let_go(struct launch *launch, const char *command, struct tracer_error *error);
/* A caller and its @pid, or -1. It goes on when the descriptor is closed. */
int launch_accept(struct launch *launch, pid_t *pid);
/* Lets all callers go, now and later. A child that is still held is killed. */
void launch_close(struct launch *launch);

#endif /* TARGET_LAUNCH_H */
