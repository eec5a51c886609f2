/* SPDX-License-Identifier: BSD-2-Clause */
/* Takes the blame off requests that may only have been running at the wrong time. */
#ifndef EXPLAIN_ASYNC_DOUBT_H
#define EXPLAIN_ASYNC_DOUBT_H

#include "explain/analysis.h"

/* Once the subject's time has been charged. */
void doubt_requests_ahead(const struct store *store, struct subject *subject);
/* Whether the request ahead is like any other, and a stall may as well have struck another. */
bool is_by_chance(const struct subject *subject, const struct tail_cause *cause);

#endif /* EXPLAIN_ASYNC_DOUBT_H */
