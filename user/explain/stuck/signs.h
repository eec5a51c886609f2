/* SPDX-License-Identifier: BSD-2-Clause */
/* Tells from its stacks whether a blocked thread is held up, or may just be waiting for work. */
#ifndef EXPLAIN_STUCK_SIGNS_H
#define EXPLAIN_STUCK_SIGNS_H

#include "explain/stuck/stuck.h"

enum stuck_sign sign_in_stack(const struct tail_stack *stack);
/* Whether it is taking a pthread_mutex_t, which has a note of its owner. */
bool stack_takes_mutex(const struct tail_stack *stack);
bool stack_polls(const char *user_stack);
/* By SIGSTOP, a debugger or a cgroup's freezer, whatever system call it was in. */
bool stack_is_stopped(const char *kernel_stack);

#endif /* EXPLAIN_STUCK_SIGNS_H */
