// SPDX-License-Identifier: BSD-2-Clause
/* What /proc and the cgroup file system say of whom a name stands for. */
#include "target/selector.h"

#include <dirent.h>
#include <fnmatch.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "target/proc.h"

/* The kernel keeps this much of a program's name. */
#define COMM_BYTES 15
#define DELETED " (deleted)"
#define MAX_ANCESTORS 256

#define for_each_word(list, each) for (const char *const *each = (list); each && *each; each++)

struct text_name selector_describe(const struct selector *selector)
{
	const char *const *lists[] = { selector->names, selector->cgroups, selector->units };
	static const char *const leads[] = { "called", "in the cgroup", "in the unit" };
	struct text_name text = { "a process" };
	const char *joint = "";

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		for_each_word(lists[i], word) {
			size_t used = strlen(text.s);

			snprintf(text.s + used, sizeof(text.s) - used, "%s %s \"%s\"", joint,
				 leads[i], *word);
			joint = ", or";
		}
	}
	return text;
}

/* After an upgrade it is still the path that the program was started by. */
static bool read_executable(pid_t tid, char path[PATH_MAX])
{
	char link[32];
	ssize_t size;

	snprintf(link, sizeof(link), "/proc/%d/exe", tid);
	size = readlink(link, path, PATH_MAX - 1);
	path[size > 0 ? size : 0] = '\0';
	if (size > (ssize_t)strlen(DELETED) && !strcmp(path + size - strlen(DELETED), DELETED))
		path[size - strlen(DELETED)] = '\0';
	return size > 0;
}

/* A script's name follows its interpreter's. */
static bool is_in_command(pid_t pid, const char *name)
{
	char words[PATH_MAX];
	ssize_t size = read_text(words, sizeof(words), "/proc/%d/cmdline", pid);

	for (const char *word = words; word < words + size; word += strlen(word) + 1)
		if (!strcmp(basename(word), name))
			return true;
	return false;
}

static bool is_path_of(const char *path, const char *executable)
{
	char resolved[PATH_MAX];

	return !strcmp(realpath(path, resolved) ?: path, executable);
}

static bool has_name(const char *const *names, pid_t pid)
{
	char comm[80], executable[PATH_MAX];
	ssize_t size = read_text(comm, sizeof(comm), "/proc/%d/comm", pid);

	if (size <= 0)
		return false;
	comm[size - 1] = '\0';
	read_executable(pid, executable);
	for_each_word(names, name) {
		if (strchr(*name, '/') && is_path_of(*name, executable))
			return true;
		if (!strcmp(*name, comm) || !strcmp(*name, basename(executable)))
			return true;
		if (strlen(comm) == COMM_BYTES && !strncmp(*name, comm, COMM_BYTES) &&
		    is_in_command(pid, *name))
			return true;
	}
	return false;
}

static bool is_unit(const char *const *units, const char *folder)
{
	char service[NAME_MAX + sizeof(".service")];

	/* systemd escapes so a name that could clash with one of the kernel's files. */
	folder += *folder == '_';
	for_each_word(units, unit) {
		snprintf(service, sizeof(service), "%s.service", *unit);
		if (!fnmatch(service, folder, FNM_NOESCAPE) ||
		    (strchr(folder, '.') && !fnmatch(*unit, folder, FNM_NOESCAPE)))
			return true;
	}
	return false;
}

/* systemd gives each unit a cgroup of its name, in the unified hierarchy or in one of its own. */
static bool is_in_unit(const char *const *units, pid_t pid)
{
	char text[4 * PATH_MAX], *lines = text, *line, *folder;

	read_text(text, sizeof(text), "/proc/%d/cgroup", pid);
	while ((line = strsep(&lines, "\n"))) {
		if (strncmp(line, "0::", strlen("0::")) != 0 && !strstr(line, ":name=systemd:"))
			continue;
		strsep(&line, "/");
		while ((folder = strsep(&line, "/")))
			if (is_unit(units, folder))
				return true;
	}
	return false;
}

bool selector_names(const struct selector *selector, pid_t pid)
{
	return (selector->names && has_name(selector->names, pid)) ||
	       (selector->units && is_in_unit(selector->units, pid));
}

bool selector_may_take(pid_t pid)
{
	uint64_t start_code, start_stack;

	if (proc_live_thread(pid) < 0 || !proc_layout(pid, &start_code, &start_stack) ||
	    !start_code)
		return false;
	for (int i = 0; pid && i < MAX_ANCESTORS; i++, pid = proc_parent(pid))
		if (pid == getpid())
			return false;
	return true;
}

static int each_listed(const char *folder, selected_fn fn, void *ctx)
{
	char path[PATH_MAX + sizeof("/cgroup.procs")], line[32];
	int result = 0;
	FILE *list;

	snprintf(path, sizeof(path), "%s/cgroup.procs", folder);
	list = fopen(path, "re");
	if (!list)
		return 0;
	while (!result && fgets(line, sizeof(line), list)) {
		pid_t pid = (pid_t)strtol(line, NULL, 10);

		/* One from outside our PID namespace is listed as 0. */
		result = pid > 0 ? fn(pid, ctx) : 0;
	}
	fclose(list);
	return result;
}

/* @folder has room for PATH_MAX bytes, and is put back as it was. */
static int each_below(char *folder, selected_fn fn, void *ctx)
{
	int result = each_listed(folder, fn, ctx);
	size_t size = strlen(folder);
	DIR *dir = opendir(folder);
	struct dirent *entry;

	while (dir && !result && (entry = readdir(dir))) {
		if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
		    strcmp(entry->d_name, "..") != 0 &&
		    snprintf(folder + size, PATH_MAX - size, "/%s", entry->d_name) <
			    (int)(PATH_MAX - size))
			result = each_below(folder, fn, ctx);
		folder[size] = '\0';
	}
	if (dir)
		closedir(dir);
	return result;
}

static bool find_cgroup(const char *path, char folder[PATH_MAX])
{
	static const char *const roots[] = { "", "/sys/fs/cgroup/", "/sys/fs/cgroup/unified/",
					     "/sys/fs/cgroup/systemd/" };
	struct statfs status;

	for (size_t i = 0; i < ARRAY_SIZE(roots); i++) {
		snprintf(folder, PATH_MAX, "%s%s", roots[i], path);
		if (!statfs(folder, &status) &&
		    (status.f_type == CGROUP2_SUPER_MAGIC || status.f_type == CGROUP_SUPER_MAGIC))
			return true;
	}
	return false;
}

int selector_each_in_cgroups(const struct selector *selector, selected_fn fn, void *ctx)
{
	char folder[PATH_MAX];
	int result = 0;

	for_each_word(selector->cgroups, path)
		if (!result && find_cgroup(*path, folder))
			result = each_below(folder, fn, ctx);
	return result;
}

struct search {
	const struct selector *selector;
	selected_fn fn;
	void *ctx;
};

static int offer(pid_t pid, void *ctx)
{
	const struct search *search = ctx;

	return selector_may_take(pid) ? search->fn(pid, search->ctx) : 0;
}

static int offer_if_named(pid_t pid, void *ctx)
{
	const struct search *search = ctx;

	return selector_names(search->selector, pid) ? offer(pid, ctx) : 0;
}

int selector_each(const struct selector *selector, selected_fn fn, void *ctx)
{
	struct search search = { selector, fn, ctx };
	int result = selector_each_in_cgroups(selector, offer, &search);

	if (result || (!selector->names && !selector->units))
		return result;
	return proc_each_process(offer_if_named, &search);
}
