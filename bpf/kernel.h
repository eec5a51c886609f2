/* SPDX-License-Identifier: BSD-2-Clause */
/* The few kernel types that the programs read. libbpf relocates each access by the kernel's BTF. */
#ifndef BPF_KERNEL_H
#define BPF_KERNEL_H

#include <linux/bpf.h>
#include <linux/errno.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define PF_EXITING 0x00000004
#define PF_KTHREAD 0x00200000
#define TASK_INTERRUPTIBLE 0x00000001
#define TASK_UNINTERRUPTIBLE 0x00000002
#define __TASK_STOPPED 0x00000004
#define __TASK_TRACED 0x00000008
#define TASK_DEAD 0x00000080
#define SIGTRAP 5
#define SIGKILL 9
#define SIGNAL_GROUP_EXIT 0x00000004
#define MAX_PID_NS_LEVEL 32

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

#ifdef __TARGET_ARCH_x86
struct pt_regs {
	unsigned long ip;
	unsigned long sp;
	unsigned long bp;
	unsigned long di;
	unsigned long si;
	unsigned long cx;
	unsigned long ax;
	unsigned long orig_ax;
};

#define REGS_FIRST_ARG(r) ((r)->di)
#define REGS_SECOND_ARG(r) ((r)->si)
#define REGS_FOURTH_ARG(r) ((r)->cx) /* of a function, and not of a system call */
#define REGS_RESULT(r) ((r)->ax)
#define REGS_SYSCALL(r) ((__s32)(r)->orig_ax)
#define REGS_IP(r) ((r)->ip)
#define REGS_SP(r) ((r)->sp)
#define REGS_FP(r) ((r)->bp)
#define REGS_BREAKPOINT(r) ((r)->ip - 1)

struct thread_struct___x86 {
	unsigned long fsbase;
};

struct task_struct___x86 {
	struct thread_struct___x86 thread;
};

#define THREAD_POINTER(task) (((struct task_struct___x86 *)(task))->thread.fsbase)
#else
struct pt_regs {
	__u64 regs[31];
	__u64 sp;
	__u64 pc;
	__s32 syscallno;
};

#define REGS_FIRST_ARG(r) ((r)->regs[0])
#define REGS_SECOND_ARG(r) ((r)->regs[1])
#define REGS_FOURTH_ARG(r) ((r)->regs[3])
#define REGS_RESULT(r) ((r)->regs[0])
#define REGS_SYSCALL(r) ((r)->syscallno)
#define REGS_IP(r) ((r)->pc)
#define REGS_SP(r) ((r)->sp)
#define REGS_FP(r) ((r)->regs[29])
#define REGS_BREAKPOINT(r) ((r)->pc)

struct thread_info___arm64 {
	__u64 preempt_count;
};

struct thread_struct___arm64 {
	struct {
		unsigned long tp_value;
	} uw;
};

struct task_struct___arm64 {
	struct thread_info___arm64 thread_info;
	struct thread_struct___arm64 thread;
};

#define THREAD_POINTER(task) (((struct task_struct___arm64 *)(task))->thread.uw.tp_value)
#endif

struct ns_common {
	unsigned int inum;
};

struct pid_namespace {
	struct ns_common ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct inode {
	unsigned long i_ino;
};

struct file {
	struct inode *f_inode;
};

struct vm_area_struct {
	struct file *vm_file;
};

struct mm_struct {
	struct file *exe_file;
	unsigned long exec_vm;
	unsigned long start_code;
	unsigned long end_code;
	unsigned long start_stack;
	unsigned long arg_start;
};

typedef struct {
	int counter;
} atomic_t;

struct signal_struct {
	atomic_t live;
	unsigned int flags;
};

typedef struct {
	unsigned long sig[1];
} sigset_t;

struct sigpending {
	sigset_t signal;
};

struct kernel_siginfo {
	int si_code;
};

struct rq {
	int cpu;
};

struct cfs_rq {
	struct rq *rq;
	int throttle_count;
	__u64 throttled_clock_pelt_time;
};

struct sched_entity {
	__u64 nr_migrations;
	__u64 sum_exec_runtime;
	__u64 prev_sum_exec_runtime;
	struct cfs_rq *cfs_rq;
};

struct uprobe_task {
	unsigned long vaddr;
	unsigned long xol_vaddr;
};

struct task_struct {
	unsigned int __state;
	unsigned int flags;
	struct sched_entity se;
	struct mm_struct *mm;
	int exit_code;
	unsigned int in_execve : 1;
	unsigned int in_iowait : 1;
	int pid;
	int tgid;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	unsigned long nvcsw;
	unsigned long nivcsw;
	unsigned long min_flt;
	unsigned long maj_flt;
	char comm[16];
	struct signal_struct *signal;
	struct sigpending pending;
	unsigned long sas_ss_size;
	struct uprobe_task *utask;
};

#pragma clang attribute pop

#endif /* BPF_KERNEL_H */
