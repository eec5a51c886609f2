// SPDX-License-Identifier: BSD-2-Clause
/* Finds the BPF rings among a process's descriptors, and reads their two positions. */
#include "lib/ring.h"

#include <bpf/bpf.h>
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Returns a descriptor of our own, or -1 if @name in the fdinfo folder is no ring. */
static int open_ring(DIR *fdinfo, const char *name)
{
	int fd = openat(dirfd(fdinfo), name, O_RDONLY | O_CLOEXEC);
	char info[KIB] = "", *type, *id;

	if (fd < 0)
		return -1;
	type = read(fd, info, sizeof(info) - 1) > 0 ? strstr(info, "\nmap_type:") : NULL;
	id = strstr(info, "\nmap_id:");
	close(fd);
	if (!type || !id || strtol(strchr(type, ':') + 1, NULL, 10) != BPF_MAP_TYPE_RINGBUF)
		return -1;
	return bpf_map_get_fd_by_id(strtoul(strchr(id, ':') + 1, NULL, 10));
}

/* The consumer's position starts the first page, and the producer's the second. */
static ssize_t backlog_bytes(int ring)
{
	size_t page_bytes = getpagesize();
	unsigned long *positions = mmap(NULL, 2 * page_bytes, PROT_READ, MAP_SHARED, ring, 0);
	unsigned long consumed, produced;

	if (positions == MAP_FAILED)
		abort();
	consumed = __atomic_load_n(positions, __ATOMIC_ACQUIRE);
	produced = __atomic_load_n(positions + page_bytes / sizeof(*positions), __ATOMIC_ACQUIRE);
	munmap(positions, 2 * page_bytes);
	return (ssize_t)(produced - consumed);
}

ssize_t ring_backlog_bytes(pid_t pid)
{
	ssize_t most = -1;
	char path[32];
	DIR *fdinfo;

	snprintf(path, sizeof(path), "/proc/%d/fdinfo", pid);
	fdinfo = opendir(path);
	if (!fdinfo)
		return -1;
	for (struct dirent *entry; (entry = readdir(fdinfo));) {
		int ring = open_ring(fdinfo, entry->d_name);
		ssize_t backlog;

		if (ring < 0)
			continue;
		backlog = backlog_bytes(ring);
		most = backlog > most ? backlog : most;
		close(ring);
	}
	closedir(fdinfo);
	return most;
}

void ring_await_empty(const struct process *cli)
{
	for (uint64_t deadline_ns = test_deadline_ns(); ring_backlog_bytes(cli->pid);)
		test_retry(deadline_ns, "the tracer to empty its ring");
}
