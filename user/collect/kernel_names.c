// SPDX-License-Identifier: BSD-2-Clause
/* Asking BPF for names, through a bounded cache. */
#include "collect/kernel_names.h"

#include <bpf/bpf.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "tracer.skel.h"

#define MAX_NAMES 8192

static char *look_up(struct kernel_names *names, uint64_t address)
{
	const uint64_t question[] = { address, names->asker };
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = question, .ctx_size_in = sizeof(question));
	const char *answer = names->bpf->bss->kernel_name[names->asker];
	char *name;

	if (names->by_address.size >= MAX_NAMES)
		kernel_names_release(names);
	if (bpf_prog_test_run_opts(bpf_program__fd(names->bpf->progs.name_kernel_address), &run))
		return NULL;
	/* For want of a name it prints the address, which would give the kernel's layout away. */
	name = strndup(*answer == '0' ? "" : answer, RING_SYMBOL_BYTES);
	if (name && !map_put(&names->by_address, address, name))
		return name;
	free(name);
	return NULL;
}

const char *kernel_name(struct kernel_names *names, uint64_t address)
{
	const char *name = map_get(&names->by_address, address) ?: look_up(names, address);

	return name && *name ? name : NULL;
}

void kernel_names_release(struct kernel_names *names)
{
	map_for_each(&names->by_address, slot)
		free(slot->value);
	map_release(&names->by_address);
}
