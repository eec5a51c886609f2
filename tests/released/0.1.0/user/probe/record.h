/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Recording without BPF. A recorder turns the bins into chunks, for the process's file or for one
 * cursor in the process. It has no thread of its own: the one that fills its bin, or asks for a
 * flush, does the work.
 *
 *	bins --record_drain.c--> batches --record_chunk.c--> chunks --> record_file.c, or a tap
 *
 * All of it runs under process.lock with signals blocked, and uses mmap() for malloc(), so it is
 * safe in a signal handler. An owner drains its bin before it rewinds it, so under the lock any
 * thread may read any bin, from the recorder's own position up to the cursor.
 */
#ifndef PROBE_RECORD_H
#define PROBE_RECORD_H

#include <limits.h>
#include <signal.h>

#include <tracer/consumer.h>

#include "abi/file.h"
#include "abi/tap.h"
#include "probe/producer.h"

#define RECORD_BATCH_BYTES (32 * KIB)
#define RECORD_CHUNK_BYTES (4 * MIB)
#define THREAD_NAME_BYTES 16

/* A mapping that grows, and may move when it does. Zeroed is empty. */
struct region {
	void *data;
	size_t bytes;
};

/* The cycle counter and CLOCK_MONOTONIC at one moment. */
struct anchor {
	uint64_t ticks;
	uint64_t ns;
};

struct tick_rate {
	struct anchor base;
	uint64_t scaled_ns; /* ns in 2^32 ticks */
	uint64_t doubted;   /* the last measure, if it was too far off to believe */
	bool settled;
};

/* How far one recorder has read one bin. */
struct track {
	uint64_t cursor;
	struct anchor anchor;
	uint64_t last_ns;
	uint64_t seq;
	uint64_t named_ns; /* when @name was last looked up */
	uint32_t tid;	   /* 0 until the owner has been announced */
	char name[THREAD_NAME_BYTES];
};

struct known_site {
	uint64_t id;	 /* 0 in a free slot */
	uint64_t chunk;	 /* 1 + the number of the last chunk that defined it */
	uint64_t offset; /* of its descriptor in site_table.texts */
	uint32_t size;
	uint32_t number; /* 0 until its first event */
};

/* It has copies of the descriptors, since events outlast an object that is unloaded. */
struct site_table {
	struct region slots;
	struct region texts;
	size_t capacity; /* 0 or a power of two */
	size_t size;
	size_t text_bytes;
	uint32_t nr_numbered;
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
	struct region tracks; /* by bin.index */

	struct track *track; /* of the batch being built; NULL if that is outside the count */
	struct batch_header batch;
	size_t batch_bytes;
	uint8_t events[RECORD_BATCH_BYTES + EVENT_HEADER_MAX_BYTES + BIN_PAYLOAD_MASK];

	struct file_position position;
	size_t site_bytes;	   /* of the body so far */
	struct chunk_header chunk; /* the body follows, so that one write takes both */
	uint8_t body[RECORD_CHUNK_BYTES];
};

/* Mapped once and kept, so that what tracer_output_path() returned can always be read. */
struct record_file {
	int fd; /* -1 in a child of fork() until it has something to write */
	int err;
	dev_t device;
	ino_t inode;
	bool inherited; /* another process, or an earlier program of this one, has the plain name */
	size_t directory_bytes; /* of the working directory, put before a relative name */
	char pattern[PATH_MAX];
	char path[PATH_MAX];
};

/* What recorders_unlock() restores. */
struct held_lock {
	struct process *process;
	sigset_t signals;
	int cancel_state;
	int saved_errno;
};

/* record.c */
/* Fails in a child that fork handlers did not see, and in a handler that interrupted the holder. */
bool recorders_lock(struct process *process, struct held_lock *lock);
void recorders_unlock(struct held_lock *lock);
/* Lists a new recorder and arms the probes. Returns 0 or -errno. */
int recorder_start(struct process *process, struct tap *tap);
/* Sends on all that it has and the end of the trace, and frees it. Returns 0 or -errno. */
int recorder_stop(struct recorder *recorder);
struct recorder *recorder_find(const struct process *process, const struct tap *tap);
void recorder_free(struct recorder *recorder);
/* Sends every thread's events on, and for a file notes the flush. */
void recorder_flush(struct recorder *recorder, uint64_t began_ticks);
/* Adds the event that says how long a flush by the calling thread took. */
void recorder_note_flush(struct recorder *recorder, const struct bin *bin, uint64_t began_ticks);
/* Arms the probes of every object if there is a recorder, and disarms them if not. */
void recorders_arm(struct process *process);
/* The calling thread's bin, whichever object opened it, or NULL. */
const struct bin *own_bin(const struct process *process);

