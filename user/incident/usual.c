// SPDX-License-Identifier: BSD-2-Clause
/* Following every instance of every span, at a few nanoseconds each. */
#include "incident/usual.h"

#include <stdlib.h>

#include "base/array.h"
#include "cursor/cursor.h"
#include "incident/threshold.h"

#define ENOUGH_INSTANCES 256

struct usual_span {
	uint32_t count;	      /* since marks_ns[1] */
	bool nested;	      /* the last instance was part of a span that has a threshold */
	uint64_t marks_ns[2]; /* there were ENOUGH_INSTANCES between them */
	struct threshold threshold;
};

static struct usual_span *count_instance(struct usual *usual, uint32_t name_id, uint64_t start_ns)
{
	struct usual_span *span;

	if (array_reserve(usual->by_name, usual->capacity, (size_t)name_id + 1)) {
		usual->out_of_memory = true;
		return NULL;
	}
	span = &usual->by_name[name_id];
	if (unlikely(++span->count == ENOUGH_INSTANCES)) {
		span->count = 0;
		span->marks_ns[0] = span->marks_ns[1];
		span->marks_ns[1] = start_ns;
	}
	return span;
}

/* A part matters if it makes the whole slow. Judged alone, each would add to the incidents. */
static bool is_nested(const struct usual *usual, const struct tracer_span *span)
{
	for (uint32_t i = 0; i < span->depth; i++)
		if (span->path[i] < usual->capacity && usual->by_name[span->path[i]].threshold.ns)
			return true;
	return span->async && span->async->parent_id;
}

static int on_span_end(const struct tracer_event *event, void *ctx)
{
	const struct tracer_span *instance = event->span;
	struct usual *usual = ctx;
	struct usual_span *span;

	if (instance->status != TRACER_SPAN_COMPLETE)
		return 0;
	span = count_instance(usual, event->name_id, instance->start_ns);
	if (!span || usual->triggers.size)
		return 0;
	span->nested = is_nested(usual, instance);
	if (!span->nested && threshold_add(&span->threshold, instance->dur_ns,
					   instance->start_ns + instance->dur_ns))
		usual->out_of_memory = true;
	return 0;
}

static int on_flow_begin(const struct tracer_event *event, void *usual)
{
	count_instance(usual, event->name_id, event->ts_ns);
	return 0;
}

static void on_names_freed(struct subscriber *self)
{
	struct usual *usual = container_of(self, struct usual, subscriber);

	triggers_forget_names(&usual->triggers);
	for (uint32_t id = 0; id < usual->capacity; id++) {
		if (tracer_cursor_name(usual->cursor, id))
			continue;
		threshold_release(&usual->by_name[id].threshold);
		usual->by_name[id] = (struct usual_span){ 0 };
	}
}

void usual_subscribe(struct usual *usual, struct tracer_cursor *cursor)
{
	static const struct subscriber_ops ops = { .names_freed = on_names_freed };

	usual->cursor = cursor;
	usual->subscriber = (struct subscriber){
		.callbacks = { .span_end = on_span_end, .flow_begin = on_flow_begin },
		.ctx = usual,
		.unfiltered = true,
		.ops = &ops,
	};
	cursor_subscribe(cursor, &usual->subscriber);
}

int usual_set_triggers(struct usual *usual, const struct tracer_trigger *given, size_t count,
		       struct tracer_error *error)
{
	struct triggers triggers;
	int err = triggers_init(&triggers, given, count, error);

	triggers_release(err ? &triggers : &usual->triggers);
	if (!err)
		usual->triggers = triggers;
	return err;
}

void usual_release(struct usual *usual)
{
	subscriber_cancel(&usual->subscriber);
	triggers_release(&usual->triggers);
	for (size_t i = 0; i < usual->capacity; i++)
		threshold_release(&usual->by_name[i].threshold);
	free(usual->by_name);
}

uint64_t usual_limit_ns(struct usual *usual, uint32_t name_id)
{
	if (usual->triggers.size)
		return triggers_limit_ns(&usual->triggers, usual->cursor, name_id);
	if (name_id >= usual->capacity || usual->by_name[name_id].nested)
		return UNWATCHED;
	return usual->by_name[name_id].threshold.ns ?: UNWATCHED;
}

uint64_t usual_shortest_ns(const struct usual *usual)
{
	return usual->triggers.size ? triggers_shortest_ns(&usual->triggers) : THRESHOLD_FLOOR_NS;
}

uint64_t usual_enough_since_ns(const struct usual *usual, uint32_t name_id)
{
	return name_id < usual->capacity ? usual->by_name[name_id].marks_ns[0] : 0;
}
