// SPDX-License-Identifier: BSD-2-Clause
/* A thread's turns in an array, which drops its older half when it may not grow. */
#include "explain/async/turns.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

#define MIN_TURNS 64   /* of a thread, whatever the others take */
#define RECENT_TURNS 4 /* are looked at before a search */
#define MAX_TURNS (256 * 1024)
#define MAX_BYTES (32 * MIB)
#define MAX_AGE_NS (60 * NS_PER_S)

static bool may_grow(const struct turns *turns, uint64_t now_ns, uint64_t needed_from_ns,
		     size_t used_bytes)
{
	uint64_t middle_ns;

	if (turns->size < MIN_TURNS)
		return true;
	middle_ns = turns->items[turns->size / 2].from_ns;
	return middle_ns >= needed_from_ns && sub_or_zero(now_ns, middle_ns) < MAX_AGE_NS &&
	       turns->size < MAX_TURNS && used_bytes < MAX_BYTES;
}

struct turn *turns_add(struct turns *turns, uint64_t from_ns, uint64_t needed_from_ns,
		       size_t *used_bytes)
{
	size_t before = turns->capacity;
	struct turn *turn;

	if (turns->size == turns->capacity &&
	    !may_grow(turns, from_ns, needed_from_ns, *used_bytes)) {
		turns->size /= 2;
		memmove(turns->items, turns->items + before - turns->size,
			turns->size * sizeof(*turn));
	}
	if (array_reserve(turns->items, turns->capacity, turns->size + 1))
		return NULL;
	*used_bytes += (turns->capacity - before) * sizeof(*turn);
	turn = &turns->items[turns->size];
	*turn = (struct turn){ .from_ns = max_u64(from_ns, turns->size ? turn[-1].from_ns : 0),
			       .run_queue_ns = turns->run_queue_ns };
	turns->size++;
	return turn;
}

void turns_release(struct turns *turns, size_t *used_bytes)
{
	*used_bytes -= turns->capacity * sizeof(*turns->items);
	free(turns->items);
	*turns = (struct turns){ 0 };
}

const struct turn *turn_before(const struct turns *turns, uint64_t ts_ns)
{
	size_t low = 0, high = turns->size;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (turns->items[middle].from_ns < ts_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? &turns->items[low - 1] : NULL;
}

uint64_t turns_length_ns(const struct turns *turns, const struct turn *first,
			 const struct turn *last, uint64_t now_ns)
{
	const struct turn *next = turn_next(turns, last);

	return sub_or_zero(sub_or_zero(next ? next->from_ns : now_ns, first->from_ns),
			   (next ? next->run_queue_ns : turns->run_queue_ns) - first->run_queue_ns);
}

uint64_t turns_sum_cpu_waits(const struct turns *turns, uint64_t ts_ns)
{
	const struct turn *turn = turn_latest(turns), *next;
	uint64_t through_ns;

	if (!turn)
		return 0;
	for (int i = 0; turn && turn->from_ns > ts_ns; i++)
		turn = i < RECENT_TURNS ? turn_previous(turns, turn)
					: turn_before(turns, ts_ns + 1);
	if (!turn)
		return turns->run_queue_ns - turns->items->run_queue_ns;
	next = turn_next(turns, turn);
	through_ns = next ? next->run_queue_ns : turns->run_queue_ns;
	return turns->run_queue_ns -
	       min_u64(through_ns, turn->run_queue_ns + ts_ns - turn->from_ns);
}
