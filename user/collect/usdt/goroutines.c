// SPDX-License-Identifier: BSD-2-Clause
/*
 * Calls nest within a goroutine, not within a thread. Its stack moves as it grows, so a call is
 * known by its distance from the stack's top. All of a goroutine's open calls run while the
 * scheduler has it on a thread, and are suspended together.
 */
#include "collect/usdt/goroutines.h"

#include <stdlib.h>

#include "abi/async.h"
#include "collect/counters.h"
#include "collect/usdt/fields.h"

#define MAX_DEPTH 1024
#define MAX_GOROUTINES (256 * KIB)
/* Clear of the ids that the program's own probes and the sockets give out. */
#define ID_TAG (0x60ULL << 56)

/* As in Go's runtime2.go. A goroutine keeps its thread in any other, as in a system call. */
enum go_status {
	GO_RUNNABLE = 1,
	GO_RUNNING = 2,
	GO_WAITING = 4,
	GO_DEAD = 6,
};

struct go_call {
	const struct foreign_span *span;
	uint64_t depth_bytes;
	uint64_t id;
	uint32_t generation;
};

struct goroutine {
	pid_t pid;
	struct go_call restart; /* its next hit of this entry is no new call */
	struct go_call *calls;
	size_t nr_calls;
	size_t capacity;
};

/* The calls that the stream has running on a thread, outermost first. */
struct go_thread {
	uint64_t goroutine;
	struct go_call *runs;
	size_t nr_runs;
	size_t capacity;
	uint32_t nr_breaks;
};

struct go_hit {
	struct goroutines *all;
	struct thread_stream *stream;
	struct go_thread *thread;
	const struct ring_usdt *record; /* NULL if the tracer acts by itself */
	uint64_t address;		/* of the goroutine */
	struct goroutine *goroutine;	/* NULL if it has no open calls */
};

static int add_event(const struct go_hit *hit, struct known_site *site, const uint8_t *payload,
		     const uint8_t *end)
{
	struct record_sink *sink = hit->all->spans->env->coder->sink;
	int number = site_number(site, sink);

	return number < 0 ? number
			  : batch_add(&hit->stream->batch, sink, (uint32_t)number,
				      hit->record ? hit->record->reading.header.ns : 0, payload,
				      (size_t)(end - payload));
}

static uint8_t *id_put(uint8_t *out, uint64_t id)
{
	*out++ = VALUE_U64;
	return varint_put(out, id);
}

static int tell(const struct go_hit *hit, struct known_site *site, const struct go_call *call)
{
	uint8_t payload[1 + VARINT_MAX_BYTES];

	return add_event(hit, site, payload, id_put(payload, call->id));
}

static int add_reading(const struct go_hit *hit, struct known_site *site,
		       const struct go_call *call)
{
	return call->span->counted && hit->record ? counters_put(hit->all->spans->env, hit->stream,
								 site, &hit->record->reading)
						  : 0;
}

static bool follows_scheduler(const struct goroutines *all)
{
	return all->spans->go_scheduler && !span_is_off(all->spans->go_scheduler);
}

static int run(const struct go_hit *hit, const struct go_call *call)
{
	struct go_thread *thread = hit->thread;

	if (!follows_scheduler(hit->all))
		return 0;
	if (array_reserve(thread->runs, thread->capacity, thread->nr_runs + 1))
		return -ENOMEM;
	thread->runs[thread->nr_runs++] = *call;
	return tell(hit, hit->all->run, call) ?: add_reading(hit, hit->all->run, call);
}

static int suspend_all(const struct go_hit *hit)
{
	int err = 0;

	while (!err && hit->thread->nr_runs) {
		const struct go_call *call = &hit->thread->runs[--hit->thread->nr_runs];

		err = add_reading(hit, hit->all->suspend, call)
			      ?: tell(hit, hit->all->suspend, call);
	}
	return err;
}

static int run_all(const struct go_hit *hit)
{
	int err = 0;

	hit->thread->goroutine = hit->address;
	for (size_t i = 0; !err && hit->goroutine && i < hit->goroutine->nr_calls; i++)
		err = run(hit, &hit->goroutine->calls[i]);
	return err;
}

/* After its end. */
static int pop_call(const struct go_hit *hit)
{
	const struct go_call *call = &hit->goroutine->calls[--hit->goroutine->nr_calls];
	struct go_thread *thread = hit->thread;

	if (!thread->nr_runs || thread->runs[thread->nr_runs - 1].id != call->id)
		return 0;
	thread->nr_runs--;
	return tell(hit, hit->all->suspend, call);
}

