/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The inside of a cursor.
 *
 *	sources --> intake.c --> a queue of batches for each thread --> merge.c --> decode.c
 *	               |                                                             |   |
 *	               +--> recording                                          spans.c   sched.c
 *
 * Batches wait packed, at a few bytes an event, so the queues also absorb bursts.
 */
#ifndef CURSOR_CURSOR_H
#define CURSOR_CURSOR_H

#include "base/array.h"
#include "base/intern.h"
#include "cursor/stacks.h"
#include "format/descriptor.h"
#include "format/source.h"

#define CURSOR_MAX_SOURCES 64
#define CURSOR_MAX_THREADS 65536
/* Of those made at run time. Each costs a summary about 2 KiB. */
#define CURSOR_MAX_NAMES 16384
#define CURSOR_MAX_DEPTH 1024
#define CURSOR_MAX_FIELDS 64
#define CURSOR_MAX_QUEUED_BYTES (32 * MIB)
/* For the open spans of all threads together, and again for the descriptors of all sites. */
#define CURSOR_MAX_TABLE_BYTES (32 * MIB)

#define NR_EVENT_KINDS (TRACER_KIND_LOST + 1)
#define NR_LIFECYCLE_KINDS (TRACER_FLUSH + 1)

/* What cannot be trusted of a span that may have been suspended. Each includes the last. */
enum doubt {
	DOUBT_NONE,
	DOUBT_FIGURES, /* the thread's counters and time are not the span's alone */
	DOUBT_INSIDE,  /* late fields and inner spans may be another coroutine's */
};

/* What is known of the spans of one pair key. */
struct pair {
	enum doubt doubt;
	bool warned;
	bool crossed_by_scope; /* it is a scope, and the end of another has abandoned one */
	uint64_t nr_suspended; /* given up with their fibres, and free to end on any thread */
	uint64_t moved_ns;     /* when one last ended on another thread than it is open on */
};

struct site {
	struct tracer_site public;
	const struct interned *name;
	uint32_t pair_key; /* equal for a begin and the ends that close it */
	uint32_t flags;	   /* of its events */
	enum {
		NOT_PLAIN,
		PLAIN_BEGIN,
		PLAIN_END
	} plain;
	struct pair *pair; /* NULL unless it begins or ends a span */
	uint64_t id;	   /* as the producer knows it */
	struct descriptor descriptor;
};

/* The running totals of a thread's counters. They compare only within an epoch. */
struct counter_reading {
	uint64_t epoch;
	uint32_t known;
	uint64_t values[TRACER_MAX_COUNTERS];
};

/* An open span. Most use only the members before @off_cpu. */
struct frame {
	const struct site *site;
	const struct interned *name;
	uint64_t start_ns;
	uint64_t children_ns;
	uint32_t pair_key;
	uint32_t flags;
	uint32_t fields_at; /* in thread.fields */
	bool left_cpu;	    /* @off_cpu is set */
	bool counted_begin; /* @reading holds the totals at the begin */
	bool counted_end;   /* @reading holds the span's own counts */
	bool shared;	    /* another fibre or coroutine may have run in it */
	bool on_fibre;
	struct tracer_off_cpu off_cpu;
	struct counter_reading reading;
};

enum thread_state {
	THREAD_RUNNING,
	THREAD_PREEMPTED,
	THREAD_BLOCKED,
	THREAD_UNKNOWN,
};

struct batch {
	struct batch *next;
	struct batch_header header;
	size_t size;
	uint8_t events[];
};

struct thread {
	struct tracer_thread public;

	/* The event that is next, and the rest of the first batch after it. */
	struct packed_event event;
	uint64_t event_ns;
	struct bytes rest;
	struct batch *first_batch;
	struct batch *last_batch;
	bool batch_begun;
	uint64_t last_seq;
	uint64_t last_ns; /* of the batch before */
	size_t heap_slot; /* valid while there are batches */

