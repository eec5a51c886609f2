// SPDX-License-Identifier: BSD-2-Clause
/*
 * Listing the processes is cheap, and asking each for its name is not. So a process is asked at
 * every round only while it is young, and likely to execute another program.
 */
#include "cli/watch/finder.h"

#include <stdlib.h>

#include "cli/messages/message.h"
#include "target/proc.h"

#define YOUNG_NS (2 * NS_PER_S)
#define MIN_PERIOD_NS (20 * NS_PER_MS)
#define MAX_PERIOD_NS (250 * NS_PER_MS)
/* Between those, rounds take this share of a CPU. */
#define TIME_DIVISOR 200
/* Each round also asks one in this many of the older processes. */
#define SLICES 64

enum role {
	ROLE_STRANGER,
	ROLE_TARGET,
	ROLE_CHILD, /* of a target, or of such a child */
	ROLE_DONE,  /* it has exited, or cannot be traced */
};

struct process {
	enum role role;
	uint64_t young_until_ns;
	uint64_t round; /* the last that listed it */
};

static struct process *process_of(struct finder *finder, pid_t pid)
{
	struct process *process = map_get(&finder->processes, (uint64_t)pid);

	if (!process) {
		process = calloc(1, sizeof(*process));
		if (!process || map_put(&finder->processes, (uint64_t)pid, process)) {
			free(process);
			return NULL;
		}
		process->young_until_ns = finder->settled ? finder->now_ns + YOUNG_NS : 0;
	}
	process->round = finder->round;
	return process;
}

static void announce(struct finder *finder, pid_t pid)
{
	char name[80];
	ssize_t size = read_text(name, sizeof(name), "/proc/%d/comm", pid);

	cli_say("attached to pid %d (%.*s)", pid, size > 0 ? (int)size - 1 : 0, name);
	finder->nr_targets++;
	finder->said_waiting = false;
}

int finder_adopt(struct finder *finder, pid_t pid)
{
	struct process *process = process_of(finder, pid);

	if (!process)
		return -ENOMEM;
	if (process->role != ROLE_TARGET)
		announce(finder, pid);
	process->role = ROLE_TARGET;
	return 0;
}

bool finder_has_target(const struct finder *finder, pid_t pid)
{
	const struct process *process = map_get(&finder->processes, (uint64_t)pid);

	return process && process->role == ROLE_TARGET;
}

static bool is_followed(const struct finder *finder, pid_t pid)
{
	const struct process *parent = map_get(&finder->processes, (uint64_t)proc_parent(pid));

	return finder->follow && parent &&
	       (parent->role == ROLE_TARGET || parent->role == ROLE_CHILD);
}

static enum role take(struct finder *finder, pid_t pid)
{
	struct tracer_error error;
	int err;

	if (is_followed(finder, pid))
		return ROLE_CHILD;
	if (!selector_may_take(pid))
		return ROLE_STRANGER;
	err = tracer_cursor_add_target(finder->cursor, pid, &error);
	finder->attached = true;
	if (!err) {
		announce(finder, pid);
		return ROLE_TARGET;
	}
	if (err == -EAGAIN)
		return ROLE_STRANGER;
	if (proc_live_thread(pid) > 0)
		cli_say("warning: pid %d is left out: %s%s%s", pid, error.cause,
			*error.remedy ? "; " : "", error.remedy);
	return ROLE_DONE;
}

static int see_in_cgroup(pid_t pid, void *ctx)
{
	struct process *process = process_of(ctx, pid);

	if (process && process->role == ROLE_STRANGER)
		process->role = take(ctx, pid);
	return 0;
}

static int see_process(pid_t pid, void *ctx)
{
	struct finder *finder = ctx;
	struct process *process = process_of(finder, pid);

	if (!process || process->role != ROLE_STRANGER)
		return 0;
	if (finder->settled && finder->now_ns > process->young_until_ns &&
	    (uint64_t)pid % SLICES != finder->round % SLICES)
		return 0;
	if (!selector_names(&finder->selector, pid))
		return 0;
	process->young_until_ns = finder->now_ns + YOUNG_NS;
	process->role = take(finder, pid);
	return 0;
}

static void note_exits(struct finder *finder)
{
	map_for_each(&finder->processes, slot) {
		struct process *process = slot->value;

		if (process->role != ROLE_TARGET || proc_live_thread((pid_t)slot->key) > 0)
			continue;
		cli_say("pid %d has exited", (pid_t)slot->key);
		process->role = ROLE_DONE;
		finder->nr_targets--;
		finder->orphans_due = true;
	}
}

static bool has_gone(const struct finder *finder, const struct process *process)
{
	return process->role != ROLE_TARGET && process->round != finder->round;
}

static void sweep(struct finder *finder)
{
	struct map *processes = &finder->processes;

	for (size_t i = 0; i < processes->capacity; i++) {
		const struct map_slot *slot = &processes->slots[i];

		/* A removal may move another entry into the slot. */
		while (slot->value && has_gone(finder, slot->value))
			free(map_remove(processes, slot->key));
	}
}

/* The children of a target that has exited, as a daemon's first process does, take its place. */
static void promote_orphans(struct finder *finder)
{
	map_for_each(&finder->processes, slot) {
		struct process *process = slot->value;

		if (process->role == ROLE_CHILD)
			process->role = take(finder, (pid_t)slot->key);
	}
	finder->orphans_due = false;
}

void finder_tick(struct finder *finder, uint64_t now_ns)
{
	const struct selector *selector = &finder->selector;
	uint64_t cost_ns;

	if (now_ns < finder->due_ns)
		return;
	cost_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	finder->now_ns = now_ns;
	finder->round++;
	note_exits(finder);
	selector_each_in_cgroups(selector, see_in_cgroup, finder);
	if (selector->names || selector->units)
		proc_each_process(see_process, finder);
	sweep(finder);
	if (finder->orphans_due)
		promote_orphans(finder);
	/* The first round and an attach cost more, and say nothing of the next. */
	cost_ns = finder->settled && !finder->attached ? clock_ns(CLOCK_THREAD_CPUTIME_ID) - cost_ns
						       : 0;
	finder->due_ns =
		now_ns + min_u64(max_u64(cost_ns * TIME_DIVISOR, MIN_PERIOD_NS), MAX_PERIOD_NS);
	finder->settled = true;
	finder->attached = false;
	if (finder->nr_targets || finder->said_waiting || selector_is_empty(selector))
		return;
	cli_say("waiting for %s", selector_describe(selector).s);
	finder->said_waiting = true;
}

void finder_set_selector(struct finder *finder, const struct selector *selector)
{
	finder->selector = *selector;
	finder->settled = finder->said_waiting = false;
	finder->due_ns = 0;
}

void finder_release(struct finder *finder)
{
	map_for_each(&finder->processes, slot)
		free(slot->value);
	map_release(&finder->processes);
}
