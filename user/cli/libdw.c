// SPDX-License-Identifier: BSD-2-Clause
/*
 * Stands in for libdw in the command, and loads it for the first stack. Mapping it and the two
 * decompressors that it needs would add a sixth to every start. The libraries and the static binary
 * link it as usual.
 */
#include <dlfcn.h>
#include <elfutils/libdw.h>

#include "cli/cli.h"

/* Only the thread that polls the cursor comes here. */
static void *libdw(void)
{
	static bool tried;
	static void *library;

	if (!tried && !(library = dlopen("libdw.so.1", RTLD_LAZY | RTLD_LOCAL)))
		cli_notice(TRACER_NOTICE_WARNING,
			   "stacks will be cut short without libdw.so.1, which did not load", NULL);
	tried = true;
	return library;
}

#define REAL(function) ((typeof(function) *)dlsym(libdw(), #function))

/* The others are called only with what this one has returned. */
Dwarf_CFI *dwarf_getcfi_elf(Elf *elf)
{
	return libdw() ? REAL(dwarf_getcfi_elf)(elf) : NULL;
}

int dwarf_cfi_end(Dwarf_CFI *cache)
{
	return REAL(dwarf_cfi_end)(cache);
}

int dwarf_cfi_addrframe(Dwarf_CFI *cache, Dwarf_Addr address, Dwarf_Frame **frame)
{
	return REAL(dwarf_cfi_addrframe)(cache, address, frame);
}

int dwarf_frame_info(Dwarf_Frame *frame, Dwarf_Addr *start, Dwarf_Addr *end, bool *signalp)
{
	return REAL(dwarf_frame_info)(frame, start, end, signalp);
}

int dwarf_frame_cfa(Dwarf_Frame *frame, Dwarf_Op **ops, size_t *nops)
{
	return REAL(dwarf_frame_cfa)(frame, ops, nops);
}

int dwarf_frame_register(Dwarf_Frame *frame, int regno, Dwarf_Op ops_mem[3], Dwarf_Op **ops,
			 size_t *nops)
{
	return REAL(dwarf_frame_register)(frame, regno, ops_mem, ops, nops);
}
