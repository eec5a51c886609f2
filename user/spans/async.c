// SPDX-License-Identifier: BSD-2-Clause
/* Keeping async spans by id. */
#include "spans/async.h"

#include <stdlib.h>

#define MAX_AWAITED 65536
/* A span's memory goes to the next with its buffer of fields, unless that is larger. */
#define MAX_REUSED_FIELD_BYTES 512

struct async_span *async_find(const struct async_table *table, pid_t pid, uint64_t id)
{
	struct async_span *async = map_get(&table->by_key, async_key(pid, id));

	return async && async->pid == pid && async->verdict == TRACER_SPAN_OPEN ? async : NULL;
}

struct async_span *async_in_the_way(const struct async_table *table, pid_t pid, uint64_t id)
{
	if (table->used_bytes > SPANS_MAX_BYTES && !TAILQ_EMPTY(&table->open))
		return TAILQ_FIRST(&table->open);
	return map_get(&table->by_key, async_key(pid, id));
}

static struct async_span *take_unused(struct async_table *table)
{
	struct async_span *async = TAILQ_FIRST(&table->unused);

	if (!async)
		return calloc(1, sizeof(*async));
	TAILQ_REMOVE(&table->unused, async, link);
	return async;
}

/* Member by member, since most of the memory is seldom used. */
static void reset(struct async_span *async, const struct site *site, uint64_t start_ns)
{
	span_init(&async->span, site, start_ns);
	async->parent_id = async->parent_serial = async->nr_runs = 0;
	async->depth = async->children.nr_open = 0;
	async->children.total_ns = async->fields.size = 0;
	async->state = TRACER_STATE_WAITING;
	async->waiting_for = TRACER_WAITING_FOR_UNKNOWN;
	async->verdict = TRACER_SPAN_OPEN;
	async->woken = async->disordered = async->may_have_ended = false;
	async->since_ns = start_ns;
	memset(async->state_ns, 0, sizeof(async->state_ns));
}

struct async_span *async_open(struct async_table *table, pid_t pid, uint64_t id,
			      const struct site *site, uint64_t start_ns)
{
	struct async_span *async = take_unused(table);

	if (!async)
		return NULL;
	if (map_put(&table->by_key, async_key(pid, id), async)) {
		TAILQ_INSERT_HEAD(&table->unused, async, link);
		return NULL;
	}
	async_take_awaited(table, pid, id);
	reset(async, site, start_ns);
	async->pid = pid;
	async->id = id;
	async->serial = ++table->last_serial;
	TAILQ_INSERT_TAIL(&table->open, async, link);
	table->used_bytes += sizeof(*async) + async->fields.capacity;
	return async;
}

void async_close(struct async_table *table, struct async_span *async)
{
	struct async_list *list =
		async->verdict == TRACER_SPAN_OPEN ? &table->open : &table->doomed;

	TAILQ_REMOVE(list, async, link);
	map_remove(&table->by_key, async_key(async->pid, async->id));
	table->used_bytes -= sizeof(*async) + async->fields.capacity;
	if (async->fields.capacity > MAX_REUSED_FIELD_BYTES)
		buffer_release(&async->fields);
	TAILQ_INSERT_HEAD(&table->unused, async, link);
}

/* They are all chosen at once, or each would take a walk past those that stay. */
struct async_span *async_next_doomed(struct async_table *table, pid_t pid,
				     const struct interned *name, enum tracer_span_status verdict)
{
	struct async_span *async = TAILQ_FIRST(&table->open), *next;

	if (!TAILQ_EMPTY(&table->doomed))
		return TAILQ_FIRST(&table->doomed);
	for (; async; async = next) {
		next = TAILQ_NEXT(async, link);
		if ((pid && async->pid != pid) || (name && async->span.name != name))
			continue;
		TAILQ_REMOVE(&table->open, async, link);
		TAILQ_INSERT_TAIL(&table->doomed, async, link);
		async->verdict = verdict;
	}
	return TAILQ_FIRST(&table->doomed);
}

void async_await_end(struct async_table *table, const struct async_span *async)
{
	if (table->awaited.size == MAX_AWAITED)
		map_release(&table->awaited);
	/* Without the memory, the span is counted twice. */
	(void)map_put(&table->awaited, async_key(async->pid, async->id), table);
}

bool async_take_awaited(struct async_table *table, pid_t pid, uint64_t id)
{
	return table->awaited.size && map_remove(&table->awaited, async_key(pid, id));
}

void async_table_init(struct async_table *table)
{
	*table = (struct async_table){ 0 };
	TAILQ_INIT(&table->open);
	TAILQ_INIT(&table->doomed);
	TAILQ_INIT(&table->unused);
}

void async_table_release(struct async_table *table)
{
	struct async_span *async, *next;

	TAILQ_CONCAT(&table->unused, &table->open, link);
	TAILQ_CONCAT(&table->unused, &table->doomed, link);
	for (async = TAILQ_FIRST(&table->unused); async; async = next) {
		next = TAILQ_NEXT(async, link);
		buffer_release(&async->fields);
		free(async);
	}
	map_release(&table->by_key);
	map_release(&table->awaited);
}
