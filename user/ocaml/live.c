// SPDX-License-Identifier: BSD-2-Clause
/*
 * Finding rings and reading them on a timer, since their writers wake nobody. Those of a launched
 * command appear in the spool. All others are looked for in the mappings of their processes.
 */
#include "ocaml/live.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "ocaml/find.h"
#include "ocaml/link.h"
#include "ocaml/processes.h"
#include "ocaml/watch.h"
#include "target/command.h"
#include "target/proc.h"

#define IDLE_PERIOD_NS (10 * NS_PER_MS)
#define ACTIVE_PERIOD_NS (2 * NS_PER_MS)
/* An event's time is taken before the event shows. */
#define SLACK_NS (5 * NS_PER_MS)
/* A new process is looked at this long, ever more rarely, for its runtime to start. */
#define SEARCH_NS NS_PER_S
#define MAX_SEARCHES 256
#define MAX_GENERATIONS 64
/* For a command that was told to stop just before the cursor was freed. */
#define EXIT_WAIT_MS 300
#define EXIT_POLL_MS 10

struct search {
	pid_t pid;
	uint64_t since_ns;
	uint64_t due_ns;
};

struct live {
	struct source source;
	struct ocaml_processes processes;
	const struct source *tracer;
	bool follow;
	bool stopping; /* the last look has been taken */
	int err;       /* from a call that cannot return it */
	uint64_t due_ns;
	uint64_t now_ns; /* before the last look */

	struct search searches[MAX_SEARCHES];
	size_t nr_searches;
	uint64_t nr_found; /* by those searches */
	unsigned int generation;

	pid_t child;
	struct map family; /* the pids that may have the spool in their environment */
	size_t prune_at;
	struct watch *watch;
	struct map programs;
	bool turns_on;	/* the command's events */
	DIR *start_dir; /* the command's, if its own process has a link there from the start */
};

struct ring_path {
	char text[96];
};

static struct ring_path ring_path(const struct live *live, pid_t pid)
{
	struct ring_path path;

	snprintf(path.text, sizeof(path.text), "%s/%d.events", live->processes.spool.path, pid);
	return path;
}

static struct live *live_of(struct source *source)
{
	return container_of(source, struct live, source);
}

static void wake_at(struct live *live, uint64_t due_ns)
{
	const struct itimerspec when = { .it_value = { (time_t)(due_ns / NS_PER_S),
						       (long)(due_ns % NS_PER_S) } };

	live->due_ns = due_ns;
	timerfd_settime(live->source.fd, TFD_TIMER_ABSTIME, &when, NULL);
}

/* Returns 1 if @pid has a ring, 0 if it has none, -ESRCH if it is gone, or -ENOMEM. */
static int open_mapped(struct live *live, pid_t pid)
{
	int fd = processes_has(&live->processes, pid) ? -ENOENT : ocaml_open_mapped(pid);

	if (fd >= 0)
		return processes_add(&live->processes, pid, fd) ? -ENOMEM : 1;
	if (fd == -ENOENT || fd == -ESRCH)
		return fd == -ESRCH ? fd : 0;
	/* Whoever attaches to a process that cannot be looked into says so. */
	if (fd == -EPERM)
		notify_warning(
			&live->source.sink->notifier,
			"cannot open the OCaml runtime events of process %d; that takes CAP_DAC_READ_SEARCH, or CAP_CHECKPOINT_RESTORE if the file was deleted",
			pid);
	return -ESRCH;
}

static int run_searches(struct live *live)
{
	for (size_t i = live->nr_searches; i--;) {
		struct search *search = &live->searches[i];
		uint64_t age_ns = live->now_ns - min_u64(search->since_ns, live->now_ns);
		int found;

		if (live->now_ns < search->due_ns && !live->stopping)
			continue;
		found = open_mapped(live, search->pid);
		if (found == -ENOMEM)
			return found;
		live->nr_found += found > 0;
		search->due_ns = live->now_ns + age_ns;
		if (found || age_ns > SEARCH_NS)
			*search = live->searches[--live->nr_searches];
	}
	return 0;
}

static int open_spooled(pid_t pid, void *ctx)
{
	struct live *live = ctx;
	struct ocaml_processes *processes = &live->processes;
	int fd;

	if (processes_has(processes, pid))
		return 0;
	if (!live->follow && pid != live->child) {
		if (kill(pid, 0) && errno == ESRCH)
			spool_remove_file(&processes->spool, pid);
		return 0;
	}
	fd = spool_open_file(&processes->spool, pid);
	return fd < 0 ? 0 : processes_add(processes, pid, fd);
}

