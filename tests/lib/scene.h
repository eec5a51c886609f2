/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A script told as threads that each keep their own clock, for tests of explain. Times are in
 * microseconds, and everything is freed when the test ends.
 */
#ifndef LIB_SCENE_H
#define LIB_SCENE_H

#include "abi/async.h"
#include "lib/e2e.h"
#include "lib/script.h"

enum scene_counter {
	SCENE_CYCLES,
	SCENE_INSTRUCTIONS,
	SCENE_FAULTS,
	SCENE_COUNTERS
};

struct scene {
	struct script *script;
	uint64_t last_flow;
	unsigned short random[3];
	const char *text; /* of the latest scene_explain() */
};

/* 2001-09-09 01:46:40 UTC */
#define SCENE_STARTED_AT 1000000000
/* In microseconds. */
#define SCENE_SAMPLE_PERIOD 1000

struct actor {
	struct scene *scene;
	pid_t tid;
	pid_t pid; /* as a waker; 0 for SCRIPT_PID */
	const char *name;
	double now;
	uint64_t counters[SCENE_COUNTERS];
	const char *open[64];
	size_t depth;
	uint64_t counted;	  /* a bit for each of those */
	const char *stack;	  /* of its blocks, or NULL */
	const char *kernel_stack; /* likewise; NULL is a read of a pipe */
	bool stack_cut;
	const char *file; /* its blocks are on the disk "sda1", for this; or NULL */
};

struct scene *scene_new(enum tracer_origin origin);

struct actor *actor_new(struct scene *scene, pid_t tid, const char *name);
/* From 0 to 1. */
double scene_random(struct scene *scene);

/* Its clock never goes back. Returns the actor. */
struct actor *at(struct actor *actor, double time);
/* It runs 1,000 cycles and 2,000 instructions in each microsecond. */
void run(struct actor *actor, double time);
void enter(struct actor *actor, const char *span);
/* The same for a span that reads the counters. */
void enter_counted(struct actor *actor, const char *span);
void leave(struct actor *actor);
/* Runs for a time inside a span. */
void work(struct actor *actor, const char *span, double time);
void annotate(struct actor *actor, const char *field, uint64_t value);
void annotate_text(struct actor *actor, const char *field, const char *value);
void mark(struct actor *actor, const char *name);
uint64_t flow_send(struct actor *actor, const char *flow);
void flow_take(struct actor *actor, const char *flow, uint64_t id);

/* Takes enum async_step @steps, as a collector does. @fields is NULL, or as "op=GET,bytes_in=3". */
void async_steps(struct actor *actor, const char *span, uint64_t id, uint32_t steps, double age,
		 const char *fields);

/* A CPU sample, now. A stack has a function a line, innermost first; "" is lost, NULL none. */
void sample(struct actor *actor, const char *user, const char *kernel);

/* @waker may be NULL. After the block it waits @delay for a CPU. */
void block(struct actor *actor, enum tracer_wait wait, double time, const struct actor *waker,
	   double delay);
/* It blocks for good. */
void block_forever(struct actor *actor, enum tracer_wait wait);
/* The task iterator finds it blocked at @time: since its own time, if @seen. @owner may be NULL. */
void found_blocked(const struct actor *actor, double time, bool seen, const struct actor *owner);
/* It gets a CPU, and was not seen leaving one. */
void resume_unseen(struct actor *actor);
/* With no @holder it is throttled. */
void preempt(struct actor *actor, double time, const struct actor *holder);

/* The JSON of explain. @span and @filter may be NULL. */
json_t *scene_explain(struct scene *scene, const char *span, const struct tracer_filter *filter);

#endif /* LIB_SCENE_H */
