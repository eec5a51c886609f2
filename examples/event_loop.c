// SPDX-License-Identifier: BSD-2-Clause
/*
 * Async spans in an event loop. A request is parsed, waits for a query, and is rendered, while the
 * loop works for others in between. Now and then one is an export, whose rendering holds them up.
 *
 *	cc -O2 -g event_loop.c $(pkg-config --cflags --libs tracer-probe) -pthread -o event_loop
 *	sudo tracer -o loop.trace -- ./event_loop
 *	tracer explain loop.trace
 */
#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <unistd.h>

#include <tracer/probe.h>

#define TICK_US 200
#define EXPORT_EVERY 250

struct request {
	uint64_t span;
	uint64_t query_span;
	unsigned int rows;
	void (*next_step)(struct request *request);
	STAILQ_ENTRY(request) link;
};

STAILQ_HEAD(requests, request);

static struct requests runnable = STAILQ_HEAD_INITIALIZER(runnable);
static struct requests in_database = STAILQ_HEAD_INITIALIZER(in_database);
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
static unsigned long nr_requests = 10000, nr_answered;

__attribute__((noinline)) static void format_rows(unsigned int rows)
{
	for (volatile unsigned int i = 0; i < rows * 2000;)
		i = i + 1;
}

static void render(struct request *request)
{
	{
		TRACER_SCOPE("render");
		format_rows(request->rows);
	}
	TRACER_ASYNC_END("request", request->span, TRACER_U64("rows", request->rows));
	free(request);
	__atomic_add_fetch(&nr_answered, 1, __ATOMIC_RELAXED);
}

static void send_query(struct request *request)
{
	/* It begins in the request's run, so it is the request's child. */
	request->query_span = TRACER_ASYNC_BEGIN("query");
	request->next_step = render;
	pthread_mutex_lock(&lock);
	STAILQ_INSERT_TAIL(&in_database, request, link);
	pthread_mutex_unlock(&lock);
}

static struct request *take_runnable(void)
{
	struct request *request;

	pthread_mutex_lock(&lock);
	while (!(request = STAILQ_FIRST(&runnable)))
		pthread_cond_wait(&has_work, &lock);
	STAILQ_REMOVE_HEAD(&runnable, link);
	pthread_mutex_unlock(&lock);
	return request;
}

static void run_loop(void)
{
	while (nr_answered < nr_requests) {
		struct request *request = take_runnable();
		TRACER_ASYNC_RUN(request->span);

		request->next_step(request);
	}
}

/* The lock is held. */
static void wake(struct request *request)
{
	TRACER_ASYNC_READY(request->span);
	STAILQ_INSERT_TAIL(&runnable, request, link);
}

static void accept_request(bool is_export)
{
	struct request *request = malloc(sizeof(*request));

	if (!request)
		abort();
	*request = (struct request){ .rows = is_export ? 2000 : 10, .next_step = send_query };
	request->span =
		TRACER_ASYNC_BEGIN("request", TRACER_STR("op", is_export ? "export" : "view"));
	wake(request);
}

/* Stands for the network: at each tick a request arrives, and the queries so far are answered. */
static void *run_network(void *unused)
{
	for (unsigned long i = 1; __atomic_load_n(&nr_answered, __ATOMIC_RELAXED) < nr_requests;
	     i++) {
		struct request *request;

		usleep(TICK_US);
		pthread_mutex_lock(&lock);
		while ((request = STAILQ_FIRST(&in_database))) {
			STAILQ_REMOVE_HEAD(&in_database, link);
			TRACER_ASYNC_END("query", request->query_span);
			wake(request);
		}
		if (i <= nr_requests)
			accept_request(i % EXPORT_EVERY == 0);
		pthread_mutex_unlock(&lock);
		pthread_cond_signal(&has_work);
	}
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t network;

	if (argc > 1)
		nr_requests = strtoul(argv[1], NULL, 10);
	if (pthread_create(&network, NULL, run_network, NULL))
		return 1;
	run_loop();
	return pthread_join(network, NULL);
}
