// SPDX-License-Identifier: BSD-2-Clause
/* Holding batches in order, and putting the stacks' numbers where their tickets were. */
#include "collect/stacks/gate.h"

#include <stdlib.h>

#include "format/records.h"

#define MAX_HELD_BYTES (8 * MIB)
#define MAX_PAYLOAD_BYTES (2 * VARINT_MAX_BYTES + GATE_MAX_REST_BYTES)

struct held_batch {
	struct held_batch *next;
	uint64_t needed_ticket;
	uint64_t held_ns;
	uint64_t first_ns;
	size_t size;
	uint8_t body[];
};

static const struct stack_numbers lost = { STACK_LOST, STACK_LOST };

static struct ticket *ticket_of(struct stack_gate *gate, uint64_t number)
{
	return &gate->tickets[number % GATE_MAX_TICKETS];
}

static uint32_t *unnamed_of(struct stack_gate *gate, const struct batch_header *header)
{
	return &gate->unnamed[header->tid % GATE_THREAD_BUCKETS];
}

/* Ticket 0 is that of an event whose copy was refused. */
static struct stack_numbers redeem(struct stack_gate *gate, uint64_t number)
{
	struct ticket *ticket = ticket_of(gate, number);
	struct stack_numbers stacks = number ? ticket->stacks : lost;

	if (number)
		ticket->in_use = false;
	gate->nr_lost += stacks.kernel == STACK_LOST || stacks.user == STACK_LOST;
	return stacks;
}

static int append_named(struct stack_gate *gate, struct packed_event event)
{
	uint8_t payload[MAX_PAYLOAD_BYTES], packed[EVENT_HEADER_MAX_BYTES + sizeof(payload)], *out;

	out = stack_numbers_put(payload, redeem(gate, varint_get(&event.payload)));
	out = mempcpy(out, event.payload.pos, bytes_left(&event.payload));
	out = event_put(packed, (uint32_t)event.number, event.delta_ns, payload,
			(size_t)(out - payload));
	return buffer_append(&gate->scratch, packed, (size_t)(out - packed));
}

static int send_on(struct stack_gate *gate, const uint8_t *body, size_t size)
{
	struct record_sink *next = gate->sink.next;
	struct bytes in = bytes_of(body, size);
	const uint8_t *uncopied = body;
	struct batch_header header;
	struct packed_event event;
	uint32_t *unnamed;

	batch_header_get(&in, &header);
	gate->scratch.size = 0;
	for (unnamed = unnamed_of(gate, &header); *unnamed && bytes_left(&in);) {
		const uint8_t *start;

		events_skip_bare(&in);
		start = in.pos;
		event_get(&in, &event);
		if (!event_has_stacks(event.number))
			continue;
		if (buffer_append(&gate->scratch, uncopied, (size_t)(start - uncopied)) ||
		    append_named(gate, event))
			return -ENOMEM;
		uncopied = in.pos;
		--*unnamed;
	}
	if (uncopied == body)
		return next->put(next, RECORD_BATCH, body, size);
	if (buffer_append(&gate->scratch, uncopied, (size_t)(in.end - uncopied)))
		return -ENOMEM;
	return next->put(next, RECORD_BATCH, gate->scratch.data, gate->scratch.size);
}

static void settle(uint64_t number, struct stack_numbers stacks, void *ctx)
{
	struct stack_gate *gate = ctx;

	if (number <= gate->settled_ticket)
		return;
	gate->settled_ticket = number;
	ticket_of(gate, number)->stacks = stacks;
}

static void give_up_to(struct stack_gate *gate, uint64_t ticket)
{
	stack_worker_cancel(gate->worker, ticket);
	gate->settled_ticket = ticket;
}

