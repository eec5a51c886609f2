// SPDX-License-Identifier: BSD-2-Clause
/*
 * What the recorders do when a buffer fills, a thread ends, an object comes or goes, or at a fork.
 */
#include "probe/recorder/hooks.h"

#include <errno.h>
#include <unistd.h>

#include "probe/object.h"
#include "probe/recorder/api.h"
#include "probe/recorder/clock.h"
#include "probe/recorder/drain.h"
#include "probe/recorder/file.h"
#include "probe/recorder/recorder.h"
#include "probe/recorder/sites.h"
#include "probe/site.h"

#define for_each_recorder(process, recorder) \
	for (struct recorder *recorder = (process)->recorders; recorder; recorder = recorder->next)

/* See skip_what_tbufs_hold() for the fence. */
static bool recording_now(const struct process *process)
{
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	return process && load_acquire(process->recorders);
}

/* With no recorder, this makes no system call. */
static bool lock_if_recording(struct process *process, struct recorders_guard *lock)
{
	return recording_now(process) && recorders_lock(process, lock);
}

void record_tbuf_full(const struct thread_buffer *tbuf, uint64_t ticks)
{
	struct recorders_guard lock;

	if (!lock_if_recording(tbuf->process, &lock))
		return;
	for_each_recorder(tbuf->process, recorder) {
		drain_tbuf(recorder, tbuf);
		if (!recorder->tap)
			recorder_note_flush(recorder, tbuf, ticks);
	}
	recorders_unlock(&lock);
}

void record_bypass(const struct thread_buffer *tbuf, const struct tbuf_event *event)
{
	struct process *process = this_process();
	struct recorders_guard lock;

	if (!lock_if_recording(process, &lock))
		return;
	/* Another object may have a thread buffer for this thread. */
	tbuf = tbuf ? tbuf : own_tbuf(process);
	for_each_recorder(process, recorder)
		drain_with_event(recorder, tbuf, event);
	recorders_unlock(&lock);
}

static void flush_if_due(struct process *process, uint64_t now_ns, uint64_t ticks)
{
	uint64_t due_ns = load_relaxed(process->flush_due_ns);
	struct recorder *recorder;
	struct recorders_guard lock;

	/* One thread takes it on, so that the others do not queue for the lock. */
	if (!due_ns || now_ns < due_ns ||
	    !__atomic_compare_exchange_n(&process->flush_due_ns, &due_ns, UINT64_MAX, false,
					 __ATOMIC_RELAXED, __ATOMIC_RELAXED) ||
	    !recorders_lock(process, &lock))
		return;
	recorder = recorder_find(process, NULL);
	if (recorder)
		recorder_flush(recorder, ticks);
	recorders_unlock(&lock);
}

bool record_anchor(struct thread_buffer *tbuf, uint64_t ticks)
{
	uint64_t cursor = tbuf->head.cursor;
	struct tbuf_event *event =
		(void *)(uintptr_t)(tbuf->head.data + (cursor & TBUF_OFFSET_MASK));
	struct anchor anchor;

	tbuf->anchor_ticks = ticks;
	store_relaxed(tbuf->anchor_window_ticks, UINT64_MAX);
	if (!recording_now(tbuf->process))
		return false;
	store_relaxed(tbuf->anchor_window_ticks, load_relaxed(tbuf->process->anchor_window_ticks));
	anchor = anchor_now(tbuf->process);
	*event = (struct tbuf_event){ anchor.ticks, TBUF_ANCHOR_WORD };
	*(uint64_t *)(event + 1) = anchor.ns;
	store_release(tbuf->head.cursor, cursor + TBUF_COUNT_ONE + TBUF_ANCHOR_BYTES);
	flush_if_due(tbuf->process, anchor.ns, ticks);
	return true;
}

static void record_lifecycle(struct process *process, const struct thread_buffer *tbuf,
			     enum tracer_lifecycle_kind kind)
{
	struct recorders_guard lock;

	if (!lock_if_recording(process, &lock))
		return;
	tbuf = tbuf ? tbuf : own_tbuf(process);
	for_each_recorder(process, recorder)
		drain_with_lifecycle(recorder, tbuf, recorder->now.ns,
				     (struct tracer_lifecycle){ kind, TRACER_UNKNOWN });
	recorders_unlock(&lock);
}

