// SPDX-License-Identifier: BSD-2-Clause
/* An explanation as JSON. docs/json.md lists the keys. */
#include <stdio.h>
#include <string.h>

#include "export/details_json.h"
#include "report/explain.h"
#include "report/explain_json/parts.h"
#include "report/explain_json/waits.h"
#include "stacktree/frame_text.h"

static const char *kind_of(enum time_category category)
{
	enum time_category root = time_category_root(category);

	return root == TIME_UNKNOWN ? NULL : time_categories[root].key;
}

static void put_path(struct json *json, const char *key, const struct tail_path *path)
{
	const char *names[TAIL_MAX_DEPTH];
	size_t count = 0;

	for (; path && !path->flow; path = path->parent, count++)
		names[count] = path->name;
	json_array_begin(json, key);
	while (count)
		json_str(json, NULL, names[--count]);
	json_array_end(json);
}

static void put_named_moment(struct json *json, const char *key, const struct tail *tail,
			     uint64_t ts_ns, bool known)
{
	if (!known) {
		json_absent(json, key);
		return;
	}
	json_object_begin(json, key);
	put_moment(json, tail, ts_ns);
	json_object_end(json);
}

static void put_stack(struct json *json, const struct tail_stack *stack)
{
	if (!stack->user && !stack->kernel) {
		json_absent(json, "stack");
		return;
	}
	json_object_begin(json, "stack");
	put_frames(json, "user", stack->user);
	put_frames(json, "kernel", stack->kernel);
	json_bool(json, "cut", stack->cut);
	json_str(json, "advice", stack->advice);
	json_object_end(json);
}

static void put_requests(struct json *json, const struct tail_requests *requests)
{
	const struct tail_request *heaviest = requests->heaviest;

	if (!heaviest) {
		json_absent(json, "request");
		return;
	}
	json_object_begin(json, "request");
	json_str(json, "name", heaviest->name);
	json_str(json, "text", phrase_requests(requests).s);
	json_u64(json, "count", requests->count);
	put_fields(json, heaviest, requests->shared);
	json_object_begin(json, "heaviest");
	json_i64(json, "pid", heaviest->pid);
	json_u64(json, "ts_ns", heaviest->start_ns);
	json_measured(json, "dur_ns", heaviest->dur_ns);
	put_fields(json, heaviest, NULL);
	json_object_end(json);
	json_object_end(json);
}

static void put_ahead(struct json *json, const struct tail_cause *cause)
{
	static const char *const kinds[] = {
		[TAIL_AHEAD_REQUEST] = "request",
		[TAIL_AHEAD_OTHER_WORK] = "other_work",
		[TAIL_AHEAD_ORDINARY] = "ordinary",
	};
	bool ordinary = cause->ahead == TAIL_AHEAD_ORDINARY;

	if (cause->category != TIME_READY) {
		json_absent(json, "ahead");
		return;
	}
	json_object_begin(json, "ahead");
	json_str(json, "kind", kinds[cause->ahead]);
	json_str(json, "state",
		 cause->ahead && !ordinary ? time_categories[cause->meanwhile].key : NULL);
	json_measured(json, "count", ordinary ? cause->nr_ahead : TRACER_UNKNOWN);
	json_bool(json, "in_socket", cause->unread);
	json_object_end(json);
}

static void put_clues(struct json *json, const struct tail_clue *clues, uint32_t count)
{
	static const char *const kinds[] = {
		[TAIL_CLUE_VALUE] = "value",	 [TAIL_CLUE_NUMBER] = "number",
		[TAIL_CLUE_MARK] = "mark",	 [TAIL_CLUE_CALLS] = "calls",
		[TAIL_CLUE_COUNTER] = "counter", [TAIL_CLUE_OVERLAP] = "overlap",
	};

	json_array_begin(json, "clues");
	for (const struct tail_clue *clue = clues; clue < clues + count; clue++) {
		json_object_begin(json, NULL);
		json_str(json, "kind", kinds[clue->kind]);
		json_str(json, "name", clue->name);
		if (clue->owner)
			json_str(json, clue->kind == TAIL_CLUE_OVERLAP ? "thread" : "span",
				 clue->owner);
		if (clue->kind == TAIL_CLUE_OVERLAP) {
			put_tid(json, clue->tid);
		} else if (clue->kind == TAIL_CLUE_VALUE) {
			put_value(json, "value", clue->value, clue->quoted);
		} else {
			json_double(json, "slow", clue->slow);
			json_double(json, "typical", clue->typical);
		}
		json_double(json, "slow_rate", (double)clue->slow_hits / clue->slow_total);
		json_double(json, "typical_rate", (double)clue->typical_hits / clue->typical_total);
		json_str(json, "text", phrase_clue(clue).s);
		json_object_end(json);
	}
	json_array_end(json);
}

