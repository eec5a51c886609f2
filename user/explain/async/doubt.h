/* SPDX-License-Identifier: BSD-2-Clause */
/* Takes the blame off requests that may only have been the last that their thread read. */
#ifndef EXPLAIN_ASYNC_DOUBT_H
#define EXPLAIN_ASYNC_DOUBT_H

#include "explain/analysis.h"

/* Once the subject's time has been charged. */
void doubt_requests_ahead(const struct store *store, struct subject *subject);

#endif /* EXPLAIN_ASYNC_DOUBT_H */
