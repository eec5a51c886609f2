// SPDX-License-Identifier: BSD-2-Clause
/*
 * The third reading: charges the time of each sampled leg to what its thread was doing, and notes
 * the fields, counters and other threads' spans that go with each sample.
 */
#include <stdlib.h>
#include <string.h>

#include "explain/tail_blame.h"
#include "explain/tail_index.h"

struct account {
	struct witness witness;
	bool opened;
	bool off_cpu;
	struct windows legs;
	uint64_t charged_ns; /* the time before this has been */
	char name[32];
};

struct ledger {
	struct walk walk;
	struct inquiry *inquiry;
	struct windows all;
	struct windows samples;
	uint64_t events;
};

/* A stretch of a thread's time in one state. */
struct stretch {
	enum tail_state state;
	uint64_t from_ns;
	uint64_t to_ns;
	const struct tracer_event *resumed; /* the event that tells of it, if it was off the CPU */
};

static const char *keep(struct ledger *ledger, const char *text, size_t max_bytes)
{
	size_t size = text ? strnlen(text, max_bytes) : 0;

	return size ? store_text(ledger->walk.store, text, size) : NULL;
}

/* The open spans from depth @base on, or NULL. */
static const struct tail_path *path_from(struct ledger *ledger, const struct account *account,
					 uint32_t base)
{
	const struct walker *walker = &account->witness.walker;
	const struct tail_path *path = NULL;

	if (!base && walker->depth)
		return account->witness.paths[walker_frames(walker) - 1];
	for (uint32_t i = base; i < walker_frames(walker); i++)
		path = store_path(ledger->walk.store, path, walker->frames[i].name, false);
	return path;
}

static void name_culprit(struct ledger *ledger, const struct stretch *stretch, struct cell *cell)
{
	const struct tracer_sched *sched = stretch->resumed->sched;
	struct blame blame = { sched->holder, stretch->from_ns, stretch->to_ns };

	if (stretch->state == TAIL_THROTTLED || stretch->state == TAIL_PROBE ||
	    stretch->state == TAIL_UNKNOWN)
		return;
	if (stretch->state != TAIL_RUN_QUEUE) {
		cell->stack = (struct tail_stack){ keep(ledger, sched->user_stack, 4 * KIB),
						   keep(ledger, sched->kernel_stack, 4 * KIB),
						   sched->user_stack_cut };
		/* Whoever cuts a sleep short is not the reason for it. */
		if (stretch->state == TAIL_SLEEP)
			return;
		blame = blame_block(&ledger->walk, stretch->resumed);
	}
	cell->tid = blame.task.tid;
	cell->culprit = keep(ledger, blame.task.name, sizeof(blame.task.name));
	cell->culprit_span = blame_span(&ledger->walk, &blame);
}

/* Work in a queue waits for a CPU if its receiver does, and has nothing else to do first. */
static bool is_queued(const struct account *account, const struct leg *leg,
		      const struct stretch *stretch)
{
	if (!leg->queue)
		return false;
	if (stretch->state != TAIL_RUN_QUEUE && stretch->state != TAIL_THROTTLED)
		return true;
	return account->witness.walker.depth > leg->base &&
	       stretch->resumed->sched->waker.tid != leg->sender;
}

/* Whether the receiver of a queue holds it up, rather than waits for it. */
static bool is_busy(const struct leg *leg, const struct tail_path *path, enum tail_state state)
{
	return path ||
	       (leg->base < TAIL_MAX_DEPTH && (state == TAIL_ON_CPU || state == TAIL_SLEEP));
}

static void charge(struct ledger *ledger, struct account *account, struct stretch stretch)
{
	struct store *store = ledger->walk.store;

	stretch.from_ns = account->charged_ns;
	if (stretch.to_ns <= stretch.from_ns)
		return;
	account->charged_ns = stretch.to_ns;
	for_each_window(window, account->legs, stretch.from_ns, stretch.to_ns) {
		const struct leg *leg = window->leg;
		const struct tail_path *path = path_from(ledger, account, leg->base);
		struct tail_bar bar = { .thread = keep(ledger, account->name, sizeof(account->name))
							  ?: "",
					.tid = account->witness.walker.tid,
					.from_ns = max_u64(stretch.from_ns, leg->from_ns),
					.to_ns = min_u64(stretch.to_ns, leg->to_ns) };
		struct cell cell = { .state = stretch.state, .ns = bar.to_ns - bar.from_ns };

		cell.path = leg->queue ? NULL : path;
		cell.path = cell.path ?: store_path(store, NULL, leg->flow ?: leg->name, leg->flow);
		if (is_queued(account, leg, &stretch)) {
			cell.state = TAIL_QUEUED;
			if (is_busy(leg, path, stretch.state)) {
				cell.tid = bar.tid;
				cell.culprit = bar.thread;
				cell.culprit_span = path;
			}
		} else if (stretch.resumed) {
			name_culprit(ledger, &stretch, &cell);
		}
		sample_add_time(store, window->sample, cell);
		bar.state = cell.state;
		sample_add_bar(store, window->sample, bar);
	}
}

