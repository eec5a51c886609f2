// SPDX-License-Identifier: BSD-2-Clause
/*
 * example_trace KIND FILE: writes a recording whose every figure is known.
 *
 *	story	one of each kind of event; its times are 1 s plus the microseconds given below
 *	hostile	names, keys and values that try to be something other than text
 *	ties	random nested spans that often start or end together, each named START-END-DEPTH
 *	silent	the story of the worker alone, so that the process's first thread has no event
 *	names	more names than any format keeps a table of
 *	async	requests that overlap, of the program's and as a collector infers them
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "abi/async.h"
#include "lib/script.h"
#include "lib/test.h"

#define SERVER 1
#define WORKER 7
#define FLOW_ID 9007199254740993ULL /* no double has this value */
#define HOSTILE "a\"b\\c\n\033[31m</script>*/\xff\xc3z\xc3\xa9"

struct payload {
	uint8_t bytes[512];
	uint8_t *end;
};

static uint64_t at(uint64_t us)
{
	return NS_PER_S + us * NS_PER_US;
}

static void add_number(struct payload *payload, enum value_tag tag, uint64_t value)
{
	*payload->end++ = (uint8_t)tag;
	payload->end = varint_put(payload->end, value);
}

static void add_double(struct payload *payload, double value)
{
	*payload->end++ = VALUE_F64;
	payload->end = mempcpy(payload->end, &value, sizeof(value));
}

static void add_data(struct payload *payload, unsigned int tag, const char *data, size_t size)
{
	*payload->end++ = (uint8_t)tag;
	payload->end = blob_put(payload->end, data, size);
}

static void add_blob(struct payload *payload, const char *text)
{
	payload->end = blob_put(payload->end, text, strlen(text));
}

static void add_task(struct payload *payload, pid_t pid, const char *name)
{
	payload->end = varint_put(varint_put(payload->end, (uint64_t)pid), (uint64_t)pid);
	add_blob(payload, name);
}

/* Empties the payload for the next event. */
static void emit(struct script *script, pid_t tid, uint64_t us, uint32_t number,
		 struct payload *payload)
{
	script_event(script, tid, at(us), number, payload->bytes,
		     (size_t)(payload->end - payload->bytes));
	payload->end = payload->bytes;
}

static void lifecycle(struct script *script, pid_t tid, uint64_t us,
		      enum tracer_lifecycle_kind kind, const char *name)
{
	batch_add_lifecycle(script_thread(script, tid), script_sink(script), at(us),
			    &(struct tracer_lifecycle){ kind, 0 }, name);
}

static void server_story(struct script *script, struct payload *payload)
{
	lifecycle(script, SERVER, 0, TRACER_THREAD_START, "server");
	script_begin(script, SERVER, at(10), "accept");
	add_number(payload, VALUE_U64, FLOW_ID);
	emit(script, SERVER, 20, script_site(script, SITE_FLOW_BEGIN, "queued", "uid"), payload);
	add_number(payload, VALUE_I64, zigzag_encode(3));
	emit(script, SERVER, 25, script_site(script, SITE_COUNTER, "depth", "ivalue"), payload);
	script_end(script, SERVER, at(30), "accept");

	add_data(payload, VALUE_STR | VALUE_CUT, "ann", 3);
	add_number(payload, VALUE_I64, zigzag_encode(-3));
	add_double(payload, 0.5);
	add_double(payload, NAN);
	add_number(payload, VALUE_U64, UINT64_MAX);
	add_data(payload, VALUE_BYTES, "\0\377", 2);
	add_number(payload, VALUE_NULL, NULL_UNREADABLE);
	emit(script, SERVER, 40,
	     script_site(script, SITE_EVENT, "login",
			 "suser,itries,fratio,fnan,ubig,bkey,smissing"),
	     payload);
	script_begin(script, SERVER, at(260), "shutdown");
	emit(script, SERVER, 300, script_site(script, SITE_MARK, "tick", NULL), payload);
}

