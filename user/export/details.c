// SPDX-License-Identifier: BSD-2-Clause
/* Listing an event's fields, counters and figures. The names here are those of every export. */
#include "export/details.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/time_category.h"
#include "base/util.h"

/* More than any kind of event has. */
#define MAX_OWN_DETAILS (40 + NR_TIME_CATEGORIES)
#define RENAMED_PREFIX "field."

#define name_in(names, index) ((size_t)(index) < ARRAY_SIZE(names) ? (names)[index] : "unknown")

static const char *const kind_names[] = {
	[TRACER_KIND_SPAN_BEGIN] = "span_begin",
	[TRACER_KIND_SPAN_END] = "span_end",
	[TRACER_KIND_MARK] = "mark",
	[TRACER_KIND_USER] = "event",
	[TRACER_KIND_COUNTER] = "counter",
	[TRACER_KIND_FLOW_BEGIN] = "flow_begin",
	[TRACER_KIND_FLOW_END] = "flow_end",
	[TRACER_KIND_ALLOC] = "alloc",
	[TRACER_KIND_LIFECYCLE] = "lifecycle",
	[TRACER_KIND_SCHED] = "sched",
	[TRACER_KIND_LOST] = "lost",
	[TRACER_KIND_SAMPLE] = "sample",
	[TRACER_KIND_SPAN_STATE] = "span_state",
};

static const char *const status_names[] = {
	[TRACER_SPAN_COMPLETE] = "complete",   [TRACER_SPAN_OPEN] = "open",
	[TRACER_SPAN_NO_BEGIN] = "no_begin",   [TRACER_SPAN_GAP] = "gap",
	[TRACER_SPAN_ABANDONED] = "abandoned", [TRACER_SPAN_WITHDRAWN] = "withdrawn",
};

static const char *const state_names[] = {
	[TRACER_STATE_RUNNING] = "running",
	[TRACER_STATE_READY] = "ready",
	[TRACER_STATE_WAITING] = "waiting",
	[TRACER_STATE_UNKNOWN] = "unknown",
};

static const char *const waiting_for_names[] = {
	[TRACER_WAITING_FOR_PEER_TO_SEND] = "peer_to_send",
	[TRACER_WAITING_FOR_PEER_TO_READ] = "peer_to_read",
};

static const char *const cause_names[] = {
	[TRACER_LOSS_OVERFLOW] = "overflow", [TRACER_LOSS_LIMIT] = "limit",
	[TRACER_LOSS_DAMAGE] = "damage",     [TRACER_LOSS_PROBES_OFF] = "probes_off",
	[TRACER_LOSS_NOT_KEPT] = "not_kept",
};

const char *kind_name(enum tracer_event_kind kind)
{
	return name_in(kind_names, kind);
}

static const char *coverage_name(uint64_t coverage)
{
	static const char *const names[] = {
		[TRACER_COVERAGE_FULL] = "full",
		[TRACER_COVERAGE_OFF] = "off",
		[TRACER_COVERAGE_SOCKETS] = "sockets",
		[TRACER_COVERAGE_NO_COUNTERS] = "no_counters",
		[TRACER_COVERAGE_NO_EVIDENCE] = "no_evidence",
	};

	return name_in(names, coverage);
}

const char *loss_cause_name(enum tracer_loss_cause cause)
{
	return name_in(cause_names, cause);
}

static struct detail *add(struct details *details, const char *name, enum detail_type type)
{
	struct detail *detail = &details->items[details->size++];

	*detail = (struct detail){ .name = name, .type = type };
	return detail;
}

static void add_figure(struct details *details, const char *name, uint64_t value, bool known)
{
	if (known)
		add(details, name, DETAIL_U64)->u64 = value;
	else
		add(details, name, DETAIL_NULL);
}

static void add_measured(struct details *details, const char *name, uint64_t value)
{
	add_figure(details, name, value, value != TRACER_UNKNOWN);
}

static void add_nonzero(struct details *details, const char *name, uint64_t value)
{
	if (value)
		add_figure(details, name, value, true);
}

