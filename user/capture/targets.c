// SPDX-License-Identifier: BSD-2-Clause
/*
 * The traced processes, and attaching to the objects that they load.
 *
 * Probes filtered by PID ("narrow") cost other processes nothing, but miss children, and fail once
 * the first thread has exited. When that is not enough they are widened to every process that maps
 * the file, and BPF does the filtering.
 */
#include <bpf/bpf.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "capture/arming.h"
#include "target/command.h"
#include "target/proc.h"
#include "tracer.skel.h"

/* Scans take at most this share of the time, however often a JIT maps code. */
#define SCAN_TIME_DIVISOR 20
/* Narrow probes take a link for each pair of an object and a root. */
#define MAX_NARROW_ROOTS 8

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

static void pid_list_remove(struct pid_list *list, pid_t pid)
{
	for (size_t i = 0; i < list->size; i++)
		if (list->pids[i] == pid)
			list->pids[i] = list->pids[--list->size];
}

static int processes_fd(const struct capture *capture)
{
	return bpf_map__fd(capture->bpf->maps.processes);
}

int targets_add(struct capture *capture, pid_t pid)
{
	const uint32_t flags = 0;

	capture->shared->pid_hints[pid % RING_PID_HINTS] = 1;
	return bpf_map_update_elem(processes_fd(capture), &pid, &flags, BPF_ANY);
}

static void widen(struct capture *capture, const char *because)
{
	if (capture->wide)
		return;
	capture->wide = true;
	notify_info(
		&capture->source.sink->notifier,
		"%s, so probes are not filtered by PID: other processes that run the same files pay for them too",
		because);
}

/* BPF would never see a zombie's exit, and would trace the next process to get its pid. */
static int add_descendant(pid_t pid, void *ctx)
{
	return pid == getpid() || proc_live_thread(pid) < 0 ? 0 : pid_list_add(ctx, pid);
}

