// SPDX-License-Identifier: BSD-2-Clause
/*
 * The traced processes, and finding the objects that they load.
 *
 * Probes filtered by PID ("narrow") cost other processes nothing, but miss children, and fail once
 * the first thread has exited. When that is not enough they are widened to every process that maps
 * the file, and BPF does the filtering.
 */
#include <bpf/bpf.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "abi/bin.h"
#include "abi/object.h"
#include "capture/capture.h"
#include "capture/command.h"
#include "capture/proc.h"
#include "tracer.skel.h"

/* Scans take at most this share of the time, however often a JIT maps code. */
#define SCAN_TIME_DIVISOR 20

/* An object with probes, in one process. */
struct sighting {
	struct object *object;
	pid_t pid;
	pid_t tid;
	uint64_t head_address;
};

struct scan {
	struct capture *capture;
	struct tracer_error *error;
	pid_t pid;
	bool failed;	/* @error is set */
	int open_error; /* of a mapped file that could not be opened */
	struct sighting *sightings;
	size_t nr_sightings;
	size_t capacity;
};

static bool pid_list_has(const struct pid_list *list, pid_t pid)
{
	for (size_t i = 0; i < list->size; i++)
		if (list->pids[i] == pid)
			return true;
	return false;
}

int pid_list_add(struct pid_list *list, pid_t pid)
{
	if (pid_list_has(list, pid))
		return 0;
	if (array_reserve(list->pids, list->capacity, list->size + 1))
		return -ENOMEM;
	list->pids[list->size++] = pid;
	return 0;
}

static int processes_fd(const struct capture *capture)
{
	return bpf_map__fd(capture->bpf->maps.processes);
}

static int see_mapping(const struct proc_mapping *mapping, void *ctx)
{
	struct scan *scan = ctx;
	int fd = proc_open_mapped(mapping);
	struct object *object;
	uint64_t bias;

	if (fd < 0) {
		scan->open_error = fd == -ENOENT || fd == -ESRCH ? scan->open_error : fd;
		return 0;
	}
	object = object_get(scan->capture, fd, mapping->path, scan->error);
	scan->failed |= !object;
	if (!object || object->fd < 0 ||
	    !elf_load_bias(object->segments, object->nr_segments, mapping->start, mapping->offset,
			   &bias))
		return 0;
	if (array_reserve(scan->sightings, scan->capacity, scan->nr_sightings + 1))
		return -ENOMEM;
	scan->sightings[scan->nr_sightings++] =
		(struct sighting){ object, scan->pid, mapping->tid,
				   bias + object->sites.head_address };
	return 0;
}

static int scan_process(struct scan *scan, pid_t pid)
{
	int err;

	scan->pid = pid;
	stacks_see_process(&scan->capture->coder.stacks, pid);
	err = proc_each_mapping(pid, see_mapping, scan);
	if (scan->failed)
		return -scan->error->code;
	if (!err || err == -ESRCH)
		return 0;
	error_system(scan->error, err, "cannot read the memory map of process %d", pid);
	error_remedy(scan->error, "run it with sudo, or add CAP_SYS_PTRACE");
	return err;
}

static bool peek(int memory_fd, uint64_t address, void *into, size_t size)
{
	return address && pread(memory_fd, into, size, (off_t)address) == (ssize_t)size;
}

/*
 * Tells BPF of the bins that the process has already. Returns 1 if the object's constructor has
 * run, so that its probes may have fired, 0 if not, or -errno.
 */
static int share_bins(struct capture *capture, const struct sighting *sighting)
{
	int known_bins = bpf_map__fd(capture->bpf->maps.known_bins);
	struct process_head process = { 0 };
	struct object_head object;
	struct bin_head bin;
	bool constructed;
	int fd;

	if (!sighting->object->sites.flush_offset)
		return 1;
	fd = proc_open_memory(sighting->tid);
	if (fd < 0)
		return fd;
	/* While the loader is still mapping the object, the head is missing or holds anything. */
	constructed = peek(fd, sighting->head_address, &object, sizeof(object)) &&
		      peek(fd, object.process, &process, sizeof(process));
	if (constructed) {
		uint64_t address = process.bins;

		/* The list is the target's, and may be a loop. */
		for (int i = 0; i < 2 * RING_MAX_THREADS && peek(fd, address, &bin, sizeof(bin));
		     i++) {
			struct bin_owner owner = { (uint32_t)sighting->pid, bin.tid };

			if (bin.tid)
				bpf_map_update_elem(known_bins, &owner, &address, BPF_ANY);
			address = bin.next;
		}
		capture->shared->known_bins_generation++;
	}
	close(fd);
	return constructed || proc_live_thread(sighting->pid) < 0;
}

static void widen(struct capture *capture, const char *because)
{
	if (capture->wide)
		return;
	capture->wide = true;
	notify_info(
		&capture->source.sink->notifier,
		"%s, so probes are not filtered by PID: other processes that run the same files pay for them too%s",
		because, capture->follow ? " (--no-follow avoids that)" : "");
}

