// SPDX-License-Identifier: BSD-2-Clause
/* Finding a process's file of rings among its mappings. */
#include "ocaml/find.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "target/maps.h"
#include "target/proc.h"

struct search {
	pid_t own_pid;
	int fd;
};

pid_t ocaml_name_pid(const char *name)
{
	size_t digits = strspn(name, "0123456789");
	const char *rest = name + digits;

	if (digits > 9 || (strcmp(rest, ".events") != 0 && strcmp(rest, ".events (deleted)") != 0))
		return 0;
	return (pid_t)strtol(name, NULL, 10);
}

/* What getpid() gives the process, in its own namespace. */
static pid_t own_pid_of(pid_t pid)
{
	char status[4096], *line;

	read_text(status, sizeof(status), "/proc/%d/status", pid);
	line = strstr(status, "\nNStgid:\t");
	if (!line)
		return pid;
	line[1 + strcspn(line + 1, "\n")] = '\0';
	return (pid_t)strtol(strrchr(line, '\t'), NULL, 10);
}

/* A consumer maps the rings of other processes too. */
static int open_if_own(const struct proc_mapping *mapping, void *ctx)
{
	struct search *search = ctx;

	if (ocaml_name_pid(basename(mapping->path)) != search->own_pid)
		return 0;
	search->fd = proc_open_mapped(mapping);
	if (search->fd == -EACCES)
		search->fd = -EPERM;
	return 1;
}

int ocaml_open_mapped(pid_t pid)
{
	struct search search = { .own_pid = own_pid_of(pid), .fd = -ENOENT };
	int result = proc_each_shared_mapping(pid, open_if_own, &search);

	return result < 0 ? result : search.fd;
}

bool ocaml_has_events(pid_t pid)
{
	int fd = ocaml_open_mapped(pid);

	if (fd >= 0)
		close(fd);
	return fd >= 0 || fd == -EPERM;
}

int64_t ocaml_clock_offset_ns(pid_t pid)
{
	int64_t theirs_ns, ours_ns;

	if (!proc_clock_offset(pid, &theirs_ns) || !proc_clock_offset(0, &ours_ns))
		return 0;
	return (int64_t)((uint64_t)theirs_ns - (uint64_t)ours_ns);
}
