/* SPDX-License-Identifier: BSD-2-Clause */
/* Looking into a running process for its objects with uprobes. */
#ifndef CAPTURE_TARGETS_SCAN_H
#define CAPTURE_TARGETS_SCAN_H

#include "capture/object_table.h"

struct scan {
	struct object_table *objects;
	struct tracer_error *error;
	struct worker *worker; /* with one, a scan may end early with -EAGAIN */
	pid_t pid;
	bool failed;	/* @error is set */
	int open_error; /* of a mapped file that could not be opened */
	size_t nr_mappings;
	struct sighting *sightings;
	size_t nr_sightings;
	size_t capacity;
};

/* Adds to @scan->sightings, which the caller frees. Returns 0, also if it is gone, or -errno. */
int scan_process(struct scan *scan, pid_t pid);
/* Adds its executable if none of that is mapped as code, as when it has all been moved. */
int scan_executable(struct scan *scan, pid_t pid);

#endif /* CAPTURE_TARGETS_SCAN_H */
