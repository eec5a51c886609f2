// SPDX-License-Identifier: BSD-2-Clause
/* The floors: a span is two readings of the cycle counter, and a counted one two empty uprobes. */
#include <tracer/probe.h>

#include "abi/ticks.h"
#include "bench/empty_uprobes.h"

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

/* As the tracer attaches: to the long NOP where that is quicker. */
static __attribute__((constructor)) void attach_empty_program(void)
{
	struct uprobe probe = { 0 };
	static struct links links;

	must(proc_open_own_code((uintptr_t)bare_code, &probe.offset) >= 0);
#ifdef __x86_64__
	probe.offset++;
	if (!attach_empty_uprobes(&links, &probe, 1)) {
		bare_site();
		if (bare_code[1] != INT3)
			return;
	}
	links_close(&links);
	probe.offset--;
#endif
	must(!attach_empty_uprobes(&links, &probe, 1));
}
