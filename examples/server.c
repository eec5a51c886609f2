// SPDX-License-Identifier: BSD-2-Clause
/*
 * A small key-value server with its own clients, as a lesson in instrumenting.
 *
 *	client --- flow "queued" ---> worker: handle > parse, lookup, render
 *	       <-- flow "reply" -----
 *
 * Most requests are quick. A few are not, and nothing in the code of a request says why: record it
 * and ask `tracer explain`.
 *
 *	cc -O2 -fno-omit-frame-pointer server.c $(pkg-config --cflags --libs tracer-probe) -pthread
 *	sudo tracer -o server.trace -- ./a.out 5
 *	tracer explain server.trace
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <err.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <tracer/probe.h>

#define NR_CLIENTS 4
#define NR_WORKERS 3
#define NR_RECORDS 49152
#define ROWS_PER_GET 200
#define ROWS_PER_EXPORT 25000
#define ROW_BYTES 64
#define LARGE_REPLY_BYTES (128 * 1024UL)
#define THINK_US 1000
#define COMPACT_EVERY_US 200000

struct record {
	uint32_t key;
	uint32_t version;
};

struct request {
	char text[32];
	uint64_t flow; /* a flow's id travels with the work that it stands for */
	sem_t done;
	struct request *next;
};

struct query {
	char op[8];
	unsigned int key;
	size_t rows;
};

static struct {
	pthread_mutex_t lock;
	struct record records[NR_RECORDS];
} store = { .lock = PTHREAD_MUTEX_INITIALIZER };

static struct {
	pthread_mutex_t lock;
	pthread_cond_t filled;
	struct request *head, **tail;
	int depth;
	bool closed;
} queue = { .lock = PTHREAD_MUTEX_INITIALIZER,
	    .filled = PTHREAD_COND_INITIALIZER,
	    .tail = &queue.head };

static atomic_bool stopping;
static atomic_ulong served;

static void queue_put(struct request *request)
{
	/* A flow links work across threads, and measures how long it waited between them. */
	request->flow = TRACER_FLOW_BEGIN("queued");
	request->next = NULL;
	pthread_mutex_lock(&queue.lock);
	*queue.tail = request;
	queue.tail = &request->next;
	/* Arguments are not evaluated unless someone is tracing, so keep side effects out. */
	queue.depth++;
	TRACER_COUNTER("queue-depth", queue.depth);
	pthread_mutex_unlock(&queue.lock);
	pthread_cond_signal(&queue.filled);
}

/* Returns NULL once the queue is closed and empty. */
static struct request *queue_take(void)
{
	struct request *request;

	pthread_mutex_lock(&queue.lock);
	while (!queue.head && !queue.closed)
		pthread_cond_wait(&queue.filled, &queue.lock);
	request = queue.head;
	if (request) {
		queue.head = request->next;
		if (!queue.head)
			queue.tail = &queue.head;
		queue.depth--;
		TRACER_COUNTER("queue-depth", queue.depth);
	}
	pthread_mutex_unlock(&queue.lock);
	return request;
}

static struct query parse(const char *text)
{
	/* A scope is a span to the end of its block. It costs about as much as reading a clock. */
	TRACER_SCOPE("parse");
	struct query query = { 0 };
	size_t length = strcspn(text, " ");

	memcpy(query.op, text, length);
	query.key = strtoul(text + length, NULL, 10);
	query.rows = strcmp(query.op, "export") ? ROWS_PER_GET : ROWS_PER_EXPORT;
	return query;
}

static void lookup(const struct query *query, struct record *found)
{
	/* The span is opened before the lock is taken, so that the wait falls inside it. */
	TRACER_SCOPE("lookup");

	pthread_mutex_lock(&store.lock);
	for (size_t i = 0; i < query->rows; i++)
		found[i] = store.records[(query->key + i) % NR_RECORDS];
	pthread_mutex_unlock(&store.lock);
}

static void render(const struct record *found, size_t rows)
{
	TRACER_SCOPE("render");
	size_t bytes = rows * ROW_BYTES;
	bool large = bytes > LARGE_REPLY_BYTES;
	char *reply = large ? mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
				   -1, 0)
			    : malloc(bytes);

	if (!reply || reply == MAP_FAILED)
		err(1, "cannot allocate a reply");
	/* Allocations are only counted here. The histogram is sent when it is flushed. */
	TRACER_ALLOC("replies", bytes);
	for (size_t i = 0; i < rows; i++)
		snprintf(reply + i * ROW_BYTES, ROW_BYTES, "{\"key\": %u, \"version\": %u}\n",
			 found[i].key, found[i].version);
	if (large) {
		TRACER_MARK("large-reply");
		munmap(reply, bytes);
	} else {
		free(reply);
	}
}

