// SPDX-License-Identifier: BSD-2-Clause
/* Each of these leaks too slowly to matter in a trace of minutes. */
#include "capture/targets/upkeep.h"

#include <bpf/bpf.h>
#include <signal.h>

#include "abi/ring/buffers.h"
#include "base/text.h"
#include "capture/programs.h"
#include "capture/transcode.h"
#include "tracer.skel.h"

#define PERIOD_NS (5 * NS_PER_S)
#define WARNING_PERIOD_NS (60 * NS_PER_S)
#define HINT_MAX_AGE 3

static bool is_gone(pid_t id)
{
	return kill(id, 0) && errno == ESRCH;
}

/*
 * The keys of @map start with a pid. Deletes those whose process has gone, and renews the hints of
 * the others. Returns false if the map changed too fast to get through.
 */
static bool sweep_map(const struct bpf_map *map, struct ring_shared *shared)
{
	struct tbuf_owner key, next = { 0 };
	int fd = bpf_map__fd(map), end = bpf_map_get_next_key(fd, NULL, &next);

	for (uint32_t left = 2 * bpf_map__max_entries(map); !end && left; left--) {
		key = next;
		end = bpf_map_get_next_key(fd, &key, &next);
		if (is_gone((pid_t)key.pid))
			bpf_map_delete_elem(fd, &key);
		else
			shared->pid_hints[key.pid % RING_PID_HINTS] = 1;
	}
	return end;
}

/*
 * A hint goes only once it has not been renewed for some periods, so that none is taken from a
 * process that BPF is about to add, or whose last threads are ending.
 */
static void age_hints(struct ring_shared *shared)
{
	for (uint8_t *hint = shared->pid_hints; hint < shared->pid_hints + RING_PID_HINTS; hint++) {
		uint8_t age = __atomic_load_n(hint, __ATOMIC_RELAXED);

		if (age)
			__atomic_compare_exchange_n(hint, &age, (age + 1) % (HINT_MAX_AGE + 1),
						    false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
	}
}

/* The record of an exit is lost if the ring is full, and the thread's spans would stay open. */
static int end_thread(struct transcoder *coder, pid_t tid)
{
	const struct thread_stream *thread = map_get(&coder->threads, (uint64_t)tid);
	struct ring_lifecycle exit = { .header = { .collector = RING_LIFECYCLE, .kind = RING_EXIT },
				       .value = TRACER_UNKNOWN };

	if (!thread || !is_gone(tid))
		return 0;
	exit.header.pid = thread->batch.header.pid;
	exit.header.tid = thread->batch.header.tid;
	return transcode_record(coder, &exit.header, sizeof(exit));
}

/* Those that had gone last time, if the ring has been read since and did not say so. */
static int end_gone_threads(struct upkeep *upkeep, struct transcoder *coder, uint64_t read_ns)
{
	int err = 0;

	if (read_ns < upkeep->listed_ns)
		return 0;
	while (!err && upkeep->nr_gone)
		err = end_thread(coder, upkeep->gone[--upkeep->nr_gone]);
	map_for_each(&coder->threads, slot)
		if (upkeep->nr_gone < UPKEEP_MAX_GONE && is_gone((pid_t)slot->key))
			upkeep->gone[upkeep->nr_gone++] = (pid_t)slot->key;
	upkeep->listed_ns = monotonic_ns();
	return err;
}

/* Any other trace has its summary for this. */
static void warn_of_loss(struct upkeep *upkeep, const struct collector_env *env, uint64_t now_ns)
{
	const struct ring_shared *shared = env->programs->shared;
	uint64_t lost_events = shared->lost_events + shared->lost_switches;

	if ((lost_events == upkeep->lost_events && shared->untracked == upkeep->untracked) ||
	    (upkeep->warned_ns && now_ns < upkeep->warned_ns + WARNING_PERIOD_NS))
		return;
	if (lost_events != upkeep->lost_events)
		notify_warning(
			env->notifier,
			"%s events were lost: the tracer fell behind; a larger --buffer-size may help",
			text_count(lost_events - upkeep->lost_events).s);
	if (shared->untracked != upkeep->untracked)
		notify_warning(
			env->notifier,
			"some threads are not traced: the limits are %d threads and %d processes",
			RING_MAX_THREADS, RING_MAX_PROCESSES);
	upkeep->warned_ns = now_ns;
	upkeep->lost_events = lost_events;
	upkeep->untracked = shared->untracked;
}

int upkeep_run(struct upkeep *upkeep, const struct collector_env *env, uint64_t read_ns)
{
	const struct programs *programs = env->programs;
	uint64_t now_ns = monotonic_ns();

	if (now_ns < upkeep->done_ns + PERIOD_NS)
		return 0;
	upkeep->done_ns = now_ns;
	sweep_map(programs->bpf->maps.known_tbufs, programs->shared);
	if (sweep_map(programs->bpf->maps.processes, programs->shared))
		age_hints(programs->shared);
	warn_of_loss(upkeep, env, now_ns);
	return end_gone_threads(upkeep, env->coder, read_ns);
}
