/* SPDX-License-Identifier: BSD-2-Clause */
/* The flows that a trigger watches, from the first half that is delivered until the other. */
#ifndef RECORD_FLIGHT_FLOWS_H
#define RECORD_FLIGHT_FLOWS_H

#include <tracer/event.h>

#include "base/map.h"
#include "record/triggers.h"

#define WATCHED_FLOWS_MAX 65536

/* Set @slow and @ctx, and zero the rest. */
struct watched_flows {
	/* Hears of a flow once it has been under way too long, and again when it ends. */
	void (*slow)(uint32_t name_id, uint64_t start_ns, uint64_t until_ns, bool ended, void *ctx);
	void *ctx;
	struct map halves; /* by the flow's id */
	bool any_begun;
};

/* @limit_ns is that of the event's name, or UNWATCHED. Returns false if there was no room. */
bool watched_flows_add(struct watched_flows *flows, const struct tracer_event *event,
		       uint64_t limit_ns);
/* Events before @now_ns have been delivered. */
void watched_flows_check(struct watched_flows *flows, uint64_t now_ns);
/* Gives up those whose names the cursor has freed. */
void watched_flows_forget_unnamed(struct watched_flows *flows, const struct tracer_cursor *cursor);
void watched_flows_release(struct watched_flows *flows);

#endif /* RECORD_FLIGHT_FLOWS_H */