static void put_culprits(struct json *json, const struct tail_cause *cause)
{
	json_array_begin(json, "culprits");
	for (uint32_t i = 0; i < cause->nr_culprits; i++) {
		json_object_begin(json, NULL);
		json_str(json, "name", cause->culprits[i].name);
		put_tid(json, cause->culprits[i].tid);
		json_u64(json, "threads", cause->culprits[i].nr_threads);
		json_double(json, "share", cause->culprits[i].share);
		json_object_end(json);
	}
	json_array_end(json);
	put_path(json, "culprit_path", cause->culprit_span);
}

static void put_counters(struct json *json, const struct tail_cause *cause)
{
	json_object_begin(json, "counters");
	for (uint32_t i = 0; i < cause->nr_counters; i++) {
		json_object_begin(json, cause->counters[i].name);
		json_double(json, "slow", cause->counters[i].slow);
		json_double(json, "typical", cause->counters[i].typical);
		json_bool(json, "moved", cause->counters[i].moved);
		json_object_end(json);
	}
	json_object_end(json);
	put_path(json, "counted_path", cause->counted_at);
}

static void put_frame(struct json *json, const struct tail_frame *shown)
{
	const struct tracer_frame *frame = shown->frame;
	struct frame_text room;

	json_object_begin(json, NULL);
	json_str(json, "name", frame->name);
	json_str(json, "text", frame_text(frame, &room));
	json_str(json, "binary", frame->binary ? frame->binary->path : NULL);
	json_str(json, "file", frame->file);
	json_measured(json, "line", shown->line ?: TRACER_UNKNOWN);
	json_bool(json, "indirect", shown->indirect);
	json_object_end(json);
}

static void put_kernel_work(struct json *json, enum tail_kernel_work work, const char *syscall)
{
	static const char *const works[] = {
		[TAIL_KERNEL_PAGE_FAULTS] = "page_faults", [TAIL_KERNEL_FORK] = "fork",
		[TAIL_KERNEL_SYSCALL] = "syscall",	   [TAIL_KERNEL_OTHER] = "other",
		[TAIL_KERNEL_INTERRUPTS] = "interrupts",   [TAIL_KERNEL_PROBES] = "probes",
		[TAIL_KERNEL_RECLAIM] = "reclaim",
	};

	json_str(json, "kernel", works[work]);
	json_str(json, "syscall", syscall);
}

static void put_callee(struct json *json, const struct tail_callee *callee)
{
	json_object_begin(json, NULL);
	json_str(json, "name", callee->frame ? callee->frame->name : NULL);
	put_kernel_work(json, callee->kernel, callee->syscall);
	json_u64(json, "samples", callee->samples);
	json_object_end(json);
}

static void put_call_path(struct json *json, const struct tail_code *code,
			  const struct tail_call_path *path)
{
	json_object_begin(json, NULL);
	json_str(json, "text", phrase_call_path(code, path).s);
	json_array_begin(json, "frames");
	for (uint32_t i = 0; i < path->nr_frames; i++)
		put_frame(json, &path->frames[i]);
	json_array_end(json);
	put_kernel_work(json, path->kernel, path->syscall);
	json_array_begin(json, "callees");
	for (uint32_t i = 0; i < path->nr_callees; i++)
		put_callee(json, &path->callees[i]);
	json_array_end(json);
	json_u64(json, "samples", path->samples);
	json_u64(json, "typical_samples", path->typical_samples);
	json_object_end(json);
}

static void put_code(struct json *json, const struct tail_cause *cause)
{
	static const char *const verdicts[] = {
		[TAIL_CODE_NAMED] = "named",	 [TAIL_CODE_NOT_SAMPLED] = "not_sampled",
		[TAIL_CODE_TOO_FEW] = "too_few", [TAIL_CODE_SPREAD] = "spread",
		[TAIL_CODE_STALLED] = "stalled", [TAIL_CODE_SAMPLING] = "sampling",
	};
	const struct tail_code *code = &cause->code;
	struct phrase note = phrase_code_note(cause);

	if (code->verdict == TAIL_CODE_NONE) {
		json_absent(json, "code");
		return;
	}
	json_object_begin(json, "code");
	json_str(json, "verdict", verdicts[code->verdict]);
	json_u64(json, "samples", code->samples);
	json_u64(json, "lost_samples", code->lost_samples);
	json_u64(json, "typical_samples", code->typical_samples);
	json_array_begin(json, "paths");
	for (uint32_t i = 0; i < code->nr_paths; i++)
		put_call_path(json, code, &code->paths[i]);
	json_array_end(json);
	json_str(json, "note", *note.s ? note.s : NULL);
	json_str(json, "advice", code->advice);
	json_object_end(json);
}

