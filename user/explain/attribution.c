// SPDX-License-Identifier: BSD-2-Clause
/*
 * The third pass: charges the time of each selected segment to what its thread was doing, and notes
 * the CPU samples, fields, counters and other threads' spans that go with each instance.
 */
#include <stdlib.h>
#include <string.h>

#include "explain/async/doubt.h"
#include "explain/async/instance.h"
#include "explain/async/requests.h"
#include "explain/async/socket_waits.h"
#include "explain/attribution.h"
#include "explain/intervals.h"
#include "explain/thread_history.h"

#define MAX_BACKLOG 16

/*
 * What a thread did while hundreds of instances were queued for it is the same for them all. It is
 * added up here, and charged to each when one of them comes or goes.
 */
struct backlog {
	struct backlog_entry {
		const struct tail_path *path; /* of all its open spans */
		enum time_category category;
		uint64_t ns;
	} entries[MAX_BACKLOG];
	uint32_t size;
};

struct attributed_thread {
	struct thread_history history;
	bool opened;
	bool off_cpu;
	struct interval_index segments;
	struct interval_window window; /* of those */
	struct backlog backlog;	       /* within that */
	uint64_t charged_ns;	       /* the time before this has been */
	char name[32];
};

struct attribution {
	struct pass pass;
	struct analysis *analysis;
	struct interval_index all;
	struct interval_index instances;
	struct interval_window window; /* of those */
	size_t nr_started;	       /* likewise */
	struct sample_log samples;     /* only those during some instance */
	uint64_t events;
};

/* A stretch of a thread's time in one category. */
struct stretch {
	enum time_category category;
	uint64_t from_ns;
	uint64_t to_ns;
	const struct tracer_event *resumed; /* the event that tells of it, if it was off the CPU */
	const struct logged_sample *sample; /* that ends it, or NULL */
	bool forks;			    /* at its end */
};

static const char *keep(struct attribution *attribution, const char *text, size_t max_bytes)
{
	size_t size = text ? strnlen(text, max_bytes) : 0;

	return size ? store_text(attribution->pass.store, text, size) : NULL;
}

/* The thread's open spans that belong to the work of @segment, inside @path. May be NULL. */
static const struct tail_path *path_from(struct attribution *attribution,
					 const struct attributed_thread *self,
					 const struct segment *segment,
					 const struct tail_path *path)
{
	const struct pass_thread *thread = &self->history.thread;

	if (!path && !segment->base && open_depth(thread))
		return innermost_span(&self->history);
	for (uint32_t i = segment->base;
	     i < nr_open_spans(thread) && (!path || path->depth + 1 < TAIL_MAX_DEPTH); i++)
		path = store_path(attribution->pass.store, path, open_name(thread, i), false);
	return path;
}

/* Version 0.1 kept stacks as text, and followed only frame pointers far. */
static const char *stack_advice(struct attribution *attribution, const struct tracer_sched *sched)
{
	if (sched->user_frames)
		return keep(attribution, sched->user_frames->advice, KIB);
	return sched->user_stack_cut ? "build with -fno-omit-frame-pointer" : NULL;
}

static struct tail_stack stack_of(struct attribution *attribution, const struct stretch *stretch)
{
	const struct tracer_sched *sched = stretch->resumed ? stretch->resumed->sched : NULL;

	if (!sched || time_categories[stretch->category].stacks == STACKS_NONE)
		return (struct tail_stack){ 0 };
	return (struct tail_stack){ keep(attribution, sched->user_stack, 4 * KIB),
				    keep(attribution, sched->kernel_stack, 4 * KIB),
				    stack_advice(attribution, sched), sched->user_stack_cut };
}

static enum tail_purpose purpose_of(const struct attributed_thread *self,
				    const struct stretch *stretch, enum time_category category)
{
	if (!stretch->resumed || time_category_root(category) != TIME_BLOCKED)
		return TAIL_FOR_UNKNOWN;
	return purpose_of_block(stretch->resumed->sched, innermost_span(&self->history));
}

