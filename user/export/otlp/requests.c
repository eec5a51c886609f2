// SPDX-License-Identifier: BSD-2-Clause
/* Finding a span's request, and holding it until that ends. */
#include "export/otlp/requests.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>

#include "cursor/cursor.h"
#include "cursor/decode.h"
#include "cursor/threads.h"
#include "target/proc.h"

/* A span that is this much older is a main loop or a session, and not the request. */
#define MAX_HEAD_START_NS (60 * NS_PER_S)
#define MAX_ASYNC_DEPTH 64
#define MAX_REQUEST_BYTES MIB
#define MAX_HELD_BYTES (32 * MIB)
#define MAX_EVENTS 32
#define LONG_WAIT_NS NS_PER_MS

/* What is held for a span that has not ended. Only a request has more than events. */
struct parent {
	struct buffer events;
	uint32_t nr_events;
	uint32_t nr_dropped_events;
	struct buffer spans;
	uint32_t nr_spans;
	uint64_t nr_dropped_spans;
	uint64_t last_parent_id; /* of the last in @spans */
	pid_t pid;
	bool wanted;
	bool has_emitted; /* so its trace id is settled */
};

/* The search for a span's request, from the inside out. */
struct lineage {
	uint64_t start_ns; /* of the span */
	uint64_t id;
	uint64_t parent_id;
	uint64_t request_id; /* or 0 */
	bool settled;
};

/* Ids follow from what a span is, so its children know its id, and every export agrees on it. */
static uint64_t make_id(const struct otlp_requests *requests, uint64_t who, uint64_t which,
			uint64_t start_ns)
{
	const uint64_t words[] = { requests->encoder.info->started_at_ns, who, which, start_ns };

	return hash_bytes(words, sizeof(words)) ?: 1;
}

static uint64_t nested_id(const struct otlp_requests *requests, const struct tracer_thread *thread,
			  uint32_t level, uint64_t start_ns)
{
	return make_id(requests, thread_key(thread), level, start_ns);
}

static uint64_t async_id(const struct otlp_requests *requests, uint64_t id, uint64_t start_ns)
{
	return make_id(requests, UINT64_MAX, id, start_ns);
}

/* A request on a socket gets it from another site, and a call's is one that the program sent. */
static bool receives_traceparent(const struct site *site)
{
	enum span_kind kind = span_kind_of(site->name->text);

	for (uint32_t i = 0; kind == SPAN_KIND_INTERNAL && i < site->descriptor.nr_fields; i++)
		if (!strcmp(site->descriptor.fields[i].name, TRACEPARENT_FIELD))
			return true;
	return kind == SPAN_KIND_SERVER;
}

static void visit(const struct otlp_requests *requests, struct lineage *lineage, uint64_t id,
		  const struct span *span)
{
	if (!lineage->id)
		lineage->id = id;
	else if (!lineage->parent_id)
		lineage->parent_id = id;
	if (sub_or_zero(lineage->start_ns, span->start_ns) > MAX_HEAD_START_NS) {
		lineage->settled = true;
	} else if (requests->ops->may_be_request(requests->ctx, span->name->id)) {
		lineage->request_id = id;
		lineage->settled = receives_traceparent(span->site);
	}
}

static void visit_async(const struct otlp_requests *requests, struct lineage *lineage, pid_t pid,
			uint64_t id)
{
	const struct async_table *table = &cursor_decoder(requests->cursor)->spans.async;

	for (int i = 0; id && !lineage->settled && i < MAX_ASYNC_DEPTH; i++) {
		const struct async_span *async = async_find(table, pid, id);

		if (!async)
			return;
		visit(requests, lineage, async_id(requests, id, async->span.start_ns),
		      &async->span);
		id = async->parent_id;
	}
}

/* A span's depth changes when a run around it ends, and this does not. */
static uint32_t level_at(const struct span_stack *stack, uint32_t depth)
{
	uint32_t level = 0;

	for (uint32_t i = 0; i < depth && i < stack->depth; i++)
		level += !span_is_run(&stack->spans[i]);
	return level;
}

static const struct span_stack *stack_of(const struct otlp_requests *requests,
					 const struct tracer_thread *thread)
{
	return cursor_open_spans(requests->cursor, thread->index, thread->serial);
}

/* What is around the run of an async span is its executor's, and no part of it. */
static void visit_stack(const struct otlp_requests *requests, struct lineage *lineage,
			const struct tracer_thread *thread, uint32_t depth)
{
	const struct span_stack *stack = stack_of(requests, thread);
	uint32_t level = level_at(stack, depth);

	for (depth = (uint32_t)min_u64(depth, stack->depth); depth-- && !lineage->settled;) {
		const struct span *span = &stack->spans[depth];

		if (span_is_run(span)) {
			visit_async(requests, lineage, thread->pid, span->async_id);
			return;
		}
		visit(requests, lineage, nested_id(requests, thread, --level, span->start_ns),
		      span);
	}
}

