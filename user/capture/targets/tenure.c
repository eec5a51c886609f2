// SPDX-License-Identifier: BSD-2-Clause
/*
 * Each object has one process that is known to map it. Only when that has gone are the others
 * scanned, and if none of them maps it either, it is unused.
 */
#include "capture/targets/tenure.h"

#include <sys/stat.h>

#include "capture/budget/budget.h"
#include "capture/linker.h"
#include "capture/programs.h"
#include "capture/ring.h"
#include "target/proc.h"

/* A program that moves its code does so as it starts, and dies if that has a breakpoint in it. */
#define START_NS NS_PER_S
/* A program that targets run now and then keeps its probes, so that no run is attached to late. */
#define IDLE_NS (600 * NS_PER_S)
/* A ring that is never empty has been read through in this time. */
#define LEAVING_NS NS_PER_S

static bool is_attached(const struct object *object)
{
	return object->attached_narrow || object->attached_wide;
}

static void set_user(struct object *object, pid_t pid, uint64_t now_ns)
{
	object->user = pid;
	object->since_ns = now_ns;
	object->starting = object->may_move_code && !is_attached(object);
}

static bool is_sighted(const struct scan *scan, const struct object *object)
{
	for (size_t i = 0; i < scan->nr_sightings; i++)
		if (scan->sightings[i].object == object)
			return true;
	return false;
}

bool tenure_note_scan(struct object_table *table, struct scan *scan, bool whole)
{
	size_t count = scan->nr_sightings;
	uint64_t now_ns = monotonic_ns();

	if (!table->env->endless)
		return false;
	for (struct object *object = table->probed; whole && object; object = object->next)
		if (object->user == scan->pid && !is_sighted(scan, object))
			object->user = -1;
	scan->nr_sightings = 0;
	for (size_t i = 0; i < count; i++) {
		struct sighting sighting = scan->sightings[i];
		struct object *object = sighting.object;

		if (object->user <= 0)
			set_user(object, sighting.pid, now_ns);
		if (object->user == sighting.pid && now_ns >= object->since_ns + START_NS)
			object->starting = false;
		if (!object->starting)
			scan->sightings[scan->nr_sightings++] = sighting;
	}
	return scan->nr_sightings < count;
}

/* For an object whose user has gone. A deleted file takes room on its disk while it is open. */
static bool is_unused(struct object *object, const struct stat *status,
		      const struct tenure_review *review, uint64_t now_ns)
{
	if (review->no_targets)
		return true;
	if (!object->user && object->since_ns)
		return !review->scans_pending && (object->may_move_code || !status->st_nlink ||
						  now_ns > object->since_ns + IDLE_NS);
	set_user(object, 0, now_ns);
	review->want_scan(0, review->ctx);
	return false;
}

/* Offsets that were left set would have BPF take a program's own traps for ours. */
static void renew_offsets(const struct object_table *table)
{
	uint8_t probed[2][RING_PAGE_BYTES] = { 0 };

	for (const struct object *object = table->probed; object; object = object->next)
		for_each_uprobe(object, each)
			if (is_attached(object))
				uprobe_note_offset(probed, each->uprobe.offset,
						   object->attached_wide);
	memcpy(table->env->programs->shared->probed_offsets, probed, sizeof(probed));
}

static void detach_unused(struct object_table *table, const struct tenure_review *review,
			  uint64_t now_ns)
{
	for (struct object **slot = &table->probed, *object; (object = *slot);) {
		struct stat status = { .st_nlink = 1, .st_mtim = object->modified };

		if (object->user > 0 && proc_live_thread(object->user) > 0) {
			if (object->starting && now_ns >= object->since_ns + START_NS)
				review->want_scan(object->user, review->ctx);
			slot = &object->next;
			continue;
		}
		fstat(object->fd, &status);
		if (is_unused(object, &status, review, now_ns))
			object_table_retire(table, slot);
		else if (object_table_retire_if_overwritten(table, slot, &status))
			review->want_scan(0, review->ctx);
		else
			slot = &object->next;
	}
}

void tenure_review(struct object_table *table, const struct tenure_review *review)
{
	uint64_t now_ns = monotonic_ns();

	detach_unused(table, review, now_ns);
	if (table->leaving && !linker_is_idle(table->env->linker))
		table->leaving->since_ns = now_ns;
	if (!table->leaving || table->leaving->since_ns >= now_ns ||
	    (ring_used_bytes(table->env->ring) && now_ns < table->leaving->since_ns + LEAVING_NS))
		return;
	renew_offsets(table);
	object_table_free_leaving(table);
}

void tenure_forget_root(struct object_table *table, pid_t pid)
{
	struct links links = { 0 };

	for (struct object *object = table->probed; object; object = object->next)
		links_move_some(&links, &object->links, -1, pid);
	budget_take_links(table->env->budget, &links, -1, pid);
	linker_close(table->env->linker, &links);
}
