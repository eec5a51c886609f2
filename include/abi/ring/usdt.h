/* SPDX-License-Identifier: BSD-2-Clause */
/* The records of RING_USDT: hits of other projects' probes, and how BPF is to read them. */
#ifndef ABI_RING_USDT_H
#define ABI_RING_USDT_H

#include "abi/ring/counters.h"

enum ring_usdt_kind {
	RING_HIT,
};

#define USDT_MAX_ARGS 12
#define USDT_MAX_SITES 16384
#define USDT_FIRST_SITES 256	 /* their specs are in an array, whose lookup takes no call */
#define USDT_MAX_TEXT_BYTES 2048 /* for all the strings of an event */
/* A register is its index in the kernel's struct pt_regs, taken as an array of 64-bit words. */
#define USDT_NO_REGISTER 0xff
#if defined(__x86_64__) || defined(__TARGET_ARCH_x86)
#define USDT_PROGRAM_COUNTER 16
#define USDT_STACK_POINTER 19
#else
#define USDT_PROGRAM_COUNTER 32
#define USDT_STACK_POINTER 31
#endif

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

enum usdt_value_kind {
	USDT_NUMBER,
	USDT_STRING,	  /* @arg points to it, and it ends at a NUL */
	USDT_SIZED_STRING /* and has @length bytes */
};

struct usdt_value {
	struct usdt_arg arg;
	struct usdt_arg length;
	__u32 kind;
};

/* What to send from a site. It is in "usdt_first_specs" or "usdt_specs", by the cookie's index. */
struct usdt_spec {
	__u32 nr_values;
	__u32 counted;
	struct usdt_value values[USDT_MAX_ARGS];
};

/* An outcome is the size of the value's text, and these. */
#define USDT_SIZE_MASK 0x0fff
#define USDT_CUT 0x1000
#define USDT_FAULT 0x2000

/* Its spec's values follow, as 64-bit numbers or addresses, and then all the texts. */
struct ring_usdt {
	struct ring_reading reading; /* its site is the cookie's index */
	__u64 stack_pointer;
	__u16 outcomes[USDT_MAX_ARGS];
};

#endif /* ABI_RING_USDT_H */
