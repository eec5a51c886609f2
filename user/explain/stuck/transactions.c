// SPDX-License-Identifier: BSD-2-Clause
/* Follows each connection's statements, for those that open and close a transaction. */
#include "explain/stuck/transactions.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "events/fields.h"
#include "explain/async/requests.h"
#include "explain/pass.h"

#define MAX_CONNECTIONS 4096
#define MAX_OP_BYTES 256

struct connection {
	const char *peer;
	pid_t pid, tid;
	bool open;		   /* it is in a transaction, or has locked tables */
	bool manual;		   /* it has committed with no BEGIN, so any statement opens one */
	uint64_t start_ns, end_ns; /* of its last statement */
	char op[MAX_OP_BYTES];
};

struct search {
	struct store *store;
	struct map connections; /* by peer */
	struct map served;	/* by tid: the last of them that the thread answered */
	bool too_many;
};

static bool starts(const char *op, const char *words)
{
	return !strncasecmp(op, words, strlen(words));
}

static void follow(struct connection *connection)
{
	const char *op = connection->op;

	if (starts(op, "commit") || (starts(op, "rollback") && !strcasestr(op, " to "))) {
		connection->manual |= !connection->open;
		connection->open = false;
	} else if (starts(op, "unlock table")) {
		connection->open = false;
	} else {
		connection->open |= connection->manual || starts(op, "begin") ||
				    starts(op, "start transaction") || starts(op, "lock table");
	}
}

static struct connection *connection_of(struct search *search, const char *peer)
{
	struct connection *connection = map_get(&search->connections, (uintptr_t)peer);

	if (connection)
		return connection;
	search->too_many |= search->connections.size == MAX_CONNECTIONS || peer == store_stand_in;
	if (search->too_many)
		return NULL;
	connection = calloc(1, sizeof(*connection));
	if (!connection || map_put(&search->connections, (uintptr_t)peer, connection)) {
		search->store->out_of_memory = true;
		free(connection);
		return NULL;
	}
	connection->peer = peer;
	return connection;
}

static int on_span_end(const struct tracer_event *event, void *ctx)
{
	const struct tracer_field *op = event_text_field(event, "op");
	const struct tracer_field *peer = event_text_field(event, "peer");
	struct search *search = ctx;
	struct connection *connection;

	if (!op || !peer || search->too_many || event->span->status != TRACER_SPAN_COMPLETE ||
	    strcmp(event->name, TAIL_SOCKET_REQUEST) != 0)
		return 0;
	connection = connection_of(search, store_value(search->store, peer));
	if (!connection)
		return 0;
	if (map_put(&search->served, (uint32_t)event->thread->tid, connection))
		search->store->out_of_memory = true;
	*(char *)mempcpy(connection->op, op->data, min_u64(op->size, MAX_OP_BYTES - 1)) = '\0';
	connection->pid = event->thread->pid;
	connection->tid = event->thread->tid;
	connection->start_ns = event->span->start_ns;
	connection->end_ns = event->span->start_ns + event->span->dur_ns;
	follow(connection);
	return 0;
}

static const char *value_of(const struct waiter *waiter, const char *name)
{
	const struct tail_field *field =
		waiter->nr_spans ? tail_request_field(&waiter->spans[0].request, name) : NULL;

	return field ? field->value : "";
}

/* The functions that wait for a row have no names in a stripped server. */
static bool is_victim(const struct waiter *waiter)
{
	return !waiter->link && waiter->thread.state == TIME_FUTEX &&
	       (!waiter->thread.purpose || waiter->thread.purpose == TAIL_FOR_LOCK) &&
	       !strcmp(value_of(waiter, "protocol"), "mysql");
}

static bool is_stuck_itself(const struct stuck *stuck, const struct connection *connection)
{
	for (size_t i = 0; i < stuck->nr_waiters; i++)
		if (value_of(&stuck->waiters[i], "peer") == connection->peer)
			return true;
	return false;
}

/* A transaction ends with its connection, and the thread then no longer waits for that client. */
static bool may_be_connected(const struct stuck *stuck, const struct connection *connection)
{
	for (const struct waiter *each = stuck->others; each < stuck->others + stuck->nr_others;
	     each++)
		for (uint32_t i = 0;
		     each->thread.purpose == TAIL_FOR_NETWORK && i < each->nr_threads; i++)
			if (i == STUCK_MAX_TIDS || each->tids[i] == connection->tid)
				return true;
	return false;
}

static const struct connection *only_open(const struct search *search, const struct stuck *stuck,
					  const struct waiter *victim)
{
	const struct connection *found = NULL;

	map_for_each(&search->connections, slot) {
		const struct connection *each = slot->value;

		if (!each->open || each->end_ns > victim->spans[0].request.start_ns ||
		    each->pid != victim->thread.pid || is_stuck_itself(stuck, each) ||
		    !may_be_connected(stuck, each) ||
		    map_get(&search->served, (uint32_t)each->tid) != each)
			continue;
		if (found)
			return NULL;
		found = each;
	}
	return found;
}

static void accuse(struct store *store, struct waiter *victim, const struct connection *holder)
{
	struct tail_request *last = request_new(store);

	if (!last)
		return;
	*last = (struct tail_request){
		.name = victim->spans[0].request.name,
		.pid = holder->pid,
		.start_ns = holder->start_ns,
		.dur_ns = holder->end_ns - holder->start_ns,
		.fields = { { "op", store_text(store, holder->op, strlen(holder->op)), true },
			    { "peer", holder->peer, true } },
		.nr_fields = 2,
	};
	victim->link = STUCK_IDLE_SUSPECT;
	victim->blocker =
		(struct stuck_thread){ "", holder->pid, holder->tid, .state = TIME_UNKNOWN };
	victim->idle_wait.holder_last = last;
}

int stuck_find_transaction(struct stuck *stuck, struct store *store, const struct tail_opts *opts,
			   struct tracer_error *error)
{
	struct waiter *victim = stuck->waiters, *end = victim + stuck->nr_waiters;
	struct search search = { .store = store };
	int err;

	while (victim < end && !is_victim(victim))
		victim++;
	if (victim == end)
		return 0;
	err = pass_read_spans(&(struct span_reading){ .on_end = on_span_end, .ctx = &search }, opts,
			      error);
	for (; victim < end && !search.too_many; victim++) {
		const struct connection *holder =
			is_victim(victim) ? only_open(&search, stuck, victim) : NULL;

		if (holder)
			accuse(store, victim, holder);
	}
	map_for_each(&search.connections, slot)
		free(slot->value);
	map_release(&search.connections);
	map_release(&search.served);
	return err;
}
