// SPDX-License-Identifier: BSD-2-Clause
/*
 * The last pass: charges the time of each selected segment to what its thread was doing, and notes
 * the CPU samples, fields, counters and other threads' spans that go with each instance.
 */
#include <stdlib.h>
#include <string.h>

#include "cursor/cursor.h"
#include "explain/async/doubt.h"
#include "explain/async/instance.h"
#include "explain/async/requests.h"
#include "explain/attribution/attribution.h"
#include "explain/attribution/charging.h"
#include "explain/copies.h"

static void note_span(struct attribution *attribution, struct instance *instance,
		      const struct tail_path *path, const struct tracer_event *event)
{
	const struct tracer_info *info = attribution->pass.info;
	const struct tracer_span *span = event->span;
	struct feature calls = { .kind = TAIL_CLUE_CALLS,
				 .name = pass_name(&attribution->pass, event),
				 .path = path,
				 .number = 1 };
	struct store *store = attribution->pass.store;

	instance->sched_missing |= span->off_cpu->unknown_ns > instance->dur_ns / 10;
	if (!instance->async && event->nr_fields && span->start_ns == instance->start_ns &&
	    span->dur_ns == instance->dur_ns)
		instance->request = request_of_span(store, event);
	instance_add_fields(store, instance, calls.name, event);
	instance_add_feature(store, instance, calls);
	for (uint32_t i = 0; span->counters && i < info->nr_counters; i++) {
		struct feature counter = { .kind = TAIL_CLUE_COUNTER,
					   .path = path,
					   .number = (double)span->counters[i] };

		counter.name = keep(attribution, info->counters[i], KIB);
		if (counter.name && span->counters_known >> i & 1)
			instance_add_feature(store, instance, counter);
	}
}

static struct tail_bar span_bar(struct attribution *attribution,
				const struct attributed_thread *self,
				const struct tracer_event *event)
{
	return (struct tail_bar){ .name = pass_name(&attribution->pass, event),
				  .thread = self->history.name,
				  .tid = event->thread->tid,
				  .depth = open_depth(&self->history.thread) - 1,
				  .from_ns = event->span->start_ns,
				  .to_ns = event->ts_ns };
}

static bool serves(const struct instance *instance, uint64_t thread)
{
	for (size_t i = 0; i < instance->nr_segments; i++)
		if (instance->segments[i].thread == thread)
			return true;
	return false;
}

static void note_overlaps(struct attribution *attribution, const struct attributed_thread *self,
			  const struct tracer_event *event)
{
	if (intervals_move_window(attribution->instances, &attribution->window,
				  event->span->start_ns, event->ts_ns) &&
	    event->span->dur_ns < attribution->window.shortest_ns / 10)
		return;
	for_each_interval(interval, attribution->instances, event->span->start_ns, event->ts_ns) {
		struct instance *instance = interval->instance;
		uint64_t ns = overlap_ns(interval->from_ns, interval->to_ns, event->span->start_ns,
					 event->ts_ns);
		struct tail_bar bar;

		if (ns < instance->dur_ns / 10 || serves(instance, event->thread->serial))
			continue;
		bar = span_bar(attribution, self, event);
		bar.bystander = true;
		instance_add_bar(attribution->pass.store, instance, bar);
		instance_add_feature(attribution->pass.store, instance,
				     (struct feature){ .kind = TAIL_CLUE_OVERLAP,
						       .name = bar.name,
						       .owner = bar.thread,
						       .tid = bar.tid,
						       .number = (double)ns });
	}
}

static void span_ends(struct attribution *attribution, const struct attributed_thread *self,
		      const struct tracer_event *event)
{
	uint32_t depth = open_depth(&self->history.thread);

	note_overlaps(attribution, self, event);
	if (served_none(self, event->span->start_ns, event->ts_ns))
		return;
	attribution->events++;
	for_each_interval(interval, self->segments, event->span->start_ns, event->ts_ns) {
		if (!segment_is_work(interval->segment) || depth <= interval->segment->base ||
		    interval->instance->last_event == attribution->events)
			continue;
		interval->instance->last_event = attribution->events;
		note_span(attribution, interval->instance,
			  path_from(attribution, self, interval->segment, interval->segment->path),
			  event);
		instance_add_bar(attribution->pass.store, interval->instance,
				 span_bar(attribution, self, event));
	}
}