static void add_text(struct details *details, const char *name, const char *text, size_t limit)
{
	struct detail *detail;

	if (!text)
		return;
	detail = add(details, name, DETAIL_STR);
	detail->data = text;
	detail->size = limit ? strnlen(text, limit) : strlen(text);
}

static bool is_repeated(const struct tracer_event *event, uint32_t index)
{
	for (uint32_t i = index + 1; i < event->nr_fields; i++)
		if (!strcmp(event->fields[i].name, event->fields[index].name))
			return true;
	return false;
}

void detail_of_field(struct detail *detail, const struct tracer_field *field)
{
	*detail = (struct detail){ .name = field->name, .type = DETAIL_NULL };
	switch (field->type) {
	case TRACER_FIELD_NULL:
		detail->reason = field->reason ? field->reason : "";
		break;
	case TRACER_FIELD_I64:
		detail->type = DETAIL_I64;
		detail->i64 = field->i64;
		break;
	case TRACER_FIELD_U64:
		detail->type = DETAIL_U64;
		detail->u64 = field->u64;
		break;
	case TRACER_FIELD_F64:
		detail->type = DETAIL_F64;
		detail->f64 = field->f64;
		break;
	case TRACER_FIELD_STR:
	case TRACER_FIELD_BYTES:
		detail->type = field->type == TRACER_FIELD_STR ? DETAIL_STR : DETAIL_BYTES;
		detail->data = field->data;
		detail->size = field->size;
		detail->cut = field->cut;
		break;
	}
}

static void add_counters(struct details *details, const struct tracer_span *span,
			 const struct tracer_info *info)
{
	if (!span->counters)
		return;
	for (uint32_t i = 0; i < info->nr_counters; i++)
		add_figure(details, info->counters[i], span->counters[i],
			   span->status == TRACER_SPAN_COMPLETE && span->counters_known >> i & 1);
	details->nr_counters = info->nr_counters;
}

static void add_time_parts(struct details *details, const struct tracer_span *span)
{
	for (enum time_category category = 0; category < NR_TIME_CATEGORIES; category++)
		if (!time_category_is_root(category) && !time_categories[category].rest &&
		    category != TIME_READY && category != TIME_WAITING)
			add_nonzero(details, time_categories[category].key_ns,
				    time_in_span(span, category));
}

static void add_id(struct details *details, const char *name, uint64_t id)
{
	if (id)
		add(details, name, DETAIL_ID)->u64 = id;
}

/* Its states are known without the scheduler's events. */
static void add_async(struct details *details, const struct tracer_span *span, unsigned int flags)
{
	const struct tracer_async *async = span->async;
	bool known = async->running_ns || async->ready_ns || async->waiting_ns;

	add_id(details, "async_id", async->id);
	add_id(details, "parent_id", async->parent_id);
	if (flags & DETAILS_START && span->status != TRACER_SPAN_NO_BEGIN)
		add_figure(details, "start_ns", span->start_ns, true);
	add_figure(details, "running_ns", async->running_ns, known);
	add_figure(details, "ready_ns", async->ready_ns, known);
	add_figure(details, "waiting_ns", async->waiting_ns, known);
	add_figure(details, "runs", async->nr_runs, known);
}

static void add_state(struct details *details, const struct tracer_span_state *state)
{
	add_id(details, "async_id", state->id);
	add_text(details, "state", name_in(state_names, state->state), 0);
	add_text(details, "waiting_for", name_in(waiting_for_names, state->waiting_for), 0);
	add_figure(details, "since_ns", state->since_ns, true);
}