/* What a thread does between two of its events. */
static enum tail_state running_state(const struct ledger *ledger, const struct account *account)
{
	return account->off_cpu || ledger->inquiry->tail.coverage.no_sched ? TAIL_UNKNOWN
									   : TAIL_ON_CPU;
}

static void charge_until(struct ledger *ledger, struct account *account, uint64_t ts_ns)
{
	charge(ledger, account,
	       (struct stretch){ .state = running_state(ledger, account), .to_ns = ts_ns });
}

static enum tail_state wait_state(enum tracer_wait wait)
{
	switch (wait) {
	case TRACER_WAIT_IO:
		return TAIL_IO;
	case TRACER_WAIT_FUTEX:
		return TAIL_FUTEX;
	case TRACER_WAIT_SLEEP:
		return TAIL_SLEEP;
	case TRACER_WAIT_PROBE:
		return TAIL_PROBE;
	default:
		return TAIL_OTHER_WAIT;
	}
}

static void charge_off_cpu(struct ledger *ledger, struct account *account,
			   const struct tracer_event *event)
{
	const struct tracer_off_cpu *off = &event->sched->off_cpu;
	uint64_t woken_ns = sub_or_zero(event->ts_ns, off->run_queue_ns);
	uint64_t throttled_ns = min_u64(off->throttled_ns, event->ts_ns - woken_ns);
	const struct stretch stretches[] = {
		{ TAIL_UNKNOWN, 0, sub_or_zero(woken_ns, off->blocked_ns), event },
		{ wait_state(event->sched->wait), 0, woken_ns, event },
		{ TAIL_THROTTLED, 0, woken_ns + throttled_ns, event },
		{ TAIL_RUN_QUEUE, 0, event->ts_ns, event },
	};

	for (size_t i = 0; i < ARRAY_SIZE(stretches); i++)
		charge(ledger, account, stretches[i]);
}

static void note_span(struct ledger *ledger, const struct account *account,
		      const struct window *window, const struct tracer_event *event)
{
	const struct tail_path *path = path_from(ledger, account, window->leg->base);
	const struct tracer_info *info = ledger->walk.info;
	const struct tracer_span *span = event->span;
	struct feature calls = { .kind = TAIL_CLUE_CALLS,
				 .name = walk_name(&ledger->walk, event),
				 .path = path,
				 .number = 1 };
	struct store *store = ledger->walk.store;
	struct sample *sample = window->sample;

	sample->blind |= span->off_cpu->unknown_ns > sample->dur_ns / 10;
	sample_add_fields(store, sample, calls.name, event);
	sample_add_feature(store, sample, calls);
	for (uint32_t i = 0; span->counters && i < info->nr_counters; i++) {
		struct feature counter = { .kind = TAIL_CLUE_COUNTER,
					   .path = path,
					   .number = (double)span->counters[i] };

		counter.name = keep(ledger, info->counters[i], KIB);
		if (counter.name && span->counters_known >> i & 1)
			sample_add_feature(store, sample, counter);
	}
}

static struct tail_bar span_bar(struct ledger *ledger, const struct account *account,
				const struct tracer_event *event)
{
	return (struct tail_bar){ .name = walk_name(&ledger->walk, event),
				  .thread =
					  keep(ledger, account->name, sizeof(account->name)) ?: "",
				  .tid = event->thread->tid,
				  .depth = account->witness.walker.depth - 1,
				  .from_ns = event->span->start_ns,
				  .to_ns = event->ts_ns };
}

static bool serves(const struct sample *sample, uint64_t thread)
{
	for (size_t i = 0; i < sample->nr_legs; i++)
		if (sample->legs[i].thread == thread)
			return true;
	return false;
}

static void note_overlaps(struct ledger *ledger, const struct account *account,
			  const struct tracer_event *event)
{
	for_each_window(window, ledger->samples, event->span->start_ns, event->ts_ns) {
		struct sample *sample = window->sample;
		uint64_t ns = overlap_ns(window->from_ns, window->to_ns, event->span->start_ns,
					 event->ts_ns);
		struct tail_bar bar;

		if (ns < sample->dur_ns / 10 || serves(sample, event->thread->serial))
			continue;
		bar = span_bar(ledger, account, event);
		bar.bystander = true;
		sample_add_bar(ledger->walk.store, sample, bar);
		sample_add_feature(ledger->walk.store, sample,
				   (struct feature){ .kind = TAIL_CLUE_OVERLAP,
						     .name = bar.name,
						     .owner = bar.thread,
						     .tid = bar.tid,
						     .number = (double)ns });
	}
}

