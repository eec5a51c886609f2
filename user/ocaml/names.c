// SPDX-License-Identifier: BSD-2-Clause
/* The names of OCaml's phases and counters, from 5.0 to 5.4. */
#include "ocaml/names.h"

#include "base/util.h"

/* As numbered since 5.3. */
static const char *const phases[] = {
	[0] = "explicit_gc_set",
	[1] = "explicit_gc_stat",
	[2] = "explicit_gc_minor",
	[3] = "explicit_gc_major",
	[4] = "explicit_gc_full_major",
	[5] = "explicit_gc_compact",
	[6] = "major",
	[7] = "major_sweep",
	[8] = "major_mark_roots",
	[9] = "major_memprof_roots",
	[10] = "major_mark",
	[11] = "minor",
	[12] = "minor_local_roots",
	[13] = "minor_memprof_roots",
	[14] = "minor_memprof_clean",
	[15] = "minor_finalized",
	[16] = "explicit_gc_major_slice",
	[17] = "finalise_update_first",
	[18] = "finalise_update_last",
	[19] = "interrupt_remote",
	[20] = "major_ephe_mark",
	[21] = "major_ephe_sweep",
	[22] = "major_finish_marking",
	[23] = "major_gc_cycle_domains",
	[24] = "major_gc_phase_change",
	[25] = "major_gc_stw",
	[26] = "major_mark_opportunistic",
	[27] = "major_slice",
	[28] = "major_finish_cycle",
	[29] = "minor_clear",
	[30] = "minor_finalizers_oldify",
	[31] = "minor_global_roots",
	[32] = "minor_leave_barrier",
	[33] = "stw_api_barrier",
	[34] = "stw_handler",
	[35] = "stw_leader",
	[36] = "major_finish_sweeping",
	[37] = "major_memprof_clean",
	[38] = "minor_finalizers_admin",
	[39] = "minor_remembered_set",
	[40] = "minor_remembered_set_promote",
	[41] = "minor_local_roots_promote",
	[42] = "domain_condition_wait",
	[43] = "domain_resize_heap_reservation",
	[44] = "compaction",
	[45] = "compaction_evacuate",
	[46] = "compaction_forward",
	[47] = "compaction_release",
	[48] = "empty_minor",
	[49] = "minor_ephe_clean", /* since 5.4.1, whose Runtime_events has no name for it */
};

static const uint32_t inserted_in_5_3[] = { 9, 13, 14, 37 };

static const char *const counters[] = {
	[0] = "force_minor_alloc_small",
	[1] = "force_minor_make_vect",
	[2] = "force_minor_set_minor_heap_size",
	[3] = "force_minor_memprof",
	[4] = "minor_promoted",
	[5] = "minor_allocated",
	[6] = "request_major_alloc_shr",
	[7] = "request_major_adjust_gc_speed",
	[8] = "request_minor_realloc_ref_table",
	[9] = "request_minor_realloc_ephe_ref_table",
	[10] = "request_minor_realloc_custom_table",
	[11] = "major_heap_pool_words",
	[12] = "major_heap_pool_live_words",
	[13] = "major_heap_large_words",
	[14] = "major_heap_pool_frag_words",
	[15] = "major_heap_pool_live_blocks",
	[16] = "major_heap_large_blocks",
	[17] = "major_heap_words",
	[18] = "major_allocated_words",
	[19] = "major_allocated_work",
	[20] = "major_dependent_work",
	[21] = "major_extra_work",
	[22] = "major_work_counter",
	[23] = "major_alloc_counter",
	[24] = "major_slice_target",
	[25] = "major_slice_budget",
};

#define PHASE_MINOR 11
#define PHASE_MINOR_GLOBAL_ROOTS 31
#define PHASE_STW_LEADER 35
#define PHASE_MINOR_REMEMBERED_SET 39
#define PHASE_CONDITION_WAIT 42
#define PHASES_IN_5_2 44
#define COUNTERS_IN_5_2 17

static uint32_t renumbered(uint32_t old_id)
{
	uint32_t id = old_id;

	for (size_t i = 0; i < ARRAY_SIZE(inserted_in_5_3); i++)
		id += id >= inserted_in_5_3[i];
	return id;
}

const char *ocaml_phase_name(enum ocaml_numbering numbering, uint32_t id)
{
	if (numbering == NUMBERING_5_0)
		return id < PHASES_IN_5_2 ? phases[renumbered(id)] : NULL;
	if (numbering == NUMBERING_UNKNOWN && renumbered(id) != id)
		return NULL;
	return id < ARRAY_SIZE(phases) ? phases[id] : NULL;
}

const char *ocaml_counter_name(uint32_t id)
{
	return id < ARRAY_SIZE(counters) ? counters[id] : NULL;
}

/*
 * Whether a phase with this id, as numbered since 5.3, is one that follows @before in every
 * version. In the other numbering these ids are phases that never come there.
 */
static bool fits(const struct ring_event *before, uint32_t before_id, uint32_t id)
{
	/* Outside any phase, as the program is until it first collects, it can only wait. */
	if (before->user)
		return id == PHASE_CONDITION_WAIT;
	/* The world is stopped to make the rings, and to remove them. A resume comes anywhere. */
	if (before->type == RING_LIFECYCLE)
		return before->id != RING_RESUME &&
		       (id == PHASE_CONDITION_WAIT || id == PHASE_STW_LEADER);
	return before->type == RING_BEGIN && before_id == PHASE_MINOR &&
	       (id == PHASE_MINOR_GLOBAL_ROOTS || id == PHASE_MINOR_REMEMBERED_SET);
}

enum ocaml_numbering ocaml_numbering_of(const struct ring_event *before,
					const struct ring_event *event)
{
	if (event->user)
		return NUMBERING_UNKNOWN;
	if (event->type == RING_COUNTER && event->id >= COUNTERS_IN_5_2)
		return NUMBERING_5_3;
	if (event->type != RING_BEGIN && event->type != RING_END)
		return NUMBERING_UNKNOWN;
	if (fits(before, before->id, event->id))
		return NUMBERING_5_3;
	if (fits(before, renumbered(before->id), renumbered(event->id)))
		return NUMBERING_5_0;
	return NUMBERING_UNKNOWN;
}
