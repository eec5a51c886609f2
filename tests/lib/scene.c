// SPDX-License-Identifier: BSD-2-Clause
/* Scripts told as threads that each keep their own clock. */
#include "lib/scene.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "report/explain.h"

static void free_script(void *script)
{
	script_free(script);
}

struct scene *scene_new(enum tracer_origin origin)
{
	struct scene *scene = test_defer(free, calloc(1, sizeof(*scene)));
	const struct tracer_info info = {
		.origin = origin,
		.started_at_ns = SCENE_STARTED_AT * NS_PER_S,
		.probe_cost_ns = TRACER_UNKNOWN,
		.sample_period_ns = origin == TRACER_ORIGIN_BPF ? SCENE_SAMPLE_PERIOD * 1000 : 0,
		.empty_span_ns = TRACER_UNKNOWN,
		.nr_counters = origin == TRACER_ORIGIN_BPF ? SCENE_COUNTERS : 0,
		.counters = { "cycles", "instructions", "page-faults" },
	};

	scene->script = test_defer(free_script, script_new(&info));
	return scene;
}

struct actor *actor_new(struct scene *scene, pid_t tid, const char *name)
{
	struct actor *actor = test_defer(free, calloc(1, sizeof(*actor)));
	const struct tracer_lifecycle start = { TRACER_THREAD_START, 0 };

	*actor = (struct actor){ .scene = scene, .tid = tid, .name = name, .now = 1 };
	batch_add_lifecycle(script_thread(scene->script, tid), script_sink(scene->script), 0,
			    &start, name);
	return actor;
}

double scene_random(struct scene *scene)
{
	return erand48(scene->random);
}

static uint64_t in_ns(double time)
{
	return (uint64_t)(time * 1000);
}

static uint32_t site(struct actor *actor, enum site_kind kind, const char *name, const char *fields)
{
	return script_site(actor->scene->script, kind, name, fields);
}

static void emit(struct actor *actor, uint32_t number, const uint8_t *payload, const uint8_t *end)
{
	script_event(actor->scene->script, actor->tid, in_ns(actor->now), number, payload,
		     payload ? (size_t)(end - payload) : 0);
}

#define EMIT_VARINTS(actor, number, ...)                                                  \
	SCRIPT_VARINTS((actor)->scene->script, (actor)->tid, in_ns((actor)->now), number, \
		       __VA_ARGS__)

struct actor *at(struct actor *actor, double time)
{
	if (time > actor->now)
		actor->now = time;
	return actor;
}

void run(struct actor *actor, double time)
{
	actor->now += time;
	actor->counters[SCENE_CYCLES] += in_ns(time);
	actor->counters[SCENE_INSTRUCTIONS] += 2 * in_ns(time);
}

static void read_counters(struct actor *actor, uint32_t number)
{
	EMIT_VARINTS(actor, EVENT_COUNTER_READING, number, 0, (1 << SCENE_COUNTERS) - 1,
		     actor->counters[0], actor->counters[1], actor->counters[2]);
}

void enter(struct actor *actor, const char *span)
{
	assert_true(actor->depth < ARRAY_SIZE(actor->open));
	actor->open[actor->depth++] = span;
	emit(actor, site(actor, SITE_BEGIN, span, NULL), NULL, NULL);
}

void enter_counted(struct actor *actor, const char *span)
{
	enter(actor, span);
	actor->counted |= 1ULL << (actor->depth - 1);
	read_counters(actor, site(actor, SITE_BEGIN, span, NULL));
}

void leave(struct actor *actor)
{
	uint32_t number = site(actor, SITE_END, actor->open[--actor->depth], NULL);

	if (actor->counted >> actor->depth & 1)
		read_counters(actor, number);
	actor->counted &= ~(1ULL << actor->depth);
	emit(actor, number, NULL, NULL);
}

void work(struct actor *actor, const char *span, double time)
{
	enter(actor, span);
	run(actor, time);
	leave(actor);
}

static uint32_t annotation(struct actor *actor, enum value_tag tag, const char *field)
{
	char fields[256];

	snprintf(fields, sizeof(fields), "%c%s", tag, field);
	return site(actor, SITE_ANNOTATE, "annotate", fields);
}

void annotate(struct actor *actor, const char *field, uint64_t value)
{
	EMIT_VARINTS(actor, annotation(actor, VALUE_U64, field), VALUE_U64, value);
}

static uint8_t *put_text(uint8_t *out, const char *text)
{
	return blob_put(out, text, strlen(text));
}

void annotate_text(struct actor *actor, const char *field, const char *value)
{
	uint8_t payload[1024] = { VALUE_STR };

	emit(actor, annotation(actor, VALUE_STR, field), payload, put_text(payload + 1, value));
}

void mark(struct actor *actor, const char *name)
{
	emit(actor, site(actor, SITE_MARK, name, NULL), NULL, NULL);
}

uint64_t flow_send(struct actor *actor, const char *flow)
{
	uint64_t id = ++actor->scene->last_flow;

	EMIT_VARINTS(actor, site(actor, SITE_FLOW_BEGIN, flow, "uid"), VALUE_U64, id);
	return id;
}

void flow_take(struct actor *actor, const char *flow, uint64_t id)
{
	EMIT_VARINTS(actor, site(actor, SITE_FLOW_END, flow, "uid"), VALUE_U64, id);
}

