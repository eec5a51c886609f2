/* SPDX-License-Identifier: BSD-2-Clause */
/* Finding out what the kernel allows. */
#ifndef CAPTURE_KERNEL_H
#define CAPTURE_KERNEL_H

#include <bpf/libbpf.h>

#include "base/error.h"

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
	bool kprobes;
	bool socket_tracepoints;
	bool resume_tracepoint;	      /* one that runs in a thread which has just got a CPU */
	bool preemptible_tracepoints; /* or they may be */
	/* As in bpf/socket.h. */
	uint32_t tcp_sock_id;
	uint32_t unix_sock_id;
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
/* The same, and gives the kernel's BTF, to free. */
int kernel_probe_with_btf(struct kernel_features *features, struct btf **kept,
			  struct tracer_error *error);

/* libbpf has one setting for the whole process, and prints unless told not to. Returns the old. */
libbpf_print_fn_t quiet_libbpf(void);

#endif /* CAPTURE_KERNEL_H */
