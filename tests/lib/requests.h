/* SPDX-License-Identifier: BSD-2-Clause */
/* Requests from sockets in a scene, of which some rounds have a planted fault. */
#ifndef LIB_REQUESTS_H
#define LIB_REQUESTS_H

#include "lib/scene.h"

#define REQUEST "socket:request"
#define CALL "socket:call"
#define ROUNDS 400
#define PERIOD 50000.0
#define EXTRA 20000.0
#define SERVICE 20.0
#define GET "op=GET,peer=10.0.0.1:4000"
#define KEYS "op=KEYS,peer=10.0.0.2:50412"
#define SCAN "dictNext\nkeysCommand\nmain"

static inline bool is_planted(int round)
{
	return round % 20 == 10;
}

/* Reads a request that arrived at @arrival. Gives its id. */
static inline uint64_t take(struct actor *actor, double arrival, const char *fields)
{
	uint64_t id = ++actor->scene->last_flow;

	async_steps(actor, REQUEST, id, ASYNC_BEGIN | ASYNC_READY | ASYNC_RUN, actor->now - arrival,
		    fields);
	return id;
}

static inline void step(struct actor *actor, uint64_t id, uint32_t steps)
{
	async_steps(actor, REQUEST, id, steps, 0, NULL);
}

static inline void reply(struct actor *actor, uint64_t id)
{
	step(actor, id, ASYNC_RUN | ASYNC_END);
}

static inline void serve(struct actor *actor, double arrival, const char *fields)
{
	uint64_t id = take(actor, arrival, fields);

	run(actor, SERVICE);
	reply(actor, id);
}

static inline void compute(struct actor *actor, double time, const char *stack)
{
	for (int i = 0; i < (int)(time / SCENE_SAMPLE_PERIOD); i++) {
		run(actor, SCENE_SAMPLE_PERIOD / 2.0);
		sample(actor, stack, NULL);
		run(actor, SCENE_SAMPLE_PERIOD / 2.0);
	}
}

static inline double poll_until(struct actor *actor, double time)
{
	block(actor, TRACER_WAIT_IO, time - actor->now, NULL, 0);
	return time;
}

static inline json_t *first_cause(struct scene *scene, const char *state)
{
	json_t *json = scene_explain(scene, NULL, NULL);

	assert_string_equal(json_text(json, "name"), REQUEST);
	assert_string_equal(json_text(json, "causes/0/state"), state);
	assert_int_equal(json_array_size(json_at(json, "hops")), 0);
	return json_at(json, "causes/0");
}

static inline void assert_no_request(json_t *cause)
{
	assert_true(json_is_null(json_at(cause, "request")));
}

static inline void slow_request(struct actor *loop, const char *fields)
{
	uint64_t id = take(loop, loop->now, fields);

	compute(loop, EXTRA, SCAN);
	async_steps(loop, REQUEST, id, ASYNC_END, 0, "bytes_out=5");
}

#endif /* LIB_REQUESTS_H */
