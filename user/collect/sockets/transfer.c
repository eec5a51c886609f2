// SPDX-License-Identifier: BSD-2-Clause
/* Feeding a connection's conversation, and turning its exchanges into steps of spans. */
#include "collect/sockets/transfer.h"

#include "protocols/conversation.h"

static bool is_read(const struct transfer *transfer)
{
	return transfer->record->header.kind == RING_SOCKET_READ;
}

/* What was read has waited in the socket since it arrived. */
static struct resumption since_arrival(const struct transfer *transfer)
{
	const struct ring_transfer *record = transfer->record;
	uint64_t arrived_ns = record->arrived_ns ?: record->header.ns;

	return (struct resumption){ ASYNC_READY, sub_or_zero(record->header.ns, arrived_ns) };
}

static void begin_request(struct transfer *transfer, struct request *request)
{
	struct traffic_counts *counts = &transfer->traffic->counts;
	struct resumption arrival = since_arrival(transfer);

	counts->requests++;
	executor_note_read(transfer->turn.executor, request);
	counts->unknown_arrivals += !transfer->record->arrived_ns;
	/* Nothing shows when a thread goes on to the next of a pipeline, until it writes. */
	if (!transfer->took_new) {
		transfer->took_new = true;
		turn_take(&transfer->turn, request);
		turn_bind_goroutine(&transfer->turn, request, transfer->record->goroutine);
		arrival.steps |= ASYNC_RUN;
	}
	request_put_begin(transfer->turn.requests, request, ASYNC_BEGIN | arrival.steps,
			  arrival.age_ns, transfer->nr_new);
}

static bool precedes(uint32_t id, uint32_t other_id)
{
	return (int32_t)(id - other_id) < 0;
}

/* A proxy may read many requests before it sends any on. Then only the op tells whose a call is. */
static struct request *find_forwarded(const struct transfer *transfer, const struct request *call)
{
	const struct connection *connection = transfer->connection;
	const struct request *opener = request_at(connection->opener);
	struct executor *executor = transfer->turn.executor;
	struct request *oldest;

	if (executor->runs_go)
		return NULL;
	/* Only a connect makes it poll in between. */
	if (!connection->opener.request)
		return executor_oldest_like(executor, call, executor->polled_ns);
	oldest = executor_oldest_like(executor, call, 0);
	if (!oldest || precedes(connection->last_id_at_connect, oldest->id) ||
	    (opener && !opener->has_called && have_same_op(opener, call) &&
	     precedes(opener->id, oldest->id)))
		return NULL;
	return oldest;
}

/* An event loop connects in one turn and sends in a later one, after working for others. */
static struct request *turn_to_caller(struct transfer *transfer, const struct request *call)
{
	struct request *opener = request_at(transfer->connection->opener);
	struct request *forwarded = find_forwarded(transfer, call);
	const struct turn *turn = &transfer->turn;

	if (forwarded)
		turn_to(turn, forwarded, executor_resumption(turn, forwarded));
	else if (opener)
		turn_to(turn, opener, (struct resumption){ 0 });
	else if (transfer->connection->opener.request)
		return NULL;
	return executor_request(turn->executor);
}

static void begin_call(struct transfer *transfer, struct request *call)
{
	struct request *parent = turn_to_caller(transfer, call);

	transfer->connection->opener = request_ref(NULL);
	if (parent && parent->exchange->may_be_over)
		parent = NULL;
	if (parent) {
		parent->nr_awaited++;
		parent->has_called = true;
	}
	call->parent = request_ref(parent);
	call->awaited = true;
	request_put_begin(transfer->turn.requests, call,
			  ASYNC_BEGIN | ASYNC_FOR_PEER_TO_SEND | (parent ? ASYNC_AS_CHILD : 0), 0,
			  transfer->nr_new);
}

static void begin_new(struct transfer *transfer)
{
	for (struct request *request = transfer->first_new; request; request = request->next)
		(request->is_call ? begin_call : begin_request)(transfer, request);
	transfer->first_new = NULL;
	transfer->nr_new = 0;
}

static void on_begin(void *ctx, struct exchange *exchange)
{
	struct transfer *transfer = ctx;
	struct request *request =
		request_start(&transfer->traffic->requests, transfer->connection, exchange);

	if (!request)
		return;
	*(transfer->first_new ? &transfer->last_new->next : &transfer->first_new) = request;
	transfer->last_new = request;
	transfer->nr_new++;
}

static void stop_awaiting(struct request *call)
{
	struct request *parent = request_at(call->parent);

	if (parent && call->awaited)
		parent->nr_awaited--;
	call->awaited = false;
}

/* Whoever reads the reply to a call works for the request that made it. */
static void resume_parent(struct transfer *transfer, struct request *call)
{
	struct request *parent = request_at(call->parent);

	stop_awaiting(call);
	if (parent)
		turn_to(&transfer->turn, parent, since_arrival(transfer));
	else
		turn_away(&transfer->turn);
}

static void on_reply(void *ctx, struct exchange *exchange)
{
	struct transfer *transfer = ctx;
	struct requests *requests = transfer->turn.requests;
	struct request *request = request_of(exchange);
	uint32_t may_end = exchange->may_be_over ? ASYNC_MAY_END : 0;

	if (!request)
		return;
	if (request->is_call) {
		request_put(requests, request, ASYNC_READY, since_arrival(transfer).age_ns);
		request_put(requests, request, ASYNC_SUSPEND | ASYNC_FOR_PEER_TO_SEND | may_end, 0);
		resume_parent(transfer, request);
		return;
	}
	turn_to(&transfer->turn, request, executor_resumption(&transfer->turn, request));
	if (may_end)
		request_put(requests, request, may_end, 0);
}