void async_steps(struct actor *actor, const char *span, uint64_t id, uint32_t steps, double age,
		 const char *fields)
{
	uint8_t payload[1024], *out = async_head_put(payload, id, steps, in_ns(age));
	char names[256] = "uid,usteps,uage_ns", text[512], *rest = fields ? text : NULL;

	snprintf(text, sizeof(text), "%s", fields ?: "");
	while (rest) {
		char *value = strsep(&rest, ","), *name = strsep(&value, "="), *end;
		uint64_t number = strtoull(value, &end, 10);
		size_t used = strlen(names);

		*out++ = *end ? VALUE_STR : VALUE_U64;
		snprintf(names + used, sizeof(names) - used, ",%c%s", out[-1], name);
		out = *end ? put_text(out, value) : varint_put(out, number);
	}
	emit(actor, site(actor, SITE_ASYNC_STEPS, span, names), payload, out);
}

static uint8_t *put_task(uint8_t *out, const struct actor *task)
{
	out = varint_put(varint_put(out, task ? task->pid ?: SCRIPT_PID : 0), task ? task->tid : 0);
	return put_text(out, task ? task->name : "");
}

static void switch_out(struct actor *actor, enum tracer_wait wait)
{
	uint8_t payload[1024], *out = varint_put(varint_put(payload, 0), 1 + wait);

	if (actor->file) {
		out = blob_put(varint_put(out, 1), actor->file, strlen(actor->file) + 1);
		out = blob_put(out, "sda1", sizeof("sda1"));
	}
	emit(actor, EVENT_SWITCH_OUT, payload, out);
}

void block(struct actor *actor, enum tracer_wait wait, double time, const struct actor *waker,
	   double delay)
{
	uint8_t payload[1024] = { 0 }, *out = payload + 1;
	struct script *script = actor->scene->script;

	switch_out(actor, wait);
	actor->now += time + delay;
	out = varint_put(varint_put(out, 1 + in_ns(delay)), 0);
	out = put_task(put_task(out, waker), NULL);
	if (actor->stack)
		EMIT_VARINTS(actor, EVENT_BLOCK_STACKS,
			     script_stack(script,
					  actor->kernel_stack
						  ?: "__schedule\nschedule\npipe_read\nvfs_read",
					  0),
			     script_stack(script, actor->stack,
					  actor->stack_cut ? TRACER_STACK_CUT : 0));
	emit(actor, EVENT_SWITCH_IN, payload, out);
}

static uint64_t stack_of(struct actor *actor, const char *functions)
{
	if (!functions || !*functions)
		return functions ? STACK_LOST : STACK_NONE;
	return script_stack(actor->scene->script, functions, 0);
}

void sample(struct actor *actor, const char *user, const char *kernel)
{
	EMIT_VARINTS(actor, EVENT_CPU_SAMPLE, stack_of(actor, kernel), stack_of(actor, user),
		     user ? 0 : TRACER_SAMPLE_INTERRUPT, 0);
}

void block_forever(struct actor *actor, enum tracer_wait wait)
{
	EMIT_VARINTS(actor, EVENT_SWITCH_OUT, 0, 1 + wait);
}

void found_blocked(const struct actor *actor, double time, bool seen, const struct actor *owner)
{
	struct script *script = actor->scene->script;
	struct stack_numbers stacks = { script_stack(script, actor->kernel_stack ?: "schedule", 0),
					script_stack(script, actor->stack, 0) };
	uint8_t payload[1024], *out = put_task(stack_numbers_put(payload, stacks), actor);

	out = varint_put(out, seen ? 1 + in_ns(time) - in_ns(actor->now) : 0);
	out = varint_put(varint_put(out, TRACER_WAIT_FUTEX), false);
	out = varint_put(varint_put(out, actor->tid), owner ? owner->tid : 0);
	batch_add(script_thread(script, 0), script_sink(script), EVENT_BLOCKED_THREAD, in_ns(time),
		  payload, (size_t)(out - payload));
}

void resume_unseen(struct actor *actor)
{
	uint8_t payload[1024] = { 0 };

	emit(actor, EVENT_SWITCH_IN, payload, put_task(put_task(payload + 3, NULL), NULL));
}

void preempt(struct actor *actor, double time, const struct actor *holder)
{
	uint8_t payload[1024] = { 0 }, *out = payload + 2;

	EMIT_VARINTS(actor, EVENT_SWITCH_OUT, 0, 0);
	actor->now += time;
	out = varint_put(out, holder ? 0 : in_ns(time));
	emit(actor, EVENT_SWITCH_IN, payload, put_task(put_task(out, NULL), holder));
}

static struct tracer_cursor *open_script(const struct tracer_cursor_opts *opts, void *script,
					 struct tracer_error *error)
{
	return script_cursor(script, opts);
}

json_t *scene_explain(struct scene *scene, const char *span, const struct tracer_filter *filter)
{
	const struct tail_opts opts = { .open = open_script,
					.ctx = scene->script,
					.name = span,
					.filter = filter,
					.timelines = true };
	struct buffer text = { 0 }, json = { 0 };
	struct tracer_error error;
	struct tail *tail = tail_explain(&opts, &error);

	if (!tail)
		FAIL("%s", error.cause);
	assert_int_equal(explain_text(tail, 0, &text) | buffer_append(&text, "", 1), 0);
	assert_int_equal(explain_json(tail, &json) | buffer_append(&json, "", 1), 0);
	tail_free(tail);
	scene->text = test_defer(free, text.data);
	return json_parse(test_defer(free, json.data));
}
