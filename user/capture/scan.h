/* SPDX-License-Identifier: BSD-2-Clause */
/* Looking into a running process, for its objects with probes and for its thread buffers. */
#ifndef CAPTURE_SCAN_H
#define CAPTURE_SCAN_H

#include "capture/capture.h"

/* An object with probes, in one process. */
struct sighting {
	struct object *object;
	pid_t pid;
	pid_t tid;
	uint64_t bias;	     /* added to its link-time addresses */
	uint64_t code_bytes; /* that are mapped from the file */
};

struct scan {
	struct capture *capture;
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
/*
 * Tells BPF of the thread buffers that the process has already. Returns 1 if the object's
 * constructor has run, so that its probes may have fired, 0 if not, or -errno.
 */
int share_tbufs(struct capture *capture, const struct sighting *sighting);

#endif /* CAPTURE_SCAN_H */
