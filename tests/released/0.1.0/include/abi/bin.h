/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A thread's bin: the buffer that the producer appends to and BPF copies from. Released binaries
 * hold this layout, so it never changes within BIN_ABI_VERSION.
 *
 *	bin_head.data                 offset                       capacity
 *	| event | event | payload | event |  . . . . . . . . . . . . |
 *	        ^ a reader's own position
 *
 * The thread writes an event, then publishes it with one store to the cursor. When the bin is full
 * it fires the flush probe, in which every reader copies what it has not seen, and starts again at
 * offset 0 with the next lap. Readers never write here, so there may be any number of them.
 */
#ifndef ABI_BIN_H
#define ABI_BIN_H

#include <linux/types.h>

#define BIN_ABI_VERSION 1

#define BIN_MAX_BYTES (128 * 1024)

/* The cursor is [ events so far, wrapping : 32 | lap : 14 | offset : 18 ]. */
#define BIN_OFFSET_MASK ((1ULL << 18) - 1)
#define BIN_LAP_ONE (1ULL << 18)
#define BIN_LAP_MASK ((1ULL << 32) - BIN_LAP_ONE)
#define BIN_COUNT_SHIFT 32
#define BIN_COUNT_ONE (1ULL << BIN_COUNT_SHIFT)

struct bin_head {
	__u64 cursor;
	__u64 data; /* address of the events */
	__u32 tid;  /* the owner, in its own PID namespace; 0 if there is none */
	__u32 reserved;
	/* Address of the process's next bin. Heads are never unmapped and never leave the list. */
	__u64 next;
};

/* The payload follows, padded to 8 bytes. */
struct bin_event {
	__u64 ticks;
	__u64 word; /* [ site id : 52 | payload bytes : 12 ] */
};

#define BIN_ID_SHIFT 12
#define BIN_PAYLOAD_MASK ((1ULL << BIN_ID_SHIFT) - 1)
#define BIN_EVENT_BYTES(payload) (sizeof(struct bin_event) + (((payload) + 7) & ~7ULL))

/* Ids of the producer's own events. */
enum bin_event_id {
	BIN_ID_PAUSE = 1,
	BIN_ID_RESUME = 2,
	BIN_ID_SKIPPED = 3, /* see EVENT_SKIPPED */
	BIN_ID_DROPPED = 4, /* one event was beyond a limit of the producer */
	/*
	 * Only while the process records itself: its payload is CLOCK_MONOTONIC at its ticks, in 8
	 * bytes. A reader with a clock of its own skips it.
	 */
	BIN_ID_ANCHOR = 5,
};

#define BIN_ANCHOR_WORD (BIN_ID_ANCHOR << BIN_ID_SHIFT | sizeof(__u64))
#define BIN_ANCHOR_BYTES BIN_EVENT_BYTES(sizeof(__u64))

_Static_assert(sizeof(struct bin_head) == 32, "released layout");
_Static_assert(sizeof(struct bin_event) == 16, "released layout");
_Static_assert(BIN_MAX_BYTES <= BIN_OFFSET_MASK, "a full bin's offset must fit");

#endif /* ABI_BIN_H */
