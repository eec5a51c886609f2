// SPDX-License-Identifier: BSD-2-Clause
/* Keeping up with the rings of running processes. */
#include "ocaml/processes.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "ocaml/find.h"

/* Other domains write on for a moment after the event that says that the runtime has stopped. */
#define LINGER_NS (100 * NS_PER_MS)

struct ocaml_process {
	struct runtime runtime;
	int pidfd;	/* -1 if it had gone already, or its pid is of another namespace */
	int layout_err; /* the runtime fills in its file's header some time after creating it */
	bool ended;	/* as seen before the last look, which therefore found all there is */
};

bool processes_has(const struct ocaml_processes *processes, pid_t pid)
{
	for (size_t i = 0; i < processes->size; i++)
		if (processes->items[i]->runtime.pid == pid)
			return true;
	return false;
}

static int refuse(struct ocaml_processes *processes)
{
	if (processes->over_limit)
		return 0;
	processes->over_limit = true;
	notify_warning(&processes->shared.sites.sink->notifier,
		       "the runtime events of at most %d OCaml processes are read at a time",
		       OCAML_MAX_PROCESSES);
	return ocaml_lose(&processes->shared, monotonic_ns(), TRACER_LOSS_LIMIT);
}

int processes_add(struct ocaml_processes *processes, pid_t pid, int fd)
{
	bool full = processes->size == OCAML_MAX_PROCESSES;
	struct ocaml_process *process = full ? NULL : calloc(1, sizeof(*process));

	if (!process) {
		close(fd);
		return full ? refuse(processes) : -ENOMEM;
	}
	process->runtime = (struct runtime){ .shared = &processes->shared,
					     .file.fd = fd,
					     .pid = pid,
					     .clock_offset_ns = ocaml_clock_offset_ns(pid) };
	process->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	process->layout_err = -ENOEXEC;
	processes->items[processes->size++] = process;
	return 0;
}

static bool has_ended(const struct ocaml_process *process)
{
	const struct runtime *runtime = &process->runtime;

	if (process->pidfd >= 0)
		return poll(&(struct pollfd){ .fd = process->pidfd, .events = POLLIN }, 1, 0) > 0;
	return runtime->stopped && monotonic_ns() - runtime->last_ns > LINGER_NS;
}

static int report_unreadable(struct ocaml_processes *processes, const struct ocaml_process *process)
{
	/* It was ended between creating the file and filling it in. */
	if (process->layout_err == -ENOEXEC && !process->runtime.file.metadata.version)
		return 0;
	notify_warning(&processes->shared.sites.sink->notifier,
		       "the runtime events of OCaml process %d were not read: %s",
		       process->runtime.pid,
		       process->layout_err == -EPROTONOSUPPORT
			       ? "they are of a version that this tracer does not know"
			       : "the header of their file is damaged");
	return ocaml_lose(&processes->shared, monotonic_ns(), TRACER_LOSS_DAMAGE);
}

static int look(struct ocaml_processes *processes, struct ocaml_process *process, bool last)
{
	struct runtime *runtime = &process->runtime;

	process->ended = has_ended(process);
	runtime->may_defer = !last && !process->ended;
	runtime->from_ns = max_u64(runtime->from_ns, processes->start_ns);
	if (process->layout_err)
		process->layout_err = ring_file_init(&runtime->file, runtime->file.fd);
	if (!process->layout_err)
		return runtime_look(runtime, 0);
	return runtime->may_defer ? 0 : report_unreadable(processes, process);
}

int processes_look(struct ocaml_processes *processes, bool last)
{
	int err = 0;

	for (size_t i = 0; i < processes->size && !err; i++)
		err = look(processes, processes->items[i], last);
	return err;
}

static void drop(struct ocaml_processes *processes, size_t index)
{
	struct ocaml_process *process = processes->items[index];

	processes->items[index] = processes->items[--processes->size];
	runtime_release(&process->runtime);
	if (process->pidfd >= 0)
		close(process->pidfd);
	free(process);
}

int processes_read(struct ocaml_processes *processes)
{
	int err = 0;

	processes->next_ns = 0;
	processes->behind = processes->active = false;
	for (size_t i = processes->size; i-- && !err;) {
		struct ocaml_process *process = processes->items[i];
		struct runtime *runtime = &process->runtime;
		uint64_t last_ns = runtime->last_ns;

		err = runtime_read(runtime, processes->size);
		processes->active |= runtime->last_ns != last_ns;
		if (runtime->next_ns) {
			processes->behind |= !runtime->waiting;
			if (!processes->next_ns || runtime->next_ns < processes->next_ns)
				processes->next_ns = runtime->next_ns;
		} else if (process->ended && !err) {
			err = runtime_end(runtime);
			if (processes->spool.dir)
				spool_remove_file(&processes->spool, runtime->pid);
			drop(processes, i);
		}
	}
	return err;
}

void processes_release(struct ocaml_processes *processes)
{
	while (processes->size)
		drop(processes, processes->size - 1);
	ocaml_shared_release(&processes->shared);
	spool_close(&processes->spool);
}
