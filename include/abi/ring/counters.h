/* SPDX-License-Identifier: BSD-2-Clause */
/* The records of RING_COUNTERS: a thread's running totals, as a counted probe read them. */
#ifndef ABI_RING_COUNTERS_H
#define ABI_RING_COUNTERS_H

#include "abi/ring.h"

#define RING_MAX_COUNTERS 8

enum ring_counters_kind {
	RING_READING,
	RING_FAULTS, /* only a header, for faults that no other record has come to report */
};

#define RING_NO_SITE 0xffffffffU

struct ring_reading {
	struct ring_header header;
	__u32 site;
	__u32 epoch;
	__u16 valid;
	__u16 missing; /* bit i says that the CPU has no counter i */
	__u16 of_begin;
	__u16 superseded; /* only its site and time count: another reading follows */
	__u64 values[RING_MAX_COUNTERS];
};

#endif /* ABI_RING_COUNTERS_H */
