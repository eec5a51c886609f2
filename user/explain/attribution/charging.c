// SPDX-License-Identifier: BSD-2-Clause
/* Charges each stretch of a thread's time to the instances that it worked for, or held up. */
#include "explain/attribution/charging.h"

#include "cursor/cursor.h"
#include "explain/async/requests.h"
#include "explain/async/socket_waits.h"
#include "explain/waits/purpose.h"

const struct tail_path *path_from(struct attribution *attribution,
				  const struct attributed_thread *self,
				  const struct segment *segment, const struct tail_path *path)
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

static bool was_woken_by_child(const struct pass_thread *thread, const struct tracer_sched *sched)
{
	const struct thread_history *waker =
		(const struct thread_history *)pass_find(thread->pass, sched->waker.pid);

	return waker && waker->parent == thread->pid;
}

static void name_purpose(const struct attributed_thread *self, const struct stretch *stretch,
			 enum time_category category, struct charge *charge)
{
	if (category == TIME_ON_CPU && self->spinner.first_ns)
		charge->purpose = TAIL_FOR_LOCK;
	if (!stretch->resumed || time_category_root(category) != TIME_BLOCKED)
		return;
	charge->purpose = latest_purpose(&self->history, stretch->resumed);
	if (!charge->purpose && category == TIME_IO &&
	    was_woken_by_child(&self->history.thread, stretch->resumed->sched))
		charge->purpose = TAIL_FOR_CHILD;
	charge->file = self->history.file;
}

/* A wait for another thread is for whatever that one was held up by. */
static void look_behind(struct attribution *attribution, const struct blame *blame,
			struct charge *charge)
{
	const struct past_block *block;

	if (charge->purpose != TAIL_FOR_LOCK && charge->purpose != TAIL_FOR_THREAD &&
	    (charge->purpose || charge->category != TIME_FUTEX))
		return;
	if (collects_garbage(charge->culprit, charge->culprit_span)) {
		charge->purpose = TAIL_FOR_GC;
		return;
	}
	block = blame_own_block(&attribution->pass, blame);
	if (!block)
		return;
	charge->culprit_block = block->how;
	charge->file = block->file;
	if (block->how.purpose == TAIL_FOR_DISK && charge->purpose != TAIL_FOR_THREAD)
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
	charge->culprit = keep(attribution, task_name(&attribution->pass, &blame.task), KIB);
	/* A database's lock is let go in a commit, which is not where its holder spent the time. */
	charge->culprit_span =
		blame_span(&attribution->pass, &blame,
			   charge->purpose != TAIL_FOR_LOCK || charge->category == TIME_FUTEX);
	charge->request = blame_request(&attribution->pass, &blame);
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
	name_purpose(self, stretch, charge->meanwhile, charge);
	charge->tid = self->history.thread.tid;
	charge->culprit = self->history.name;
	charge->culprit_span = path_from(attribution, self, segment, NULL);
	charge->stack = stack_of(attribution, stretch);
	if (charge->meanwhile != TIME_ON_CPU || charge->purpose)
		return;
	if (collects_garbage(charge->culprit, NULL))
		charge->purpose = TAIL_FOR_GC;
	else if (segment->for_gil)
		charge->purpose = TAIL_FOR_GIL;
}

