// SPDX-License-Identifier: BSD-2-Clause
/* Matching each name against the triggers once. */
#include "record/triggers.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/match.h"

int triggers_init(struct triggers *triggers, const struct tracer_trigger *given, size_t count,
		  struct tracer_error *error)
{
	*triggers = (struct triggers){ .items = calloc(count + 1, sizeof(*triggers->items)) };
	if (!triggers->items)
		return error_no_memory(error);
	for (size_t i = 0; i < count; i++) {
		if (!given || !given[i].span || !given[i].span[0])
			return error_usage(error, "a trigger names no span");
		triggers->items[i] =
			(struct tracer_trigger){ strdup(given[i].span), given[i].slower_than_ns };
		if (!triggers->items[triggers->size++].span)
			return error_no_memory(error);
	}
	return 0;
}

void triggers_release(struct triggers *triggers)
{
	for (size_t i = 0; i < triggers->size; i++)
		free((char *)triggers->items[i].span);
	free(triggers->items);
	free(triggers->limits_ns);
	*triggers = (struct triggers){ 0 };
}

void triggers_forget_names(struct triggers *triggers)
{
	for (size_t i = 0; i < triggers->limits_capacity; i++)
		triggers->limits_ns[i] = 0;
}

static uint64_t match_limit(const struct triggers *triggers, const char *name)
{
	uint64_t limit_ns = UNWATCHED;

	for (size_t i = 0; i < triggers->size; i++)
		if (name_matches(triggers->items[i].span, name))
			limit_ns = min_u64(limit_ns, triggers->items[i].slower_than_ns);
	return limit_ns;
}

uint64_t triggers_limit_ns(struct triggers *triggers, const struct tracer_cursor *cursor,
			   uint32_t name_id)
{
	if (array_reserve(triggers->limits_ns, triggers->limits_capacity, (size_t)name_id + 1))
		return match_limit(triggers, tracer_cursor_name(cursor, name_id));
	if (!triggers->limits_ns[name_id])
		triggers->limits_ns[name_id] =
			match_limit(triggers, tracer_cursor_name(cursor, name_id));
	return triggers->limits_ns[name_id];
}

uint64_t triggers_shortest_ns(const struct triggers *triggers)
{
	uint64_t limit_ns = UNWATCHED;

	for (size_t i = 0; i < triggers->size; i++)
		limit_ns = min_u64(limit_ns, triggers->items[i].slower_than_ns);
	return limit_ns;
}