/* A wait for another thread is for whatever that one was held up by. */
static void look_behind(struct attribution *attribution, const struct blame *blame,
			struct charge *charge)
{
	if (charge->purpose != TAIL_FOR_LOCK && (charge->purpose || charge->category != TIME_FUTEX))
		return;
	if (span_collects_garbage(charge->culprit_span))
		charge->purpose = TAIL_FOR_GC;
	else if (blame_is_on_disk(&attribution->pass, blame))
		charge->purpose = TAIL_FOR_HOLDERS_DISK;
}

/* Gives the blame, which is nobody's if the category has no culprit. */
static struct blame name_culprit(struct attribution *attribution, const struct stretch *stretch,
				 struct charge *charge)
{
	const struct time_category_info *info = &time_categories[charge->category];
	struct blame blame = { stretch->resumed->sched->holder, stretch->from_ns, stretch->to_ns };

	charge->stack = stack_of(attribution, stretch);
	/* A disk's waker is whoever happened to complete the request. */
	if (info->culprit == CULPRIT_NONE || charge->purpose == TAIL_FOR_DISK)
		return (struct blame){ 0 };
	if (info->culprit != CULPRIT_CPU_HOLDER)
		blame = blame_block(&attribution->pass, stretch->resumed);
	charge->tid = blame.task.tid;
	charge->culprit = keep(attribution, blame.task.name, sizeof(blame.task.name));
	/* A database's lock is let go in a commit, which is not where its holder spent the time. */
	charge->culprit_span =
		blame_span(&attribution->pass, &blame,
			   charge->purpose != TAIL_FOR_LOCK || charge->category == TIME_FUTEX);
	charge->request = blame_request(&attribution->pass, &blame);
	look_behind(attribution, &blame, charge);
	return blame;
}

static void add_culprit_samples(struct attribution *attribution, struct instance *instance,
				struct charge *charge, const struct blame *blame, uint64_t from_ns,
				uint64_t to_ns)
{
	const struct thread_history *culprit =
		(const struct thread_history *)pass_find(&attribution->pass, blame->task.tid);
	const struct logged_sample *sample =
		sample_log_get(&attribution->samples, culprit ? culprit->latest_sample : 0);

	for (; sample && sample->ts_ns > max_u64(blame->from_ns, from_ns);
	     sample = sample_log_get(&attribution->samples, sample->previous))
		if (sample->ts_ns <= min_u64(blame->to_ns, to_ns))
			instance_add_sample(attribution->pass.store, instance, charge, sample);
}

/* Work in a queue waits for a CPU if its receiver does, and has nothing else to do first. */
static bool is_queued(const struct attributed_thread *self, const struct segment *segment,
		      const struct stretch *stretch)
{
	if (!segment->queue)
		return false;
	if (!stretch->resumed || time_category_root(stretch->category) != TIME_RUN_QUEUE)
		return true;
	return open_depth(&self->history.thread) > segment->base &&
	       stretch->resumed->sched->waker.tid != segment->sender;
}

/* Whether the receiver of a queue holds it up, rather than waits for it. */
static bool is_busy(const struct segment *segment, const struct tail_path *path,
		    enum time_category category)
{
	return path || (segment->base < TAIL_MAX_DEPTH && time_categories[category].busy);
}

/* Whether the stretch is the instance's own, though its thread was not working on it. */
static bool strikes_any_work(enum time_category category)
{
	return time_categories[category].grouping == GROUP_AS_ONE;
}

static struct socket_wait socket_wait_in(const struct attributed_thread *self,
					 const struct segment *segment,
					 const struct stretch *stretch)
{
	if (stretch->category != TIME_IO)
		return (struct socket_wait){ stretch->category, 0 };
	return socket_wait_of(&self->history.thread.executor, stretch->resumed->sched,
			      segment->from_ns);
}

