// SPDX-License-Identifier: BSD-2-Clause
/* Following processes as they fork, execute and load code. */
#include "capture/targets/targets.h"

#include <bpf/bpf.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "capture/arming.h"
#include "capture/budget/budget.h"
#include "capture/programs.h"
#include "capture/targets/tenure.h"
#include "target/command.h"
#include "target/proc.h"
#include "tracer.skel.h"

/* Scans take at most this share of the time, however often a JIT maps code. */
#define SCAN_TIME_DIVISOR 20
/* Narrow probes take a link for each pair of an object and a root. */
#define MAX_NARROW_ROOTS 8
#define REVIEW_NS (250 * NS_PER_MS)

static bool pid_list_has(const struct pid_list *list, pid_t pid)
{
	for (size_t i = 0; i < list->size; i++)
		if (list->pids[i] == pid)
			return true;
	return false;
}

static int pid_list_add(struct pid_list *list, pid_t pid)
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

static int processes_fd(const struct targets *targets)
{
	return bpf_map__fd(targets->env->programs->bpf->maps.processes);
}

void targets_init(struct targets *targets, const struct collector_env *env, bool follow,
		  bool other_events)
{
	*targets = (struct targets){ .env = env,
				     .follow = follow,
				     .other_events = other_events,
				     .launch = { .child_fd = -1, .listen_fd = -1 },
				     .objects = { .env = env },
				     .reach = { .env = env, .roots = &targets->roots } };
}

int targets_find(struct targets *targets, const pid_t *pids, size_t nr_pids, int epoll_fd,
		 struct tracer_error *error)
{
	int err = 0;

	for (size_t i = 0; !err && i < nr_pids; i++) {
		pid_t pid = proc_find(pids[i], error);

		err = pid < 0 ? pid : roots_add(&targets->roots, pid, epoll_fd, error);
		if (!err && !i)
			proc_command(pid, targets->command, sizeof(targets->command));
	}
	return err;
}

int targets_launch(struct targets *targets, const struct tracer_attach_opts *opts, int epoll_fd,
		   struct tracer_error *error)
{
	int err = launch_hold(&targets->launch, opts, error);
	size_t used = 0;

	for (char *const *word = opts->argv; *word && used < sizeof(targets->command); word++)
		used += (size_t)snprintf(targets->command + used, sizeof(targets->command) - used,
					 "%s%s", used ? " " : "", *word);
	if (!err && epoll_ctl(epoll_fd, EPOLL_CTL_ADD, targets->launch.listen_fd,
			      &(struct epoll_event){ .events = EPOLLIN }))
		return error_system(error, errno, "cannot listen for the command");
	return err ?: roots_add(&targets->roots, targets->launch.pid, epoll_fd, error);
}

static void check_options(struct targets *targets)
{
	targets->checked_options = true;
	for_each_collector(targets->env, collector, check_options)
		collector->ops->check_options(collector);
}

/* Returns 1 if none of the object's code can have run yet, 0 if it may have, or -errno. */
static int tell_attached(const struct targets *targets, const struct sighting *sighting)
{
	int result = 0;

	for_each_collector(targets->env, collector, on_attached) {
		int own = collector->ops->on_attached(collector, sighting);

		if (own < 0)
			return own;
		result |= own;
	}
	return result;
}

/* BPF would never see a zombie's exit, and would trace the next process to get its pid. */
static int add_descendant(pid_t pid, void *ctx)
{
	return pid == getpid() || proc_live_thread(pid) < 0 ? 0 : pid_list_add(ctx, pid);
}

/* Each is added before its children are listed, so that BPF has those that are born later. */
static int add_processes(struct targets *targets, struct pid_list *all, struct tracer_error *error)
{
	int err = 0;

	for (size_t i = 0; !err && i < all->size; i++) {
		err = programs_trace(targets->env->programs, all->pids[i]);
		if (!err && targets->follow &&
		    proc_each_child(all->pids[i], add_descendant, all) == -ENOMEM)
			err = -ENOMEM;
	}
	if (err == -E2BIG)
		return error_set(error, err, "too many processes: the limit is %d",
				 RING_MAX_PROCESSES);
	return err ? error_system(error, err, "cannot note which processes to trace") : 0;
}

