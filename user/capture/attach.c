// SPDX-License-Identifier: BSD-2-Clause
/* From an object's uprobes to links. */
#include "capture/attach.h"

#include <stdlib.h>

#include "capture/arming.h"
#include "capture/budget/budget.h"
#include "capture/linker.h"
#include "capture/programs.h"

#define ALL_GROUPS (-1)

void reach_widen(struct reach *reach, const char *because)
{
	reach->why_wide = reach->wide ? reach->why_wide : because;
	reach->wide = true;
}

/* Only once there is a probe: a trace of sockets alone costs other processes no trap. */
static void say_wide(struct reach *reach)
{
	if (reach->said_wide)
		return;
	reach->said_wide = true;
	notify_info(
		reach->env->notifier,
		"%s, so probes are not filtered by PID: other processes that run the same files pay for them too",
		reach->why_wide);
}

static uint64_t twin_flags(const struct object *object, pid_t pid)
{
	if (pid)
		return object->never_wide ? 0 : COOKIE_NARROW;
	return object->attached_narrow ? COOKIE_WIDENED : 0;
}

static bool is_in(const struct object_uprobe *each, int group)
{
	return group == ALL_GROUPS ||
	       (each->in_budget && each->uprobe.cookie >> COOKIE_GROUP_SHIFT == (uint64_t)group);
}

struct attachment {
	const struct collector_env *env;
	struct object *object;
	pid_t pid;
	int group;
};

/* On the linker's thread. Neighbours with one program share their links. */
static int make_links(void *arg)
{
	const struct attachment *what = arg;
	const struct collector_env *env = what->env;
	struct object *object = what->object;
	struct uprobe *probes = calloc(object->nr_uprobes, sizeof(*probes));
	struct uprobe_request request = {
		.multi = env->programs->features.uprobe_multi,
		.file_fd = object->fd,
		.pid = what->pid,
		.cookie_flags = twin_flags(object, what->pid),
		.probes = probes,
		.shared = env->programs->shared,
	};
	int err = probes ? 0 : -ENOMEM;

	if (what->group == ALL_GROUPS)
		arming_attach_hold(env, object, request);
	for (size_t i = 0; !err && i < object->nr_uprobes; i++) {
		const struct object_uprobe *each = &object->uprobes[i];

		if (is_in(each, what->group))
			probes[request.nr_probes++] = each->uprobe;
		if (i + 1 < object->nr_uprobes && each[1].program_fd == each->program_fd)
			continue;
		request.program_fd = each->program_fd;
		err = each->in_budget ? budget_attach(env->budget, &request)
				      : uprobes_attach(&object->links, &request);
		request.nr_probes = 0;
	}
	free(probes);
	return err;
}

/* Attaches for @pid, or for all if that is 0. */
static int attach_for(const struct collector_env *env, struct object *object, pid_t pid, int group)
{
	return linker_run(env->linker, make_links, &(struct attachment){ env, object, pid, group });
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

/* For every root, since a process cannot have only some of the twins of wide probes. */
static int attach_narrow(const struct reach *reach, struct object *object, int group)
{
	int err = 0;

	for_each_root(reach->roots, root)
		if (!err || err == -ESRCH)
			err = attach_for(reach->env, object, root->pid, group);
	return err == -ESRCH ? 0 : err;
}

int object_attach(struct reach *reach, struct object *object, struct tracer_error *error)
{
	bool wide = reach->wide && !object->never_wide;
	int err;

	if (object->fd < 0 || object->starting || object->attached_wide ||
	    (!wide && object->attached_narrow))
		return 0;
	if (wide) {
		say_wide(reach);
		err = attach_for(reach->env, object, 0, ALL_GROUPS);
		object->attached_wide = true;
	} else {
		err = attach_narrow(reach, object, ALL_GROUPS);
		object->attached_narrow = true;
	}
	return err && err != -ESRCH ? attach_failed(object, err, error) : 1;
}

/* Of a file whose code is known to be moved, a new process may be about to copy the breakpoints. */
int object_attach_root(const struct reach *reach, struct object *object, pid_t pid,
		       struct tracer_error *error)
{
	int err = 0;

	if (object->attached_narrow && !object->never_wide)
		err = attach_for(reach->env, object, pid, ALL_GROUPS);
	return err && err != -ESRCH ? attach_failed(object, err, error) : 0;
}

int object_attach_group(const struct reach *reach, struct object *object, int group,
			struct tracer_error *error)
{
	bool has_any = false;
	int err = 0;

	for_each_uprobe(object, each)
		has_any |= is_in(each, group);
	if (!has_any || object->never_wide)
		return !has_any;
	if (object->attached_narrow)
		err = attach_narrow(reach, object, group);
	if (!err && object->attached_wide)
		err = attach_for(reach->env, object, 0, group);
	return err ? attach_failed(object, err, error) : 1;
}
