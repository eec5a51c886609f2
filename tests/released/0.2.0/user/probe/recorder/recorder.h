/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Self-recording, without BPF. A recorder turns the thread buffers into chunks, for the process's
 * file or for one cursor in the process. It has no thread of its own: the one that fills its
 * buffer, or asks for a flush, does the work.
 *
 *	thread buffers --drain.c--> batches --chunk.c--> chunks --> file.c, or a tap (abi/tap.h)
 *
 * All of it runs under process.lock with signals blocked, and uses mmap() for malloc(), so it is
 * safe in a signal handler. An owner drains its buffer before it rewinds it, so under the lock any
 * thread may read any thread buffer, from the recorder's own position up to the cursor.
 */
#ifndef PROBE_RECORDER_RECORDER_H
#define PROBE_RECORDER_RECORDER_H

#include <signal.h>

#include <tracer/consumer.h>

#include "abi/file.h"
#include "abi/tap.h"
#include "probe/producer.h"
#include "probe/recorder/clock.h"
#include "probe/recorder/sites.h"

#define RECORD_BATCH_BYTES (32 * KIB)
#define RECORD_CHUNK_BYTES (4 * MIB)
#define THREAD_NAME_BYTES 16

/* How far one recorder has read one thread buffer. */
struct tbuf_reader {
	uint64_t cursor;
	struct anchor anchor;
	uint64_t last_ns;
	uint64_t seq;
	uint64_t named_ns; /* when @name was last looked up */
	uint32_t tid;	   /* 0 until the owner has been announced */
	char name[THREAD_NAME_BYTES];
};

struct recorder {
	struct recorder *next;
	struct process *process;
	struct tap *tap; /* NULL in the file's recorder */
	int err;	 /* once set, it does nothing more, and goes at the next unlock */
	bool stopping;
	struct anchor start;
	uint64_t started_at_ns;
	struct anchor now; /* of the operation under way */
	struct tick_rate rate;
	struct site_table sites;
	struct region readers; /* by thread_buffer.index */

	struct tbuf_reader
		*reader; /* of the batch being built; NULL if that is outside the count */
	struct batch_header batch;
	size_t batch_bytes;
	uint8_t events[RECORD_BATCH_BYTES + EVENT_HEADER_MAX_BYTES + TBUF_PAYLOAD_MASK];

	struct file_position position;
	size_t site_bytes;	   /* of the body so far */
	struct chunk_header chunk; /* the body follows, so that one write takes both */
	uint8_t body[RECORD_CHUNK_BYTES];
};

/* What recorders_unlock() restores. */
struct recorders_guard {
	struct process *process;
	sigset_t signals;
	int cancel_state;
	int saved_errno;
};

/* Fails in a child that fork handlers did not see, and in a handler that interrupted the holder. */
bool recorders_lock(struct process *process, struct recorders_guard *lock);
void recorders_unlock(struct recorders_guard *lock);
/* Lists a new recorder and arms the probes. Returns 0 or -errno. */
int recorder_start(struct process *process, struct tap *tap);
/* Sends on all that it has and the end of the trace, and frees it. Returns 0 or -errno. */
int recorder_stop(struct recorder *recorder);
struct recorder *recorder_find(const struct process *process, const struct tap *tap);
void recorder_free(struct recorder *recorder);
/* Sends every thread's events on, and for a file notes the flush. */
void recorder_flush(struct recorder *recorder, uint64_t began_ticks);
/* Adds the event that says how long a flush by the calling thread took. */
void recorder_note_flush(struct recorder *recorder, const struct thread_buffer *tbuf,
			 uint64_t began_ticks);
/* Arms the probes of every object if there is a recorder, and disarms them if not. */
void recorders_arm(struct process *process);
/* The calling thread's buffer, whichever object opened it, or NULL. */
const struct thread_buffer *own_tbuf(const struct process *process);

#endif /* PROBE_RECORDER_RECORDER_H */