static int look(struct live *live)
{
	struct ocaml_processes *processes = &live->processes;
	int err;

	live->now_ns = monotonic_ns();
	err = processes->spool.dir ? spool_each(&processes->spool, open_spooled, live)
				   : run_searches(live);
	return err ? err : processes_look(processes, live->stopping);
}

static void live_stop(struct source *source)
{
	struct live *live = live_of(source);

	if (live->stopping)
		return;
	live->stopping = true;
	live->err = look(live);
	wake_at(live, 1);
}

/* Outside the spool, a child's file goes when the child does. */
static int report_missed_children(struct live *live)
{
	struct ocaml_shared *shared = &live->processes.shared;

	if (!live->follow || live->processes.spool.dir || shared->nr_forks <= live->nr_found)
		return 0;
	notify_warning(&live->source.sink->notifier,
		       "the runtime events of %lu forked OCaml processes were not found in time",
		       shared->nr_forks - live->nr_found);
	return ocaml_lose(shared, live->now_ns, TRACER_LOSS_PROBES_OFF);
}

static int live_fill(struct source *source, struct tracer_error *error)
{
	struct live *live = live_of(source);
	struct ocaml_processes *processes = &live->processes;
	int err;

	if (live->tracer->done)
		live_stop(source);
	if (monotonic_ns() < live->due_ns)
		return 0;
	err = live->stopping ? live->err : look(live);
	if (!err)
		err = processes_read(processes);
	source->done = live->stopping && !processes->next_ns;
	if (!err && source->done)
		err = report_missed_children(live);
	if (err)
		return error_no_memory(error);
	source->watermark_ns = min_u64(live->now_ns - SLACK_NS,
				       processes->next_ns ? processes->next_ns : UINT64_MAX);
	if (source->done)
		wake_at(live, 0);
	else if (processes->behind)
		wake_at(live, 1);
	else
		wake_at(live,
			live->now_ns + (processes->active || live->nr_searches ? ACTIVE_PERIOD_NS
									       : IDLE_PERIOD_NS));
	return 0;
}

/* Forgets those that have exited. Returns whether any is left. */
static bool prune_family(struct live *live)
{
	struct map left = { 0 };

	map_for_each(&live->family, slot)
		if (proc_live_thread((pid_t)slot->key) > 0 && map_put(&left, slot->key, live)) {
			map_release(&left);
			return true;
		}
	map_release(&live->family);
	live->family = left;
	live->prune_at = 2 * left.size + 1024;
	return left.size;
}

static void live_saw_process(struct source *source, pid_t pid)
{
	struct live *live = live_of(source);

	if (live->processes.spool.dir) {
		if (live->family.size >= live->prune_at)
			prune_family(live);
		map_put(&live->family, (uint64_t)pid, live);
	} else if ((live->follow || pid == live->child) && live->nr_searches < MAX_SEARCHES) {
		live->searches[live->nr_searches++] = (struct search){ pid, monotonic_ns(), 0 };
	}
}

static bool family_lives_on(struct live *live)
{
	for (int waited_ms = 0; prune_family(live); waited_ms += EXIT_POLL_MS) {
		if (waited_ms >= EXIT_WAIT_MS)
			return true;
		poll(NULL, 0, EXIT_POLL_MS);
	}
	return false;
}

/* It is searched for, since the command's pid is not known if the attach failed. */
static void remove_first_link(struct live *live)
{
	for (struct dirent *entry; (entry = readdir(live->start_dir));) {
		pid_t pid = ocaml_name_pid(entry->d_name);

		if (pid && proc_live_thread(pid) <= 0)
			link_remove(dirfd(live->start_dir), ring_path(live, pid).text);
	}
	closedir(live->start_dir);
}

static void close_spool(struct live *live)
{
	struct ocaml_processes *processes = &live->processes;
	bool in_use = family_lives_on(live);

	if (watch_free(live->watch))
		notify_info(
			&live->source.sink->notifier,
			"the command's OCaml children had PID.events in their working directories a moment late; if one failed to open it, set " OCAML_DIR
			"=.");
	if (live->start_dir)
		remove_first_link(live);
	if (!in_use)
		spool_remove(&processes->spool);
	else if (processes->shared.sites.texts.size)
		notify_info(
			&live->source.sink->notifier,
			"processes that are still running keep their OCaml runtime events in %s; remove it once they have exited",
			processes->spool.path);
}

