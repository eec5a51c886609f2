/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Why the slowest instances of a span were slow. docs/explain.md gives the method.
 *
 * A recording is read more than once, so that memory does not grow with its length:
 *
 *	distribution	a pass: how long the instances of each span take; which spans to explain
 *	selection	from that pass's log: a bounded number of slow and of typical instances
 *	async/paths	a pass, if some of those are async spans: their critical paths
 *	attribution	a pass: where every nanosecond of the paths went, and their CPU samples
 *
 * The later passes skim the spans that overlap no selected instance.
 * Where a cause is a wait of spans that have fields, the few threads concerned are read once more.
 *
 * Names are interned: equal names are equal pointers. All of it lives as long as the struct tail.
 */
#ifndef EXPLAIN_TAIL_H
#define EXPLAIN_TAIL_H

#include <tracer/consumer.h>

#include "base/time_category.h"
#include "base/util.h"
#include "explain/shape/course.h"
#include "stacktree/stack_tree.h"
#include "stats/coverage.h"

#define TAIL_MIN_INSTANCES 20
#define TAIL_MAX_COMPARED 256 /* of slow instances, and of typical ones */
#define TAIL_MAX_EXPLANATIONS 3
#define TAIL_MAX_NAMES 4
#define TAIL_MAX_CAUSES 5
#define TAIL_MAX_CULPRITS 3
#define TAIL_MAX_CLUES 4
#define TAIL_MAX_CALL_PATHS 3
#define TAIL_MAX_FRAMES 4
#define TAIL_MAX_CALLEES 3
#define TAIL_MAX_STAGES 12
#define TAIL_MAX_WORST 5
#define TAIL_MAX_DEPTH 32 /* deeper spans count as the one around them at this depth */
#define TAIL_MAX_HOPS 32  /* a longer chain of flows is taken in pieces */
#define TAIL_MAX_FIELDS 8

#define TAIL_SOCKET_REQUEST "socket:request"
#define TAIL_SOCKET_CALL "socket:call"
/* The field in which a profile says what its span's numbers mean. */
#define TAIL_WAITS_FOR "waits_for"

/* A span inside others, or a flow. Equal paths are equal pointers. */
struct tail_path {
	const struct tail_path *parent;
	const char *name;
	uint32_t depth;
	uint32_t id;
	bool flow;
	bool is_lock_wait; /* by its name */
};

struct tail_stack {
	const char *user; /* as in struct tracer_sched; either may be NULL */
	const char *kernel;
	const char *advice; /* as tracer_stack.advice */
	bool cut;
};

/* The threads of one name that had the CPU, ended a wait, or were busy ahead in a queue. */
struct tail_culprit {
	const char *name;
	pid_t tid;	     /* of the one that weighs most; 0 if it is in another PID namespace */
	uint32_t nr_threads; /* 1 if that one accounts for most of it */
	double share;	     /* of the cause */
};

struct tail_field {
	const char *name;
	const char *value;
	bool quoted; /* it is a string */
};

/* A span with its fields, such as a request, a call or a task. */
struct tail_request {
	const char *name;
	pid_t pid;
	uint64_t start_ns;
	uint64_t dur_ns; /* or TRACER_UNKNOWN */
	struct tail_field fields[TAIL_MAX_FIELDS];
	uint32_t nr_fields;
	uint64_t kind; /* equal for those that are one cause: of one op, or the calls to one peer */
};

/* The async spans of one name and op, or the calls to one peer, that account for most of a cause.
 */
struct tail_requests {
	const struct tail_request *heaviest; /* NULL if there are none */
	uint32_t count;
	bool shared[TAIL_MAX_FIELDS]; /* that field of @heaviest holds for nearly all of them */
	bool one_host;		      /* so does its peer, but for the port */
};

/* What an executor did while an async span was ready. */
enum tail_ahead {
	TAIL_AHEAD_UNKNOWN,
	TAIL_AHEAD_REQUEST,    /* it ran another, for far longer than is usual */
	TAIL_AHEAD_OTHER_WORK, /* it spent as long outside any */
	TAIL_AHEAD_ORDINARY,   /* nothing took long */
};

