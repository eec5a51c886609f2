// SPDX-License-Identifier: BSD-2-Clause
/* Which rings are linked from where OCaml would have put them, and making those links. */
#include "ocaml/link.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "capture/elf.h"
#include "capture/proc.h"

#define MAX_GROUPS 256

static int is_named(const char *name, const GElf_Sym *symbol, void *wanted)
{
	(void)symbol;
	return !strcmp(name, wanted);
}

static bool has_symbol(int fd, char *name)
{
	struct elf_file file;
	bool found;

	if (elf_open(&file, fd))
		return false;
	found = elf_each_symbol(&file, is_named, name);
	elf_close(&file);
	return found;
}

bool link_has_runtime(int fd)
{
	return has_symbol(fd, "caml_runtime_events_init");
}

/*
 * Without the runtime's own symbols, the lack of the library's proves nothing. The bytecode
 * interpreter loads libraries only later.
 */
static bool may_have_library(int fd)
{
	return !link_has_runtime(fd) || has_symbol(fd, "caml_runtime_events_create_cursor") ||
	       has_symbol(fd, "caml_interprete");
}

/* A large program takes milliseconds to search, and may fork often. */
static bool may_consume(pid_t pid, struct map *programs)
{
	static bool answers[] = { false, true };
	struct stat status;
	bool *answer = &answers[true];
	char path[32];
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/exe", pid);
	fd = open_regular(path, 0);
	if (fd < 0)
		return true;
	if (!fstat(fd, &status)) {
		uint64_t file[] = { status.st_dev, status.st_ino, (uint64_t)status.st_ctim.tv_sec,
				    (uint64_t)status.st_ctim.tv_nsec };
		uint64_t key = hash_bytes(file, sizeof(file));

		answer = map_get(programs, key) ?: &answers[may_have_library(fd)];
		map_put(programs, key, answer);
	}
	close(fd);
	return *answer;
}

static bool sets(const char *variable, const char *name)
{
	return !strncmp(variable, name, strlen(name)) && variable[strlen(name)] == '=';
}

enum ring_demand link_demand(pid_t pid, struct map *programs)
{
	bool started = false, preserved = false;
	char path[32], *variable = NULL;
	size_t size = 0;
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/environ", pid);
	file = fopen(path, "re");
	while (file && getdelim(&variable, &size, '\0', file) > 0) {
		started |=
			sets(variable, OCAML_START) && strcmp(variable, OCAML_STARTED_BY_US) != 0;
		preserved |= sets(variable, OCAML_PRESERVE);
	}
	free(variable);
	if (file)
		fclose(file);
	if (!started && !may_consume(pid, programs))
		return DEMAND_NONE;
	return preserved ? DEMAND_PRESERVED : DEMAND_WHILE_RUNNING;
}

/* libc's setgroups() would change those of every thread. */
static void take_groups_of(pid_t pid)
{
	char status[4096], *at, *end;
	gid_t groups[MAX_GROUPS];
	size_t count = 0;

	read_text(status, sizeof(status), "/proc/%d/status", pid);
	at = strstr(status, "\nGroups:");
	for (at = at ? at + strlen("\nGroups:") : NULL; at && count < MAX_GROUPS; at = end) {
		groups[count] = (gid_t)strtoul(at, &end, 10);
		if (end == at)
			break;
		count++;
	}
	syscall(SYS_setgroups, count, groups);
}

int link_make(pid_t pid, const char *path, const struct stat *ring)
{
	int dir_fd, uid, gid, err;
	char cwd[32];

	snprintf(cwd, sizeof(cwd), "/proc/%d/cwd", pid);
	dir_fd = open(cwd, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (dir_fd < 0)
		return -1;
	take_groups_of(pid);
	gid = setfsgid(ring->st_gid);
	uid = setfsuid(ring->st_uid);
	err = symlinkat(path, dir_fd, basename(path));
	setfsuid((uid_t)uid);
	setfsgid((gid_t)gid);
	if (!err)
		return dir_fd;
	close(dir_fd);
	return -1;
}

void link_remove(int dir_fd, const char *path)
{
	char target[PATH_MAX] = "";

	if (readlinkat(dir_fd, basename(path), target, sizeof(target) - 1) > 0 &&
	    !strcmp(target, path))
		unlinkat(dir_fd, basename(path), 0);
	close(dir_fd);
}
