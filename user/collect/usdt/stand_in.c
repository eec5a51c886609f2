// SPDX-License-Identifier: BSD-2-Clause
/*
 * A backend is a thread that serves one connection, and reads on only when it has run all that it
 * read before. So its requests nest as the probes' spans do, and take the same sites.
 *
 * The sockets are followed while the probes are on, too. That has the statements that are prepared
 * meanwhile, and the probes name those that were prepared before. Each request is either the
 * probes' or the socket's, by when it was read, so a change counts none twice and misses none.
 */
#include "collect/usdt/stand_in.h"

#include <stdlib.h>

#include "base/text.h"
#include "collect/usdt/pairing.h"
#include "protocols/conversation.h"

#define MAX_CONVERSATION_BYTES (32 * MIB)
#define JOINT "; "

struct backend {
	struct stand_ins *all;
	struct foreign_span *span;
	struct thread_stream *thread; /* of the record in hand, or NULL if it has gone */
	uint64_t now_ns;
	struct conversation *conversation;
	uint32_t inode;
	uint32_t nr_breaks; /* the thread's, as of its last record */

	/* The requests that were read together are one instance. They have its serial as their id.
	 */
	uint64_t serial;
	uint32_t nr_running;
	bool by_socket;
	bool probed;
};

/* The text of an instance, with a byte to show that it is cut. */
struct statements {
	size_t size;
	bool lacks_text;
	char text[USDT_MAX_TEXT_BYTES + 1];
};

static struct stand_in_counts *counts_of(const struct backend *backend)
{
	return &backend->all->env->budget->groups[backend->span->group].period;
}

static void note_error(struct stand_ins *all, int err)
{
	all->err = all->err ?: err;
}

static bool is_sockets_turn(const struct backend *backend)
{
	return backend->thread && backend->now_ns < backend->span->stood_in_until_ns;
}

static void append(struct statements *statements, const void *text, size_t size)
{
	size = min_u64(size, sizeof(statements->text) - statements->size);
	memcpy(statements->text + statements->size, text, size);
	statements->size += size;
}

static void join(struct statements *statements, const struct exchange *exchange)
{
	const char *joint = JOINT;

	statements->lacks_text |= exchange->statement != STATEMENT_KNOWN;
	if (statements->lacks_text)
		return;
	if (statements->size) {
		joint += statements->text[statements->size - 1] == *joint;
		append(statements, joint, strlen(joint));
	}
	append(statements, exchange->op.pos, bytes_left(&exchange->op));
}

/* With no @statements, their text is not known. */
static void begin(struct backend *backend, const struct statements *statements)
{
	struct transcoder *coder = backend->all->env->coder;
	uint8_t payload[1 + VARINT_MAX_BYTES + USDT_MAX_TEXT_BYTES], *out = payload;

	if (!coder->sites.no_fields && statements) {
		*out++ = VALUE_STR | (statements->size > USDT_MAX_TEXT_BYTES ? VALUE_CUT : 0);
		out = blob_put(out, statements->text,
			       min_u64(statements->size, USDT_MAX_TEXT_BYTES));
	} else if (!coder->sites.no_fields) {
		*out++ = VALUE_NULL;
		out = varint_put(out, NULL_NOT_KNOWN);
	}
	backend->by_socket = true;
	note_error(backend->all,
		   pairing_begin_stand_in(coder, backend->thread, backend->span, backend->now_ns,
					  bytes_of(payload, (size_t)(out - payload))));
}

static void end(struct backend *backend, bool complete)
{
	if (backend->by_socket && backend->thread)
		note_error(backend->all,
			   pairing_end_stand_in(backend->all->env->coder, backend->thread,
						backend->span, backend->now_ns, complete));
	backend->by_socket = false;
	backend->nr_running = 0;
}

static bool is_statement(const struct backend *backend, const struct exchange *exchange)
{
	return exchange->request_whole && exchange->statement != STATEMENT_PREPARED &&
	       !exchange->unsplit && exchange->protocol &&
	       !strcmp(exchange->protocol, backend->span->protocol);
}

#define for_each_exchange(backend, exchange)                                                     \
	for (struct exchange *exchange = conversation_oldest((backend)->conversation); exchange; \
	     exchange = conversation_next(exchange))

