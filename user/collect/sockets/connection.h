/* SPDX-License-Identifier: BSD-2-Clause */
/* The connections that targets have used, by their sockets' inodes and in the order of their use.
 */
#ifndef COLLECT_SOCKETS_CONNECTION_H
#define COLLECT_SOCKETS_CONNECTION_H

#include <netinet/in.h>
#include <sys/queue.h>

#include "abi/ring/sockets.h"
#include "collect/sockets/request.h"

struct connection {
	struct ring_socket socket;
	struct conversation *conversation; /* NULL until its first transfer */
	struct tls_session *tls;	   /* NULL unless its plain text has been seen */
	struct request_ref opener;	   /* which was running at connect() */
	uint32_t last_id_at_connect;	   /* of any request */
	uint32_t positions[2];		   /* by the kind of record; as ring_transfer.position */
	bool has_position[2];
	bool quiet;
	uint8_t peer_bytes;
	char peer[sizeof("[]:65535") + INET6_ADDRSTRLEN];

	/* As of its last use. */
	pid_t pid;
	pid_t tid;
	uint32_t nr_losses;
	uint64_t used_ns;
	TAILQ_ENTRY(connection) link;
};

TAILQ_HEAD(connection_list, connection);

/* Each list starts with the one that was used longest ago. */
struct connections {
	struct map by_inode;
	struct connection_list busy;
	struct connection_list quiet;
};

void connections_init(struct connections *connections);
/* NULL when out of memory. */
struct connection *connection_new(struct connections *connections, uint32_t inode);
/* Its conversation has been closed. */
void connection_free(struct connections *connections, struct connection *connection);

void connection_describe(struct connection *connection, const struct ring_socket *socket);
void connection_mark_used(struct connections *connections, struct connection *connection,
			  const struct ring_header *record);
void connection_mark_quiet(struct connections *connections, struct connection *connection);
/* Returns false if bytes went by unseen before those of @record. */
bool connection_advance(struct connection *connection, const struct ring_transfer *record);

static inline struct connection *connections_least_used(const struct connections *connections)
{
	return TAILQ_FIRST(&connections->quiet) ?: TAILQ_FIRST(&connections->busy);
}

#endif /* COLLECT_SOCKETS_CONNECTION_H */
