// SPDX-License-Identifier: BSD-2-Clause
/* A process's mappings, and opening the files behind them. */
#include "target/maps.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "target/proc.h"
#include "target/worker.h"

/* "start-end perms offset major:minor inode path" */
static bool parse_mapping(char *line, char permission, struct proc_mapping *mapping)
{
	mapping->start = strtoull(line, &line, 16);
	mapping->end = strtoull(line + 1, &line, 16);
	if (strlen(line) < sizeof(" r-xp") || !memchr(line + 1, permission, 4))
		return false;
	mapping->offset = strtoull(line + 5, &line, 16);
	mapping->device = strtoull(line, &line, 16) << 32;
	if (*line != ':')
		return false;
	mapping->device |= strtoull(line + 1, &line, 16);
	mapping->inode = strtoull(line, &line, 10);
	mapping->path = line + strspn(line, " ");
	return true;
}

bool is_system_library(const char *path)
{
	return (!strncmp(path, "/lib", 4) || !strncmp(path, "/usr/lib", 8)) &&
	       strstr(basename(path), ".so");
}

static bool is_file(const struct proc_mapping *mapping)
{
	return mapping->inode && mapping->path[0] == '/';
}

static bool is_file_or_kernel(const struct proc_mapping *mapping)
{
	return is_file(mapping) || !strcmp(mapping->path, PROC_VDSO) ||
	       !strcmp(mapping->path, PROC_UPROBE_TRAMPOLINE);
}

static int each_mapping(struct worker *worker, pid_t pid, char permission,
			bool (*is_wanted)(const struct proc_mapping *mapping),
			int (*fn)(const struct proc_mapping *mapping, void *ctx), void *ctx)
{
	struct proc_mapping mapping = { .worker = worker, .tid = proc_live_thread(pid) };
	struct buffer maps = { 0 };
	char path[32], *line;
	int result;

	if (mapping.tid < 0)
		return mapping.tid;
	snprintf(path, sizeof(path), "/proc/%d/maps", mapping.tid);
	result = worker_read(worker, path, &maps);
	if (result == -ENOENT)
		result = -ESRCH;
	for (size_t i = 0; i < maps.size; i++)
		maps.data[i] = maps.data[i] == '\n' ? '\0' : maps.data[i];
	for (int late = 0; late <= 1; late++) {
		for (size_t at = 0; !result && at < maps.size; at += strlen(line) + 1) {
			line = (char *)maps.data + at;
			if (parse_mapping(line, permission, &mapping) && is_wanted(&mapping) &&
			    is_system_library(mapping.path) == late)
				result = fn(&mapping, ctx);
		}
	}
	buffer_release(&maps);
	return result;
}

int proc_each_mapping_by(struct worker *worker, pid_t pid,
			 int (*fn)(const struct proc_mapping *mapping, void *ctx), void *ctx)
{
	return each_mapping(worker, pid, 'x', is_file, fn, ctx);
}

int proc_each_mapping(pid_t pid, int (*fn)(const struct proc_mapping *mapping, void *ctx),
		      void *ctx)
{
	return each_mapping(NULL, pid, 'x', is_file, fn, ctx);
}

int proc_each_shared_mapping(pid_t pid, int (*fn)(const struct proc_mapping *mapping, void *ctx),
			     void *ctx)
{
	return each_mapping(NULL, pid, 's', is_file, fn, ctx);
}

int proc_each_code(pid_t pid, int (*fn)(const struct proc_mapping *mapping, void *ctx), void *ctx)
{
	return each_mapping(NULL, pid, 'x', is_file_or_kernel, fn, ctx);
}

/*
 * The process chooses what its paths lead to, and opening a device or a FIFO has effects. So the
 * file is looked at before it is opened. @inode is 0 for a path that cannot lead to the wrong file.
 */
static int reopen_regular(int handle, uint64_t inode)
{
	int fd = -ENOENT;
	struct stat status;
	char again[32];

	if (handle < 0)
		return handle;
	if (!fstat(handle, &status) && S_ISREG(status.st_mode) &&
	    (!inode || status.st_ino == inode)) {
		snprintf(again, sizeof(again), "/proc/self/fd/%d", handle);
		fd = open(again, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
		fd = fd < 0 ? -errno : fd;
	}
	close(handle);
	return fd;
}

int open_regular(const char *path, uint64_t inode)
{
	int handle = open(path, O_PATH | O_CLOEXEC);

	return reopen_regular(handle < 0 ? -errno : handle, inode);
}

int proc_find_in_root(pid_t tid, const char *path, int flags)
{
	struct open_how how = { .flags = (unsigned int)(O_PATH | O_CLOEXEC | flags),
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	char root_path[32];
	int root, handle;

	snprintf(root_path, sizeof(root_path), "/proc/%d/root", tid);
	root = open(root_path, O_PATH | O_CLOEXEC);
	if (root < 0)
		return -errno;
	handle = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
	handle = handle < 0 ? -errno : handle;
	close(root);
	return handle;
}

int proc_open_in_root(pid_t tid, const char *path)
{
	return reopen_regular(proc_find_in_root(tid, path, 0), 0);
}

int proc_find_mapped(const struct proc_mapping *mapping)
{
	char path[80];

	snprintf(path, sizeof(path), "/proc/%d/map_files/%lx-%lx", mapping->tid, mapping->start,
		 mapping->end);
	return worker_open(mapping->worker, path);
}

int proc_open_mapped(const struct proc_mapping *mapping)
{
	int fd = reopen_regular(proc_find_mapped(mapping), 0);
	char path[PATH_MAX + 64];

	if (fd != -EPERM && fd != -EACCES)
		return fd;
	/* That takes CAP_CHECKPOINT_RESTORE. These do not, but miss a deleted library. */
	snprintf(path, sizeof(path), "/proc/%d/exe", mapping->tid);
	fd = open_regular(path, mapping->inode);
	if (fd < 0)
		fd = open_regular(mapping->path, mapping->inode);
	if (fd >= 0)
		return fd;
	snprintf(path, sizeof(path), "/proc/%d/root%s", mapping->tid, mapping->path);
	fd = open_regular(path, mapping->inode);
	return fd == -ENOENT ? -EPERM : fd;
}

struct own_code {
	uint64_t address;
	uint64_t offset;
	int fd;
};

static int open_if_there(const struct proc_mapping *mapping, void *ctx)
{
	struct own_code *code = ctx;

	if (code->address < mapping->start || code->address >= mapping->end)
		return 0;
	code->offset = code->address - mapping->start + mapping->offset;
	code->fd = proc_open_mapped(mapping);
	return 1;
}

int proc_open_own_code(uint64_t address, uint64_t *offset)
{
	struct own_code code = { .address = address, .fd = -ENOENT };
	int result = proc_each_mapping(getpid(), open_if_there, &code);

	*offset = code.offset;
	return result < 0 ? result : code.fd;
}
