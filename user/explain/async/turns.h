/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The past of a thread that runs async spans, cut into turns:
 *
 *	| blocked | busy | run of A | run of B ......... | busy | run of A | busy | blocked
 *
 * That a span was waiting for this thread is known only once the thread runs it.
 */
#ifndef EXPLAIN_ASYNC_TURNS_H
#define EXPLAIN_ASYNC_TURNS_H

#include <stdbool.h>
#include <sys/types.h>

#include "base/util.h"

#define MAX_RETRY_NS (100 * NS_PER_US) /* between two tries at a lock */

enum turn_kind {
	TURN_BUSY,    /* outside any run */
	TURN_BLOCKED, /* likewise; a block inside a run is part of that */
	TURN_RUN,
};

/* It lasts until the next one starts. */
struct turn {
	uint64_t from_ns;
	uint64_t run_queue_ns; /* of the thread, before this turn */
	uint64_t span;	       /* the serial of the one that runs */
	pid_t waker;	       /* of a block */
	uint8_t kind;	       /* enum turn_kind */
	bool on_lock;
	bool on_gil;
};

/* Zeroed is empty. The latest turn is under way. */
struct turns {
	struct turn *items;
	size_t size, capacity;
	uint64_t run_queue_ns; /* so far */
};

/*
 * Keeps only a few from before @needed_from_ns, and forgets old ones rather than let @used_bytes,
 * which all threads share, grow large. Gives the new turn, to be filled in; NULL is out of memory.
 */
struct turn *turns_add(struct turns *turns, uint64_t from_ns, uint64_t needed_from_ns,
		       size_t *used_bytes);
void turns_release(struct turns *turns, size_t *used_bytes);

/* The turn that was under way just before @ts_ns, or NULL if that is forgotten. */
const struct turn *turn_before(const struct turns *turns, uint64_t ts_ns);
/* How long the turns from @first to @last took, but for the waits for a CPU. */
uint64_t turns_length_ns(const struct turns *turns, const struct turn *first,
			 const struct turn *last, uint64_t now_ns);

static inline struct turn *turn_latest(const struct turns *turns)
{
	return turns->size ? &turns->items[turns->size - 1] : NULL;
}

static inline const struct turn *turn_previous(const struct turns *turns, const struct turn *turn)
{
	return turn > turns->items ? turn - 1 : NULL;
}

static inline const struct turn *turn_next(const struct turns *turns, const struct turn *turn)
{
	return turn < turn_latest(turns) ? turn + 1 : NULL;
}

uint64_t turns_sum_cpu_waits(const struct turns *turns, uint64_t ts_ns);

/* How long the thread has waited for a CPU since @ts_ns, if each such wait starts a turn. */
static inline uint64_t turns_cpu_wait_ns(const struct turns *turns, uint64_t ts_ns)
{
	const struct turn *turn = turn_latest(turns);

	if (!turn || turn->from_ns + turns->run_queue_ns - turn->run_queue_ns <= ts_ns)
		return 0;
	return turns_sum_cpu_waits(turns, ts_ns);
}

#endif /* EXPLAIN_ASYNC_TURNS_H */
