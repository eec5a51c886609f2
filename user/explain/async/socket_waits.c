// SPDX-License-Identifier: BSD-2-Clause
/* Goes by the thread's open calls, and by the kernel's stack of a long block. */
#include "explain/async/socket_waits.h"

#include <string.h>

static bool is_in(const struct tracer_sched *sched, const char *function)
{
	return sched->kernel_stack && strstr(sched->kernel_stack, function);
}

/* Where TCP and Unix sockets wait for room in the send buffer. */
static bool waits_to_send(const struct tracer_sched *sched)
{
	return is_in(sched, "sk_stream_wait_memory") || is_in(sched, "sock_alloc_send_pskb");
}

struct socket_wait socket_wait_of(const struct executor *executor, const struct tracer_sched *sched,
				  uint64_t since_ns)
{
	const struct tracked_span *run = executor->run, *call;
	struct socket_wait wait = { TIME_IO, 0 };

	if (is_in(sched, "io_schedule"))
		return wait;
	if (run)
		since_ns = min_u64(since_ns, run->now.from_ns);
	for (call = LIST_FIRST(&executor->calls); call && call->start_ns >= since_ns;
	     call = LIST_NEXT(call, link)) {
		if (call->now.state != TIME_UPSTREAM)
			continue;
		/* It may have waited for any of them. */
		if (wait.span)
			return (struct socket_wait){ TIME_UPSTREAM, 0 };
		wait = (struct socket_wait){ TIME_UPSTREAM, call->serial };
	}
	if (!wait.span && run && run->role == ASYNC_REQUEST && waits_to_send(sched))
		return (struct socket_wait){ TIME_SLOW_READER, run->serial };
	return wait;
}
