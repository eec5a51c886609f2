/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What the BPF programs and user/capture agree on about other projects' USDTs. Like abi/ring.h, it
 * is not fixed across releases.
 */
#ifndef ABI_USDT_H
#define ABI_USDT_H

#include <linux/types.h>

#define USDT_MAX_ARGS 12
/* A register is its index in the kernel's struct pt_regs, taken as an array of 64-bit words. */
#define USDT_NO_REGISTER 0xff

enum usdt_arg_flags {
	USDT_ARG_MEMORY = 1 << 0, /* the sum is the value's address, not the value */
	USDT_ARG_SIGNED = 1 << 1,
	USDT_ARG_FLOAT = 1 << 2,
	USDT_ARG_FROM_PROBE = 1 << 3,  /* add the probe's own address, which finds a symbol */
	USDT_ARG_FROM_THREAD = 1 << 4, /* add the thread pointer */
	USDT_ARG_HIGH_BYTE = 1 << 5,   /* the base is %ah or one like it */
	USDT_ARG_INDEX_U32 = 1 << 6,   /* only the low half of the index counts */
	USDT_ARG_INDEX_S32 = 1 << 7,
};

/* Every form of argument comes down to offset + base + (index << shift). */
struct usdt_arg {
	__s64 offset;
	__u8 flags;
	__u8 size_bytes;
	__u8 base;
	__u8 index;
	__u8 shift;
	__u8 unreadable; /* 0, or the enum null_reason why it has no value */
};

#endif /* ABI_USDT_H */
