// SPDX-License-Identifier: BSD-2-Clause
/* Which tasks are traced, and their state. A thread is adopted when it is first seen. */
#include "common.h"

/* Tids come in runs, so the search for a free slot takes long steps. */
#define SLOT_TRIES 256
#define SLOT_STEP 10127

/* A process sets its title soon after the fork. */
#define TITLE_SWITCHES 64

/* Too large for the stack. */
static const struct thread blank_thread;

static __always_inline struct upid *upid_at(struct pid *pid, __u32 level)
{
	return (void *)pid + bpf_core_field_offset(pid->numbers) +
	       (__u64)level * bpf_core_type_size(struct upid);
}

static __noinline __u32 id_in_our_namespace(struct pid *pid)
{
	__u32 levels = BPF_CORE_READ(pid, level);

	/* Level 0 is the initial namespace, for which this is not called. */
	for (__u32 level = 1; level <= levels && level <= MAX_PID_NS_LEVEL; level++) {
		struct upid *upid = upid_at(pid, level);

		if (BPF_CORE_READ(upid, ns, ns.inum) == settings.pid_namespace)
			return BPF_CORE_READ(upid, nr);
	}
	return 0;
}

__hidden __u32 pid_number(struct pid *pid)
{
	return settings.pid_namespace ? id_in_our_namespace(pid)
				      : BPF_CORE_READ(upid_at(pid, 0), nr);
}

__hot __u32 task_pid(struct task_struct *task)
{
	if (!settings.pid_namespace)
		return task->tgid;
	return id_in_our_namespace(BPF_CORE_READ(task, group_leader, thread_pid));
}

__hot __u32 task_tid(struct task_struct *task)
{
	if (!settings.pid_namespace)
		return task->pid;
	return id_in_our_namespace(BPF_CORE_READ(task, thread_pid));
}

__hidden __u32 task_inner_tid(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *upid = upid_at(pid, BPF_CORE_READ(pid, level));

	return BPF_CORE_READ(upid, nr);
}

/* Returns whether it changed. */
static __always_inline bool take_name(struct thread *thread, struct task_struct *task)
{
	__u64 first = *(__u64 *)&task->comm[0], second = *(__u64 *)&task->comm[8];

	if (first == thread->name[0] && second == thread->name[1])
		return false;
	thread->name[0] = first;
	thread->name[1] = second;
	return true;
}

static __always_inline struct thread *thread_at(__u32 slot)
{
	return bpf_map_lookup_elem(&threads, &(__u32){ slot % RING_MAX_THREADS });
}

__hot struct thread *thread_find(__u32 key)
{
	struct thread *thread = thread_at(key);
	const __u32 *slot;

	if (thread && READ_ONCE(thread->key) == key)
		return thread;
	slot = bpf_map_lookup_elem(&thread_slots, &key);
	return slot ? thread_at(*slot) : NULL;
}

__hidden int thread_delete(struct thread *thread)
{
	thread->live = false;
	bpf_map_delete_elem(&thread_slots, &(__u32){ thread->key });
	return __sync_lock_test_and_set(&thread->key, 0);
}

struct slot_search {
	__u32 key;
	__u32 slot;
	int err;
};

static long try_slot(__u32 turn, struct slot_search *search)
{
	struct thread *thread;

	search->slot = (search->key + turn * SLOT_STEP) % RING_MAX_THREADS;
	thread = thread_at(search->slot);
	if (!thread || __sync_val_compare_and_swap(&thread->key, 0, search->key))
		return 0;
	bpf_probe_read_kernel(thread, offsetof(struct thread, key), &blank_thread);
	search->err = bpf_map_update_elem(&thread_slots, &search->key, &search->slot, BPF_NOEXIST);
	if (search->err)
		__sync_lock_test_and_set(&thread->key, 0);
	return 1;
}

/* Gives @key a blank state. Returns 0 or -errno: -EEXIST if it has one, and is not @new. */
__verified_once int thread_create(__u32 key, bool new)
{
	struct slot_search search = { .key = key, .err = -ENOSPC };
	struct thread *old = thread_find(key);

	if (old && !new)
		return -EEXIST;
	/* A new thread may have the id of one whose end went unseen. */
	if (old)
		thread_delete(old);
	bpf_loop(SLOT_TRIES, try_slot, &search, 0);
	return search.err;
}

