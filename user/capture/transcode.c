// SPDX-License-Identifier: BSD-2-Clause
/* A stream for each thread: its records in order, and what is missing from them. */
#include "capture/transcode.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/title.h"

#define MAX_PARKED_BYTES (16 * KIB)
/* Between flushes, a thread keeps a buffer no larger than this. */
#define IDLE_BUFFER_BYTES KIB

static int thread_add_now(struct transcoder *coder, struct thread_stream *thread, uint32_t number,
			  uint64_t ns)
{
	return batch_add(&thread->batch, coder->sink, number, ns, NULL, 0);
}

int thread_lose(struct transcoder *coder, struct thread_stream *thread,
		enum tracer_loss_cause cause, uint64_t events, uint64_t switches)
{
	thread->ending = NULL;
	thread->nr_breaks += events != 0;
	coder->nr_losses += events != 0;
	return batch_add_loss(&thread->batch, coder->sink, 0,
			      &(struct tracer_loss){ cause, events, switches }, NULL);
}

static int doubt_switches(struct transcoder *coder, struct thread_stream *thread, uint64_t until_ns)
{
	thread->unknown_until_ns = max_u64(thread->unknown_until_ns, max_u64(until_ns, 1));
	return thread_add_now(coder, thread, EVENT_SCHED_UNKNOWN, 0);
}

static int set_faults_unknown(struct transcoder *coder, struct thread_stream *thread, bool unknown)
{
	if (thread->faults_unknown == unknown)
		return 0;
	thread->faults_unknown = unknown;
	return batch_add_tally(&thread->batch, coder->sink, 0,
			       unknown ? TALLY_FAULTS_UNKNOWN : TALLY_FAULTS_KNOWN, 0);
}

static int take_gaps(struct transcoder *coder, struct thread_stream *thread,
		     const struct ring_header *header)
{
	int err = 0;

	coder->lost_events += header->lost_events;
	coder->lost_switches += header->lost_switches;
	if (header->lost_events || header->lost_switches)
		err = thread_lose(coder, thread, TRACER_LOSS_OVERFLOW, header->lost_events,
				  header->lost_switches);
	if (!err && header->flags & RING_LOST_SOME) {
		coder->lost_some++;
		err = thread_lose(coder, thread, TRACER_LOSS_DAMAGE, TRACER_UNKNOWN, 0);
	}
	if (!err && (header->lost_switches || header->flags & RING_SCHED_GAP))
		err = doubt_switches(coder, thread, header->ns);
	/* Its faults came after the records that are parked, which are not in the stream yet. */
	if (!err && (header->flags & RING_FAULT_GAP || (header->faults && thread->parked.size)))
		err = set_faults_unknown(coder, thread, true);
	thread->faults += header->faults;
	return err;
}

static int take_title(struct transcoder *coder, struct thread_stream *thread,
		      const struct ring_title *record)
{
	struct title_name role = title_role(record->text, sizeof(record->text));

	if (!*role.s)
		return 0;
	return batch_add_lifecycle(&thread->batch, coder->sink, record->lifecycle.header.ns,
				   &(struct tracer_lifecycle){ .kind = TRACER_THREAD_RENAME },
				   role.s);
}

static int take_lifecycle(struct transcoder *coder, struct thread_stream *thread,
			  const struct ring_lifecycle *record)
{
	static const enum tracer_lifecycle_kind kinds[] = {
		[RING_START] = TRACER_THREAD_START,    [RING_RENAME] = TRACER_THREAD_RENAME,
		[RING_EXIT] = TRACER_THREAD_EXIT,      [RING_FORK_PARENT] = TRACER_FORK_PARENT,
		[RING_FORK_CHILD] = TRACER_FORK_CHILD, [RING_EXEC] = TRACER_EXEC,
	};
	char name[RING_NAME_BYTES + 1] = "";

	if (record->header.kind == RING_TITLE)
		return take_title(coder, thread, (const void *)record);
	if (record->header.kind >= ARRAY_SIZE(kinds))
		return 0;
	thread->nr_breaks += record->header.kind == RING_EXEC;
	/* The kernel's name would take the place of a role. */
	if (record->header.kind != RING_FORK_PARENT && record->header.kind != RING_EXIT)
		memcpy(name, record->name, RING_NAME_BYTES);
	return batch_add_lifecycle(
		&thread->batch, coder->sink, record->header.ns,
		&(struct tracer_lifecycle){ kinds[record->header.kind], record->value }, name);
}

