// SPDX-License-Identifier: BSD-2-Clause
/* Reading a process's memory map. */
#include "capture/targets/scan.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "capture/arming.h"
#include "target/maps.h"
#include "target/proc.h"

static int add_sighting(struct scan *scan, const struct sighting *new)
{
	if (scan->nr_sightings) {
		struct sighting *last = &scan->sightings[scan->nr_sightings - 1];

		if (last->object == new->object && last->pid == new->pid &&
		    last->bias == new->bias) {
			last->code_bytes += new->code_bytes;
			return 0;
		}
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
	object = object_table_get(scan->objects, fd, mapping->path, scan->error);
	scan->failed |= !object;
	if (!object)
		return 0;
	for_each_collector(scan->objects->env, collector, on_mapping)
		collector->ops->on_mapping(collector, object, scan->pid, mapping);
	if (object->fd < 0 || !elf_load_bias(object->segments, object->nr_segments, mapping->start,
					     mapping->offset, &bias))
		return 0;
	return add_sighting(scan, &(struct sighting){ object, scan->pid, mapping->tid, bias,
						      mapping->end - mapping->start });
}

static bool is_spare_view(const struct scan *scan, const struct sighting *view)
{
	for (size_t i = 0; arming_code_moved(view) && i < scan->nr_sightings; i++) {
		const struct sighting *other = &scan->sightings[i];

		if (other->object == view->object && other->pid == view->pid &&
		    !arming_code_moved(other))
			return true;
	}
	return false;
}

/* V8 maps a part of its code a second time, near its heap. That is no copy of the object. */
static void drop_spare_views(struct scan *scan, size_t first)
{
	for (size_t i = scan->nr_sightings; i-- > first;) {
		if (is_spare_view(scan, &scan->sightings[i]))
			memmove(&scan->sightings[i], &scan->sightings[i + 1],
				(--scan->nr_sightings - i) * sizeof(*scan->sightings));
	}
}

int scan_process(struct scan *scan, pid_t pid)
{
	size_t first = scan->nr_sightings;
	int err;

	scan->pid = pid;
	for_each_collector(scan->objects->env, collector, on_scan)
		collector->ops->on_scan(collector, pid);
	err = proc_each_mapping_by(scan->worker, pid, see_mapping, scan);
	drop_spare_views(scan, first);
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
	sighting.object = object_table_get(scan->objects, fd, path, scan->error);
	if (!sighting.object)
		return -scan->error->code;
	for (size_t i = scan->nr_sightings; i-- && scan->sightings[i].pid == pid;)
		if (scan->sightings[i].object == sighting.object)
			return 0;
	return sighting.object->fd < 0 ? 0 : add_sighting(scan, &sighting);
}