static void add_span(struct details *details, const struct tracer_event *event,
		     const struct tracer_info *info)
{
	const struct tracer_span *span = event->span;
	const struct tracer_off_cpu *off = span->off_cpu;
	bool complete = span->status == TRACER_SPAN_COMPLETE;
	bool watched = info->origin == TRACER_ORIGIN_BPF && event->thread->tid;
	bool known = complete && watched && (off->unknown_ns < span->dur_ns || !span->dur_ns);

	add_figure(details, "dur_ns", span->dur_ns, complete);
	add_text(details, "status", name_in(status_names, span->status), 0);
	add_figure(details, "depth", span->depth, span->status != TRACER_SPAN_NO_BEGIN);
	add_figure(details, "self_ns", span->self_ns, complete);
	add_figure(details, "on_cpu_ns", span->on_cpu_ns, known);
	add_figure(details, "run_queue_ns", off->run_queue_ns, known);
	add_figure(details, "blocked_ns", off->blocked_ns, known);
	if (event->flags & TRACER_EVENT_REPEAT)
		add(details, "repeat", DETAIL_TRUE);
	if (span->status == TRACER_SPAN_OPEN)
		add_figure(details, "age_ns", span->dur_ns, true);
	if (complete)
		add_nonzero(details, "unknown_ns", known ? off->unknown_ns : span->dur_ns);
	if (known)
		add_time_parts(details, span);
}

static void add_task(struct details *details, const struct tracer_task *task, const char *name_key,
		     const char *pid_key, const char *tid_key)
{
	add_text(details, name_key, task->name[0] ? task->name : NULL, sizeof(task->name));
	add_nonzero(details, pid_key, (uint32_t)task->pid);
	add_nonzero(details, tid_key, (uint32_t)task->tid);
}

static void add_sched(struct details *details, const struct tracer_sched *sched)
{
	const struct tracer_off_cpu *off = &sched->off_cpu;
	bool known = off->run_queue_ns || off->blocked_ns;

	add_figure(details, "cpu", sched->cpu, true);
	if (sched->kind == TRACER_SCHED_BLOCKED || off->blocked_ns)
		add_text(details, "wait", time_categories[time_category_of_wait(sched->wait)].key,
			 0);
	if (sched->kind != TRACER_SCHED_RESUMED)
		return;
	add_figure(details, "run_queue_ns", off->run_queue_ns, known);
	add_figure(details, "blocked_ns", off->blocked_ns, known);
	add_nonzero(details, "unknown_ns", off->unknown_ns);
	add_nonzero(details, "throttled_ns", off->throttled_ns);
	add_task(details, &sched->waker, "waker", "waker_pid", "waker_tid");
	add_task(details, &sched->holder, "holder", "holder_pid", "holder_tid");
	add_text(details, "kernel_stack", sched->kernel_stack, 0);
	add_text(details, "user_stack", sched->user_stack, 0);
	if (sched->user_stack_cut)
		add(details, "user_stack_cut", DETAIL_TRUE);
	if (sched->user_frames && sched->user_frames->flags & TRACER_STACK_LOST)
		add(details, "stacks_lost", DETAIL_TRUE);
}

static void add_lifecycle(struct details *details, const struct tracer_event *event)
{
	uint64_t value = event->lifecycle->value;

	switch (event->lifecycle->kind) {
	case TRACER_THREAD_START:
	case TRACER_THREAD_RENAME:
	case TRACER_EXEC:
		add_text(details, "thread", event->thread->name, 0);
		break;
	case TRACER_THREAD_EXIT:
		add_measured(details, "wait_status", value);
		break;
	case TRACER_FORK_PARENT:
		add_measured(details, "child_pid", value);
		break;
	case TRACER_FORK_CHILD:
		add_measured(details, "parent_pid", value);
		break;
	case TRACER_FLUSH:
		add_measured(details, "flush_ns", value);
		break;
	case TRACER_COVERAGE:
		add_text(details, "coverage", coverage_name(value), 0);
		break;
	default:
		break;
	}
}

static void add_alloc(struct details *details, const struct tracer_alloc *alloc)
{
	struct detail *buckets;

	add_figure(details, "count", alloc->count, true);
	add_measured(details, "total_bytes", alloc->total_bytes);
	buckets = add(details, "buckets", DETAIL_BUCKETS);
	buckets->buckets = alloc->buckets;
	buckets->size = alloc->nr_buckets;
}

