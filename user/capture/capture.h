/* SPDX-License-Identifier: BSD-2-Clause */
/* The source that traces other processes with BPF. */
#ifndef CAPTURE_CAPTURE_H
#define CAPTURE_CAPTURE_H

#include "capture/kernel.h"
#include "capture/transcode.h"
#include "capture/uprobe.h"
#include "collect/foreign.h"
#include "counters/set.h"
#include "target/launch.h"
#include "target/sites.h"

/* A file that some target has mapped as code. Most have no probes, and are kept only to say so. */
struct object {
	dev_t device;
	ino_t inode;
	struct timespec modified;
	int fd; /* -1 without probes */
	char *path;
	GElf_Phdr segments[ELF_MAX_SEGMENTS];
	size_t nr_segments;
	struct file_sites sites;
	struct foreign_range foreign;
	uint64_t init_offset; /* of its _init(), or 0 */
	bool starts_processes;
	bool may_move_code;
	bool misplaces_semaphores;
	bool holds;	 /* a process waits at its initialiser for those to be raised */
	bool never_wide; /* a process was seen to move its code, and would copy our breakpoints */
	bool looked_at;
	bool unarmed; /* in some process, as the user was told */
	bool attached_narrow;
	bool attached_wide;
	struct links links;  /* of its flush probe; the budget has the others */
	struct object *next; /* among those with probes */
};

struct pid_list {
	pid_t *pids;
	size_t size;
	size_t capacity;
};

struct capture {
	struct source source;
	struct tracer_info info;
	char target[256];
	bool follow;
	uint64_t long_block_ns; /* 0 when no stacks are kept */
	bool other_events;
	char **count_globs; /* ends with NULL */

	struct kernel_features features;
	struct tracer_bpf *bpf;
	struct ring_shared *shared;
	struct ring_buffer *ring;
	size_t ring_bytes;
	const volatile unsigned long *ring_positions; /* the consumer's page, then the producers' */
	struct worker *worker;
	size_t consumed_bytes; /* in this fill */
	uint32_t nr_cpus;
	int timer_fd;
	uint64_t nr_ticks;
	uint64_t ticked_ns;
	uint64_t give_up_ns; /* after a stop, on records that are still being written */
	struct tick_clock clock;
	struct transcoder coder;

	struct counter_set counters;
	struct cpu_counters *cpu_counters;
	uint32_t nop_offset; /* where in a site's NOPs a probe is quickest */
	struct links calibration;

	struct launch launch;
	struct pid_list roots; /* the processes that were asked for */
	int *root_fds;	       /* their pidfds; -1 once they have exited */
	bool wide;	       /* probes are not filtered by PID */
	bool widen_due;
	bool warned_unreadable;
	bool stray_trap_reported;
	struct pid_list scans_due;
	struct pid_list new_programs; /* processes that have executed one, and await a scan */
	uint64_t nr_unseen_programs;
	uint64_t scan_after_ns;
	pid_t last_rescanned;
	struct map objects; /* those without probes, by a hash of the file's identity */
	struct object *probed;
	struct foreign foreign;
	struct budget budget;
};

/* capture.c */
/*
 * The new source has put the trace's info into @sink. With @other_events, which come from another
 * source, processes that have no probes are traced for what the scheduler does to them.
 */
struct capture *capture_open(const struct tracer_attach_opts *opts, bool other_events,
			     struct record_sink *sink, struct tracer_error *error);

/* stream.c */
int stream_prepare(struct capture *capture, struct tracer_error *error);
int stream_start(struct capture *capture, struct tracer_error *error);
void stream_release(struct capture *capture);
int stream_fill(struct source *source, struct tracer_error *error);
void stream_stop(struct source *source);

/* counters.c */
/* Opens the counters on each CPU, and says in @settings how BPF is to read them. */
int counters_open(struct capture *capture, struct ring_settings *settings,
		  struct tracer_error *error);
/* Hands them to the loaded programs. */
int counters_install(struct capture *capture, struct tracer_error *error);
void counters_release(struct capture *capture);

/* calibrate.c */
/* Sets @nop_offset and the probe costs in @info, which stay unknown if it fails. */
void calibrate(struct capture *capture);

/* targets.c */
int pid_list_add(struct pid_list *list, pid_t pid);
/* Has BPF trace the process. Returns 0 or -errno. */
int targets_add(struct capture *capture, pid_t pid);
/* Adds the roots, and their descendants if those are followed, and attaches to their objects. */
int targets_attach(struct capture *capture, const struct tracer_attach_opts *opts,
		   struct tracer_error *error);
/* Acts on what the records of the last fill asked for, and on the launcher's callers. */
void targets_update(struct capture *capture);
/* For a slow round of all the targets: BPF sees new code only as a change in its size. */
void targets_rescan_next(struct capture *capture);
/* At the end, warns of programs that came and went before they could be scanned. */
void targets_report_unseen(struct capture *capture);
bool targets_gone(struct capture *capture);

/* objects.c */
/* The object in the file @fd, which this closes or keeps. NULL with @error set on failure. */
struct object *object_get(struct capture *capture, int fd, const char *path,
			  struct tracer_error *error);
/* Leaves the closing of their links to the caller. */
void objects_release(struct capture *capture, struct links *to_close);

/* attach.c */
/* Attaches as capture->wide says, unless it has. Returns 1 if it did, 0, or -errno. */
int object_attach(struct capture *capture, struct object *object, struct tracer_error *error);
/* Records that the object's probes were missing for a time. */
void object_mark_gap(struct capture *capture, const struct object *object);
bool count_was_asked(const struct capture *capture, const char *span);
/* Warns of each --count, --usdt and the like that matches nothing. */
void objects_check_globs(struct capture *capture);

#endif /* CAPTURE_CAPTURE_H */