static void put_cause(struct json *json, const char *key, const struct tail *tail,
		      const struct tail_cause *cause)
{
	char text[sizeof(struct phrase) + 64];

	snprintf(text, sizeof(text), "%s%s", phrase_state(cause), phrase_cause(cause).s);
	json_object_begin(json, key);
	json_str(json, "kind", kind_of(cause->category));
	json_double(json, "share", cause->share);
	json_str(json, "text", text);
	json_str(json, "state", time_categories[cause->category].key);
	json_u64(json, "extra_ns", cause->extra_ns);
	json_u64(json, "instances", cause->instances);
	put_path(json, "path", cause->path);
	json_str(json, "flow", cause->path && cause->path->flow ? cause->path->name : NULL);
	put_culprits(json, cause);
	put_requests(json, &cause->requests);
	put_ahead(json, cause);
	put_wait(json, tail, cause);
	json_bool(json, "forked", cause->forked);
	json_bool(json, "inferred", cause->inferred);
	put_stack(json, &cause->stack);
	put_code(json, cause);
	put_counters(json, cause);
	put_clues(json, cause->clues, cause->nr_clues);
	json_object_end(json);
}

static void put_stages(struct json *json, const struct tail_explanation *explanation)
{
	json_array_begin(json, "hops");
	for (uint32_t i = 0; i < explanation->nr_stages; i++) {
		const struct tail_stage *stage = &explanation->stages[i];

		json_object_begin(json, NULL);
		json_str(json, "name", stage->name);
		json_str(json, "kind", stage->queue ? "queue" : "service");
		json_measured(json, "typical_ns",
			      explanation->typical_compared ? stage->typical_ns : TRACER_UNKNOWN);
		json_measured(json, "slow_ns",
			      explanation->slow_compared ? stage->slow_ns : TRACER_UNKNOWN);
		json_object_end(json);
	}
	json_array_end(json);
}

static void put_worst(struct json *json, const struct tail *tail,
		      const struct tail_explanation *explanation)
{
	json_array_begin(json, "worst");
	for (uint32_t i = 0; i < explanation->nr_worst; i++) {
		const struct tail_instance *worst = &explanation->worst[i];

		json_object_begin(json, NULL);
		json_u64(json, "dur_ns", worst->dur_ns);
		put_moment(json, tail, worst->start_ns);
		json_i64(json, "pid", worst->pid);
		put_tid(json, worst->tid);
		json_str(json, "thread", worst->thread);
		put_fields(json, worst->request, NULL);
		if (worst->has_cause)
			put_cause(json, "cause", tail, &worst->cause);
		else
			json_absent(json, "cause");
		json_object_end(json);
	}
	json_array_end(json);
}

static void put_period(struct json *json, const struct tail *tail,
		       const struct tail_explanation *explanation)
{
	const struct tail_period *period = &explanation->period;

	if (!period->count || explanation->verdict != TAIL_EXPLAINED) {
		json_absent(json, "period");
		return;
	}
	json_object_begin(json, "period");
	put_text(json, "text", phrase_period(tail, explanation));
	put_named_moment(json, "from", tail, period->from_ns,
			 period->to_end || !period->from_start);
	put_named_moment(json, "to", tail, period->to_ns, !period->to_end);
	json_u64(json, "count", period->count);
	json_u64(json, "slow", period->slow);
	json_u64(json, "above_ns", period->above_ns);
	json_u64(json, "count_outside", period->count_outside);
	json_u64(json, "slow_outside", period->slow_outside);
	json_object_end(json);
}

static void put_typical(struct json *json, const struct tail *tail,
			const struct tail_explanation *explanation)
{
	json_object_begin(json, "typical");
	json_measured(json, "p50_ns", explanation->typical_ns);
	json_u64(json, "compared", explanation->typical_compared);
	json_bool(json, "shown", explanation->typical_matters);
	json_array_begin(json, "parts");
	for (uint32_t i = 0; i < explanation->nr_typical; i++)
		put_cause(json, NULL, tail, &explanation->typical[i]);
	json_array_end(json);
	json_object_end(json);
}