enum tail_clue_kind {
	TAIL_CLUE_VALUE,  /* a field has one value */
	TAIL_CLUE_NUMBER, /* a field is unusually large or small */
	TAIL_CLUE_MARK,	  /* a mark or an event occurs more often */
	TAIL_CLUE_CALLS,  /* a span occurs more often */
	TAIL_CLUE_COUNTER,
	TAIL_CLUE_OVERLAP, /* a span of another thread covers the extra time */
};

/* Something that sets slow instances apart, beyond what chance would. */
struct tail_clue {
	enum tail_clue_kind kind;
	const char *name;
	const char *owner; /* the span or event of a field; the thread of an overlap */
	const char *value; /* of TAIL_CLUE_VALUE */
	bool quoted;	   /* that value is a string */
	pid_t tid;	   /* of an overlap */
	double slow;	   /* medians: of the slow instances that show it, and of typical ones */
	double typical;
	uint32_t slow_hits, slow_total, typical_hits, typical_total;
};

struct tail_counter {
	const char *name;
	double slow; /* medians */
	double typical;
	bool moved;
};

/* What the kernel was doing at a CPU sample. */
enum tail_kernel_work {
	TAIL_KERNEL_NONE,
	TAIL_KERNEL_PAGE_FAULTS,
	TAIL_KERNEL_FORK,
	TAIL_KERNEL_RECLAIM,
	TAIL_KERNEL_SYSCALL,
	TAIL_KERNEL_OTHER,
	TAIL_KERNEL_INTERRUPTS, /* these two are not the program's */
	TAIL_KERNEL_PROBES,
};

struct tail_frame {
	const struct tracer_frame *frame;
	uint32_t line; /* the commonest in the samples, or 0 */
	bool own;      /* it seems to be the program's own, and not a library's */
	bool indirect; /* frames are left out between the one before and this */
};

/* A function, or with no @frame the kernel's work. */
struct tail_callee {
	const struct tracer_frame *frame;
	enum tail_kernel_work kernel;
	const char *syscall;
	uint32_t samples;
};

/* The few frames that tell where a good part of a cause's time went. */
struct tail_call_path {
	struct tail_frame frames[TAIL_MAX_FRAMES]; /* outermost first */
	uint32_t nr_frames;
	enum tail_kernel_work kernel; /* below the last frame */
	const char *syscall;
	/* The largest parts of what the last frame calls, when none holds most of it. */
	struct tail_callee callees[TAIL_MAX_CALLEES];
	uint32_t nr_callees;
	uint32_t samples, typical_samples;
	double share;  /* of the cause's extra time */
	bool distinct; /* typical instances are in it far less often, and not just for less long */
};

enum tail_code_verdict {
	TAIL_CODE_NONE, /* no traced thread was running, or version 0.1 recorded it */
	TAIL_CODE_NAMED,
	TAIL_CODE_NOT_SAMPLED,
	TAIL_CODE_TOO_FEW,
	TAIL_CODE_SPREAD,   /* no function stands out */
	TAIL_CODE_STALLED,  /* far fewer samples came than the time should give */
	TAIL_CODE_SAMPLING, /* the time is what the samples themselves cost */
};

/* What ran during a cause: on its own thread if it is on CPU, and else on its first culprit. */
struct tail_code {
	enum tail_code_verdict verdict;
	uint32_t samples, typical_samples;
	uint32_t lost_samples; /* those of @samples that have no stack */
	bool longer_helps;     /* a longer recording would have more to compare */
	double coverage;       /* the share of the time that samples account for */
	struct tail_call_path paths[TAIL_MAX_CALL_PATHS]; /* the largest first */
	uint32_t nr_paths;
	const char *advice; /* as tracer_stack.advice */
};

