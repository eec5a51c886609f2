// SPDX-License-Identifier: BSD-2-Clause
/*
 * An SSL object's layout is private, so its socket is told by use. It is the one that is read or
 * written inside a call. A program that moves the records itself, as Node.js does, has just read
 * the socket when SSL_read() first gives it something.
 */
#include "collect/sockets/tls_session.h"

#include <stdlib.h>

static enum sender sender_of(const struct connection *connection,
			     const struct ring_plain_text *record)
{
	bool is_read = record->header.kind == RING_PLAIN_READ;

	return is_read == (connection->socket.role == SOCKET_ACCEPTED) ? FROM_CLIENT : FROM_SERVER;
}

void tls_session_free(struct tls_sessions *sessions, struct tls_session *session)
{
	if (!session)
		return;
	map_remove(&sessions->by_key, session->key);
	session->connection->tls = NULL;
	plain_text_free(session->text);
	free(session);
}

static struct tls_session *session_new(struct tls_sessions *sessions, uint64_t key,
				       struct connection *connection)
{
	struct tls_session *session = malloc(sizeof(*session));

	tls_session_free(sessions, map_get(&sessions->by_key, key));
	tls_session_free(sessions, connection->tls);
	if (!session)
		return NULL;
	*session = (struct tls_session){ .key = key,
					 .connection = connection,
					 .text = plain_text_new(sessions->texts,
								connection->conversation) };
	if (session->text && !map_put(&sessions->by_key, key, session))
		return connection->tls = session;
	tls_session_free(sessions, session);
	return NULL;
}

static bool may_have_come_from(const struct connection *connection,
			       const struct ring_plain_text *record)
{
	return record->header.kind == RING_PLAIN_READ && !connection->tls &&
	       conversation_may_hold(connection->conversation, sender_of(connection, record),
				     record->size);
}

int tls_session_find(struct tls_sessions *sessions, const struct ring_plain_text *record,
		     struct connection *last, uint64_t last_ns, struct tls_session **session)
{
	const uint64_t identity[] = { record->header.pid, record->session };
	uint64_t key = hash_bytes(identity, sizeof(identity));

	*session = map_get(&sessions->by_key, key);
	if (!last || !last->conversation || !conversation_is_tls(last->conversation) ||
	    (*session && *session == last->tls))
		return 0;
	if (last_ns < record->called_ns && (*session || !may_have_come_from(last, record)))
		return 0;
	*session = session_new(sessions, key, last);
	return *session ? 0 : -ENOMEM;
}

int tls_session_feed(struct tls_session *session, const struct ring_plain_text *record,
		     uint32_t nr_losses, void *ctx)
{
	const struct piece pieces[] = {
		{ (const uint8_t *)(record + 1), record->head_bytes },
		{ NULL, record->size - record->head_bytes },
	};

	if (session->nr_losses != nr_losses)
		plain_text_reset(session->text);
	session->nr_losses = nr_losses;
	return plain_text_feed(session->text, sender_of(session->connection, record), pieces,
			       ARRAY_SIZE(pieces), ctx);
}