static void handle(struct request *request, struct record *found)
{
	/* A parent scope also reads the counters. That costs a trap, so use one a request. */
	TRACER_PARENT_SCOPE("handle");
	struct query query;

	TRACER_FLOW_END("queued", request->flow);
	query = parse(request->text);
	/* Late fields go onto the open span. explain tells which of them go with slowness. */
	TRACER_ANNOTATE(TRACER_STR("op", query.op), TRACER_U64("key", query.key));
	lookup(&query, found);
	render(found, query.rows);
	request->flow = TRACER_FLOW_BEGIN("reply");
}

static void *worker(void *arg)
{
	struct record *found = calloc(ROWS_PER_EXPORT, sizeof(*found));
	struct request *request;

	if (!found)
		err(1, "cannot start a worker");
	while ((request = queue_take())) {
		handle(request, found);
		served++;
		sem_post(&request->done);
	}
	free(found);
	return arg;
}

static void call(struct request *request, long client_id)
{
	TRACER_PARENT_SCOPE("request", TRACER_I64("client", client_id));

	queue_put(request);
	while (sem_wait(&request->done))
		continue;
	TRACER_FLOW_END("reply", request->flow);
}

static void *client(void *arg)
{
	long id = *(const long *)arg;
	unsigned int seed = id + 1;
	struct request request;

	sem_init(&request.done, 0, 0);
	while (!stopping) {
		const char *op = rand_r(&seed) % 300 ? "get" : "export";

		snprintf(request.text, sizeof(request.text), "%s %d", op, rand_r(&seed));
		call(&request, id);
		usleep(THINK_US / 2 + rand_r(&seed) % THINK_US);
	}
	sem_destroy(&request.done);
	return NULL;
}

static int by_key(const void *a, const void *b)
{
	const struct record *left = a, *right = b;

	return (left->key > right->key) - (left->key < right->key);
}

/* Background work deserves spans too: they are how explain can name what a request waited for. */
static void compact(void)
{
	TRACER_SCOPE("compact", TRACER_U64("records", NR_RECORDS));

	pthread_mutex_lock(&store.lock);
	for (uint32_t i = 0; i < NR_RECORDS; i++) {
		store.records[i].key = (store.records[i].key + i) * 2654435761U;
		store.records[i].version++;
	}
	qsort(store.records, NR_RECORDS, sizeof(*store.records), by_key);
	pthread_mutex_unlock(&store.lock);
}

static void *compactor(void *arg)
{
	while (!stopping) {
		usleep(COMPACT_EVERY_US);
		compact();
		TRACER_ALLOC_FLUSH("replies");
	}
	return arg;
}

/* Reports speak of threads by their names. */
static pthread_t start(const char *name, void *(*run)(void *), void *arg)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, run, arg))
		errx(1, "cannot start a %s thread", name);
	pthread_setname_np(thread, name);
	return thread;
}

int main(int argc, char **argv)
{
	pthread_t workers[NR_WORKERS], clients[NR_CLIENTS], background;
	long ids[NR_CLIENTS];
	char *end = NULL;
	double seconds = argc > 1 ? strtod(argv[1], &end) : 0;

	if (argc > 2 || (end && (*end || !(seconds > 0 && seconds < 1e9))))
		errx(2, "usage: server [SECONDS]   (until interrupted by default)");

	for (int i = 0; i < NR_WORKERS; i++)
		workers[i] = start("worker", worker, NULL);
	background = start("compactor", compactor, NULL);
	for (int i = 0; i < NR_CLIENTS; i++) {
		ids[i] = i;
		clients[i] = start("client", client, &ids[i]);
	}
	printf("ready\n");
	fflush(stdout);

	if (seconds > 0) {
		sleep((unsigned int)seconds);
		usleep((seconds - (unsigned int)seconds) * 1e6);
	} else {
		pause();
	}

	stopping = true;
	for (int i = 0; i < NR_CLIENTS; i++)
		pthread_join(clients[i], NULL);
	pthread_mutex_lock(&queue.lock);
	queue.closed = true;
	pthread_mutex_unlock(&queue.lock);
	pthread_cond_broadcast(&queue.filled);
	for (int i = 0; i < NR_WORKERS; i++)
		pthread_join(workers[i], NULL);
	pthread_join(background, NULL);
	TRACER_ALLOC_FLUSH("replies");
	printf("served %lu requests\n", (unsigned long)served);
	return 0;
}