/* @all starts with @nr_roots new roots, and goes on with their descendants. */
static void choose_width(struct targets *targets, const struct scan *scan,
			 const struct pid_list *all, size_t nr_roots)
{
	bool may_fork = false, may_move_code = false;

	if (targets->roots.size > MAX_NARROW_ROOTS)
		reach_widen(&targets->reach, "there are many targets");
	if (all->size > nr_roots)
		reach_widen(&targets->reach, "the target has children");
	for (size_t i = 0; i < scan->nr_sightings; i++) {
		if (scan->sightings[i].tid != scan->sightings[i].pid)
			reach_widen(&targets->reach, "the target's first thread has exited");
		may_fork |= scan->sightings[i].object->starts_processes;
		may_move_code |= scan->sightings[i].object->may_move_code;
	}
	/* A fork that may never come is no reason to risk another process's life. */
	if (targets->follow && may_fork && !may_move_code)
		reach_widen(&targets->reach, "the target may fork");
	for (size_t i = 0; !targets->reach.wide && i < nr_roots && i < all->size; i++)
		programs_flag(targets->env->programs, all->pids[i], PROCESS_NARROW);
}

/* Its threads are worth tracing all the same, unless the user asked for what it lacks. */
static int no_probes(struct targets *targets, const struct scan *scan, struct tracer_error *error)
{
	pid_t pid = targets->roots.items[0].pid;
	int err = 0;

	if (scan->open_error) {
		error_system(error, scan->open_error,
			     "cannot open the files that process %d has mapped", pid);
		error_remedy(
			error,
			"run it with sudo, or add CAP_DAC_READ_SEARCH and CAP_CHECKPOINT_RESTORE");
		return scan->open_error;
	}
	for_each_collector(targets->env, collector, on_no_objects)
		err = err ?: collector->ops->on_no_objects(collector, error);
	return err;
}

