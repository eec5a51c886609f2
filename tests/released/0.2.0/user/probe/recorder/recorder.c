// SPDX-License-Identifier: BSD-2-Clause
/* The process's list of recorders: its lock, and a recorder's start, flush and end. */
#include "probe/recorder/recorder.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "probe/object.h"
#include "probe/recorder/chunk.h"
#include "probe/recorder/clock.h"
#include "probe/recorder/drain.h"
#include "probe/recorder/file.h"
#include "probe/recorder/sites.h"
#include "probe/thread_buffer.h"

/* While there are events at all, every thread's reach the file this often. */
#define FLUSH_INTERVAL_NS NS_PER_S

bool recorders_lock(struct process *process, struct recorders_guard *lock)
{
	pid_t pid = load_relaxed(process->recording_pid);
	sigset_t all;

	if (pid && pid != getpid())
		return false;
	lock->process = process;
	lock->saved_errno = errno;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &lock->signals);
	if (pthread_mutex_lock(&process->lock)) {
		pthread_sigmask(SIG_SETMASK, &lock->signals, NULL);
		return false;
	}
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &lock->cancel_state);
	if (process->recorders) {
		struct anchor now = anchor_now(process);

		for (struct recorder *recorder = process->recorders; recorder;
		     recorder = recorder->next) {
			recorder->now = now;
			/* With no window the rate stays 0, so an event takes its anchor's time. */
			if (process->anchor_window_ticks)
				tick_rate_update(&recorder->rate, now);
		}
	}
	return true;
}

void recorders_arm(struct process *process)
{
	for (struct object *object = process->first_object; object; object = object->next)
		store_relaxed(object->head.recording, process->recorders != NULL);
}

void recorder_free(struct recorder *recorder)
{
	site_table_release(&recorder->sites);
	region_release(&recorder->readers);
	munmap(recorder, sizeof(*recorder));
}

/* Returns the error that ended it, or 0. */
static int recorder_remove(struct recorder *recorder)
{
	struct process *process = recorder->process;
	struct recorder **link = &process->recorders;
	struct record_file *file = process->file;
	int err = recorder->err;

	while (*link != recorder)
		link = &(*link)->next;
	store_relaxed(*link, recorder->next);
	recorders_arm(process);
	if (recorder->tap) {
		recorder->tap->err = err;
		store_release(recorder->tap->ended, true);
	} else {
		int close_err = file_close(file);

		store_relaxed(process->flush_due_ns, 0);
		file->err = err = err ? err : close_err;
		if (err)
			warn_recording_off(file->path + file->directory_bytes, err);
	}
	recorder_free(recorder);
	return err;
}

void recorders_unlock(struct recorders_guard *lock)
{
	struct recorder *next;

	for (struct recorder *recorder = lock->process->recorders; recorder; recorder = next) {
		next = recorder->next;
		if (recorder->err)
			recorder_remove(recorder);
	}
	pthread_mutex_unlock(&lock->process->lock);
	pthread_setcancelstate(lock->cancel_state, NULL);
	errno = lock->saved_errno;
	pthread_sigmask(SIG_SETMASK, &lock->signals, NULL);
}

struct recorder *recorder_find(const struct process *process, const struct tap *tap)
{
	struct recorder *recorder = process->recorders;

	while (recorder && recorder->tap != tap)
		recorder = recorder->next;
	return recorder;
}

static void skip_what_tbufs_hold(struct recorder *recorder)
{
	/*
	 * Pairs with the fence in recording_now(). An owner that does not see this recorder has its
	 * cursor seen here, so nothing is read from the part that it rewinds, and its window
	 * closed.
	 */
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	for (struct thread_buffer *tbuf = tbuf_first(recorder->process); tbuf;
	     tbuf = tbuf_next(tbuf)) {
		struct tbuf_reader *reader = reader_of(recorder, tbuf);

		if (reader)
			reader->cursor = load_acquire(tbuf->head.cursor);
		store_relaxed(tbuf->anchor_window_ticks, 0);
	}
}

int recorder_start(struct process *process, struct tap *tap)
{
	struct recorder *recorder = mmap(NULL, sizeof(*recorder), PROT_READ | PROT_WRITE,
					 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (recorder == MAP_FAILED)
		return -ENOMEM;
	for (const struct object *object = process->first_object; object; object = object->next)
		if (site_table_add_object(&recorder->sites, object))
			recorder->err = -ENOMEM;
	/* With no object left, the process is exiting. */
	if (recorder->err || !process->first_object) {
		recorder_free(recorder);
		return process->first_object ? -ENOMEM : -ESHUTDOWN;
	}
	if (!process->recording_pid)
		store_relaxed(process->anchor_window_ticks, anchor_window());
	store_relaxed(process->recording_pid, getpid());
	recorder->process = process;
	recorder->tap = tap;
	recorder->start = recorder->now = recorder->rate.base = anchor_now(process);
	recorder->started_at_ns = clock_ns(CLOCK_REALTIME);
	if (!tap)
		store_relaxed(process->flush_due_ns, recorder->start.ns + FLUSH_INTERVAL_NS);
	recorder->next = process->recorders;
	store_release(process->recorders, recorder);
	skip_what_tbufs_hold(recorder);
	recorders_arm(process);

	add_trace_lifecycle(recorder, TRACER_TRACING_START, recorder->start.ns);
	if (process_paused(process))
		add_trace_lifecycle(recorder, TRACER_TRACING_PAUSE, recorder->start.ns);
	return 0;
}

const struct thread_buffer *own_tbuf(const struct process *process)
{
	uint32_t tid = (uint32_t)thread_id();
	const struct thread_buffer *tbuf = tbuf_first(process);

	while (tbuf && load_relaxed(tbuf->head.tid) != tid)
		tbuf = tbuf_next(tbuf);
	return tbuf;
}

void recorder_note_flush(struct recorder *recorder, const struct thread_buffer *tbuf,
			 uint64_t began_ticks)
{
	uint64_t began_ns = anchor_convert(recorder->now, &recorder->rate, began_ticks);
	struct tracer_lifecycle flush = { TRACER_FLUSH,
					  max_u64(monotonic_ns(), began_ns) - began_ns };

	drain_with_lifecycle(recorder, tbuf, began_ns, flush);
}

void recorder_flush(struct recorder *recorder, uint64_t began_ticks)
{
	drain_all_tbufs(recorder);
	chunk_send(recorder);
	if (recorder->tap)
		return;
	store_relaxed(recorder->process->flush_due_ns, recorder->now.ns + FLUSH_INTERVAL_NS);
	recorder_note_flush(recorder, own_tbuf(recorder->process), began_ticks);
}

int recorder_stop(struct recorder *recorder)
{
	recorder->stopping = true;
	recorder_flush(recorder, recorder->now.ticks);
	add_trace_lifecycle(recorder, TRACER_TRACING_STOP, monotonic_ns());
	chunk_send_end(recorder);
	return recorder_remove(recorder);
}
