/* SPDX-License-Identifier: BSD-2-Clause */
/* The BPF programs: choosing those that suit the kernel, loading them and attaching them. */
#ifndef CAPTURE_PROGRAMS_H
#define CAPTURE_PROGRAMS_H

#include <stdio.h>

#include "abi/ring.h"
#include "capture/kernel.h"
#include "capture/uprobe.h"

struct tracer_bpf;

/* Zeroed is not opened. */
struct programs {
	struct kernel_features features;
	struct btf *kernel_btf; /* until they are opened */
	FILE *kernel_types;	/* what they need of that, until they are loaded */
	struct tracer_bpf *bpf;
	struct ring_shared *shared; /* once they are loaded */
	uint32_t nr_cpus;
};

/* These return 0, or -errno with the cause and the remedy. They are called in this order. */
int programs_probe(struct programs *programs, struct tracer_error *error);
int programs_open(struct programs *programs, size_t ring_bytes, bool follow,
		  struct tracer_error *error);
int programs_load(struct programs *programs, struct tracer_error *error);
/* Attaches all but the uprobes. */
int programs_attach(struct programs *programs, struct tracer_error *error);
/* Some of those links are slow to close too, so it adds them all to @to_close. */
void programs_detach(struct programs *programs, struct links *to_close);
void programs_release(struct programs *programs);

/* Has BPF trace the process. Returns 0 or -errno. */
int programs_trace(const struct programs *programs, pid_t pid);
/* Adds to the enum process_flags of one that is traced. */
void programs_flag(const struct programs *programs, pid_t pid, uint32_t flags);
/* Has it forget the process and its threads. */
void programs_untrace(const struct programs *programs, pid_t pid);

#endif /* CAPTURE_PROGRAMS_H */
