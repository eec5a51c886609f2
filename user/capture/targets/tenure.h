/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * How long an object has its probes in an endless trace, whose targets are found as they start and
 * are replaced by other builds: from when it is safe, until no target maps it.
 */
#ifndef CAPTURE_TARGETS_TENURE_H
#define CAPTURE_TARGETS_TENURE_H

#include "capture/targets/scan.h"

/*
 * Notes who maps the objects of @scan, after never_wide has been set. If it is @whole, of the one
 * process scan->pid, that maps no others. Takes out the sightings of those that are not to be
 * attached yet, and returns whether there were any.
 */
bool tenure_note_scan(struct object_table *table, struct scan *scan, bool whole);

struct tenure_review {
	bool no_targets;
	bool scans_pending;
	/* Asks for a scan of that process, or with 0 of every one. */
	void (*want_scan)(pid_t pid, void *ctx);
	void *ctx;
};

/* Gives back the objects that are no longer used. */
void tenure_review(struct object_table *table, const struct tenure_review *review);
/* Closes the links that were filtered by a process which has exited. */
void tenure_forget_root(struct object_table *table, pid_t pid);

#endif /* CAPTURE_TARGETS_TENURE_H */
