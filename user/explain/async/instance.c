// SPDX-License-Identifier: BSD-2-Clause
/* The charges and the bars that no thread's events give. */
#include "explain/async/instance.h"

#include "explain/async/requests.h"

void async_instance_prepare(struct store *store, struct instance *instance)
{
	instance->request = request_get(store, instance->async);
	for (const struct segment *segment = instance->segments;
	     segment < instance->segments + instance->nr_segments; segment++) {
		const struct charge charge = { .category = segment->state,
					       .path = segment->path,
					       .request = request_get(store, segment->request),
					       .inferred = segment->inferred,
					       .unread = segment->unread,
					       .ns = segment->to_ns - segment->from_ns };

		if (segment->thread != NO_THREAD)
			continue;
		instance_add_time(store, instance, charge);
		if (!segment->left_out)
			instance_add_bar(store, instance,
					 (struct tail_bar){ .thread = instance->thread,
							    .tid = instance->tid,
							    .category = segment->state,
							    .from_ns = segment->from_ns,
							    .to_ns = segment->to_ns });
	}
}

static const char *label_of(const struct tail_request *request)
{
	const struct tail_field *op = request ? tail_request_field(request, "op") : NULL;

	return op ? op->value : request ? request->name : NULL;
}

static bool is_blamed(const struct instance *instance, const struct tail_request *request)
{
	for (size_t i = 0; i < instance->nr_charges; i++)
		if (instance->charges[i].request == request)
			return true;
	return false;
}

void async_instance_draw(struct store *store, struct instance *instance)
{
	if (!instance->async || !instance->timeline)
		return;
	for (size_t i = 0; i < instance->timeline->nr_bars; i++)
		instance->timeline->bars[i].depth++;
	for (const struct segment *segment = instance->segments;
	     segment < instance->segments + instance->nr_segments; segment++) {
		const struct tail_request *request = request_find(store, segment->request);
		struct tail_bar bar = { .thread = instance->thread,
					.tid = segment->tid ?: instance->tid,
					.from_ns = segment->from_ns,
					.to_ns = segment->to_ns };

		if (segment_is_work(segment))
			bar.name = segment->path && segment->path->parent
					   ? segment->path->name
					   : label_of(instance->request);
		else if (request && !segment->left_out && is_blamed(instance, request))
			bar.name = label_of(request);
		if (bar.name)
			instance_add_bar(store, instance, bar);
	}
}
