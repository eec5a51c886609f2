/* SPDX-License-Identifier: BSD-2-Clause */
/* Tells which peer a thread was waiting for, when it blocked without putting its request aside. */
#ifndef EXPLAIN_ASYNC_SOCKET_WAITS_H
#define EXPLAIN_ASYNC_SOCKET_WAITS_H

#include "explain/async/tracker.h"

struct socket_wait {
	enum time_category category;
	uint64_t span; /* the serial of the call or the request, or 0 if that is not known */
};

/* Of a wait for I/O that @sched ends. Calls from before @since_ns and the run do not count. */
struct socket_wait socket_wait_of(const struct executor *executor, const struct tracer_sched *sched,
				  uint64_t since_ns);

#endif /* EXPLAIN_ASYNC_SOCKET_WAITS_H */
