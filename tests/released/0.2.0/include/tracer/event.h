/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The events that a cursor delivers. <tracer/consumer.h> includes this.
 *
 * An event and what it points to are valid during the callback only, except for its name and its
 * site, which live as long as the cursor.
 */
#ifndef TRACER_EVENT_H
#define TRACER_EVENT_H

#include <sys/types.h>

#include <tracer/common.h>

#ifdef __cplusplus
extern "C" {
#endif

enum tracer_event_kind {
	TRACER_KIND_SPAN_BEGIN = 0,
	TRACER_KIND_SPAN_END = 1,
	TRACER_KIND_MARK = 2,
	TRACER_KIND_USER = 3, /**< TRACER_EVENT() */
	TRACER_KIND_COUNTER = 4,
	TRACER_KIND_FLOW_BEGIN = 5,
	TRACER_KIND_FLOW_END = 6,
	TRACER_KIND_ALLOC = 7,
	TRACER_KIND_LIFECYCLE = 8,
	TRACER_KIND_SCHED = 9,
	TRACER_KIND_LOST = 10,
	TRACER_KIND_SAMPLE = 11,     /**< only for tracer_callbacks.sample */
	TRACER_KIND_SPAN_STATE = 12, /**< only for tracer_callbacks.span_state */
};

enum tracer_event_flags {
	/** It came after later events of other threads had been delivered. */
	TRACER_EVENT_LATE = 1 << 0,
	/** A field or the name was cut, or fields were left out, to stay within a limit. */
	TRACER_EVENT_CUT = 1 << 1,
	/**
	 * Of an end with TRACER_SPAN_NO_BEGIN: the trace has its begin too, as an incomplete span.
	 * Leave it out when counting spans.
	 */
	TRACER_EVENT_REPEAT = 1 << 2,
};

enum tracer_field_type {
	TRACER_FIELD_NULL = 0, /**< there is no value; @reason says why */
	TRACER_FIELD_I64 = 1,
	TRACER_FIELD_U64 = 2,
	TRACER_FIELD_F64 = 3,
	TRACER_FIELD_STR = 4, /**< @data and @size; not NUL-terminated */
	TRACER_FIELD_BYTES = 5,
};

struct tracer_field {
	const char *name;
	enum tracer_field_type type;
	bool cut; /**< the value was longer than @size */
	union {
		int64_t i64;
		uint64_t u64;
		double f64;
		const char *data;
		const char *reason;
	};
	size_t size;
};

/** The place in the program that an event came from. */
struct tracer_site {
	uint32_t id;	  /**< small and dense, so that it can index an array */
	uint32_t line;	  /**< 0 if unknown */
	const char *file; /**< empty if unknown */
};

struct tracer_thread {
	pid_t pid; /**< 0 for events about the whole trace */
	pid_t tid; /**< 0 if the events belong to no one thread */
	/** Small and dense. Another thread may get it after TRACER_THREAD_EXIT. */
	uint32_t index;
	int32_t domain;	  /**< the OCaml domain that this track stands for, or -1 */
	uint64_t serial;  /**< never 0, and never used again by this cursor */
	const char *name; /**< the latest known; may be empty */
};

/** What a blocked thread waited for. */
enum tracer_wait {
	TRACER_WAIT_OTHER = 0,
	TRACER_WAIT_IO = 1,    /**< a disk, or a read, write or poll on a descriptor */
	TRACER_WAIT_FUTEX = 2, /**< a mutex or a condition variable */
	TRACER_WAIT_SLEEP = 3,
	/** The tracer's own doing: a uprobe had to wait, as it does for the process's mmap lock. */
	TRACER_WAIT_PROBE = 4,
};

/** The length of arrays indexed by enum tracer_wait, with room for it to grow. */
#define TRACER_MAX_WAITS 6

/** Where a span's time went when its thread was not known to be running. */
struct tracer_off_cpu {
	uint64_t run_queue_ns; /**< ready to run, waiting for a CPU */
	uint64_t throttled_ns; /**< the part of that in which its cgroup was out of CPU quota */
	uint64_t blocked_ns;
	uint64_t blocked_by_ns[TRACER_MAX_WAITS]; /**< the parts of that, by enum tracer_wait */
	uint64_t unknown_ns;			  /**< the scheduler's events are missing */
};

/** How a span ended. Only a complete span has figures. */
enum tracer_span_status {
	TRACER_SPAN_COMPLETE = 0,
	TRACER_SPAN_OPEN = 1,	   /**< it has not ended */
	TRACER_SPAN_NO_BEGIN = 2,  /**< it began before the trace, in a gap, or was given up */
	TRACER_SPAN_ABANDONED = 3, /**< its thread left it, or what was around it ended */
	TRACER_SPAN_GAP = 4,	   /**< events were lost or skipped while it was open */
	/** What looked like a request on a socket was none. Leave it out when counting spans. */
	TRACER_SPAN_WITHDRAWN = 5,
};

#define TRACER_NO_NAME UINT32_MAX

/**
 * Of an async span: one that may overlap others, and run in pieces on several threads. The times
 * are 0 unless it is complete, and what they leave of its duration is unknown.
 */
struct tracer_async {
	uint64_t id;	     /**< within its process; another span may have it after the end */
	uint64_t parent_id;  /**< the one that its thread was running at its begin, or 0 */
	uint64_t running_ns; /**< on a thread, which need not have had a CPU */
	uint64_t ready_ns;   /**< waiting for its executor; a part of run_queue_ns */
	uint64_t waiting_ns; /**< for anything else; a part of blocked_by_ns[TRACER_WAIT_OTHER] */
	uint64_t nr_runs;
};

/**
 * Every begin is followed by one end, whatever its status, unless the span is open when the trace
 * ends. The end carries the site and fields of the begin, then the fields that were added late.
 *
 * A span lasts from @start_ns for @dur_ns. The events of an async one may come later than that, and
 * on different threads; the spans around it are its parent and what was open in that parent's run.
 * A run is around the spans that open in it only while it lasts, so their depth can change.
 */
struct tracer_span {
	enum tracer_span_status status;
	uint32_t depth;		 /**< 0 with no span around it */
	uint32_t parent_name_id; /**< of the span around it, or TRACER_NO_NAME */
	uint32_t counters_known; /**< bit i says that counters[i] was measured */
	uint64_t start_ns;
	uint64_t dur_ns;
	uint64_t self_ns; /**< @dur_ns less the spans directly inside */
	/** With run_queue_ns, blocked_ns and unknown_ns of @off_cpu, this sums to @dur_ns. */
	uint64_t on_cpu_ns;
	const struct tracer_off_cpu *off_cpu; /**< never NULL */
	/** In the order of tracer_info.counters; NULL if this span has none of them. */
	const uint64_t *counters;
	const uint32_t *path; /**< the name ids of the @depth spans around it, outermost first */
	const struct tracer_async *async; /**< NULL for a span that nests */
};

enum tracer_async_state {
	TRACER_STATE_RUNNING = 0, /**< on the event's thread, and no longer on any other */
	TRACER_STATE_READY = 1,
	TRACER_STATE_WAITING = 2,
	TRACER_STATE_UNKNOWN = 3, /**< its probes do not tell, or its run was given up */
};

enum tracer_waiting_for {
	TRACER_WAITING_FOR_UNKNOWN = 0,
	TRACER_WAITING_FOR_PEER_TO_SEND = 1,
	TRACER_WAITING_FOR_PEER_TO_READ = 2,
};

/**
 * An async span's first state, which follows its begin, or a change. It holds until the next, or
 * the span's end. The event has the span's name, and the thread that runs it or has just left it;
 * if there is none, the thread that told of the change.
 */
struct tracer_span_state {
	uint64_t id;
	enum tracer_async_state state;
	enum tracer_waiting_for waiting_for;
	uint64_t since_ns; /**< may be before the event's time */
};

struct tracer_alloc_bucket {
	uint64_t min_bytes;
	uint64_t max_bytes; /**< inclusive */
	uint64_t count;
};

/** The allocations since the histogram was last flushed. */
struct tracer_alloc {
	uint64_t count;
	uint64_t total_bytes;			   /**< or TRACER_UNKNOWN */
	const struct tracer_alloc_bucket *buckets; /**< those that are not empty, in order */
	uint32_t nr_buckets;
};

enum tracer_lifecycle_kind {
	TRACER_TRACING_START = 0,
	TRACER_TRACING_STOP = 1,
	TRACER_TRACING_PAUSE = 2,
	TRACER_TRACING_RESUME = 3,
	TRACER_THREAD_START = 4, /**< it was created, or first seen */
	TRACER_THREAD_EXIT = 5,	 /**< @value is its wait(2) status, or TRACER_UNKNOWN */
	TRACER_THREAD_RENAME = 6,
	TRACER_FORK_PARENT = 7, /**< @value is the child's pid, or TRACER_UNKNOWN */
	TRACER_FORK_CHILD = 8,	/**< @value is the parent's pid */
	TRACER_EXEC = 9,
	TRACER_FLUSH = 10, /**< a program that records itself wrote events out; @value is the ns */
	/** The budget changed what the field "of" names; @value is an enum tracer_coverage. */
	TRACER_COVERAGE = 11,
};

/** How a span, a mark or a kind of evidence is traced, from a TRACER_COVERAGE on. */
enum tracer_coverage {
	TRACER_COVERAGE_FULL = 0,
	TRACER_COVERAGE_OFF = 1,	 /**< not at all; a gap comes with this */
	TRACER_COVERAGE_SOCKETS = 2,	 /**< from the sockets, in place of its probes */
	TRACER_COVERAGE_NO_COUNTERS = 3, /**< without the counters that take a trap */
	/** It is no span, but "CPU samples" or the like, and is off. */
	TRACER_COVERAGE_NO_EVIDENCE = 4,
};

/** The event's name is the kind in words, "thread_start" say; its thread has the current name. */
struct tracer_lifecycle {
	enum tracer_lifecycle_kind kind;
	uint64_t value;
};

/** A thread, traced or not. @tid is 0 for none, the idle task, or one in another PID namespace. */
struct tracer_task {
	pid_t pid;
	pid_t tid;
	char name[16];
};

/** A file of code: a program or a shared library. */
struct tracer_binary {
	const char *path; /**< as the process saw it */
	const uint8_t *build_id;
	uint32_t build_id_bytes; /**< 0 if it has none */
};

enum tracer_frame_kind {
	TRACER_FRAME_UNKNOWN = 0,
	TRACER_FRAME_NATIVE = 1,
	TRACER_FRAME_KERNEL = 2,
	TRACER_FRAME_PYTHON = 3,
	TRACER_FRAME_JAVA = 4,
	TRACER_FRAME_JIT = 5, /**< any other code that was made at run time */
};

enum tracer_frame_flags {
	TRACER_FRAME_INLINED = 1 << 0, /**< into the frame that follows it */
};

/** A place in a function. What is not known is NULL or 0. */
struct tracer_frame {
	uint64_t id; /**< in one trace, equal ids mean equal frames; but not the other way round */
	enum tracer_frame_kind kind;
	uint32_t flags; /**< enum tracer_frame_flags */
	const struct tracer_binary *binary;
	/**
	 * In @binary, as addr2line takes it. A caller's is within its call instruction. A function
	 * with no name has its start here where that is known, and the rest in @offset.
	 */
	uint64_t address;
	const char *name;
	const char *file;
	uint32_t line;
	uint32_t offset;
};

enum tracer_stack_flags {
	TRACER_STACK_CUT = 1 << 0, /**< it stops short of the thread's entry point */
	/** It has no frames: the tracer was too busy for it, or the recording lacks them. */
	TRACER_STACK_LOST = 1 << 1,
};

/** Stacks, frames and binaries may gain members, so each is reached by a pointer of its own. */
struct tracer_stack {
	uint64_t id;	/**< as a frame's; 0 if it is lost */
	uint32_t flags; /**< enum tracer_stack_flags */
	uint32_t nr_frames;
	const struct tracer_frame *const *frames; /**< innermost first */
	/** Why some of its frames are unknown or missing, and what would mend that; or NULL. */
	const char *advice;
};

enum tracer_sched_kind {
	TRACER_SCHED_PREEMPTED = 0, /**< it left the CPU, though ready to run */
	TRACER_SCHED_BLOCKED = 1,   /**< it left the CPU to wait */
	TRACER_SCHED_RESUMED = 2,   /**< it got a CPU */
};

/** The members after @wait are set for TRACER_SCHED_RESUMED, and describe the time off the CPU. */
struct tracer_sched {
	enum tracer_sched_kind kind;
	uint32_t cpu;
	enum tracer_wait wait;
	/**
	 * Blocked comes first, then ready to run until now. All zero if it was not seen leaving.
	 */
	struct tracer_off_cpu off_cpu;
	struct tracer_task waker;  /**< who ended the block; nobody if it was an interrupt */
	struct tracer_task holder; /**< who had the CPU while it was ready to run */
	/** Where a long block happened: a function a line, innermost first. NULL if not kept. */
	const char *kernel_stack;
	const char *user_stack;
	bool user_stack_cut; /**< it stops short of the thread's entry point */
	/** The same stacks in full. NULL if not kept, and in the recordings of version 0.1. */
	const struct tracer_stack *kernel_frames;
	const struct tracer_stack *user_frames;
	/* These three are set for TRACER_SCHED_BLOCKED instead. */
	bool on_disk;	    /**< it is known to wait for a disk */
	const char *file;   /**< the last three names in the path of the file concerned, or NULL */
	const char *device; /**< that of its file system, such as "sda1"; or NULL */
};

enum tracer_sample_flags {
	/** A softirq had only borrowed the thread. There is no user stack. */
	TRACER_SAMPLE_INTERRUPT = 1 << 0,
};

/** Where a running thread was when a timer interrupted it. */
struct tracer_sample {
	uint64_t period_ns; /**< the time on the CPU that it stands for */
	uint32_t flags;	    /**< enum tracer_sample_flags */
	uint32_t cpu;
	const struct tracer_stack *kernel_frames; /**< NULL if it was in user mode */
	const struct tracer_stack *user_frames;	  /**< NULL in an interrupt */
	const uint32_t *path; /**< the name ids of the @depth open spans, outermost first */
	uint32_t depth;
};

enum tracer_loss_cause {
	TRACER_LOSS_OVERFLOW = 0,   /**< the consumer fell behind */
	TRACER_LOSS_LIMIT = 1,	    /**< a stated limit was passed */
	TRACER_LOSS_DAMAGE = 2,	    /**< a buffer or a file did not hold valid events */
	TRACER_LOSS_PROBES_OFF = 3, /**< probes were not attached for a time */
	TRACER_LOSS_NOT_KEPT = 4,   /**< the flight recorder left this part out */
};

/**
 * A gap. The event's name is that of the one span or mark which it concerns, or empty for all. No
 * span is paired across a gap in its thread.
 */
struct tracer_loss {
	enum tracer_loss_cause cause;
	uint64_t events;       /**< the program's, or TRACER_UNKNOWN */
	uint64_t sched_events; /**< the kernel's */
};

struct tracer_event {
	enum tracer_event_kind kind;
	uint32_t flags; /**< enum tracer_event_flags */
	uint64_t ts_ns;
	const struct tracer_thread *thread;
	const char *name;
	uint32_t name_id; /**< small and dense; equal names have equal ids */
	uint32_t nr_fields;
	const struct tracer_field *fields;
	const struct tracer_site *site; /**< NULL unless it is one of the program's events */
	union {
		const struct tracer_span *span;
		int64_t value; /**< of a counter */
		uint64_t flow_id;
		const struct tracer_alloc *alloc;
		const struct tracer_lifecycle *lifecycle;
		const struct tracer_sched *sched;
		const struct tracer_loss *loss;
		const struct tracer_sample *sample;
		const struct tracer_span_state *span_state;
	};
};

#ifdef __cplusplus
}
#endif

#endif /* TRACER_EVENT_H */
