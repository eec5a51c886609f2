// SPDX-License-Identifier: BSD-2-Clause
/* The life of connections: their first use, gaps in their bytes, quiet, and the close. */
#include "collect/sockets/traffic.h"

#include <stdlib.h>

#include "abi/ring/samples.h"
#include "collect/sockets/transfer.h"
#include "protocols/conversation.h"
#include "symbols/registers.h"

#define MAX_CONVERSATION_BYTES (16 * MIB)
/* Where Go keeps the goroutine, by DWARF's numbers. */
#ifdef __x86_64__
#define GOROUTINE_REGISTER 14
#else
#define GOROUTINE_REGISTER 28
#endif

int traffic_init(struct traffic *traffic, struct transcoder *coder, bool keep_traceparent)
{
	const struct conversation_settings settings = { .ops = &transfer_ops,
							.keep_traceparent = keep_traceparent,
							.max_bytes = MAX_CONVERSATION_BYTES };

	traffic->requests.coder = coder;
	connections_init(&traffic->connections);
	traffic->conversations = conversations_new(&settings);
	traffic->tls.texts = plain_texts_new(&settings);
	return traffic->conversations && traffic->tls.texts ? 0 : -ENOMEM;
}

/* Spans belong to a process, so the events must go to one of its threads. */
static struct thread_stream *thread_for(const struct traffic *traffic,
					const struct connection *connection)
{
	const struct map *threads = &traffic->requests.coder->threads;
	struct thread_stream *const candidates[] = { traffic->requests.thread,
						     map_get(threads, (uint64_t)connection->tid),
						     map_get(threads, (uint64_t)connection->pid) };

	for (size_t i = 0; i < ARRAY_SIZE(candidates); i++)
		if (candidates[i] && (pid_t)candidates[i]->batch.header.pid == connection->pid)
			return candidates[i];
	return NULL;
}

/* For what ends requests outside a transfer. */
static void tell(struct traffic *traffic, struct connection *connection,
		 void (*news)(struct conversation *conversation, void *ctx))
{
	struct requests *requests = &traffic->requests;
	struct thread_stream *current = requests->thread;

	if (!connection->conversation)
		return;
	requests->thread = thread_for(traffic, connection);
	if (requests->thread)
		thread_mark_dirty(requests->coder, requests->thread);
	/* What was lost may have been about any connection. */
	if (connection->nr_losses != traffic->requests.coder->nr_losses)
		conversation_reset(
			connection->conversation,
			&(struct transfer){ .traffic = traffic, .connection = connection });
	connection->nr_losses = traffic->requests.coder->nr_losses;
	news(connection->conversation,
	     &(struct transfer){ .traffic = traffic, .connection = connection });
	requests->thread = current;
}

static void close_connection(struct traffic *traffic, struct connection *connection)
{
	if (!connection)
		return;
	tls_session_free(&traffic->tls, connection->tls);
	tell(traffic, connection, conversation_close);
	connection_free(&traffic->connections, connection);
}

static struct connection *get_connection(struct traffic *traffic, uint32_t inode)
{
	struct connections *connections = &traffic->connections;
	struct connection *connection = map_get(&connections->by_inode, inode);

	if (connection)
		return connection;
	if (connections->by_inode.size >= RING_MAX_SOCKETS) {
		connection = connections_least_used(connections);
		traffic->counts.evicted +=
			connection->conversation && conversation_oldest(connection->conversation);
		close_connection(traffic, connection);
	}
	return connection_new(connections, inode);
}

/* Returns 0 or -ENOMEM. */
static int find_place(struct traffic *traffic, struct connection *connection,
		      const struct ring_transfer *record)
{
	bool lost = connection->nr_losses != traffic->requests.coder->nr_losses, follows;

	if (!connection->conversation) {
		connection_describe(connection, &record->socket);
		connection->nr_losses = traffic->requests.coder->nr_losses;
		connection->pid = (pid_t)record->header.pid;
		connection->conversation =
			conversation_new(traffic->conversations, record->flags & TRANSFER_FIRST);
		lost = false;
	}
	follows = !record->size || connection_advance(connection, record);
	traffic->counts.unseen += !follows && !lost;
	if (lost || !follows || connection->pid != (pid_t)record->header.pid)
		tell(traffic, connection, conversation_reset);
	connection_mark_used(&traffic->connections, connection, &record->header);
	return connection->conversation ? 0 : -ENOMEM;
}

/* A client may shut down its half and still wait for the reply. */
static bool is_over(struct connection *connection, const struct ring_transfer *record)
{
	const struct exchange *oldest =
		connection->conversation ? conversation_oldest(connection->conversation) : NULL;

	return record->flags & TRANSFER_FAILED || connection->socket.role == SOCKET_CONNECTED ||
	       !oldest || oldest->may_be_over || !oldest->request_whole;
}

static int take_transfer(struct traffic *traffic, const struct turn *turn,
			 const struct ring_transfer *record)
{
	const struct map *by_inode = &traffic->connections.by_inode;
	struct transfer transfer = { .traffic = traffic, .record = record, .turn = *turn };

	if (record->head_bytes + record->tail_bytes > record->size)
		return 0;
	turn->executor->last_inode = record->socket.inode;
	turn->executor->last_transfer_ns = record->header.ns;
	turn->executor->runs_go |= record->goroutine != 0;
	traffic->counts.io_uring |= record->flags & TRANSFER_IO_URING;
	if (record->replaced)
		close_connection(traffic, map_get(by_inode, record->replaced));
	if (record->flags & (TRANSFER_HUNG_UP | TRANSFER_FAILED)) {
		transfer.connection = map_get(by_inode, record->socket.inode);
		if (transfer.connection && is_over(transfer.connection, record))
			close_connection(traffic, transfer.connection);
		return 0;
	}
	transfer.connection = get_connection(traffic, record->socket.inode);
	if (!transfer.connection || find_place(traffic, transfer.connection, record))
		return -ENOMEM;
	return transfer_take(&transfer);
}