static uint64_t id_of(const struct otlp_requests *requests, const struct tracer_event *event)
{
	const struct tracer_span *span = event->span;

	if (span->async)
		return async_id(requests, span->async->id, span->start_ns);
	return nested_id(requests, event->thread,
			 level_at(stack_of(requests, event->thread), span->depth), span->start_ns);
}

static struct lineage lineage_of(struct otlp_requests *requests, const struct tracer_event *event)
{
	const struct decoder *decoder = cursor_decoder(requests->cursor);
	const struct tracer_span *span = event->span;
	struct lineage lineage = { .start_ns = span->start_ns };
	uint64_t id = id_of(requests, event);
	struct span self;

	/* Its next sibling may start at the same instant. */
	if (!span->dur_ns && !map_get(&requests->parents, id))
		id = make_id(requests, id, ++requests->nr_empty_spans, 0);
	self.site = decoder->sites.by_id[event->site->id];
	self.name = decoder->names.set.by_id[event->name_id];
	self.start_ns = span->start_ns;
	visit(requests, &lineage, id, &self);
	if (span->async)
		visit_async(requests, &lineage, event->thread->pid, span->async->parent_id);
	else
		visit_stack(requests, &lineage, event->thread, span->depth);
	return lineage;
}

static size_t parent_bytes(const struct parent *parent)
{
	return sizeof(*parent) + parent->events.size + parent->spans.size;
}

static struct parent *parent_get(struct otlp_requests *requests, uint64_t id, pid_t pid)
{
	struct parent *parent = map_get(&requests->parents, id);

	if (parent)
		return parent;
	parent = calloc(1, sizeof(*parent));
	if (!parent || map_put(&requests->parents, id, parent)) {
		free(parent);
		return NULL;
	}
	parent->pid = pid;
	requests->held_bytes += parent_bytes(parent);
	return parent;
}

static void parent_free(struct otlp_requests *requests, struct parent *parent)
{
	if (!parent)
		return;
	requests->held_bytes -= parent_bytes(parent);
	buffer_release(&parent->events);
	buffer_release(&parent->spans);
	free(parent);
}

/* A process is named by its first thread, which may have no event. */
static void name_process(const struct otlp_requests *requests, pid_t pid, char *name, size_t size)
{
	const struct batch_header header = { .pid = (uint32_t)pid, .tid = (uint32_t)pid };
	const struct tracer_thread *first =
		cursor_find_thread(requests->cursor, batch_thread_key(&header));
	const char *command = requests->encoder.info->target;
	const char *end = command + strcspn(command, " ");
	const char *slash = memrchr(command, '/', (size_t)(end - command));
	const char *program = slash ? slash + 1 : command;

	if (first && first->name[0])
		snprintf(name, size, "%s", first->name);
	else if (!requests->is_live)
		snprintf(name, size, "%.*s", (int)(end - program), program);
	else if (read_text(name, size, "/proc/%d/comm", pid) > 0)
		name[strlen(name) - 1] = 0;
}

static int emit(struct otlp_requests *requests, uint64_t id, struct parent *request,
		const uint8_t *joined_trace_id)
{
	const uint64_t own_trace_id[] = { make_id(requests, id, (uint32_t)request->pid, 0), id };
	struct packer packer = { .out = &requests->trace };
	struct utsname host = { 0 };
	uint32_t nr_spans = request->nr_spans;
	char name[64] = "";

	name_process(requests, request->pid, name, sizeof(name));
	if (requests->is_live)
		uname(&host);
	requests->trace.size = 0;
	otlp_put_trace(&requests->encoder, &packer,
		       &(struct otlp_process){ request->pid, name, host.nodename },
		       joined_trace_id ?: (const uint8_t *)own_trace_id, &request->spans);
	requests->held_bytes -= request->spans.size;
	request->spans.size = request->nr_spans = 0;
	request->has_emitted = true;
	if (packer.failed)
		return -ENOMEM;
	return requests->ops->emit(requests->ctx,
				   bytes_of(requests->trace.data, requests->trace.size), nr_spans);
}

/* For a request that will have no span of its own to end it. It may be NULL. */
static int emit_rest(struct otlp_requests *requests, uint64_t id, struct parent *request)
{
	return request && request->wanted && request->nr_spans ? emit(requests, id, request, NULL)
							       : 0;
}

/* Accounts for what was packed after @start, or takes it back if that is not whole. */
static int keep(struct otlp_requests *requests, const struct packer *packer, size_t start)
{
	if (packer->failed)
		packer->out->size = start;
	requests->held_bytes += packer->out->size - start;
	return packer->failed ? -ENOMEM : 0;
}

static int hold_span(struct otlp_requests *requests, struct parent *request, struct otlp_span *span)
{
	const struct parent *own = map_get(&requests->parents, span->id);
	struct packer packer = { .out = &request->spans };
	size_t start = request->spans.size;

	if (own) {
		span->events = bytes_of(own->events.data, own->events.size);
		span->nr_dropped_events = own->nr_dropped_events;
		span->nr_dropped_spans = own->nr_dropped_spans;
	}
	otlp_put_span(&requests->encoder, &packer, span);
	request->nr_spans += !packer.failed;
	request->last_parent_id = span->parent_id;
	return keep(requests, &packer, start);
}