static void add_own(struct details *details, const struct tracer_event *event,
		    const struct tracer_info *info, unsigned int flags)
{
	switch (event->kind) {
	case TRACER_KIND_SPAN_BEGIN:
		if (flags & DETAILS_OPEN)
			add_span(details, event, info);
		else
			add_figure(details, "depth", event->span->depth, true);
		break;
	case TRACER_KIND_SPAN_END:
		add_counters(details, event->span, info);
		add_span(details, event, info);
		break;
	case TRACER_KIND_SPAN_STATE:
		add_state(details, event->span_state);
		break;
	case TRACER_KIND_COUNTER:
		add(details, "value", DETAIL_I64)->i64 = event->value;
		break;
	case TRACER_KIND_FLOW_BEGIN:
	case TRACER_KIND_FLOW_END:
		/* 0 is the id of every flow that began while nobody was tracing. */
		add(details, "id", event->flow_id ? DETAIL_ID : DETAIL_NULL)->u64 = event->flow_id;
		break;
	case TRACER_KIND_ALLOC:
		add_alloc(details, event->alloc);
		break;
	case TRACER_KIND_LIFECYCLE:
		add_lifecycle(details, event);
		break;
	case TRACER_KIND_SCHED:
		add_sched(details, event->sched);
		break;
	case TRACER_KIND_LOST:
		add_text(details, "cause", loss_cause_name(event->loss->cause), 0);
		add_measured(details, "events", event->loss->events);
		add_measured(details, "sched_events", event->loss->sched_events);
		break;
	case TRACER_KIND_MARK:
	case TRACER_KIND_SAMPLE:
	case TRACER_KIND_USER:
		break;
	}
}

static void drop_unmeasured(struct details *details)
{
	size_t first_own = details->nr_fields + details->nr_counters, kept = first_own;

	for (size_t i = first_own; i < details->size; i++)
		if (details->items[i].type != DETAIL_NULL)
			details->items[kept++] = details->items[i];
	details->size = kept;
}

static bool clashes(const struct details *details, const char *name)
{
	for (size_t i = details->nr_fields; i < details->size; i++)
		if (details->items[i].name[0] == name[0] && !strcmp(details->items[i].name, name))
			return true;
	return false;
}

static int rename_clashes(struct details *details)
{
	size_t bytes = 0;
	char *next;

	for (size_t i = 0; i < details->nr_fields; i++)
		if (clashes(details, details->items[i].name))
			bytes += sizeof(RENAMED_PREFIX) + strlen(details->items[i].name);
	if (!bytes)
		return 0;
	next = (char *)buffer_room(&details->renamed, bytes);
	if (!next)
		return -ENOMEM;
	for (size_t i = 0; i < details->nr_fields; i++) {
		const char *name = details->items[i].name;

		if (!clashes(details, name))
			continue;
		details->items[i].name = next;
		next = stpcpy(stpcpy(next, RENAMED_PREFIX), name) + 1;
	}
	return 0;
}

int details_collect(struct details *details, const struct tracer_event *event,
		    const struct tracer_info *info, unsigned int flags)
{
	if (array_reserve(details->items, details->capacity,
			  (size_t)event->nr_fields + TRACER_MAX_COUNTERS + MAX_OWN_DETAILS))
		return -ENOMEM;
	details->size = details->nr_counters = 0;
	for (uint32_t i = 0; i < event->nr_fields; i++)
		if (!is_repeated(event, i))
			detail_of_field(&details->items[details->size++], &event->fields[i]);
	details->nr_fields = details->size;
	add_own(details, event, info, flags);
	if (event_is_span(event) && event->span->async)
		add_async(details, event->span, flags);
	if (event->thread->domain >= 0)
		add_figure(details, "domain", (uint32_t)event->thread->domain, true);
	if (event->flags & TRACER_EVENT_CUT)
		add(details, "cut", DETAIL_TRUE);
	if (event->flags & TRACER_EVENT_LATE)
		add(details, "late", DETAIL_TRUE);
	if (flags & DETAILS_SITE && event->site && event->site->file[0]) {
		add_text(details, "file", event->site->file, 0);
		add_nonzero(details, "line", event->site->line);
	}
	if (!(flags & DETAILS_FLAT))
		return 0;
	drop_unmeasured(details);
	return rename_clashes(details);
}

void details_release(struct details *details)
{
	free(details->items);
	buffer_release(&details->renamed);
}
