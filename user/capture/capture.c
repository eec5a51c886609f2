// SPDX-License-Identifier: BSD-2-Clause
/* A capture's life: setting its parts up, running them in turn, and taking them down. */
#include "capture/capture.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "capture/arming.h"
#include "capture/budget/budget.h"
#include "capture/drain.h"
#include "capture/linker.h"
#include "capture/ring.h"
#include "capture/targets/targets.h"
#include "capture/targets/upkeep.h"
#include "target/worker.h"

/* How long a probe may take from reading the clock to publishing, without being called late. */
#define WATERMARK_MARGIN_NS NS_PER_MS
#define STOP_PATIENCE_NS (500 * NS_PER_MS)

struct capture {
	struct source source;
	struct tracer_info info;
	struct collector_env env;
	struct programs programs;
	struct ring ring;
	struct drain drain;
	struct tick_clock clock;
	struct transcoder coder;
	struct targets targets;
	struct budget budget;
	struct upkeep upkeep;
	uint64_t read_ns;      /* the ring has given every event before this */
	uint64_t taken_ns;     /* and every record that was in it by this time */
	int err;	       /* of reading it while the linker was at work */
	size_t consumed_bytes; /* in this fill */
	uint64_t give_up_ns;   /* after a stop, on records that are still being written */
};

static int on_record(void *ctx, void *data, size_t size)
{
	const struct ring_header *header = data;
	struct capture *capture = ctx;
	int err = transcode_record(&capture->coder, header, size);

	usage_add_record(&capture->budget.meter.usage, header, size);
	if (header->collector == RING_LIFECYCLE) {
		targets_see_lifecycle(&capture->targets, header);
		drain_see_lifecycle(&capture->drain, header);
	}
	/* A target that keeps the ring busy must not keep the caller here. */
	capture->consumed_bytes += size;
	if (err || (!capture->source.sink->full && capture->consumed_bytes <= capture->ring.bytes))
		return err;
	capture->taken_ns = max_u64(capture->taken_ns, header->ns);
	return -EAGAIN;
}

/* Returns 0 at the end of what was written, -EAGAIN before it, or -ENOMEM. */
static int consume(struct capture *capture)
{
	uint64_t begin_ns = monotonic_ns();
	int result = -EAGAIN;

	capture->consumed_bytes = 0;
	if (!capture->source.sink->full)
		result = ring_buffer__consume(capture->ring.buffer);
	if (result >= 0)
		capture->taken_ns = begin_ns;
	return result < 0 ? result : 0;
}

static void read_ring_meanwhile(void *ctx)
{
	struct capture *capture = ctx;

	if (capture->ring.buffer && consume(capture) == -ENOMEM)
		capture->err = -ENOMEM;
}

static bool is_stopping(const struct capture *capture)
{
	return capture->coder.stop_ns != UINT64_MAX;
}

static void stop(struct source *source)
{
	struct capture *capture = container_of(source, struct capture, source);

	if (is_stopping(capture))
		return;
	capture->coder.stop_ns = monotonic_ns();
	capture->programs.shared->stopping = 1;
	launch_close(&capture->targets.launch);
	drain_hurry(&capture->drain);
}

/*
 * After the stop: drains until every thread buffer has been, which a full ring or a preempted flush
 * may put off; then turns the programs off and empties the ring.
 */
static int wind_down(struct capture *capture)
{
	struct ring_shared *shared = capture->programs.shared;
	bool out_of_time;
	int err;

	if (!capture->give_up_ns)
		capture->give_up_ns = monotonic_ns() + STOP_PATIENCE_NS;
	out_of_time = monotonic_ns() > capture->give_up_ns;
	if (!shared->stopped) {
		bool drained = drain_round(&capture->drain, &capture->programs, true) &&
			       !shared->nr_behind;

		shared->stopped = drained || out_of_time;
		capture->coder.stopped_early = !drained;
	}
	err = consume(capture);
	if (err || !shared->stopped || (ring_used_bytes(&capture->ring) && !out_of_time))
		return err;
	capture->coder.stopped_early |= ring_used_bytes(&capture->ring) && out_of_time;
	capture->source.done = true;
	return targets_finish(&capture->targets) ?: transcode_finish(&capture->coder, shared);
}

