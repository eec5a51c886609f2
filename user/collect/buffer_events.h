/* SPDX-License-Identifier: BSD-2-Clause */
/* From the copy of a thread's buffer to events in the stream. */
#ifndef COLLECT_BUFFER_EVENTS_H
#define COLLECT_BUFFER_EVENTS_H

#include "abi/ring/buffers.h"
#include "capture/transcode.h"

/* The record's @size bytes follow it. Returns 0 or -ENOMEM. */
int buffer_events_put(struct transcoder *coder, struct thread_stream *thread,
		      const struct ring_events *record);

#endif /* COLLECT_BUFFER_EVENTS_H */
