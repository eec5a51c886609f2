// SPDX-License-Identifier: BSD-2-Clause
/* Tracks, labels and thread states. */
#include "export/timeline.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/time_category.h"
#include "base/util.h"
#include "export/details.h"

#define MAX_PROCESSES 65536

bool track_update(struct track *track, const struct tracer_thread *thread)
{
	if (track->serial != thread->serial)
		*track = (struct track){ .serial = thread->serial };
	else if (!strncmp(track->name, thread->name, sizeof(track->name) - 1))
		return false;
	snprintf(track->name, sizeof(track->name), "%s", thread->name);
	return true;
}

bool process_tracks_note(struct process_tracks *processes, const struct tracer_thread *thread)
{
	struct process_track *process = map_get(&processes->by_pid, (uint32_t)thread->pid);
	bool names_it = thread->tid && thread->tid == thread->pid && thread->name[0];

	if (!process && thread->pid && processes->by_pid.size < MAX_PROCESSES) {
		process = calloc(1, sizeof(*process));
		if (process && map_put(&processes->by_pid, (uint32_t)thread->pid, process)) {
			free(process);
			process = NULL;
		}
	}
	if (!process)
		return names_it;
	process->pid = thread->pid;
	process->named |= names_it;
	if (!process->thread[0])
		snprintf(process->thread, sizeof(process->thread), "%s", thread->name);
	return names_it;
}

/* Among several, there is no telling which ran the traced command. */
const char *process_fallback_name(const struct process_tracks *processes,
				  const struct process_track *process,
				  const struct tracer_info *info)
{
	if (process->named)
		return NULL;
	if (processes->by_pid.size == 1 && info->target[0])
		return info->target;
	return process->thread[0] ? process->thread : NULL;
}

void process_tracks_release(struct process_tracks *processes)
{
	map_for_each(&processes->by_pid, slot)
		free(slot->value);
	map_release(&processes->by_pid);
}

static const char *state_name(enum time_category category)
{
	return time_categories[category].slice;
}

static const char *blocked_name(enum tracer_wait wait)
{
	return state_name(time_category_of_wait(wait));
}

/* The stretches that lead up to a thread getting a CPU. */
static size_t off_cpu_slices(const struct tracer_event *event, struct state_slice *slices)
{
	const struct tracer_off_cpu *off = &event->sched->off_cpu;
	const struct {
		const char *name;
		uint64_t ns;
	} parts[MAX_STATE_SLICES] = {
		{ state_name(TIME_UNKNOWN), off->unknown_ns },
		{ blocked_name(event->sched->wait), off->blocked_ns },
		{ state_name(off->throttled_ns ? TIME_THROTTLED : TIME_RUN_QUEUE),
		  off->run_queue_ns },
	};
	uint64_t at_ns = event->ts_ns - off->unknown_ns - off->blocked_ns - off->run_queue_ns;
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(parts); at_ns += parts[i++].ns)
		if (parts[i].ns)
			slices[count++] = (struct state_slice){ parts[i].name, at_ns,
								at_ns + parts[i].ns, false };
	return count;
}

/* A stretch on a CPU is known only if both its ends were seen. */
static size_t leave_cpu(struct track *track, uint64_t ts_ns, const char *next,
			struct state_slice *slices)
{
	const char *running = state_name(TIME_ON_CPU);
	bool was_running = track->state == running;

	slices[0] = (struct state_slice){ running, track->state_ns, ts_ns, true };
	track->state = next;
	track->state_ns = ts_ns;
	return was_running;
}

size_t track_states(struct track *track, const struct tracer_event *event,
		    struct state_slice slices[MAX_STATE_SLICES])
{
	const struct tracer_sched *sched;

	if (event->kind == TRACER_KIND_LOST && !event->name[0])
		track->state = NULL;
	if (event->kind == TRACER_KIND_LIFECYCLE && event->lifecycle->kind == TRACER_THREAD_EXIT)
		return leave_cpu(track, event->ts_ns, NULL, slices);
	if (event->kind != TRACER_KIND_SCHED)
		return 0;
	sched = event->sched;
	if (sched->kind == TRACER_SCHED_RESUMED) {
		track->state = state_name(TIME_ON_CPU);
		track->state_ns = event->ts_ns;
		track->cpu = sched->cpu;
		return off_cpu_slices(event, slices);
	}
	/* It cannot leave another CPU than the one it got, unless a switch was missed. */
	if (sched->cpu != track->cpu)
		track->state = NULL;
	return leave_cpu(track, event->ts_ns,
			 sched->kind == TRACER_SCHED_BLOCKED ? blocked_name(sched->wait)
							     : state_name(TIME_RUN_QUEUE),
			 slices);
}

const char *span_label(const char *name, enum tracer_span_status status, struct label *label)
{
	if (status == TRACER_SPAN_COMPLETE)
		return name;
	snprintf(label->text, sizeof(label->text), "%s (%s)", name,
		 status == TRACER_SPAN_OPEN ? "open" : "incomplete");
	return label->text;
}

const char *event_label(const struct tracer_event *event, struct label *label)
{
	if (event_is_span(event))
		return span_label(event->name, event->span->status, label);
	if (event->kind != TRACER_KIND_LOST)
		return event->name;
	snprintf(label->text, sizeof(label->text), "gap (%s)%s%s",
		 loss_cause_name(event->loss->cause), event->name[0] ? ": " : "", event->name);
	return label->text;
}

const char *counter_label(const struct tracer_event *event, struct label *label)
{
	if (event->thread->domain < 0)
		return event->name;
	snprintf(label->text, sizeof(label->text), "%s (domain %d)", event->name,
		 event->thread->domain);
	return label->text;
}