static void put_stuck_span(struct json *json, const char *key, const struct tail *tail,
			   const struct stuck_span *span)
{
	if (!span->request.name) {
		json_absent(json, key);
		return;
	}
	json_object_begin(json, key);
	json_str(json, "name", span->request.name);
	put_moment(json, tail, span->request.start_ns);
	json_u64(json, "open_ns", span->request.dur_ns);
	json_measured(json, "p50_ns", span->p50_ns);
	json_bool(json, "overdue", span->overdue);
	put_fields(json, &span->request, NULL);
	json_object_end(json);
}

static void put_stuck_thread(struct json *json, const struct stuck_thread *thread,
			     enum time_category state)
{
	json_i64(json, "pid", thread->pid);
	put_tid(json, thread->tid);
	json_str(json, "thread", *thread->name ? thread->name : NULL);
	json_str(json, "state", time_categories[state].key);
	put_purpose(json, thread->purpose);
	put_stack(json, &thread->stack);
}

static void put_blocker(struct json *json, const struct tail *tail, const struct waiter *waiter)
{
	static const char *const links[] = {
		[STUCK_OWNER] = "owner",
		[STUCK_WAKER] = "waker",
		[STUCK_SUSPECT] = "guess",
		[STUCK_IDLE_SUSPECT] = "guess",
	};

	if (!waiter->link) {
		json_absent(json, "blocker");
		return;
	}
	json_object_begin(json, "blocker");
	json_str(json, "known_as", links[waiter->link]);
	json_bool(json, "deadlock", waiter->deadlocked);
	put_stuck_thread(json, &waiter->blocker, waiter->blocker.state);
	put_stuck_span(json, "span", tail, &waiter->blocker_span);
	put_party(json, "last_span", waiter->idle_wait.holder_last);
	json_object_end(json);
}

static void put_waiter(struct json *json, const struct tail *tail, const struct waiter *waiter)
{
	static const char *const signs[] = {
		[STUCK_SPAN_OVERDUE] = "overdue",
		[STUCK_LOCK] = "lock",
		[STUCK_UNINTERRUPTIBLE] = "uninterruptible",
		[STUCK_OUTPUT] = "output",
		[STUCK_STOPPED] = "stopped",
	};
	struct phrase lines[MAX_DETAILS];

	phrase_waiter(tail, waiter, NULL, lines);
	json_object_begin(json, NULL);
	json_str(json, "text", lines[0].s);
	json_str(json, "sign", signs[waiter->sign]);
	put_stuck_thread(json, &waiter->thread, waiter_state(waiter));
	json_u64(json, "count", waiter->nr_threads);
	json_array_begin(json, "tids");
	for (uint32_t i = 0; i < STUCK_MAX_TIDS && waiter->tids[i]; i++)
		json_i64(json, NULL, waiter->tids[i]);
	json_array_end(json);
	put_named_moment(json, "since", tail, waiter->since_ns, waiter->since_ns);
	put_named_moment(json, "until", tail, tail->start_ns + waiter->waited_ns, waiter->over);
	json_u64(json, "waited_ns", waiter->waited_ns);
	json_array_begin(json, "spans");
	for (uint32_t i = 0; i < waiter->nr_spans; i++)
		put_stuck_span(json, NULL, tail, &waiter->spans[i]);
	json_array_end(json);
	put_blocker(json, tail, waiter);
	json_object_end(json);
}

static void put_waiters(struct json *json, const char *key, const struct tail *tail,
			const struct waiter *waiters, size_t count)
{
	json_array_begin(json, key);
	for (size_t i = 0; i < count; i++)
		put_waiter(json, tail, &waiters[i]);
	json_array_end(json);
}

static void put_trace(struct json *json, const struct tail *tail)
{
	const struct stuck *stuck = tail->stuck;

	put_named_moment(json, "end", tail, tail->end_ns, true);
	put_waiters(json, "stuck", tail, stuck->waiters, stuck->nr_waiters);
	json_u64(json, "stuck_count", stuck->nr_stuck);
	put_waiters(json, "waiting", tail, stuck->others, stuck->nr_others);
	json_u64(json, "waiting_count", stuck->nr_other_threads);
}

