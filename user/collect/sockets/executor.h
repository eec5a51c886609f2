/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Which request a thread works for. That is the one that it last read or wrote for, until it turns
 * to another connection or waits for its next piece of work. Go moves requests between threads
 * unseen, so there a CPU sample also tells, by its goroutine.
 *
 * A handler may poll too, as PostgreSQL does for a lock. So a poll is for the next piece of work
 * only at a depth of the stack at which one has led to a request.
 */
#ifndef COLLECT_SOCKETS_EXECUTOR_H
#define COLLECT_SOCKETS_EXECUTOR_H

#include "abi/ring/sched.h"
#include "collect/sockets/request.h"

#define NR_RECENT_REQUESTS 128
#define NR_LOOP_SPS 4

/* A thread that has used a socket. */
struct executor {
	pid_t pid;
	pid_t tid;
	struct request_ref running;
	uint64_t polled_ns; /* it is known to have asked for more work this late */
	uint64_t last_transfer_ns;
	uint32_t last_inode; /* of the socket that it read or wrote then */
	bool polling;
	bool runs_go;
	bool has_polled; /* since it last replied, at @poll_sp */
	uint32_t poll_sp;
	uint32_t loop_sps[NR_LOOP_SPS]; /* a ring of those that led to a request */
	uint64_t nr_loop_sps;
	/* A ring of those that it has read. The ones before @first_uncalled can make no first call.
	 */
	struct request_ref recent[NR_RECENT_REQUESTS];
	uint64_t first_uncalled, nr_read;
};

/* What the functions below act on: the thread of @requests->thread, at @requests->now_ns. */
struct turn {
	struct requests *requests;
	struct executor *executor;
	struct map *by_goroutine;
};

/* Steps to write for a request, and the age that goes with ASYNC_READY. */
struct resumption {
	uint32_t steps;
	uint64_t age_ns;
};

/* NULL if it works for none. */
struct request *executor_request(const struct executor *executor);
/* How long @request has been kept waiting by the thread that now writes its reply, if known. */
struct resumption executor_resumption(const struct turn *turn, const struct request *request);

void executor_note_read(struct executor *executor, struct request *request);
/* Of those that it has had since @since_ns, with the op of @call and no call yet; or NULL. */
struct request *executor_oldest_like(struct executor *executor, const struct request *call,
				     uint64_t since_ns);

/* The caller writes the step ASYNC_RUN. */
void turn_take(const struct turn *turn, struct request *request);
/* Takes @request, and writes @resumption, unless it has that request already. */
void turn_to(const struct turn *turn, struct request *request, struct resumption resumption);
void turn_away(const struct turn *turn);

/* @goroutine, which may be 0, now serves @request. */
void turn_bind_goroutine(const struct turn *turn, struct request *request, uint64_t goroutine);
void unbind_goroutine(struct map *by_goroutine, struct request *request);
/* Turns to the request of @goroutine. Returns false if it has none. */
bool turn_to_goroutine(const struct turn *turn, uint64_t goroutine);

void turn_see_block(const struct turn *turn, const struct ring_switch_out *record);
void turn_see_resumption(const struct turn *turn, const struct ring_switch_in *record);
void turn_see_sample(const struct turn *turn, uint64_t goroutine);

#endif /* COLLECT_SOCKETS_EXECUTOR_H */
