/* SPDX-License-Identifier: BSD-2-Clause */
/* From what threads read and write on sockets to the requests that they serve and send. */
#ifndef COLLECT_SOCKETS_TRAFFIC_H
#define COLLECT_SOCKETS_TRAFFIC_H

#include "collect/sockets/connection.h"
#include "collect/sockets/executor.h"
#include "collect/sockets/tls_session.h"

/* What the user should hear of. */
struct traffic_counts {
	uint64_t requests;
	uint64_t unknown_arrivals;
	uint64_t unsplit;
	uint64_t unseen; /* times that bytes went by with no record, and none was lost */
	uint64_t evicted;
	bool io_uring;
};

struct traffic {
	struct requests requests;
	struct connections connections;
	struct conversations *conversations;
	struct tls_sessions tls;
	struct map by_goroutine;
	struct traffic_counts counts;
	struct intern_set unfollowed; /* the kinds of connection that the user has been told of */
};

/* These return 0 or -ENOMEM. */
int traffic_init(struct traffic *traffic, struct transcoder *coder, bool keep_traceparent);
/* Any record of the thread's, in order, before its own collector has it. */
int traffic_take(struct traffic *traffic, struct thread_stream *thread,
		 const struct ring_header *record);
/* Ends the requests that may be over, of the connections that nobody has used since @since_ns. */
int traffic_settle(struct traffic *traffic, uint64_t since_ns, uint64_t now_ns);
/* The same for those of a thread that is ending. */
int traffic_settle_thread(struct traffic *traffic, const struct ring_header *exit);
void traffic_release(struct traffic *traffic);

#endif /* COLLECT_SOCKETS_TRAFFIC_H */
