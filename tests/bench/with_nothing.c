// SPDX-License-Identifier: BSD-2-Clause
/* The floors: a span is two readings of the cycle counter, and a counted one two empty uprobes. */
#include <bpf/bpf.h>
#include <fcntl.h>

#include <tracer/probe.h>

#include "abi/ticks.h"
#include "capture/kernel.h"
#include "capture/uprobe.h"

#define READ_CLOCK() __asm__ volatile("" : : "r"(ticks_now()))
#define SPAN(statement) \
	READ_CLOCK();   \
	statement;      \
	READ_CLOCK()
#define COUNTED_SPAN(statement) \
	bare_site();            \
	statement;              \
	bare_site()

#define INT3 0xcc

extern const volatile uint8_t bare_code[];
void bare_site(void);

__asm__(".pushsection .text\n.balign 16\nbare_site:\nbare_code:\n" TRACER__NOP "ret\n.popsection");

#include "bench/workload.h"
#include "target/maps.h"

static int find_site(const struct proc_mapping *mapping, void *ctx)
{
	uint64_t address = (uintptr_t)bare_code;

	*(uint64_t *)ctx = address - mapping->start + mapping->offset;
	return address >= mapping->start && address < mapping->end;
}

/* As the tracer attaches: by the same kind of link, and to the long NOP where that is quicker. */
static __attribute__((constructor)) void attach_empty_program(void)
{
	const struct bpf_insn return_0[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					     { .code = BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, opts);
	struct uprobe probe = { 0 };
	struct uprobe_request request = { .pid = getpid(), .probes = &probe, .nr_probes = 1 };
	struct kernel_features features;
	static struct links links;

	must(!kernel_probe(&features, NULL));
	must(proc_each_mapping(getpid(), find_site, &probe.offset) == 1);
	opts.expected_attach_type = features.uprobe_multi ? UPROBE_MULTI_ATTACH_TYPE : 0;
	request.multi = features.uprobe_multi;
	request.file_fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	request.program_fd = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "Dual BSD/GPL", return_0,
					   ARRAY_SIZE(return_0), &opts);
#ifdef __x86_64__
	probe.offset++;
	if (!uprobes_attach(&links, &request)) {
		bare_site();
		if (bare_code[1] != INT3)
			return;
	}
	links_close(&links);
	probe.offset--;
#endif
	must(!uprobes_attach(&links, &request));
}
