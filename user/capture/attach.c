// SPDX-License-Identifier: BSD-2-Clause
/* Choosing which of an object's own sites are counted, and putting the uprobes on it. */
#include <stdlib.h>

#include "base/match.h"
#include "base/suggest.h"
#include "capture/arming.h"
#include "tracer.skel.h"

#define LONG_NOP_BYTES 10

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

static uint64_t twin_flags(const struct object *object, pid_t pid)
{
	if (pid)
		return object->never_wide ? 0 : COOKIE_NARROW;
	return object->attached_narrow ? COOKIE_WIDENED : 0;
}

/* Attaches for @pid, or for all if that is 0. */
static int attach_for(struct capture *capture, struct object *object, pid_t pid)
{
	struct uprobe_request request = {
		.multi = capture->features.uprobe_multi,
		.file_fd = object->fd,
		.pid = pid,
		.cookie_flags = twin_flags(object, pid),
		.shared = capture->shared,
	};
	int err = object->sites.flush_offset ? attach_own(capture, object, request) : 0;

	arming_attach_hold(capture, object, request);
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
	bool wide = capture->wide && !object->never_wide;
	int err = 0;

	if (object->fd < 0 || object->attached_wide || (!wide && object->attached_narrow))
		return 0;
	if (wide) {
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
	struct intern_set names = { 0 };

	/* A name made at run time could be any, and the empty one stands for all. */
	for (size_t i = 0; i < object->sites.nr_probes; i++)
		if (object->sites.probes[i].descriptor->text[0] != SITE_ANNOTATE)
			note_name(object->sites.probes[i].descriptor->text + 1, &names);
	foreign_each_name(&capture->foreign, object->foreign, note_name, &names);
	for (size_t i = 0; i < names.size; i++)
		transcode_probes_off(&capture->coder, TRACER_UNKNOWN, names.by_id[i]->text);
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
