/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What the rest of the producer tells the recorders. Unless the process records itself, these
 * make no system call.
 */
#ifndef PROBE_RECORDER_HOOKS_H
#define PROBE_RECORDER_HOOKS_H

#include "probe/producer.h"

void record_lock_init(struct process *process);
void record_object_loaded(struct process *process);
void record_object_unloading(struct process *process);
/*
 * Renews the buffer's window. Returns true if it wrote an anchor, for which the buffer must have
 * room.
 */
bool record_anchor(struct thread_buffer *tbuf, uint64_t ticks);
void record_tbuf_full(const struct thread_buffer *tbuf, uint64_t ticks);
void record_bypass(const struct thread_buffer *tbuf, const struct tbuf_event *event);
void record_thread_exit(const struct thread_buffer *tbuf);
void record_fork_in_parent(void);
void record_fork_in_child(struct process *process);

#endif /* PROBE_RECORDER_HOOKS_H */