static int send_what_is_due(struct stack_gate *gate)
{
	int err = stack_worker_collect(gate->worker, gate->sink.next, settle, gate);

	while (!err && gate->first) {
		struct held_batch *held = gate->first;

		if (held->needed_ticket > gate->settled_ticket) {
			if (gate->held_bytes <= MAX_HELD_BYTES &&
			    monotonic_ns() - held->held_ns < STACK_WORKER_PATIENCE_NS)
				break;
			give_up_to(gate, held->needed_ticket);
		}
		gate->first = held->next;
		gate->held_bytes -= sizeof(*held) + held->size;
		err = send_on(gate, held->body, held->size);
		free(held);
	}
	return err;
}

static int put(struct record_sink *sink, enum record_type type, const void *body, size_t size)
{
	struct stack_gate *gate = container_of(sink, struct stack_gate, sink);
	struct bytes in = bytes_of(body, size);
	struct batch_header header;
	struct held_batch *held;
	uint64_t needed;

	if (type != RECORD_BATCH)
		return sink->next->put(sink->next, type, body, size);
	batch_header_get(&in, &header);
	needed = *unnamed_of(gate, &header) ? gate->last_ticket : 0;
	if (!gate->first && needed <= gate->settled_ticket)
		return send_on(gate, body, size);
	held = malloc(sizeof(*held) + size);
	if (!held)
		return -ENOMEM;
	*held = (struct held_batch){ NULL, needed, monotonic_ns(), header.first_ns, size };
	memcpy(held->body, body, size);
	*(gate->first ? &gate->last->next : &gate->first) = held;
	gate->last = held;
	gate->held_bytes += sizeof(*held) + size;
	return gate->held_bytes > MAX_HELD_BYTES ? send_what_is_due(gate) : 0;
}

void stack_gate_init(struct stack_gate *gate, struct stack_worker *worker, struct record_sink *next)
{
	gate->sink = (struct record_sink){ .put = put, .next = next, .notifier = next->notifier };
	gate->worker = worker;
}

static int add_event(struct stack_gate *gate, struct batch_builder *batch, uint32_t number,
		     uint64_t ns, uint64_t ticket, struct bytes rest)
{
	uint8_t payload[MAX_PAYLOAD_BYTES], *out = varint_put(payload, ticket);

	if (bytes_left(&rest))
		out = mempcpy(out, rest.pos, min_u64(bytes_left(&rest), GATE_MAX_REST_BYTES));
	++*unnamed_of(gate, &batch->header);
	return batch_add(batch, &gate->sink, number, ns, payload, (size_t)(out - payload));
}

int stack_gate_add_event(struct stack_gate *gate, struct batch_builder *batch, uint32_t number,
			 const struct stack_copy *copy, struct bytes rest)
{
	struct ticket *slot = ticket_of(gate, gate->last_ticket + 1);
	uint64_t ticket = slot->in_use ? 0 : stack_worker_submit(gate->worker, copy);

	if (ticket) {
		*slot = (struct ticket){ true, lost };
		gate->last_ticket = ticket;
	}
	return add_event(gate, batch, number, copy->thread.moment.ns, ticket, rest);
}

int stack_gate_add_lost(struct stack_gate *gate, struct batch_builder *batch, uint32_t number,
			uint64_t ns, struct bytes rest)
{
	return add_event(gate, batch, number, ns, 0, rest);
}

int stack_gate_flush(struct stack_gate *gate, uint64_t *watermark_ns)
{
	int err = send_what_is_due(gate);

	for (const struct held_batch *held = gate->first; held; held = held->next)
		*watermark_ns = min_u64(*watermark_ns, held->first_ns);
	return err;
}

int stack_gate_finish(struct stack_gate *gate)
{
	int err = send_what_is_due(gate);

	while (!err && gate->settled_ticket < gate->last_ticket) {
		if (!stack_worker_wait(gate->worker))
			give_up_to(gate, gate->last_ticket);
		err = send_what_is_due(gate);
	}
	return err;
}

void stack_gate_release(struct stack_gate *gate)
{
	while (gate->first) {
		struct held_batch *held = gate->first;

		gate->first = held->next;
		free(held);
	}
	buffer_release(&gate->scratch);
}
