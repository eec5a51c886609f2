// SPDX-License-Identifier: BSD-2-Clause
/*
 * A span is a call of a function with no probes. With EMPTY_UPROBES set, its entry and its return
 * get a program that does nothing, by the kind of link that the tracer uses.
 */
#include <bpf/bpf.h>
#include <fcntl.h>

#include "capture/kernel.h"
#include "capture/uprobe.h"
#include "target/maps.h"

#define SPAN(statement)   \
	bench_function(); \
	statement
#define COUNTED_SPAN SPAN

void bench_function(void);
extern const char bench_return[];

__asm__(".pushsection .text\n.balign 16\n.type bench_function, %function\nbench_function:\n"
#ifdef __x86_64__
	"push %rbx\npop %rbx\n"
#else
	"stp x29, x30, [sp, -16]!\nldp x29, x30, [sp], 16\n"
#endif
	"bench_return: ret\n.size bench_function, .-bench_function\n.popsection");

#include "bench/workload.h"

static __attribute__((constructor)) void attach_empty_program(void)
{
	const struct bpf_insn return_0[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					     { .code = BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, opts);
	struct uprobe probes[2] = { 0 };
	struct uprobe_request request = { .pid = getpid(), .probes = probes, .nr_probes = 2 };
	struct kernel_features features;
	static struct links links;

	if (!getenv("EMPTY_UPROBES"))
		return;
	must(!kernel_probe(&features, NULL));
	request.file_fd = proc_open_own_code((uintptr_t)bench_function, &probes[0].offset);
	probes[1].offset = probes[0].offset + (uintptr_t)bench_return - (uintptr_t)bench_function;
	opts.expected_attach_type = features.uprobe_multi ? UPROBE_MULTI_ATTACH_TYPE : 0;
	request.multi = features.uprobe_multi;
	request.program_fd = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "Dual BSD/GPL", return_0,
					   ARRAY_SIZE(return_0), &opts);
	must(!uprobes_attach(&links, &request));
}
