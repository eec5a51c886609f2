/* SPDX-License-Identifier: BSD-2-Clause */
/* Finding out what the kernel allows, and loading the BPF programs to suit. */
#ifndef CAPTURE_KERNEL_H
#define CAPTURE_KERNEL_H

#include "abi/ring.h"
#include "base/error.h"

struct tracer_bpf;

/* How to get to a thread just before it loses its memory. */
enum kernel_hook {
	HOOK_NONE, /* its last events are then reported as lost */
	HOOK_TRACEPOINT,
	HOOK_FENTRY,
	HOOK_KPROBE,
};

struct kernel_features {
	bool uprobe_multi;
	bool can_hold_cpu; /* programs may turn preemption off */
	/* As in struct ring_settings. */
	int64_t preempt_count_offset;
	uint32_t interrupt_mask;
	enum kernel_hook exit_hook;
	enum kernel_hook exec_hook;
};

/* These return 0, or -errno with the cause and the remedy. */
int kernel_check_rights(struct tracer_error *error);
int kernel_check_btf(struct tracer_error *error);
/* Makes both checks first. */
int kernel_probe(struct kernel_features *features, struct tracer_error *error);

/* Loads the programs, and attaches none. It fills in the settings that depend on the kernel. */
struct tracer_bpf *kernel_load(const struct kernel_features *features,
			       struct ring_settings *settings, size_t ring_bytes,
			       struct tracer_error *error);
/* Attaches all but the uprobes. */
int kernel_attach_hooks(struct tracer_bpf *bpf, struct tracer_error *error);

#endif /* CAPTURE_KERNEL_H */