static struct resumption last_steps(const struct transfer *transfer, const struct request *request,
				    enum exchange_end how)
{
	struct resumption last = { 0 };

	if (how == EXCHANGE_ABANDONED || how == EXCHANGE_WITHDRAWN)
		last.steps = how == EXCHANGE_ABANDONED ? ASYNC_ABANDON : ASYNC_WITHDRAW;
	else if (how == EXCHANGE_ENDED_EARLIER || !transfer->record)
		last.steps = ASYNC_END_EARLIER;
	if (last.steps)
		return last;
	if (request->is_call == is_read(transfer))
		last = request->is_call ? since_arrival(transfer)
					: executor_resumption(&transfer->turn, request);
	last.steps |= ASYNC_END;
	return last;
}

static void on_end(void *ctx, struct exchange *exchange, enum exchange_end how)
{
	struct transfer *transfer = ctx;
	struct traffic *traffic = transfer->traffic;
	struct request *request = request_of(exchange);
	struct resumption last;

	if (!request)
		return;
	begin_new(transfer);
	last = last_steps(transfer, request, how);
	request_put_end(&traffic->requests, request, last.steps, last.age_ns);
	if (request->is_call && last.steps & ASYNC_READY)
		resume_parent(transfer, request);
	/* The thread is free for the next that was read with it. */
	transfer->took_new &= !request->running;
	traffic->counts.unsplit += exchange->unsplit;
	stop_awaiting(request);
	unbind_goroutine(&traffic->by_goroutine, request);
	request_free(&traffic->requests, request);
}

static void on_unfollowed(void *ctx, const char *what)
{
	const struct transfer *transfer = ctx;
	const struct connection *connection = transfer->connection;
	struct intern_set *said = &transfer->traffic->unfollowed;
	size_t nr_said = said->size;

	if (intern_add(said, what, strlen(what)) && said->size > nr_said)
		notify_warning(
			transfer->traffic->requests.coder->env->notifier,
			"%s cannot be followed: no requests are counted on the connection %s %s, or on others like it",
			what, connection->socket.role == SOCKET_ACCEPTED ? "from" : "to",
			connection->peer_bytes ? connection->peer : "a Unix socket");
}

const struct conversation_ops transfer_ops = {
	.on_begin = on_begin,
	.on_reply = on_reply,
	.on_end = on_end,
	.on_unfollowed = on_unfollowed,
};

static int feed(struct transfer *transfer, enum sender sender)
{
	const struct ring_transfer *record = transfer->record;
	const uint8_t *data = (const uint8_t *)(record + 1);
	const struct piece pieces[] = {
		{ data, record->head_bytes },
		{ NULL, record->size - record->head_bytes - record->tail_bytes },
		{ data + record->head_bytes, record->tail_bytes },
	};
	int err = conversation_feed(transfer->connection->conversation, sender, pieces,
				    ARRAY_SIZE(pieces), transfer);

	begin_new(transfer);
	return err;
}

static int take_request_bytes(struct transfer *transfer)
{
	struct executor *executor = transfer->turn.executor;
	int err = feed(transfer, FROM_CLIENT);
	struct request *newest =
		request_of(conversation_newest(transfer->connection->conversation));

	/* Whatever told the thread of these bytes came after them. */
	executor->polled_ns = max_u64(executor->polled_ns, transfer->record->arrived_ns);
	if (!newest) {
		turn_away(&transfer->turn);
	} else if (!transfer->took_new) {
		turn_to(&transfer->turn, newest, since_arrival(transfer));
		turn_bind_goroutine(&transfer->turn, newest, transfer->record->goroutine);
		request_put_late_names(transfer->turn.requests, newest);
	}
	return err;
}

static int take_reply_bytes(struct transfer *transfer)
{
	const struct request *running = executor_request(transfer->turn.executor);
	struct request *oldest;
	int err;

	transfer->turn.executor->has_polled = false;
	if (running && running->connection != transfer->connection)
		turn_away(&transfer->turn);
	err = feed(transfer, FROM_SERVER);
	oldest = request_of(conversation_oldest(transfer->connection->conversation));
	if (oldest) {
		turn_to(&transfer->turn, oldest, executor_resumption(&transfer->turn, oldest));
		turn_bind_goroutine(&transfer->turn, oldest, transfer->record->goroutine);
		oldest->stalled = transfer->record->flags & TRANSFER_STALLED;
	}
	return err;
}

static int take_call_bytes(struct transfer *transfer)
{
	struct request *newest;
	int err;

	turn_to_goroutine(&transfer->turn, transfer->record->goroutine);
	err = feed(transfer, is_read(transfer) ? FROM_SERVER : FROM_CLIENT);
	newest = request_of(conversation_newest(transfer->connection->conversation));
	if (newest)
		request_put_late_names(transfer->turn.requests, newest);
	return err;
}

int transfer_take(struct transfer *transfer)
{
	if (transfer->connection->socket.role == SOCKET_CONNECTED)
		return take_call_bytes(transfer);
	return is_read(transfer) ? take_request_bytes(transfer) : take_reply_bytes(transfer);
}