/* record_api.c */
void record_from_environment(struct process *process);
int record_tap(enum tap_request request, struct tap *tap);

/* record_clock.c */
struct anchor anchor_now(const struct process *process);
/* How long one anchor serves, in ticks: 0 where the cycle counter cannot be trusted. */
uint64_t anchor_window(void);
void tick_rate_update(struct tick_rate *rate, struct anchor now);

static inline uint64_t anchor_convert(struct anchor anchor, const struct tick_rate *rate,
				      uint64_t ticks)
{
	__int128 scaled = (__int128)(int64_t)(ticks - anchor.ticks) * (int64_t)rate->scaled_ns;

	return anchor.ns + (uint64_t)(scaled >> 32);
}

/* record_sites.c */
/* New bytes are zero. Returns 0 or -ENOMEM. */
int region_reserve(struct region *region, size_t bytes);
void region_release(struct region *region);
int site_table_add_object(struct site_table *table, const struct object *object);
void site_table_release(struct site_table *table);

/* The slot that has @id, or the free one where it would go. The table has a capacity. */
static inline struct known_site *site_table_slot(const struct site_table *table, uint64_t id)
{
	struct known_site *slots = table->slots.data;
	size_t i = id & (table->capacity - 1);

	while (slots[i].id && slots[i].id != id)
		i = (i + 1) & (table->capacity - 1);
	return &slots[i];
}

/* record_chunk.c */
/* Starts on @tid's events; 0 is for those about the whole trace. @track may be NULL. */
void batch_begin(struct recorder *recorder, uint32_t tid, struct track *track);
/* Adds the batch to the chunk. More events may follow, and make the next batch. */
void batch_end(struct recorder *recorder);
void chunk_define_site(struct recorder *recorder, struct known_site *site);
/* Sends the chunk to the file or the tap, unless it is empty. */
void chunk_send(struct recorder *recorder);
void chunk_send_end(struct recorder *recorder);

/* A time before the thread's last event is moved up to it. */
static inline void batch_append(struct recorder *recorder, uint32_t number, uint64_t ts_ns,
				const void *payload, size_t payload_bytes)
{
	struct batch_header *batch = &recorder->batch;
	uint8_t *out = recorder->events + recorder->batch_bytes;

	ts_ns = max_u64(ts_ns, batch->last_ns);
	if (unlikely(!recorder->batch_bytes))
		batch->first_ns = batch->last_ns = ts_ns;
	out = event_put(out, number, ts_ns - batch->last_ns, payload, payload_bytes);
	batch->last_ns = ts_ns;
	batch->nr_events += number >= EVENT_FIRST_SITE;
	recorder->batch_bytes = (size_t)(out - recorder->events);
	if (unlikely(recorder->batch_bytes >= RECORD_BATCH_BYTES))
		batch_end(recorder);
}

/* record_drain.c */
/* NULL if there is no memory for it, which fails the recorder. */
struct track *track_of(struct recorder *recorder, const struct bin *bin);
void drain_bin(struct recorder *recorder, const struct bin *bin);
void drain_all_bins(struct recorder *recorder);
/* These two add an event of the calling thread, after those in its @bin, which may be NULL. */
void drain_with_event(struct recorder *recorder, const struct bin *bin,
		      const struct bin_event *event);
void drain_with_lifecycle(struct recorder *recorder, const struct bin *bin, uint64_t ts_ns,
			  struct tracer_lifecycle lifecycle);
void add_trace_lifecycle(struct recorder *recorder, enum tracer_lifecycle_kind kind,
			 uint64_t ts_ns);

/* record_file.c. These return 0 or -errno. */
int file_choose(struct record_file *file, const char *pattern, bool inherited);
/* Creates the file that was chosen and writes its header, unless that was done. */
int file_create(struct record_file *file);
int file_write(struct record_file *file, const void *data, size_t size);
int file_close(struct record_file *file);
/* Whether processes that inherit the name can have files of their own beside it. */
bool file_can_have_siblings(const struct record_file *file);
/* Tells standard error that recording to @path is off. */
void warn_recording_off(const char *path, int err);

/* Writes @value and a NUL, in at most DECIMAL_MAX_BYTES. Returns where the NUL is. */
#define DECIMAL_MAX_BYTES 11
char *decimal_put(char *out, uint32_t value);

/* Reads a short file of one line, without its newline. It gives an empty string on failure. */
void read_line(const char *path, char *line, size_t size);

#endif /* PROBE_RECORD_H */