/* Gives whether the span took up enough of an instance's time to be named for a wait of that. */
static bool note_async_end(struct attribution *attribution, const struct tracked_span *span,
			   const struct tracer_event *event)
{
	struct store *store = attribution->pass.store;
	bool matters = false;

	/* Every selected span has been asked for. */
	if (span->work_ns < attribution->pass.async.long_turn_ns &&
	    !request_find(store, span->serial) && !request_find(store, span->parent))
		return false;
	for_each_interval(interval, attribution->instances, span->start_ns, span->end_ns) {
		struct instance *instance = interval->instance;
		const struct tail_path *path;

		matters |= span->work_ns >= instance->dur_ns / 10 &&
			   span->work_ns >= attribution->pass.async.long_turn_ns;
		if (!instance->async ||
		    (instance->async != span->serial && instance->async != span->parent))
			continue;
		path = instance->async == span->parent
			       ? store_path(store, NULL, span->parent_name, false)
			       : NULL;
		note_span(attribution, instance, store_path(store, path, span->name, false), event);
	}
	return matters;
}

/* A thread may be asleep when it is told of, and a span may end before its waiter runs again. */
static void note_async(struct attribution *attribution, struct attributed_thread *self,
		       const struct tracked_span *span, const struct tracer_event *event)
{
	struct store *store = attribution->pass.store;
	struct tail_request *request = request_find(store, span->serial);

	if (event->span->status == TRACER_SPAN_COMPLETE && note_async_end(attribution, span, event))
		request = request_get(store, span->serial);
	if (request)
		request_fill(store, request, span, event);
	if (span->role == ASYNC_REQUEST && self->history.unanswered) {
		request_fill(store, self->history.unanswered, span, event);
		self->history.unanswered = NULL;
	}
}

static int note_still_open(const struct tracer_event *event, void *ctx)
{
	const struct pass *pass = ctx;
	const struct tracked_span *span =
		event->span->async
			? async_lookup(&pass->async, event->thread->pid, event->span->async->id)
			: NULL;
	struct tail_request *request = span ? request_find(pass->store, span->serial) : NULL;

	if (request)
		request_fill(pass->store, request, span, event);
	return 0;
}

static void note_mark(struct attribution *attribution, const struct attributed_thread *self,
		      const struct tracer_event *event)
{
	if (served_none(self, event->ts_ns, event->ts_ns))
		return;
	for_each_interval(interval, self->segments, event->ts_ns, event->ts_ns + 1) {
		struct feature mark = { .kind = TAIL_CLUE_MARK,
					.name = pass_name(&attribution->pass, event),
					.number = 1 };

		if (!segment_is_work(interval->segment))
			continue;
		instance_add_feature(attribution->pass.store, interval->instance, mark);
		instance_add_fields(attribution->pass.store, interval->instance, mark.name, event);
	}
}

static void note_flush(struct attribution *attribution, struct attributed_thread *self,
		       const struct tracer_event *event)
{
	if (event->lifecycle->kind != TRACER_FLUSH || event->lifecycle->value == TRACER_UNKNOWN)
		return;
	charge_until(attribution, self, event->ts_ns);
	charge_stretch(attribution, self,
		       (struct stretch){ .category = TIME_FLUSH,
					 .to_ns = event->ts_ns + event->lifecycle->value });
}

static void note_fork(struct attribution *attribution, struct attributed_thread *self,
		      const struct tracer_event *event)
{
	if (event->lifecycle->kind == TRACER_FORK_CHILD)
		self->history.parent = (pid_t)event->lifecycle->value;
	if (event->lifecycle->kind == TRACER_FORK_PARENT)
		charge_stretch(
			attribution, self,
			(struct stretch){ .category = category_between_events(attribution, self),
					  .to_ns = event->ts_ns,
					  .forks = true });
}

static void end_spin(struct attribution *attribution, struct attributed_thread *self)
{
	const struct tail_spin_holder *holder =
		spin_holder(&attribution->preemptions, &self->spinner);
	uint64_t last_ns = self->spinner.last_ns;

	for_each_interval(interval, self->segments, last_ns - 1, last_ns)
		if (holder && segment_is_work(interval->segment))
			interval->instance->spin_holder = *holder;
	self->spinner = (struct spinner){ 0 };
}

