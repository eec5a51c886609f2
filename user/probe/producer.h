/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The producer's state. Every instrumented object links its own copy of this code and has its own
 * struct object. The copies share data only, one struct process and each thread's struct thread
 * buffer, so that any of them can be unloaded. Copies from different releases may meet: the shared
 * structs are as fixed as those in abi/.
 */
#ifndef PROBE_PRODUCER_H
#define PROBE_PRODUCER_H

#include <pthread.h>
#include <sys/types.h>

#include <tracer/probe.h>

#include "abi/object.h"
#include "abi/site.h"
#include "abi/thread_buffer.h"
#include "abi/ticks.h"
#include "base/util.h"

#define TBUF_FIRST_BYTES (8 * KIB)
#define TBUF_FULL_BYTES (64 * KIB)

/* The general model may call malloc() on first use, which a signal handler cannot afford. */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

#define load_relaxed(var) __atomic_load_n(&(var), __ATOMIC_RELAXED)
#define load_acquire(var) __atomic_load_n(&(var), __ATOMIC_ACQUIRE)
#define store_relaxed(var, value) __atomic_store_n(&(var), value, __ATOMIC_RELAXED)
#define store_release(var, value) __atomic_store_n(&(var), value, __ATOMIC_RELEASE)
#define signal_fence() __atomic_signal_fence(__ATOMIC_SEQ_CST)

/* An entry of the section "tracer_sites", as TRACER__DEFINE_SITE lays it out. */
struct tracer__site {
	uint64_t word;	     /* the id, shifted for tbuf_event.word; 0 until first traced */
	int64_t text_offset; /* from this member to the descriptor */
};

struct thread_buffer {
	struct tbuf_head head;
	struct process *process;
	uint32_t capacity;
	/* A probe is writing. One in a signal handler that finds it so must leave the thread buffer
	 * alone. */
	uint32_t busy;
	/* An event that is this many ticks or more after the last anchor needs a new one. */
	uint64_t anchor_window_ticks;
	uint64_t anchor_ticks;
	uint64_t users;	       /* the bits of the objects whose this_tbuf points here */
	uint64_t wrap_ticks;   /* when it last wrapped */
	uint32_t mapped_bytes; /* address space at head.data; @capacity of it is populated */
	uint32_t skipped_in;   /* the pause in which TBUF_ID_SKIPPED was last written */
	uint32_t index;	       /* small and dense */
	bool reserved;	       /* by tracer_reserve(): it stays mapped when its thread ends */

	/* See scope.h. The first release leaves these zero, and does not reset them. */
	struct scope_list *scopes; /* NULL if there is none */
	struct open_scope *innermost;
	uint64_t stack_low; /* of the stack in use; UINT64_MAX while the list cannot be used */
	uint64_t last_serial;
} __attribute__((aligned(128)));

_Static_assert(sizeof(struct thread_buffer) == 128, "released layout");

struct process {
	struct process_head head;
	uint32_t pause; /* 0, or the number of the pause in force */
	uint32_t nr_pauses;
	uint64_t objects; /* a bit for each loaded object */
	struct alloc_table *allocs;
	bool fork_handled; /* the first object's handler in the child does the work for all */
	bool sealed;	   /* tracer_reserve() was called: probes make no system calls */
	uint32_t nr_tbufs;

	/* For recording without BPF: see record.h. */
	pthread_mutex_t lock;
	struct object *first_object;
	struct recorder *recorders;
	struct record_file *file;
	uint64_t flush_due_ns; /* 0 unless it records to a file */
	uint64_t anchor_window_ticks;
	pid_t recording_pid; /* 0 until it first records */
};

struct object {
	struct object_head head;
	uint64_t bit; /* in process.objects; 0 if this object cannot use thread buffers */
	bool sites_ready;
	bool code_readable;
	struct object *next; /* in process.first_object */
	const struct tracer__site *sites;
	size_t nr_sites;
	pid_t loaded_by; /* the process, and so its first thread */
};

/* object.c */
extern struct object this_object TRACER__HIDDEN;

static inline struct process *this_process(void)
{
	return (struct process *)(uintptr_t)load_acquire(this_object.head.process);
}

