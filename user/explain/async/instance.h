/* SPDX-License-Identifier: BSD-2-Clause */
/* What an async instance gets from its segments alone, before and after its threads are read. */
#ifndef EXPLAIN_ASYNC_INSTANCE_H
#define EXPLAIN_ASYNC_INSTANCE_H

#include "explain/instance.h"

/* Asks for the spans that it may name, and charges the time in which it waited for no thread. */
void async_instance_prepare(struct store *store, struct instance *instance);
/* Puts its runs in its timeline, and those of the requests that it waited behind. */
void async_instance_draw(struct store *store, struct instance *instance);

#endif /* EXPLAIN_ASYNC_INSTANCE_H */