static bool is_lifecycle(const struct ring_header *header, enum ring_lifecycle_kind kind)
{
	return header->collector == RING_LIFECYCLE && header->kind == kind;
}

/* Takes a record once all the thread's events from before it are in. */
static int take_in_order(struct transcoder *coder, struct thread_stream *thread,
			 const struct ring_header *header)
{
	struct collector *collector;

	thread->ending = NULL;
	if (header->ns > coder->stop_ns)
		return 0;
	if (header->ns && thread_put_faults(coder, thread, header->ns))
		return -ENOMEM;
	if (header->collector == RING_LIFECYCLE)
		return take_lifecycle(coder, thread, (const void *)header);
	if (header->ns < coder->start_ns)
		return 0;
	if (ring_loss_of(header->collector) == LOSS_OF_SWITCHES) {
		if (header->ns < thread->unknown_until_ns)
			return 0;
		thread->unknown_until_ns = 0;
	}
	collector = coder->env->collectors[header->collector];
	for_each_collector(coder->env, other, on_other_record)
		if (other != collector && other->ops->on_other_record(other, thread, header))
			return -ENOMEM;
	return collector->ops->on_record ? collector->ops->on_record(collector, thread, header) : 0;
}

static int park(struct transcoder *coder, struct thread_stream *thread,
		const struct ring_header *header, size_t size)
{
	if (thread->parked.size < MAX_PARKED_BYTES) {
		if (!buffer_room(&thread->parked, sizeof(size) + size))
			return -ENOMEM;
		buffer_append(&thread->parked, &size, sizeof(size));
		return buffer_append(&thread->parked, header, size);
	}
	switch (ring_loss_of(header->collector)) {
	case LOSS_OF_EVENTS:
		return thread_lose(coder, thread, TRACER_LOSS_OVERFLOW, 1, 0);
	case LOSS_OF_SWITCHES:
		return thread_lose(coder, thread, TRACER_LOSS_OVERFLOW, 0, 1)
			       ?: doubt_switches(coder, thread, header->ns + 1);
	default:
		coder->lost_own[header->collector]++;
		return 0;
	}
}

static const struct ring_header *first_parked(const struct thread_stream *thread)
{
	return (const void *)(thread->parked.data + thread->parked_at + sizeof(size_t));
}

uint64_t thread_parked_ns(const struct thread_stream *thread)
{
	return thread->parked.size ? first_parked(thread)->ns : UINT64_MAX;
}

int thread_unpark(struct transcoder *coder, struct thread_stream *thread, uint64_t until_ns)
{
	int err = 0;

	while (!err && thread->parked.size && thread_parked_ns(thread) <= until_ns) {
		size_t size;

		err = take_in_order(coder, thread, first_parked(thread));
		memcpy(&size, thread->parked.data + thread->parked_at, sizeof(size));
		thread->parked_at += sizeof(size) + size;
		if (thread->parked_at == thread->parked.size) {
			buffer_release(&thread->parked);
			thread->parked_at = 0;
		}
	}
	return err;
}

static void thread_free(struct transcoder *coder, struct thread_stream *thread)
{
	for (size_t id = 0; id < NR_COLLECTORS; id++)
		if (thread->data[id])
			coder->env->collectors[id]->ops->on_thread_exit(thread->data[id]);
	batch_release(&thread->batch);
	buffer_release(&thread->parked);
	free(thread);
}

