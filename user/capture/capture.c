// SPDX-License-Identifier: BSD-2-Clause
/* Setting a capture up, and taking it down. */
#include "capture/capture.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "target/proc.h"
#include "tracer.skel.h"

#define DEFAULT_RING_BYTES (32 * MIB)
/* A full buffer must fit with room to spare. */
#define MIN_RING_BYTES (256 * KIB)
#define MAX_RING_BYTES (1024 * MIB)
#define MAX_WAKEUP_BYTES MIB
#define DEFAULT_LONG_BLOCK_NS NS_PER_MS

static void capture_free(struct source *source)
{
	struct capture *capture = container_of(source, struct capture, source);
	struct links links = { 0 };

	launch_close(&capture->launch);
	if (capture->shared)
		capture->shared->stopped = 1;
	/* Links are slow to close, and quicker all together. */
	links_move(&links, &capture->calibration);
	budget_release(&capture->budget, &links);
	objects_release(capture, &links);
	links_close(&links);
	foreign_release(&capture->foreign);
	stream_release(capture);
	tracer_bpf__destroy(capture->bpf);
	counters_release(capture);
	for (size_t i = 0; capture->root_fds && i < capture->roots.size; i++)
		if (capture->root_fds[i] >= 0)
			close(capture->root_fds[i]);
	free(capture->root_fds);
	free(capture->roots.pids);
	free(capture->scans_due.pids);
	free(capture->new_programs.pids);
	for (char **glob = capture->count_globs; glob && *glob; glob++)
		free(*glob);
	free(capture->count_globs);
	transcode_release(&capture->coder);
	clock_release(&capture->clock);
	free(capture);
}

static int take_options(struct capture *capture, const struct tracer_attach_opts *opts,
			struct tracer_error *error)
{
	size_t wanted = opts->buffer_bytes ? opts->buffer_bytes : DEFAULT_RING_BYTES, nr_globs = 0;

	if (!opts->nr_pids == !(opts->argv && opts->argv[0]))
		return error_usage(error,
				   "give either processes to attach to or a command to launch");
	if (wanted > MAX_RING_BYTES)
		return error_usage(error, "the buffer can be at most %zu MiB",
				   MAX_RING_BYTES / MIB);
	for (capture->ring_bytes = MIN_RING_BYTES; capture->ring_bytes < wanted;)
		capture->ring_bytes *= 2;
	capture->follow = !opts->no_follow;
	capture->coder.no_fields = opts->no_fields;
	if (opts->stacks_above_ns != TRACER_NO_STACKS)
		capture->long_block_ns =
			min_u64(opts->stacks_above_ns ?: DEFAULT_LONG_BLOCK_NS, INT64_MAX);

	while (opts->count && opts->count[nr_globs])
		nr_globs++;
	capture->count_globs = calloc(nr_globs + 1, sizeof(char *));
	if (!capture->count_globs)
		return error_no_memory(error);
	for (size_t i = 0; i < nr_globs; i++) {
		capture->count_globs[i] = strdup(opts->count[i]);
		if (!capture->count_globs[i])
			return error_no_memory(error);
	}
	return counter_set_parse(&capture->counters, opts->counters, error);
}

static int find_roots(struct capture *capture, const struct tracer_attach_opts *opts,
		      struct tracer_error *error)
{
	for (size_t i = 0; i < opts->nr_pids; i++) {
		pid_t pid = proc_find(opts->pids[i], error);

		if (pid < 0)
			return pid;
		if (pid_list_add(&capture->roots, pid))
			return error_no_memory(error);
	}
	if (opts->nr_pids)
		proc_command(capture->roots.pids[0], capture->target, sizeof(capture->target));
	return 0;
}

static int hold_command(struct capture *capture, const struct tracer_attach_opts *opts,
			struct tracer_error *error)
{
	int err = launch_hold(&capture->launch, opts, error);
	size_t used = 0;

