// SPDX-License-Identifier: BSD-2-Clause
/* A running capture: the tick, reading the ring, and the stop. */
#include <bpf/bpf.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "capture/arming.h"
#include "target/worker.h"
#include "tracer.skel.h"

#define TICK_NS (20 * NS_PER_MS)
/* One tick in this many goes to every CPU, in case a thread got to one unseen. */
#define TICKS_PER_FULL_ROUND 50
/* How long a probe may take from reading the clock to publishing, without being called late. */
#define WATERMARK_MARGIN_NS NS_PER_MS
#define STOP_PATIENCE_NS (500 * NS_PER_MS)

static int on_record(void *ctx, void *data, size_t size)
{
	const struct ring_header *header = data;
	struct capture *capture = ctx;
	int err = transcode_record(&capture->coder, header, size);

	if (header->type == RING_EXEC)
		pid_list_add(&capture->new_programs, (pid_t)header->pid);
	if (header->type == RING_EXEC || header->type == RING_NEW_CODE)
		pid_list_add(&capture->scans_due, (pid_t)header->pid);
	else if (header->type == RING_WIDEN)
		capture->widen_due = true;
	/* A target that keeps the ring busy must not keep the caller here. */
	capture->consumed_bytes += size;
	if (!err && (capture->source.sink->full || capture->consumed_bytes > capture->ring_bytes))
		return -EAGAIN;
	return err;
}

static int watch(struct capture *capture, int fd, uint32_t events)
{
	return fd < 0 ? 0
		      : epoll_ctl(capture->source.fd, EPOLL_CTL_ADD, fd,
				  &(struct epoll_event){ .events = events });
}

static int open_descriptors(struct capture *capture)
{
	const struct itimerspec every_tick = { .it_interval.tv_nsec = TICK_NS,
					       .it_value.tv_nsec = TICK_NS };
	int ring_fd = bpf_map__fd(capture->bpf->maps.ring);

	capture->source.fd = epoll_create1(EPOLL_CLOEXEC);
	capture->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	capture->ring = ring_buffer__new(ring_fd, on_record, capture, NULL);
	/* The ring is readable with one record in it, so only its wake-ups count. */
	if (capture->source.fd < 0 || capture->timer_fd < 0 || !capture->ring ||
	    timerfd_settime(capture->timer_fd, 0, &every_tick, NULL) ||
	    watch(capture, capture->timer_fd, EPOLLIN) ||
	    watch(capture, ring_fd, EPOLLIN | EPOLLET) ||
	    watch(capture, capture->launch.listen_fd, EPOLLIN))
		return -errno;
	for (size_t i = 0; i < capture->roots.size; i++)
		if (watch(capture, capture->root_fds[i], EPOLLIN))
			return -errno;
	return 0;
}

/* It counts records that are reserved and not yet written. libbpf 1.1 does not tell. */
static size_t ring_used_bytes(const struct capture *capture)
{
	const volatile unsigned long *consumer = capture->ring_positions;

	return consumer[(size_t)getpagesize() / sizeof(*consumer)] - *consumer;
}

static bool ring_is_filling(const void *ctx)
{
	const struct capture *capture = ctx;

	return capture->ring && ring_used_bytes(capture) > capture->ring_bytes / 4;
}

int stream_prepare(struct capture *capture, struct tracer_error *error)
{
	void *positions = mmap(NULL, 2 * (size_t)getpagesize(), PROT_READ, MAP_SHARED,
			       bpf_map__fd(capture->bpf->maps.ring), 0);

	if (positions == MAP_FAILED)
		return error_system(error, errno, "cannot map the ring buffer");
	capture->ring_positions = positions;
	capture->worker = worker_new(ring_is_filling, capture);
	capture->coder.stacks.spaces.worker = capture->worker;
	return capture->worker ? 0 : error_system(error, errno, "cannot start a thread");
}

void stream_release(struct capture *capture)
{
	worker_free(capture->worker);
	if (capture->ring_positions)
		munmap((void *)capture->ring_positions, 2 * (size_t)getpagesize());
	ring_buffer__free(capture->ring);
	if (capture->timer_fd >= 0)
		close(capture->timer_fd);
	if (capture->source.fd >= 0)
		close(capture->source.fd);
}

int stream_start(struct capture *capture, struct tracer_error *error)
{
	struct transcoder *coder = &capture->coder;
	struct tracer_info *info = &capture->info;
	int err = open_descriptors(capture);

	if (err)
		return error_system(error, err, "cannot open the ring buffer");
	memset(capture->shared->cpu_in_use, 1, capture->nr_cpus);
	capture->shared->consumer_waiting = 1;
	clock_update(&capture->clock, NULL);
	__atomic_store_n(&capture->shared->started, 1, __ATOMIC_SEQ_CST);
	info->start_ns = coder->start_ns = capture->source.watermark_ns = monotonic_ns();
	info->started_at_ns = clock_ns(CLOCK_REALTIME);
	if (record_put_info(coder->sink, info) ||
	    batch_add_lifecycle(&coder->whole, coder->sink, info->start_ns,
				&(struct tracer_lifecycle){ TRACER_TRACING_START, 0 }, NULL))
		return error_no_memory(error);
	return 0;
}

