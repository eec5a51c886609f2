/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A thread's buffer: the buffer that the producer appends to and BPF copies from. Released binaries
 * hold this layout, so it never changes within PRODUCER_ABI_VERSION.
 *
 *	tbuf_head.data                 offset                       capacity
 *	| event | event | payload | event |  . . . . . . . . . . . . |
 *	        ^ a reader's own position
 *
 * The thread writes an event, then publishes it with one store to the cursor. When the buffer is
 * full it fires the flush probe, in which every reader copies what it has not seen, and starts
 * again at offset 0 with the next wrap count. Readers never write here, so there may be any number.
 */
#ifndef ABI_THREAD_BUFFER_H
#define ABI_THREAD_BUFFER_H

#include <linux/types.h>

#define PRODUCER_ABI_VERSION 1

#define TBUF_MAX_BYTES (128 * 1024)

/* The cursor is [ events so far, wrapping : 32 | wrap count : 14 | offset : 18 ]. */
#define TBUF_OFFSET_MASK ((1ULL << 18) - 1)
#define TBUF_WRAP_ONE (1ULL << 18)
#define TBUF_WRAP_MASK ((1ULL << 32) - TBUF_WRAP_ONE)
#define TBUF_COUNT_SHIFT 32
#define TBUF_COUNT_ONE (1ULL << TBUF_COUNT_SHIFT)

struct tbuf_head {
	__u64 cursor;
	__u64 data; /* address of the events */
	__u32 tid;  /* the owner, in its own PID namespace; 0 if there is none */
	__u32 reserved;
	/*
	 * Address of the process's next thread buffer. Heads are never unmapped and never leave the
	 * list.
	 */
	__u64 next;
};

/* The payload follows, padded to 8 bytes. */
struct tbuf_event {
	__u64 ticks;
	__u64 word; /* [ site id : 52 | payload bytes : 12 ] */
};

#define TBUF_ID_SHIFT 12
#define TBUF_PAYLOAD_MASK ((1ULL << TBUF_ID_SHIFT) - 1)
#define TBUF_EVENT_BYTES(payload) (sizeof(struct tbuf_event) + (((payload) + 7) & ~7ULL))

/* Ids of the producer's own events. */
enum tbuf_event_id {
	TBUF_ID_PAUSE = 1,
	TBUF_ID_RESUME = 2,
	TBUF_ID_SKIPPED = 3, /* see EVENT_SKIPPED */
	TBUF_ID_DROPPED = 4, /* one event was beyond a limit of the producer */
	/*
	 * Only while the process records itself: its payload is CLOCK_MONOTONIC at its ticks, in 8
	 * bytes. A reader with a clock of its own skips it.
	 */
	TBUF_ID_ANCHOR = 5,
	TBUF_ID_CONTEXT = 6, /* see EVENT_CONTEXT, whose payload it has */
};

#define TBUF_ANCHOR_WORD (TBUF_ID_ANCHOR << TBUF_ID_SHIFT | sizeof(__u64))
#define TBUF_ANCHOR_BYTES TBUF_EVENT_BYTES(sizeof(__u64))

_Static_assert(sizeof(struct tbuf_head) == 32, "released layout");
_Static_assert(sizeof(struct tbuf_event) == 16, "released layout");
_Static_assert(TBUF_MAX_BYTES <= TBUF_OFFSET_MASK, "a full buffer's offset must fit");

#endif /* ABI_THREAD_BUFFER_H */