/* A traced thread that had the CPU, and did not spin, may be the holder itself. */
static void note_preemption(struct attribution *attribution, const struct attributed_thread *self,
			    const struct tracer_event *event, uint64_t from_ns)
{
	const struct tracer_task *taker = &event->sched->holder;
	const struct attributed_thread *traced =
		(const struct attributed_thread *)pass_find(&attribution->pass, taker->tid);

	if (self->spinner.first_ns || (traced && !traced->spinner.first_ns))
		return;
	preemptions_add(
		&attribution->preemptions,
		(struct preemption){
			{ *self->history.name ? self->history.name : NULL, event->thread->tid,
			  keep(attribution, task_name(&attribution->pass, taker), KIB) },
			from_ns,
			event->ts_ns });
}

/* Its time off the CPU may turn out to have held up another thread. */
static void note_absence(struct attribution *attribution, struct attributed_thread *self,
			 const struct tracer_event *event)
{
	const struct tracer_off_cpu *off = &event->sched->off_cpu;
	uint64_t from_ns = sub_or_zero(event->ts_ns, off->blocked_ns + off->run_queue_ns);

	if (!intervals_any(attribution->instances, &attribution->window, from_ns, event->ts_ns))
		return;
	cursor_read_stacks(attribution->pass.cursor);
	remember_absence(&self->history, event,
			 keep(attribution, event->sched->user_stack, 4 * KIB));
	if (!off->blocked_ns)
		note_preemption(attribution, self, event, from_ns);
}

static void note_sample(struct attribution *attribution, struct attributed_thread *self,
			const struct tracer_event *event)
{
	struct store *store = attribution->pass.store;
	struct stretch stretch = { .category = TIME_ON_CPU, .to_ns = event->ts_ns };

	if (self->off_cpu || !intervals_next(attribution->instances, NULL,
					     sub_or_zero(event->ts_ns, 1), event->ts_ns))
		return;
	cursor_read_stacks(attribution->pass.cursor);
	if (sample_spins(event->sample))
		self->spinner =
			(struct spinner){ self->spinner.first_ns ?: event->ts_ns, event->ts_ns };
	else if (self->spinner.first_ns && event->sample->user_frames)
		end_spin(attribution, self);
	stretch.sample = sample_log_add(
		&attribution->samples, store, &self->history.latest_sample, event->ts_ns,
		sampled_stack_keep(&attribution->analysis->stacks, store, event->sample));
	charge_stretch(attribution, self, stretch);
}

static struct attributed_thread *attributed(struct pass_thread *thread)
{
	return container_of(thread, struct attributed_thread, history.thread);
}

/* An event of the program's shows that its thread runs, and no longer spins. */
static inline void note_running(struct attribution *attribution, struct attributed_thread *self,
				uint64_t ts_ns)
{
	charge_until(attribution, self, ts_ns);
	if (unlikely(self->spinner.first_ns))
		end_spin(attribution, self);
	self->off_cpu = false;
}

static void begin(struct pass *pass, struct pass_thread *thread)
{
	struct attributed_thread *self = attributed(thread);
	uint64_t ts_ns = open_since_ns(thread, thread->depth);

	if (ts_ns > self->charged_ns)
		note_running(container_of(pass, struct attribution, pass), self, ts_ns);
	thread_history_begin(&self->history, thread->depth);
}

static void end(struct pass *pass, struct pass_thread *thread, const struct tracer_event *event)
{
	struct attribution *attribution = container_of(pass, struct attribution, pass);
	struct attributed_thread *self = attributed(thread);

	note_running(attribution, self, event->ts_ns);
	span_ends(attribution, self, event);
	thread_history_end(&self->history, event);
}

static void note_switch(struct attribution *attribution, struct attributed_thread *self,
			const struct tracer_event *event)
{
	if (event->sched->kind == TRACER_SCHED_RESUMED) {
		if (!self->backlog.queues.size && served_none(self, self->charged_ns, event->ts_ns))
			self->charged_ns = max_u64(self->charged_ns, event->ts_ns);
		else
			charge_off_cpu(attribution, self, event);
		note_absence(attribution, self, event);
	} else {
		charge_until(attribution, self, event->ts_ns);
	}
	if (self->spinner.first_ns && event->sched->kind == TRACER_SCHED_BLOCKED)
		end_spin(attribution, self);
	self->off_cpu = event->sched->kind != TRACER_SCHED_RESUMED;
	thread_history_switch(&attribution->pass, &self->history, event);
}

