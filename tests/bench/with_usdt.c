// SPDX-License-Identifier: BSD-2-Clause
/*
 * The workload as a program that knows nothing of us: USDTs from <sys/sdt.h>, with an argument.
 * With EMPTY_UPROBES set, they get a program that does nothing.
 */
#include <sys/sdt.h>

#include "bench/empty_uprobes.h"
#include "target/usdt.h"

#define SPAN(statement)                       \
	DTRACE_PROBE1(bench, span__start, i); \
	statement;                            \
	DTRACE_PROBE1(bench, span__done, i)
#define COUNTED_SPAN(statement) statement

#include "bench/workload.h"

static __attribute__((constructor)) void attach_empty_program(void)
{
	struct file_usdts usdts = { 0 };
	static struct links links;
	struct elf_file file;
	struct uprobe *probes;

	if (!getenv("EMPTY_UPROBES"))
		return;
	must(!elf_open(&file, open("/proc/self/exe", O_RDONLY | O_CLOEXEC)));
	must(!file_usdts_read(&usdts, &file) && usdts.nr_sites);
	probes = calloc(usdts.nr_sites, sizeof(*probes));
	must(probes);
	for (size_t i = 0; i < usdts.nr_sites; i++)
		probes[i].offset = usdts.sites[i].offset;
	must(!attach_empty_uprobes(&links, probes, usdts.nr_sites));
	free(probes);
	file_usdts_release(&usdts);
	elf_close(&file);
}
