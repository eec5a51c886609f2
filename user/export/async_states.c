// SPDX-License-Identifier: BSD-2-Clause
/* Keeping the changes of state, within a limit, and making slices of them. */
#include "export/async_states.h"

#include <stdlib.h>

#include "cursor/cursor.h"

/* For all open spans together. A span that gets no more room ends with a slice that says so. */
#define MAX_CHANGES (1 << 20)

struct change {
	const char *name; /* NULL if the state is not known */
	uint64_t since_ns;
	pid_t tid; /* that it runs on, or 0 */
};

struct changes {
	struct async_entry entry;
	struct change *items;
	size_t size;
	size_t capacity;
	bool cut;
};

static const char *slice_name(const struct tracer_span_state *state)
{
	if (state->state == TRACER_STATE_UNKNOWN)
		return NULL;
	if (state->state != TRACER_STATE_WAITING)
		return state->state == TRACER_STATE_RUNNING ? "running" : "ready";
	if (state->waiting_for == TRACER_WAITING_FOR_PEER_TO_SEND)
		return "waiting for the peer to send";
	return state->waiting_for ? "waiting for the peer to read" : "waiting";
}

static int on_state(const struct tracer_event *event, void *ctx)
{
	const struct tracer_span_state *state = event->span_state;
	struct async_states *states = ctx;
	struct changes *changes = async_map_add(&states->spans, event->thread->pid, state->id);
	struct change change = { slice_name(state), state->since_ns,
				 state->state == TRACER_STATE_RUNNING ? event->thread->tid : 0 };

	if (!changes || changes->cut)
		return 0;
	changes->cut = states->nr_changes >= MAX_CHANGES;
	if (changes->cut)
		change = (struct change){ "(too many states)", state->since_ns, 0 };
	if (array_reserve(changes->items, changes->capacity, changes->size + 1)) {
		async_map_remove(&states->spans, changes);
		return 0;
	}
	changes->items[changes->size++] = change;
	states->nr_changes++;
	return 0;
}

static void free_changes(struct async_map *map, void *entry)
{
	struct changes *changes = entry;

	container_of(map, struct async_states, spans)->nr_changes -= changes->size;
	free(changes->items);
}

void async_states_start(struct async_states *states, struct tracer_cursor *cursor)
{
	states->spans =
		(struct async_map){ cursor, sizeof(struct changes), .release = free_changes };
	states->subscriber = (struct subscriber){ .callbacks.span_state = on_state,
						  .ctx = states,
						  .unfiltered = true };
	cursor_subscribe(cursor, &states->subscriber);
}

void async_states_take(struct async_states *states, const struct tracer_event *event,
		       void (*fn)(const struct async_slice *slice, void *ctx), void *ctx)
{
	const struct tracer_span *span = event->span;
	struct changes *changes =
		async_map_find(&states->spans, event->thread->pid, span->async->id);
	uint64_t end_ns = span->start_ns + span->dur_ns;

	if (!changes)
		return;
	for (size_t i = 0; i < changes->size; i++) {
		const struct change *change = &changes->items[i];
		bool last = i + 1 == changes->size;
		struct detail tid = { .name = "tid", .type = DETAIL_I64, .i64 = change->tid };
		const struct details on_thread = { .items = &tid, .size = 1 };
		const struct async_slice slice = { change->name, change->since_ns,
						   last ? end_ns
							: min_u64(change[1].since_ns, end_ns),
						   change->tid ? &on_thread : NULL };

		/* Nothing tells how long the last state of a span that was given up went on. */
		if (last && span->status != TRACER_SPAN_COMPLETE &&
		    span->status != TRACER_SPAN_OPEN)
			break;
		if (slice.name && slice.start_ns < slice.end_ns)
			fn(&slice, ctx);
	}
	async_map_remove(&states->spans, changes);
}

void async_states_release(struct async_states *states)
{
	subscriber_cancel(&states->subscriber);
	async_map_release(&states->spans);
}