static inline bool process_paused(const struct process *process)
{
	return likely(process) && unlikely(load_relaxed(process->pause));
}

/* site.c */
static inline const char *site_text(const struct tracer__site *site)
{
	return (const char *)&site->text_offset + site->text_offset;
}

/* The id that the ALLOC and ALLOC_FLUSH sites of one name have in common. */
uint64_t site_name_id(const struct tracer__site *site);
/* Works out the ids of this object's sites, unless that was done. */
void sites_prepare(void);
const struct tracer__site *sites_of_this_object(size_t *nr_sites);

/* thread_buffer.c */
/* Never NULL: a thread without a thread buffer has one that is always busy. */
extern THREAD_LOCAL struct thread_buffer *this_tbuf;

static inline struct thread_buffer *tbuf_first(const struct process *process)
{
	return (struct thread_buffer *)(uintptr_t)load_acquire(process->head.tbufs);
}

static inline struct thread_buffer *tbuf_next(const struct thread_buffer *tbuf)
{
	return (struct thread_buffer *)(uintptr_t)tbuf->head.next;
}

/* The calling thread's id, without a system call. */
pid_t thread_id(void);
/* Zeroed memory, or NULL. These keep errno. */
void *map_anonymous(void *address, size_t bytes, int flags);
void *map_populated(void *address, size_t bytes);
/* The calling thread's buffer, which is set up on first use, or NULL if it cannot have one. */
struct thread_buffer *tbuf_get(void);
/* Hands a busy thread buffer's events over and empties it, to make room for an event at @ticks. */
void tbuf_flush(struct thread_buffer *tbuf, uint64_t ticks);
/* Hands over one event that cannot go into a thread buffer, after those that are in @thread buffer,
 * if any. */
void tbuf_bypass(struct thread_buffer *tbuf, const struct tbuf_event *event);
/* The destructor of a key, in a thread that has a thread buffer. */
void tbuf_thread_ended(void *tbuf);
void tbufs_after_fork(struct process *process, pid_t old_tid);
int tbufs_reserve(struct process *process, unsigned int threads);

/* ending.c */
/* Returns false if threads' ends cannot be heard of. */
bool endings_open(void);
/* Has the calling thread call tbuf_thread_ended() as it ends. It keeps errno. */
void endings_watch(struct thread_buffer *tbuf);
/* Forgets the threads that are ending, which a child of fork() does not have. */
void endings_reset(void);
/* Once it returns, no thread is in tbuf_thread_ended(), nor on its way there or back. */
void endings_close(const struct process *process);

/* emit.c */
/* Code that was compiled with the first release's header ends its scopes by these. */
TRACER__HIDDEN void tracer__end_scope(const struct tracer__site *site);
TRACER__HIDDEN void tracer__run_stub(void (*stub)(void));
/* Writes an event whose payload is ready, paused or not. @word has the id, shifted. */
void emit_raw(uint64_t word, const void *payload, size_t payload_bytes);

static inline void emit_own(enum tbuf_event_id id)
{
	emit_raw((uint64_t)id << TBUF_ID_SHIFT, NULL, 0);
}

/* flow.c */
void flows_after_fork(void);

/* alloc.c */
/* The process's histograms, mapped on first use, or NULL. */
struct alloc_table *allocs_get(struct process *process);
void allocs_after_fork(struct process *process);

/* record_hooks.c. Unless the process records itself, these make no system call. */
void record_lock_init(struct process *process);
void record_object_loaded(struct process *process);
void record_object_unloading(struct process *process);
/* Renews the thread buffer's window. Returns true if it wrote an anchor, for which the thread
 * buffer must have room. */
bool record_anchor(struct thread_buffer *tbuf, uint64_t ticks);
void record_tbuf_full(const struct thread_buffer *tbuf, uint64_t ticks);
void record_bypass(const struct thread_buffer *tbuf, const struct tbuf_event *event);
void record_thread_ended(const struct thread_buffer *tbuf);
void record_fork_in_parent(void);
void record_fork_in_child(struct process *process);

/* launcher.c */
void launcher_wait(void);

#endif /* PROBE_PRODUCER_H */
