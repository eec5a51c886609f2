// SPDX-License-Identifier: BSD-2-Clause
/* This copy of the producer joining the others in its process, and the process-wide switches. */
#include "probe/object.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "abi/loaded.h"
#include "probe/alloc.h"
#include "probe/emit.h"
#include "probe/flow.h"
#include "probe/launcher.h"
#include "probe/recorder/hooks.h"
#include "probe/thread_buffer.h"
#include "probe/thread_exit.h"

#ifdef __aarch64__
#define LARGEST_PAGE_BYTES 65536
#else
#define LARGEST_PAGE_BYTES 4096
#endif

/*
 * The kernel finds a semaphore by file offset, in the first writable mapping that covers it. lld
 * and mold let the RELRO mapping cover the first page of the data too, unless the data starts a
 * page.
 */
struct object this_object __attribute__((section(".probes"), aligned(LARGEST_PAGE_BYTES), used));

/* clang-format off */
__asm__(".globl tracer__armed\n"
	".hidden tracer__armed\n"
	".set tracer__armed, this_object\n"
	".pushsection .note.tracer.object,\"a\",\"note\"\n"
	".balign 4\n"
	".4byte 7, 8, 1\n" /* the sizes of the owner and of struct object_note; NOTE_OBJECT */
	".asciz \"" NOTE_OWNER "\"\n"
	".balign 4\n"
	".4byte " TRACER__STRING(PRODUCER_ABI_VERSION) ", this_object - .\n"
	".popsection\n");
/* clang-format on */

/* Stops at the first object that has a process already, and stores that in @found. */
static int find_process(struct dl_phdr_info *info, size_t size, void *found)
{
	const struct object_head *head = object_head_of(info);

	(void)size;
	if (!head || !head->process)
		return 0;
	*(struct process **)found = (struct process *)(uintptr_t)head->process;
	return 1;
}

/* With protection keys, reading a segment that is only executable would be a crash. */
static int note_readable_code(struct dl_phdr_info *info, size_t size, void *head)
{
	(void)size;
	if (object_head_of(info) != head)
		return 0;
	for (const Elf64_Phdr *phdr = info->dlpi_phdr; phdr < info->dlpi_phdr + info->dlpi_phnum;
	     phdr++)
		if (phdr->p_type == PT_LOAD && !(phdr->p_flags & PF_R))
			return 1;
	this_object.code_readable = true;
	return 1;
}

static struct process *process_join(void)
{
	struct process *process = NULL;
	const char *paused;

	if (dl_iterate_phdr(find_process, &process))
		return process;
	process = calloc(1, sizeof(*process));
	if (!process)
		return NULL;
	record_lock_init(process);
	paused = secure_getenv("TRACER_PAUSED");
	if (paused && paused[0] && strcmp(paused, "0") != 0)
		process->pause = process->nr_pauses = 1;
	return process;
}

static THREAD_LOCAL pid_t forking_tid;

static void before_fork(void)
{
	struct process *process = this_process();

	forking_tid = thread_id();
	if (process)
		store_relaxed(process->fork_handled, false);
}

static void after_fork_in_child(void)
{
	struct process *process = this_process();

	thread_exit_reset();
	flows_after_fork();
	if (!process || process->fork_handled)
		return;
	process->fork_handled = true;
	tbufs_after_fork(process, forking_tid);
	allocs_after_fork(process);
	record_fork_in_child(process);
}

/* It comes before the program's constructors, which may have probes. The loader serialises it. */
__attribute__((constructor(101))) static void object_load(void)
{
	int saved_errno = errno;
	struct process *process;

	/* First, so that the tracer can tell from the head that no probe has run yet. */
	launcher_wait();
	dl_iterate_phdr(note_readable_code, &this_object.head);
	this_object.loaded_by = getpid();
	process = process_join();
	/* It takes the lowest free bit. The 65th object finds none. */
	if (process && ~process->objects && thread_exit_init()) {
		this_object.bit = ~process->objects & (process->objects + 1);
		process->objects |= this_object.bit;
	}
	store_release(this_object.head.process, (uintptr_t)process);
	pthread_atfork(before_fork, record_fork_in_parent, after_fork_in_child);
	if (process)
		record_object_loaded(process);
	errno = saved_errno;
}

/* At exit, objects whose destructors have run are still there, and may still be called. */
static int forget_process(struct dl_phdr_info *info, size_t size, void *process)
{
	struct object_head *head = object_head_of(info);

	(void)size;
	if (head && head->process == (uintptr_t)process)
		store_release(head->process, 0);
	return 0;
}

/*
 * This cannot tell dlclose() from exit(), during which other threads still run probes. So it frees
 * nothing that they might be using.
 */
__attribute__((destructor(101))) static void object_unload(void)
{
	struct process *process = this_process();
	uint64_t bit;

	if (!process)
		return;
	record_object_unloading(process);
	bit = this_object.bit;
	if (!bit)
		return;
	thread_exit_fini(process);
	store_relaxed(this_object.bit, 0);
	for (struct thread_buffer *tbuf = tbuf_first(process); tbuf; tbuf = tbuf_next(tbuf))
		__atomic_and_fetch(&tbuf->users, ~bit, __ATOMIC_RELAXED);
	process->objects &= ~bit;
	if (!process->objects && !process->first_object && !tbuf_first(process) &&
	    !process->allocs && !process->file && !tracer__armed) {
		dl_iterate_phdr(forget_process, process);
		store_release(this_object.head.process, 0);
		free(process);
	}
}

bool tracer_active(void)
{
	return tracer__armed && !process_paused(this_process());
}

void tracer_pause(void)
{
	struct process *process = this_process();
	uint32_t number;

	if (!process || process_paused(process))
		return;
	/* Odd, so that it is not 0 when it wraps. */
	number = __atomic_add_fetch(&process->nr_pauses, 2, __ATOMIC_RELAXED) | 1;
	if (!__atomic_exchange_n(&process->pause, number, __ATOMIC_RELAXED) && tracer__armed)
		emit_own(TBUF_ID_PAUSE);
}

void tracer_resume(void)
{
	struct process *process = this_process();

	if (process && __atomic_exchange_n(&process->pause, 0, __ATOMIC_RELAXED) && tracer__armed)
		emit_own(TBUF_ID_RESUME);
}

uint64_t tracer_now_ns(void)
{
	return monotonic_ns();
}

int tracer_reserve(unsigned int threads)
{
	struct process *process = this_process();

	if (!process || !allocs_get(process) || tbufs_reserve(process, threads))
		return -ENOMEM;
	store_relaxed(process->sealed, true);
	return 0;
}