static bool is_full(const struct otlp_requests *requests, const struct parent *request)
{
	return request->spans.size >= MAX_REQUEST_BYTES || requests->held_bytes >= MAX_HELD_BYTES;
}

/* A large request goes out in parts once it is known to be wanted. Until then it loses spans. */
static int add_child(struct otlp_requests *requests, uint64_t request_id, struct parent *request,
		     struct otlp_span *span)
{
	int err;

	if (is_full(requests, request) && !request->wanted && request->last_parent_id != span->id) {
		request->nr_dropped_spans++;
		return 0;
	}
	err = hold_span(requests, request, span);
	if (!err && request->wanted && is_full(requests, request))
		err = emit(requests, request_id, request, NULL);
	return err;
}

static int add_request(struct otlp_requests *requests, struct parent *request,
		       struct otlp_span *span)
{
	if (!request->wanted)
		return 0;
	span->parent_id = 0;
	span->joins = span->remote && !request->has_emitted;
	return hold_span(requests, request, span)
		       ?: emit(requests, span->id, request,
			       span->joins ? span->remote->trace_id : NULL);
}

static int add_to_request(struct otlp_requests *requests, const struct lineage *lineage,
			  const struct tracer_event *event, bool wanted)
{
	struct parent *request = parent_get(requests, lineage->request_id, event->thread->pid);
	struct otlp_span span = { event, lineage->id, .parent_id = lineage->parent_id };
	struct trace_context remote;

	if (!request)
		return -ENOMEM;
	if (trace_context_of(event, &remote))
		span.remote = &remote;
	request->wanted |= wanted;
	if (lineage->id != lineage->request_id)
		return add_child(requests, lineage->request_id, request, &span);
	/* Open spans are listed from the outside in, so its children are yet to come. */
	if (event->span->status == TRACER_SPAN_OPEN) {
		span.parent_id = 0;
		return hold_span(requests, request, &span);
	}
	return add_request(requests, request, &span);
}

int otlp_requests_add_span(struct otlp_requests *requests, const struct tracer_event *event,
			   bool wanted)
{
	struct lineage lineage;
	int err = 0;

	if (event->span->status == TRACER_SPAN_NO_BEGIN)
		return 0;
	lineage = lineage_of(requests, event);
	if (event->span->status == TRACER_SPAN_WITHDRAWN)
		err = emit_rest(requests, lineage.id, map_get(&requests->parents, lineage.id));
	else if (lineage.request_id && (wanted || lineage.request_id != lineage.id ||
					map_get(&requests->parents, lineage.id)))
		err = add_to_request(requests, &lineage, event, wanted);
	if (event->span->status != TRACER_SPAN_OPEN)
		parent_free(requests, map_remove(&requests->parents, lineage.id));
	return err;
}

static bool is_worth_keeping(const struct tracer_event *event)
{
	const struct tracer_off_cpu *off;

	if (event->kind != TRACER_KIND_SCHED)
		return true;
	off = &event->sched->off_cpu;
	return off->blocked_ns + off->run_queue_ns >= LONG_WAIT_NS;
}

int otlp_requests_add_event(struct otlp_requests *requests, const struct tracer_event *event)
{
	/* With no start, it is its span's however old that is. */
	struct lineage lineage = { 0 };
	struct packer packer = { 0 };
	struct parent *parent;
	size_t start;

	if (!is_worth_keeping(event))
		return 0;
	visit_stack(requests, &lineage, event->thread, UINT32_MAX);
	if (!lineage.request_id)
		return 0;
	parent = parent_get(requests, lineage.id, event->thread->pid);
	if (!parent)
		return -ENOMEM;
	if (parent->nr_events == MAX_EVENTS || requests->held_bytes >= MAX_HELD_BYTES) {
		parent->nr_dropped_events++;
		return 0;
	}
	parent->nr_events++;
	packer.out = &parent->events;
	start = parent->events.size;
	otlp_put_event(&requests->encoder, &packer, event);
	return keep(requests, &packer, start);
}

int otlp_requests_flush(struct otlp_requests *requests)
{
	int err = 0;

	map_for_each(&requests->parents, slot)
		err = err ?: emit_rest(requests, slot->key, slot->value);
	return err;
}

int otlp_requests_init(struct otlp_requests *requests, struct tracer_error *error)
{
	struct otel_list *resource = &requests->encoder.resource;
	const char *service = getenv("OTEL_SERVICE_NAME");
	int err = otel_list_from_environment(resource, OTEL_RESOURCE_VARIABLE, error);

	requests->encoder.info = tracer_cursor_info(requests->cursor);
	if (!err && service && *service && otel_list_set(resource, "service.name", service))
		err = error_no_memory(error);
	return err;
}

void otlp_requests_release(struct otlp_requests *requests)
{
	map_for_each(&requests->parents, slot)
		parent_free(requests, slot->value);
	map_release(&requests->parents);
	otel_list_release(&requests->encoder.resource);
	details_release(&requests->encoder.details);
	buffer_release(&requests->trace);
}
