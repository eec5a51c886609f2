/* SPDX-License-Identifier: BSD-2-Clause */
/* The records of RING_SCHED: a thread leaving a CPU, and getting one. */
#ifndef ABI_RING_SCHED_H
#define ABI_RING_SCHED_H

#include "abi/ring/stacks.h"

enum ring_sched_kind {
	RING_SWITCH_OUT,
	RING_SWITCH_IN,
	RING_FILE_BLOCK,
};

#define RING_NO_SYSCALL (-1)

struct ring_switch_out {
	struct ring_header header;
	__s16 syscall;
	__u8 second_arg;    /* or the most that fits: how many descriptors a poll() has */
	__u8 first_arg : 1; /* whether that is nonzero: select() on no descriptors is a sleep */
	__u8 blocked : 1;
	__u8 in_iowait : 1;
	__u8 has_stack : 1; /* it is a struct ring_trap_block */
	__u32 user_sp;	    /* its low half, which tells one place in the program from another */
};

struct ring_switch_in {
	struct ring_header header;
	__u64 woken_ns; /* 0 if no wake-up was seen */
	__u64 throttled_ns;
	struct ring_task waker; /* zeroed if it was an interrupt */
	struct ring_task holder;
	__u64 migrated;
};

/* A block outside any system call. */
struct ring_trap_block {
	struct ring_switch_out out;
	__u64 kernel[RING_KERNEL_FRAMES]; /* padded with zeros */
};

#define RING_PATH_PARTS 3
#define RING_PATH_PART_BYTES 56
#define RING_DEVICE_BYTES 32

/* An uninterruptible block in a system call whose first argument could be a file's descriptor. */
struct ring_file_block {
	struct ring_switch_out out;
	char device[RING_DEVICE_BYTES];			   /* of its file system */
	char parts[RING_PATH_PARTS][RING_PATH_PART_BYTES]; /* the last first; empty past the root */
};

#endif /* ABI_RING_SCHED_H */
