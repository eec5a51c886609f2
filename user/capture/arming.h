/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * An attach that succeeds says nothing of whether the probes can fire in a given process. This
 * looks, mends what it can, and tells the user of the rest.
 */
#ifndef CAPTURE_ARMING_H
#define CAPTURE_ARMING_H

#include "capture/object.h"

/* Whether some of the object's code is not mapped from its file. */
bool arming_code_moved(const struct sighting *sighting);
/* Makes a launched process wait at the object's initialiser, if arming_check() has work there. */
void arming_attach_hold(const struct collector_env *env, struct object *object,
			struct uprobe_request request);
/* The pid of a process that waits there, or 0. */
pid_t arming_next_held(const struct collector_env *env);
void arming_release(const struct collector_env *env, pid_t pid);

/* Raises the semaphores that the kernel missed, and records what else may have been. */
void arming_check(const struct collector_env *env, const struct sighting *sighting);
/* Tells of what BPF saw go wrong. Returns true, once, if it is a reason to end the trace. */
bool arming_report(const struct collector_env *env, struct object *probed);

#endif /* CAPTURE_ARMING_H */