/* The thread was to run an async span, and did something else. */
static void charge_meanwhile(struct attribution *attribution, const struct attributed_thread *self,
			     const struct segment *segment, const struct stretch *stretch,
			     struct charge *charge)
{
	charge->category = segment->state;
	charge->ahead = segment->ahead;
	charge->unread = segment->unread;
	charge->inferred &= segment->state != TIME_WAITING;
	if (segment->ahead != TAIL_AHEAD_REQUEST && segment->ahead != TAIL_AHEAD_OTHER_WORK)
		return;
	charge->request = request_find(attribution->pass.store, segment->request);
	charge->meanwhile = socket_wait_in(self, segment, stretch).category;
	charge->purpose = purpose_of(self, stretch, charge->meanwhile);
	charge->tid = self->history.thread.tid;
	charge->culprit = keep(attribution, self->name, sizeof(self->name)) ?: "";
	charge->culprit_span = path_from(attribution, self, segment, NULL);
	charge->stack = stack_of(attribution, stretch);
}

static struct blame charge_work(struct attribution *attribution,
				const struct attributed_thread *self, const struct segment *segment,
				const struct stretch *stretch, struct charge *charge)
{
	struct socket_wait wait = socket_wait_in(self, segment, stretch);

	charge->category = wait.category;
	charge->request = request_get(attribution->pass.store, wait.span);
	charge->inferred |= wait.category == TIME_UPSTREAM;
	charge->purpose = purpose_of(self, stretch, wait.category);
	if (!stretch->resumed)
		return (struct blame){ 0 };
	if (time_category_root(wait.category) == TIME_BLOCKED) {
		charge->waiter = self->history.thread.tid;
		charge->wait_from_ns = sub_or_zero(
			stretch->from_ns, earlier_tries_ns(&self->history, stretch->resumed));
		charge->wait_to_ns = stretch->to_ns;
	}
	return name_culprit(attribution, stretch, charge);
}

static void charge_interval(struct attribution *attribution, struct attributed_thread *self,
			    const struct stretch *stretch, const struct interval *interval)
{
	struct store *store = attribution->pass.store;
	const struct segment *segment = interval->segment;
	const struct tail_path *path = path_from(attribution, self, segment, segment->path);
	struct tail_bar bar = { .thread = keep(attribution, self->name, sizeof(self->name)) ?: "",
				.tid = self->history.thread.tid,
				.from_ns = max_u64(stretch->from_ns, segment->from_ns),
				.to_ns = min_u64(stretch->to_ns, segment->to_ns) };
	struct charge charge = { .path = segment_is_work(segment) ? path : segment->path,
				 .inferred = segment->inferred,
				 .ns = bar.to_ns - bar.from_ns };
	struct blame blame = { 0 };
	struct charge *kept;

	if (!charge.path)
		charge.path =
			store_path(store, NULL, segment->flow ?: segment->name, segment->flow);
	if (is_queued(self, segment, stretch)) {
		charge.category = TIME_QUEUED;
		if (is_busy(segment, path, stretch->category)) {
			charge.tid = bar.tid;
			charge.culprit = bar.thread;
			charge.culprit_span = path;
		}
	} else if (segment->state != TIME_ON_CPU && !strikes_any_work(stretch->category)) {
		charge_meanwhile(attribution, self, segment, stretch, &charge);
	} else {
		blame = charge_work(attribution, self, segment, stretch, &charge);
	}
	if (charge.waiter && charge.culprit)
		charge.ns +=
			instance_take_unblamed(interval->instance, &charge,
					       earlier_tries_ns(&self->history, stretch->resumed));
	kept = instance_add_time(store, interval->instance, charge);
	if (kept && stretch->sample && bar.to_ns == stretch->to_ns)
		instance_add_sample(store, interval->instance, kept, stretch->sample);
	else if (kept && kept->culprit)
		add_culprit_samples(attribution, interval->instance, kept, &blame, segment->from_ns,
				    bar.to_ns);
	if (kept && stretch->forks && bar.to_ns == stretch->to_ns)
		kept->forked = true;
	bar.category = charge.category;
	instance_add_bar(store, interval->instance, bar);
}