static void visit(struct pass *pass, struct pass_thread *thread, const struct tracer_event *event)
{
	struct attribution *attribution = container_of(pass, struct attribution, pass);
	struct attributed_thread *self = attributed(thread);
	struct analysis *analysis = attribution->analysis;

	if (event->kind == TRACER_KIND_SCHED) {
		note_switch(attribution, self, event);
	} else if (event->kind == TRACER_KIND_LIFECYCLE) {
		thread_history_name(&self->history);
		note_flush(attribution, self, event);
		note_fork(attribution, self, event);
	} else if (event->kind == TRACER_KIND_SAMPLE) {
		note_sample(attribution, self, event);
		if (stuck_wants_sample(&analysis->stuck, event->ts_ns, analysis->tail.end_ns)) {
			cursor_read_stacks(pass->cursor);
			stuck_take_sample(&analysis->stuck, pass->store, event);
		}
	} else if (is_async_event(event)) {
		if (self->spinner.first_ns) {
			charge_until(attribution, self, event->ts_ns);
			end_spin(attribution, self);
		}
		if (pass->tracked)
			note_async(attribution, self, pass->tracked, event);
	} else {
		note_running(attribution, self, event->ts_ns);
		if (event->kind == TRACER_KIND_MARK || event->kind == TRACER_KIND_USER)
			note_mark(attribution, self, event);
	}
}

static void meet(struct pass *pass, struct pass_thread *thread)
{
	struct attribution *attribution = container_of(pass, struct attribution, pass);
	struct attributed_thread *self = attributed(thread);

	thread_history_name(&self->history);
	self->segments = intervals_of_thread(attribution->all, thread->serial);
	backlog_init(&self->backlog, pass->store,
		     intervals_of_thread(attribution->all, QUEUED_FOR(thread->serial)));
}

static void leave(struct pass *pass, struct pass_thread *thread)
{
	charge_until(container_of(pass, struct attribution, pass), attributed(thread), UINT64_MAX);
	backlog_release(&attributed(thread)->backlog);
}

static void finish(struct pass *pass, struct tracer_cursor *cursor)
{
	tracer_cursor_open_spans(cursor, note_still_open, pass);
}

/* Where switches were missed, a thread that seemed to run may not have. */
static void doubt_running(struct instance *instance)
{
	for (size_t i = 0; i < instance->nr_charges; i++)
		if (instance->charges[i].category == TIME_ON_CPU)
			instance->charges[i].category = TIME_UNKNOWN;
	for (size_t i = 0; instance->timeline && i < instance->timeline->nr_bars; i++)
		if (instance->timeline->bars[i].category == TIME_ON_CPU)
			instance->timeline->bars[i].category = TIME_UNKNOWN;
}

int attribute_time(struct analysis *analysis, struct tracer_error *error)
{
	struct attribution attribution = {
		.pass = { .store = &analysis->store,
			  .thread_bytes = sizeof(struct attributed_thread),
			  .samples = true,
			  .marks = true,
			  .states = true,
			  .fields = true,
			  .visit = visit,
			  .end = end,
			  .begin = begin,
			  .meet = meet,
			  .leave = leave,
			  .finish = finish,
			  .async.keeps = ASYNC_KEEP_TURNS,
			  .async.long_turn_ns = analysis->long_turn_ns,
			  .sieve = analysis->sieve },
		.analysis = analysis,
		.instances = analysis->selected,
		.all = intervals_of_segments(analysis),
	};
	int err;

	for (size_t i = 0; i < attribution.instances.size; i++)
		async_instance_prepare(&analysis->store, attribution.instances.items[i].instance);
	attribution.pass.selected = &attribution.instances;
	err = pass_run(&attribution.pass, analysis->opts, PASS_ATTRIBUTION, error);
	for (size_t i = 0; i < attribution.instances.size; i++)
		if (attribution.instances.items[i].instance->sched_missing)
			doubt_running(attribution.instances.items[i].instance);
	fill_copies(analysis);
	for (size_t i = 0; i < analysis->nr_subjects; i++)
		doubt_requests_ahead(&analysis->store, analysis->subjects[i]);
	for (size_t i = 0; i < attribution.instances.size; i++)
		async_instance_draw(&analysis->store, attribution.instances.items[i].instance);
	free(attribution.samples.ring);
	free(attribution.all.items);
	return err;
}
