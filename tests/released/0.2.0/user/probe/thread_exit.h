/* SPDX-License-Identifier: BSD-2-Clause */
/* Calling tbuf_thread_exit() as a thread exits, in code that may be unloaded. */
#ifndef PROBE_THREAD_EXIT_H
#define PROBE_THREAD_EXIT_H

#include "probe/producer.h"

/* Returns false if threads' ends cannot be heard of. */
bool thread_exit_init(void);
/* Has the calling thread call tbuf_thread_exit() as it ends. It keeps errno. */
void thread_exit_watch(struct thread_buffer *tbuf);
/* Forgets the threads that are ending, which a child of fork() does not have. */
void thread_exit_reset(void);
/* Once it returns, no thread is in tbuf_thread_exit(), nor on its way there or back. */
void thread_exit_fini(const struct process *process);

#endif /* PROBE_THREAD_EXIT_H */
