/* SPDX-License-Identifier: BSD-2-Clause */
/* A request that a target serves or sends, and its events in the stream. */
#ifndef COLLECT_SOCKETS_REQUEST_H
#define COLLECT_SOCKETS_REQUEST_H

#include "abi/async.h"
#include "capture/transcode.h"
#include "protocols/exchange.h"

/* It stays safe to follow after the request has ended. */
struct request_ref {
	struct request *request;
	uint32_t id;
};

struct request {
	uint32_t id; /* of its span; 0 once it has ended */
	bool is_call;
	bool named; /* its protocol and op are in the stream */
	struct exchange *exchange;
	const struct connection *connection;
	struct request *next; /* among those that are free, or whose begin is not yet written */

	/* Of a call, until its reply starts. */
	bool awaited;
	struct request_ref parent;

	/* executor.c */
	bool running;
	bool stalled; /* its last write filled the send buffer */
	pid_t runner; /* the thread that has it, or had it last */
	bool has_connected, has_called;
	uint32_t nr_awaited;
	uint64_t put_aside_ns;
	uint64_t goroutine_key; /* or 0 */
};

enum request_site {
	FIELDS_NONE,
	FIELDS_PEER,
	FIELDS_NAMES,
	FIELDS_NAMES_AND_PEER,
	FIELDS_RESULT,
	FIELDS_PIPELINE,
	FIELDS_TRACEPARENT,
	NR_REQUEST_SITES,
};

/* Zeroed but for @coder is empty. */
struct requests {
	struct transcoder *coder;
	struct request *free;
	uint32_t last_id;
	struct known_site *sites[2][NR_REQUEST_SITES]; /* by is_call */
	int err; /* the first: the functions below have no way to fail */

	/* Where and when events are written. With no thread, their process is gone. */
	struct thread_stream *thread;
	uint64_t now_ns;
};

/* Before the first request. Returns 0 or -ENOMEM. */
int requests_add_sites(struct requests *requests);
/* NULL when out of memory. */
struct request *request_start(struct requests *requests, const struct connection *connection,
			      struct exchange *exchange);
void request_free(struct requests *requests, struct request *request);
/* They have all been freed. */
void requests_release(struct requests *requests);

/* Each writes @steps, a set of enum async_step, with the fields that are due. */
void request_put(struct requests *requests, struct request *request, uint32_t steps,
		 uint64_t age_ns);
/* @pipeline is how many requests came in the same read. */
void request_put_begin(struct requests *requests, struct request *request, uint32_t steps,
		       uint64_t age_ns, uint32_t pipeline);
void request_put_end(struct requests *requests, struct request *request, uint32_t steps,
		     uint64_t age_ns);
/* For a request that took several reads to tell what it is. */
void request_put_late_names(struct requests *requests, struct request *request);

static inline struct request *request_of(const struct exchange *exchange)
{
	return exchange ? (struct request *)(uintptr_t)exchange->id : NULL;
}

static inline bool have_same_op(const struct request *a, const struct request *b)
{
	const struct bytes *left = &a->exchange->op, *right = &b->exchange->op;

	return bytes_left(left) && bytes_left(left) == bytes_left(right) &&
	       !memcmp(left->pos, right->pos, bytes_left(left));
}

static inline struct request_ref request_ref(struct request *request)
{
	return (struct request_ref){ request, request ? request->id : 0 };
}

static inline struct request *request_at(struct request_ref ref)
{
	return ref.request && ref.request->id == ref.id ? ref.request : NULL;
}

#endif /* COLLECT_SOCKETS_REQUEST_H */