/* The part of @path from the depth @base on, as a path of its own. May be NULL. */
static const struct tail_path *path_below(struct store *store, const struct tail_path *path,
					  uint32_t base)
{
	const char *names[TAIL_MAX_DEPTH];
	const struct tail_path *below = NULL;
	size_t count = 0;

	if (!base)
		return path;
	for (; path && path->depth >= base; path = path->parent)
		names[count++] = path->name;
	while (count)
		below = store_path(store, below, names[--count], false);
	return below;
}

static void charge_backlog(struct attribution *attribution, struct attributed_thread *self)
{
	const struct backlog_entry *entries = self->backlog.entries;
	struct store *store = attribution->pass.store;
	uint64_t at_ns = self->window.from_ns;
	const char *name;

	if (!self->backlog.size)
		return;
	name = keep(attribution, self->name, sizeof(self->name)) ?: "";
	for_each_interval(interval, self->segments, at_ns, at_ns + 1) {
		const struct segment *segment = interval->segment;
		const struct tail_path *flow =
			store_path(store, NULL, segment->flow ?: segment->name, segment->flow);

		for (const struct backlog_entry *each = entries;
		     each < entries + self->backlog.size; each++) {
			const struct tail_path *path = path_below(store, each->path, segment->base);
			struct charge charge = { .category = TIME_QUEUED,
						 .path = flow,
						 .inferred = segment->inferred,
						 .ns = each->ns };

			if (is_busy(segment, path, each->category)) {
				charge.tid = self->history.thread.tid;
				charge.culprit = name;
				charge.culprit_span = path;
			}
			instance_add_time(store, interval->instance, charge);
		}
	}
	self->backlog.size = 0;
}

static void add_to_backlog(struct attribution *attribution, struct attributed_thread *self,
			   const struct stretch *stretch)
{
	uint32_t depth = nr_open_spans(&self->history.thread), i = 0;
	const struct tail_path *path = depth ? self->history.paths[depth - 1] : NULL;
	struct backlog *backlog = &self->backlog;

	if (backlog->size == MAX_BACKLOG)
		charge_backlog(attribution, self);
	while (i < backlog->size && (backlog->entries[i].path != path ||
				     backlog->entries[i].category != stretch->category))
		i++;
	if (i == backlog->size)
		backlog->entries[backlog->size++] =
			(struct backlog_entry){ path, stretch->category, 0 };
	backlog->entries[i].ns += stretch->to_ns - stretch->from_ns;
}

static void charge_stretch(struct attribution *attribution, struct attributed_thread *self,
			   struct stretch stretch)
{
	stretch.from_ns = self->charged_ns;
	if (stretch.to_ns <= stretch.from_ns)
		return;
	self->charged_ns = stretch.to_ns;
	if (window_holds(&self->window, stretch.from_ns, stretch.to_ns) &&
	    self->window.only_queues && !stretch.resumed && !stretch.sample) {
		if (self->window.count)
			add_to_backlog(attribution, self, &stretch);
		return;
	}
	charge_backlog(attribution, self);
	for_each_interval(interval, self->segments, stretch.from_ns, stretch.to_ns)
		charge_interval(attribution, self, &stretch, interval);
	intervals_move_window(self->segments, &self->window, stretch.from_ns, stretch.to_ns);
}

/* What a thread does between two of its events. */
static enum time_category category_between_events(const struct attribution *attribution,
						  const struct attributed_thread *self)
{
	return self->off_cpu || attribution->analysis->tail.coverage.no_sched ? TIME_UNKNOWN
									      : TIME_ON_CPU;
}

