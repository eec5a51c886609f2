/* SPDX-License-Identifier: BSD-2-Clause */
/* What the task iterator writes for each traced thread that is blocked. */
#ifndef ABI_BLOCKED_H
#define ABI_BLOCKED_H

#include "abi/ring/python.h"
#include "abi/ring/sched.h"

/* With the rest, they fit the 32 KiB that an iterator may write for one task. */
#define BLOCKED_STACK_PAGES 6

/* @nr_pages of its stack follow, from the one that holds @sp. */
struct blocked_record {
	struct ring_switch_out out; /* its time is 0 if the thread was not seen to block */
	char name[RING_NAME_BYTES];
	char title[RING_TITLE_BYTES]; /* of the first thread of a process */
	__u32 inner_tid;	      /* in its own PID namespace */
	__u32 switches;
	/* Where a pthread_mutex_t has its owner, if it waits on a futex that could be one. */
	__u32 owner;
	__u8 uninterruptible;
	__u8 has_python;
	__u8 nr_pages;
	__u8 nr_kernel;
	__u64 image;
	__u64 sp;
	__u64 registers[RING_REGISTERS];
	__u64 kernel[RING_KERNEL_FRAMES];
	struct python_chain python;
};

#endif /* ABI_BLOCKED_H */
