/* SPDX-License-Identifier: BSD-2-Clause */
/* The records of RING_BUFFERS: copies of what threads wrote to their buffers. */
#ifndef ABI_RING_BUFFERS_H
#define ABI_RING_BUFFERS_H

#include "abi/ring/counters.h"

enum ring_buffers_kind {
	RING_EVENTS,
};

/* A copy of part of a thread buffer: @size bytes of struct tbuf_event follow. */
struct ring_events {
	union {
		struct ring_header header;
		/* Of the counted probe that made the copy; else its site is RING_NO_SITE. */
		struct ring_reading reading;
	};
	__u32 size;
	__u32 count; /* how many events the thread wrote since the last copy */
};

/* The key of the map "known_tbufs", whose values are the addresses of thread buffer heads. */
struct tbuf_owner {
	__u32 pid;
	__u32 inner_tid; /* as tbuf_head has it */
};

#endif /* ABI_RING_BUFFERS_H */