static struct blame charge_work(struct attribution *attribution,
				const struct attributed_thread *self, const struct segment *segment,
				const struct stretch *stretch, struct charge *charge)
{
	struct socket_wait wait = socket_wait_in(self, segment, stretch);

	charge->category = wait.category;
	charge->request = request_get(attribution->pass.store, wait.span);
	charge->inferred |= wait.category == TIME_UPSTREAM;
	name_purpose(self, stretch, wait.category, charge);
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
	struct tail_bar bar = { .thread = self->history.name,
				.tid = self->history.thread.tid,
				.from_ns = max_u64(stretch->from_ns, segment->from_ns),
				.to_ns = min_u64(stretch->to_ns, segment->to_ns) };
	struct charge charge = { .path = segment_is_work(segment) ? path : segment->path,
				 .inferred = segment->inferred,
				 .ns = bar.to_ns - bar.from_ns };
	struct blame blame = { 0 };
	struct charge *kept;

	if (stretch->resumed)
		cursor_read_stacks(attribution->pass.cursor);
	if (!charge.path)
		charge.path =
			store_path(store, NULL, segment->flow ?: segment->name, segment->flow);
	if (is_queued(self, segment, stretch)) {
		charge.category = TIME_QUEUED;
		if (receiver_is_busy(segment, path, stretch->category)) {
			charge.tid = bar.tid;
			charge.culprit = bar.thread;
			charge.culprit_span = path;
		}
	} else if (segment->state != TIME_ON_CPU && !strikes_any_work(stretch->category)) {
		charge_meanwhile(attribution, self, segment, stretch, &charge);
	} else {
		blame = charge_work(attribution, self, segment, stretch, &charge);
		if (segment->inferred && self->history.thread.pid != interval->instance->pid)
			charge.process = bar.thread;
	}
	if (charge.waiter && charge.culprit) {
		instance_take_unblamed(interval->instance, &charge,
				       earlier_tries_ns(&self->history, stretch->resumed));
		look_behind(attribution, &blame, &charge);
	}
	kept = instance_add_time(store, interval->instance, charge);
	if (kept && stretch->sample && bar.to_ns == stretch->to_ns)
		instance_add_sample(store, interval->instance, kept, stretch->sample);
	else if (kept && kept->culprit)
		add_culprit_samples(attribution, interval->instance, kept, &blame, segment->from_ns,
				    bar.to_ns);
	if (kept && stretch->forks && bar.to_ns == stretch->to_ns)
		kept->forked = true;
	bar.category = drawn_category(charge.category, charge.purpose);
	instance_add_bar(store, interval->instance, bar);
}

void charge_stretch(struct attribution *attribution, struct attributed_thread *self,
		    struct stretch stretch)
{
	stretch.from_ns = self->charged_ns;
	if (stretch.to_ns <= stretch.from_ns)
		return;
	self->charged_ns = stretch.to_ns;
	if (stretch.resumed || stretch.sample || stretch.forks) {
		for_each_interval(interval, self->backlog.queues, stretch.from_ns, stretch.to_ns)
			charge_interval(attribution, self, &stretch, interval);
	} else {
		backlog_add(&self->backlog, &self->history, stretch.category, stretch.from_ns,
			    stretch.to_ns);
	}
	if (served_none(self, stretch.from_ns, stretch.to_ns))
		return;
	for_each_interval(interval, self->segments, stretch.from_ns, stretch.to_ns)
		charge_interval(attribution, self, &stretch, interval);
	intervals_move_window(self->segments, &self->window, stretch.from_ns, stretch.to_ns);
}

enum time_category category_between_events(const struct attribution *attribution,
					   const struct attributed_thread *self)
{
	return self->off_cpu || attribution->analysis->tail.coverage.no_sched ? TIME_UNKNOWN
									      : TIME_ON_CPU;
}

void charge_until(struct attribution *attribution, struct attributed_thread *self, uint64_t ts_ns)
{
	enum time_category category = category_between_events(attribution, self);
	uint64_t from_ns = self->charged_ns;

	/* This is most of a thread's time, and needs none of what charge_stretch() sets up. */
	if (ts_ns > from_ns && served_none(self, from_ns, ts_ns)) {
		self->charged_ns = ts_ns;
		backlog_add(&self->backlog, &self->history, category, from_ns, ts_ns);
	} else {
		charge_stretch(attribution, self,
			       (struct stretch){ .category = category, .to_ns = ts_ns });
	}
}

void charge_off_cpu(struct attribution *attribution, struct attributed_thread *self,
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