/*
 * Interrupts the CPUs that run traced threads, to drain the thread buffers of those that neither
 * switch nor flush. Unlike a timer on each CPU it leaves the others alone, and its end is known.
 * Returns false if some thread buffer could not be drained.
 */
static bool tick(struct capture *capture, bool everywhere)
{
	int program = bpf_program__fd(capture->bpf->progs.on_tick);
	uint64_t begin_ns = monotonic_ns();
	bool drained = true;

	for (uint32_t cpu = 0; cpu < capture->nr_cpus; cpu++) {
		LIBBPF_OPTS(bpf_test_run_opts, run, .flags = BPF_F_TEST_RUN_ON_CPU, .cpu = cpu);

		if ((everywhere || capture->shared->cpu_in_use[cpu]) &&
		    !bpf_prog_test_run_opts(program, &run) && run.retval)
			drained = false;
	}
	capture->ticked_ns = begin_ns;
	return drained;
}

static bool is_stopping(const struct capture *capture)
{
	return capture->coder.stop_ns != UINT64_MAX;
}

void stream_stop(struct source *source)
{
	struct capture *capture = container_of(source, struct capture, source);
	const struct itimerspec soon = { .it_interval.tv_nsec = NS_PER_MS, .it_value.tv_nsec = 1 };

	if (is_stopping(capture))
		return;
	capture->coder.stop_ns = monotonic_ns();
	capture->shared->stopping = 1;
	launch_close(&capture->launch);
	timerfd_settime(capture->timer_fd, 0, &soon, NULL);
}

/* Returns 0 at the end of what was written, -EAGAIN before it, or -ENOMEM. */
static int consume(struct capture *capture)
{
	int result = -EAGAIN;

	capture->consumed_bytes = 0;
	if (!capture->source.sink->full)
		result = ring_buffer__consume(capture->ring);
	return result < 0 ? result : 0;
}

/*
 * After the stop: ticks until every thread buffer has been drained, which a full ring or a
 * preempted flush may put off; then turns the programs off and empties the ring.
 */
static int wind_down(struct capture *capture)
{
	struct ring_shared *shared = capture->shared;
	bool out_of_time;
	int err;

	if (!capture->give_up_ns)
		capture->give_up_ns = monotonic_ns() + STOP_PATIENCE_NS;
	out_of_time = monotonic_ns() > capture->give_up_ns;
	if (!shared->stopped) {
		bool drained = tick(capture, true) && !shared->nr_behind;

		shared->stopped = drained || out_of_time;
		capture->coder.stopped_early = !drained;
	}
	err = consume(capture);
	if (err || !shared->stopped || !(!ring_used_bytes(capture) || out_of_time))
		return err;
	if (foreign_check_ends(&capture->coder))
		return -ENOMEM;
	arming_report(capture);
	targets_report_unseen(capture);
	if (capture->launch.pid || !capture->probed)
		objects_check_globs(capture);
	if (!capture->launch.pid && !capture->probed && !capture->other_events &&
	    transcode_probes_off(&capture->coder, TRACER_UNKNOWN, NULL))
		return -ENOMEM;
	capture->coder.stopped_early |= out_of_time && ring_used_bytes(capture);
	capture->source.done = true;
	return transcode_finish(&capture->coder, shared);
}

static int keep_up(struct capture *capture, bool tick_due)
{
	int err;

	if (tick_due) {
		bool full_round = ++capture->nr_ticks % TICKS_PER_FULL_ROUND == 0;

		tick(capture, full_round);
		if (full_round)
			targets_rescan_next(capture);
	}
	err = consume(capture);
	if (!err) {
		capture->source.watermark_ns =
			max_u64(capture->source.watermark_ns + WATERMARK_MARGIN_NS,
				capture->ticked_ns) -
			WATERMARK_MARGIN_NS;
		capture->shared->consumer_waiting = 1;
	}
	targets_update(capture);
	if (budget_enforce(capture))
		return -ENOMEM;
	if (arming_report(capture) || targets_gone(capture))
		stream_stop(&capture->source);
	return err;
}

int stream_fill(struct source *source, struct tracer_error *error)
{
	struct capture *capture = container_of(source, struct capture, source);
	struct epoll_event events[8];
	uint64_t expiries;
	bool tick_due;
	int err;

	epoll_wait(source->fd, events, ARRAY_SIZE(events), 0);
	tick_due = read(capture->timer_fd, &expiries, sizeof(expiries)) > 0;
	clock_update(&capture->clock, capture->shared->cpu_in_use);
	err = is_stopping(capture) ? wind_down(capture) : keep_up(capture, tick_due);
	if (!err || err == -EAGAIN)
		err = transcode_flush(&capture->coder);
	return err ? error_system(error, err, "cannot take the events") : 0;
}
