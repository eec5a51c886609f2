/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What an instrumented executable or shared object shows of itself. Each has its own copy of the
 * producer, and all the copies in a process share one process_head:
 *
 *	NOTE_OBJECT --> object_head --> process_head --> tbuf_head --> tbuf_head ...
 *
 * Released binaries hold these layouts, so they never change within PRODUCER_ABI_VERSION.
 */
#ifndef ABI_OBJECT_H
#define ABI_OBJECT_H

#include <linux/types.h>

#define NOTE_OWNER "tracer"

/* Beside these, each probe has an ordinary "stapsdt" note for other tools. */
enum note_type {
	NOTE_OBJECT = 1, /* struct object_note; loaded into memory */
	NOTE_SITE = 2,	 /* struct site_note, one for each copy of a site's code */
	/*
	 * struct site_note without a descriptor. The probe's two argument registers hold the
	 * thread's tbuf_head, and a tbuf_event that could not be put in it. Either may be NULL.
	 */
	NOTE_FLUSH = 3,
};

struct object_note {
	__u32 version;	   /* PRODUCER_ABI_VERSION */
	__s32 head_offset; /* from this member to the object_head */
};

/* Link-time addresses. A linker that drops the code leaves 0 or all ones. */
struct site_note {
	__u64 probe;
	__u64 descriptor;
};

struct object_head {
	/* Every site tests these two with one load. */
	__u16 semaphore; /* the kernel's: it counts the attached probes */
	__u16 recording; /* the process's own */
	__u32 reserved;
	__u64 process; /* address of the process_head; 0 until the constructor has run */
	__u64 tap_fn;  /* see abi/tap.h */
};

struct process_head {
	__u64 tbufs; /* address of the first tbuf_head */
};

/*
 * Names an abstract Unix socket of the tracer that launched the process. An object's constructor
 * connects and waits for the hang-up, by which time the tracer has attached to the object.
 */
#define LAUNCHER_VARIABLE "TRACER_LAUNCHER"

_Static_assert(sizeof(struct object_note) == 8, "released layout");
_Static_assert(sizeof(struct site_note) == 16, "released layout");
_Static_assert(sizeof(struct object_head) == 24, "released layout");

#endif /* ABI_OBJECT_H */