/* Each is added before its children are listed, so that BPF has those that are born later. */
static int add_processes(struct capture *capture, struct pid_list *all, struct tracer_error *error)
{
	int err = 0;

	for (size_t i = 0; !err && i < capture->roots.size; i++)
		err = pid_list_add(all, capture->roots.pids[i]);
	for (size_t i = 0; !err && i < all->size; i++) {
		err = targets_add(capture, all->pids[i]);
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
	bool may_fork = false, may_move_code = false;

	if (capture->roots.size > MAX_NARROW_ROOTS)
		widen(capture, "there are many targets");
	if (nr_processes > capture->roots.size)
		widen(capture, "the target has children");
	for (size_t i = 0; i < scan->nr_sightings; i++) {
		if (scan->sightings[i].tid != scan->sightings[i].pid)
			widen(capture, "the target's first thread has exited");
		may_fork |= scan->sightings[i].object->starts_processes;
		may_move_code |= scan->sightings[i].object->may_move_code;
	}
	/* A fork that may never come is no reason to risk another process's life. */
	if (capture->follow && may_fork && !may_move_code)
		widen(capture, "the target may fork");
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

/* A 32-bit process may have children that can be traced. The error is about the first root. */
static int check_some_are_64_bit(const struct pid_list *all, struct tracer_error *error)
{
	for (size_t i = all->size; i--;)
		if (!elf_check_process(all->pids[i], i ? NULL : error))
			return 0;
	return -ENOEXEC;
}

static void note_moved_code(const struct scan *scan)
{
	for (size_t i = 0; i < scan->nr_sightings; i++) {
		struct object *object = scan->sightings[i].object;

		if (!object->attached_narrow && !object->attached_wide)
			object->never_wide |= arming_code_moved(&scan->sightings[i]);
	}
}

static int check_some_code_is_mapped(const struct scan *scan)
{
	for (size_t i = 0; i < scan->nr_sightings; i++)
		if (scan->sightings[i].code_bytes)
			return 0;
	error_set(
		scan->error, ENOENT,
		"process %d has moved all the code of %s out of that file's mapping, as to huge pages, and no probe can be put there",
		scan->sightings[0].pid, scan->sightings[0].object->path);
	error_remedy(
		scan->error,
		"turn the move off; a program with <tracer/probe.h> can also record itself with TRACER_OUTPUT=FILE");
	return -ENOENT;
}

static int attach_running(struct capture *capture, struct scan *scan, const struct pid_list *all)
{
	int err = capture->other_events ? 0 : check_some_are_64_bit(all, scan->error);

	for (size_t i = 0; !err && i < all->size; i++)
		err = scan_process(scan, all->pids[i]) ?: scan_executable(scan, all->pids[i]);
	if (!err && !capture->other_events)
		err = scan->nr_sightings ? check_some_code_is_mapped(scan)
					 : no_probes(capture, scan, scan->error);
	if (err)
		return err;
	warn_unreadable(capture, scan->open_error);
	objects_check_globs(capture);
	note_moved_code(scan);
	choose_width(capture, scan, all->size);
	for (size_t i = 0; err >= 0 && i < scan->nr_sightings; i++)
		err = object_attach(capture, scan->sightings[i].object, scan->error);
	for (size_t i = 0; err >= 0 && i < scan->nr_sightings; i++) {
		arming_check(capture, &scan->sightings[i]);
		err = share_tbufs(capture, &scan->sightings[i]);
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
	if (!attached || (attached > 0 && sighting && !share_tbufs(capture, sighting)))
		return;
	object_mark_gap(capture, object);
	object->unarmed |= attached < 0;
	if (attached > 0)
		notify_warning(
			&capture->source.sink->notifier,
			"%s may have run before its probes were attached, so its spans are marked partial",
			object->path);
}

/* Returns false if the ring could not wait for @worker. */
static bool rescan(struct capture *capture, pid_t pid, struct worker *worker)
{
	struct tracer_error error;
	struct scan scan = { .capture = capture, .error = &error, .worker = worker };
	uint32_t flags;
	int err;

	if (bpf_map_lookup_elem(processes_fd(capture), &pid, &flags))
		return true;
	err = scan_process(&scan, pid);
	if (!err && scan.nr_mappings)
		pid_list_remove(&capture->new_programs, pid);
	if (scan.failed)
		warn(capture, &error);
	else if (err != -EAGAIN && proc_live_thread(pid) > 0)
		warn_unreadable(capture, err ?: scan.open_error);
	if (scan.nr_sightings && !(flags & PROCESS_NARROW))
		widen(capture, "the target has started another program");
	note_moved_code(&scan);
	for (size_t i = 0; i < scan.nr_sightings; i++) {
		attach_late(capture, scan.sightings[i].object, &scan.sightings[i]);
		arming_check(capture, &scan.sightings[i]);
	}
	free(scan.sightings);
	return err != -EAGAIN;
}

/* The thread buffers that were opened or inherited unseen are not announced again until they fill.
 */
static void share_all_tbufs(struct capture *capture)
{
	struct tracer_error error;
	struct scan scan = { .capture = capture, .error = &error };
	pid_t pid = 0;

	for (int i = 0;
	     i < RING_MAX_PROCESSES && !bpf_map_get_next_key(processes_fd(capture), &pid, &pid);
	     i++)
		scan_process(&scan, pid);
	for (size_t i = 0; i < scan.nr_sightings; i++)
		share_tbufs(capture, &scan.sightings[i]);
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
		share_all_tbufs(capture);
}

void targets_update(struct capture *capture)
{
	struct pid_list *due = &capture->scans_due;
	uint64_t begin_ns, end_ns;
	pid_t pid;
	int caller;

	/* A few at a time: anybody can call. */
	for (int i = 0; i < 16 && (caller = launch_accept(&capture->launch, &pid)) >= 0; i++) {
		rescan(capture, pid, NULL);
		close(caller);
	}
	for (int i = 0; i < 16 && (pid = arming_next_held(capture)); i++) {
		rescan(capture, pid, NULL);
		arming_release(capture, pid);
	}
	if (capture->widen_due) {
		capture->widen_due = false;
		widen_late(capture);
	}
	if (!due->size || (begin_ns = monotonic_ns()) < capture->scan_after_ns)
		return;
	while (due->size && rescan(capture, due->pids[due->size - 1], capture->worker))
		due->size--;
	if (!due->size) {
		capture->nr_unseen_programs += capture->new_programs.size;
		capture->new_programs.size = 0;
	}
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

/* A launched program with probes of our own waits to be scanned, so only foreign ones are missed.
 */
void targets_report_unseen(struct capture *capture)
{
	uint64_t count = capture->nr_unseen_programs + capture->new_programs.size;

	if (count && (!capture->launch.pid || capture->foreign.rules.asked))
		notify_info(
			&capture->source.sink->notifier,
			"%" PRIu64
			" of the programs that were started ended before their files could be read; any probes in files that were new to the trace were missed",
			count);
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
