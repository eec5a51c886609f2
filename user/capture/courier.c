// SPDX-License-Identifier: BSD-2-Clause
/* The courier's thread, and waiting for it. */
#include "capture/courier.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/util.h"

#define READ_BYTES (16 * KIB)
#define MAX_TEXT_BYTES (32 * MIB)
#define GLANCE_NS NS_PER_MS

struct errand {
	char path[80]; /* empty: go home */
	bool read;
	int result;
	struct buffer text;
};

struct courier {
	bool (*is_pressed)(const void *ctx);
	const void *ctx;
	pthread_t thread;
	sem_t sent;
	sem_t back;
	bool out; /* @errand is the thread's */
	struct errand errand;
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

static void errand_run(struct errand *errand)
{
	int fd = open(errand->path, (errand->read ? O_RDONLY : O_PATH) | O_CLOEXEC);

	errand->result = fd < 0 ? -errno : fd;
	if (fd >= 0 && errand->read) {
		errand->result = read_all(fd, &errand->text);
		close(fd);
	}
}

static void errand_discard(struct errand *errand)
{
	if (!errand->read && errand->result >= 0)
		close(errand->result);
	buffer_release(&errand->text);
}

static void *run_errands(void *arg)
{
	struct courier *courier = arg;

	for (;;) {
		while (sem_wait(&courier->sent))
			;
		if (!courier->errand.path[0])
			return NULL;
		errand_run(&courier->errand);
		sem_post(&courier->back);
	}
}

struct courier *courier_new(bool (*is_pressed)(const void *ctx), const void *ctx)
{
	struct courier *courier = calloc(1, sizeof(*courier));
	sigset_t all, usual;
	int err;

	if (!courier)
		return NULL;
	courier->is_pressed = is_pressed;
	courier->ctx = ctx;
	sem_init(&courier->sent, 0, 0);
	sem_init(&courier->back, 0, 0);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &usual);
	err = pthread_create(&courier->thread, NULL, run_errands, courier);
	pthread_sigmask(SIG_SETMASK, &usual, NULL);
	if (!err)
		return courier;
	free(courier);
	errno = err;
	return NULL;
}

void courier_free(struct courier *courier)
{
	if (!courier)
		return;
	if (courier->out) {
		while (sem_wait(&courier->back))
			;
		errand_discard(&courier->errand);
	}
	courier->errand.path[0] = '\0';
	sem_post(&courier->sent);
	pthread_join(courier->thread, NULL);
	free(courier);
}

bool courier_is_out(struct courier *courier)
{
	if (courier && courier->out && !sem_trywait(&courier->back)) {
		courier->out = false;
		errand_discard(&courier->errand);
	}
	return courier && courier->out;
}

static bool comes_back(struct courier *courier)
{
	do {
		uint64_t until_ns = monotonic_ns() + GLANCE_NS;
		struct timespec until = { (time_t)(until_ns / NS_PER_S),
					  (long)(until_ns % NS_PER_S) };

		courier->out = sem_clockwait(&courier->back, CLOCK_MONOTONIC, &until) != 0;
	} while (courier->out && !courier->is_pressed(courier->ctx));
	return !courier->out;
}

static int send_on(struct courier *courier, const char *path, struct buffer *text)
{
	struct errand errand = { .read = text };

	snprintf(errand.path, sizeof(errand.path), "%s", path);
	if (!courier) {
		errand_run(&errand);
	} else {
		if (courier_is_out(courier))
			return -EAGAIN;
		courier->errand = errand;
		sem_post(&courier->sent);
		if (!comes_back(courier))
			return -EAGAIN;
		errand = courier->errand;
	}
	if (text)
		*text = errand.text;
	return errand.result;
}

int courier_open(struct courier *courier, const char *path)
{
	return send_on(courier, path, NULL);
}

int courier_read(struct courier *courier, const char *path, struct buffer *text)
{
	return send_on(courier, path, text);
}