	for (char *const *word = opts->argv; *word && used < sizeof(capture->target); word++)
		used += (size_t)snprintf(capture->target + used, sizeof(capture->target) - used,
					 "%s%s", used ? " " : "", *word);
	if (!err && pid_list_add(&capture->roots, capture->launch.pid))
		return error_no_memory(error);
	return err;
}

static int watch_roots(struct capture *capture, struct tracer_error *error)
{
	int err = 0;

	capture->root_fds = calloc(capture->roots.size, sizeof(*capture->root_fds));
	if (!capture->root_fds)
		return error_no_memory(error);
	for (size_t i = 0; i < capture->roots.size; i++) {
		capture->root_fds[i] = (int)syscall(SYS_pidfd_open, capture->roots.pids[i], 0);
		if (capture->root_fds[i] < 0)
			err = error_system(error, errno, "cannot watch process %d",
					   capture->roots.pids[i]);
	}
	return err;
}

static int load_programs(struct capture *capture, struct tracer_error *error)
{
	struct ring_settings settings = {
		.wakeup_bytes = min_u64(capture->ring_bytes / 8, MAX_WAKEUP_BYTES),
		.long_block_ns = capture->long_block_ns,
		.follow = capture->follow,
	};
	int nr_cpus = libbpf_num_possible_cpus(), err;

	if (nr_cpus < 0)
		return error_system(error, nr_cpus, "cannot count the CPUs");
	capture->nr_cpus = (uint32_t)min_u64((uint64_t)nr_cpus, RING_MAX_CPUS);
	if (clock_init(&capture->clock, capture->nr_cpus))
		return error_no_memory(error);
	err = counters_open(capture, &settings, error);
	if (err)
		return err;
	capture->bpf = kernel_load(&capture->features, &settings, capture->ring_bytes, error);
	if (!capture->bpf)
		return -errno;
	capture->shared = &capture->bpf->bss->shared;
	capture->coder.stacks.bpf = capture->bpf;
	capture->coder.stacks.kept = capture->long_block_ns;
	return 0;
}

static int set_up(struct capture *capture, const struct tracer_attach_opts *opts,
		  struct tracer_error *error)
{
	int err = take_options(capture, opts, error);

	err = err ?: foreign_init(capture, opts, error);
	err = err ?: find_roots(capture, opts, error);
	err = err ?: kernel_probe(&capture->features, error);
	/* Before there is more for the child to inherit. */
	if (!err && !opts->nr_pids)
		err = hold_command(capture, opts, error);
	err = err ?: watch_roots(capture, error);
	err = err ?: load_programs(capture, error);
	err = err ?: counters_install(capture, error);
	if (err)
		return err;
	calibrate(capture);
	err = stream_prepare(capture, error);
	err = err ?: kernel_attach_hooks(capture->bpf, error);
	err = err ?: targets_attach(capture, opts, error);
	err = err ?: stream_start(capture, error);
	if (!err && capture->launch.pid)
		err = launch_let_go(&capture->launch, opts->argv[0], error);
	return err;
}

struct capture *capture_open(const struct tracer_attach_opts *opts, bool other_events,
			     struct record_sink *sink, struct tracer_error *error)
{
	struct capture *capture = calloc(1, sizeof(*capture));
	struct tracer_error own;

	if (!capture) {
		error_no_memory(error);
		return NULL;
	}
	capture->source = (struct source){ .fill = stream_fill,
					   .stop = stream_stop,
					   .free = capture_free,
					   .sink = sink,
					   .fd = -1 };
	capture->timer_fd = capture->launch.child_fd = capture->launch.listen_fd = -1;
	capture->other_events = other_events;
	capture->info.target = capture->target;
	capture->coder.sink = sink;
	capture->coder.clock = &capture->clock;
	capture->coder.stop_ns = UINT64_MAX;
	error = error ? error : &own;
	if (!set_up(capture, opts, error))
		return capture;
	capture_free(&capture->source);
	errno = error->code;
	return NULL;
}
