// SPDX-License-Identifier: BSD-2-Clause
/* Requests from sockets. The test is the client, and knows what it sent and when. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/util.h"
#include "lib/trace.h"

#define REPLY "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
#define FILE_REPLY "HTTP/1.1 200 OK\r\nContent-Length: 1048576\r\n\r\n"
#define FILE_BYTES (1 << 20)

struct server {
	struct sockaddr_storage address;
	socklen_t address_bytes;
	int fd;
	struct process *process;
};

static struct server listen_on(sa_family_t family)
{
	struct server server = { .address.ss_family = family,
				 .address_bytes = sizeof(server.address),
				 .fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0) };

	if (family == AF_INET)
		((struct sockaddr_in *)&server.address)->sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	/* Given no name, a Unix socket makes one up. */
	assert_return_code(bind(server.fd, (struct sockaddr *)&server.address,
				family == AF_UNIX ? sizeof(family) : sizeof(struct sockaddr_in)),
			   errno);
	assert_return_code(listen(server.fd, 64), errno);
	getsockname(server.fd, (struct sockaddr *)&server.address, &server.address_bytes);
	return server;
}

static struct server start_server(const char *program, const char *style, sa_family_t family)
{
	struct server server = listen_on(family);

	fcntl(server.fd, F_SETFD, 0);
	server.process = target_start(program, ARGV(style, format("%d", server.fd)));
	close(server.fd);
	return server;
}