static int take_change(struct traffic *traffic, const struct turn *turn,
		       const struct ring_socket_change *record)
{
	struct connection *connection;
	struct request *opener;

	if (record->header.kind == RING_SOCKET_CLOSE) {
		close_connection(traffic, map_get(&traffic->connections.by_inode, record->inode));
		return 0;
	}
	turn_to_goroutine(turn, record->goroutine);
	opener = executor_request(turn->executor);
	if (!opener)
		return 0;
	connection = get_connection(traffic, record->inode);
	if (!connection)
		return -ENOMEM;
	connection->opener = request_ref(opener);
	connection->last_id_at_connect = traffic->requests.last_id;
	opener->has_connected = true;
	connection_mark_used(&traffic->connections, connection, &record->header);
	return 0;
}

static int take_plain_text(struct traffic *traffic, const struct turn *turn,
			   const struct ring_plain_text *record)
{
	const struct executor *executor = turn->executor;
	struct connection *last = map_get(&traffic->connections.by_inode, executor->last_inode);
	struct transfer transfer = { .traffic = traffic };
	struct tls_session *session;
	struct request *request;
	int err =
		tls_session_find(&traffic->tls, record, last, executor->last_transfer_ns, &session);

	if (!session || record->head_bytes > record->size)
		return err;
	transfer.connection = session->connection;
	err = tls_session_feed(session, record,
			       traffic->requests.coder->nr_losses + traffic->tls.nr_gaps,
			       &transfer);
	request = request_of(conversation_newest(session->connection->conversation));
	if (request)
		request_put_late_names(&traffic->requests, request);
	return err;
}

static int take_own(struct traffic *traffic, const struct turn *turn,
		    const struct ring_header *record)
{
	const void *body = record;

	if (record->kind <= RING_SOCKET_WRITE)
		return take_transfer(traffic, turn, body);
	if (record->kind <= RING_SOCKET_CLOSE)
		return take_change(traffic, turn, body);
	return take_plain_text(traffic, turn, body);
}

static void take_sample(const struct turn *turn, const struct ring_sample_stacks *record)
{
	struct registers registers;

	if (!(record->sample.flags & SAMPLE_HAS_STACKS) || !record->image)
		return;
	registers = registers_from_kernel((const uint64_t *)record->registers);
	turn_see_sample(turn, registers_get(&registers, GOROUTINE_REGISTER));
}

static struct executor *executor_of(struct thread_stream *thread)
{
	struct executor *executor = thread->data[RING_SOCKETS];

	if (executor)
		return executor;
	executor = thread->data[RING_SOCKETS] = calloc(1, sizeof(*executor));
	if (executor) {
		executor->pid = (pid_t)thread->batch.header.pid;
		executor->tid = (pid_t)thread->batch.header.tid;
	}
	return executor;
}

int traffic_take(struct traffic *traffic, struct thread_stream *thread,
		 const struct ring_header *record)
{
	const struct turn turn = { &traffic->requests, executor_of(thread),
				   &traffic->by_goroutine };
	const void *body = record;
	int err = 0;

	if (!turn.executor)
		return -ENOMEM;
	traffic->requests.thread = thread;
	traffic->requests.now_ns = record->ns;
	if (record->collector == RING_SOCKETS)
		err = take_own(traffic, &turn, record);
	else if (record->collector == RING_SAMPLES && traffic->by_goroutine.size)
		take_sample(&turn, body);
	else if (record->collector == RING_SCHED && record->kind == RING_SWITCH_IN)
		turn_see_resumption(&turn, body);
	else if (record->collector == RING_SCHED && ((const struct ring_switch_out *)body)->blocked)
		turn_see_block(&turn, body);
	traffic->requests.thread = NULL;
	return err ?: traffic->requests.err;
}

int traffic_settle(struct traffic *traffic, uint64_t since_ns, uint64_t now_ns)
{
	struct connection *connection;

	traffic->requests.now_ns = now_ns;
	while ((connection = TAILQ_FIRST(&traffic->connections.busy)) &&
	       connection->used_ns < since_ns) {
		tell(traffic, connection, conversation_settle);
		connection_mark_quiet(&traffic->connections, connection);
	}
	return traffic->requests.err;
}

int traffic_settle_thread(struct traffic *traffic, const struct ring_header *exit)
{
	struct connection *connection;

	traffic->requests.now_ns = exit->ns;
	TAILQ_FOREACH(connection, &traffic->connections.busy, link)
		if (connection->tid == (pid_t)exit->tid || connection->pid == (pid_t)exit->tid)
			tell(traffic, connection, conversation_settle);
	return traffic->requests.err;
}

void traffic_release(struct traffic *traffic)
{
	struct connection *connection;

	/* Nothing more is written. */
	traffic->requests.err = -ESHUTDOWN;
	while ((connection = connections_least_used(&traffic->connections)))
		close_connection(traffic, connection);
	conversations_free(traffic->conversations);
	conversations_free(traffic->tls.texts);
	map_release(&traffic->tls.by_key);
	map_release(&traffic->connections.by_inode);
	map_release(&traffic->by_goroutine);
	intern_release(&traffic->unfollowed);
	requests_release(&traffic->requests);
}
