/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Lets an event name stacks that are not yet unwound. It is written with a ticket in place of their
 * numbers, and its batch waits here, with those behind it, while the ring is read on.
 *
 *	event with ticket --> batch --> gate --> definitions, batch with numbers --> sink
 *	copy of the stack --> worker ----^
 *
 * When too much waits, or for too long, the oldest batches go on with their stacks lost.
 */
#ifndef COLLECT_STACKS_GATE_H
#define COLLECT_STACKS_GATE_H

#include "collect/stacks/worker.h"
#include "format/batch.h"

#define GATE_MAX_TICKETS 16384
#define GATE_THREAD_BUCKETS 1024
#define GATE_MAX_REST_BYTES 192

struct stack_gate {
	struct record_sink sink; /* all batches have to go through this */
	struct stack_worker *worker;
	uint64_t nr_lost; /* events */

	uint64_t last_ticket;
	uint64_t settled_ticket; /* it and those before it are done or given up */
	struct ticket {
		bool in_use; /* until its event has left */
		struct stack_numbers stacks;
	} tickets[GATE_MAX_TICKETS];
	/* Events that have yet to get numbers, by tid. The other threads' batches are not read. */
	uint32_t unnamed[GATE_THREAD_BUCKETS];

	struct held_batch *first;
	struct held_batch *last;
	size_t held_bytes;
	struct buffer scratch;
};

/* @gate is zeroed. It borrows the others. */
void stack_gate_init(struct stack_gate *gate, struct stack_worker *worker,
		     struct record_sink *next);

/* These return 0 or -ENOMEM. */
/* Adds an event for which event_has_stacks(), at the copy's time. @rest follows its stacks. */
int stack_gate_add_event(struct stack_gate *gate, struct batch_builder *batch, uint32_t number,
			 const struct stack_copy *copy, struct bytes rest);
/* The same for one of which no copy could be taken. */
int stack_gate_add_lost(struct stack_gate *gate, struct batch_builder *batch, uint32_t number,
			uint64_t ns, struct bytes rest);
/* Sends on what it can, and lowers @watermark_ns to the first time that still waits. */
int stack_gate_flush(struct stack_gate *gate, uint64_t *watermark_ns);
/* Waits for the worker. From then on, batches go straight through. */
int stack_gate_finish(struct stack_gate *gate);

void stack_gate_release(struct stack_gate *gate);

#endif /* COLLECT_STACKS_GATE_H */
