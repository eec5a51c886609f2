/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * libtracer: read events from another process, from a recording or from the calling process.
 * Link with `pkg-config --libs tracer`.
 *
 *	TRACER_OPTS(tracer_callbacks, callbacks, .span_end = on_span);
 *	TRACER_OPTS(tracer_cursor_opts, opts, .callbacks = &callbacks);
 *	struct tracer_cursor *cursor = tracer_cursor_open("app.trace", &opts, &error);
 *
 *	while (!tracer_cursor_done(cursor) && tracer_cursor_poll(cursor, &state, 0) >= 0)
 *		tracer_cursor_wait(cursor, -1);
 *	tracer_cursor_free(cursor);
 *
 * Cursors share nothing: any number may be open, each used by one thread at a time. The library
 * never prints or exits. Structs that it hands out only grow at their end. Names and strings come
 * from the traced program and may hold any bytes. Times are CLOCK_MONOTONIC nanoseconds.
 */
#ifndef TRACER_CONSUMER_H
#define TRACER_CONSUMER_H

#include <sys/types.h>

#include <tracer/common.h>
#include <tracer/event.h>
#include <tracer/export.h>

#ifdef __cplusplus
extern "C" {
#endif

struct tracer_cursor;

/**
 * Receives one event, with the @ctx given to tracer_cursor_poll(). Returns 0 to go on; anything
 * else ends the poll after this event, and the next poll resumes with the one that follows.
 */
typedef int (*tracer_event_fn)(const struct tracer_event *event, void *ctx);

/** One callback for each kind of event. Where one is NULL, @other is called, if that is set. */
struct tracer_callbacks {
	size_t sz;
	tracer_event_fn other;
	tracer_event_fn span_begin;
	tracer_event_fn span_end;
	tracer_event_fn mark;
	tracer_event_fn user;
	tracer_event_fn counter;
	tracer_event_fn flow_begin;
	tracer_event_fn flow_end;
	tracer_event_fn alloc;
	tracer_event_fn lifecycle;
	tracer_event_fn sched;
	tracer_event_fn lost;
	tracer_event_fn sample;	    /**< @other does not stand in for this one */
	tracer_event_fn span_state; /**< nor for this */
};

/**
 * Narrows the events that callbacks see. Spans are paired before it applies, so their figures do
 * not change. Loss is never filtered out.
 */
struct tracer_filter {
	size_t sz;
	uint64_t from_ns;  /**< since the start of the trace; a span passes if it overlaps */
	uint64_t to_ns;	   /**< likewise; 0 is the end */
	const pid_t *tids; /**< only these threads */
	size_t nr_tids;
	/** Globs. A sample passes by its spans; scheduler and lifecycle events are not subject. */
	const char *const *names;
	size_t nr_names;
	uint64_t slower_than_ns; /**< only spans longer than this, reported by their ends alone */
};

enum tracer_notice_level {
	TRACER_NOTICE_INFO = 0,	   /**< a choice that was made for the user */
	TRACER_NOTICE_WARNING = 1, /**< something is missing from the results */
};

/** Receives a line that the user should see, such as which part of a file is damaged. */
typedef void (*tracer_notice_fn)(enum tracer_notice_level level, const char *message, void *ctx);

/**
 * Where to look for debug files, besides /usr/lib/debug and the paths of the binaries themselves.
 * Only a file with the frame's build id is used.
 */
struct tracer_debug_files {
	size_t sz;
	/** Also ask the servers in DEBUGINFOD_URLS, which a poll may then wait for. */
	bool debuginfod;
	const char *const *folders; /**< it ends with NULL */
};

/** Options for every kind of cursor. The cursor copies what it needs. */
struct tracer_cursor_opts {
	size_t sz;
	const struct tracer_callbacks *callbacks;
	const struct tracer_filter *filter;
	tracer_notice_fn notice;
	void *notice_ctx;
	/**
	 * Keep each thread's events in order but do not merge the threads, which is faster.
	 * Otherwise a recording is fully sorted, and a live cursor is sorted but for stragglers,
	 * which carry TRACER_EVENT_LATE. Merging starts all the same once an async span or a
	 * fibre is seen.
	 */
	bool unordered;
	/** Add the names, lines and inlined functions that frames lack. NULL opens no file. */
	const struct tracer_debug_files *debug_files;
};

/** In which processes to look for the spans socket:request and socket:call. */
enum tracer_sockets {
	/** In those with no parent scopes, spans of @usdts or @spans, or profile of requests. */
	TRACER_SOCKETS_AUTO = 0,
	TRACER_SOCKETS_ALL = 1,
	TRACER_SOCKETS_NONE = 2,
};

#define TRACER_NO_BUDGET (-1.0)

/** What to trace: @pids or @argv. Lists of strings end with NULL. */
struct tracer_attach_opts {
	size_t sz;
	const pid_t *pids;
	size_t nr_pids;
	/** A command to launch, looked up in PATH. The caller reaps it: see tracer_info.child. */
	char *const *argv;
	/** Runs in the launched child before exec, to drop privileges, say. Returns 0 or -errno. */
	int (*child_setup)(void *ctx);
	void *child_ctx;
	/** perf's names, separated by commas, or "none". NULL chooses a set for the machine. */
	const char *counters;
	const char *const *count; /**< globs of spans to read counters at, besides parent scopes */
	size_t buffer_bytes;	  /**< size of the BPF ring buffer */
	bool no_follow;		  /**< leave children alone */
	bool no_fields;		  /**< capture no field values */
	bool no_ocaml; /**< neither read OCaml's runtime events, nor turn them on for a command */
	/** Other projects' USDTs, each written as for tracer(1)'s option of that name. */
	const char *const *usdts; /**< "PROVIDER:GLOB" */
	const char *const *spans; /**< "NAME=BEGIN,END..." */
	const char *const *args;  /**< "PROBE:NAME=str(arg0)" */
	/** Names, paths or "none". Without these, @usdts, @spans and @funcs, one is detected. */
	const char *const *profiles;
	/**
	 * The share of a thread's or a CPU's time that tracing may take before parts of it give
	 * way, or TRACER_NO_BUDGET. 0 is no budget for @argv, and for @pids 0.05, from which
	 * sockets and samples are spared.
	 */
	double max_overhead;
	/** Blocks of at least this long keep their stacks. 0 is 1 ms; see TRACER_NO_STACKS. */
	uint64_t stacks_above_ns;
	/** CPU samples a second. 0 is a default wherever stacks are kept; see TRACER_NO_SAMPLES. */
	uint64_t sample_hz;
	/**
	 * Go on until tracer_cursor_stop(), with targets or without: @pids may be empty and need
	 * have no probes yet, and more come by tracer_cursor_add_target().
	 */
	bool endless;
	/** "[OBJECT:]GLOB": a span for each call of these functions. */
	const char *const *funcs;
	enum tracer_sockets sockets;
	bool traceparent; /**< keep that header of HTTP requests as a field */
	bool tls;	  /**< probe OpenSSL, so that requests in TLS get an op and a status */
	/** "NAME=arg0": pair the probes of that foreign span by this, and not by thread. */
	const char *const *keys;
};

#define TRACER_NO_SAMPLES UINT64_MAX
#define TRACER_MAX_SAMPLE_HZ 10000

/** For tracer_attach_opts.stacks_above_ns: keep none, which makes each block a little cheaper. */
#define TRACER_NO_STACKS UINT64_MAX

/** Makes the flight recorder keep a span or a flow that takes, or has taken, too long. */
struct tracer_trigger {
	const char *span; /**< a name or a glob */
	uint64_t slower_than_ns;
};

#define TRACER_MIN_RECORDING_BYTES 4096

/** What a recording keeps. The cursor copies what it needs. */
struct tracer_record_opts {
	size_t sz;
	/** The file never grows past this, and says what it lacks. With triggers 0 is 1 GiB. */
	uint64_t max_bytes;
	/**
	 * With any, it is a flight recorder: it keeps only the moments around these spans, a crash,
	 * and tracer_cursor_record_keep(). Callbacks still see every event.
	 */
	const struct tracer_trigger *triggers;
	size_t nr_triggers;
	/** Kept before and after each. 0 is the shortest trigger's time, within 1 to 100 ms. */
	uint64_t margin_ns;
	size_t history_bytes; /**< the memory for events that may yet be kept; 0 is 16 MiB */
};

enum tracer_origin {
	TRACER_ORIGIN_BPF = 0,	/**< a tracer attached to the program */
	TRACER_ORIGIN_SELF = 1, /**< the program itself; there are no kernel-side figures */
};

enum tracer_counter_choice {
	TRACER_COUNTERS_GIVEN = 0,    /**< named by the user */
	TRACER_COUNTERS_HARDWARE = 1, /**< the default where there is a PMU */
	TRACER_COUNTERS_SOFTWARE = 2, /**< the default where there is none */
};

/** What is known about a trace as a whole. */
struct tracer_info {
	enum tracer_origin origin;
	enum tracer_counter_choice counter_choice;
	uint64_t started_at_ns; /**< CLOCK_REALTIME at @start_ns */
	uint64_t start_ns;
	uint64_t end_ns;    /**< how far the cursor has read; the end of the trace once done */
	const char *target; /**< the traced command, for titles; may be empty */
	uint32_t nr_counters;
	const char *counters[TRACER_MAX_COUNTERS];
	/** What one counted probe costs its thread, as calibrated, or TRACER_UNKNOWN. */
	uint64_t probe_cost_ns;
	/** What a counted span around nothing reports as its duration, or TRACER_UNKNOWN. */
	uint64_t empty_span_ns;
	/** What it reports for each counter, or TRACER_UNKNOWN. */
	uint64_t empty_span_counters[TRACER_MAX_COUNTERS];
	uint64_t events;	   /**< the program's events read so far, before any filter */
	uint64_t sched_events;	   /**< likewise, the scheduler's */
	pid_t child;		   /**< the command that this cursor launched, or 0 */
	uint64_t sample_period_ns; /**< between CPU samples; 0 if none were taken */
	/** Bit i says that every span has counter i, which needs no probe to trap. */
	uint32_t every_span_counters;
};

/**
 * Attaches to running processes, or launches a command. Probes are live when this returns. It needs
 * root, or the capabilities that `tracer check` lists.
 */
TRACER_API struct tracer_cursor *tracer_cursor_attach(const struct tracer_attach_opts *attach,
						      const struct tracer_cursor_opts *opts,
						      struct tracer_error *error);

/**
 * Has an attached cursor trace one more process, which need not have probes yet. A target is taken
 * out when it exits, and the trace ends with the last unless it is endless. Not for use from a
 * callback. Returns 0 or -errno; after -EAGAIN, add that process again in a moment.
 */
TRACER_API int tracer_cursor_add_target(struct tracer_cursor *cursor, pid_t pid,
					struct tracer_error *error);

/** Opens a recording, or the PID.events file of an OCaml 5 program. */
TRACER_API struct tracer_cursor *tracer_cursor_open(const char *path,
						    const struct tracer_cursor_opts *opts,
						    struct tracer_error *error);

/**
 * Reads the calling process's own probes from now on. It needs no privileges. A poll finds every
 * event made before it; 16 MiB of them, some millions, can wait for one, and more are counted as
 * lost. In a child of fork() the cursor can only be freed.
 */
TRACER_API struct tracer_cursor *tracer_cursor_self(const struct tracer_cursor_opts *opts,
						    struct tracer_error *error);

/** Detaches and frees the cursor. It accepts NULL, and must not be called from a callback. */
TRACER_API void tracer_cursor_free(struct tracer_cursor *cursor);

/** Replaces the callbacks. Returns 0 or -errno. */
TRACER_API int tracer_cursor_set_callbacks(struct tracer_cursor *cursor,
					   const struct tracer_callbacks *callbacks);

/**
 * Delivers the events that are ready, at most @max_events of them; with 0, as many as the library
 * finds convenient. It does not wait. Returns how many were consumed, with or without a callback,
 * or -errno (see tracer_cursor_error()). Calling it from a callback gives -EBUSY.
 */
TRACER_API ssize_t tracer_cursor_poll(struct tracer_cursor *cursor, void *ctx, size_t max_events);

/**
 * Waits until a poll may have work to do, for at most @timeout_ms (-1 for no limit). Returns 0, or
 * -EINTR after a signal. For a recording it returns at once.
 */
TRACER_API int tracer_cursor_wait(struct tracer_cursor *cursor, int timeout_ms);

/**
 * A descriptor for poll(2) or epoll, readable when a poll may have work to do. The cursor owns it.
 * A recording has none: -EOPNOTSUPP.
 */
TRACER_API int tracer_cursor_fd(const struct tracer_cursor *cursor);

/**
 * Ends a live trace now. Every event up to this moment is still delivered, those that sit in the
 * program's buffers too, so keep polling until tracer_cursor_done().
 */
TRACER_API void tracer_cursor_stop(struct tracer_cursor *cursor);

/**
 * True once the last event was delivered: the file ended, the targets exited, or it was stopped.
 */
TRACER_API bool tracer_cursor_done(const struct tracer_cursor *cursor);

/** Why the last poll failed. */
TRACER_API const struct tracer_error *tracer_cursor_error(const struct tracer_cursor *cursor);

/** The trace as a whole. It stays valid, and is kept current, as long as the cursor lives. */
TRACER_API const struct tracer_info *tracer_cursor_info(const struct tracer_cursor *cursor);

/** How much of a recording has been read, from 0 to 1; negative for a live cursor. */
TRACER_API double tracer_cursor_progress(const struct tracer_cursor *cursor);

/** The name with this tracer_event.name_id, or NULL. It lives as long as the cursor. */
TRACER_API const char *tracer_cursor_name(const struct tracer_cursor *cursor, uint32_t name_id);

/**
 * Calls @fn with the begin event of every span that is open now, outermost first in each thread,
 * until it returns nonzero. tracer_span.dur_ns is the span's age. Not for use from a callback.
 */
TRACER_API int tracer_cursor_open_spans(struct tracer_cursor *cursor, tracer_event_fn fn,
					void *ctx);

/**
 * Also writes the whole trace to @sink, unfiltered, as a recording that tracer_cursor_open() reads.
 * Call it before the first poll. A thread of the library's own calls the sink, and has finished
 * when the cursor is done. If the sink fails, the cursor warns once and goes on without it.
 */
TRACER_API int tracer_cursor_record(struct tracer_cursor *cursor, const struct tracer_sink *sink,
				    struct tracer_error *error);

/** The same, with a cap on its size or as a flight recorder. */
TRACER_API int tracer_cursor_record_with(struct tracer_cursor *cursor,
					 const struct tracer_sink *sink,
					 const struct tracer_record_opts *opts,
					 struct tracer_error *error);

/** Has the flight recorder keep the last second. Returns 0, or -EINVAL if none is running. */
TRACER_API int tracer_cursor_record_keep(struct tracer_cursor *cursor);

/**
 * Stores up to 8 MiB of the caller's own in the recording, also once the cursor is done. A reader
 * gets the last note. Returns 0 or -errno.
 */
TRACER_API int tracer_cursor_record_note(struct tracer_cursor *cursor, const void *data,
					 size_t size);

/**
 * 0 while the recording has all that it should, or the -errno with which its sink failed. -ENOBUFS
 * says that the sink of a live cursor stalled, so that the recording has a gap.
 */
TRACER_API int tracer_cursor_record_status(const struct tracer_cursor *cursor);

/** The note in the recording that the cursor reads, or NULL. It lives as long as the cursor. */
TRACER_API const void *tracer_cursor_note(const struct tracer_cursor *cursor, size_t *size);

#ifdef __cplusplus
}
#endif

#endif /* TRACER_CONSUMER_H */
