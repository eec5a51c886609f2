/* SPDX-License-Identifier: BSD-2-Clause */
/* Writing events, beside the entry points that <tracer/probe_impl.h> declares. */
#ifndef PROBE_EMIT_H
#define PROBE_EMIT_H

#include "probe/producer.h"

/* Code that was compiled with the first release's header ends its scopes by these. */
TRACER__HIDDEN void tracer__end_scope(const struct tracer__site *site);
TRACER__HIDDEN void tracer__run_stub(void (*stub)(void));
/* Writes an event whose payload is ready, paused or not. @word has the id, shifted. */
void emit_raw(uint64_t word, const void *payload, size_t payload_bytes);

static inline void emit_own(enum tbuf_event_id id)
{
	emit_raw((uint64_t)id << TBUF_ID_SHIFT, NULL, 0);
}

#endif /* PROBE_EMIT_H */
