/* SPDX-License-Identifier: BSD-2-Clause */
/* What the formats for timeline viewers share: tracks, labels and thread states. */
#ifndef EXPORT_TIMELINE_H
#define EXPORT_TIMELINE_H

#include <tracer/consumer.h>

#include "abi/site.h"
#include "base/map.h"

/* What is remembered of a thread. Formats keep an array of these by tracer_thread.index. */
struct track {
	uint64_t serial; /* 0 in an unused one */
	char name[64];
	/* The state that the thread is in, or NULL if that is not known. */
	const char *state;
	uint64_t state_ns;
	uint32_t cpu;
};

/* Makes @track stand for @thread. Returns true if the viewer has to be told its name. */
bool track_update(struct track *track, const struct tracer_thread *thread);

/*
 * A process is named by its first thread, which may have no event. Zeroed is empty; it holds a
 * struct process_track for each pid.
 */
struct process_tracks {
	struct map by_pid;
};

struct process_track {
	pid_t pid;
	bool named;
	char thread[64]; /* the first of the others that had a name */
};

/* Notes the name of @thread. Returns whether it is that of its process too. */
bool process_tracks_note(struct process_tracks *processes, const struct tracer_thread *thread);
/* What to call @process at the end of the trace, or NULL if nothing need or can be. */
const char *process_fallback_name(const struct process_tracks *processes,
				  const struct process_track *process,
				  const struct tracer_info *info);
void process_tracks_release(struct process_tracks *processes);

struct state_slice {
	const char *name;
	uint64_t start_ns;
	uint64_t end_ns;
	bool running;
};

#define MAX_STATE_SLICES 3

/* Follows the thread through any event. Returns how many stretches in one state that ended. */
size_t track_states(struct track *track, const struct tracer_event *event,
		    struct state_slice slices[MAX_STATE_SLICES]);

struct label {
	char text[SITE_MAX_NAME_BYTES + 64];
};

/* What to call an event: its name, marked if it is a gap or a span that is not complete. */
const char *event_label(const struct tracer_event *event, struct label *label);
const char *span_label(const char *name, enum tracer_span_status status, struct label *label);
/* Each OCaml domain has its own counters; other counters belong to their process. */
const char *counter_label(const struct tracer_event *event, struct label *label);

#endif /* EXPORT_TIMELINE_H */
