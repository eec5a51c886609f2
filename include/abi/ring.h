/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What the BPF programs and user/capture agree on: the ring buffer's records, the maps and the
 * cookies. The two are built together, so none of it is fixed across releases.
 */
#ifndef ABI_RING_H
#define ABI_RING_H

#include <linux/types.h>

#include "abi/ring/collectors.h"

#define RING_MAX_CPUS 8192
#define RING_MAX_PROCESSES 8192
#define RING_MAX_THREADS 16384
#define RING_NAME_BYTES 16
#define RING_PAGE_BYTES 4096 /* the smallest that there is */
#define RING_PID_HINTS 32768

/* The kinds of RING_LIFECYCLE. Each collector has its own in abi/ring. */
enum ring_lifecycle_kind {
	RING_START,
	RING_RENAME,
	RING_EXIT,	  /* value: the wait(2) status */
	RING_FORK_PARENT, /* value: the child */
	RING_FORK_CHILD,  /* value: the parent */
	RING_EXEC,
	RING_NEW_CODE, /* the process mapped or unmapped code */
	RING_WIDEN,    /* probes that are filtered by PID no longer see all that they should */
	RING_TITLE,    /* a struct ring_title */
	NR_RING_LIFECYCLE_KINDS,
};

enum ring_flags {
	/* Events from before this record are still to come, as when the buffer could not be read.
	 */
	RING_BEHIND = 1 << 0,
	/* Since its last record, the thread left or got a CPU unseen. */
	RING_SCHED_GAP = 1 << 1,
	/* Since then, events were lost that could not be counted. */
	RING_LOST_SOME = 1 << 2,
	/* ring_events.count is unknown: this is the first look at a thread buffer that was in use.
	 */
	RING_UNCOUNTED = 1 << 3,
	/* Since its last record it had page faults that were missed, or whose place is unknown. */
	RING_FAULT_GAP = 1 << 4,
};

/* Every record is about one thread, and a thread's records are in order. */
struct ring_header {
	__u8 collector;
	__u8 kind;
	__u16 flags;
	__u16 cpu;
	__u16 faults; /* since the thread's last record, and before all that this one holds */
	__u32 pid;    /* in the tracer's PID namespace, as all ids here are */
	__u32 tid;
	__u64 ns; /* 0 for a record that has no time of its own */
	/* Since the thread's last record. */
	__u32 lost_events;
	__u32 lost_switches;
};

struct ring_task {
	__u32 pid;
	__u32 tid;
	char name[RING_NAME_BYTES];
} __attribute__((aligned(8)));

struct ring_lifecycle {
	struct ring_header header;
	__u64 value;
	char name[RING_NAME_BYTES];
};

#define RING_TITLE_BYTES 160

/* The start of the command line of a process, which some servers overwrite with its role. */
struct ring_title {
	struct ring_lifecycle lifecycle;
	char text[RING_TITLE_BYTES];
};

/* The value of the map "processes", whose keys are the traced pids. */
enum process_flags {
	/* It has probes filtered by its PID, so it ignores those with COOKIE_WIDENED. */
	PROCESS_NARROW = 1 << 0,
	/* Its probes mark its requests, so its sockets are left alone. */
	PROCESS_HAS_REQUESTS = 1 << 1,
};

/* A uprobe's cookie is the index of its site, and these. */
#define COOKIE_BEGIN (1ULL << 32)   /* the site opens a span */
#define COOKIE_NARROW (1ULL << 33)  /* the probe is filtered by PID */
#define COOKIE_WIDENED (1ULL << 34) /* it is not, but has a twin that is */
#define COOKIE_SURCHARGE_SHIFT 35   /* how many more traps the overhead budget counts it as */
#define COOKIE_MAX_SURCHARGE 31
#define COOKIE_GROUP_SHIFT 40 /* its group in the overhead budget */

#define BUDGET_GROUPS 32

/* The one value of the per-CPU map "budget". */
struct budget_counts {
	__u64 traps[BUDGET_GROUPS];
	__u64 busiest_thread;	 /* the period << 32, plus that thread's traps in it */
	__u64 busiest_queued_ns; /* how long it has waited for a CPU since the first of them */
};

/* Of the kernel's preempt count. */
#define SERVING_SOFTIRQ 0x100U

/* Set before loading. */
struct ring_settings {
	__u64 wakeup_bytes;	    /* how much must be waiting before the consumer is woken */
	__s64 clock_offset_ns;	    /* of the tracer's time namespace */
	__s64 preempt_count_offset; /* from the CPU's run queue, on x86-64 */
	__u32 interrupt_mask; /* the bits of that count which mean an interrupt; 0 if unknown */
	__u32 never;	      /* 0, though the compiler cannot know */
	__u32 pid_namespace;  /* the inode of the tracer's, or 0 for the initial one */
	__u32 follow;
	__u32 can_hold_cpu;
};

enum probed_for {
	PROBED_FOR_TARGETS,
	PROBED_FOR_ALL,
};

/* Memory that the two share while tracing. */
struct ring_shared {
	/* Events from outside the trace are not copied, so none of them counts as lost. */
	__u32 started;
	__u32 stopping;
	__u32 stopped;		  /* the programs do nothing more */
	__u32 widening;		  /* some process is not PROCESS_NARROW, so probes must look */
	__u32 some_have_requests; /* likewise, for PROCESS_HAS_REQUESTS */
	__u32 budget_period;	  /* counts from 1; 0 without a budget */
	__u64 untracked;	  /* times that a thread or a process found its map full */
	/* Totals of what the headers report, since a thread's last record may be lost too. */
	__u64 lost_events;
	__u64 lost_switches;
	__u64 lost_some;
	__u64 lost_own[NR_COLLECTORS]; /* no header reports these */
	__u64 nr_behind;	       /* threads whose last drain failed */
	/* The first process to run into a copy of one of our breakpoints. */
	struct ring_task stray_trap;
	__u32 stray_trap_seen;
	__u32 stray_trap_reported;
	__u32 hold_failed; /* a process left on_start() before the consumer let it */
	__u32 consumer_waiting __attribute__((aligned(64)));
	/* Nonzero if a traced thread has been on the CPU since the last drain IPI there. */
	__u8 cpu_in_use[RING_MAX_CPUS] __attribute__((aligned(64)));
	/* By pid, modulo the size. It is set to 1 before a pid enters "processes". */
	__u8 pid_hints[RING_PID_HINTS];
	/* By enum probed_for, and offset within a page: whether some breakpoint is there. */
	__u8 probed_offsets[2][RING_PAGE_BYTES];
};

#endif /* ABI_RING_H */
