// SPDX-License-Identifier: BSD-2-Clause
/*
 * example_requests KIND FILE [TRACEPARENT...]: writes a recording of requests for the OTLP export.
 *
 *	contexts	a "session" around a "request" for each TRACEPARENT, with a "parse" in it
 *	sockets		two overlapping HTTP requests in a "loop", one of which calls a database
 *	large		a "request" around 20,000 "row" spans, and then a pause of a second
 */
#include <stdlib.h>

#include "lib/script.h"

#define LOOP 1
#define POOL 2
#define TRACEPARENT "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"

#define TEXTS(...) ((const char *const[]){ __VA_ARGS__, NULL })

static uint64_t at(uint64_t us)
{
	return NS_PER_S + us * NS_PER_US;
}

/* An @id of 0 is left out. */
static void emit(struct script *script, pid_t tid, uint64_t us, uint32_t site, uint64_t id,
		 const char *const *texts)
{
	uint8_t payload[1024], *end = payload;

	if (id) {
		*end++ = VALUE_U64;
		end = varint_put(end, id);
	}
	for (; texts && *texts; texts++) {
		*end++ = VALUE_STR;
		end = blob_put(end, *texts, strlen(*texts));
	}
	script_event(script, tid, at(us), site, payload, (size_t)(end - payload));
}

static void work(struct script *script, pid_t tid, uint64_t from_us, uint64_t to_us,
		 const char *name)
{
	script_begin(script, tid, at(from_us), name);
	script_end(script, tid, at(to_us), name);
}

static void contexts(struct script *script, char **traceparents)
{
	uint64_t us = 0;

	script_begin(script, LOOP, at(us), "session");
	for (; *traceparents; traceparents++, us += 10) {
		emit(script, LOOP, us + 1,
		     script_site(script, SITE_BEGIN, "request", "straceparent"), 0,
		     TEXTS(*traceparents));
		work(script, LOOP, us + 2, us + 3, "parse");
		script_end(script, LOOP, at(us + 4), "request");
	}
	script_end(script, LOOP, at(us), "session");
}

static void sockets(struct script *script)
{
	const char *begin_fields = "uid,sprotocol,sop,speer,straceparent";
	uint32_t request = script_site(script, SITE_ASYNC_BEGIN, "socket:request", begin_fields);
	uint32_t reply = script_site(script, SITE_ASYNC_END, "socket:request", "uid,sstatus");
	uint32_t call = script_site(script, SITE_ASYNC_BEGIN, "socket:call", begin_fields);
	uint32_t answer = script_site(script, SITE_ASYNC_END, "socket:call", "uid");
	uint32_t run = script_site(script, SITE_ASYNC_RUN, "", "uid");
	uint32_t suspend = script_site(script, SITE_ASYNC_SUSPEND, "", "uid");

	script_begin(script, LOOP, at(0), "loop");
	emit(script, LOOP, 10, request, 1,
	     TEXTS("http", "GET /users/{id}", "[::1]:50412", TRACEPARENT));
	emit(script, LOOP, 10, run, 1, NULL);
	work(script, LOOP, 11, 15, "parse");
	emit(script, LOOP, 20, call, 2, TEXTS("postgresql", "select $1", "10.0.0.7:5432", ""));
	emit(script, LOOP, 20, suspend, 1, NULL);
	emit(script, LOOP, 30, request, 3, TEXTS("http", "POST /login", "10.0.0.9:4000", ""));
	emit(script, LOOP, 30, run, 3, NULL);
	work(script, LOOP, 31, 39, "hash");
	emit(script, LOOP, 40, reply, 3, TEXTS("404"));
	emit(script, LOOP, 40, suspend, 3, NULL);
	emit(script, LOOP, 90, answer, 2, NULL);
	script_end(script, LOOP, at(95), "loop");

	emit(script, POOL, 100, run, 1, NULL);
	script_begin(script, POOL, at(101), "render");
	emit(script, POOL, 102, script_site(script, SITE_MARK, "cache-miss", NULL), 0, NULL);
	SCRIPT_VARINTS(script, POOL, at(103), EVENT_SWITCH_OUT, 0, 1 + TRACER_WAIT_IO);
	SCRIPT_VARINTS(script, POOL, at(2103), EVENT_SWITCH_IN, 0, 1, 0);
	script_end(script, POOL, at(2109), "render");
	emit(script, POOL, 2110, reply, 1, TEXTS("503"));
	emit(script, POOL, 2110, suspend, 1, NULL);
}

static void large(struct script *script)
{
	emit(script, LOOP, 0, script_site(script, SITE_BEGIN, "request", "straceparent"), 0,
	     TEXTS(TRACEPARENT));
	script_begin(script, LOOP, at(0), "scan");
	for (uint64_t us = 0; us < 20000; us++)
		work(script, LOOP, us, us + 1, "row");
	script_end(script, LOOP, at(20000), "scan");
	script_end(script, LOOP, at(1020000), "request");
}

int main(int argc, char **argv)
{
	const struct tracer_info info = { .started_at_ns = 1767225600 * NS_PER_S, /* 2026 begins */
					  .start_ns = at(0),
					  .target = "/usr/bin/shop --port 80" };
	struct script *script;

	if (argc < 3)
		return 2;
	script = script_new(&info);
	if (!strcmp(argv[1], "contexts"))
		contexts(script, argv + 3);
	else if (!strcmp(argv[1], "sockets"))
		sockets(script);
	else
		large(script);
	script_save(script, argv[2]);
	script_free(script);
	return 0;
}
