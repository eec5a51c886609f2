// SPDX-License-Identifier: BSD-2-Clause
/* Which rings are linked from where OCaml would have put them, and making those links. */
#include "ocaml/link.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "target/elf.h"
#include "target/maps.h"
#include "target/proc.h"

#define MAX_GROUPS 256

enum program_kind {
	PROGRAM_UNKNOWN, /* not OCaml 5, or without symbols */
	PROGRAM_PLAIN,
	PROGRAM_CONSUMER,
};

/* The bytecode interpreter loads libraries only later. */
static int note_symbol(const char *name, const GElf_Sym *symbol, void *ctx)
{
	enum program_kind *kind = ctx;

	(void)symbol;
	if (!strcmp(name, "caml_runtime_events_create_cursor") || !strcmp(name, "caml_interprete"))
		*kind = PROGRAM_CONSUMER;
	else if (!strcmp(name, "caml_runtime_events_init"))
		*kind = PROGRAM_PLAIN;
	return *kind == PROGRAM_CONSUMER;
}

static enum program_kind kind_of(int fd, struct map *programs)
{
	static enum program_kind kinds[] = { PROGRAM_UNKNOWN, PROGRAM_PLAIN, PROGRAM_CONSUMER };
	enum program_kind kind = PROGRAM_UNKNOWN, *known;
	struct elf_file file;
	struct stat status;
	uint64_t key;

	if (fstat(fd, &status))
		return kind;
	key = hash_bytes((uint64_t[]){ status.st_dev, status.st_ino,
				       (uint64_t)status.st_ctim.tv_sec,
				       (uint64_t)status.st_ctim.tv_nsec },
			 4 * sizeof(uint64_t));
	known = map_get(programs, key);
	if (known)
		return *known;
	if (!elf_open(&file, fd)) {
		elf_each_symbol(&file, note_symbol, &kind);
		elf_close(&file);
	}
	map_put(programs, key, &kinds[kind]);
	return kind;
}

bool link_program_wants(int fd, struct map *programs)
{
	return kind_of(fd, programs) == PROGRAM_CONSUMER;
}

static bool runs_plain_program(pid_t pid, struct map *programs)
{
	char path[32];
	bool plain;
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/exe", pid);
	fd = open_regular(path, 0);
	if (fd < 0)
		return false;
	plain = kind_of(fd, programs) == PROGRAM_PLAIN;
	close(fd);
	return plain;
}

/* The value, if this is that variable. */
static const char *value_of(const char *variable, const char *name)
{
	size_t size = strlen(name);

	return !strncmp(variable, name, size) && variable[size] == '=' ? variable + size + 1 : NULL;
}

bool link_process_wants(pid_t pid, const char *spool, struct map *programs)
{
	bool spooled = false, started = false;
	char path[32], *variable = NULL;
	size_t size = 0;
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/environ", pid);
	file = fopen(path, "re");
	if (!file)
		return false;
	while (getdelim(&variable, &size, '\0', file) > 0) {
		spooled |= !strcmp(value_of(variable, OCAML_DIR) ?: "", spool);
		started |= value_of(variable, OCAML_START) &&
			   strcmp(variable, OCAML_STARTED_BY_US) != 0;
	}
	free(variable);
	fclose(file);
	return spooled && (started || !runs_plain_program(pid, programs));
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

int link_make(pid_t pid, const char *path)
{
	int dir_fd, uid, gid, err;
	struct stat ring;
	char cwd[32];

	if (lstat(path, &ring))
		return -1;
	snprintf(cwd, sizeof(cwd), "/proc/%d/cwd", pid);
	dir_fd = open(cwd, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (dir_fd < 0)
		return -1;
	take_groups_of(pid);
	gid = setfsgid(ring.st_gid);
	uid = setfsuid(ring.st_uid);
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
}
