/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Putting an object's uprobes in. Those filtered by PID ("narrow") cost other processes nothing,
 * but miss children, and fail once the first thread has exited. When that is not enough they are
 * widened to every process that maps the file, and BPF does the filtering.
 */
#ifndef CAPTURE_ATTACH_H
#define CAPTURE_ATTACH_H

#include "capture/object.h"
#include "capture/targets/roots.h"

/* Whom uprobes are attached for. */
struct reach {
	const struct collector_env *env;
	const struct roots *roots;
	bool wide;
	const char *why_wide;
	bool said_wide;
};

/* From now on uprobes are for all processes. With the first, the user is told @because. */
void reach_widen(struct reach *reach, const char *because);
/* Attaches as far as @reach says, unless it has. Returns 1 if it did, 0, or -errno. */
int object_attach(struct reach *reach, struct object *object, struct tracer_error *error);
/* For a root that came after the object's narrow probes. Returns 0 or -errno. */
int object_attach_root(const struct reach *reach, struct object *object, pid_t pid,
		       struct tracer_error *error);
/* Puts back its probes of a group of the budget's. Returns 1, 0 if that is not safe, or -errno. */
int object_attach_group(const struct reach *reach, struct object *object, int group,
			struct tracer_error *error);

#endif /* CAPTURE_ATTACH_H */
