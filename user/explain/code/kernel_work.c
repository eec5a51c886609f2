// SPDX-License-Identifier: BSD-2-Clause
/* Knows the kernel's entry points by name, on x86-64 and arm64. */
#include "explain/code/kernel_work.h"

#include <string.h>

#include "base/util.h"

struct landmark {
	const char *prefix;
	enum tail_kernel_work work;
};

/* The outermost of these is why the kernel was entered: a fault within read() is the read's. */
static const struct landmark entries[] = {
	{ "__x64_sys_", TAIL_KERNEL_SYSCALL },
	{ "__arm64_sys_", TAIL_KERNEL_SYSCALL },
	{ "__do_sys_", TAIL_KERNEL_SYSCALL },
	/* The functions above leave no frame if they end in a tail call. */
	{ "ksys_", TAIL_KERNEL_SYSCALL },
	{ "__sys_", TAIL_KERNEL_SYSCALL },
	{ "asm_exc_page_fault", TAIL_KERNEL_PAGE_FAULTS },
	{ "exc_page_fault", TAIL_KERNEL_PAGE_FAULTS },
	{ "el0_da", TAIL_KERNEL_PAGE_FAULTS },
	{ "el0_ia", TAIL_KERNEL_PAGE_FAULTS },
	{ "handle_mm_fault", TAIL_KERNEL_PAGE_FAULTS },
};

/* These decide wherever they are. libc's fork() is clone(), told by its copying the memory map. */
static const struct landmark overriding[] = {
	{ "dup_mm", TAIL_KERNEL_FORK },
	{ "copy_page_range", TAIL_KERNEL_FORK },
	{ "try_to_free_pages", TAIL_KERNEL_RECLAIM },
	{ "try_to_free_mem_cgroup_pages", TAIL_KERNEL_RECLAIM },
	{ "try_to_compact_pages", TAIL_KERNEL_RECLAIM },
	{ "uprobe_notify_resume", TAIL_KERNEL_PROBES },
	{ "asm_exc_int3", TAIL_KERNEL_PROBES },
	{ "asm_exc_debug", TAIL_KERNEL_PROBES },
	{ "__x64_sys_uprobe", TAIL_KERNEL_PROBES },
	{ "__do_sys_uprobe", TAIL_KERNEL_PROBES },
	{ "__x64_sys_uretprobe", TAIL_KERNEL_PROBES },
	{ "__do_sys_uretprobe", TAIL_KERNEL_PROBES },
	{ "el0_dbg", TAIL_KERNEL_PROBES },
	{ "el0_brk64", TAIL_KERNEL_PROBES },
	{ "el0_softstp", TAIL_KERNEL_PROBES },
};

static enum tail_kernel_work find(const struct tracer_stack *stack, const struct landmark *marks,
				  size_t count, const char **rest)
{
	for (uint32_t i = stack->nr_frames; i--;) {
		const char *name = stack->frames[i]->name;

		for (const struct landmark *mark = marks; name && mark < marks + count; mark++) {
			if (strncmp(name, mark->prefix, strlen(mark->prefix)) != 0)
				continue;
			*rest = name + strlen(mark->prefix);
			return mark->work;
		}
	}
	return TAIL_KERNEL_NONE;
}

enum tail_kernel_work kernel_work_of(const struct tracer_sample *sample, const char **syscall)
{
	const struct tracer_stack *stack = sample->kernel_frames;

	if (sample->flags & TRACER_SAMPLE_INTERRUPT)
		return TAIL_KERNEL_INTERRUPTS;
	if (!stack)
		return TAIL_KERNEL_NONE;
	return find(stack, overriding, ARRAY_SIZE(overriding), syscall)
		       ?: find(stack, entries, ARRAY_SIZE(entries), syscall)
				  ?: TAIL_KERNEL_OTHER;
}