static const struct go_call *innermost(const struct go_hit *hit)
{
	const struct goroutine *goroutine = hit->goroutine;

	return goroutine && goroutine->nr_calls ? &goroutine->calls[goroutine->nr_calls - 1] : NULL;
}

/* A panic, or runtime.Goexit(), has left the calls that are at least this deep. */
static int abandon_from(const struct go_hit *hit, uint64_t depth_bytes)
{
	uint8_t payload[ASYNC_HEAD_MAX_BYTES];
	const struct go_call *call;
	int err = 0;

	while (!err && (call = innermost(hit)) && call->depth_bytes >= depth_bytes)
		err = add_event(hit, hit->all->steps, payload,
				async_head_put(payload, call->id, ASYNC_ABANDON, 0))
			      ?: pop_call(hit);
	return err;
}

static uint8_t *fields_put(uint8_t *out, const struct go_hit *hit, const struct foreign_site *site)
{
	const uint8_t *first_end;

	return foreign_payload(out, site, hit->record, &first_end);
}

static int take_entry(const struct go_hit *hit, const struct foreign_site *site,
		      struct go_call call)
{
	uint32_t steps =
		ASYNC_BEGIN | (follows_scheduler(hit->all) ? ASYNC_AS_CHILD : ASYNC_STATELESS);
	uint8_t payload[ASYNC_HEAD_MAX_BYTES + PAYLOAD_MAX_BYTES];
	struct goroutine *goroutine = hit->goroutine;
	int err;

	if (goroutine->restart.span == call.span &&
	    goroutine->restart.depth_bytes == call.depth_bytes) {
		goroutine->restart.span = NULL;
		return 0;
	}
	err = abandon_from(hit, call.depth_bytes);
	if (err || goroutine->nr_calls == MAX_DEPTH)
		return err
			       ?: thread_lose(hit->all->spans->env->coder, hit->stream,
					      TRACER_LOSS_LIMIT, 1, 0);
	if (array_reserve(goroutine->calls, goroutine->capacity, goroutine->nr_calls + 1))
		return -ENOMEM;
	if (!goroutine->nr_calls)
		hit->all->spans->env->budget->groups[call.span->group].outermost = true;
	call.id = ID_TAG | ++hit->all->last_id;
	goroutine->calls[goroutine->nr_calls++] = call;
	return add_event(hit, site->roles[0].site, payload,
			 fields_put(async_head_put(payload, call.id, steps, 0), hit, site))
		       ?: run(hit, &call);
}

static int take_exit(const struct go_hit *hit, const struct foreign_site *site, struct go_call here)
{
	uint8_t payload[1 + VARINT_MAX_BYTES + PAYLOAD_MAX_BYTES];
	struct known_site *end = site->roles[0].site;
	const struct go_call *call;
	int err;

	if (site->exit->kind == EXIT_RESTART) {
		hit->goroutine->restart = here;
		return 0;
	}
	err = abandon_from(hit, here.depth_bytes + 1);
	call = innermost(hit);
	if (err || !call || call->depth_bytes != here.depth_bytes || call->span != here.span)
		return err
			       ?: add_event(
					  hit, end, payload,
					  fields_put(id_put(payload, ID_TAG | ++hit->all->last_id),
						     hit, site));
	if (call->generation != here.generation)
		return abandon_from(hit, here.depth_bytes);
	err = add_reading(hit, end, call);
	err = err ?: add_event(hit, end, payload, fields_put(id_put(payload, call->id), hit, site));
	return err ?: pop_call(hit);
}

static int take_status(const struct go_hit *hit, enum go_status status)
{
	bool is_here = hit->thread->goroutine == hit->address;
	int err = 0;

	if (status == GO_RUNNING)
		return is_here && hit->thread->nr_runs ? 0 : suspend_all(hit) ?: run_all(hit);
	if (status == GO_DEAD)
		return abandon_from(hit, 0);
	if (status != GO_RUNNABLE && status != GO_WAITING)
		return 0;
	for (size_t i = 0;
	     !err && status == GO_RUNNABLE && hit->goroutine && i < hit->goroutine->nr_calls; i++)
		err = tell(hit, hit->all->ready, &hit->goroutine->calls[i]);
	return err || !is_here ? err : suspend_all(hit);
}

static int take_call(struct go_hit *hit, const struct foreign_site *site, uint64_t stack_top)
{
	struct go_call call = { .span = site->roles[0].span,
				.depth_bytes = stack_top - hit->record->stack_pointer,
				.generation = hit->all->generation };
	/* While another's calls run here, this is the runtime, at work for them on its own stack.
	 */
	int err = hit->thread->nr_runs ? 0 : run_all(hit);

	return err ?: site->exit ? take_exit(hit, site, call) : take_entry(hit, site, call);
}

