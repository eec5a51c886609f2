/* SPDX-License-Identifier: BSD-2-Clause */
/* Which connection each of a target's SSL objects uses, so that its plain text can name requests.
 */
#ifndef COLLECT_SOCKETS_TLS_SESSION_H
#define COLLECT_SOCKETS_TLS_SESSION_H

#include "collect/sockets/connection.h"
#include "protocols/plain_text.h"

struct tls_session {
	uint64_t key;
	struct connection *connection;
	struct plain_text *text;
	uint32_t nr_losses; /* as of its last use */
};

struct tls_sessions {
	uint32_t nr_gaps; /* in all their texts, while the sockets went on */
	struct map by_key;
	struct conversations *texts;
};

/*
 * Finds the session of @record, or NULL if its connection is unknown. @last is the connection that
 * its thread used last, if any, and that was at @last_ns. Returns 0 or -ENOMEM.
 */
int tls_session_find(struct tls_sessions *sessions, const struct ring_plain_text *record,
		     struct connection *last, uint64_t last_ns, struct tls_session **session);
/* @ctx is for the ops of its connection's conversation. Returns 0 or -ENOMEM. */
int tls_session_feed(struct tls_session *session, const struct ring_plain_text *record,
		     uint32_t nr_losses, void *ctx);
/* Before its connection's conversation is closed. */
void tls_session_free(struct tls_sessions *sessions, struct tls_session *session);

#endif /* COLLECT_SOCKETS_TLS_SESSION_H */
