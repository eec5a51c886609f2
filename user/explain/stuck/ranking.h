/* SPDX-License-Identifier: BSD-2-Clause */
/* Keeps the waiters that matter most, in order. */
#ifndef EXPLAIN_STUCK_RANKING_H
#define EXPLAIN_STUCK_RANKING_H

#include "explain/stuck/stuck.h"

/* Threads with no span that wait in one place become one waiter. */
void stuck_add(struct stuck *stuck, const struct waiter *waiter);
/* After the last. */
void stuck_name_suspects(struct stuck *stuck);
/* A request and the call that it waits for become one waiter. */
void stuck_join_calls(struct stuck *stuck);
void stuck_find_deadlocks(struct stuck *stuck);

#endif /* EXPLAIN_STUCK_RANKING_H */