	struct frame *frames;
	uint32_t *path; /* the frames' name ids */
	size_t frames_capacity;
	size_t path_capacity;
	uint32_t depth;
	struct buffer fields; /* of the open spans: { site id, blob payload } */

	struct counter_reading end_reading; /* the totals at the last counted end */
	struct map awaited; /* counts of the spans that were given up, whose ends may yet come */
	uint32_t nr_gaps;
	enum doubt stray_doubt; /* what that end shows, or DOUBT_NONE if its begin was not seen */
	bool stray;		/* the next end at @stray_depth closes no open span */
	uint32_t stray_depth;
	bool scopes_cross; /* with no EVENT_CONTEXT, so one may get the end of another instance */
	bool on_fibre;

	enum thread_state state;
	enum tracer_wait wait;
	uint64_t state_since_ns;
	struct stack_numbers block_stacks;
	uint64_t block_stacks_ns;
	bool has_sched;

	uint64_t followed_ns; /* the start of the open span that the flight recorder keeps, or 0 */
	bool exited;
	uint64_t key;
	char name[64];
};

struct filter {
	bool active;
	uint64_t from_ns;
	uint64_t to_ns;
	uint64_t slower_than_ns;
	pid_t *tids;
	size_t nr_tids;
	char **globs;
	size_t nr_globs;
	uint8_t *verdicts; /* by name id; enum verdict */
	size_t verdicts_capacity;
};

struct tracer_cursor {
	struct record_sink sink;
	struct source *sources[CURSOR_MAX_SOURCES];
	size_t nr_sources;
	int epoll_fd; /* over the sources and @ready_fd; -1 for a file */
	int ready_fd;
	bool ready; /* @ready_fd is readable */
	struct tracer_error error;
	bool polled;
	bool polling;
	bool unordered;

	struct writer *writer;
	struct flight *flight;
	uint64_t trigger_ns; /* no shorter span interests @flight */
	bool recording;	     /* @writer takes records */
	bool warned_full;
	int record_status;
	struct buffer early_records; /* those before the first poll, framed as in a chunk */
	struct buffer note;	     /* of the recording that it reads */

	struct tracer_info info;
	struct intern_set info_strings;
	bool has_info;

	struct intern_set names;
	size_t nr_run_time_names;
	const struct interned *no_name;
	const struct interned *overflow_name;
	const struct interned *lifecycle_names[NR_LIFECYCLE_KINDS];
	const struct interned *sched_names[TRACER_SCHED_RESUMED + 1];
	struct intern_set site_texts;
	struct intern_set places; /* where the scopes are */
	struct site **sites;	  /* by id */
	size_t sites_capacity;
	struct site **numbered_sites;
	size_t numbered_capacity;
	size_t site_bytes;
	struct map pairs; /* by pair key */
	bool has_doubts;  /* about some span */
	uint32_t nr_crossing_warnings;

	struct map threads; /* by thread.key */
	uint32_t *free_indexes;
	size_t nr_free_indexes;
	size_t free_indexes_capacity;
	uint64_t last_serial;
	size_t open_span_bytes;

	/* The threads that have batches, as a heap on event_ns. */
	struct thread **heap;
	size_t heap_size;
	size_t heap_capacity;
	size_t queued_bytes;
	uint64_t newest_ns; /* of the events delivered */
	uint64_t since_fill;

	/* The poll in progress. */
	tracer_event_fn callbacks[NR_EVENT_KINDS];
	struct filter filter;
	void *ctx;
	size_t consumed;
	size_t budget; /* a callback that asks to stop brings it down to @consumed */
	uint32_t late; /* TRACER_EVENT_LATE or 0 */
	struct tracer_field fields[CURSOR_MAX_FIELDS];
	struct stack_reader stacks;
	struct tracer_off_cpu all_unknown; /* only its unknown_ns is ever set */
};

/* cursor.c */
struct tracer_cursor *cursor_new(const struct tracer_cursor_opts *opts, struct tracer_error *error);
/* Takes @source over, even on failure. It was made with &cursor->sink as its sink. */
int cursor_add_source(struct tracer_cursor *cursor, struct source *source,
		      struct tracer_error *error);

