// SPDX-License-Identifier: BSD-2-Clause
/* Reading what /proc says of a process and its threads. */
#include "target/proc.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

ssize_t read_text(char *text, size_t size, const char *path_fmt, ...)
{
	char path[128];
	va_list args;
	ssize_t got;
	int fd;

	va_start(args, path_fmt);
	vsnprintf(path, sizeof(path), path_fmt, args);
	va_end(args);
	text[0] = '\0';
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return -errno;
	got = read(fd, text, size - 1);
	if (got < 0)
		got = -errno;
	else
		text[got] = '\0';
	close(fd);
	return got;
}

/* Not the process's own file, for which the kernel adds up all the threads. */
static ssize_t read_thread_stat(char *text, size_t size, pid_t tid)
{
	return read_text(text, size, "/proc/%d/task/%d/stat", tid, tid);
}

/* The state letter and the parent, which follow a name that may hold anything. */
static bool read_stat(pid_t tid, char *state, pid_t *parent)
{
	char text[256];
	const char *rest =
		read_thread_stat(text, sizeof(text), tid) > 0 ? strrchr(text, ')') : NULL;

	if (!rest || strlen(rest) < sizeof(") S 1") - 1)
		return false;
	*state = rest[2];
	*parent = (pid_t)strtol(rest + 3, NULL, 10);
	return true;
}

/* Calls @fn for each entry of @folder that is a number. */
static int each_id(const char *folder, int (*fn)(pid_t id, void *ctx), void *ctx)
{
	DIR *dir = opendir(folder);
	struct dirent *entry;
	int result = 0;

	if (!dir)
		return errno == ENOENT ? -ESRCH : -errno;
	while (!result && (entry = readdir(dir))) {
		pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);

		result = id > 0 ? fn(id, ctx) : 0;
	}
	closedir(dir);
	return result;
}

static int each_thread(pid_t pid, int (*fn)(pid_t tid, void *ctx), void *ctx)
{
	char folder[32];

	snprintf(folder, sizeof(folder), "/proc/%d/task", pid);
	return each_id(folder, fn, ctx);
}

static int if_alive(pid_t tid, void *ctx)
{
	pid_t parent;
	char state;

	(void)ctx;
	return read_stat(tid, &state, &parent) && state != 'Z' && state != 'X' ? tid : 0;
}

pid_t proc_live_thread(pid_t pid)
{
	pid_t tid = if_alive(pid, NULL) ? pid : each_thread(pid, if_alive, NULL);

	return tid > 0 ? tid : -ESRCH;
}

pid_t proc_find(pid_t tid, struct tracer_error *error)
{
	char status[1024];
	const char *line = read_text(status, sizeof(status), "/proc/%d/status", tid) > 0
				   ? strstr(status, "\nTgid:")
				   : NULL;
	pid_t pid = line ? (pid_t)strtol(line + strlen("\nTgid:"), NULL, 10) : 0;

	if (pid > 0 && proc_live_thread(pid) > 0)
		return pid;
	error_set(error, ESRCH, "no such process: %d%s", tid, pid > 0 ? " has exited" : "");
	error_remedy(
		error,
		"find its id with `ps` or `pgrep NAME`; for a process in a container, give the id that it has outside");
	return -ESRCH;
}

void proc_command(pid_t pid, char *text, size_t size)
{
	ssize_t got = read_text(text, size, "/proc/%d/cmdline", proc_live_thread(pid));

	while (got > 0 && !text[got - 1])
		got--;
	for (ssize_t i = 0; i < got; i++)
		if (!text[i])
			text[i] = ' ';
}

bool proc_stat_numbers(pid_t tid, int first, uint64_t *numbers, size_t count)
{
	char text[1024], *field;

	read_thread_stat(text, sizeof(text), tid);
	/* The name is the second field, and may hold anything. */
	field = strrchr(text, ')');
	for (int i = 2; field && i < first; i++)
		field = strchr(field + 1, ' ');
	for (size_t i = 0; field && i < count; i++)
		numbers[i] = strtoull(field, &field, 10);
	return field;
}

bool proc_layout(pid_t pid, uint64_t *start_code, uint64_t *start_stack)
{
	uint64_t numbers[3];

	if (!proc_stat_numbers(proc_live_thread(pid), 26, numbers, ARRAY_SIZE(numbers)))
		return false;
	*start_code = numbers[0];
	*start_stack = numbers[2];
	return true;
}

bool proc_clock_offset(pid_t pid, int64_t *offset_ns)
{
	const char *clock = "monotonic";
	char text[128], *rest;
	uint64_t seconds;

	if (pid)
		read_text(text, sizeof(text), "/proc/%d/timens_offsets", pid);
	else
		read_text(text, sizeof(text), "/proc/self/timens_offsets");
	if (strncmp(text, clock, strlen(clock)) != 0)
		return false;
	seconds = (uint64_t)strtoll(text + strlen(clock), &rest, 10);
	*offset_ns = (int64_t)(seconds * NS_PER_S + strtoull(rest, NULL, 10));
	return true;
}

struct child_search {
	pid_t pid;
	int (*fn)(pid_t child, void *ctx);
	void *ctx;
};

static int children_of_thread(pid_t tid, void *ctx)
{
	struct child_search *search = ctx;
	char path[64], *word = NULL;
	size_t capacity = 0;
	int result = 0;
	FILE *list;

	snprintf(path, sizeof(path), "/proc/%d/task/%d/children", search->pid, tid);
	list = fopen(path, "re");
	if (!list)
		return 0;
	while (!result && getdelim(&word, &capacity, ' ', list) > 0)
		result = search->fn((pid_t)strtol(word, NULL, 10), search->ctx);
	free(word);
	fclose(list);
	return result;
}

static int if_child(pid_t pid, void *ctx)
{
	struct child_search *search = ctx;
	pid_t parent;
	char state;

	return read_stat(pid, &state, &parent) && parent == search->pid
		       ? search->fn(pid, search->ctx)
		       : 0;
}

int proc_each_child(pid_t pid, int (*fn)(pid_t child, void *ctx), void *ctx)
{
	struct child_search search = { pid, fn, ctx };

	/* Not every kernel is built with these lists. */
	if (!access("/proc/thread-self/children", R_OK))
		return each_thread(pid, children_of_thread, &search);
	return proc_each_process(if_child, &search);
}

int proc_each_process(int (*fn)(pid_t pid, void *ctx), void *ctx)
{
	return each_id("/proc", fn, ctx);
}

pid_t proc_parent(pid_t pid)
{
	pid_t parent;
	char state;

	return read_stat(pid, &state, &parent) ? parent : 0;
}

int proc_open_memory(pid_t tid, int access)
{
	char path[32];
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/mem", tid);
	fd = open(path, access | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}