/* BPF would never see a zombie's exit, and would trace the next process to get its pid. */
static int add_descendant(pid_t pid, void *ctx)
{
	return pid == getpid() || proc_live_thread(pid) < 0 ? 0 : pid_list_add(ctx, pid);
}

/* Each is added before its children are listed, so that BPF has those that are born later. */
static int add_processes(struct capture *capture, struct pid_list *all, struct tracer_error *error)
{
	uint32_t flags = 0;
	int err = 0;

	for (size_t i = 0; !err && i < capture->roots.size; i++)
		err = pid_list_add(all, capture->roots.pids[i]);
	for (size_t i = 0; !err && i < all->size; i++) {
		err = bpf_map_update_elem(processes_fd(capture), &all->pids[i], &flags, BPF_ANY);
		if (!err && capture->follow &&
		    proc_each_child(all->pids[i], add_descendant, all) == -ENOMEM)
			err = -ENOMEM;
	}
	if (err == -E2BIG)
		return error_set(error, err, "too many processes: the limit is %d",
				 RING_MAX_PROCESSES);
	return err ? error_system(error, err, "cannot note which processes to trace") : 0;
}

static void choose_width(struct capture *capture, const struct scan *scan, size_t nr_processes)
{
	const uint32_t narrow = PROCESS_NARROW;

	if (nr_processes > capture->roots.size)
		widen(capture, "the target has children");
	for (size_t i = 0; i < scan->nr_sightings; i++) {
		if (scan->sightings[i].tid != scan->sightings[i].pid)
			widen(capture, "the target's first thread has exited");
		if (capture->follow && scan->sightings[i].object->starts_processes)
			widen(capture, "the target may fork");
	}
	for (size_t i = 0; !capture->wide && i < capture->roots.size; i++)
		bpf_map_update_elem(processes_fd(capture), &capture->roots.pids[i], &narrow,
				    BPF_EXIST);
}

/* Returns 0 if there is reason to wait for some. */
static int no_probes(struct capture *capture, const struct scan *scan, struct tracer_error *error)
{
	pid_t pid = capture->roots.pids[0];
	int awaited;

	if (scan->open_error) {
		error_system(error, scan->open_error,
			     "cannot open the files that process %d has mapped", pid);
		error_remedy(
			error,
			"run it with sudo, or add CAP_DAC_READ_SEARCH and CAP_CHECKPOINT_RESTORE");
		return scan->open_error;
	}
	awaited = foreign_check_absent(capture, error);
	if (awaited)
		return awaited < 0 ? awaited : 0;
	error_set(error, ENOENT, "no probes to trace in process %d (%.80s)", pid, capture->target);
	error_remedy(
		error,
		"add some with <tracer/probe.h>, or see `tracer list %d` for other USDTs to give to --usdt; start an OCaml 5 program with OCAML_RUNTIME_EVENTS_START=1",
		pid);
	return -ENOENT;
}

static void warn_unreadable(struct capture *capture, int err)
{
	if (!err || capture->warned_unreadable)
		return;
	capture->warned_unreadable = true;
	notify_warning(
		&capture->source.sink->notifier,
		"some mapped files could not be opened (%s), so any probes in them are left out",
		strerror(-err));
}

static int attach_running(struct capture *capture, struct scan *scan, const struct pid_list *all)
{
	int err = 0;

	for (size_t i = 0; !err && i < all->size; i++)
		err = scan_process(scan, all->pids[i]);
	if (!err && !scan->nr_sightings && !capture->other_events)
		err = no_probes(capture, scan, scan->error);
	if (err)
		return err;
	warn_unreadable(capture, scan->open_error);
	objects_check_globs(capture);
	choose_width(capture, scan, all->size);
	for (size_t i = 0; err >= 0 && i < scan->nr_sightings; i++)
		err = object_attach(capture, scan->sightings[i].object, scan->error);
	for (size_t i = 0; err >= 0 && i < scan->nr_sightings; i++) {
		err = share_bins(capture, &scan->sightings[i]);
		if (err != -EACCES && err != -EPERM) {
			err = 0;
			continue;
		}
		error_system(scan->error, err, "cannot read the memory of process %d",
			     scan->sightings[i].pid);
		error_remedy(scan->error,
			     "run it with sudo, or add CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH");
	}
	return err < 0 ? err : 0;
}

static int attach_ahead(int fd, const char *path, void *ctx)
{
	struct scan *scan = ctx;
	struct object *object = object_get(scan->capture, fd, path, scan->error);

	if (!object ||
	    (object->foreign.size && object_attach(scan->capture, object, scan->error) < 0))
		return -scan->error->code;
	return 0;
}

int targets_attach(struct capture *capture, const struct tracer_attach_opts *opts,
		   struct tracer_error *error)
{
	struct scan scan = { .capture = capture, .error = error };
	struct pid_list all = { 0 };
	int err = add_processes(capture, &all, error);

