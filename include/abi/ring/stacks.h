/* SPDX-License-Identifier: BSD-2-Clause */
/* What BPF copies of a thread's stacks, for the consumer to unwind. */
#ifndef ABI_RING_STACKS_H
#define ABI_RING_STACKS_H

#include "abi/ring.h"

#define RING_KERNEL_FRAMES 32
#define RING_SYMBOL_BYTES 128
#define RING_STACK_TOP_WORDS 320
#define RING_STACK_FRAMES 40

/* Tells the programs that a process runs apart, by where the kernel put their code and stack. */
static inline __u64 ring_image(__u64 start_code, __u64 start_stack)
{
	return start_code * 0x9e3779b97f4a7c15ULL + start_stack;
}

/* A blocked thread's registers, and parts of its stack. */
struct ring_user_stack {
	__u64 image;
	__u64 ip;
	__u64 sp;
	__u64 fp;
	__u64 lr;
	__u64 base_address;
	__u16 top_bytes;
	__u16 base_bytes;
	__u32 nr_frames;
	__u64 top[RING_STACK_TOP_WORDS]; /* from @sp */
	/* Beyond that, what frame pointers led to: the next one, and a return address. */
	struct ring_frame {
		__u64 address;
		__u64 words[2];
	} frames[RING_STACK_FRAMES];
	__u64 base[48]; /* from the last of those, for libc's frames around main() or a thread */
};

struct ring_stacks {
	__u32 nr_kernel;
	__u32 has_user;
	__u64 kernel[RING_KERNEL_FRAMES];
	struct ring_user_stack user;
};

#endif /* ABI_RING_STACKS_H */
