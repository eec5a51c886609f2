// SPDX-License-Identifier: BSD-2-Clause
/* docs/json.md lists the keys. */
#include "report/explain_json/waits.h"

#include "report/explain_json/parts.h"

void put_purpose(struct json *json, enum tail_purpose purpose)
{
	static const char *const purposes[] = {
		[TAIL_FOR_LOCK] = "lock",
		[TAIL_FOR_DISK] = "disk",
		[TAIL_FOR_NETWORK] = "network",
		[TAIL_FOR_TIMER] = "timer",
		[TAIL_FOR_GC] = "gc",
		[TAIL_FOR_GIL] = "gil",
		[TAIL_FOR_CONTINUE] = "continue",
		[TAIL_FOR_HOLDERS_DISK] = "disk",
		[TAIL_FOR_THREAD] = "thread",
		[TAIL_FOR_CHILD] = "child",
		[TAIL_FOR_MEMORY] = "memory",
		[TAIL_FOR_TIMEOUT] = "timeout",
	};

	json_str(json, "waiting_for", purposes[purpose]);
}

void put_party(struct json *json, const char *key, const struct tail_request *span)
{
	if (!span) {
		json_absent(json, key);
		return;
	}
	json_object_begin(json, key);
	json_str(json, "name", span->name);
	json_u64(json, "ts_ns", span->start_ns);
	put_fields(json, span, NULL);
	json_object_end(json);
}

static void put_longest(struct json *json, const struct tail *tail, const struct tail_wait *wait)
{
	struct phrase lines[2];
	size_t count = phrase_wait(tail, wait, lines);

	if (!count) {
		json_absent(json, "longest_wait");
		return;
	}
	json_object_begin(json, "longest_wait");
	if (count == 2)
		phrase_add(&lines[0], "; %s", lines[1].s);
	put_text(json, "text", lines[0]);
	put_moment(json, tail, wait->from_ns);
	json_u64(json, "dur_ns", wait->to_ns - wait->from_ns);
	put_tid(json, wait->waiter);
	put_party(json, "span", wait->waiter_span);
	put_party(json, "inner_span", wait->waiter_inner);
	json_measured(json, "blocker_tid", wait->holder ? (uint64_t)wait->holder : TRACER_UNKNOWN);
	json_measured(json, "blocker_idle_ns",
		      wait->holder_last ? tail_holder_idle_ns(wait) : TRACER_UNKNOWN);
	put_party(json, "blocker_span", wait->holder_span);
	put_party(json, "blocker_last_span", wait->holder_last);
	json_object_end(json);
}

static void put_culprit_block(struct json *json, const struct tail_block *block)
{
	if (block->state == TIME_ON_CPU) {
		json_absent(json, "culprit_wait");
		return;
	}
	json_object_begin(json, "culprit_wait");
	put_text(json, "text", phrase_culprit_block(block));
	json_str(json, "state", time_categories[block->state].key);
	put_purpose(json, block->purpose);
	put_frames(json, "stack", block->stack);
	json_object_end(json);
}

static void put_file(struct json *json, const struct tail_cause *cause)
{
	if (!cause->file.device) {
		json_absent(json, "file");
		return;
	}
	json_object_begin(json, "file");
	json_str(json, "path", cause->file.path);
	json_str(json, "device", cause->file.device);
	json_bool(json, "others", cause->other_files);
	json_object_end(json);
}

static void put_spin_holder(struct json *json, const struct tail_cause *cause)
{
	if (!cause->spin_holder.name) {
		json_absent(json, "preempted_holder");
		return;
	}
	json_object_begin(json, "preempted_holder");
	put_text(json, "text", phrase_spin_holder(cause));
	json_u64(json, "instances", cause->nr_spin_holders);
	json_str(json, "thread", cause->spin_holder.name);
	put_tid(json, cause->spin_holder.tid);
	json_str(json, "preempted_by", cause->spin_holder.preempted_by);
	json_object_end(json);
}

static void put_side(struct json *json, const struct tail_cause *cause)
{
	if (cause->side.share <= 0) {
		json_absent(json, "side");
		return;
	}
	json_object_begin(json, "side");
	put_text(json, "text", phrase_side(cause));
	json_str(json, "state", time_categories[cause->side.category].key);
	json_double(json, "share", cause->side.share);
	json_u64(json, "extra_ns", cause->side.extra_ns);
	json_object_end(json);
}

void put_wait(struct json *json, const struct tail *tail, const struct tail_cause *cause)
{
	put_purpose(json, cause->purpose);
	put_longest(json, tail, &cause->wait);
	put_culprit_block(json, &cause->culprit_block);
	put_file(json, cause);
	put_side(json, cause);
	put_spin_holder(json, cause);
}
