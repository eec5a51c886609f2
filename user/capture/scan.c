// SPDX-License-Identifier: BSD-2-Clause
/* Reading a process's memory map, and its list of thread buffers. */
#include "capture/scan.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "abi/object.h"
#include "abi/thread_buffer.h"
#include "target/proc.h"
#include "tracer.skel.h"

static int add_sighting(struct scan *scan, const struct sighting *new)
{
	struct sighting *last =
		scan->nr_sightings ? &scan->sightings[scan->nr_sightings - 1] : NULL;

	if (last && last->object == new->object && last->pid == new->pid &&
	    last->bias == new->bias) {
		last->code_bytes += new->code_bytes;
		return 0;
	}
	if (array_reserve(scan->sightings, scan->capacity, scan->nr_sightings + 1))
		return -ENOMEM;
	scan->sightings[scan->nr_sightings++] = *new;
	return 0;
}

static int see_mapping(const struct proc_mapping *mapping, void *ctx)
{
	struct scan *scan = ctx;
	int fd = proc_open_mapped(mapping);
	struct object *object;
	uint64_t bias;

	if (fd == -EAGAIN)
		return fd;
	if (fd < 0) {
		scan->open_error = fd == -ENOENT || fd == -ESRCH ? scan->open_error : fd;
		return 0;
	}
	scan->nr_mappings++;
	object = object_get(scan->capture, fd, mapping->path, scan->error);
	scan->failed |= !object;
	if (!object || object->fd < 0 ||
	    !elf_load_bias(object->segments, object->nr_segments, mapping->start, mapping->offset,
			   &bias))
		return 0;
	return add_sighting(scan, &(struct sighting){ object, scan->pid, mapping->tid, bias,
						      mapping->end - mapping->start });
}

int scan_process(struct scan *scan, pid_t pid)
{
	int err;

	scan->pid = pid;
	stacks_see_process(&scan->capture->coder.stacks, pid);
	err = proc_each_mapping_by(scan->worker, pid, see_mapping, scan);
	if (scan->failed)
		return -scan->error->code;
	if (!err || err == -ESRCH)
		return 0;
	error_system(scan->error, err, "cannot read the memory map of process %d", pid);
	error_remedy(scan->error, "run it with sudo, or add CAP_SYS_PTRACE");
	return err;
}

int scan_executable(struct scan *scan, pid_t pid)
{
	struct sighting sighting = { .pid = pid, .tid = proc_live_thread(pid) };
	char link[32], path[PATH_MAX] = "";
	uint64_t start_code, start_stack;
	int fd;

	snprintf(link, sizeof(link), "/proc/%d/exe", sighting.tid);
	/* In the midst of an exec it has no start yet. */
	if (!proc_layout(pid, &start_code, &start_stack) || !start_code ||
	    readlink(link, path, sizeof(path) - 1) < 0 || (fd = open_regular(link, 0)) < 0)
		return 0;
	sighting.object = object_get(scan->capture, fd, path, scan->error);
	if (!sighting.object)
		return -scan->error->code;
	for (size_t i = scan->nr_sightings; i-- && scan->sightings[i].pid == pid;)
		if (scan->sightings[i].object == sighting.object)
			return 0;
	return sighting.object->fd < 0 ? 0 : add_sighting(scan, &sighting);
}

static bool peek(int memory_fd, uint64_t address, void *into, size_t size)
{
	return address && pread(memory_fd, into, size, (off_t)address) == (ssize_t)size;
}

int share_tbufs(struct capture *capture, const struct sighting *sighting)
{
	int known_tbufs = bpf_map__fd(capture->bpf->maps.known_tbufs);
	struct process_head process = { 0 };
	struct object_head object;
	struct tbuf_head tbuf;
	bool constructed;
	int fd;

	if (!sighting->object->sites.flush_offset || !sighting->code_bytes)
		return 1;
	fd = proc_open_memory(sighting->tid, O_RDONLY);
	if (fd < 0)
		return fd;
	/* While the loader is still mapping the object, the head is missing or holds anything. */
	constructed = peek(fd, sighting->bias + sighting->object->sites.head_address, &object,
			   sizeof(object)) &&
		      peek(fd, object.process, &process, sizeof(process));
	if (constructed) {
		uint64_t address = process.tbufs;

		/* The list is the target's, and may be a loop. */
		for (int i = 0; i < 2 * RING_MAX_THREADS && peek(fd, address, &tbuf, sizeof(tbuf));
		     i++) {
			struct tbuf_owner owner = { (uint32_t)sighting->pid, tbuf.tid };

			if (tbuf.tid)
				bpf_map_update_elem(known_tbufs, &owner, &address, BPF_ANY);
			address = tbuf.next;
		}
		capture->shared->known_tbufs_generation++;
	}
	close(fd);
	return constructed || proc_live_thread(sighting->pid) < 0;
}