/* 150 us, of which 50 blocked and 10 waiting for a CPU. One counter is read, and one fails. */
static void request_story(struct script *script, struct payload *payload)
{
	uint32_t begin = script_site(script, SITE_BEGIN, "request", "ssql,istatus");
	uint32_t end = script_site(script, SITE_END, "request", NULL);

	add_data(payload, VALUE_STR, "SELECT 1", 8);
	add_number(payload, VALUE_I64, zigzag_encode(100));
	emit(script, WORKER, 50, begin, payload);
	SCRIPT_VARINTS(script, WORKER, at(50), EVENT_COUNTER_READING, begin, 0, 1, 1000);
	script_begin(script, WORKER, at(50), "parse");
	script_end(script, WORKER, at(80), "parse");

	SCRIPT_VARINTS(script, WORKER, at(90), EVENT_SWITCH_OUT, 2, 1 + TRACER_WAIT_FUTEX);
	payload->end = varint_put(varint_put(varint_put(payload->end, 3), 1 + 10 * NS_PER_US), 0);
	add_task(payload, SERVER, "server");
	add_task(payload, 99, "hog");
	add_blob(payload, "futex_wait");
	add_blob(payload, "lock_table\nmain");
	*payload->end++ = 0;
	emit(script, WORKER, 150, EVENT_SWITCH_IN, payload);

	add_number(payload, VALUE_I64, zigzag_encode(200));
	emit(script, WORKER, 160, script_site(script, SITE_ANNOTATE, "", "istatus"), payload);
	SCRIPT_VARINTS(script, WORKER, at(200), EVENT_COUNTER_READING, end, 0, 1, 1042);
	emit(script, WORKER, 200, end, payload);
}

static void worker_story(struct script *script, struct payload *payload)
{
	lifecycle(script, WORKER, 1, TRACER_THREAD_START, "worker");
	SCRIPT_VARINTS(script, WORKER, at(5), EVENT_SWITCH_IN, 2, 0, 0, 0, 0, 0, 0, 0, 0);
	add_number(payload, VALUE_U64, FLOW_ID);
	emit(script, WORKER, 45, script_site(script, SITE_FLOW_END, "queued", "uid"), payload);
	request_story(script, payload);
	add_number(payload, VALUE_I64, zigzag_encode(-1));
	emit(script, WORKER, 202, script_site(script, SITE_COUNTER, "depth", "ivalue"), payload);
	SCRIPT_VARINTS(script, WORKER, at(205), script_site(script, SITE_ALLOC_FLUSH, "heap", NULL),
		       116, alloc_bucket(8), 2, alloc_bucket(100), 1);
	script_begin(script, WORKER, at(210), "reply");
	batch_add_loss(script_thread(script, WORKER), script_sink(script), at(230),
		       &(struct tracer_loss){ TRACER_LOSS_OVERFLOW, 12, 0 }, NULL);
	script_end(script, WORKER, at(240), "reply");
	lifecycle(script, WORKER, 250, TRACER_THREAD_EXIT, NULL);
}

static void story(struct script *script, struct payload *payload)
{
	server_story(script, payload);
	worker_story(script, payload);
}

static void hostile(struct script *script, struct payload *payload)
{
	const char *fields = "s" HOSTILE ",ia-b,ia_b,istruct,i9,bx,ix_length";

	lifecycle(script, SERVER, 0, TRACER_THREAD_START, HOSTILE);
	script_begin(script, SERVER, at(1), HOSTILE);
	add_data(payload, VALUE_STR, HOSTILE "\0end", sizeof(HOSTILE) + 3);
	for (int64_t i = 1; i <= 4; i++)
		add_number(payload, VALUE_I64, zigzag_encode(i));
	add_data(payload, VALUE_BYTES, "\5", 1);
	add_number(payload, VALUE_I64, zigzag_encode(6));
	emit(script, SERVER, 2, script_site(script, SITE_EVENT, HOSTILE, fields), payload);
	add_number(payload, VALUE_I64, 0);
	emit(script, SERVER, 3, script_site(script, SITE_COUNTER, HOSTILE, "ivalue"), payload);
	script_end(script, SERVER, at(4), HOSTILE);
}

