/* SPDX-License-Identifier: BSD-2-Clause */
/* The records of RING_SAMPLES: where a timer found a running thread. */
#ifndef ABI_RING_SAMPLES_H
#define ABI_RING_SAMPLES_H

#include "abi/ring/stacks.h"

enum ring_samples_kind {
	RING_CPU_SAMPLE,
};

#define SAMPLE_KERNEL_FRAMES 64
#define SAMPLE_MAX_STACK_BYTES (64 * 1024)

enum ring_sample_flags {
	SAMPLE_IN_SOFTIRQ = 1 << 0,
	SAMPLE_HAS_STACKS = 1 << 1, /* there was room for a struct ring_sample_stacks */
};

struct ring_sample {
	struct ring_header header;
	__u64 flags;
};

struct ring_sample_stacks {
	struct ring_sample sample;
	__u32 nr_kernel;
	__u32 stack_bytes;
	__u64 image; /* 0 if there is nothing of the user's */
	__u64 stack_address;
	__u64 registers[RING_REGISTERS];
	__u64 kernel[SAMPLE_KERNEL_FRAMES];
	__u64 nr_frames;
	struct ring_frame frames[RING_STACK_FRAMES]; /* which may lie on another stack */
	__u8 stack[];
};

#endif /* ABI_RING_SAMPLES_H */
