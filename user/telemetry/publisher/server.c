// SPDX-License-Identifier: BSD-2-Clause
/* Answering scrapes, in memory that slow clients cannot make grow without end. */
#include "telemetry/publisher/server.h"

#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>

#include "base/library.h"
#include "telemetry/publisher/exposition.h"

#define MAX_CONNECTIONS 900U
#define IDLE_SECONDS 30U
#define MAX_UNSENT_BYTES (64 * MIB)

#define OPENMETRICS_TYPE "application/openmetrics-text"
#define PLAIN_TYPE "text/plain; charset=utf-8"

/* clang-format off */
#define MHD_FUNCTIONS(F) \
	F(MHD_start_daemon) F(MHD_lookup_connection_value) F(MHD_create_response_from_buffer) \
	F(MHD_add_response_header) F(MHD_queue_response) F(MHD_destroy_response)
/* clang-format on */

struct server {
	struct {
		MHD_FUNCTIONS(LIBRARY_POINTER)
	} lib;
	const struct board *board;
	const struct receipts *receipts;
	size_t unsent_bytes;
};

static enum MHD_Result reply(const struct server *server, struct MHD_Connection *connection,
			     unsigned int status, const char *type, const void *body, size_t size)
{
	struct MHD_Response *response = server->lib.MHD_create_response_from_buffer(
		size, (void *)body, MHD_RESPMEM_PERSISTENT);
	enum MHD_Result result;

	if (!response)
		return MHD_NO;
	server->lib.MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
	if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
		server->lib.MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
	result = server->lib.MHD_queue_response(connection, status, response);
	server->lib.MHD_destroy_response(response);
	return result;
}

static enum MHD_Result refuse(const struct server *server, struct MHD_Connection *connection,
			      unsigned int status, const char *reason)
{
	return reply(server, connection, status, PLAIN_TYPE, reason, strlen(reason));
}

static enum MHD_Result reply_with_metrics(struct server *server, struct MHD_Connection *connection,
					  struct buffer *body)
{
	const char *accepted = server->lib.MHD_lookup_connection_value(connection, MHD_HEADER_KIND,
								       MHD_HTTP_HEADER_ACCEPT);
	bool openmetrics = accepted && strcasestr(accepted, OPENMETRICS_TYPE);
	int err;

	if (server->unsent_bytes >= MAX_UNSENT_BYTES)
		return refuse(server, connection, MHD_HTTP_SERVICE_UNAVAILABLE,
			      "Too many clients have yet to read their answers.\n");
	err = exposition_write(server->board, server->receipts, openmetrics, body);
	server->unsent_bytes += body->size;
	if (err)
		return refuse(server, connection, MHD_HTTP_SERVICE_UNAVAILABLE,
			      "The metrics cannot be read now.\n");
	return reply(server, connection, MHD_HTTP_OK,
		     openmetrics ? OPENMETRICS_TYPE "; version=1.0.0; charset=utf-8"
				 : "text/plain; version=0.0.4; charset=utf-8",
		     body->data, body->size);
}

/* It is called with the headers, with each part of a body, and at the end. */
static enum MHD_Result on_request(void *ctx, struct MHD_Connection *connection, const char *path,
				  const char *method, const char *version, const char *upload,
				  size_t *upload_bytes, void **body)
{
	struct server *server = ctx;

	(void)version, (void)upload;
	if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
		return refuse(server, connection, MHD_HTTP_METHOD_NOT_ALLOWED, "Use GET.\n");
	if (strcmp(path, "/metrics") != 0)
		return refuse(server, connection, MHD_HTTP_NOT_FOUND, "See /metrics.\n");
	if (*body && !*upload_bytes)
		return reply_with_metrics(server, connection, *body);
	*upload_bytes = 0;
	if (!*body)
		*body = calloc(1, sizeof(struct buffer));
	return *body ? MHD_YES : MHD_NO;
}

static void on_completed(void *ctx, struct MHD_Connection *connection, void **request,
			 enum MHD_RequestTerminationCode how)
{
	struct server *server = ctx;
	struct buffer *body = *request;

	(void)connection, (void)how;
	if (!body)
		return;
	server->unsent_bytes -= body->size;
	buffer_release(body);
	free(body);
	*request = NULL;
}

int server_start(const struct board *board, const struct receipts *receipts, int listener,
		 struct tracer_error *error)
{
	static const char *const names[] = { MHD_FUNCTIONS(LIBRARY_NAME) NULL };
	const struct library library = { "libmicrohttpd.so.12", "--listen",
					 "libmicrohttpd12, or libmicrohttpd", names };
	struct server *server = calloc(1, sizeof(*server));
	int err = server ? library_load(&library, &server->lib, error) : error_no_memory(error);

	if (server && !err) {
		server->board = board;
		server->receipts = receipts;
		if (server->lib.MHD_start_daemon(
			    MHD_USE_EPOLL_INTERNAL_THREAD, 0, NULL, NULL, on_request, server,
			    MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_CONNECTION_LIMIT,
			    MAX_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS,
			    MHD_OPTION_NOTIFY_COMPLETED, on_completed, server, MHD_OPTION_END))
			return 0;
		err = error_system(error, errno ?: EIO, "cannot start the HTTP server");
	}
	free(server);
	return err;
}