static int dial(const struct server *server)
{
	int fd = socket(server->address.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

	assert_return_code(
		connect(fd, (const struct sockaddr *)&server->address, server->address_bytes),
		errno);
	return fd;
}

static unsigned int port_of(int fd)
{
	struct sockaddr_in address = { 0 };

	getsockname(fd, (struct sockaddr *)&address, &(socklen_t){ sizeof(address) });
	return ntohs(address.sin_port);
}

static void put(int fd, const char *text)
{
	assert_int_equal(write(fd, text, strlen(text)), strlen(text));
}

static void take(int fd, size_t size)
{
	static char bytes[65536];

	for (ssize_t got; size; size -= (size_t)got) {
		got = read(fd, bytes, min_u64(size, sizeof(bytes)));
		assert_true(got > 0);
	}
}

static const char *get(const char *path)
{
	return format("GET %s HTTP/1.1\r\n\r\n", path);
}

static void ask(int fd, const char *path)
{
	put(fd, get(path));
	take(fd, strlen(REPLY));
}

static const struct seen *end_of(const struct trace *trace, const char *op)
{
	const struct seen *end =
		trace_one(trace, format("end socket:request protocol='http' op='%s' ", op));

	assert_int_equal(end->span.status, TRACER_SPAN_COMPLETE);
	return end;
}

static size_t count_complete(const struct trace *trace, const char *text)
{
	size_t count = 0;

	for (const struct seen *end = NULL; (end = trace_next(trace, end, text)); count++)
		assert_int_equal(end->span.status, TRACER_SPAN_COMPLETE);
	return count;
}

/* On a connection from before the attach, on new ones, in a pipeline, and in pieces. */
static void ask_in_every_way(const struct server *server, int old, const char *style)
{
	const char *path = format("/%s/17?key=secret", style), *request = get(path);
	int fd = dial(server);

	for (int i = 0; i < 10; i++)
		ask(old, path);
	close(old);
	put(fd, format("%s%s%s", request, request, request));
	take(fd, 3 * strlen(REPLY));
	put(fd, "GET /");
	usleep(20000);
	put(fd, request + strlen("GET /"));
	take(fd, strlen(REPLY));
	close(fd);
	for (int i = 0; i < 6; i++) {
		fd = dial(server);
		ask(fd, path);
		close(fd);
	}
}

static void every_style_of_server_is_counted(void **state)
{
	static const char *const styles[] = { "loop", "threads", "pool", "fork" };
	struct server servers[2 * ARRAY_SIZE(styles)], probed;
	pid_t pids[ARRAY_SIZE(servers) + 1];
	int old[ARRAY_SIZE(servers)], fd;
	struct trace *trace;

	for (size_t i = 0; i < ARRAY_SIZE(servers); i++) {
		servers[i] = start_server("httpd", styles[i / 2], i % 2 ? AF_UNIX : AF_INET);
		pids[i] = servers[i].process->pid;
		old[i] = dial(&servers[i]);
	}
	probed = start_server("httpd_probed", "threads", AF_INET);
	pids[ARRAY_SIZE(servers)] = probed.process->pid;
	trace = trace_start(NULL,
			    TRACE_OPTS(.attach.pids = pids, .attach.nr_pids = ARRAY_SIZE(pids)));

	for (size_t i = 0; i < ARRAY_SIZE(servers); i++) {
		ask_in_every_way(&servers[i], old[i], styles[i / 2]);
		fd = dial(&servers[i]);
		put(fd, "a protocol of its own\n");
		take(fd, strlen("ok"));
		close(fd);
	}
	fd = dial(&probed);
	ask(fd, "/probed");
	close(fd);
	trace_await(trace, "end socket:request", ARRAY_SIZE(servers) * 21);
	trace_await(trace, "end answer", 1);
	trace_stop(trace);

	assert_int_equal(trace->nr_gaps, 0);
	assert_int_equal(trace_count(trace, "begin socket:"), ARRAY_SIZE(servers) * 21);
	assert_int_equal(count_complete(trace, "end socket:request"), ARRAY_SIZE(servers) * 21);
	assert_null(strstr(trace_text(trace, 0), "secret"));
	for (size_t i = 0; i < ARRAY_SIZE(styles); i++) {
		const char *op = format(" op='GET /%s/{id}' ", styles[i]);
		const char *sizes =
			format("status='200' bytes_in=%zuu bytes_out=%zuu",
			       strlen(get(format("/%s/17?key=secret", styles[i]))), strlen(REPLY));
		size_t count = 0;

		for (const struct seen *end = NULL; (end = trace_next(trace, end, "end socket:"));)
			count += strstr(end->text, op) && strstr(end->text, sizes);
		assert_int_equal(count, 2 * 20);
	}
	assert_non_null(strstr(
		trace_text(trace, pids[1]),
		format("peer='pid %d' protocol=null op=null status=null bytes_in=22u bytes_out=2u",
		       getpid())));
}

/* When the test did something, and when it knew that it had. */
struct moment {
	uint64_t from_ns;
	uint64_t to_ns;
};

static struct moment timed_put(int fd, const char *text)
{
	struct moment moment = { .from_ns = monotonic_ns() };

	put(fd, text);
	moment.to_ns = monotonic_ns();
	return moment;
}

struct hold_up {
	struct moment sent[2]; /* on an open connection, and on one that is not accepted yet */
	uint64_t released_ns;
};

static struct hold_up hold_up(const struct server *server, const char *name)
{
	int culprit = dial(server), fds[2] = { dial(server) };
	struct hold_up held;

	ask(fds[0], "/warm");
	put(culprit, get(format("/hold/%s", name)));
	process_expect(server->process, "holding");
	fds[1] = dial(server);
	for (int i = 0; i < 2; i++)
		held.sent[i] = timed_put(fds[i], get(format("/%s/%s", name, i ? "new" : "old")));
	usleep(50000);
	held.released_ns = monotonic_ns();
	process_send(server->process, "go");
	for (int i = 0; i < 3; i++) {
		take(i < 2 ? fds[i] : culprit, strlen(REPLY));
		close(i < 2 ? fds[i] : culprit);
	}
	return held;
}

static void check_held_up(const struct trace *trace, const struct hold_up *held, const char *name)
{
	const struct seen *culprit = end_of(trace, format("GET /hold/%s", name));

	assert_true(culprit->async.running_ns >= held->released_ns - held->sent[0].from_ns);
	for (int i = 0; i < 2; i++) {
		const struct seen *victim =
			end_of(trace, format("GET /%s/%s", name, i ? "new" : "old"));

		/* A softirq may be put off, but not until the read. */
		assert_in_range(victim->span.start_ns, held->sent[i].from_ns, held->released_ns);
		assert_true(victim->async.ready_ns >= held->released_ns - victim->span.start_ns);
	}
}

/* Returns how long the server was kept waiting, at least. */
static uint64_t read_slowly(const struct server *server)
{
	int fd = dial(server);
	uint64_t stalled_ns;

	put(fd, get("/file"));
	process_expect(server->process, "stalled");
	stalled_ns = monotonic_ns();
	usleep(100000);
	stalled_ns = monotonic_ns() - stalled_ns;
	take(fd, strlen(FILE_REPLY) + FILE_BYTES);
	close(fd);
	return stalled_ns;
}

/* Likewise. */
static uint64_t answer_slowly(const struct server *server, const struct server *upstream)
{
	int fd = dial(server), call;
	uint64_t asked_ns;
	char request[256];

	put(fd, get(format("/call/%u", port_of(upstream->fd))));
	call = accept(upstream->fd, NULL, NULL);
	assert_true(read(call, request, sizeof(request)) > 0);
	asked_ns = monotonic_ns();
	usleep(100000);
	asked_ns = monotonic_ns() - asked_ns;
	put(call, "HTTP/1.1 503 Busy\r\nContent-Length: 0\r\n\r\n");
	take(fd, strlen(REPLY));
	close(call);
	close(fd);
	return asked_ns;
}

static void time_runs_from_arrival_to_the_last_byte(void **state)
{
	struct server tcp = start_server("httpd", "loop", AF_INET), upstream = listen_on(AF_INET);
	struct server local = start_server("httpd", "loop", AF_UNIX);
	const pid_t pids[] = { tcp.process->pid, local.process->pid };
	/* With --tls, so that every kernel verifies its program. */
	struct trace *trace = trace_start(
		NULL, TRACE_OPTS(.attach.pids = pids, .attach.nr_pids = 2, .attach.tls = true));
	struct hold_up held[] = { hold_up(&tcp, "tcp"), hold_up(&local, "local") };
	uint64_t stalled_ns = read_slowly(&local), asked_ns = answer_slowly(&tcp, &upstream);
	const struct seen *file, *call, *caller;

	trace_await(trace, "end socket:", 11);
	trace_stop(trace);
	check_held_up(trace, &held[0], "tcp");
	check_held_up(trace, &held[1], "local");

	file = end_of(trace, "GET /file");
	assert_non_null(
		strstr(file->text, format("bytes_out=%zuu", strlen(FILE_REPLY) + FILE_BYTES)));
	assert_true(file->span.dur_ns >= stalled_ns);
	assert_true(file->async.waiting_ns > 0);

	caller = end_of(trace, "GET /call/{id}");
	call = trace_one(trace, "end socket:call");
	assert_string_equal(
		call->text,
		format("end socket:call protocol='http' op='GET /upstream' peer='127.0.0.1:%u' status='503' bytes_in=40u bytes_out=35u",
		       port_of(upstream.fd)));
	assert_int_equal(call->async.parent_id, caller->async.id);
	assert_true(caller->span.dur_ns >= asked_ns);
	assert_in_range(call->span.dur_ns, 1, caller->span.dur_ns);
	close(upstream.fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(every_style_of_server_is_counted),
		TEST(time_runs_from_arrival_to_the_last_byte),
	};

	return RUN_TESTS(tests);
}