/* It stays on the dirty list, and the next flush frees it. */
static int thread_retire(struct transcoder *coder, struct thread_stream *thread)
{
	map_remove(&coder->threads, thread->batch.header.tid);
	thread->exited = true;
	return batch_flush(&thread->batch, coder->sink);
}

void thread_mark_dirty(struct transcoder *coder, struct thread_stream *thread)
{
	if (thread->dirty)
		return;
	thread->dirty = true;
	thread->next_dirty = coder->dirty;
	coder->dirty = thread;
}

static struct thread_stream *thread_of(struct transcoder *coder, const struct ring_header *header)
{
	struct thread_stream *thread = map_get(&coder->threads, header->tid);

	if (thread)
		thread_mark_dirty(coder, thread);
	/* If the id is used again, the exit of the thread that had it was lost. */
	if (thread && !is_lifecycle(header, RING_START) && thread->batch.header.pid == header->pid)
		return thread;
	if (thread && thread_retire(coder, thread))
		return NULL;
	thread = calloc(1, sizeof(*thread));
	if (!thread || map_put(&coder->threads, header->tid, thread)) {
		free(thread);
		return NULL;
	}
	thread->in_leftovers = true;
	thread->born_ns =
		max_u64(coder->start_ns, is_lifecycle(header, RING_START) ? header->ns : 0);
	thread->batch.header = (struct batch_header){ .pid = header->pid,
						      .tid = header->tid,
						      .flags = BATCH_SCHED,
						      .last_ns = thread->born_ns };
	thread_mark_dirty(coder, thread);
	return thread;
}

static bool is_known(const struct transcoder *coder, const struct ring_header *header, size_t size)
{
	const struct collector_ops *ops;

	if (header->collector == RING_LIFECYCLE)
		return header->kind < NR_RING_LIFECYCLE_KINDS &&
		       size >= (header->kind == RING_TITLE ? sizeof(struct ring_title)
							   : sizeof(struct ring_lifecycle));
	if (header->collector >= NR_COLLECTORS)
		return false;
	ops = coder->env->collectors[header->collector]->ops;
	return header->kind < ops->nr_kinds && size >= ops->record_bytes[header->kind];
}

static int take_arrival(struct transcoder *coder, struct thread_stream *thread,
			const struct ring_header *header)
{
	struct collector *collector = header->collector == RING_LIFECYCLE
					      ? NULL
					      : coder->env->collectors[header->collector];
	int err = 0;

	if (collector && collector->ops->on_arrival)
		err = collector->ops->on_arrival(collector, thread, header);
	err = err ?: thread_unpark(coder, thread, UINT64_MAX);
	return err ?: take_in_order(coder, thread, header);
}

/* Any record but the scheduler's own shows that the thread was running when it was sent. */
static bool ends_doubt(const struct transcoder *coder, const struct thread_stream *thread,
		       const struct ring_header *header)
{
	return thread->unknown_until_ns && header->ns >= thread->unknown_until_ns &&
	       header->ns <= coder->stop_ns && ring_loss_of(header->collector) != LOSS_OF_SWITCHES;
}

int transcode_record(struct transcoder *coder, const struct ring_header *header, size_t size)
{
	struct thread_stream *thread = thread_of(coder, header);
	int err = thread ? take_gaps(coder, thread, header) : -ENOMEM;

	if (err)
		return err;
	if (!is_known(coder, header, size))
		return thread_lose(coder, thread, TRACER_LOSS_DAMAGE, TRACER_UNKNOWN, 0);
	if (header->collector == RING_LIFECYCLE)
		for_each_collector(coder->env, collector, on_lifecycle)
			collector->ops->on_lifecycle(collector, (const void *)header);
	if (header->flags & RING_BEHIND)
		return park(coder, thread, header, size);
	err = take_arrival(coder, thread, header);
	if (!err && is_lifecycle(header, RING_EXIT))
		return thread_retire(coder, thread);
	/* One that has no time may have overtaken the thread's buffer. */
	if (!err && header->ns && header->ns <= coder->stop_ns)
		err = set_faults_unknown(coder, thread, false);
	if (err || !ends_doubt(coder, thread, header))
		return err;
	thread->unknown_until_ns = 0;
	return thread_add_now(coder, thread, EVENT_SCHED_KNOWN, 0);
}