/* Returns whether they have their text. */
static bool gather(const struct backend *backend, struct statements *statements)
{
	statements->size = 0;
	statements->lacks_text = false;
	for_each_exchange(backend, exchange)
		if (exchange->id == backend->serial)
			join(statements, exchange);
	return !statements->lacks_text || backend->all->env->coder->sites.no_fields;
}

static void begin_running(struct backend *backend)
{
	struct statements statements;
	bool has_text = gather(backend, &statements);

	counts_of(backend)->nr_nameless += !has_text;
	backend->all->nr_nameless += !has_text;
	begin(backend, has_text ? &statements : NULL);
}

static void start_what_was_read(struct backend *backend)
{
	uint32_t nr_new = 0;

	for_each_exchange(backend, exchange)
		if (!exchange->id && is_statement(backend, exchange)) {
			exchange->id = backend->serial + 1;
			nr_new++;
		}
	if (!nr_new)
		return;
	end(backend, true);
	backend->serial++;
	backend->nr_running = nr_new;
	backend->probed = false;
	counts_of(backend)->nr_requests++;
	if (is_sockets_turn(backend))
		begin_running(backend);
}

static void on_begin(void *ctx, struct exchange *exchange)
{
	(void)ctx;
	exchange->id = 0;
}

/* As one in TLS is. It counts as incomplete. */
static void miss(struct backend *backend)
{
	counts_of(backend)->nr_missed++;
	if (!is_sockets_turn(backend))
		return;
	end(backend, false);
	backend->all->nr_missed++;
	begin(backend, NULL);
	end(backend, false);
}

static void on_end(void *ctx, struct exchange *exchange, enum exchange_end how)
{
	struct backend *backend = ctx;

	if (!exchange->id) {
		if ((how == EXCHANGE_ENDED || how == EXCHANGE_ENDED_EARLIER) &&
		    exchange->statement != STATEMENT_PREPARED)
			miss(backend);
	} else if (exchange->id == backend->serial && backend->nr_running &&
		   (how != EXCHANGE_ENDED || !--backend->nr_running)) {
		end(backend, how == EXCHANGE_ENDED);
	}
}

static void on_unfollowed(void *ctx, const char *what)
{
	(void)ctx;
	(void)what;
}

void stand_ins_add_process(struct stand_ins *all, pid_t pid, struct foreign_span *span)
{
	static const struct conversation_ops ops = { .on_begin = on_begin,
						     .on_end = on_end,
						     .on_unfollowed = on_unfollowed };

	if (!all->conversations)
		all->conversations = conversations_new(&(struct conversation_settings){
			.ops = &ops,
			.max_bytes = MAX_CONVERSATION_BYTES,
			.verbatim_bytes = USDT_MAX_TEXT_BYTES + 1 });
	note_error(all, all->conversations ? map_put(&all->spans, (uint64_t)pid, span) : -ENOMEM);
}

static void backend_free(struct backend *backend)
{
	if (!backend)
		return;
	backend->thread = NULL;
	conversation_close(backend->conversation, backend);
	free(backend);
}

void stand_ins_see_lifecycle(struct stand_ins *all, const struct ring_lifecycle *record)
{
	const struct ring_header *header = &record->header;
	struct foreign_span *inherited =
		header->kind == RING_FORK_CHILD ? map_get(&all->spans, record->value) : NULL;

	if (inherited)
		note_error(all, map_put(&all->spans, header->pid, inherited));
	if (header->kind != RING_EXIT && header->kind != RING_EXEC)
		return;
	backend_free(map_get(&all->backends, header->tid));
	map_remove(&all->backends, header->tid);
	if (header->tid == header->pid)
		map_remove(&all->spans, header->pid);
}

void stand_ins_see_hit(struct stand_ins *all, const struct foreign_site *site,
		       const struct ring_usdt *record)
{
	struct backend *backend = map_get(&all->backends, record->reading.header.tid);
	const struct foreign_span *span = site->roles[0].span;
	struct budget *budget = all->env->budget;
	const __u64 *values = (const void *)(record + 1);
	const char *text = (const void *)(values + site->spec.nr_values);
	uint64_t ns = record->reading.header.ns;

	if (site->roles[0].kind != ROLE_STATE || !site->nr_fields || !values[0] ||
	    ns < span->on_from_ns || ns < budget_on_from_ns(budget, GROUP_SOCKETS))
		return;
	if (!backend) {
		budget->groups[span->group].period.nr_missed++;
		return;
	}
	backend->probed = true;
	if (backend->conversation && site->spec.values[0].kind != USDT_NUMBER &&
	    !(record->outcomes[0] & USDT_FAULT))
		conversation_name_statement(
			backend->conversation,
			(struct bytes){ (const uint8_t *)text,
					(const uint8_t *)text +
						strnlen(text, record->outcomes[0] & USDT_SIZE_MASK),
					record->outcomes[0] & USDT_CUT });
}

