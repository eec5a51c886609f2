/* SPDX-License-Identifier: BSD-2-Clause */
/* The names of the kernel's functions, which BPF looks up. */
#ifndef COLLECT_KERNEL_NAMES_H
#define COLLECT_KERNEL_NAMES_H

#include "abi/ring/stacks.h"
#include "base/map.h"

/* Zero it, then set the first two. Each thread that asks has its own. */
struct kernel_names {
	struct tracer_bpf *bpf;
	enum ring_name_asker asker;
	struct map by_address;
};

/* NULL if it is unknown. It is valid until the next call. */
const char *kernel_name(struct kernel_names *names, uint64_t address);
void kernel_names_release(struct kernel_names *names);

#endif /* COLLECT_KERNEL_NAMES_H */
