/* SPDX-License-Identifier: BSD-2-Clause */
/* Gathering events into batches, and batches into chunks. */
#ifndef PROBE_RECORDER_CHUNK_H
#define PROBE_RECORDER_CHUNK_H

#include "probe/recorder/recorder.h"
#include "probe/recorder/sites.h"

/* Starts on @tid's events; 0 is for those about the whole trace. @reader may be NULL. */
void batch_begin(struct recorder *recorder, uint32_t tid, struct tbuf_reader *reader);
/* Adds the batch to the chunk. More events may follow, and make the next batch. */
void batch_end(struct recorder *recorder);
void chunk_define_site(struct recorder *recorder, struct known_site *site);
/* Sends the chunk to the file or the tap, unless it is empty. */
void chunk_send(struct recorder *recorder);
void chunk_send_end(struct recorder *recorder);

/* A time before the thread's last event is moved up to it. */
static inline void batch_append(struct recorder *recorder, uint32_t number, uint64_t ts_ns,
				const void *payload, size_t payload_bytes)
{
	struct batch_header *batch = &recorder->batch;
	uint8_t *out = recorder->events + recorder->batch_bytes;

	ts_ns = max_u64(ts_ns, batch->last_ns);
	if (unlikely(!recorder->batch_bytes))
		batch->first_ns = batch->last_ns = ts_ns;
	out = event_put(out, number, ts_ns - batch->last_ns, payload, payload_bytes);
	batch->last_ns = ts_ns;
	batch->nr_events += number >= EVENT_FIRST_SITE;
	recorder->batch_bytes = (size_t)(out - recorder->events);
	if (unlikely(recorder->batch_bytes >= RECORD_BATCH_BYTES))
		batch_end(recorder);
}

#endif /* PROBE_RECORDER_CHUNK_H */