static void span_ends(struct ledger *ledger, const struct account *account,
		      const struct tracer_event *event)
{
	uint32_t depth = account->witness.walker.depth;

	if (event->span->status != TRACER_SPAN_COMPLETE || !depth)
		return;
	for_each_window(window, account->legs, event->span->start_ns, event->ts_ns) {
		if (window->leg->queue || depth <= window->leg->base ||
		    window->sample->last_event == ledger->events)
			continue;
		window->sample->last_event = ledger->events;
		note_span(ledger, account, window, event);
		sample_add_bar(ledger->walk.store, window->sample,
			       span_bar(ledger, account, event));
	}
	note_overlaps(ledger, account, event);
}

static void note_mark(struct ledger *ledger, const struct account *account,
		      const struct tracer_event *event)
{
	for_each_window(window, account->legs, event->ts_ns, event->ts_ns + 1) {
		struct feature mark = { .kind = TAIL_CLUE_MARK,
					.name = walk_name(&ledger->walk, event),
					.number = 1 };

		if (window->leg->queue)
			continue;
		sample_add_feature(ledger->walk.store, window->sample, mark);
		sample_add_fields(ledger->walk.store, window->sample, mark.name, event);
	}
}

static void note_flush(struct ledger *ledger, struct account *account,
		       const struct tracer_event *event)
{
	if (event->lifecycle->kind != TRACER_FLUSH || event->lifecycle->value == TRACER_UNKNOWN)
		return;
	charge_until(ledger, account, event->ts_ns);
	charge(ledger, account,
	       (struct stretch){ .state = TAIL_FLUSH,
				 .to_ns = event->ts_ns + event->lifecycle->value });
}

static void visit(struct walk *walk, struct walker *walker, const struct tracer_event *event)
{
	struct ledger *ledger = container_of(walk, struct ledger, walk);
	struct account *account = container_of(walker, struct account, witness.walker);
	bool sched = event->kind == TRACER_KIND_SCHED;

	ledger->events++;
	if (!account->opened || event->kind == TRACER_KIND_LIFECYCLE)
		strncpy(account->name, event->thread->name, sizeof(account->name) - 1);
	if (!account->opened)
		account->legs = windows_of_thread(ledger->all, walker->serial);
	account->opened = true;

	if (event->kind == TRACER_KIND_LIFECYCLE) {
		note_flush(ledger, account, event);
		return;
	}
	if (sched && event->sched->kind == TRACER_SCHED_RESUMED)
		charge_off_cpu(ledger, account, event);
	else
		charge_until(ledger, account, event->ts_ns);
	account->off_cpu = sched && event->sched->kind != TRACER_SCHED_RESUMED;

	if (event->kind == TRACER_KIND_SPAN_END)
		span_ends(ledger, account, event);
	else if (event->kind == TRACER_KIND_MARK || event->kind == TRACER_KIND_USER)
		note_mark(ledger, account, event);
	witness_note(walk, &account->witness, event);
}

static void leave(struct walk *walk, struct walker *walker)
{
	charge_until(container_of(walk, struct ledger, walk),
		     container_of(walker, struct account, witness.walker), UINT64_MAX);
}

/* Where switches were missed, a thread that seemed to run may not have. */
static void doubt_running(struct sample *sample)
{
	for (size_t i = 0; i < sample->nr_cells; i++)
		if (sample->cells[i].state == TAIL_ON_CPU)
			sample->cells[i].state = TAIL_UNKNOWN;
	for (size_t i = 0; sample->timeline && i < sample->timeline->nr_bars; i++)
		if (sample->timeline->bars[i].state == TAIL_ON_CPU)
			sample->timeline->bars[i].state = TAIL_UNKNOWN;
}

int keep_accounts(struct inquiry *inquiry, struct tracer_error *error)
{
	struct ledger ledger = { .walk = { .store = &inquiry->store,
					   .walker_bytes = sizeof(struct account),
					   .visit = visit,
					   .leave = leave },
				 .inquiry = inquiry,
				 .all = windows_build(inquiry) };
	int err;

	ledger.samples = windows_of_thread(ledger.all, WHOLE_SAMPLES);
	err = walk_run(&ledger.walk, inquiry->opts, 2, error);
	for (size_t i = 0; i < ledger.samples.size; i++)
		if (ledger.samples.items[i].sample->blind)
			doubt_running(ledger.samples.items[i].sample);
	free(ledger.all.items);
	return err;
}
