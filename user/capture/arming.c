// SPDX-License-Identifier: BSD-2-Clause
/*
 * Breakpoints and semaphores, as a process has them.
 *
 * The kernel raises a semaphore in the first writable mapping of its page of the file. lld and mold
 * let RELRO end on that page, and it is still writable as the process starts, so the wrong copy is
 * raised. The right one is the one that the kernel lowers later, so it only needs raising here.
 */
#include "capture/arming.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/text.h"
#include "capture/budget/budget.h"
#include "capture/programs.h"
#include "target/proc.h"
#include "tracer.skel.h"

#define for_each_segment(object, segment)                   \
	for (const GElf_Phdr *segment = (object)->segments; \
	     segment < (object)->segments + (object)->nr_segments; segment++)

static const GElf_Phdr *segment_at(const struct object *object, uint64_t offset)
{
	for_each_segment(object, segment)
		if (offset - segment->p_offset < segment->p_filesz)
			return segment;
	return object->segments;
}

static off_t address_in(const struct sighting *sighting, const GElf_Phdr *segment, uint64_t offset)
{
	return (off_t)(sighting->bias + segment->p_vaddr + offset - segment->p_offset);
}

bool arming_code_moved(const struct sighting *sighting)
{
	uint64_t code_bytes = 0;

	for_each_segment(sighting->object, segment)
		code_bytes += segment->p_flags & PF_X ? segment->p_filesz : 0;
	return sighting->code_bytes < code_bytes;
}

static bool misplaces_semaphores(const struct object *object)
{
	for_each_uprobe(object, each)
		if (each->behind_relro)
			return true;
	return false;
}

/* Without the hold the semaphores are raised late, and that is reported, so a failure will do. */
void arming_attach_hold(const struct collector_env *env, struct object *object,
			struct uprobe_request request)
{
	struct uprobe probe = { .offset = object->init_offset };

	if (!env->launched || !misplaces_semaphores(object) || !probe.offset)
		return;
	probe.offset = uprobe_function_entry(object->fd, probe.offset);
	request.program_fd = bpf_program__fd(env->programs->bpf->progs.on_start);
	request.probes = &probe;
	request.nr_probes = 1;
	object->holds = !uprobes_attach(&object->links, &request);
}

pid_t arming_next_held(const struct collector_env *env)
{
	pid_t pid;

	if (!env->launched ||
	    bpf_map_get_next_key(bpf_map__fd(env->programs->bpf->maps.held), NULL, &pid))
		return 0;
	return pid;
}

void arming_release(const struct collector_env *env, pid_t pid)
{
	bpf_map_delete_elem(bpf_map__fd(env->programs->bpf->maps.held), &pid);
}

/* Returns 1 if the process's copy of that place in the file is patched, 0 if not, or -1. */
static int has_breakpoint(const struct sighting *sighting, int memory_fd, const GElf_Phdr *segment,
			  uint64_t offset)
{
	uint64_t page_bytes = (uint64_t)getpagesize(), page = offset / page_bytes;
	uint32_t loaded, stored;

	if (page < segment->p_offset / page_bytes ||
	    page > (segment->p_offset + segment->p_filesz - 1) / page_bytes ||
	    pread(memory_fd, &loaded, sizeof(loaded), address_in(sighting, segment, offset)) !=
		    sizeof(loaded) ||
	    pread(sighting->object->fd, &stored, sizeof(stored), (off_t)offset) != sizeof(stored))
		return -1;
	return loaded && loaded != stored;
}

/* Segments may share a page, and the kernel patches each mapping of it that is not writable. */
static uintptr_t count_breakpoints(const struct sighting *sighting, int memory_fd, uint64_t offset)
{
	uintptr_t count = 0;

	for_each_segment(sighting->object, segment)
		count += has_breakpoint(sighting, memory_fd, segment, offset) > 0;
	return count;
}

static bool is_attached(const struct collector_env *env, const struct object_uprobe *each)
{
	return !each->in_budget ||
	       !budget_is_off(env->budget, each->uprobe.cookie >> COOKIE_GROUP_SHIFT);
}

/* The kernel will take one off for each breakpoint. Returns 1 if it was raised, 0, or -errno. */
static int raise_to(const struct sighting *sighting, int memory_fd, uint64_t offset, uint16_t count)
{
	off_t address = address_in(sighting, segment_at(sighting->object, offset), offset);
	uint16_t value;

	if (pread(memory_fd, &value, sizeof(value), address) != sizeof(value) || value >= count)
		return 0;
	return pwrite(memory_fd, &count, sizeof(count), address) == sizeof(count) ? 1 : -errno;
}

/* A thread that exits loses its memory some time before it counts as dead. */
static bool is_ending(const struct sighting *sighting, int open_err)
{
	pid_t live = proc_live_thread(sighting->pid);

	return live <= 0 || (open_err == -ESRCH && live == sighting->tid);
}

