/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds the sampled legs, or instances, that overlap a stretch of time. */
#ifndef EXPLAIN_TAIL_INDEX_H
#define EXPLAIN_TAIL_INDEX_H

#include "explain/tail_sample.h"

/* Under this serial, which no thread has, each sample is listed whole. */
#define WHOLE_SAMPLES 0

struct window {
	uint64_t thread;
	uint64_t from_ns;
	uint64_t to_ns;
	uint64_t reach_ns; /* the latest end of this window and those before it on its thread */
	struct sample *sample;
	const struct leg *leg;
};

/* In order of thread, then of start. */
struct windows {
	struct window *items;
	size_t size;
};

/* The caller frees the items. */
struct windows windows_build(struct inquiry *inquiry);
struct windows windows_of_thread(struct windows all, uint64_t thread);

/* The window before @after, or the last for NULL, that overlaps the stretch. */
const struct window *windows_next(struct windows windows, const struct window *after,
				  uint64_t from_ns, uint64_t to_ns);

#define for_each_window(window, windows, from_ns, to_ns) \
	for (const struct window *window = NULL;         \
	     (window = windows_next(windows, window, from_ns, to_ns));)

#endif /* EXPLAIN_TAIL_INDEX_H */
