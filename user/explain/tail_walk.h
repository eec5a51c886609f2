/* SPDX-License-Identifier: BSD-2-Clause */
/* One reading of a recording, with each thread's open spans, and the names that outlive it. */
#ifndef EXPLAIN_TAIL_WALK_H
#define EXPLAIN_TAIL_WALK_H

#include "base/array.h"
#include "base/intern.h"
#include "base/util.h"
#include "explain/tail.h"

/* Zeroed is empty. */
struct store {
	struct intern_set texts;
	size_t text_bytes;
	struct map paths;
	/* Set by any part of the analysis, which carries on as best it can until it is seen. */
	bool out_of_memory;
};

/* Never NULL. Once a great deal of text is held, all new texts share one stand-in. */
const char *store_text(struct store *store, const char *text, size_t size);
/* Gives @parent when there are too many paths. */
const struct tail_path *store_path(struct store *store, const struct tail_path *parent,
				   const char *name, bool flow);
void store_release(struct store *store);

/* Adds a zeroed item to an array, and gives its address or NULL. */
#define store_push(store, items, count, capacity)                           \
	(array_reserve(items, capacity, (size_t)(count) + 1)                \
		 ? ((store)->out_of_memory = true, (__typeof__(items))NULL) \
		 : &(items)[(count)++])

struct frame {
	const char *name;
	uint64_t start_ns;
};

/* The first member of each reading's own struct for a thread. */
struct walker {
	uint64_t serial;
	pid_t pid;
	pid_t tid;
	uint32_t depth; /* open spans; may exceed the frames */
	struct frame frames[TAIL_MAX_DEPTH];
};

/* The first member of each reading's own struct. The reading sets the members up to @leave. */
struct walk {
	struct store *store;
	size_t walker_bytes;
	/* A span that begins is not in the thread's frames yet, and one that ends still is. */
	void (*visit)(struct walk *walk, struct walker *walker, const struct tracer_event *event);
	/* There are no more events of this thread. */
	void (*leave)(struct walk *walk, struct walker *walker);

	const struct tracer_cursor *cursor;
	const struct tracer_info *info;
	struct walker **walkers; /* by tracer_thread.index */
	size_t nr_walkers;
	struct map by_tid;
	const char **names; /* by tracer_event.name_id */
	size_t nr_names;
};

#define WALK_READINGS 3

/* Reads all of the recording. @reading counts from 0. Returns 0 or -errno. */
int walk_run(struct walk *walk, const struct tail_opts *opts, int reading,
	     struct tracer_error *error);
/* The event's name, from the store. */
const char *walk_name(struct walk *walk, const struct tracer_event *event);

static inline struct walker *walk_find(const struct walk *walk, pid_t tid)
{
	return tid ? map_get(&walk->by_tid, (uint32_t)tid) : NULL;
}

static inline uint32_t walker_frames(const struct walker *walker)
{
	return min_u64(walker->depth, TAIL_MAX_DEPTH);
}

static inline uint64_t overlap_ns(uint64_t from_a, uint64_t to_a, uint64_t from_b, uint64_t to_b)
{
	uint64_t from = max_u64(from_a, from_b), to = min_u64(to_a, to_b);

	return to > from ? to - from : 0;
}

#endif /* EXPLAIN_TAIL_WALK_H */
