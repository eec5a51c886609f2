/* SPDX-License-Identifier: BSD-2-Clause */
/* The traced processes, and attaching to the objects that they load. */
#ifndef CAPTURE_TARGETS_TARGETS_H
#define CAPTURE_TARGETS_TARGETS_H

#include "capture/attach.h"
#include "capture/object_table.h"
#include "target/launch.h"

struct pid_list {
	pid_t *pids;
	size_t size;
	size_t capacity;
};

struct targets {
	const struct collector_env *env;
	char command[256]; /* of the first root, for titles */
	bool follow;
	bool other_events; /* from another source, so they need no probes */
	struct launch launch;
	struct roots roots;
	struct object_table objects;
	struct reach reach;

	bool widen_due;
	bool warned_unreadable;
	struct pid_list scans_due;
	uint64_t scan_after_ns;
	pid_t last_rescanned;
	struct pid_list new_programs; /* processes that have executed one, and await a scan */
	uint64_t nr_unseen_programs;
	uint64_t review_ns; /* when an endless trace next looks for what to give back */
	bool checked_options;
};

void targets_init(struct targets *targets, const struct collector_env *env, bool follow,
		  bool other_events);
/* These return 0 or -errno. What needs their attention later makes @epoll_fd readable. */
int targets_find(struct targets *targets, const pid_t *pids, size_t nr_pids, int epoll_fd,
		 struct tracer_error *error);
/* Forks the command, and holds it before its exec. */
int targets_launch(struct targets *targets, const struct tracer_attach_opts *opts, int epoll_fd,
		   struct tracer_error *error);
/* Has BPF trace the roots, and their descendants if those are followed, and attaches to them. */
int targets_attach(struct targets *targets, char *const *argv, struct tracer_error *error);
/*
 * The same for one more root, while the trace runs. It need not have probes yet. In an
 * endless trace, -EAGAIN says that it is too soon after the process's start.
 */
int targets_add(struct targets *targets, pid_t tid, int epoll_fd, struct tracer_error *error);

void targets_see_lifecycle(struct targets *targets, const struct ring_header *record);
/* Acts on what those records asked for, and on the processes that wait to be scanned. */
void targets_update(struct targets *targets);
/* Attaches the probes to which the overhead budget gives a turn. Returns 0 or -ENOMEM. */
int targets_resume_probes(struct targets *targets);
/* For a slow round of all the targets: BPF sees new code only as a change in its size. */
void targets_rescan_next(struct targets *targets);
/* Whether the trace is over. An endless one is not, and gives back what it no longer needs. */
bool targets_gone(struct targets *targets);
/* At the end, says what was never found. Returns 0 or -ENOMEM. */
int targets_finish(struct targets *targets);
/* Leaves the closing of their links to the caller. */
void targets_release(struct targets *targets, struct links *to_close);

#endif /* CAPTURE_TARGETS_TARGETS_H */
