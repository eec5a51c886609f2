/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What copies of the producer share. Every instrumented object links its own copy of this code and
 * has its own struct object. The copies share data only, one struct process and each thread's
 * struct thread_buffer, so that any of them can be unloaded. Copies from different releases may
 * meet: the shared structs are as fixed as those in abi/.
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
	/* A probe is writing, so one in a signal handler must leave the buffer alone. */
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

	/* For recording without BPF: see recorder/recorder.h. */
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

#endif /* PROBE_PRODUCER_H */