__hidden __noinline struct thread *thread_adopt(struct task_struct *task, __u64 born_ns)
{
	__u32 key = task->pid, pid = task_pid(task);
	struct thread *thread;

	/* An exiting task's state was deleted, but it still switches. */
	if (!bpf_map_lookup_elem(&processes, &pid) || task->flags & PF_EXITING)
		return NULL;
	/* The program that this one interrupted is adopting it, and no record may overtake that. */
	if (thread_create(key, born_ns) == -EEXIST)
		return NULL;
	thread = thread_find(key);
	if (!thread) {
		__sync_fetch_and_add(&shared.untracked, 1);
		return NULL;
	}
	thread->pid = pid;
	thread->tid = task_tid(task);
	take_name(thread, task);
	thread->mm = (__u64)task->mm;
	thread->code_pages = task->mm->exec_vm;
	thread->migrations = task->se.nr_migrations;
	thread->kernel_faults = task_faults(task);
	ring_send_lifecycle(thread, RING_START, born_ns, 0);
	barrier();
	thread->live = true;
	return thread;
}

__hot struct thread *thread_of(struct task_struct *task)
{
	__u32 key = task->pid;
	struct thread *thread;

	if (!key || !task_may_be_traced(task) || shared.stopped)
		return NULL;
	thread = thread_find(key);
	return thread && thread->live ? thread : thread_adopt(task, 0);
}

/* For the current task. A title starts with the program's name and a colon. */
__verified_once int thread_send_title(struct thread *thread)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const char *title = (void *)task->mm->arg_start;
	char start[RING_NAME_BYTES + 8] = { 0 };
	struct ring_title *record;
	bool has_colon = false;

	if (!thread || task->pid != task->tgid || ring_is_filling())
		return 0;
	bpf_probe_read_user_str(start, sizeof(start), title);
	for (__u32 i = 0; i < sizeof(start) && !has_colon; i++)
		has_colon = start[i] == ':';
	if (!has_colon)
		return 0;
	record = ring_begin(thread, RING_LIFECYCLE, RING_TITLE, sizeof(*record), 0);
	if (!record)
		return 0;
	record->text[0] = '\0';
	bpf_probe_read_user_str(record->text, sizeof(record->text), title);
	return ring_submit(record, false);
}

__hidden int thread_missed_switch(struct thread *thread)
{
	if (thread->place != NOT_SEEN_YET)
		__sync_fetch_and_or(&thread->flags, RING_SCHED_GAP);
	counters_break(thread);
	return 0;
}

/*
 * Some kernels skip a sched_switch now and then. The task's own count of switches shows that at no
 * cost to other tasks. When it is @leaving, the count includes the switch in progress.
 */
__hot int thread_observe(struct thread *thread, struct task_struct *task, bool leaving)
{
	__u32 generation = READ_ONCE(thread->generation), cpu = bpf_get_smp_processor_id();
	__u32 switches;
	__u64 code_pages;

	barrier();
	switches = task_switches(task) - leaving;
	if (thread->place != ON_CPU || thread->cpu != cpu || thread->switches != switches) {
		barrier();
		/* Unless a switch came in between, which has done all this. */
		if (generation == READ_ONCE(thread->generation)) {
			thread_missed_switch(thread);
			thread->switches = switches;
			thread->cpu = cpu;
			thread->place = ON_CPU;
		}
	}
	if ((__u64)task->mm != thread->mm)
		process_missed_exec(thread, task);
	/* With no time of their own, these go before the events that are in the thread buffer. */
	if (take_name(thread, task))
		ring_send_lifecycle(thread, RING_RENAME, 0, 0);
	if (leaving && thread->nr_left < TITLE_SWITCHES) {
		thread->nr_left++;
		if (!(thread->nr_left & (thread->nr_left - 1)))
			thread_send_title(thread);
	}
	code_pages = task->mm->exec_vm;
	if (code_pages != thread->code_pages && !ring_send_lifecycle(thread, RING_NEW_CODE, 0, 0))
		thread->code_pages = code_pages;
	return 0;
}

__hot bool thread_takes_probe(struct thread *thread, __u64 cookie)
{
	__u32 *flags;

	if (!(cookie & (COOKIE_NARROW | COOKIE_WIDENED)) ||
	    (cookie & COOKIE_NARROW && !shared.widening))
		return true;
	flags = bpf_map_lookup_elem(&processes, &thread->pid);
	return cookie & (flags && *flags & PROCESS_NARROW ? COOKIE_NARROW : COOKIE_WIDENED);
}
