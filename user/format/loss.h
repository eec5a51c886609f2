/* SPDX-License-Identifier: BSD-2-Clause */
/* The batch with which a recording owns up to a part that it lacks. */
#ifndef FORMAT_LOSS_H
#define FORMAT_LOSS_H

#include "format/batch.h"

#define LOSS_PAYLOAD_MAX_BYTES (4 * VARINT_MAX_BYTES)
#define LOSS_BATCH_MAX_BYTES \
	(BATCH_HEADER_MAX_BYTES + EVENT_HEADER_MAX_BYTES + LOSS_PAYLOAD_MAX_BYTES)

/* It is about the whole trace, and outside the count of batches. Returns its size. */
static inline size_t loss_batch_make(uint8_t body[LOSS_BATCH_MAX_BYTES], uint64_t ts_ns,
				     const struct tracer_loss *loss)
{
	struct batch_header header = { .first_ns = ts_ns, .last_ns = ts_ns };
	uint8_t payload[LOSS_PAYLOAD_MAX_BYTES], *out = loss_put(payload, loss, NULL);

	out = event_put(batch_header_put(body, &header), EVENT_LOSS, 0, payload,
			(size_t)(out - payload));
	return (size_t)(out - body);
}

#endif /* FORMAT_LOSS_H */
