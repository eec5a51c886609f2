/* SPDX-License-Identifier: BSD-2-Clause */
/* Reading thread buffers into a recorder's batches. */
#ifndef PROBE_RECORDER_DRAIN_H
#define PROBE_RECORDER_DRAIN_H

#include "probe/recorder/recorder.h"

/* NULL if there is no memory for it, which fails the recorder. */
struct tbuf_reader *reader_of(struct recorder *recorder, const struct thread_buffer *tbuf);
void drain_tbuf(struct recorder *recorder, const struct thread_buffer *tbuf);
void drain_all_tbufs(struct recorder *recorder);
/* These two add an event of the calling thread, after those in its @tbuf, which may be NULL. */
void drain_with_event(struct recorder *recorder, const struct thread_buffer *tbuf,
		      const struct tbuf_event *event);
void drain_with_lifecycle(struct recorder *recorder, const struct thread_buffer *tbuf,
			  uint64_t ts_ns, struct tracer_lifecycle lifecycle);
void add_trace_lifecycle(struct recorder *recorder, enum tracer_lifecycle_kind kind,
			 uint64_t ts_ns);

#endif /* PROBE_RECORDER_DRAIN_H */