int transcode_probes_off(struct transcoder *coder, uint64_t lost_events, const char *name)
{
	const struct tracer_loss gap = { TRACER_LOSS_PROBES_OFF, lost_events, 0 };

	return batch_add_loss(&coder->whole, coder->sink, min_u64(monotonic_ns(), coder->stop_ns),
			      &gap, name);
}

int transcode_flush(struct transcoder *coder)
{
	int err = batch_flush(&coder->whole, coder->sink);

	while (coder->dirty) {
		struct thread_stream *thread = coder->dirty;

		coder->dirty = thread->next_dirty;
		thread->dirty = false;
		if (!err)
			err = batch_flush(&thread->batch, coder->sink);
		if (thread->exited)
			thread_free(coder, thread);
		else if (thread->batch.buffer.capacity > IDLE_BUFFER_BYTES)
			batch_release(&thread->batch);
	}
	return err;
}

static int lose_anywhere(struct transcoder *coder, struct tracer_loss loss)
{
	if (!loss.events && !loss.sched_events)
		return 0;
	return batch_add_loss(&coder->whole, coder->sink, coder->stop_ns, &loss, NULL);
}

/* What needed these records says that it is unknown, so they are no gap in the trace. */
static void warn_of_own_loss(const struct transcoder *coder, const struct ring_shared *shared)
{
	for (size_t id = 0; id < NR_COLLECTORS; id++)
		if (shared->lost_own[id] + coder->lost_own[id])
			notify_warning(&coder->sink->notifier,
				       "%" PRIu64 " %s were lost: the tracer fell behind",
				       (uint64_t)shared->lost_own[id] + coder->lost_own[id],
				       coder->env->collectors[id]->ops->evidence);
}

int transcode_finish(struct transcoder *coder, const struct ring_shared *shared)
{
	const struct tracer_loss unreported[] = {
		{ TRACER_LOSS_OVERFLOW, shared->lost_events - coder->lost_events,
		  shared->lost_switches - coder->lost_switches },
		{ TRACER_LOSS_DAMAGE, shared->lost_some > coder->lost_some ? TRACER_UNKNOWN : 0,
		  0 },
		{ TRACER_LOSS_OVERFLOW, coder->stopped_early ? TRACER_UNKNOWN : 0, 0 },
		{ TRACER_LOSS_LIMIT, shared->untracked ? TRACER_UNKNOWN : 0, 0 },
	};
	int err = 0;

	map_for_each(&coder->threads, slot) {
		thread_mark_dirty(coder, slot->value);
		if (!err)
			err = thread_unpark(coder, slot->value, UINT64_MAX);
	}
	for_each_collector(coder->env, collector, finish)
		err = err ?: collector->ops->finish(collector);
	warn_of_own_loss(coder, shared);
	if (!err)
		err = transcode_flush(coder);
	for (size_t i = 0; !err && i < ARRAY_SIZE(unreported); i++)
		err = lose_anywhere(coder, unreported[i]);
	if (!err)
		err = batch_add_lifecycle(&coder->whole, coder->sink, coder->stop_ns,
					  &(struct tracer_lifecycle){ TRACER_TRACING_STOP, 0 },
					  NULL);
	return err ? err : transcode_flush(coder);
}

void transcode_release(struct transcoder *coder)
{
	while (coder->dirty) {
		struct thread_stream *thread = coder->dirty;

		coder->dirty = thread->next_dirty;
		if (thread->exited)
			thread_free(coder, thread);
	}
	map_for_each(&coder->threads, slot)
		thread_free(coder, slot->value);
	map_release(&coder->threads);
	batch_release(&coder->whole);
	site_table_release(&coder->sites);
}