	if (!err && !capture->launch.pid)
		err = attach_running(capture, &scan, &all);
	else if (!err && capture->follow)
		widen(capture, "the command's children are followed");
	else if (!err)
		choose_width(capture, &scan, all.size);
	if (!err && capture->launch.pid && capture->foreign.rules.size)
		err = command_each_file(opts->argv, attach_ahead, &scan);
	free(scan.sightings);
	free(all.pids);
	return err;
}

static void warn(struct capture *capture, const struct tracer_error *error)
{
	notify_warning(&capture->source.sink->notifier, "%s%s%s", error->cause,
		       error->remedy[0] ? "; " : "", error->remedy);
}

/* Attaches to an object that was found while tracing, and says if that came too late. */
static void attach_late(struct capture *capture, struct object *object,
			const struct sighting *sighting)
{
	struct tracer_error error;
	int attached = object_attach(capture, object, &error);

	if (attached < 0)
		warn(capture, &error);
	if (!attached || (attached > 0 && sighting && !share_bins(capture, sighting)))
		return;
	object_mark_gap(capture, object);
	if (attached > 0)
		notify_warning(
			&capture->source.sink->notifier,
			"%s may have run before its probes were attached, so its spans are marked partial",
			object->path);
}

static void rescan(struct capture *capture, pid_t pid)
{
	struct tracer_error error;
	struct scan scan = { .capture = capture, .error = &error };
	uint32_t flags;
	int err;

	if (bpf_map_lookup_elem(processes_fd(capture), &pid, &flags))
		return;
	err = scan_process(&scan, pid);
	if (scan.failed)
		warn(capture, &error);
	else if (proc_live_thread(pid) > 0)
		warn_unreadable(capture, err ?: scan.open_error);
	if (scan.nr_sightings && !(flags & PROCESS_NARROW))
		widen(capture, "the target has started another program");
	for (size_t i = 0; i < scan.nr_sightings; i++)
		attach_late(capture, scan.sightings[i].object, &scan.sightings[i]);
	free(scan.sightings);
}

/* The bins that were opened or inherited unseen are not announced again until they fill. */
static void share_all_bins(struct capture *capture)
{
	struct tracer_error error;
	struct scan scan = { .capture = capture, .error = &error };
	pid_t pid = 0;

	for (int i = 0;
	     i < RING_MAX_PROCESSES && !bpf_map_get_next_key(processes_fd(capture), &pid, &pid);
	     i++)
		scan_process(&scan, pid);
	for (size_t i = 0; i < scan.nr_sightings; i++)
		share_bins(capture, &scan.sightings[i]);
	free(scan.sightings);
}

static void widen_late(struct capture *capture)
{
	bool attached = false;

	widen(capture, "the target has forked, or its first thread has exited");
	for (struct object *object = capture->probed; object; object = object->next) {
		attached |= !object->attached_wide;
		attach_late(capture, object, NULL);
	}
	if (attached)
		share_all_bins(capture);
}

void targets_update(struct capture *capture)
{
	uint64_t begin_ns, end_ns;
	pid_t pid;
	int caller;

	/* A few at a time: anybody can call. */
	for (int i = 0; i < 16 && (caller = launch_accept(&capture->launch, &pid)) >= 0; i++) {
		rescan(capture, pid);
		close(caller);
	}
	if (capture->widen_due) {
		capture->widen_due = false;
		widen_late(capture);
	}
	if (!capture->scans_due.size || (begin_ns = monotonic_ns()) < capture->scan_after_ns)
		return;
	while (capture->scans_due.size)
		rescan(capture, capture->scans_due.pids[--capture->scans_due.size]);
	end_ns = monotonic_ns();
	capture->scan_after_ns =
		end_ns + min_u64((end_ns - begin_ns) * SCAN_TIME_DIVISOR, 100 * NS_PER_MS);
}

void targets_rescan_next(struct capture *capture)
{
	int fd = processes_fd(capture);

	if (!bpf_map_get_next_key(fd, &capture->last_rescanned, &capture->last_rescanned) ||
	    !bpf_map_get_next_key(fd, NULL, &capture->last_rescanned))
		pid_list_add(&capture->scans_due, capture->last_rescanned);
}

/* A launched command's end is the trace's. Otherwise it lasts while any descendant does. */
bool targets_gone(struct capture *capture)
{
	bool roots_gone = true;
	pid_t pid;

	for (size_t i = 0; i < capture->roots.size; i++) {
		struct pollfd root = { .fd = capture->root_fds[i], .events = POLLIN };

		if (root.fd >= 0 && poll(&root, 1, 0) > 0) {
			/* BPF has done this, unless the process exited before it was added. */
			bpf_map_delete_elem(processes_fd(capture), &capture->roots.pids[i]);
			close(root.fd);
			capture->root_fds[i] = -1;
		}
		roots_gone &= capture->root_fds[i] < 0;
	}
	if (!roots_gone || capture->launch.pid)
		return roots_gone;
	while (!bpf_map_get_next_key(processes_fd(capture), NULL, &pid)) {
		if (proc_live_thread(pid) > 0)
			return false;
		bpf_map_delete_elem(processes_fd(capture), &pid);
	}
	return true;
}
