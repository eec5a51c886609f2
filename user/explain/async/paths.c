// SPDX-License-Identifier: BSD-2-Clause
/* Walks back through each selected span as it ends, while what held it up is still known. */
#include "explain/async/paths.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/search.h"
#include "explain/async/walk.h"

struct path_search {
	struct pass pass;
	struct instance **instances; /* by serial; those that are drawn may be there twice */
	size_t count, capacity;
};

static int by_serial(const void *a, const void *b)
{
	const struct instance *left = *(struct instance *const *)a;
	const struct instance *right = *(struct instance *const *)b;

	return (left->async > right->async) - (left->async < right->async);
}

static void visit(struct pass *pass, struct pass_thread *thread, const struct tracer_event *event)
{
	const struct path_search *search = container_of(pass, struct path_search, pass);
	const struct tracked_span *span = pass->tracked;
	struct segment segments[MAX_SEGMENTS];
	struct segment_builder builder;
	size_t i;

	(void)thread;
	if (!span)
		return;
	i = partition_point(search->count, at, search->instances[at]->async < span->serial);
	if (i == search->count || search->instances[i]->async != span->serial ||
	    search->instances[i]->start_ns != span->start_ns)
		return;
	builder = segment_builder_of(segments, event->span->start_ns, event->span->dur_ns);
	cut_async(&builder, pass, span);
	for (; i < search->count && search->instances[i]->async == span->serial; i++)
		instance_take_segments(pass->store, search->instances[i], &builder);
}

static int list_instances(struct analysis *analysis, struct path_search *search)
{
	struct instance *instance;

	for (size_t i = 0; i < analysis->nr_subjects; i++) {
		for (size_t j = 0; (instance = subject_instance(analysis->subjects[i], j)); j++) {
			if (!instance->async || instance->original)
				continue;
			if (array_reserve(search->instances, search->capacity, search->count + 1))
				return -ENOMEM;
			search->instances[search->count++] = instance;
		}
	}
	return 0;
}

int trace_async_paths(struct analysis *analysis, struct tracer_error *error)
{
	struct path_search search = { .pass = { .store = &analysis->store,
						.thread_bytes = sizeof(struct pass_thread),
						.visit = visit,
						.selected = &analysis->selected,
						.async.keeps = ASYNC_KEEP_PIECES,
						.async.long_turn_ns = analysis->long_turn_ns,
						.sieve = analysis->sieve } };
	int err = list_instances(analysis, &search) ? error_no_memory(error) : 0;

	if (!err && search.count) {
		qsort(search.instances, search.count, sizeof(*search.instances), by_serial);
		err = pass_run(&search.pass, analysis->opts, PASS_SELECTION, error);
	}
	free(search.instances);
	return err;
}
