// SPDX-License-Identifier: BSD-2-Clause
/*
 * A web server with no probes, in the styles that servers come in. It serves the listening socket
 * that it inherits, until its input ends.
 *
 *	httpd loop|threads|pool|fork FD
 *
 *	/hold		says "holding", and spins until the test sends a line
 *	/file		FILE_BYTES, by sendfile()
 *	/call/PORT	asks the server on that port first
 *
 * Anything that ends in a line break and is not HTTP gets "ok" in two writes.
 */
#include <arpa/inet.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "target.h"

#ifndef AT_EACH_REQUEST
#define AT_EACH_REQUEST()
#endif

#define FILE_BYTES (1 << 20)
#define NR_WORKERS 2

struct client {
	int fd;
	size_t size;
	char input[4096];
};

static int listener;

static __attribute__((noinline)) void hold(void)
{
	say("holding");
	while (!poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, 0))
		;
	await();
}

static void call(unsigned long port)
{
	static const char request[] = "GET /upstream?secret=1 HTTP/1.1\r\n\r\n";
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_port = htons((uint16_t)port),
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	char reply[256];

	must(!connect(fd, (struct sockaddr *)&address, sizeof(address)));
	must(send(fd, request, strlen(request), 0) > 0);
	must(recv(fd, reply, sizeof(reply), 0) > 0);
	close(fd);
}

static void send_file(int to)
{
	int fd = memfd_create("file", 0), small = 4096;
	off_t sent = 0;

	must(!ftruncate(fd, FILE_BYTES));
	setsockopt(to, SOL_SOCKET, SO_SNDBUF, &small, sizeof(small));
	dprintf(to, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n", FILE_BYTES);
	fcntl(to, F_SETFL, O_NONBLOCK);
	for (bool said = false; sent < FILE_BYTES;) {
		if (sendfile(to, fd, &sent, FILE_BYTES) > 0)
			continue;
		must(errno == EAGAIN);
		if (!said)
			say("stalled");
		said = true;
		poll(&(struct pollfd){ to, POLLOUT, 0 }, 1, -1);
	}
	fcntl(to, F_SETFL, 0);
	close(fd);
}

static void answer(int fd, const char *request)
{
	char status[] = "HTTP/1.1 200 OK\r\n", rest[] = "Content-Length: 2\r\n\r\nok";
	struct iovec parts[] = { { status, strlen(status) }, { NULL, 0 }, { rest, strlen(rest) } };

	AT_EACH_REQUEST();
	if (!strstr(request, "HTTP/1")) {
		must(write(fd, "o", 1) == 1 && write(fd, "k", 1) == 1);
		return;
	}
	if (strstr(request, " /hold"))
		hold();
	if (strstr(request, " /call/"))
		call(number(strstr(request, " /call/") + strlen(" /call/")));
	if (strstr(request, " /file"))
		send_file(fd);
	else if (strstr(request, " /pool"))
		must(sendmsg(fd, &(struct msghdr){ .msg_iov = parts, .msg_iovlen = 3 }, 0) > 0);
	else
		must(writev(fd, parts, 3) > 0);
}

/* It peeks first, and reads by turns in each way that there is. */
static bool receive(struct client *client)
{
	char *room = client->input + client->size;
	size_t size = sizeof(client->input) - 1 - client->size;
	struct iovec parts[] = { { room, 3 }, { room + 3, size - 3 } };
	static _Thread_local unsigned int turn;
	ssize_t got = recv(client->fd, room, 1, MSG_PEEK);

	must(got >= 0);
	if (++turn % 3 == 0)
		got = read(client->fd, room, size);
	else if (turn % 3 == 1)
		got = readv(client->fd, parts, 2);
	else
		got = recvmsg(client->fd, &(struct msghdr){ .msg_iov = parts, .msg_iovlen = 2 }, 0);
	must(got >= 0);
	client->size += (size_t)got;
	client->input[client->size] = '\0';
	return got;
}

static void answer_all(struct client *client)
{
	const char *ending = strstr(client->input, " /") ? "\r\n\r\n" : "\n";
	char *request = client->input, *end;

	while ((end = strstr(request, ending))) {
		*end = '\0';
		answer(client->fd, request);
		request = end + strlen(ending);
	}
	client->size = strlen(request);
	memmove(client->input, request, client->size + 1);
}

static struct client *accept_client(void)
{
	struct client *client = calloc(1, sizeof(*client));

	must(client && (client->fd = accept(listener, NULL, NULL)) >= 0);
	return client;
}

static void *drop(struct client *client)
{
	close(client->fd);
	free(client);
	return NULL;
}

static void *serve_client(void *client)
{
	while (receive(client))
		answer_all(client);
	return drop(client);
}

static void watch(int epoll, int operation, int fd, struct client *client)
{
	struct epoll_event event = { EPOLLIN | (client ? EPOLLONESHOT : 0), { .ptr = client } };

	must(!epoll_ctl(epoll, operation, fd, &event));
}

/* With a @queue, it only reads, and leaves the answers to those at the other end. */
static void run_loop(int epoll, int queue)
{
	watch(epoll, EPOLL_CTL_ADD, listener, NULL);
	for (;;) {
		struct epoll_event event;
		struct client *client;

		if (epoll_wait(epoll, &event, 1, -1) != 1)
			continue;
		client = event.data.ptr;
		if (!client) {
			client = accept_client();
			watch(epoll, EPOLL_CTL_ADD, client->fd, client);
		} else if (!receive(client)) {
			drop(client);
		} else if (queue >= 0) {
			must(write(queue, &event.data, sizeof(event.data)) > 0);
		} else {
			answer_all(client);
			watch(epoll, EPOLL_CTL_MOD, client->fd, client);
		}
	}
}

static int pool_epoll, pool_queue[2];

static void *work(void *unused)
{
	epoll_data_t job;

	while (read(pool_queue[0], &job, sizeof(job)) == sizeof(job)) {
		struct client *client = job.ptr;

		answer_all(client);
		watch(pool_epoll, EPOLL_CTL_MOD, client->fd, client);
	}
	return unused;
}

static void *serve(void *style)
{
	if (!strcmp(style, "loop"))
		run_loop(epoll_create1(0), -1);
	while (!strcmp(style, "threads"))
		pthread_detach(thread_start(serve_client, accept_client()));
	while (!strcmp(style, "fork"))
		serve_client(accept_client());
	pool_epoll = epoll_create1(0);
	/* A pair of sockets is no connection. */
	must(!socketpair(AF_UNIX, SOCK_STREAM, 0, pool_queue));
	for (int i = 0; i < NR_WORKERS; i++)
		thread_start(work, NULL);
	run_loop(pool_epoll, pool_queue[1]);
	return NULL;
}

int main(int argc, char **argv)
{
	must(argc == 3);
	listener = (int)number(argv[2]);
	if (strcmp(argv[1], "fork") != 0)
		thread_start(serve, argv[1]);
	for (int i = 0; !strcmp(argv[1], "fork") && i < NR_WORKERS; i++)
		if (!fork() && !prctl(PR_SET_PDEATHSIG, SIGKILL))
			serve(argv[1]);
	say("ready");
	while (poll(&(struct pollfd){ STDIN_FILENO, 0, 0 }, 1, -1) < 0)
		;
	_exit(0);
}
