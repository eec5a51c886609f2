// SPDX-License-Identifier: BSD-2-Clause
/* The files that the targets have mapped, and the uprobes on them. */
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "abi/bin.h"
#include "base/match.h"
#include "base/suggest.h"
#include "capture/capture.h"
#include "tracer.skel.h"

/* Beyond this, files without probes are read anew each time that they are met. */
#define MAX_OBJECTS 4096
#define LONG_NOP_BYTES 10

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

static int object_read(struct capture *capture, struct object *object, int fd,
		       struct tracer_error *error)
{
	static const char *const starters[] = { "fork",	       "vfork",	       "clone", "daemon",
						"posix_spawn", "posix_spawnp", NULL };
	struct elf_file file;
	int err;

	if (elf_open(&file, fd))
		return 0;
	err = file_sites_read(&object->sites, &file, &capture->coder.descriptors);
	if (!err && foreign_read(capture, object, &file, error)) {
		elf_close(&file);
		return -error->code;
	}
	object->starts_processes = has_probes(object) && elf_uses_function(&file, starters);
	object->nr_segments = file.nr_segments;
	memcpy(object->segments, file.segments, sizeof(file.segments));
	elf_close(&file);
	if (err == -E2BIG)
		return error_set(error, err, "%s has too many probes: the limit is %d in a file",
				 object->path, FILE_MAX_PROBES);
	if (err || transcode_learn_sites(&capture->coder))
		return error_no_memory(error);
	if (object->sites.version > BIN_ABI_VERSION)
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
	const struct tracer_loss gap = { TRACER_LOSS_PROBES_OFF, TRACER_UNKNOWN, 0 };
	struct transcoder *coder = &capture->coder;

