/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * How libtracer reads the probes of its own process: through object_head.tap_fn of any instrumented
 * object, from within dl_iterate_phdr(), which keeps the object loaded. The two may come from
 * different releases, so this never changes within PRODUCER_ABI_VERSION.
 */
#ifndef ABI_TAP_H
#define ABI_TAP_H

#include <stdint.h>

struct tap_buffer {
	uint8_t *data; /* bodies of CHUNK_RECORDS, one after another */
	uint64_t size;
	uint64_t capacity;
	uint64_t lost_events; /* those that found it full */
	uint64_t lost_ns;     /* the time of the first of them, or 0 */
};

/* The reader's memory. @filling is the producer's from TAP_OPEN until it sets @ended. */
struct tap {
	struct tap_buffer filling;
	struct tap_buffer taken;
	uint64_t watermark_ns; /* earlier events have been taken, or are in the last buffer */
	uint32_t ended;	       /* by TAP_CLOSE, an error, or the unloading of the last object */
	int32_t err;	       /* 0, or the -errno that ended it */
};

enum tap_request {
	TAP_OPEN = 1,
	TAP_TAKE = 2, /* collects from the thread buffers, and swaps the two buffers */
	TAP_CLOSE = 3,
};

/* Returns 0 or -errno. */
typedef int (*tap_fn)(enum tap_request request, struct tap *tap);

#endif /* ABI_TAP_H */