static int keep_up(struct capture *capture, bool drain_due)
{
	struct targets *targets = &capture->targets;
	int err;

	if (drain_due) {
		bool full_round = drain_next_is_full(&capture->drain);

		drain_round(&capture->drain, &capture->programs, full_round);
		if (full_round)
			targets_rescan_next(targets);
	}
	err = consume(capture);
	if (!err) {
		capture->read_ns = sub_or_zero(capture->drain.drained_ns, WATERMARK_MARGIN_NS);
		capture->programs.shared->consumer_waiting = 1;
	}
	targets_update(targets);
	if (budget_enforce(&capture->env, capture->taken_ns) || targets_resume_probes(targets) ||
	    capture->err ||
	    (capture->env.endless && upkeep_run(&capture->upkeep, &capture->env, capture->read_ns)))
		return -ENOMEM;
	if (arming_report(&capture->env, targets->objects.probed) || targets_gone(targets))
		stop(&capture->source);
	return err;
}

static int flush(struct capture *capture)
{
	uint64_t watermark_ns = capture->read_ns;
	int err = transcode_flush(&capture->coder);

	for_each_collector(&capture->env, collector, flush)
		err = err ?: collector->ops->flush(collector, &watermark_ns);
	capture->source.watermark_ns = max_u64(capture->source.watermark_ns, watermark_ns);
	return err;
}

static int fill(struct source *source, struct tracer_error *error)
{
	struct capture *capture = container_of(source, struct capture, source);
	struct epoll_event events[8];
	bool drain_due;
	int err;

	epoll_wait(source->fd, events, ARRAY_SIZE(events), 0);
	drain_due = drain_is_due(&capture->drain);
	clock_update(&capture->clock, capture->programs.shared->cpu_in_use);
	err = is_stopping(capture) ? wind_down(capture) : keep_up(capture, drain_due);
	if (!err || err == -EAGAIN)
		err = flush(capture);
	return err ? error_system(error, err, "cannot take the events") : 0;
}

static int add_target(struct source *source, pid_t pid, struct tracer_error *error)
{
	struct capture *capture = container_of(source, struct capture, source);

	if (is_stopping(capture))
		return error_usage(error, "the trace has ended");
	return targets_add(&capture->targets, pid, source->fd, error);
}

static int list_blocked(struct source *source)
{
	struct capture *capture = container_of(source, struct capture, source);
	int err = 0;

	if (!is_stopping(capture))
		for_each_collector(&capture->env, collector, list_blocked)
			err = err ?: collector->ops->list_blocked(collector);
	return err;
}

static void capture_free(struct source *source)
{
	struct capture *capture = container_of(source, struct capture, source);
	struct links links = { 0 };

	if (capture->programs.shared)
		capture->programs.shared->stopped = 1;
	linker_free(capture->env.linker, &links);
	targets_release(&capture->targets, &links);
	budget_release(&capture->budget, &links);
	transcode_release(&capture->coder);
	collectors_free(&capture->env, &links);
	programs_detach(&capture->programs, &links);
	links_close(&links);
	worker_free(capture->env.worker);
	drain_release(&capture->drain);
	ring_close(&capture->ring);
	programs_release(&capture->programs);
	clock_release(&capture->clock);
	if (source->fd >= 0)
		close(source->fd);
	free(capture);
}

static int configure(struct capture *capture, const struct capture_opts *opts,
		     struct tracer_error *error)
{
	const struct tracer_attach_opts *attach = opts->attach;
	int err;

	if (capture->env.launched != (attach->argv && attach->argv[0]))
		return error_usage(error,
				   "give either processes to attach to or a command to launch");
	if (collectors_new(&capture->env, opts->collectors))
		return error_no_memory(error);
	err = ring_choose_size(&capture->ring, attach->buffer_bytes, error);
	err = err ?: budget_init(&capture->budget, attach, error);
	for_each_collector(&capture->env, collector, configure)
		err = err ?: collector->ops->configure(collector, attach, error);
	return err;
}

static int find_targets(struct capture *capture, const struct tracer_attach_opts *attach,
			struct tracer_error *error)
{
	int fd = capture->source.fd = epoll_create1(EPOLL_CLOEXEC), err;

	if (fd < 0)
		return error_system(error, errno, "cannot wait for events");
	err = targets_find(&capture->targets, attach->pids, attach->nr_pids, fd, error);
	err = err ?: programs_probe(&capture->programs, error);
	/* Before there is more for the child to inherit. */
	if (err || !capture->env.launched)
		return err;
	return targets_launch(&capture->targets, attach, fd, error);
}

