/* SPDX-License-Identifier: BSD-2-Clause */
/* The floor of a probe that traps: a program that returns at once, by the tracer's kind of link. */
#ifndef BENCH_EMPTY_UPROBES_H
#define BENCH_EMPTY_UPROBES_H

#include <bpf/bpf.h>
#include <fcntl.h>

#include "base/util.h"
#include "capture/kernel.h"
#include "capture/uprobe.h"
#include "targets/target.h"

/* To places in the process's own file. Returns 0 or -errno. */
static inline int attach_empty_uprobes(struct links *links, const struct uprobe *probes,
				       size_t nr_probes)
{
	const struct bpf_insn return_0[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					     { .code = BPF_JMP | BPF_EXIT } };
	struct uprobe_request request = { .pid = getpid(),
					  .probes = probes,
					  .nr_probes = nr_probes };
	LIBBPF_OPTS(bpf_prog_load_opts, opts);
	struct kernel_features features;

	must(!kernel_probe(&features, NULL));
	opts.expected_attach_type = features.uprobe_multi ? UPROBE_MULTI_ATTACH_TYPE : 0;
	request.multi = features.uprobe_multi;
	request.file_fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	request.program_fd = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "Dual BSD/GPL", return_0,
					   ARRAY_SIZE(return_0), &opts);
	return uprobes_attach(links, &request);
}

#endif /* BENCH_EMPTY_UPROBES_H */
