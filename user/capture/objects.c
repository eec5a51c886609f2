// SPDX-License-Identifier: BSD-2-Clause
/* The files that the targets have mapped, each read once. */
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "abi/thread_buffer.h"
#include "capture/arming.h"

/* Beyond this, files without probes are read anew each time that they are met. */
#define MAX_OBJECTS 4096

static void object_free(struct object *object)
{
	if (object->fd >= 0)
		close(object->fd);
	links_close(&object->links);
	file_sites_release(&object->sites);
	free(object->path);
	free(object);
}

static void forget_plain_objects(struct capture *capture)
{
	map_for_each(&capture->objects, slot)
		object_free(slot->value);
	map_release(&capture->objects);
}

static bool has_probes(const struct object *object)
{
	return object->sites.flush_offset || object->foreign.size;
}

static void read_habits(struct object *object, const struct elf_file *file)
{
	static const char *const starters[] = { "fork",	       "vfork",	       "clone", "daemon",
						"posix_spawn", "posix_spawnp", NULL };
	static const char *const movers[] = { "mremap", "madvise", NULL };
	static const char *const protectors[] = { "mprotect", NULL };

	object->starts_processes = elf_uses_function(file, starters);
	object->may_move_code =
		elf_uses_function(file, movers) && elf_uses_function(file, protectors);
}

static int object_read(struct capture *capture, struct object *object, int fd,
		       struct tracer_error *error)
{
	struct elf_file file;
	int err;

	if (elf_open(&file, fd)) {
		if (elf_has_32_bit_usdts(fd))
			notify_warning(&capture->source.sink->notifier,
				       "%s is 32-bit code, so its probes cannot be traced",
				       object->path);
		return 0;
	}
	err = file_sites_read(&object->sites, &file, &capture->coder.descriptors);
	if (!err && foreign_read(capture, object, &file, error)) {
		elf_close(&file);
		return -error->code;
	}
	object->nr_segments = file.nr_segments;
	memcpy(object->segments, file.segments, sizeof(file.segments));
	if (has_probes(object)) {
		read_habits(object, &file);
		arming_read(capture, object, &file);
	}
	elf_close(&file);
	if (err == -E2BIG)
		return error_set(error, err, "%s has too many probes: the limit is %d in a file",
				 object->path, FILE_MAX_PROBES);
	if (err || transcode_learn_sites(&capture->coder))
		return error_no_memory(error);
	if (object->sites.version > PRODUCER_ABI_VERSION)
		notify_warning(&capture->source.sink->notifier,
			       "%s was built for a newer tracer, so its probes are left out",
			       object->path);
	return 0;
}

static bool same_file(const struct object *object, const struct stat *status)
{
	return object->device == status->st_dev && object->inode == status->st_ino;
}

/* An inode's number may be used again, unless it is held open as those with probes are. */
static struct object *object_find(struct capture *capture, const struct stat *status, uint64_t *key)
{
	const uint64_t identity[] = { status->st_dev, status->st_ino,
				      (uint64_t)status->st_ctim.tv_sec,
				      (uint64_t)status->st_ctim.tv_nsec };

	for (struct object *object = capture->probed; object; object = object->next)
		if (same_file(object, status))
			return object;
	*key = hash_bytes(identity, sizeof(identity));
	return map_get(&capture->objects, *key);
}

/* The kernel keeps a uprobe at its offset, whatever is written there. */
static void check_unchanged(struct capture *capture, struct object *object,
			    const struct stat *status)
{
	if (object->fd < 0 || !memcmp(&object->modified, &status->st_mtim, sizeof(status->st_mtim)))
		return;
	object->modified = status->st_mtim;
	transcode_probes_off(&capture->coder, TRACER_UNKNOWN, NULL);
	notify_warning(
		&capture->source.sink->notifier,
		"%s was overwritten while it had probes, which may now be in the wrong places; stop tracing, and replace such a file by mv or install, not cp",
		object->path);
}

struct object *object_get(struct capture *capture, int fd, const char *path,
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
	object = object_find(capture, &status, &key);
	if (object) {
		check_unchanged(capture, object, &status);
		goto out;
	}
	if (capture->objects.size >= MAX_OBJECTS)
		forget_plain_objects(capture);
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
	err = object->path ? object_read(capture, object, fd, error) : error_no_memory(error);
	if (!err && has_probes(object)) {
		object->fd = fd;
		object->next = capture->probed;
		capture->probed = object;
		return object;
	}
	/* One that could not be read is kept too, to complain of it only once. */
	if (map_put(&capture->objects, key, object)) {
		object_free(object);
		err = error_no_memory(error);
	}
	if (err)
		object = NULL;
out:
	close(fd);
	return object;
}

void objects_release(struct capture *capture, struct links *to_close)
{
	for (struct object *object = capture->probed; object; object = object->next)
		links_move(to_close, &object->links);
	while (capture->probed) {
		struct object *object = capture->probed;

		capture->probed = object->next;
		object_free(object);
	}
	forget_plain_objects(capture);
}