/* intake.c */
int intake_put(struct record_sink *sink, enum record_type type, const void *body, size_t size);

/* record.c. A recording that fails is warned of, and the cursor carries on without it. */
/* Returns 0, or -ENOMEM if it cannot hold a record for a recording that may yet be asked for. */
int recording_put(struct tracer_cursor *cursor, enum record_type type, const void *body,
		  size_t size);
void recording_tick(struct tracer_cursor *cursor, uint64_t delivered_ns);
void recording_finish(struct tracer_cursor *cursor);
void recording_release(struct tracer_cursor *cursor);

/* flight.c; only while there is a cursor->flight. The span is the thread's innermost. */
void flight_batch_begins(struct tracer_cursor *cursor, const struct batch *batch);
void flight_span_ended(struct tracer_cursor *cursor, struct thread *thread, uint64_t dur_ns);
void flight_thread_exited(struct tracer_cursor *cursor, const struct thread *thread,
			  uint64_t status);

/* names.c */
int names_init(struct tracer_cursor *cursor);
/* Never NULL: past the limit it gives a stand-in, and says so in @flags as it does for a cut. */
const struct interned *name_get(struct tracer_cursor *cursor, const void *text, size_t size,
				uint32_t *flags);
/* A definition that is malformed or past a limit is left out, and its events count as lost. */
int site_define(struct tracer_cursor *cursor, uint64_t number, struct bytes text);
void names_release(struct tracer_cursor *cursor);

/* threads.c */
/* Finds or makes the thread of a batch. NULL past the limit, or out of memory. */
struct thread *thread_get(struct tracer_cursor *cursor, const struct batch_header *header);
/* After an exit: whatever comes under the same ids is another thread. */
void thread_reset(struct tracer_cursor *cursor, struct thread *thread);
void thread_free(struct tracer_cursor *cursor, struct thread *thread);
void threads_release(struct tracer_cursor *cursor);

/* merge.c */
/* Takes @batch over. */
void merge_add(struct tracer_cursor *cursor, struct thread *thread, struct batch *batch);
bool merge_ready(const struct tracer_cursor *cursor, uint64_t watermark_ns);
/* Delivers events from before @watermark_ns until @limit have been consumed in this poll. */
void merge_deliver(struct tracer_cursor *cursor, uint64_t watermark_ns, size_t limit);

/*
 * decode.c. Events that merge.c makes up, with numbers that no stream can hold, and then the step.
 * A step makes at most one callback, so that a poll can end after any. It returns false if the
 * event needs another step, as an end does that has spans to abandon first.
 */
#define EVENT_TOO_DEEP (UINT64_MAX - 2)
#define EVENT_MISSING_BATCH (UINT64_MAX - 1)
#define EVENT_DAMAGE UINT64_MAX

bool decode_step(struct tracer_cursor *cursor, struct thread *thread);
/* Appends the values in @payload to the event's fields. */
void decode_fields(struct tracer_cursor *cursor, struct tracer_event *event,
		   const struct site *site, struct bytes payload);
/* The name that the next value of @payload holds. */
const struct interned *decode_name(struct tracer_cursor *cursor, struct bytes *payload,
				   uint32_t *flags);

/* spans.c */
bool span_begin(struct tracer_cursor *cursor, struct thread *thread, const struct site *site);
bool span_end(struct tracer_cursor *cursor, struct thread *thread, const struct site *site);
void span_annotate(struct tracer_cursor *cursor, struct thread *thread, const struct site *site);
bool span_abandon(struct tracer_cursor *cursor, struct thread *thread);
void span_take_reading(struct tracer_cursor *cursor, struct thread *thread);
/* Gives up the innermost span, which was left before the end that is on its way. */
void span_left(struct tracer_cursor *cursor, struct thread *thread);
/* Ends the innermost span as incomplete. */
void span_give_up(struct tracer_cursor *cursor, struct thread *thread,
		  enum tracer_span_status status);
