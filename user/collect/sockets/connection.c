// SPDX-License-Identifier: BSD-2-Clause
/* The table of connections. */
#include "collect/sockets/connection.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>

void connections_init(struct connections *connections)
{
	TAILQ_INIT(&connections->busy);
	TAILQ_INIT(&connections->quiet);
}

struct connection *connection_new(struct connections *connections, uint32_t inode)
{
	struct connection *connection = calloc(1, sizeof(*connection));

	if (!connection || map_put(&connections->by_inode, inode, connection)) {
		free(connection);
		return NULL;
	}
	connection->socket.inode = inode;
	TAILQ_INSERT_TAIL(&connections->busy, connection, link);
	return connection;
}

static void unlink_connection(struct connections *connections, struct connection *connection)
{
	struct connection_list *list = connection->quiet ? &connections->quiet : &connections->busy;

	TAILQ_REMOVE(list, connection, link);
}

void connection_free(struct connections *connections, struct connection *connection)
{
	unlink_connection(connections, connection);
	map_remove(&connections->by_inode, connection->socket.inode);
	free(connection);
}

static int format_peer(char *out, size_t size, const struct ring_socket *socket)
{
	const struct in6_addr *address = (const void *)socket->peer_address;
	bool is_v6 = socket->family == AF_INET6 && !IN6_IS_ADDR_V4MAPPED(address);
	size_t offset = socket->family == AF_INET6 && !is_v6 ? 12 : 0;
	char host[INET6_ADDRSTRLEN];

	if (socket->family == AF_UNIX)
		return socket->peer_pid ? snprintf(out, size, "pid %u", socket->peer_pid) : 0;
	inet_ntop(is_v6 ? AF_INET6 : AF_INET, socket->peer_address + offset, host, sizeof(host));
	return snprintf(out, size, is_v6 ? "[%s]:%u" : "%s:%u", host, socket->peer_port);
}

void connection_describe(struct connection *connection, const struct ring_socket *socket)
{
	connection->socket = *socket;
	connection->peer_bytes =
		(uint8_t)format_peer(connection->peer, sizeof(connection->peer), socket);
}

void connection_mark_used(struct connections *connections, struct connection *connection,
			  const struct ring_header *record)
{
	unlink_connection(connections, connection);
	TAILQ_INSERT_TAIL(&connections->busy, connection, link);
	connection->quiet = false;
	connection->pid = (pid_t)record->pid;
	connection->tid = (pid_t)record->tid;
	connection->used_ns = record->ns;
}

void connection_mark_quiet(struct connections *connections, struct connection *connection)
{
	unlink_connection(connections, connection);
	TAILQ_INSERT_TAIL(&connections->quiet, connection, link);
	connection->quiet = true;
}

bool connection_advance(struct connection *connection, const struct ring_transfer *record)
{
	uint8_t kind = record->header.kind;
	/* A FIN takes a sequence number too. */
	bool follows = record->position - record->size - connection->positions[kind] <= 1 ||
		       !connection->has_position[kind];

	connection->positions[kind] = record->position;
	connection->has_position[kind] = connection->socket.family != AF_UNIX;
	return follows;
}