void record_thread_exit(const struct thread_buffer *tbuf)
{
	record_lifecycle(tbuf->process, tbuf, TRACER_THREAD_EXIT);
}

void record_fork_in_parent(void)
{
	struct process *process = this_process();

	/* Each object has its own handler, and one is enough. */
	if (process && load_relaxed(process->first_object) == &this_object)
		record_lifecycle(process, NULL, TRACER_FORK_PARENT);
}

void record_lock_init(struct process *process)
{
	pthread_mutexattr_t attr;

	pthread_mutexattr_init(&attr);
	pthread_mutexattr_settype(&attr, PTHREAD_MUTEX_ERRORCHECK);
	pthread_mutex_init(&process->lock, &attr);
	pthread_mutexattr_destroy(&attr);
}

/*
 * The lock is not held across fork(), because other handlers may have probes. So if a thread of the
 * parent had it, the recorders may be half changed, and their memory is left alone.
 */
static void forget_recorders(struct process *process)
{
	struct recorder *recorder = process->recorders, *next;

	if (pthread_mutex_trylock(&process->lock))
		recorder = NULL;
	for (; recorder; recorder = next) {
		next = recorder->next;
		recorder_free(recorder);
	}
	record_lock_init(process);
	process->recorders = NULL;
	process->flush_due_ns = 0;
	recorders_arm(process);
}

void record_fork_in_child(struct process *process)
{
	struct tracer_lifecycle forked = { TRACER_FORK_CHILD, (uint64_t)process->recording_pid };
	bool had_file = process->flush_due_ns && process->file && process->recorders;
	struct record_file *file = process->file;
	struct recorders_guard lock;
	int err;

	forget_recorders(process);
	if (!process->recording_pid)
		return;
	process->recording_pid = getpid();
	if (!had_file || !recorders_lock(process, &lock))
		return;
	/* The file is made at the first write, so a child that only execs leaves none. */
	file_close(file);
	file->inherited = true;
	if (file_can_have_siblings(file)) {
		err = file->err = recorder_start(process, NULL);
		if (err)
			warn_recording_off(file->pattern + file->directory_bytes, err);
		else
			drain_with_lifecycle(process->recorders, own_tbuf(process), 0, forked);
	}
	recorders_unlock(&lock);
}

/* A program that never records may be in a sandbox, so for it these make no system call. */
static bool lock_objects(struct process *process, struct recorders_guard *lock)
{
	lock->process = NULL;
	if (!load_relaxed(process->recording_pid)) {
		if (pthread_mutex_lock(&process->lock))
			return false;
		if (!process->recording_pid)
			return true;
		pthread_mutex_unlock(&process->lock);
	}
	return recorders_lock(process, lock);
}

static void unlock_objects(struct process *process, struct recorders_guard *lock)
{
	if (lock->process)
		recorders_unlock(lock);
	else
		pthread_mutex_unlock(&process->lock);
}

void record_object_loaded(struct process *process)
{
	struct recorders_guard lock;
	bool first;

	if (!lock_objects(process, &lock))
		return;
	first = !process->first_object;
	this_object.sites = sites_of_this_object(&this_object.nr_sites);
	this_object.next = process->first_object;
	store_release(process->first_object, &this_object);
	store_release(this_object.head.tap_fn, (uintptr_t)record_tap);
	for_each_recorder(process, recorder)
		if (site_table_add_object(&recorder->sites, &this_object))
			recorder->err = -ENOMEM;
	recorders_arm(process);
	unlock_objects(process, &lock);
	if (first)
		record_from_environment(process);
}

/* It stays armed: at exit its probes may yet fire, until the last object ends the recording. */
void record_object_unloading(struct process *process)
{
	struct object **link = &process->first_object;
	struct recorders_guard lock;

	if (!lock_objects(process, &lock))
		return;
	while (*link && *link != &this_object)
		link = &(*link)->next;
	if (*link)
		store_relaxed(*link, this_object.next);
	while (!process->first_object && process->recorders)
		recorder_stop(process->recorders);
	unlock_objects(process, &lock);
}