/* What a block was for. */
enum tail_purpose {
	TAIL_FOR_UNKNOWN,
	TAIL_FOR_LOCK,
	TAIL_FOR_DISK,
	TAIL_FOR_NETWORK,
	TAIL_FOR_TIMER,
	TAIL_FOR_GC,
	TAIL_FOR_GIL,
	TAIL_FOR_CONTINUE,     /* its process was stopped */
	TAIL_FOR_HOLDERS_DISK, /* a lock whose holder was waiting for a disk */
	TAIL_FOR_THREAD,       /* a poll() that another thread ends by a latch */
	TAIL_FOR_CHILD,
	TAIL_FOR_MEMORY,
	TAIL_FOR_TIMEOUT, /* a wait on a condition that nobody ended */
};

/* How a culprit was itself blocked. */
struct tail_block {
	enum time_category state; /* TIME_ON_CPU if it was not, or not in any one way */
	enum tail_purpose purpose;
	const char *stack; /* its user stack, or NULL */
};

/* What a wait for a disk was on. Each may be NULL. */
struct tail_file {
	const char *path; /* its last few parts */
	const char *device;
};

/* A thread that was without a CPU for all of a spin, which ended once it had one. */
struct tail_spin_holder {
	const char *name; /* NULL if there is none */
	pid_t tid;
	const char *preempted_by; /* may be NULL */
};

/* One wait for another thread, and the spans with fields on both sides. Each may be NULL. */
struct tail_wait {
	pid_t waiter;	/* 0 if there is no such wait */
	pid_t holder;	/* 0 if it is not known */
	bool only_woke; /* nothing says that @holder held a lock */
	bool async;	/* so is @waiter_span */
	uint64_t from_ns;
	uint64_t to_ns;
	const struct tail_request *waiter_span;	 /* the outermost */
	const struct tail_request *waiter_inner; /* the innermost, if that is another */
	const struct tail_request *holder_span;	 /* the outermost that lasted for most of it */
	const struct tail_request *holder_last;	 /* the last to begin before it, but for that one */
	uint64_t holder_busy_ns;		 /* in any span */
};

static inline uint64_t tail_holder_idle_ns(const struct tail_wait *wait)
{
	return sub_or_zero(wait->to_ns - wait->from_ns, wait->holder_busy_ns);
}

/* Time that comes with a cause, and is likely no trouble of its own. See waits/sides.c. */
struct tail_side {
	enum time_category category;
	double share; /* as that of a cause; 0 if there is none */
	uint64_t extra_ns;
	struct tail_code code;
	struct tail_requests requests;
};

struct tail_cause {
	enum time_category category;
	enum tail_purpose purpose;
	struct tail_wait wait; /* the longest, if the instances have fields */
	struct tail_block culprit_block;
	struct tail_file file;
	bool other_files; /* no one file has most of it */
	struct tail_spin_holder spin_holder;
	uint32_t nr_spin_holders;		  /* how many of @instances had one, of any name */
	double share;				  /* of the extra time */
	uint64_t extra_ns;			  /* the mean over all slow instances */
	uint32_t instances;			  /* the slow ones in which it plays a part */
	uint64_t members[TAIL_MAX_COMPARED / 64]; /* a bit for each of those */
	struct tail_side side;
	/* The innermost span that holds most of it, or NULL if none does. */
	const struct tail_path *path;
	struct tail_culprit culprits[TAIL_MAX_CULPRITS];
	uint32_t nr_culprits;
	const struct tail_path *culprit_span; /* what the culprit was in, or NULL */
	/* What the culprit worked for; the calls to an upstream; or those with a slow peer. */
	struct tail_requests requests;
	const char *process; /* its name, if the time went in another than the instances' own */
	bool typical;	     /* it is a part of a typical instance's time, and no extra */
	bool async;	     /* the instances are */
	bool inferred;	     /* that they waited for some of this is not certain */
	bool forked;	     /* the thread that ran made a new process during most such stretches */
	/* Of TIME_READY. Its culprit is the executor. */
	bool unread; /* most of it was before the request's first read */
	enum tail_ahead ahead;
	enum time_category meanwhile; /* the executor's state, if that took long */
	uint32_t nr_ahead;	      /* the median number of ordinary ones */
	struct tail_stack stack;
	struct tail_code code;
	/* Of the innermost counted span at or around @path. */
	const struct tail_path *counted_at;
	struct tail_counter counters[TRACER_MAX_COUNTERS];
	uint32_t nr_counters;
	struct tail_clue clues[TAIL_MAX_CLUES];
	uint32_t nr_clues;
};

