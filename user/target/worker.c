// SPDX-License-Identifier: BSD-2-Clause
/* The worker's thread, and waiting for it. */
#include "target/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/thread.h"
#include "base/util.h"

#define READ_BYTES (16 * KIB)
#define MAX_TEXT_BYTES (32 * MIB)
#define GLANCE_NS NS_PER_MS

struct request {
	char path[80]; /* empty to end the thread */
	bool read;
	int result;
	struct buffer text;
};

struct worker {
	bool (*is_pressed)(const void *ctx);
	const void *ctx;
	pthread_t thread;
	sem_t sent;
	sem_t back;
	bool out; /* @request is the thread's */
	struct request request;
};

static int read_all(int fd, struct buffer *text)
{
	while (text->size < MAX_TEXT_BYTES) {
		uint8_t *room = buffer_room(text, READ_BYTES);
		ssize_t got = room ? read(fd, room, READ_BYTES) : -1;

		if (got < 0)
			return -errno;
		room[got] = '\0';
		if (!got)
			return 0;
		text->size += (size_t)got;
	}
	return -E2BIG;
}

static void request_run(struct request *request)
{
	int fd = open(request->path, (request->read ? O_RDONLY : O_PATH) | O_CLOEXEC);

	request->result = fd < 0 ? -errno : fd;
	if (fd >= 0 && request->read) {
		request->result = read_all(fd, &request->text);
		close(fd);
	}
}

static void request_discard(struct request *request)
{
	if (!request->read && request->result >= 0)
		close(request->result);
	buffer_release(&request->text);
}

static void *run_requests(void *arg)
{
	struct worker *worker = arg;

	for (;;) {
		while (sem_wait(&worker->sent))
			;
		if (!worker->request.path[0])
			return NULL;
		request_run(&worker->request);
		sem_post(&worker->back);
	}
}

struct worker *worker_new(bool (*is_pressed)(const void *ctx), const void *ctx)
{
	struct worker *worker = calloc(1, sizeof(*worker));
	int err;

	if (!worker)
		return NULL;
	worker->is_pressed = is_pressed;
	worker->ctx = ctx;
	sem_init(&worker->sent, 0, 0);
	sem_init(&worker->back, 0, 0);
	err = thread_create(&worker->thread, run_requests, worker);
	if (!err)
		return worker;
	free(worker);
	errno = -err;
	return NULL;
}

void worker_free(struct worker *worker)
{
	if (!worker)
		return;
	if (worker->out) {
		while (sem_wait(&worker->back))
			;
		request_discard(&worker->request);
	}
	worker->request.path[0] = '\0';
	sem_post(&worker->sent);
	pthread_join(worker->thread, NULL);
	free(worker);
}

/* Whether it is still on a request that was given up. */
static bool worker_is_busy(struct worker *worker)
{
	if (worker->out && !sem_trywait(&worker->back)) {
		worker->out = false;
		request_discard(&worker->request);
	}
	return worker->out;
}

static bool comes_back(struct worker *worker)
{
	do {
		struct timespec until = timespec_of(monotonic_ns() + GLANCE_NS);

		worker->out = sem_clockwait(&worker->back, CLOCK_MONOTONIC, &until) != 0;
	} while (worker->out && !worker->is_pressed(worker->ctx));
	return !worker->out;
}

static int send_on(struct worker *worker, const char *path, struct buffer *text)
{
	struct request request = { .read = text };

	snprintf(request.path, sizeof(request.path), "%s", path);
	if (!worker) {
		request_run(&request);
	} else {
		if (worker_is_busy(worker))
			return -EAGAIN;
		worker->request = request;
		sem_post(&worker->sent);
		if (!comes_back(worker))
			return -EAGAIN;
		request = worker->request;
	}
	if (text)
		*text = request.text;
	return request.result;
}

int worker_open(struct worker *worker, const char *path)
{
	return send_on(worker, path, NULL);
}

int worker_read(struct worker *worker, const char *path, struct buffer *text)
{
	return send_on(worker, path, text);
}