static void follow_budget(struct backend *backend)
{
	const struct budget *budget = backend->all->env->budget;

	if (budget_is_off(budget, GROUP_SOCKETS)) {
		conversation_reset(backend->conversation, backend);
	} else if (backend->nr_running && !backend->by_socket &&
		   budget->groups[backend->span->group].stands_in) {
		backend->by_socket = pairing_hand_over(backend->thread, backend->span);
		if (!backend->by_socket && !backend->probed)
			begin_running(backend);
	}
}

int stand_ins_follow_budget(struct stand_ins *all)
{
	struct transcoder *coder = all->env->coder;

	map_for_each(&all->backends, slot) {
		struct backend *backend = slot->value;

		backend->thread = map_get(&coder->threads, slot->key);
		if (!backend->thread || !backend->conversation)
			continue;
		thread_mark_dirty(coder, backend->thread);
		follow_budget(backend);
	}
	return all->err;
}

static struct backend *backend_new(struct stand_ins *all, struct foreign_span *span, uint32_t tid)
{
	struct backend *backend = calloc(1, sizeof(*backend));

	if (!backend || map_put(&all->backends, tid, backend)) {
		free(backend);
		return NULL;
	}
	backend->all = all;
	backend->span = span;
	return backend;
}

static int take_transfer(struct backend *backend, const struct ring_transfer *record)
{
	bool is_read = record->header.kind == RING_SOCKET_READ;
	const uint8_t *data = (const uint8_t *)(record + 1);
	const struct piece pieces[] = {
		{ data, record->head_bytes },
		{ NULL, record->size - record->head_bytes - record->tail_bytes },
		{ data + record->head_bytes, record->tail_bytes },
	};
	int err;

	if (backend->inode != record->socket.inode || !backend->conversation) {
		conversation_close(backend->conversation, backend);
		backend->inode = record->socket.inode;
		backend->conversation = conversation_new(backend->all->conversations,
							 record->flags & TRANSFER_FIRST);
		if (!backend->conversation)
			return -ENOMEM;
	} else if (backend->nr_breaks != backend->thread->nr_breaks) {
		conversation_reset(backend->conversation, backend);
	}
	backend->nr_breaks = backend->thread->nr_breaks;
	err = conversation_feed(backend->conversation, is_read ? FROM_CLIENT : FROM_SERVER, pieces,
				record->head_bytes == record->size ? 1 : ARRAY_SIZE(pieces),
				backend);
	if (is_read)
		start_what_was_read(backend);
	return err ?: backend->all->err;
}

int stand_ins_take(struct stand_ins *all, struct thread_stream *thread,
		   const struct ring_header *header)
{
	const struct ring_transfer *record = (const void *)header;
	struct backend *backend = map_get(&all->backends, header->tid);
	struct foreign_span *span = backend ? backend->span : map_get(&all->spans, header->pid);

	if (!span || header->kind > RING_SOCKET_WRITE || record->socket.role != SOCKET_ACCEPTED ||
	    !record->size || record->head_bytes + record->tail_bytes > record->size)
		return !!span;
	backend = backend ?: backend_new(all, span, header->tid);
	if (!backend)
		return -ENOMEM;
	backend->thread = thread;
	backend->now_ns = header->ns;
	return take_transfer(backend, record) ?: 1;
}

void stand_ins_finish(const struct stand_ins *all)
{
	if (all->nr_nameless)
		notify_warning(
			all->env->notifier,
			"%s of the statements that came from the sockets have no text: they were prepared unseen, as before the attach, or go on with an open portal",
			text_count(all->nr_nameless).s);
	if (all->nr_missed)
		notify_warning(
			all->env->notifier,
			"%s requests could not be read from the sockets, as those in TLS cannot, and count as incomplete",
			text_count(all->nr_missed).s);
}

void stand_ins_release(struct stand_ins *all)
{
	map_for_each(&all->backends, slot)
		backend_free(slot->value);
	map_release(&all->backends);
	map_release(&all->spans);
	conversations_free(all->conversations);
}