/* Whether it waited for a thread that did nothing but wait for a CPU. */
static inline bool tail_blocker_was_starved(const struct tail_cause *cause)
{
	return cause->culprit_block.state == TIME_RUN_QUEUE && !cause->code.nr_paths;
}

/* A step of work that changes threads: the wait in a flow, or the service after it. */
struct tail_stage {
	const char *name;
	bool queue;
	uint64_t slow_ns; /* means */
	uint64_t typical_ns;
};

/* A span, or with no name a time category, on a thread. */
struct tail_bar {
	const char *name;
	const char *thread;
	pid_t tid;
	uint32_t depth;
	enum time_category category;
	bool bystander; /* its thread did not work on the instance */
	uint64_t from_ns;
	uint64_t to_ns;
};

struct tail_timeline {
	uint64_t start_ns;
	uint64_t dur_ns;
	struct tail_bar *bars;
	size_t nr_bars;
	size_t capacity;
	bool cut; /* there were more */
};

struct tail_instance {
	uint64_t start_ns;
	uint64_t dur_ns;
	pid_t pid;
	pid_t tid;
	const char *thread;
	const struct tail_request *request; /* itself, if it is async or has fields */
	bool has_cause;			    /* it is far enough from typical to have one */
	struct tail_cause cause;
};

enum tail_verdict {
	TAIL_EXPLAINED,
	TAIL_TOO_FEW,
	TAIL_NO_DIFFERENCE,
};

/* Which instances are the slow ones. */
enum tail_shape {
	TAIL_SHAPE_TAIL,
	TAIL_SHAPE_RARE,     /* too few for a tail, and far out */
	TAIL_SHAPE_SHIFT,    /* those from some time on, or for a good part of the run */
	TAIL_SHAPE_MAJORITY, /* most, with a gap between them and the fast ones */
};

/* The part of the run that nearly all the slow instances fall in. */
struct tail_period {
	uint64_t from_ns;
	uint64_t to_ns;
	bool from_start; /* hardly any instance came before it */
	bool to_end;
	uint64_t count, slow; /* the instances in it; 0 if there is no such period */
	uint64_t count_outside, slow_outside;
	uint64_t above_ns; /* what is slow here, which takes in those that are nearly so */
};

/* Where the counts and percentiles of an explanation are from. */
enum tail_source {
	TAIL_FROM_EVENTS,
	TAIL_FROM_STORED,   /* the whole run's summary; the causes are still from excerpts */
	TAIL_FROM_EXCERPTS, /* they are not the run's */
};

struct tail_explanation {
	const char *name;
	enum tail_verdict verdict;
	enum tail_source source;
	enum tail_shape shape;
	bool from_flow;	 /* from the begin of the flow of this name to the end of the work it led to
			  */
	bool jitter;	 /* there is no difference but a little more time on the CPU */
	bool sampling;	 /* and the tracer's own CPU samples took that time */
	bool background; /* there is none but the waits for a CPU that any machine has */
	bool net;	 /* the slow and the typical are taken without their waits for a CPU */
	bool continued;	 /* a later explanation is of the same span */
	bool partial;	 /* the recording covers it for only some of the run */
	uint64_t count;
	uint64_t incomplete;
	uint64_t p50_ns, p99_ns, max_ns; /* TRACER_UNKNOWN with no instances */
	uint64_t threshold_ns;		 /* slow instances take longer than this */
	uint64_t ceiling_ns;		 /* and at most this, or TRACER_UNKNOWN */
	uint64_t nr_slower;		 /* above the ceiling */
	uint64_t nr_set_aside; /* within those limits, but accidents beside the rare ones */
	uint64_t slow_count;   /* how many do, or TRACER_UNKNOWN */
	uint64_t slow_kept;    /* those of them that the recording holds */
	uint64_t slow_ns;      /* their median, or TRACER_UNKNOWN */
	uint64_t slow_mean_ns; /* or TRACER_UNKNOWN */
	uint64_t typical_ns;   /* the median of those that they are set against */
	uint32_t slow_compared, typical_compared; /* how many were compared */
	uint32_t sched_missing;			  /* the slow ones that lack scheduler events */