static int load(struct capture *capture, struct tracer_error *error)
{
	struct programs *programs = &capture->programs;
	int err = programs_open(programs, capture->ring.bytes, capture->targets.follow, error);

	if (err)
		return err;
	err = clock_init(&capture->clock, programs->nr_cpus);
	if (err)
		return error_system(error, err, "cannot calibrate the clock");
	capture->env.worker = worker_new(ring_is_filling, &capture->ring);
	capture->env.linker = capture->env.worker ? linker_new(read_ring_meanwhile, capture) : NULL;
	if (!capture->env.linker)
		return error_system(error, errno, "cannot start a thread");
	for_each_collector(&capture->env, collector, prepare)
		err = err ?: collector->ops->prepare(collector, error);
	err = err ?: programs_load(programs, error);
	for_each_collector(&capture->env, collector, start)
		err = err ?: collector->ops->start(collector, error);
	return err ?: programs_attach(programs, error);
}

static int start(struct capture *capture, struct tracer_error *error)
{
	struct ring_shared *shared = capture->programs.shared;
	struct transcoder *coder = &capture->coder;
	struct tracer_info *info = &capture->info;
	int fd = capture->source.fd;
	int err = ring_open(&capture->ring, &capture->programs, fd, on_record, capture)
			  ?: drain_start(&capture->drain, &capture->programs, fd);

	if (err)
		return error_system(error, err, "cannot open the ring buffer");
	shared->consumer_waiting = 1;
	clock_update(&capture->clock, NULL);
	__atomic_store_n(&shared->started, 1, __ATOMIC_SEQ_CST);
	info->start_ns = coder->start_ns = capture->source.watermark_ns = monotonic_ns();
	info->started_at_ns = clock_ns(CLOCK_REALTIME);
	if (record_put_info(coder->sink, info) ||
	    batch_add_lifecycle(&coder->whole, coder->sink, info->start_ns,
				&(struct tracer_lifecycle){ TRACER_TRACING_START, 0 }, NULL))
		return error_no_memory(error);
	return 0;
}

static void init(struct capture *capture, const struct capture_opts *opts, struct record_sink *sink)
{
	capture->source = (struct source){ .fill = fill,
					   .stop = stop,
					   .add_target = add_target,
					   .list_blocked = list_blocked,
					   .free = capture_free,
					   .sink = sink,
					   .descriptors = &capture->coder.sites.descriptors,
					   .fd = -1 };
	capture->env = (struct collector_env){ .programs = &capture->programs,
					       .ring = &capture->ring,
					       .coder = &capture->coder,
					       .budget = &capture->budget,
					       .info = &capture->info,
					       .notifier = &sink->notifier,
					       .launched = attach_launches(opts->attach),
					       .endless = opts->attach->endless };
	capture->coder = (struct transcoder){ .sink = sink,
					      .clock = &capture->clock,
					      .env = &capture->env,
					      .stop_ns = UINT64_MAX,
					      .sites.no_fields = opts->attach->no_fields };
	targets_init(&capture->targets, &capture->env, !opts->attach->no_follow,
		     opts->other_events);
	capture->info.target = capture->targets.command;
	capture->drain.timer_fd = -1;
	/* A launched command may end at any time, and its last frames can be read only until then.
	 */
	capture->drain.may_rest = opts->unordered && !capture->env.launched;
}

struct source *capture_open(const struct capture_opts *opts, struct record_sink *sink, pid_t *child,
			    struct tracer_error *error)
{
	struct capture *capture = calloc(1, sizeof(*capture));
	char *const *argv = opts->attach->argv;
	struct tracer_error own;
	int err;

	if (!capture) {
		error_no_memory(error);
		return NULL;
	}
	error = error ?: &own;
	init(capture, opts, sink);
	err = configure(capture, opts, error);
	err = err ?: find_targets(capture, opts->attach, error);
	err = err ?: load(capture, error);
	err = err ?: targets_attach(&capture->targets, argv, error);
	err = err ?: start(capture, error);
	if (!err && capture->env.launched)
		err = launch_let_go(&capture->targets.launch, argv[0], error);
	*child = capture->targets.launch.pid;
	if (!err)
		return &capture->source;
	capture_free(&capture->source);
	errno = error->code;
	return NULL;
}