static void live_free(struct source *source)
{
	struct live *live = live_of(source);

	if (live->processes.spool.dir)
		close_spool(live);
	map_release(&live->programs);
	processes_release(&live->processes);
	map_release(&live->family);
	close(source->fd);
	free(live);
}

struct source *ocaml_live_new(const struct tracer_attach_opts *opts, struct record_sink *sink,
			      struct tracer_error *error)
{
	struct live *live = calloc(1, sizeof(*live));

	if (!live) {
		error_no_memory(error);
		return NULL;
	}
	live->source = (struct source){
		.fill = live_fill,
		.stop = live_stop,
		.free = live_free,
		.saw_process = live_saw_process,
		.sink = sink,
		.fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK),
	};
	if (live->source.fd < 0) {
		error_system(error, errno, "cannot make a timer");
		free(live);
		return NULL;
	}
	live->processes.shared.sites.sink = sink;
	live->processes.shared.no_fields = opts->no_fields;
	live->follow = !opts->no_follow;
	return &live->source;
}

static int attach_tree(pid_t pid, void *ctx)
{
	struct live *live = ctx;
	int result = open_mapped(live, pid);

	if (result >= 0 && live->follow && live->generation < MAX_GENERATIONS) {
		live->generation++;
		result = proc_each_child(pid, attach_tree, live);
		live->generation--;
	}
	return result == -ENOMEM ? result : 0;
}

int ocaml_live_attach(struct source *source, pid_t pid, struct tracer_error *error)
{
	struct live *live = live_of(source);
	size_t before = live->processes.size;

	return attach_tree(pid, live) ? error_no_memory(error)
				      : (int)(live->processes.size - before);
}

/* As env(1) or a shell's command does. */
static bool sets_variable(char *const *argv, const char *assignment)
{
	for (; *argv; argv++)
		if (strstr(*argv, assignment))
			return true;
	return false;
}

static int wants_link(int fd, const char *path, void *programs)
{
	bool wanted = link_program_wants(fd, programs);

	(void)path;
	close(fd);
	return wanted;
}

bool ocaml_live_prepare(struct source *source, char *const *argv)
{
	struct live *live = live_of(source);
	struct spool *spool = &live->processes.spool;
	int err;

	/* Somebody who asks for the files gets them where OCaml would put them. */
	if (sets_variable(argv, OCAML_DIR "=") || sets_variable(argv, OCAML_PRESERVE "="))
		return true;
	live->turns_on = true;
	if (getenv(OCAML_DIR) || getenv(OCAML_PRESERVE))
		return true;
	err = spool_open(spool);
	if (err) {
		notify_info(
			&source->sink->notifier,
			"OCaml's runtime events are left off: cannot make a directory in /dev/shm or /tmp: %s",
			strerror(-err));
		live->turns_on = false;
		return false;
	}
	if (argv[0] && command_each_file(argv, wants_link, &live->programs))
		live->start_dir = opendir(".");
	live->watch = watch_new(spool, &live->programs);
	return true;
}

int ocaml_live_set_child_up(const struct source *source)
{
	const struct live *live = container_of(source, struct live, source);
	const struct spool *spool = &live->processes.spool;

	if (spool->dir && (setenv(OCAML_DIR, spool->path, 1) || setenv(OCAML_PRESERVE, "1", 1)))
		return -errno;
	/* Where this fails, the program could not have made its ring either. */
	if (live->start_dir) {
		struct ring_path path = ring_path(live, getpid());

		(void)!symlinkat(path.text, dirfd(live->start_dir), basename(path.text));
	}
	/* A runtime that cannot create its ring aborts. */
	if (!live->turns_on || getenv(OCAML_START) || access(getenv(OCAML_DIR) ?: ".", W_OK | X_OK))
		return 0;
	return putenv(OCAML_STARTED_BY_US) ? -errno : 0;
}

void ocaml_live_start(struct source *source, const struct source *tracer, uint64_t start_ns,
		      pid_t child)
{
	struct live *live = live_of(source);

	watch_start(live->watch);
	live->tracer = tracer;
	live->child = child;
	live->processes.start_ns = source->watermark_ns = start_ns;
	if (child)
		live_saw_process(source, child);
	wake_at(live, 1);
}
