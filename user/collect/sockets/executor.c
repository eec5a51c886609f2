// SPDX-License-Identifier: BSD-2-Clause
/* Following threads from one request to the next. */
#include "collect/sockets/executor.h"

#include <sys/syscall.h>

#include "collect/sockets/connection.h"

struct request *executor_request(const struct executor *executor)
{
	struct request *request = request_at(executor->running);

	return request && request->running && request->runner == executor->tid ? request : NULL;
}

static bool is_loop_sp(const struct executor *executor, uint32_t sp)
{
	for (uint64_t i = 0; i < min_u64(executor->nr_loop_sps, NR_LOOP_SPS); i++)
		if (executor->loop_sps[i] == sp)
			return true;
	return false;
}

void executor_note_read(struct executor *executor, struct request *request)
{
	if (executor->has_polled && !is_loop_sp(executor, executor->poll_sp))
		executor->loop_sps[executor->nr_loop_sps++ % NR_LOOP_SPS] = executor->poll_sp;
	executor->recent[executor->nr_read++ % NR_RECENT_REQUESTS] = request_ref(request);
}

static bool is_uncalled(const struct request *request)
{
	return request && !request->has_connected && !request->has_called &&
	       !request->exchange->reply_bytes;
}

struct request *executor_oldest_like(struct executor *executor, const struct request *call,
				     uint64_t since_ns)
{
	uint64_t *first = &executor->first_uncalled;

	*first = max_u64(*first, sub_or_zero(executor->nr_read, NR_RECENT_REQUESTS));
	for (uint64_t i = *first; i < executor->nr_read; i++) {
		struct request *request = request_at(executor->recent[i % NR_RECENT_REQUESTS]);

		if (!is_uncalled(request))
			*first += i == *first;
		else if (have_same_op(request, call) &&
			 (request->running || request->put_aside_ns >= since_ns))
			return request;
	}
	return NULL;
}

static uint32_t awaited_of_peer(const struct request *request)
{
	if (request->stalled)
		return ASYNC_FOR_PEER_TO_READ;
	return request->exchange->request_whole ? 0 : ASYNC_FOR_PEER_TO_SEND;
}

/*
 * If no poll came between putting a request aside and answering it, it waited for nothing but its
 * thread. A socket that was full had no room when the last poll began, and that is all one knows.
 */
struct resumption executor_resumption(const struct turn *turn, const struct request *request)
{
	const struct executor *executor = turn->executor;
	uint64_t since_ns = max_u64(executor->polled_ns, request->put_aside_ns);

	if (request->running || request->runner != executor->tid || request->nr_awaited ||
	    executor->runs_go || (since_ns > request->put_aside_ns && !request->stalled))
		return (struct resumption){ 0 };
	return (struct resumption){ ASYNC_READY, sub_or_zero(turn->requests->now_ns, since_ns) };
}

/* Another run of the thread's suspends it too, but gives no reason. */
static void put_aside(const struct turn *turn, bool for_another)
{
	struct request *request = executor_request(turn->executor);
	uint32_t reason;

	if (!request)
		return;
	reason = awaited_of_peer(request);
	if (reason || !for_another)
		request_put(turn->requests, request, ASYNC_SUSPEND | reason, 0);
	request->running = false;
	request->put_aside_ns = turn->requests->now_ns;
}

void turn_away(const struct turn *turn)
{
	put_aside(turn, false);
}

void turn_take(const struct turn *turn, struct request *request)
{
	put_aside(turn, true);
	turn->executor->running = request_ref(request);
	request->running = true;
	request->runner = turn->executor->tid;
}

void turn_to(const struct turn *turn, struct request *request, struct resumption resumption)
{
	if (request == executor_request(turn->executor))
		return;
	/* While another thread has it, it is not waiting for this one. */
	if (request->running)
		resumption = (struct resumption){ 0 };
	turn_take(turn, request);
	request_put(turn->requests, request, resumption.steps | ASYNC_RUN, resumption.age_ns);
}

static uint64_t goroutine_key(const struct executor *executor, uint64_t goroutine)
{
	return goroutine ^ (uint64_t)executor->pid << 42;
}

