/* SPDX-License-Identifier: BSD-2-Clause */
/* The life of a thread's buffer. emit.h writes the events. */
#ifndef PROBE_THREAD_BUFFER_H
#define PROBE_THREAD_BUFFER_H

#include "probe/producer.h"

#define TBUF_FIRST_BYTES (8 * KIB)
#define TBUF_FULL_BYTES (64 * KIB)

/* Never NULL: a thread without a thread buffer has one that is always busy. */
extern THREAD_LOCAL struct thread_buffer *this_tbuf;

static inline struct thread_buffer *tbuf_first(const struct process *process)
{
	return (struct thread_buffer *)(uintptr_t)load_acquire(process->head.tbufs);
}

static inline struct thread_buffer *tbuf_next(const struct thread_buffer *tbuf)
{
	return (struct thread_buffer *)(uintptr_t)tbuf->head.next;
}

/* The calling thread's id, without a system call. */
pid_t thread_id(void);
/* Zeroed memory, or NULL. These keep errno. */
void *map_anonymous(void *address, size_t bytes, int flags);
void *map_populated(void *address, size_t bytes);
/* The calling thread's buffer, which is set up on first use, or NULL if it cannot have one. */
struct thread_buffer *tbuf_get(void);
/* Hands a busy thread buffer's events over and empties it, to make room for an event at @ticks. */
void tbuf_flush(struct thread_buffer *tbuf, uint64_t ticks);
/* Hands over one event that cannot go into a buffer, after those that are in @tbuf, if any. */
void tbuf_bypass(struct thread_buffer *tbuf, const struct tbuf_event *event);
/* The destructor of a key, in a thread that has a thread buffer. */
void tbuf_thread_exit(void *tbuf);
void tbufs_after_fork(struct process *process, pid_t old_tid);
int tbufs_reserve(struct process *process, unsigned int threads);

#endif /* PROBE_THREAD_BUFFER_H */