/*
 * Returns how many were raised, or -errno. The descriptor stays with the memory in which the
 * breakpoints were found, even after an exec.
 */
static int raise_semaphores(const struct collector_env *env, const struct sighting *sighting)
{
	const struct object *object = sighting->object;
	int fd, raised = 0, result = 0;
	struct map counts = { 0 };

	if (!misplaces_semaphores(object) || arming_code_moved(sighting))
		return 0;
	fd = proc_open_memory(sighting->tid, O_RDWR);
	if (fd < 0)
		return is_ending(sighting, fd) ? 0 : fd;
	for_each_uprobe(object, each) {
		const struct uprobe *probe = &each->uprobe;
		uintptr_t count;

		if (result || !each->behind_relro || !is_attached(env, each))
			continue;
		count = (uintptr_t)map_get(&counts, probe->semaphore_offset) +
			count_breakpoints(sighting, fd, probe->offset);
		if (count)
			result = map_put(&counts, probe->semaphore_offset, (void *)count);
	}
	map_for_each(&counts, slot) {
		if (result >= 0)
			result =
				raise_to(sighting, fd, slot->key, (uint16_t)(uintptr_t)slot->value);
		raised += result > 0;
	}
	map_release(&counts);
	close(fd);
	return result < 0 ? result : raised;
}

/* The kernel leaves out shared and writable mappings, hugetlbfs, and an overlay's older layer. */
static bool lacks_breakpoints(const struct collector_env *env, const struct sighting *sighting)
{
	const struct object *object = sighting->object;
	uint64_t offset = 0;
	bool lacks;
	int fd;

	for_each_uprobe(object, each)
		if (!offset && is_attached(env, each))
			offset = each->uprobe.offset;
	fd = offset ? proc_open_memory(sighting->tid, O_RDONLY) : -1;
	if (fd < 0)
		return false;
	lacks = !has_breakpoint(sighting, fd, segment_at(object, offset), offset);
	close(fd);
	return lacks;
}

void arming_check(const struct collector_env *env, const struct sighting *sighting)
{
	const struct notifier *notifier = env->notifier;
	struct object *object = sighting->object;
	int raised = raise_semaphores(env, sighting);
	bool first_look = !object->looked_at;

	object->looked_at = true;
	if (object->unarmed)
		return;
	if (arming_code_moved(sighting))
		notify_warning(
			notifier,
			"process %d has moved code of %s out of that file's mapping, as to huge pages, and no probe can be put there; its spans are marked partial",
			sighting->pid, object->path);
	else if (first_look && lacks_breakpoints(env, sighting))
		notify_warning(
			notifier,
			"the kernel put no probe in process %d's copy of %s: it is mapped shared or writable, is on hugetlbfs, or has changed on an overlay file system since it was loaded; its spans are marked partial",
			sighting->pid, object->path);
	else if (raised < 0)
		notify_warning(
			notifier,
			"cannot raise the semaphores of %s in process %d (%s), so the probes that they guard are off; attach with -p once it has started",
			object->path, sighting->pid, strerror(-raised));
	else if (raised && env->programs->shared->started && !object->holds)
		notify_warning(
			notifier,
			"process %d may have run before the semaphores of %s were raised, so its spans are marked partial",
			sighting->pid, object->path);
	else
		return;
	object->unarmed = true;
	object_mark_gap(object, env->coder);
}

static void report_failed_hold(const struct collector_env *env, struct object *probed)
{
	for (struct object *object = probed; object; object = object->next) {
		if (!object->holds || object->unarmed)
			continue;
		object->unarmed = true;
		object_mark_gap(object, env->coder);
		notify_warning(
			env->notifier,
			"a process may have run before the semaphores of %s were raised, so its spans are marked partial",
			object->path);
	}
}

bool arming_report(const struct collector_env *env, struct object *probed)
{
	struct ring_task task;

	if (env->programs->shared->hold_failed)
		report_failed_hold(env, probed);
	if (!__atomic_load_n(&env->programs->shared->stray_trap_seen, __ATOMIC_ACQUIRE) ||
	    env->programs->shared->stray_trap_reported)
		return false;
	task = env->programs->shared->stray_trap;
	task.name[sizeof(task.name) - 1] = '\0';
	env->programs->shared->stray_trap_reported = true;
	transcode_probes_off(env->coder, TRACER_UNKNOWN, NULL);
	notify_warning(
		env->notifier,
		"process %u (%s) got SIGTRAP because of this trace: it copied its code, as to huge pages, with a probe's breakpoint in it. Detaching now. Start such a program untraced, and attach with -p --no-follow once it has moved its code, or turn the move off",
		task.pid, text_safe(task.name).s);
	return true;
}
