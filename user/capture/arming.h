/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * An attach that succeeds says nothing of whether the probes can fire in a given process. This
 * looks, mends what it can, and tells the user of the rest.
 */
#ifndef CAPTURE_ARMING_H
#define CAPTURE_ARMING_H

#include "capture/scan.h"

/* Whether some of the object's code is not mapped from its file. */
bool arming_code_moved(const struct sighting *sighting);
/* Sets what the object's file tells: @misplaces_semaphores and @init_offset. */
void arming_read(const struct capture *capture, struct object *object, const struct elf_file *file);
/* Makes a launched process wait at the object's initialiser, if arming_check() has work there. */
void arming_attach_hold(struct capture *capture, struct object *object,
			struct uprobe_request request);
/* The pid of a process that waits there, or 0. */
pid_t arming_next_held(const struct capture *capture);
void arming_release(const struct capture *capture, pid_t pid);

/* Raises the semaphores that the kernel missed, and records what else may have been. */
void arming_check(struct capture *capture, const struct sighting *sighting);
/* Tells of what BPF saw go wrong. Returns true, once, if it is a reason to end the trace. */
bool arming_report(struct capture *capture);

#endif /* CAPTURE_ARMING_H */
