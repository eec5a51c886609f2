// SPDX-License-Identifier: BSD-2-Clause
/*
 * A span is a call of a function with no probes. With EMPTY_UPROBES set, its entry and its return
 * get a program that does nothing, by the kind of link that the tracer uses.
 */
#include "bench/empty_uprobes.h"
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
	struct uprobe probes[2] = { 0 };
	static struct links links;

	if (!getenv("EMPTY_UPROBES"))
		return;
	must(proc_open_own_code((uintptr_t)bench_function, &probes[0].offset) >= 0);
	probes[1].offset = probes[0].offset + (uintptr_t)bench_return - (uintptr_t)bench_function;
	must(!attach_empty_uprobes(&links, probes, ARRAY_SIZE(probes)));
}
