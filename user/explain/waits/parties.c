// SPDX-License-Identifier: BSD-2-Clause
/*
 * Which waits matter is known only once the causes are ranked, and the statement that took a lock
 * may have ended long before. So the few threads concerned are read once more.
 */
#include "explain/waits/parties.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/util.h"
#include "explain/analysis.h"
#include "explain/async/requests.h"
#include "explain/stuck/transactions.h"

#define MAX_WAITS ((size_t)TAIL_MAX_EXPLANATIONS * TAIL_MAX_CAUSES + STUCK_MAX_WAITERS)
#define MAX_VALUE_BYTES 256

/* Each of a holder's spans may be its last before the wait, so they are not put in the store. */
struct candidate {
	struct tail_request span; /* with no name or fields */
	char name[MAX_VALUE_BYTES];
	struct tracer_field fields[TAIL_MAX_FIELDS];
	char names[TAIL_MAX_FIELDS][MAX_VALUE_BYTES];
	char values[TAIL_MAX_FIELDS][MAX_VALUE_BYTES];
	uint32_t nr_fields;
	uint64_t request_end_ns; /* of the holder's latest request from a socket */
	bool overlapping;	 /* it served several at once, and any may have held the lock */
};

struct search {
	struct store *store;
	struct tail_wait *waits[MAX_WAITS];
	struct candidate last[MAX_WAITS];
	pid_t tids[2 * MAX_WAITS];
	size_t nr_waits;
};

static void copy_text(char *to, const char *from)
{
	*(char *)mempcpy(to, from, strnlen(from, MAX_VALUE_BYTES - 1)) = '\0';
}

static void note_candidate(struct candidate *last, const struct tracer_event *event)
{
	last->span = (struct tail_request){ .pid = event->thread->pid,
					    .start_ns = event->span->start_ns,
					    .dur_ns = event->span->dur_ns };
	copy_text(last->name, event->name);
	last->nr_fields = (uint32_t)min_u64(event->nr_fields, TAIL_MAX_FIELDS);
	for (uint32_t i = 0; i < last->nr_fields; i++) {
		struct tracer_field *field = &last->fields[i];

		*field = event->fields[i];
		copy_text(last->names[i], field->name);
		field->name = last->names[i];
		if (field->type != TRACER_FIELD_STR)
			continue;
		field->size = min_u64(field->size, MAX_VALUE_BYTES);
		if (field->size)
			memcpy(last->values[i], field->data, field->size);
		field->data = last->values[i];
	}
}

static const struct tail_request *keep_candidate(struct store *store, const struct candidate *last)
{
	struct tail_request *request = last->nr_fields ? request_new(store) : NULL;

	if (!request)
		return NULL;
	*request = last->span;
	request->name = store_text(store, last->name, strlen(last->name));
	request_add_fields(store, request, last->fields, last->nr_fields);
	return request;
}

static uint64_t time_in_wait(const struct tail_wait *wait, const struct tracer_span *span)
{
	return sub_or_zero(min_u64(wait->to_ns, span->start_ns + span->dur_ns),
			   max_u64(wait->from_ns, span->start_ns));
}

static bool covers_most(const struct tail_wait *wait, const struct tracer_span *span)
{
	return time_in_wait(wait, span) > (wait->to_ns - wait->from_ns) / 2;
}

/* Spans end from the inside out. */
static void see_waiter(struct store *store, struct tail_wait *wait,
		       const struct tracer_event *event)
{
	if (event->span->async || !event->nr_fields || !covers_most(wait, event->span))
		return;
	if (wait->async) {
		wait->waiter_inner = wait->waiter_inner ?: request_of_span(store, event);
		return;
	}
	wait->waiter_inner = wait->waiter_inner ?: wait->waiter_span;
	wait->waiter_span = request_of_span(store, event);
}

