/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The producer's state. Every instrumented object links its own copy of this code and has its own
 * struct object. The copies share data only, one struct process and each thread's struct bin, so
 * that any of them can be unloaded. Copies from different releases may meet: the shared structs are
 * as fixed as those in abi/.
 */
#ifndef PROBE_PRODUCER_H
#define PROBE_PRODUCER_H

#include <pthread.h>
#include <sys/types.h>

#include <tracer/probe.h>

#include "abi/bin.h"
#include "abi/object.h"
#include "abi/site.h"
#include "abi/ticks.h"
#include "base/util.h"

#define BIN_FIRST_BYTES (8 * KIB)
#define BIN_FULL_BYTES (64 * KIB)

/* The general model may call malloc() on first use, which a signal handler cannot afford. */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

#define load_relaxed(var) __atomic_load_n(&(var), __ATOMIC_RELAXED)
#define load_acquire(var) __atomic_load_n(&(var), __ATOMIC_ACQUIRE)
#define store_relaxed(var, value) __atomic_store_n(&(var), value, __ATOMIC_RELAXED)
#define store_release(var, value) __atomic_store_n(&(var), value, __ATOMIC_RELEASE)
#define signal_fence() __atomic_signal_fence(__ATOMIC_SEQ_CST)

/* An entry of the section "tracer_sites", as TRACER__DEFINE_SITE lays it out. */
struct tracer__site {
	uint64_t word;	     /* the id, shifted for bin_event.word; 0 until first traced */
	int64_t text_offset; /* from this member to the descriptor */
};

struct bin {
	struct bin_head head;
	struct process *process;
	uint32_t capacity;
	/* A probe is writing. One in a signal handler that finds it so must leave the bin alone. */
	uint32_t busy;
	/* An event that is this many ticks or more after the last anchor needs a new one. */
	uint64_t anchor_window_ticks;
	uint64_t anchor_ticks;
	uint64_t users;	       /* the bits of the objects whose thread_bin points here */
	uint64_t lap_ticks;    /* when this lap began */
	uint32_t mapped_bytes; /* address space at head.data; @capacity of it is populated */
	uint32_t skipped_in;   /* the pause in which BIN_ID_SKIPPED was last written */
	uint32_t index;	       /* small and dense */
	bool reserved;	       /* by tracer_reserve(): it stays mapped when its thread ends */
} __attribute__((aligned(128)));

struct process {
	struct process_head head;
	uint32_t pause; /* 0, or the number of the pause in force */
	uint32_t nr_pauses;
	uint64_t objects; /* a bit for each loaded object */
	struct alloc_table *allocs;
	bool fork_handled; /* the first object's handler in the child does the work for all */
	bool sealed;	   /* tracer_reserve() was called: probes make no system calls */
	uint32_t nr_bins;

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
	uint64_t bit; /* in process.objects; 0 if this object cannot use bins */
	bool sites_ready;
	bool code_readable;
	struct object *next; /* in process.first_object */
	const struct tracer__site *sites;
	size_t nr_sites;
};

/* object.c */
extern struct object this_object;

static inline struct process *this_process(void)
{
	return (struct process *)(uintptr_t)load_acquire(this_object.head.process);
}

static inline bool process_paused(const struct process *process)
{
	return process && load_relaxed(process->pause);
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

/* bin.c */
/* Never NULL: a thread without a bin has one that is always busy. */
extern THREAD_LOCAL struct bin *thread_bin;

static inline struct bin *bin_first(const struct process *process)
{
	return (struct bin *)(uintptr_t)load_acquire(process->head.bins);
}

static inline struct bin *bin_next(const struct bin *bin)
{
	return (struct bin *)(uintptr_t)bin->head.next;
}

/* The calling thread's id, without a system call. */
pid_t thread_id(void);
/* Zeroed and populated memory, or NULL. It keeps errno. */
void *map_populated(void *address, size_t bytes);
/* The calling thread's bin, which is set up on first use, or NULL if it cannot have one. */
struct bin *bin_get(void);
/* Hands a busy bin's events over and empties it, to make room for an event at @ticks. */
void bin_flush(struct bin *bin, uint64_t ticks);
/* Hands over one event that cannot go into a bin, after those that are in @bin, if any. */
void bin_bypass(struct bin *bin, const struct bin_event *event);
/* The destructor of a key, in a thread that has a bin. */
void bin_thread_ended(void *bin);
void bins_after_fork(struct process *process, pid_t old_tid);
int bins_reserve(struct process *process, unsigned int threads);

/* ending.c */
/* Returns false if threads' ends cannot be heard of. */
bool endings_open(void);
/* Has the calling thread call bin_thread_ended() as it ends. It keeps errno. */
void endings_watch(struct bin *bin);
/* Forgets the threads that are ending, which a child of fork() does not have. */
void endings_reset(void);
/* Once it returns, no thread is in bin_thread_ended(), nor on its way there or back. */
void endings_close(const struct process *process);

/* emit.c */
/* Writes an event whose payload is ready, paused or not. @word has the id, shifted. */
void emit_raw(uint64_t word, const void *payload, size_t payload_bytes);

static inline void emit_own(enum bin_event_id id)
{
	emit_raw((uint64_t)id << BIN_ID_SHIFT, NULL, 0);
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
/* Renews the bin's window. Returns true if it wrote an anchor, for which the bin must have room. */
bool record_anchor(struct bin *bin, uint64_t ticks);
void record_bin_full(const struct bin *bin, uint64_t ticks);
void record_bypass(const struct bin *bin, const struct bin_event *event);
void record_thread_ended(const struct bin *bin);
void record_fork_in_parent(void);
void record_fork_in_child(struct process *process);

/* launcher.c */
void launcher_wait(void);

#endif /* PROBE_PRODUCER_H */