static void warn_unreadable(struct targets *targets, int err)
{
	if (!err || targets->warned_unreadable)
		return;
	targets->warned_unreadable = true;
	notify_warning(
		targets->env->notifier,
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

static int scan_all(struct scan *scan, const struct pid_list *all)
{
	int err = 0;

	for (size_t i = 0; !err && i < all->size; i++)
		err = scan_process(scan, all->pids[i]) ?: scan_executable(scan, all->pids[i]);
	note_moved_code(scan);
	return err;
}

static int attach_sighted(struct targets *targets, const struct scan *scan)
{
	int err = 0;

	warn_unreadable(targets, scan->open_error);
	for (size_t i = 0; err >= 0 && i < scan->nr_sightings; i++)
		err = object_attach(&targets->reach, scan->sightings[i].object, scan->error);
	for (size_t i = 0; err >= 0 && i < scan->nr_sightings; i++) {
		arming_check(targets->env, &scan->sightings[i]);
		err = tell_attached(targets, &scan->sightings[i]);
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

static int attach_running(struct targets *targets, struct scan *scan, const struct pid_list *all)
{
	bool needs_probes = !targets->other_events && !targets->env->endless;
	int err = needs_probes ? check_some_are_64_bit(all, scan->error) : 0;

	err = err ?: scan_all(scan, all);
	if (!err && needs_probes)
		err = scan->nr_sightings ? check_some_code_is_mapped(scan)
					 : no_probes(targets, scan, scan->error);
	if (err)
		return err;
	if (all->size)
		check_options(targets);
	choose_width(targets, scan, all, targets->roots.size);
	return attach_sighted(targets, scan);
}

struct ahead {
	struct targets *targets;
	struct tracer_error *error;
};

static int attach_ahead(int fd, const char *path, void *ctx)
{
	const struct ahead *ahead = ctx;
	struct object *object = object_table_get(&ahead->targets->objects, fd, path, ahead->error);

	if (!object || (object->attach_ahead &&
			object_attach(&ahead->targets->reach, object, ahead->error) < 0))
		return -ahead->error->code;
	return 0;
}

int targets_attach(struct targets *targets, char *const *argv, struct tracer_error *error)
{
	struct scan scan = { .objects = &targets->objects, .error = error };
	struct pid_list all = { 0 };
	int err = 0;

	for_each_root(&targets->roots, root)
		err = err ?: pid_list_add(&all, root->pid);
	err = err ? error_no_memory(error) : add_processes(targets, &all, error);
	if (!err && !targets->launch.pid)
		err = attach_running(targets, &scan, &all);
	else if (!err && targets->follow)
		reach_widen(&targets->reach, "the command's children are followed");
	else if (!err)
		choose_width(targets, &scan, &all, targets->roots.size);
	if (!err && targets->launch.pid)
		err = command_each_file(argv, attach_ahead, &(struct ahead){ targets, error });
	for_each_collector(targets->env, collector, on_ready)
		err = err ?: collector->ops->on_ready(collector, error);
	free(scan.sightings);
	free(all.pids);
	return err;
}

static void warn(struct targets *targets, const struct tracer_error *error)
{
	notify_warning(targets->env->notifier, "%s%s%s", error->cause, error->remedy[0] ? "; " : "",
		       error->remedy);
}

/* For an endless trace, which finds its targets as they start. */
static int check_newcomer(struct targets *targets, pid_t pid, struct tracer_error *error)
{
	struct scan scan = { .objects = &targets->objects, .error = error };
	int err = scan_all(&scan, &(struct pid_list){ &pid, 1, 1 });

	/* That is about one of its files, which is left out from now on. */
	if (scan.failed) {
		warn(targets, error);
		err = 0;
	}
	if (tenure_note_scan(&targets->objects, &scan, false) && !err)
		err = error_set(error, EAGAIN, "process %d may be about to move its code", pid);
	free(scan.sightings);
	return err;
}

static int attach_added(struct targets *targets, struct scan *scan, const struct pid_list *all)
{
	int err = scan_all(scan, all);

	if (err)
		return err;
	tenure_note_scan(&targets->objects, scan, false);
	if (!targets->checked_options && targets->env->endless)
		check_options(targets);
	choose_width(targets, scan, all, 1);
	for (struct object *object = targets->objects.probed;
	     !targets->reach.wide && !err && object; object = object->next)
		err = object_attach_root(&targets->reach, object, all->pids[0], scan->error);
	return err ?: attach_sighted(targets, scan);
}

static bool is_traced(const struct targets *targets, pid_t pid)
{
	uint32_t flags;

	return !bpf_map_lookup_elem(processes_fd(targets), &pid, &flags);
}

int targets_add(struct targets *targets, pid_t tid, int epoll_fd, struct tracer_error *error)
{
	struct scan scan = { .objects = &targets->objects, .error = error };
	pid_t pid = proc_find(tid, error);
	struct pid_list all = { 0 };
	int err = 0;

	if (pid < 0)
		return pid;
	/* The one that this replaces may have exited just now. */
	targets_gone(targets);
	if (targets->env->endless && !is_traced(targets, pid))
		err = check_newcomer(targets, pid, error);
	err = err ?: roots_add(&targets->roots, pid, epoll_fd, error);
	if (err || is_traced(targets, pid))
		return err;
	targets->env->programs->shared->widening = 1;
	err = pid_list_add(&all, pid) ? error_no_memory(error)
				      : add_processes(targets, &all, error);
	err = err ?: attach_added(targets, &scan, &all);
	/* It is traced, though not by all its probes. */
	if (err && targets->env->endless && is_traced(targets, pid)) {
		warn(targets, error);
		err = transcode_probes_off(targets->env->coder, TRACER_UNKNOWN, NULL);
	}
	free(scan.sightings);
	free(all.pids);
	return err;
}

/* Attaches to an object that was found while tracing, and says if that came too late. */
static void attach_late(struct targets *targets, struct object *object,
			const struct sighting *sighting)
{
	struct tracer_error error;
	int attached = object_attach(&targets->reach, object, &error);

	if (attached < 0)
		warn(targets, &error);
	if (!attached || (attached > 0 && sighting && tell_attached(targets, sighting) > 0))
		return;
	object_mark_gap(object, targets->env->coder);
	object->unarmed |= attached < 0;
	if (attached > 0)
		notify_warning(
			targets->env->notifier,
			"%s may have run before its probes were attached, so its spans are marked partial",
			object->path);
}

/* Returns false if the ring could not wait for @worker. */
static bool rescan(struct targets *targets, pid_t pid, struct worker *worker)
{
	struct tracer_error error;
	struct scan scan = { .objects = &targets->objects, .error = &error, .worker = worker };
	uint32_t flags;
	int err;

	if (bpf_map_lookup_elem(processes_fd(targets), &pid, &flags))
		return true;
	err = scan_process(&scan, pid);
	if (!err && scan.nr_mappings)
		pid_list_remove(&targets->new_programs, pid);
	if (scan.failed)
		warn(targets, &error);
	else if (err != -EAGAIN && proc_live_thread(pid) > 0)
		warn_unreadable(targets, err ?: scan.open_error);
	if (scan.nr_sightings && !(flags & PROCESS_NARROW))
		reach_widen(&targets->reach, "the target has started another program");
	note_moved_code(&scan);
	tenure_note_scan(&targets->objects, &scan, !err && scan.nr_mappings);
	for (size_t i = 0; i < scan.nr_sightings; i++) {
		attach_late(targets, scan.sightings[i].object, &scan.sightings[i]);
		arming_check(targets->env, &scan.sightings[i]);
	}
	free(scan.sightings);
	return err != -EAGAIN;
}

/* What the processes did while the uprobes missed them is news to the collectors. */
static void tell_all_attached(struct targets *targets)
{
	struct tracer_error error;
	struct scan scan = { .objects = &targets->objects, .error = &error };
	pid_t pid = 0;

	for (int i = 0;
	     i < RING_MAX_PROCESSES && !bpf_map_get_next_key(processes_fd(targets), &pid, &pid);
	     i++)
		scan_process(&scan, pid);
	for (size_t i = 0; i < scan.nr_sightings; i++)
		tell_attached(targets, &scan.sightings[i]);
	free(scan.sightings);
}

static void widen_late(struct targets *targets)
{
	bool attached = false;

	reach_widen(&targets->reach, "the target has forked, or its first thread has exited");
	for (struct object *object = targets->objects.probed; object; object = object->next) {
		attached |= !object->attached_wide;
		attach_late(targets, object, NULL);
	}
	if (attached)
		tell_all_attached(targets);
}

void targets_see_lifecycle(struct targets *targets, const struct ring_header *record)
{
	if (record->kind == RING_EXEC)
		pid_list_add(&targets->new_programs, (pid_t)record->pid);
	if (record->kind == RING_EXEC || record->kind == RING_NEW_CODE)
		pid_list_add(&targets->scans_due, (pid_t)record->pid);
	targets->widen_due |= record->kind == RING_WIDEN;
}

void targets_update(struct targets *targets)
{
	struct pid_list *due = &targets->scans_due;
	uint64_t begin_ns, end_ns;
	pid_t pid;
	int caller;

	/* A few at a time: anybody can call. */
	for (int i = 0; i < 16 && (caller = launch_accept(&targets->launch, &pid)) >= 0; i++) {
		rescan(targets, pid, NULL);
		close(caller);
	}
	for (int i = 0; i < 16 && (pid = arming_next_held(targets->env)); i++) {
		rescan(targets, pid, NULL);
		arming_release(targets->env, pid);
	}
	if (targets->widen_due) {
		targets->widen_due = false;
		widen_late(targets);
	}
	if (!due->size || (begin_ns = monotonic_ns()) < targets->scan_after_ns)
		return;
	/* While a scan attaches probes the ring is read, and may ask for more, of that process too.
	 */
	for (size_t left = due->size; left && due->size; left--) {
		pid = due->pids[--due->size];
		if (!rescan(targets, pid, targets->env->worker)) {
			pid_list_add(due, pid);
			break;
		}
	}
	if (!due->size) {
		targets->nr_unseen_programs += targets->new_programs.size;
		targets->new_programs.size = 0;
	}
	end_ns = monotonic_ns();
	targets->scan_after_ns =
		end_ns + min_u64((end_ns - begin_ns) * SCAN_TIME_DIVISOR, 100 * NS_PER_MS);
}

void targets_rescan_next(struct targets *targets)
{
	int fd = processes_fd(targets);

	if (!bpf_map_get_next_key(fd, &targets->last_rescanned, &targets->last_rescanned) ||
	    !bpf_map_get_next_key(fd, NULL, &targets->last_rescanned))
		pid_list_add(&targets->scans_due, targets->last_rescanned);
}

/* A launched program with probes of our own waits to be scanned, so those are never missed. */
static void report_unseen(const struct targets *targets)
{
	uint64_t count = targets->nr_unseen_programs + targets->new_programs.size;

	if (count && (!targets->launch.pid || targets->env->wants_unannounced))
		notify_info(
			targets->env->notifier,
			"%" PRIu64
			" of the programs that were started ended before their files could be read; any probes in files that were new to the trace were missed",
			count);
}

int targets_finish(struct targets *targets)
{
	arming_report(targets->env, targets->objects.probed);
	report_unseen(targets);
	if (targets->env->endless)
		return 0;
	if (targets->launch.pid || !targets->objects.probed)
		check_options(targets);
	if (targets->launch.pid || targets->objects.probed || !targets->env->wants_unannounced)
		return 0;
	return transcode_probes_off(targets->env->coder, TRACER_UNKNOWN, NULL);
}

static void want_scan(pid_t pid, void *ctx)
{
	struct targets *targets = ctx;

	if (pid) {
		pid_list_add(&targets->scans_due, pid);
		return;
	}
	for (int i = 0;
	     i < RING_MAX_PROCESSES && !bpf_map_get_next_key(processes_fd(targets), &pid, &pid);
	     i++)
		pid_list_add(&targets->scans_due, pid);
}

/* A launched command's end is the trace's. Otherwise it lasts while any descendant does. */
static bool none_left(struct targets *targets)
{
	pid_t pid;

	if (targets->roots.size || targets->launch.pid)
		return !targets->roots.size;
	while (!bpf_map_get_next_key(processes_fd(targets), NULL, &pid)) {
		if (proc_live_thread(pid) > 0)
			return false;
		bpf_map_delete_elem(processes_fd(targets), &pid);
	}
	return true;
}

/* With no target left, the next one starts as the first did. */
static void give_back(struct targets *targets, uint64_t now_ns)
{
	bool no_targets = none_left(targets);

	targets->review_ns = now_ns + REVIEW_NS;
	tenure_review(
		&targets->objects,
		&(struct tenure_review){ no_targets, targets->scans_due.size, want_scan, targets });
	targets->reach.wide &= !no_targets;
	if (no_targets)
		budget_forget_load(targets->env->budget);
}

static bool reattach(struct targets *targets, int group)
{
	struct tracer_error error;
	int attached = 1;

	for (struct object *object = targets->objects.probed; object && attached > 0;
	     object = object->next)
		attached = object_attach_group(&targets->reach, object, group, &error);
	if (attached < 0)
		warn(targets, &error);
	return attached > 0;
}

int targets_resume_probes(struct targets *targets)
{
	int group, err = 0;

	while (!err && (group = budget_next_due(targets->env)) >= 0)
		err = budget_resume(targets->env, group, reattach(targets, group));
	return err;
}

bool targets_gone(struct targets *targets)
{
	uint64_t now_ns;
	pid_t pid;

	while ((pid = roots_take_exited(&targets->roots))) {
		/* BPF has done this, unless the process exited before it was added. */
		bpf_map_delete_elem(processes_fd(targets), &pid);
		targets->review_ns = 0;
		if (targets->env->endless)
			tenure_forget_root(&targets->objects, pid);
	}
	if (!targets->env->endless)
		return none_left(targets);
	now_ns = monotonic_ns();
	if (now_ns >= targets->review_ns)
		give_back(targets, now_ns);
	return false;
}

void targets_release(struct targets *targets, struct links *to_close)
{
	launch_close(&targets->launch);
	object_table_release(&targets->objects, to_close);
	roots_release(&targets->roots);
	free(targets->scans_due.pids);
	free(targets->new_programs.pids);
}
