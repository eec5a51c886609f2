/* SPDX-License-Identifier: BSD-2-Clause */
/* The source that traces other processes with BPF. */
#ifndef CAPTURE_CAPTURE_H
#define CAPTURE_CAPTURE_H

#include "capture/collector.h"
#include "format/source.h"

struct capture_opts {
	const struct tracer_attach_opts *attach;
	const struct collector_ops *const *collectors; /* by enum ring_collector */
	/* Another source has events, so processes with no probes are traced for their scheduling.
	 */
	bool other_events;
	bool unordered; /* nobody waits for the watermark */
};

/* The new source has put the trace's info into @sink. @child gets the launched command, or 0. */
struct source *capture_open(const struct capture_opts *opts, struct record_sink *sink, pid_t *child,
			    struct tracer_error *error);

#endif /* CAPTURE_CAPTURE_H */