/* The same if there is one, whose end may yet come, and then returns false: use it as a step. */
bool spans_unwind(struct tracer_cursor *cursor, struct thread *thread,
		  enum tracer_span_status status);
int spans_list_open(struct tracer_cursor *cursor, struct thread *thread, tracer_event_fn fn,
		    void *ctx);
void frame_add_off_cpu(struct frame *frame, const struct tracer_off_cpu *off_cpu);

/* crossing.c */
bool crossing_step(struct tracer_cursor *cursor, struct thread *thread);
/* The innermost span is about to be given up; with @crossed, for the end of one around it. */
void crossing_await(struct tracer_cursor *cursor, struct thread *thread, bool crossed);
void crossing_forget(struct tracer_cursor *cursor, struct thread *thread);
/* Whether @end does not belong to @nearest, though their keys match. */
bool crossing_is_stray(const struct thread *thread, const struct frame *nearest,
		       const struct site *end);
/* Whether the current event, which closes @frame, is known to be its own end. */
bool crossing_end_is_sure(const struct thread *thread, const struct frame *frame);
/* Takes an end that closes nothing. Returns true if the trace has its begin. */
bool crossing_lone_end(struct tracer_cursor *cursor, struct thread *thread, const struct site *end);

/*
 * plain.c. After a step, takes up to @most of the events that follow, as far as @until_ns. The
 * thread is running, there is no filter, and no fibre or coroutine is in play.
 */
void plain_spans_run(struct tracer_cursor *cursor, struct thread *thread, uint64_t until_ns,
		     size_t most);

/* sched.c */
/* For an event that shows the thread running: what it did since its last is unknown. */
void sched_catch_up(struct thread *thread);
void sched_step(struct tracer_cursor *cursor, struct thread *thread);

/* filter.c */
int filter_init(struct filter *filter, const struct tracer_filter *given,
		struct tracer_error *error);
bool filter_passes(struct tracer_cursor *cursor, const struct tracer_event *event);
void filter_release(struct filter *filter);

static inline const struct site *site_numbered(const struct tracer_cursor *cursor, uint64_t number)
{
	return number < cursor->numbered_capacity ? cursor->numbered_sites[number] : NULL;
}

/* The thread has room for it. */
static inline struct frame *frame_open(struct thread *thread, const struct site *site, uint64_t ns)
{
	struct frame *frame = &thread->frames[thread->depth++];

	frame->site = site;
	frame->name = site->name;
	frame->start_ns = ns;
	frame->children_ns = 0;
	frame->pair_key = site->pair_key;
	frame->flags = site->flags;
	frame->fields_at = (uint32_t)thread->fields.size;
	frame->left_cpu = frame->counted_begin = frame->counted_end = frame->shared = false;
	frame->on_fibre = false;
	return frame;
}

/* Counts an event as consumed, and says whether anybody wants it. */
static inline bool event_wanted(struct tracer_cursor *cursor, enum tracer_event_kind kind)
{
	cursor->consumed++;
	return cursor->callbacks[kind];
}

static inline struct tracer_event event_now(const struct tracer_cursor *cursor,
					    const struct thread *thread,
					    enum tracer_event_kind kind,
					    const struct interned *name)
{
	return (struct tracer_event){ .kind = kind,
				      .flags = cursor->late,
				      .ts_ns = thread->event_ns,
				      .thread = &thread->public,
				      .name = name->text,
				      .name_id = name->id,
				      .fields = cursor->fields };
}

static inline void event_deliver(struct tracer_cursor *cursor, const struct tracer_event *event)
{
	if (unlikely(cursor->filter.active) && !filter_passes(cursor, event))
		return;
	if (cursor->callbacks[event->kind](event, cursor->ctx))
		cursor->budget = cursor->consumed;
}

#endif /* CURSOR_CURSOR_H */