static void charge_until(struct attribution *attribution, struct attributed_thread *self,
			 uint64_t ts_ns)
{
	charge_stretch(attribution, self,
		       (struct stretch){ .category = category_between_events(attribution, self),
					 .to_ns = ts_ns });
}

static void charge_off_cpu(struct attribution *attribution, struct attributed_thread *self,
			   const struct tracer_event *event)
{
	const struct tracer_off_cpu *off = &event->sched->off_cpu;
	uint64_t woken_ns = sub_or_zero(event->ts_ns, off->run_queue_ns);
	uint64_t throttled_ns = min_u64(off->throttled_ns, event->ts_ns - woken_ns);
	const struct stretch stretches[] = {
		{ TIME_UNKNOWN, 0, sub_or_zero(woken_ns, off->blocked_ns), event, NULL, false },
		{ time_category_of_wait(event->sched->wait), 0, woken_ns, event, NULL, false },
		{ TIME_THROTTLED, 0, woken_ns + throttled_ns, event, NULL, false },
		{ TIME_RUN_QUEUE, 0, event->ts_ns, event, NULL, false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(stretches); i++)
		charge_stretch(attribution, self, stretches[i]);
}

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
				  .thread = keep(attribution, self->name, sizeof(self->name)) ?: "",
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

/* Whether the thread worked for no instance in that time. False may mean that it is not known. */
static bool served_none(const struct attributed_thread *self, uint64_t from_ns, uint64_t to_ns)
{
	return window_holds(&self->window, from_ns, to_ns) && self->window.only_queues;
}

static void span_ends(struct attribution *attribution, const struct attributed_thread *self,
		      const struct tracer_event *event)
{
	uint32_t depth = open_depth(&self->history.thread);

	if (event->span->status != TRACER_SPAN_COMPLETE || !depth)
		return;
	note_overlaps(attribution, self, event);
	if (served_none(self, event->span->start_ns, event->ts_ns))
		return;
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
		       const struct tracer_event *event)
{
	const struct tracked_span *span = attribution->pass.tracked;
	struct store *store = attribution->pass.store;
	bool ends = event->kind == TRACER_KIND_SPAN_END;
	struct tail_request *request;

	if (!span || event->kind == TRACER_KIND_SPAN_STATE)
		return;
	request = request_find(store, span->serial);
	if (ends && event->span->status == TRACER_SPAN_COMPLETE &&
	    note_async_end(attribution, span, event))
		request = request_get(store, span->serial);
	if (request)
		request_fill(store, request, span, event);
	if (ends && span->role == ASYNC_REQUEST && self->history.unanswered) {
		request_fill(store, self->history.unanswered, span, event);
		self->history.unanswered = NULL;
	}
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
	if (event->lifecycle->kind == TRACER_FORK_PARENT)
		charge_stretch(
			attribution, self,
			(struct stretch){ .category = category_between_events(attribution, self),
					  .to_ns = event->ts_ns,
					  .forks = true });
}

static void note_sample(struct attribution *attribution, struct attributed_thread *self,
			const struct tracer_event *event)
{
	struct store *store = attribution->pass.store;
	struct stretch stretch = { .category = TIME_ON_CPU, .to_ns = event->ts_ns };

	if (self->off_cpu || !intervals_next(attribution->instances, NULL,
					     sub_or_zero(event->ts_ns, 1), event->ts_ns))
		return;
	stretch.sample = sample_log_add(
		&attribution->samples, store, &self->history.latest_sample, event->ts_ns,
		sampled_stack_keep(&attribution->analysis->stacks, store, event->sample));
	charge_stretch(attribution, self, stretch);
}

static void visit(struct pass *pass, struct pass_thread *thread, const struct tracer_event *event)
{
	struct attribution *attribution = container_of(pass, struct attribution, pass);
	struct attributed_thread *self =
		container_of(thread, struct attributed_thread, history.thread);
	bool sched = event->kind == TRACER_KIND_SCHED;

	attribution->events++;
	if (!self->opened || event->kind == TRACER_KIND_LIFECYCLE)
		strncpy(self->name, event->thread->name, sizeof(self->name) - 1);
	if (!self->opened) {
		self->segments = intervals_of_thread(attribution->all, thread->serial);
		thread_history_catch_up(pass, &self->history);
	}
	self->opened = true;

	if (event->kind == TRACER_KIND_LIFECYCLE) {
		note_flush(attribution, self, event);
		note_fork(attribution, self, event);
		return;
	}
	if (event->kind == TRACER_KIND_SAMPLE) {
		note_sample(attribution, self, event);
		return;
	}
	if (is_async_event(event)) {
		note_async(attribution, self, event);
		return;
	}
	if (sched && event->sched->kind == TRACER_SCHED_RESUMED)
		charge_off_cpu(attribution, self, event);
	else
		charge_until(attribution, self, event->ts_ns);
	self->off_cpu = sched && event->sched->kind != TRACER_SCHED_RESUMED;

	if (event->kind == TRACER_KIND_SPAN_END)
		span_ends(attribution, self, event);
	else if (event->kind == TRACER_KIND_MARK || event->kind == TRACER_KIND_USER)
		note_mark(attribution, self, event);
	if (sched || pass->spans == PASS_ALL_SPANS)
		thread_history_note(pass, &self->history, event);
}

static void leave(struct pass *pass, struct pass_thread *thread)
{
	charge_until(container_of(pass, struct attribution, pass),
		     container_of(thread, struct attributed_thread, history.thread), UINT64_MAX);
}

/*
 * Between the instances, spans are skipped. One that overlaps an instance and ends later is still
 * seen: either it ends within the margin, or it is long.
 */
static uint64_t plan(struct pass *pass, uint64_t now_ns)
{
	struct attribution *attribution = container_of(pass, struct attribution, pass);
	const struct interval_index *all = &attribution->instances;
	size_t *started = &attribution->nr_started;

	while (*started < all->size && all->items[*started].from_ns <= now_ns)
		++*started;
	if (!*started || sub_or_zero(now_ns, PASS_LONG_NS) > all->items[*started - 1].reach_ns) {
		pass_want(pass, PASS_LONG_ENDS);
		return *started < all->size ? all->items[*started].from_ns - 1 : UINT64_MAX;
	}
	for (size_t i = 0; i < pass->nr_threads && pass->spans != PASS_ALL_SPANS; i++)
		if (pass->threads[i])
			thread_history_catch_up(pass, (struct thread_history *)pass->threads[i]);
	pass_want(pass, PASS_ALL_SPANS);
	return max_u64(now_ns, all->items[*started - 1].reach_ns + PASS_LONG_NS);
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
	struct attribution attribution = { .pass = { .store = &analysis->store,
						     .thread_bytes =
							     sizeof(struct attributed_thread),
						     .samples = true,
						     .visit = visit,
						     .leave = leave },
					   .analysis = analysis,
					   .all = intervals_build(analysis) };
	int err;

	attribution.instances = intervals_of_thread(attribution.all, WHOLE_INSTANCES);
	for (size_t i = 0; i < attribution.instances.size; i++)
		async_instance_prepare(&analysis->store, attribution.instances.items[i].instance);
	attribution.pass.plan = analysis->has_only_scopes ? plan : NULL;
	err = pass_run(&attribution.pass, analysis->opts, 2, error);
	for (size_t i = 0; i < attribution.instances.size; i++)
		if (attribution.instances.items[i].instance->sched_missing)
			doubt_running(attribution.instances.items[i].instance);
	for (size_t i = 0; i < analysis->nr_subjects; i++)
		doubt_requests_ahead(&analysis->store, analysis->subjects[i]);
	for (size_t i = 0; i < attribution.instances.size; i++)
		async_instance_draw(&analysis->store, attribution.instances.items[i].instance);
	free(attribution.samples.ring);
	free(attribution.all.items);
	return err;
}
