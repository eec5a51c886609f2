// SPDX-License-Identifier: BSD-2-Clause
/* Making uprobe links. */
#include "capture/uprobe.h"

#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/array.h"
#include "target/proc.h"

#define PERF_SEMAPHORE_SHIFT 32

/* union bpf_attr, as BPF_LINK_CREATE reads it for a uprobe_multi link. */
struct multi_attr {
	uint32_t program_fd;
	uint32_t target_fd;
	uint32_t attach_type;
	uint32_t link_flags;
	uint64_t path;
	uint64_t offsets;
	uint64_t semaphore_offsets;
	uint64_t cookies;
	uint32_t count;
	uint32_t flags;
	uint32_t pid;
	uint32_t padding;
};

/* @columns holds the offsets, then the semaphores, then the cookies. */
static int multi_link(int program_fd, const char *path, pid_t pid, const uint64_t *columns,
		      size_t count)
{
	struct multi_attr attr = {
		.program_fd = (uint32_t)program_fd,
		.attach_type = UPROBE_MULTI_ATTACH_TYPE,
		.path = (uintptr_t)path,
		.offsets = (uintptr_t)columns,
		.semaphore_offsets = (uintptr_t)(columns + count),
		.cookies = (uintptr_t)(columns + 2 * count),
		.count = (uint32_t)count,
		.pid = (uint32_t)pid,
	};
	long fd = syscall(SYS_bpf, BPF_LINK_CREATE, &attr, sizeof(attr));

	return fd < 0 ? -errno : (int)fd;
}

/*
 * A kernel that knows the link type objects to the directory. The first that did filtered by thread
 * and not by process; the fix for that also refuses a negative pid.
 */
bool uprobe_multi_works(int program_fd)
{
	const uint64_t columns[3] = { 0 };

	return multi_link(program_fd, "/", 0, columns, 1) == -EBADF &&
	       multi_link(program_fd, "/", -1, columns, 1) == -EINVAL;
}

static int attach_multi(const struct uprobe_request *request, const char *path)
{
	size_t count = request->nr_probes;
	uint64_t *columns = calloc(3 * count, sizeof(*columns));
	int link;

	if (!columns)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		columns[i] = request->probes[i].offset;
		columns[count + i] = request->probes[i].semaphore_offset;
		columns[2 * count + i] = request->probes[i].cookie | request->cookie_flags;
	}
	link = multi_link(request->program_fd, path, request->pid, columns, count);
	free(columns);
	return link;
}

static int attach_one(const struct uprobe_request *request, const char *path,
		      const struct uprobe *probe)
{
	LIBBPF_OPTS(bpf_link_create_opts, opts,
		    .perf_event.bpf_cookie = probe->cookie | request->cookie_flags);
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.config = probe->semaphore_offset << PERF_SEMAPHORE_SHIFT,
		.uprobe_path = (uintptr_t)path,
		.probe_offset = probe->offset,
	};
	char type[16];
	int event, link;

	if (read_text(type, sizeof(type), "/sys/bus/event_source/devices/uprobe/type") <= 0)
		return -EOPNOTSUPP;
	attr.type = (uint32_t)strtoul(type, NULL, 10);
	/* The program runs on every CPU, whichever the event is opened on. */
	event = (int)syscall(SYS_perf_event_open, &attr, request->pid ? request->pid : -1,
			     request->pid ? -1 : 0, -1, PERF_FLAG_FD_CLOEXEC);
	if (event < 0)
		return -errno;
	link = bpf_link_create(request->program_fd, event, BPF_PERF_EVENT, &opts);
	close(event);
	return link;
}

/* The kernel refuses to probe an endbr64. */
uint64_t uprobe_function_entry(int file_fd, uint64_t offset)
{
	char code[4] = "";

	if (pread(file_fd, code, sizeof(code), (off_t)offset) != sizeof(code))
		return offset;
	return memcmp(code, "\xf3\x0f\x1e\xfa", sizeof(code)) ? offset : offset + sizeof(code);
}

void uprobe_note_offset(uint8_t (*probed)[RING_PAGE_BYTES], uint64_t offset, bool for_all)
{
	probed[PROBED_FOR_TARGETS][offset % RING_PAGE_BYTES] = 1;
	probed[PROBED_FOR_ALL][offset % RING_PAGE_BYTES] |= for_all;
}

int uprobes_attach(struct links *links, const struct uprobe_request *request)
{
	size_t nr_links = request->multi ? request->nr_probes > 0 : request->nr_probes;
	char path[32];

	if (array_reserve(links->items, links->capacity, links->size + nr_links))
		return -ENOMEM;
	for (size_t i = 0; request->shared && i < request->nr_probes; i++)
		uprobe_note_offset(request->shared->probed_offsets, request->probes[i].offset,
				   !request->pid);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", request->file_fd);
	for (size_t i = 0; i < nr_links; i++) {
		int link = request->multi ? attach_multi(request, path)
					  : attach_one(request, path, &request->probes[i]);

		if (link < 0)
			return link;
		links->items[links->size++] = (struct link){ link, request->file_fd, request->pid };
	}
	return 0;
}