	if (object->fd < 0 || !memcmp(&object->modified, &status->st_mtim, sizeof(status->st_mtim)))
		return;
	object->modified = status->st_mtim;
	batch_add_loss(&coder->whole, coder->sink, min_u64(monotonic_ns(), coder->stop_ns), &gap,
		       NULL);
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

static bool is_span_site(const char *descriptor)
{
	return site_opens_span((uint8_t)descriptor[0]) || site_closes_span((uint8_t)descriptor[0]);
}

bool count_was_asked(const struct capture *capture, const char *span)
{
	for (char **glob = capture->count_globs; *glob; glob++)
		if (name_matches(*glob, span))
			return true;
	return false;
}

static bool is_parent(const char *descriptor)
{
	return descriptor[0] == SITE_PARENT_BEGIN || descriptor[0] == SITE_PARENT_END;
}

static bool is_counted(const struct capture *capture, const char *descriptor)
{
	return capture->counters.size && is_span_site(descriptor) &&
	       (is_parent(descriptor) || count_was_asked(capture, descriptor + 1));
}

/* The kernel cannot patch the long NOP across a page boundary, and then refuses it. */
static uint64_t best_nop(const struct capture *capture, uint64_t offset)
{
	uint64_t long_nop = offset + capture->nop_offset;

	return long_nop % (4 * KIB) > 4 * KIB - LONG_NOP_BYTES ? offset : long_nop;
}

/* The flush probe goes first: it arms the sites. */
static int attach_own(struct capture *capture, struct object *object, struct uprobe_request request)
{
	const struct file_sites *sites = &object->sites;
	struct uprobe *probes = calloc(sites->nr_probes + 1, sizeof(*probes));
	int err;

	if (!probes)
		return -ENOMEM;
	probes[0] = (struct uprobe){ best_nop(capture, sites->flush_offset),
				     sites->semaphore_offset, 0 };
	request.program_fd = bpf_program__fd(capture->bpf->progs.on_flush);
	request.probes = probes;
	request.nr_probes = 1;
	err = uprobes_attach(&object->links, &request);

	request.program_fd = bpf_program__fd(capture->bpf->progs.on_counted);
	request.nr_probes = 0;
	for (size_t i = 0; !err && i < sites->nr_probes; i++) {
		const struct site_probe *site = &sites->probes[i];
		const char *text = site->descriptor->text;
		int group;

		if (!is_counted(capture, text))
			continue;
		group = budget_group_for(&capture->budget, text + 1,
					 is_parent(text) ? TIER_PARENT : TIER_COUNTED);
		err = group < 0 ? group : 0;
		probes[request.nr_probes++] = (struct uprobe){
			.offset = best_nop(capture, site->offset),
			.semaphore_offset = sites->semaphore_offset,
			.cookie = site->descriptor->id | (uint64_t)group << COOKIE_GROUP_SHIFT |
				  (site_opens_span((uint8_t)text[0]) ? COOKIE_BEGIN : 0),
		};
	}
	err = err ?: budget_attach(&capture->budget, &request);
	free(probes);
	return err;
}

/* Attaches for @pid, or for all if that is 0. */
static int attach_for(struct capture *capture, struct object *object, pid_t pid)
{
	struct uprobe_request request = {
		.multi = capture->features.uprobe_multi,
		.file_fd = object->fd,
		.pid = pid,
		.cookie_flags = pid			  ? COOKIE_NARROW
				: object->attached_narrow ? COOKIE_WIDENED
							  : 0,
	};
	int err = object->sites.flush_offset ? attach_own(capture, object, request) : 0;

	return err ?: foreign_attach(capture, object, request);
}

static int attach_failed(const struct object *object, int err, struct tracer_error *error)
{
	error_system(error, err, "cannot attach to the probes of %s", object->path);
	if (err == -EMFILE)
		error_remedy(
			error,
			"this kernel takes a descriptor for each site that traps: raise `ulimit -n`, or choose fewer");
	else if (err == -EPERM || err == -EACCES)
		error_remedy(
			error,
			"run it with sudo; without uprobe_multi, some kernels want CAP_SYS_ADMIN");
	else
		error_remedy(error, "see `tracer check`");
	return err;
}

int object_attach(struct capture *capture, struct object *object, struct tracer_error *error)
{
	int err = 0;

	if (object->fd < 0 || object->attached_wide || (!capture->wide && object->attached_narrow))
		return 0;
	if (capture->wide) {
		err = attach_for(capture, object, 0);
		object->attached_wide = true;
	} else {
		/*
		 * For every root, since a process cannot have only some of the twins of wide
		 * probes. The pid of one that has exited may be a stranger's by now.
		 */
		for (size_t i = 0; (!err || err == -ESRCH) && i < capture->roots.size; i++)
			if (capture->root_fds[i] >= 0)
				err = attach_for(capture, object, capture->roots.pids[i]);
		object->attached_narrow = true;
	}
	return err && err != -ESRCH ? attach_failed(object, err, error) : 1;
}

static void note_name(const char *name, void *ctx)
{
	intern_add(ctx, name, strlen(name));
}

void object_mark_gap(struct capture *capture, const struct object *object)
{
	const struct tracer_loss gap = { TRACER_LOSS_PROBES_OFF, TRACER_UNKNOWN, 0 };
	struct transcoder *coder = &capture->coder;
	uint64_t now_ns = min_u64(monotonic_ns(), coder->stop_ns);
	struct intern_set names = { 0 };

	/* A name made at run time could be any, and the empty one stands for all. */
	for (size_t i = 0; i < object->sites.nr_probes; i++)
		if (object->sites.probes[i].descriptor->text[0] != SITE_ANNOTATE)
			note_name(object->sites.probes[i].descriptor->text + 1, &names);
	foreign_each_name(&capture->foreign, object->foreign, note_name, &names);
	for (size_t i = 0; i < names.size; i++)
		batch_add_loss(&coder->whole, coder->sink, now_ns, &gap, names.by_id[i]->text);
	intern_release(&names);
}

void objects_check_globs(struct capture *capture)
{
	const struct intern_set *descriptors = &capture->coder.descriptors;

	foreign_check_rules(capture);
	for (char **glob = capture->count_globs; *glob; glob++) {
		struct suggestion suggestion = { .typed = *glob };
		bool matched = false;

		for (size_t i = 0; i < descriptors->size && !matched; i++) {
			const char *text = descriptors->by_id[i]->text;

			if (!is_span_site(text))
				continue;
			matched = name_matches(*glob, text + 1);
			suggestion_offer(&suggestion, text + 1);
		}
		if (!matched)
			notify_warning(&capture->source.sink->notifier,
				       "no span matches --count '%s'%s%s%s", *glob,
				       suggestion.best ? "; did you mean '" : "",
				       suggestion.best ? suggestion.best : "",
				       suggestion.best ? "'?" : "");
	}
}

void objects_release(struct capture *capture)
{
	for (struct object *object = capture->probed; object; object = object->next)
		links_move(&capture->calibration, &object->links);
	links_close(&capture->calibration);
	while (capture->probed) {
		struct object *object = capture->probed;

		capture->probed = object->next;
		object_free(object);
	}
	forget_plain_objects(capture);
}
