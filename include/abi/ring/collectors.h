/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The table of collectors. A row names one kind of evidence: its RING_* id, which its records
 * carry, its struct collector_ops in user/collect, and what the loss of one of its records means.
 * A collector may use those above it.
 */
#ifndef ABI_RING_COLLECTORS_H
#define ABI_RING_COLLECTORS_H

#define FOR_EACH_COLLECTOR(ROW)                           \
	ROW(COUNTERS, counters_collector, LOSS_OF_OWN)    \
	ROW(BUFFERS, buffers_collector, LOSS_OF_EVENTS)   \
	ROW(SCHED, scheduler_collector, LOSS_OF_SWITCHES) \
	ROW(STACKS, stacks_collector, LOSS_OF_OWN)        \
	ROW(PYTHON, python_collector, LOSS_OF_OWN)        \
	ROW(USDT, usdt_collector, LOSS_OF_EVENTS)         \
	ROW(SAMPLES, samples_collector, LOSS_OF_OWN)      \
	ROW(SOCKETS, sockets_collector, LOSS_OF_EVENTS)

#define COLLECTOR_ID(id, ops, loss) RING_##id,
enum ring_collector {
	FOR_EACH_COLLECTOR(COLLECTOR_ID) NR_COLLECTORS,
	/* Threads and processes coming and going, which capture itself follows. */
	RING_LIFECYCLE = 0xff,
};

enum ring_loss {
	LOSS_OF_EVENTS,	  /* the program's; no span is paired across it */
	LOSS_OF_SWITCHES, /* the thread's time is unknown until its next record */
	LOSS_OF_OWN,	  /* it is counted, and nothing else is in doubt */
};

#define COLLECTOR_LOSS(id, ops, loss) collector == RING_##id ? loss:
static inline enum ring_loss ring_loss_of(enum ring_collector collector)
{
	return FOR_EACH_COLLECTOR(COLLECTOR_LOSS) LOSS_OF_SWITCHES;
}

#endif /* ABI_RING_COLLECTORS_H */