static void put_members(struct json *json, const struct tail *tail,
			const struct tail_explanation *explanation)
{
	static const char *const verdicts[] = {
		[TAIL_EXPLAINED] = "explained",
		[TAIL_TOO_FEW] = "too_few",
		[TAIL_NO_DIFFERENCE] = "no_difference",
	};
	static const char *const sources[] = {
		[TAIL_FROM_EVENTS] = "events",
		[TAIL_FROM_STORED] = "stored",
		[TAIL_FROM_EXCERPTS] = "excerpts",
	};
	static const char *const shapes[] = {
		[TAIL_SHAPE_TAIL] = "tail",
		[TAIL_SHAPE_RARE] = "rare",
		[TAIL_SHAPE_SHIFT] = "shift",
		[TAIL_SHAPE_MAJORITY] = "majority",
	};
	bool of_run = explanation->source != TAIL_FROM_EXCERPTS;

	json_str(json, "name", explanation->name);
	put_text(json, "headline",
		 explanation->name ? phrase_headline(explanation) : (struct phrase){ "" });
	json_bool(json, "from_flow", explanation->from_flow);
	json_str(json, "verdict", verdicts[explanation->verdict]);
	json_str(json, "shape",
		 explanation->verdict == TAIL_EXPLAINED ? shapes[explanation->shape] : NULL);
	json_bool(json, "sampling", explanation->sampling);
	json_bool(json, "background", explanation->background);
	json_bool(json, "without_cpu_waits", explanation->net);
	json_str(json, "figures_from", sources[explanation->source]);
	json_u64(json, "count", explanation->count);
	json_u64(json, "incomplete", explanation->incomplete);
	json_bool(json, "partial", explanation->partial);
	json_object_begin(json, "wall_ns");
	json_measured(json, "p50", of_run ? explanation->p50_ns : TRACER_UNKNOWN);
	json_measured(json, "p99", of_run ? explanation->p99_ns : TRACER_UNKNOWN);
	json_measured(json, "max", of_run ? explanation->max_ns : TRACER_UNKNOWN);
	json_object_end(json);
	json_object_begin(json, "slow");
	json_measured(json, "count", explanation->slow_count);
	json_u64(json, "kept", explanation->slow_kept);
	json_u64(json, "compared", explanation->slow_compared);
	json_measured(json, "above_ns", explanation->threshold_ns);
	json_measured(json, "p50_ns", explanation->slow_ns);
	json_measured(json, "mean_ns", explanation->slow_mean_ns);
	json_measured(json, "up_to_ns", explanation->ceiling_ns);
	json_u64(json, "slower", explanation->nr_slower);
	json_u64(json, "set_aside", explanation->nr_set_aside);
	json_object_end(json);
	put_period(json, tail, explanation);
	json_array_begin(json, "causes");
	for (uint32_t i = 0; i < explanation->nr_causes; i++)
		put_cause(json, NULL, tail, &explanation->causes[i]);
	json_array_end(json);
	put_clues(json, explanation->clues, explanation->nr_clues);
	put_stages(json, explanation);
	put_typical(json, tail, explanation);
	put_worst(json, tail, explanation);
}

void explain_json_members(struct json *json, const struct tail *tail)
{
	struct tail_explanation nothing = {
		.verdict = TAIL_TOO_FEW,
		.p50_ns = TRACER_UNKNOWN,
		.p99_ns = TRACER_UNKNOWN,
		.max_ns = TRACER_UNKNOWN,
		.threshold_ns = TRACER_UNKNOWN,
		.ceiling_ns = TRACER_UNKNOWN,
		.slow_ns = TRACER_UNKNOWN,
		.slow_mean_ns = TRACER_UNKNOWN,
		.typical_ns = TRACER_UNKNOWN,
	};
	const struct tail_coverage *coverage = &tail->coverage;
	struct phrase caveats[MAX_CAVEATS];
	size_t nr_caveats = phrase_caveats(tail, caveats);

	nothing.partial = coverage->excerpts || coverage->file_damaged;
	if (coverage->excerpts)
		nothing.source = TAIL_FROM_EXCERPTS;
	put_members(json, tail, tail->nr_explanations ? tail->explanations[0] : &nothing);
	json_array_begin(json, "others");
	for (size_t i = 1; i < tail->nr_explanations; i++) {
		json_object_begin(json, NULL);
		put_members(json, tail, tail->explanations[i]);
		json_object_end(json);
	}
	json_array_end(json);
	put_trace(json, tail);
	json_measured(json, "lost_events",
		      (coverage->uncounted_gaps || (coverage->excerpts && !coverage->stored)) &&
				      !coverage->lost_events
			      ? TRACER_UNKNOWN
			      : coverage->lost_events);
	json_array_begin(json, "caveats");
	for (size_t i = 0; i < nr_caveats; i++)
		json_str(json, NULL, caveats[i].s);
	json_array_end(json);
}

int explain_json(const struct tail *tail, struct buffer *out)
{
	struct json json = { .out = out, .pretty_depth = 3 };

	json_object_begin(&json, NULL);
	json_u64(&json, "version", 1);
	explain_json_members(&json, tail);
	json_object_end(&json);
	return json_finish(&json);
}