static int describe_sites(struct goroutines *all)
{
	static const char run[] = "R\0\0"
				  "0\0uid\0",
			  suspend[] = "r\0\0"
				      "0\0uid\0";
	static const char ready[] = "W\0\0"
				    "0\0uid\0",
			  steps[] = "Z\0\0"
				    "0\0" ASYNC_HEAD_FIELDS;
	int err = foreign_site_for(all->spans, run, sizeof(run), &all->run);

	err = err ?: foreign_site_for(all->spans, suspend, sizeof(suspend), &all->suspend);
	err = err ?: foreign_site_for(all->spans, ready, sizeof(ready), &all->ready);
	return err ?: foreign_site_for(all->spans, steps, sizeof(steps), &all->steps);
}

/* Finds a zeroed value, or makes one. */
static void *get_or_add(struct map *map, uint64_t key, size_t size)
{
	void *value = map_get(map, key);

	if (!value && (value = calloc(1, size)) && map_put(map, key, value)) {
		free(value);
		return NULL;
	}
	return value;
}

static struct go_thread *thread_of(struct goroutines *all, const struct thread_stream *stream)
{
	struct go_thread *thread =
		get_or_add(&all->threads, stream->batch.header.tid, sizeof(*thread));

	if (thread && thread->nr_breaks != stream->nr_breaks) {
		thread->nr_breaks = stream->nr_breaks;
		thread->nr_runs = 0;
	}
	return thread;
}

static void free_goroutine(struct goroutine *goroutine)
{
	free(goroutine->calls);
	free(goroutine);
}

static void free_thread(struct go_thread *thread)
{
	if (thread)
		free(thread->runs);
	free(thread);
}

int goroutines_take_hit(struct goroutines *all, struct thread_stream *thread,
			const struct foreign_site *site, const struct ring_usdt *record)
{
	const __u64 *values = call_values_of(site, record);
	const uint64_t identity[] = { thread->batch.header.pid, values[0] };
	struct go_hit hit = { all, thread, thread_of(all, thread), record, values[0], NULL };
	uint64_t key = hash_bytes(identity, sizeof(identity));
	int err = all->steps ? 0 : describe_sites(all);

	if (err || !hit.thread || record->reading.header.ns < site->roles[0].span->on_from_ns ||
	    !call_hit_counts(site, record))
		return hit.thread ? err : -ENOMEM;
	hit.goroutine = map_get(&all->by_address, key);
	if (site->roles[0].kind == ROLE_GO_STATUS) {
		err = take_status(&hit, (enum go_status)(uint32_t)values[1]);
	} else if (record->outcomes[site->nr_fields + 1] & USDT_FAULT ||
		   (!hit.goroutine && all->by_address.size == MAX_GOROUTINES)) {
		return thread_lose(all->spans->env->coder, thread, TRACER_LOSS_LIMIT, 1, 0);
	} else {
		hit.goroutine = get_or_add(&all->by_address, key, sizeof(*hit.goroutine));
		if (!hit.goroutine)
			return -ENOMEM;
		hit.goroutine->pid = (pid_t)identity[0];
		err = take_call(&hit, site, values[1]);
	}
	if (hit.goroutine && !hit.goroutine->nr_calls && !hit.goroutine->restart.span)
		free_goroutine(map_remove(&all->by_address, key));
	return err;
}

int goroutines_lose_scheduler(struct goroutines *all)
{
	struct transcoder *coder = all->spans->env->coder;
	int err = 0;

	all->generation++;
	map_for_each(&all->threads, slot) {
		struct go_hit hit = { all,	   map_get(&coder->threads, slot->key),
				      slot->value, NULL,
				      0,	   NULL };

		if (err || !hit.stream)
			continue;
		thread_mark_dirty(coder, hit.stream);
		err = suspend_all(&hit);
	}
	return err;
}

void goroutines_forget_thread(struct goroutines *all, pid_t tid)
{
	free_thread(map_remove(&all->threads, (uint64_t)tid));
}

void goroutines_forget_process(struct goroutines *all, pid_t pid)
{
	struct map others = { 0 };

	map_for_each(&all->by_address, slot)
		if (((struct goroutine *)slot->value)->pid == pid ||
		    map_put(&others, slot->key, slot->value))
			free_goroutine(slot->value);
	map_release(&all->by_address);
	all->by_address = others;
}

void goroutines_release(struct goroutines *all)
{
	map_for_each(&all->by_address, slot)
		free_goroutine(slot->value);
	map_for_each(&all->threads, slot)
		free_thread(slot->value);
	map_release(&all->by_address);
	map_release(&all->threads);
}
