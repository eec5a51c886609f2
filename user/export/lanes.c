// SPDX-License-Identifier: BSD-2-Clause
/* A span gets the lane that fell free last before its start. */
#include "export/lanes.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/search.h"

/* Past this they are forgotten, and new ones take their place. */
#define MAX_LANES 131072

struct lane {
	uint64_t free_ns;
	uint64_t number;
};

struct group {
	struct lane *lanes; /* by @free_ns */
	size_t size;
	size_t capacity;
};

static size_t nr_free_at(const struct group *group, uint64_t ns)
{
	return partition_point(group->size, i, group->lanes[i].free_ns <= ns);
}

static struct group *group_with_room(struct lanes *lanes, uint64_t key)
{
	struct group *group = map_get(&lanes->groups, key);

	if (!group) {
		group = calloc(1, sizeof(*group));
		if (!group || map_put(&lanes->groups, key, group)) {
			free(group);
			return NULL;
		}
	}
	return array_reserve(group->lanes, group->capacity, group->size + 1) ? NULL : group;
}

uint64_t lanes_take(struct lanes *lanes, uint64_t key, uint64_t start_ns, uint64_t end_ns,
		    bool *is_new)
{
	struct lane lane = { .free_ns = end_ns };
	struct group *group;
	size_t from, to;

	if (lanes->size == MAX_LANES)
		lanes_release(lanes);
	group = group_with_room(lanes, key);
	if (!group)
		return 0;
	from = nr_free_at(group, start_ns);
	to = nr_free_at(group, end_ns);
	*is_new = !from;
	if (*is_new) {
		lane.number = ++lanes->last_number;
		lanes->size++;
		memmove(group->lanes + to + 1, group->lanes + to,
			(group->size++ - to) * sizeof(lane));
	} else {
		lane.number = group->lanes[from - 1].number;
		memmove(group->lanes + from - 1, group->lanes + from, (to-- - from) * sizeof(lane));
	}
	group->lanes[to] = lane;
	return lane.number;
}

void lanes_release(struct lanes *lanes)
{
	map_for_each(&lanes->groups, slot) {
		free(((struct group *)slot->value)->lanes);
		free(slot->value);
	}
	map_release(&lanes->groups);
	lanes->size = 0;
}