void unbind_goroutine(struct map *by_goroutine, struct request *request)
{
	if (request->goroutine_key && map_get(by_goroutine, request->goroutine_key) == request)
		map_remove(by_goroutine, request->goroutine_key);
	request->goroutine_key = 0;
}

void turn_bind_goroutine(const struct turn *turn, struct request *request, uint64_t goroutine)
{
	if (!goroutine || request->goroutine_key == goroutine_key(turn->executor, goroutine))
		return;
	unbind_goroutine(turn->by_goroutine, request);
	request->goroutine_key = goroutine_key(turn->executor, goroutine);
	if (map_put(turn->by_goroutine, request->goroutine_key, request))
		turn->requests->err = -ENOMEM;
}

bool turn_to_goroutine(const struct turn *turn, uint64_t goroutine)
{
	struct request *request =
		goroutine ? map_get(turn->by_goroutine, goroutine_key(turn->executor, goroutine))
			  : NULL;

	if (!request || request->connection->pid != turn->executor->pid)
		return false;
	turn->executor->runs_go = true;
	turn_to(turn, request, (struct resumption){ 0 });
	return true;
}

void turn_see_sample(const struct turn *turn, uint64_t goroutine)
{
	if (!turn_to_goroutine(turn, goroutine) && turn->executor->runs_go)
		turn_away(turn);
}

enum block_kind {
	BLOCK_FOR_WORK,
	BLOCK_ON_DESCRIPTOR, /* on one, which may be the request's own socket */
	BLOCK_OTHER,
};

static enum block_kind kind_of_block(const struct executor *executor,
				     const struct ring_switch_out *record)
{
	switch (record->syscall) {
#ifdef __x86_64__
	case SYS_epoll_wait:
#endif
	case SYS_epoll_pwait:
	case SYS_epoll_pwait2:
	case SYS_io_uring_enter:
	case SYS_accept:
	case SYS_accept4:
		return BLOCK_FOR_WORK;
#ifdef __x86_64__
	case SYS_select:
#endif
	case SYS_pselect6:
		return record->first_arg ? BLOCK_FOR_WORK : BLOCK_OTHER;
#ifdef __x86_64__
	case SYS_poll:
#endif
	case SYS_ppoll:
		return record->second_arg > 1 ? BLOCK_FOR_WORK : BLOCK_ON_DESCRIPTOR;
	case SYS_read:
	case SYS_readv:
	case SYS_recvfrom:
	case SYS_recvmsg:
		return record->in_iowait ? BLOCK_OTHER : BLOCK_ON_DESCRIPTOR;
	/* A goroutine waits without its thread, which then parks. */
	case SYS_futex:
	case SYS_nanosleep:
		return executor->runs_go ? BLOCK_FOR_WORK : BLOCK_OTHER;
	default:
		return BLOCK_OTHER;
	}
}

/* At its first request a thread has yet to show where its loop polls, but PostgreSQL has none. */
static bool is_in_handler(const struct executor *executor, const struct request *request,
			  uint32_t sp)
{
	return request && !request->nr_awaited && !executor->runs_go && !is_loop_sp(executor, sp) &&
	       (executor->nr_read > 1 || !strcmp(request->exchange->protocol ?: "", "postgresql"));
}

void turn_see_block(const struct turn *turn, const struct ring_switch_out *record)
{
	struct executor *executor = turn->executor;
	const struct request *request = executor_request(executor);
	enum block_kind kind = kind_of_block(executor, record);
	bool needs_peer = request && !request->nr_awaited &&
			  (awaited_of_peer(request) || request->exchange->may_be_over);

	if (kind == BLOCK_FOR_WORK) {
		executor->has_polled = true;
		executor->poll_sp = record->user_sp;
	}
	executor->polling = kind != BLOCK_OTHER &&
			    (needs_peer || (kind == BLOCK_FOR_WORK &&
					    !is_in_handler(executor, request, record->user_sp)));
	if (executor->polling)
		turn_away(turn);
}

void turn_see_resumption(const struct turn *turn, const struct ring_switch_in *record)
{
	if (turn->executor->polling)
		turn->executor->polled_ns = record->woken_ns ?: record->header.ns;
	turn->executor->polling = false;
}
