// SPDX-License-Identifier: BSD-2-Clause
/* The linker's thread, and waiting for it. */
#include "capture/linker.h"

#include <errno.h>
#include <stdlib.h>

#include "base/thread.h"
#include "base/util.h"

#define GLANCE_NS NS_PER_MS

struct linker {
	void (*read_ring)(void *ctx);
	void *ctx;
	pthread_t thread;

	pthread_mutex_t lock;
	pthread_cond_t work_added;
	pthread_cond_t attached;
	struct links to_close;
	bool closing;
	bool ending;
	int (*attach)(void *arg); /* NULL once it has run */
	void *arg;
	int result;
};

static void close_all(struct linker *linker)
{
	struct links links = linker->to_close;

	linker->to_close = (struct links){ 0 };
	linker->closing = true;
	pthread_mutex_unlock(&linker->lock);
	links_close(&links);
	pthread_mutex_lock(&linker->lock);
	linker->closing = false;
}

static void run_attach(struct linker *linker)
{
	pthread_mutex_unlock(&linker->lock);
	linker->result = linker->attach(linker->arg);
	pthread_mutex_lock(&linker->lock);
	linker->attach = NULL;
	pthread_cond_signal(&linker->attached);
}

static void *run(void *arg)
{
	struct linker *linker = arg;

	pthread_mutex_lock(&linker->lock);
	while (!linker->ending) {
		if (linker->to_close.size)
			close_all(linker);
		else if (linker->attach)
			run_attach(linker);
		else
			pthread_cond_wait(&linker->work_added, &linker->lock);
	}
	pthread_mutex_unlock(&linker->lock);
	return NULL;
}

struct linker *linker_new(void (*read_ring)(void *ctx), void *ctx)
{
	struct linker *linker = malloc(sizeof(*linker));
	int err;

	if (!linker)
		return NULL;
	*linker = (struct linker){ .read_ring = read_ring,
				   .ctx = ctx,
				   .lock = PTHREAD_MUTEX_INITIALIZER,
				   .work_added = PTHREAD_COND_INITIALIZER,
				   .attached = PTHREAD_COND_INITIALIZER };
	err = thread_create(&linker->thread, run, linker);
	if (!err)
		return linker;
	free(linker);
	errno = -err;
	return NULL;
}

void linker_free(struct linker *linker, struct links *to_close)
{
	if (!linker)
		return;
	pthread_mutex_lock(&linker->lock);
	linker->ending = true;
	pthread_cond_signal(&linker->work_added);
	pthread_mutex_unlock(&linker->lock);
	pthread_join(linker->thread, NULL);
	links_move(to_close, &linker->to_close);
	free(linker);
}

void linker_close(struct linker *linker, struct links *links)
{
	pthread_mutex_lock(&linker->lock);
	if (links->size)
		pthread_cond_signal(&linker->work_added);
	links_move(&linker->to_close, links);
	pthread_mutex_unlock(&linker->lock);
}

bool linker_is_idle(struct linker *linker)
{
	bool idle;

	pthread_mutex_lock(&linker->lock);
	idle = !linker->to_close.size && !linker->closing;
	pthread_mutex_unlock(&linker->lock);
	return idle;
}

static bool has_attached(struct linker *linker)
{
	struct timespec until = timespec_of(monotonic_ns() + GLANCE_NS);
	bool done;

	pthread_mutex_lock(&linker->lock);
	if (linker->attach)
		pthread_cond_clockwait(&linker->attached, &linker->lock, CLOCK_MONOTONIC, &until);
	done = !linker->attach;
	pthread_mutex_unlock(&linker->lock);
	return done;
}

int linker_run(struct linker *linker, int (*attach)(void *arg), void *arg)
{
	pthread_mutex_lock(&linker->lock);
	linker->attach = attach;
	linker->arg = arg;
	pthread_cond_signal(&linker->work_added);
	pthread_mutex_unlock(&linker->lock);
	while (!has_attached(linker))
		linker->read_ring(linker->ctx);
	return linker->result;
}
