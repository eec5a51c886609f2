// SPDX-License-Identifier: BSD-2-Clause
/* Telling files apart, and showing each new one to the collectors. */
#include "capture/object_table.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "capture/budget/budget.h"
#include "capture/linker.h"

/* Beyond this, files without probes are read anew each time that they are met. */
#define MAX_OBJECTS 4096

static void forget_plain_objects(struct object_table *table)
{
	map_for_each(&table->plain, slot)
		object_free(slot->value);
	map_release(&table->plain);
}

static void read_for_attaching(struct object *object, const struct elf_file *file)
{
	static const char *const starters[] = { "fork",	       "vfork",	       "clone", "daemon",
						"posix_spawn", "posix_spawnp", NULL };
	static const char *const movers[] = { "mremap", "madvise", NULL };
	static const char *const protectors[] = { "mprotect", NULL };

	object->nr_segments = file->nr_segments;
	memcpy(object->segments, file->segments, sizeof(file->segments));
	object->init_offset = elf_offset_of(file, elf_section_address(file, ".init"), PF_X);
	object->starts_processes = elf_uses_function(file, starters);
	object->may_move_code =
		elf_uses_function(file, movers) && elf_uses_function(file, protectors);
}

static void tell_gone(const struct object_table *table, const struct object *object)
{
	for_each_collector(table->env, collector, on_object_gone)
		collector->ops->on_object_gone(collector, object);
}

/* What the collectors gave it before one of them failed would never be attached, nor given back. */
static void strip(struct object_table *table, struct object *object)
{
	tell_gone(table, object);
	object->nr_uprobes = 0;
	object->has_requests = object->has_stand_in = false;
}

static int object_read(struct object_table *table, struct object *object, int fd,
		       struct tracer_error *error)
{
	struct elf_file file;
	int err = 0;

	if (elf_open(&file, fd)) {
		if (elf_has_32_bit_usdts(fd))
			notify_warning(table->env->notifier,
				       "%s is 32-bit code, so its probes cannot be traced",
				       object->path);
		return 0;
	}
	if (file.lacks_tables)
		notify_warning(
			table->env->notifier,
			"%s has symbols or notes too large to read, so some of its probes and functions may be left out",
			object->path);
	for_each_collector(table->env, collector, on_object)
		err = err ?: collector->ops->on_object(collector, object, &file, error);
	if (err)
		strip(table, object);
	else if (object->nr_uprobes)
		read_for_attaching(object, &file);
	elf_close(&file);
	return err;
}

static bool same_file(const struct object *object, const struct stat *status)
{
	return object->device == status->st_dev && object->inode == status->st_ino;
}

void object_table_retire(struct object_table *table, struct object **slot)
{
	struct object *object = *slot;

	*slot = object->next;
	object->next = table->leaving;
	object->since_ns = monotonic_ns();
	table->leaving = object;
	budget_take_links(table->env->budget, &object->links, object->fd, -1);
	linker_close(table->env->linker, &object->links);
}

bool object_table_retire_if_overwritten(struct object_table *table, struct object **slot,
					const struct stat *status)
{
	if (!memcmp(&(*slot)->modified, &status->st_mtim, sizeof(status->st_mtim)))
		return false;
	transcode_probes_off(table->env->coder, TRACER_UNKNOWN, NULL);
	notify_warning(
		table->env->notifier,
		"%s was overwritten while it had probes, which can break a process that loaded it meanwhile; replace such a file by mv or install, not cp",
		(*slot)->path);
	object_table_retire(table, slot);
	return true;
}

/* An inode's number may be used again, unless it is held open as those with probes are. */
static struct object *object_find(struct object_table *table, const struct stat *status,
				  uint64_t *key)
{
	const uint64_t identity[] = { status->st_dev, status->st_ino,
				      (uint64_t)status->st_ctim.tv_sec,
				      (uint64_t)status->st_ctim.tv_nsec };
	struct object **slot = &table->probed;

	while (*slot && !same_file(*slot, status))
		slot = &(*slot)->next;
	if (*slot && !object_table_retire_if_overwritten(table, slot, status))
		return *slot;
	*key = hash_bytes(identity, sizeof(identity));
	return map_get(&table->plain, *key);
}

struct object *object_table_get(struct object_table *table, int fd, const char *path,
				struct tracer_error *error)
{
	struct object *object = NULL;
	struct stat status;
	uint64_t key = 0;
	int err;

	if (fstat(fd, &status)) {
		error_system(error, errno, "cannot read %s", path);
		goto out;
	}
	object = object_find(table, &status, &key);
	if (object)
		goto out;
	if (table->plain.size >= MAX_OBJECTS)
		forget_plain_objects(table);
	object = calloc(1, sizeof(*object));
	if (!object) {
		error_no_memory(error);
		goto out;
	}
	*object = (struct object){ .device = status.st_dev,
				   .inode = status.st_ino,
				   .modified = status.st_mtim,
				   .fd = -1,
				   .path = strdup(path) };
	err = object->path ? object_read(table, object, fd, error) : error_no_memory(error);
	if (!err && object->nr_uprobes) {
		object->fd = fd;
		object->next = table->probed;
		table->probed = object;
		return object;
	}
	/* One that could not be read is kept too, to complain of it only once. */
	if (map_put(&table->plain, key, object)) {
		object_free(object);
		err = error_no_memory(error);
	}
	if (err)
		object = NULL;
out:
	close(fd);
	return object;
}

static void free_list(struct object **list)
{
	while (*list) {
		struct object *object = *list;

		*list = object->next;
		object_free(object);
	}
}

void object_table_free_leaving(struct object_table *table)
{
	for (const struct object *object = table->leaving; object; object = object->next)
		tell_gone(table, object);
	free_list(&table->leaving);
}

void object_table_release(struct object_table *table, struct links *to_close)
{
	for (struct object *object = table->probed; object; object = object->next)
		links_move(to_close, &object->links);
	free_list(&table->probed);
	free_list(&table->leaving);
	forget_plain_objects(table);
}
