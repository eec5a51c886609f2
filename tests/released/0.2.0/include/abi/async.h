/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The events of async spans. A program's own have a kind of site for each step.
 *
 * By those of SITE_ASYNC_STEPS, a collector tells of a span that it has inferred.
 * Each has the span's id, a set of steps and an age, and then any fields, which add to the span's.
 *
 * Its runs are loose. A thread has one at most, which need not nest with the thread's spans. It
 * lasts until the thread takes another, or the span is suspended, runs elsewhere or ends.
 */
#ifndef ABI_ASYNC_H
#define ABI_ASYNC_H

#include "abi/site.h"
#include "abi/varint.h"

/* The highest bit that is set in a producer's id. So as a value, each has this size. */
#define ASYNC_OWN_ID_BIT 62
#define ASYNC_OWN_ID_BYTES 10

enum async_step {
	/* These are taken in this order. */
	ASYNC_BEGIN = 1 << 0,	    /* it began as long ago as the age says, and waits */
	ASYNC_SUSPEND = 1 << 1,	    /* it waits from now on, whatever it did */
	ASYNC_READY = 1 << 2,	    /* for as long as the age says, or since its last change */
	ASYNC_RUN = 1 << 3,	    /* on this thread */
	ASYNC_END = 1 << 4,	    /* now */
	ASYNC_MAY_END = 1 << 5,	    /* its figures so far are kept, for ASYNC_END_EARLIER */
	ASYNC_END_EARLIER = 1 << 6, /* at its last ASYNC_MAY_END; without one it is abandoned */
	ASYNC_ABANDON = 1 << 7,
	ASYNC_WITHDRAW = 1 << 8, /* it was no span after all */

	/* With ASYNC_BEGIN. */
	ASYNC_AS_CHILD = 1 << 9,   /* of the span that this thread runs */
	ASYNC_STATELESS = 1 << 10, /* nothing will tell what it does */
	/* With ASYNC_BEGIN or ASYNC_SUSPEND. */
	ASYNC_FOR_PEER_TO_SEND = 1 << 11,
	ASYNC_FOR_PEER_TO_READ = 1 << 12,
	/* With an end. */
	ASYNC_IF_OPEN = 1 << 13, /* or else it means nothing */
};

/* How the fields of such a site's descriptor start. */
#define ASYNC_HEAD_FIELDS "uid\0usteps\0uage_ns\0"
#define ASYNC_NR_HEAD_FIELDS 3
#define ASYNC_HEAD_MAX_BYTES (ASYNC_NR_HEAD_FIELDS * (1 + VARINT_MAX_BYTES))

/* How many of a site's fields come before those that are shown. */
static inline uint32_t async_nr_head_fields(enum site_kind kind)
{
	return kind == SITE_ASYNC_STEPS ? ASYNC_NR_HEAD_FIELDS : site_is_async(kind);
}

/* @id is not 0. */
static inline uint8_t *async_head_put(uint8_t *out, uint64_t id, uint32_t steps, uint64_t age_ns)
{
	*out++ = VALUE_U64;
	out = varint_put(out, id);
	*out++ = VALUE_U64;
	out = varint_put(out, steps);
	*out++ = VALUE_U64;
	return varint_put(out, age_ns);
}

#endif /* ABI_ASYNC_H */