static void see_holder(struct search *search, size_t i, const struct tracer_event *event)
{
	struct tail_wait *wait = search->waits[i];
	const struct tracer_span *span = event->span;
	struct candidate *last = &search->last[i];

	if (span->async) {
		if (strcmp(event->name, TAIL_SOCKET_REQUEST) != 0 || span->start_ns > wait->to_ns)
			return;
		if (span->start_ns + span->dur_ns > wait->from_ns)
			last->overlapping |= span->start_ns < last->request_end_ns;
		last->request_end_ns = span->start_ns + span->dur_ns;
	}
	if (!span->depth)
		wait->holder_busy_ns += time_in_wait(wait, span);
	if (event->nr_fields && covers_most(wait, span))
		wait->holder_span = request_of_span(search->store, event);
	else if (!span->depth && span->start_ns <= wait->from_ns)
		note_candidate(last, event);
}

static int on_span(const struct tracer_event *event, void *ctx)
{
	struct search *search = ctx;

	if (event->span->dur_ns == TRACER_UNKNOWN)
		return 0;
	for (size_t i = 0; i < search->nr_waits; i++) {
		if (event->thread->tid == search->waits[i]->waiter)
			see_waiter(search->store, search->waits[i], event);
		else if (event->thread->tid == search->waits[i]->holder)
			see_holder(search, i, event);
	}
	return 0;
}

/* Nothing is known of how long an incomplete span lasted, or whether it was a holder's last. */
static int on_span_end(const struct tracer_event *event, void *ctx)
{
	struct search *search = ctx;

	if (event->span->status == TRACER_SPAN_COMPLETE)
		return on_span(event, ctx);
	for (size_t i = 0; i < search->nr_waits && !event->span->depth; i++)
		if (event->thread->tid == search->waits[i]->holder &&
		    event->span->start_ns <= search->waits[i]->to_ns)
			search->last[i].nr_fields = 0;
	return 0;
}

static int read_spans(struct search *search, const struct tail_opts *opts,
		      struct tracer_error *error)
{
	const struct span_reading reading = { on_span_end, on_span, search, search->tids,
					      2 * search->nr_waits };

	return pass_read_spans(&reading, opts, error);
}

static void want(struct search *search, struct tail_wait *wait)
{
	if (!wait->waiter || (wait->async && !wait->holder))
		return;
	search->tids[2 * search->nr_waits] = wait->waiter;
	search->tids[2 * search->nr_waits + 1] = wait->holder ?: wait->waiter;
	search->waits[search->nr_waits++] = wait;
}

/* With events missing, the span that seems to be a holder's last may not be. */
static bool is_whole(const struct tail_coverage *coverage)
{
	return !coverage->gaps && !coverage->pauses && !coverage->excerpts && !coverage->probes_off;
}

int find_parties(struct tail *tail, struct store *store, const struct tail_opts *opts,
		 struct tracer_error *error)
{
	struct stuck *stuck = &container_of(tail, struct analysis, tail)->stuck;
	struct search *search = calloc(1, sizeof(*search));
	int err;

	if (!search)
		return error_no_memory(error);
	search->store = store;
	for (size_t i = 0; i < tail->nr_explanations; i++)
		for (uint32_t j = 0; j < tail->explanations[i]->nr_causes; j++)
			want(search, &tail->explanations[i]->causes[j].wait);
	for (size_t i = 0; i < stuck->nr_waiters; i++)
		if (stuck->waiters[i].idle_wait.from_ns)
			want(search, &stuck->waiters[i].idle_wait);
	err = search->nr_waits ? read_spans(search, opts, error) : 0;
	for (size_t i = 0; i < search->nr_waits; i++) {
		if (search->last[i].overlapping)
			search->waits[i]->holder_span = NULL;
		else if (is_whole(&tail->coverage))
			search->waits[i]->holder_last = keep_candidate(store, &search->last[i]);
	}
	free(search);
	if (!err && is_whole(&tail->coverage))
		err = stuck_find_transaction(stuck, store, opts, error);
	return err ?: store->out_of_memory ? error_no_memory(error) : 0;
}