	struct tail_period period;
	struct course course;

	/* Where a typical instance's time goes. Shares are of all of it. */
	struct tail_cause typical[TAIL_MAX_CAUSES];
	uint32_t nr_typical;
	bool typical_matters; /* the slow ones account for little of the span's time */

	uint32_t nr_causes, nr_clues, nr_stages, nr_worst;
	struct tail_cause causes[TAIL_MAX_CAUSES]; /* the largest first */
	struct tail_clue clues[TAIL_MAX_CLUES];	   /* for the slow instances as a whole */
	struct tail_stage stages[TAIL_MAX_STAGES]; /* none unless flows were followed */
	struct tail_instance worst[TAIL_MAX_WORST];
	struct tail_timeline worst_timeline, typical_timeline; /* if asked for */
	/* With those, the samples of slow (0) and typical (1) instances. Times are of one instance.
	 */
	struct stack_tree stacks;
};

/* What the recording lacks. */
struct tail_coverage {
	bool no_sched;	     /* the program recorded itself */
	bool excerpts;	     /* a flight recorder kept only parts */
	bool stored;	     /* the rest is as in the summary of the whole run */
	bool file_damaged;   /* or cut short */
	bool probes_off;     /* some of them, for a time */
	bool all_probes_off; /* likewise, and it is not known which */
	uint64_t gaps;
	uint64_t uncounted_gaps; /* those of them that hid an unknown number of events */
	uint64_t lost_events;
	uint64_t lost_sched_events;
	uint64_t pauses;
	/* What the overhead budget cut, or got in another way. */
	struct name_coverage cut[TAIL_MAX_NAMES];
	uint32_t nr_cut;
	/* How much of the program the spans cover. */
	const char *outermost[TAIL_MAX_NAMES];
	uint32_t nr_outermost; /* it may be one more than are named */
	uint64_t outermost_ns;
	uint64_t samples, samples_in_spans;
	uint64_t waits_for_work; /* requests and calls that were left out as such */
	uint64_t flows_given_up; /* too many were under way, or in one chain */
};

struct tail {
	uint64_t start_ns; /* of the trace */
	uint64_t end_ns;
	uint64_t started_at_ns;	   /* CLOCK_REALTIME at @start_ns, or 0 */
	const struct stuck *stuck; /* see stuck/stuck.h */
	struct tail_coverage coverage;
	struct tail_explanation *explanations[TAIL_MAX_EXPLANATIONS]; /* the worst first */
	size_t nr_explanations;
};

struct tail_opts {
	/* Gives a new cursor on the same events each time. @opts has to be passed on. */
	struct tracer_cursor *(*open)(const struct tracer_cursor_opts *opts, void *ctx,
				      struct tracer_error *error);
	void (*progress)(double done, void *ctx); /* from 0 to 1; may be NULL */
	tracer_notice_fn notice;		  /* hears the first pass only; may be NULL */
	void *ctx;
	const char *name; /* a span or a flow; NULL picks those with the worst tails */
	/* Chooses the instances, but hides nothing that explains them. May be NULL. */
	const struct tracer_filter *filter;
	bool timelines;
};

struct tail *tail_explain(const struct tail_opts *opts, struct tracer_error *error);
void tail_free(struct tail *tail);

/* NULL if it has none of that name. */
const struct tail_field *tail_request_field(const struct tail_request *request, const char *name);
/* The length of "HOST" in "HOST:PORT", or 0. */
size_t tail_peer_host_size(const char *peer);
/* Whether a counter only measures time again, and so moves whenever a span runs longer. */
bool tail_counter_is_time(const char *name);

#endif /* EXPLAIN_TAIL_H */
