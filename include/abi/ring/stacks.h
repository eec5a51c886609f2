/* SPDX-License-Identifier: BSD-2-Clause */
/* The records of RING_STACKS: what BPF copies of a thread's stacks, to be unwound later. */
#ifndef ABI_RING_STACKS_H
#define ABI_RING_STACKS_H

#include "abi/ring.h"

enum ring_stacks_kind {
	RING_BLOCK_STACKS,
};

/* The threads that have kernel addresses named. Each gets its answers in a place of its own. */
enum ring_name_asker {
	ASKER_CONSUMER,
	ASKER_UNWINDER,
	NR_ASKERS,
};

#define RING_KERNEL_FRAMES 32
#define RING_SYMBOL_BYTES 128
#define RING_STACK_TOP_WORDS 288
#define RING_STACK_FRAMES 40
#define RING_STACK_PAGES 16
/* The words of the kernel's struct pt_regs that hold the user's registers. */
#if defined(__x86_64__) || defined(__TARGET_ARCH_x86)
#define RING_REGISTERS 21
#else
#define RING_REGISTERS 33
#endif

/* Tells the programs that a process runs apart, by where the kernel put their code and stack. */
static inline __u64 ring_image(__u64 start_code, __u64 start_stack)
{
	return start_code * 0x9e3779b97f4a7c15ULL + start_stack;
}

/* A blocked thread's registers, and parts of its stack. */
struct ring_user_stack {
	__u64 image;
	__u64 registers[RING_REGISTERS];
	__u64 sp;
	__u64 pages_address;
	__u64 base_address;
	__u16 top_bytes;
	__u16 base_bytes;
	__u16 nr_frames;
	__u16 nr_pages;			 /* which go on from the top */
	__u64 top[RING_STACK_TOP_WORDS]; /* from @sp */
	/* Beyond those, what frame pointers led to: the next one, and a return address. */
	struct ring_frame {
		__u64 address;
		__u64 words[2];
	} frames[RING_STACK_FRAMES];
	__u64 base[48]; /* from the last of those, for libc's frames around main() or a thread */
};

/*
 * It has the time of the RING_SWITCH_IN that ends a long block. It comes just before that, or just
 * after it if that is RING_BEHIND.
 */
struct ring_block_stacks {
	struct ring_header header;
	__u32 nr_kernel;
	__u32 has_user;
	__u64 kernel[RING_KERNEL_FRAMES];
	struct ring_user_stack user;
	__u8 pages[][RING_PAGE_BYTES];
};

#endif /* ABI_RING_STACKS_H */
