/* SPDX-License-Identifier: BSD-2-Clause */
/* Building the records of abi/stream.h: a thread's batches, sites and the trace's info. */
#ifndef FORMAT_BATCH_H
#define FORMAT_BATCH_H

#include "base/array.h"
#include "format/source.h"

/* A builder sends its batch by itself once it is this large. */
#define BATCH_FULL_BYTES (32 * KIB)

/* Zero it, then set header.pid, header.tid and header.flags. */
struct batch_builder {
	struct batch_header header;
	struct buffer buffer; /* room for the header, then the events */
};

/*
 * For callers that pack events themselves with event_put(): returns where up to @bytes of them go,
 * or NULL. Deltas count from header.last_ns, which the caller keeps current, as it does nr_events.
 */
uint8_t *batch_room(struct batch_builder *batch, uint64_t first_ns, size_t bytes);
int batch_commit(struct batch_builder *batch, struct record_sink *sink, const uint8_t *end);

/*
 * For callers that write a payload in place: returns where its 1 to @max_bytes go, or NULL. Nothing
 * else may be added before batch_end_event().
 */
static inline uint8_t *batch_begin_event(struct batch_builder *batch, uint32_t number,
					 uint64_t ts_ns, size_t max_bytes)
{
	uint8_t *out = batch_room(batch, ts_ns, EVENT_HEADER_MAX_BYTES + max_bytes);

	if (!out)
		return NULL;
	ts_ns = max_u64(ts_ns, batch->header.last_ns);
	out = varint_put(varint_put(out, (uint64_t)number << 1 | 1), ts_ns - batch->header.last_ns);
	batch->header.last_ns = ts_ns;
	batch->header.nr_events += number >= EVENT_FIRST_SITE;
	return out + 1;
}

/* One byte was left for the payload's size, which is enough for most. */
static inline int batch_end_event(struct batch_builder *batch, struct record_sink *sink,
				  uint8_t *payload, const uint8_t *end)
{
	uint8_t prefix[VARINT_MAX_BYTES];
	size_t size = (size_t)(end - payload);
	size_t more = (size_t)(varint_put(prefix, size) - prefix) - 1;

	if (unlikely(more))
		memmove(payload + more, payload, size);
	varint_put(payload - 1, size);
	return batch_commit(batch, sink, end + more);
}

/* A time before the thread's last event is moved up to it. These all return 0 or -ENOMEM. */
int batch_add(struct batch_builder *batch, struct record_sink *sink, uint32_t number,
	      uint64_t ts_ns, const void *payload, size_t payload_bytes);
int batch_add_tally(struct batch_builder *batch, struct record_sink *sink, uint64_t ts_ns,
		    enum tally_kind kind, uint64_t count);
int batch_add_lifecycle(struct batch_builder *batch, struct record_sink *sink, uint64_t ts_ns,
			const struct tracer_lifecycle *lifecycle, const char *thread_name);
int batch_add_loss(struct batch_builder *batch, struct record_sink *sink, uint64_t ts_ns,
		   const struct tracer_loss *loss, const char *name);
/* Sends the events added so far, if there are any. */
int batch_flush(struct batch_builder *batch, struct record_sink *sink);
void batch_release(struct batch_builder *batch);

/* Writes the payload of an EVENT_LOSS, and returns its end. @name may be NULL. */
uint8_t *loss_put(uint8_t *out, const struct tracer_loss *loss, const char *name);

/* Defines a site under the sink's next number, and returns that, or -errno. */
int record_put_site(struct record_sink *sink, const char *text, size_t size);
int record_put_info(struct record_sink *sink, const struct tracer_info *info);

#endif /* FORMAT_BATCH_H */
