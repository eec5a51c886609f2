/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The stream: the one form in which every source hands events to a cursor, and in which recordings
 * store them. It is a sequence of records, each a type and a body. All integers are varints, and
 * "blob" is a counted string. Readers skip types they do not know, and ignore what follows the
 * members they know in a body or a payload.
 *
 *	RECORD_INFO	origin, started_at_ns, start_ns, blob target, counter_choice, probe_cost_ns,
 *			empty_span_ns, nr_counters, { blob name, empty span's count },
 *			optionally sample_period_ns, every_span_counters
 *	RECORD_SITE	number, blob descriptor (abi/site.h)
 *	RECORD_BATCH	pid, tid, flags, seq, first_ns, last_ns - first_ns, nr_events, events...
 *	RECORD_BINARY	number, text path, blob build id
 *	RECORD_FRAME	number, binary (0: none), address, kind, flags, text name, text file, line,
 *			[ offset ]
 *	RECORD_STACK	number, flags, nr_frames, { frame } from the innermost, [ text advice ]
 *
 * A batch is a run of one thread's events in time order, and a thread's batches do not overlap:
 *
 *	number << 1 | has payload, ns since the event before (or first_ns), [ blob payload ]
 *
 * A site's record comes before the first batch that uses its number. So do the last three, the
 * "definitions", which share one count. A text is a blob that is empty or ends with a NUL.
 */
#ifndef ABI_STREAM_H
#define ABI_STREAM_H

#include "abi/varint.h"

enum record_type {
	RECORD_INFO = 1,
	RECORD_SITE = 2,
	RECORD_BATCH = 3,
	RECORD_BINARY = 4,
	RECORD_FRAME = 5,
	RECORD_STACK = 6,
};

static inline bool record_is_definition(uint64_t type)
{
	return type >= RECORD_BINARY && type <= RECORD_STACK;
}

enum batch_flags {
	BATCH_SCHED = 1 << 0,  /* the thread's scheduler events are in its batches */
	BATCH_DOMAIN = 1 << 1, /* tid is the number of an OCaml domain */
};

/* Events that come from no site, and their payloads. */
enum event_number {
	/* enum tracer_lifecycle_kind, value, blob thread name (empty: unchanged) */
	EVENT_LIFECYCLE = 0,
	/* enum tracer_loss_cause, events, sched_events, blob name (empty: all) */
	EVENT_LOSS = 1,
	/* site number, epoch, mask of known values, { running total } for each bit in the mask */
	EVENT_COUNTER_READING = 2,
	/*
	 * cpu, 0 if preempted or else 1 + enum tracer_wait. Optionally 1 if it waits for a disk,
	 * and then optionally text file, text device.
	 */
	EVENT_SWITCH_OUT = 3,
	/*
	 * cpu, 1 + ns since it was woken (0: unknown), throttled_ns, waker, holder. A task is pid,
	 * tid, blob name. Version 0.1 may add blob kernel stack, blob user stack, 1 if that is cut.
	 */
	EVENT_SWITCH_IN = 4,
	/* No payload. Switches may have been missed between these two. */
	EVENT_SCHED_UNKNOWN = 5,
	EVENT_SCHED_KNOWN = 6,
	/* No payload. A pause hid a TRACER_BEGIN() or a TRACER_END() of this thread. */
	EVENT_SKIPPED = 7,
	/* site number. The nearest open span of its name will get no end, nor will those inside. */
	EVENT_ABANDON = 8,
	/* enum context_kind, value. The thread's spans do not simply nest. */
	EVENT_CONTEXT = 9,
	/* enum tally_kind, how many there have been since the thread's event before this one */
	EVENT_TALLY = 10,
	/* struct stack_numbers. Of the block that the next EVENT_SWITCH_IN, at this time, ends. */
	EVENT_BLOCK_STACKS = 12,
	/* struct stack_numbers, enum tracer_sample_flags, cpu */
	EVENT_CPU_SAMPLE = 13,
	/*
	 * Among the events of the whole trace: a thread that is blocked at its start or its end.
	 * struct stack_numbers, pid, tid, blob name, 1 + ns since it blocked (0: before the trace),
	 * enum tracer_wait, 1 if uninterruptible, its tid in its own namespace, and there the tid
	 * that a pthread mutex at its futex would give as the owner (0: none). Optionally a blob:
	 * the name that its title gives.
	 */
	EVENT_BLOCKED_THREAD = 14,
	EVENT_FIRST_SITE = 16,
};

/* What is counted from a thread's events, if the info's every_span_counters has its counter. */
enum tally_kind {
	TALLY_FAULTS = 0,
	TALLY_MIGRATIONS = 1,
	TALLY_SWITCHES = 2, /* each EVENT_SWITCH_IN is one */
	NR_TALLY_KINDS,
	/* These have no count. Faults may have been missed from the first until the second. */
	TALLY_FAULTS_UNKNOWN = 64,
	TALLY_FAULTS_KNOWN = 65,
};

/* NR_TALLY_KINDS for a counter that has to be read. */
static inline enum tally_kind tally_kind_of(const char *counter)
{
	if (!strcmp(counter, "page-faults"))
		return TALLY_FAULTS;
	if (!strcmp(counter, "cpu-migrations"))
		return TALLY_MIGRATIONS;
	return !strcmp(counter, "context-switches") ? TALLY_SWITCHES : NR_TALLY_KINDS;
}

enum context_kind {
	/* enum stack_flags. It changed stacks, and gave up the spans of a fibre that it left. */
	CONTEXT_STACK = 0,
	/* site_id() of a begin. Its nearest open span is given up, with those inside. */
	CONTEXT_LEFT = 1,
	/* 0. Another fibre or coroutine may have run in the innermost span. */
	CONTEXT_SHARED = 2,
	/* 1 if it may be a stackless coroutine's. The next end at this depth closes no span. */
	CONTEXT_STRAY_END = 3,
	/* 0. Nor does it after this, but its begin was not seen. */
	CONTEXT_LONE_END = 4,
};

/* Any stack but the thread's own counts as a fibre's. */
enum stack_flags {
	STACK_FROM_FIBRE = 1 << 0,
	STACK_TO_FIBRE = 1 << 1,
};

/* Stack pointers this far apart may be two fibres', whose stacks are seldom under 16 KiB. */
#define FIBRE_APART_BYTES (12 * 1024UL)

#define STREAM_MAX_SITES 262144
#define STREAM_MAX_RECORD_BYTES (256 * 1024)

#define STACK_NONE 0
#define STACK_LOST 1
#define STACK_FIRST_NUMBER 2
#define STACK_MAX_FRAMES 512

/*
 * A source defines a stack anew, under another number, once about this much has been defined after
 * it. Those who read keep more, for the batches that wait in their queues.
 */
#define DEFINITIONS_IN_USE_BYTES (4 << 20)
#define DEFINITIONS_KEPT_BYTES (16 << 20)
/* Each counts for its body, and this. */
#define DEFINITION_OVERHEAD_BYTES 80

struct batch_header {
	uint32_t pid;
	uint32_t tid;
	uint32_t flags;
	/* Counts a thread's batches from 1, so that a missing one shows. 0 is outside the count. */
	uint64_t seq;
	uint64_t first_ns;
	uint64_t last_ns;
	uint64_t nr_events; /* those with a site: the program's own */
};

#define BATCH_HEADER_MAX_BYTES (7 * VARINT_MAX_BYTES)
#define EVENT_HEADER_MAX_BYTES (3 * VARINT_MAX_BYTES)

static inline uint8_t *batch_header_put(uint8_t *out, const struct batch_header *header)
{
	out = varint_put(out, header->pid);
	out = varint_put(out, header->tid);
	out = varint_put(out, header->flags);
	out = varint_put(out, header->seq);
	out = varint_put(out, header->first_ns);
	out = varint_put(out, header->last_ns - header->first_ns);
	return varint_put(out, header->nr_events);
}

static inline void batch_header_get(struct bytes *in, struct batch_header *header)
{
	header->pid = (uint32_t)varint_get(in);
	header->tid = (uint32_t)varint_get(in);
	header->flags = (uint32_t)varint_get(in);
	header->seq = varint_get(in);
	header->first_ns = varint_get(in);
	header->last_ns = header->first_ns + varint_get(in);
	header->nr_events = varint_get(in);
}

/* Equal for the batches of one thread, and 0 for those about the whole trace. */
static inline uint64_t batch_thread_key(const struct batch_header *header)
{
	return (uint64_t)(header->pid & INT32_MAX) << 32 | (header->tid & INT32_MAX) |
	       (header->flags & BATCH_DOMAIN ? 1ULL << 63 : 0);
}

static inline uint8_t *event_put(uint8_t *out, uint32_t number, uint64_t delta_ns,
				 const void *payload, size_t payload_bytes)
{
	out = varint_put(out, (uint64_t)number << 1 | (payload_bytes != 0));
	out = varint_put(out, delta_ns);
	return payload_bytes ? blob_put(out, payload, payload_bytes) : out;
}

struct packed_event {
	uint64_t number;
	uint64_t delta_ns;
	struct bytes payload;
};

static inline void event_get(struct bytes *in, struct packed_event *event)
{
	struct bytes rest = { in->pos, in->end, in->bad };
	uint64_t head = varint_get(&rest), delta_ns = varint_get(&rest);
	uint64_t size = head & 1 ? varint_get(&rest) : 0;

	/* Member by member: a CPU stalls on a wide copy of what it has just stored in pieces. */
	in->bad = rest.bad || size > bytes_left(&rest);
	event->number = head >> 1;
	event->delta_ns = delta_ns;
	event->payload.pos = rest.pos;
	event->payload.end = in->pos =
		size && size <= bytes_left(&rest) ? rest.pos + size : rest.pos;
	event->payload.bad = false;
}

struct stack_numbers {
	uint64_t kernel;
	uint64_t user;
};

/* Whether its payload starts with a struct stack_numbers. */
static inline bool event_has_stacks(uint64_t number)
{
	return number == EVENT_BLOCK_STACKS || number == EVENT_CPU_SAMPLE ||
	       number == EVENT_BLOCKED_THREAD;
}

static inline uint8_t *stack_numbers_put(uint8_t *out, struct stack_numbers numbers)
{
	return varint_put(varint_put(out, numbers.kernel), numbers.user);
}

static inline struct stack_numbers stack_numbers_get(struct bytes *in)
{
	struct stack_numbers numbers = { .kernel = varint_get(in) };

	numbers.user = varint_get(in);
	return numbers;
}

#endif /* ABI_STREAM_H */