/* Fills the time from @start_us to @end_us with spans, none of them empty. */
static void nest(struct script *script, unsigned int *seed, uint64_t start_us, uint64_t end_us,
		 unsigned int depth)
{
	while (depth < 5) {
		uint64_t begin_us = start_us + (unsigned int)rand_r(seed) % 2, length_us;
		char name[64];

		if (begin_us >= end_us)
			return;
		length_us = 1 + (unsigned int)rand_r(seed) % min_u64(end_us - begin_us, 16);
		start_us = begin_us + length_us;
		snprintf(name, sizeof(name), "%lu-%lu-%u", begin_us, start_us, depth);
		script_begin(script, SERVER, at(begin_us), name);
		nest(script, seed, begin_us, start_us, depth + 1);
		script_end(script, SERVER, at(start_us), name);
	}
}

static void names(struct script *script, struct payload *payload)
{
	for (uint64_t i = 0; i < 33000; i++) {
		char name[16];

		snprintf(name, sizeof(name), "m%lu", i);
		emit(script, SERVER, i, script_site(script, SITE_MARK, name, NULL), payload);
	}
}

static void steps(struct script *script, uint64_t us, uint64_t id, uint32_t which, uint64_t age_us)
{
	uint32_t site = script_site(script, SITE_ASYNC_STEPS, "served", "uid,usteps,uage_ns");
	uint8_t head[ASYNC_HEAD_MAX_BYTES];
	uint8_t *end = async_head_put(head, id, which, age_us * NS_PER_US);

	script_event(script, SERVER, at(us), site, head, (size_t)(end - head));
}

static void probe(struct script *script, uint64_t us, enum site_kind kind, const char *name,
		  uint64_t id)
{
	SCRIPT_VARINTS(script, WORKER, at(us), script_site(script, kind, name, "uid"), VALUE_U64,
		       id);
}

static void async(struct script *script)
{
	const uint32_t take = ASYNC_BEGIN | ASYNC_READY | ASYNC_RUN;

	steps(script, 20, 1, take, 10);
	steps(script, 30, 1, ASYNC_SUSPEND | ASYNC_MAY_END | ASYNC_FOR_PEER_TO_READ, 0);
	steps(script, 30, 2, take, 15);
	steps(script, 40, 2, ASYNC_END, 0);
	steps(script, 45, 1, ASYNC_MAY_END, 0);
	steps(script, 50, 3, take, 10);
	steps(script, 60, 3, ASYNC_END, 0);
	steps(script, 70, 4, take, 0);
	steps(script, 75, 4, ASYNC_WITHDRAW, 0);
	steps(script, 80, 1, ASYNC_READY | ASYNC_END_EARLIER, 0);
	steps(script, 90, 5, take, 0);

	probe(script, 10, SITE_ASYNC_BEGIN, "job", FLOW_ID);
	probe(script, 20, SITE_ASYNC_RUN, "", FLOW_ID);
	script_begin(script, WORKER, at(20), "parse");
	script_end(script, WORKER, at(25), "parse");
	probe(script, 26, SITE_ASYNC_BEGIN, "child", 9);
	probe(script, 30, SITE_ASYNC_SUSPEND, "", FLOW_ID);
	probe(script, 35, SITE_ASYNC_END, "child", 9);
	probe(script, 35, SITE_ASYNC_READY, "", FLOW_ID);
	probe(script, 100, SITE_ASYNC_END, "job", FLOW_ID);
}

int main(int argc, char **argv)
{
	struct tracer_info info = { .started_at_ns = 1767225600 * NS_PER_S, /* 2026 begins */
				    .start_ns = at(0),
				    .target = "server",
				    .nr_counters = 2,
				    .counters = { "page-faults", "cycles" } };
	struct payload payload = { .end = payload.bytes };
	unsigned int seed = 1;
	struct script *script;

	if (argc != 3)
		return 2;
	if (!strcmp(argv[1], "hostile"))
		info.target = HOSTILE;
	script = script_new(&info);
	if (!strcmp(argv[1], "story"))
		story(script, &payload);
	else if (!strcmp(argv[1], "hostile"))
		hostile(script, &payload);
	else if (!strcmp(argv[1], "silent"))
		worker_story(script, &payload);
	else if (!strcmp(argv[1], "ties"))
		nest(script, &seed, 0, 300, 0);
	else if (!strcmp(argv[1], "async"))
		async(script);
	else
		names(script, &payload);
	script_save(script, argv[2]);
	script_free(script);
	return 0;
}
