// SPDX-License-Identifier: BSD-2-Clause
/* Interning names, within a limit. */
#include "events/names.h"

#include <errno.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/util.h"
#include "format/descriptor.h"

static bool add_all(struct intern_set *set, const struct interned **out, const char *const *words,
		    size_t count)
{
	for (size_t i = 0; i < count; i++) {
		out[i] = intern_add(set, words[i], strlen(words[i]));
		if (!out[i])
			return false;
	}
	return true;
}

int names_init(struct names *names)
{
	static const char *const lifecycle[NR_LIFECYCLE_KINDS] = {
		[TRACER_TRACING_START] = "tracing_start",
		[TRACER_TRACING_STOP] = "tracing_stop",
		[TRACER_TRACING_PAUSE] = "tracing_pause",
		[TRACER_TRACING_RESUME] = "tracing_resume",
		[TRACER_THREAD_START] = "thread_start",
		[TRACER_THREAD_EXIT] = "thread_exit",
		[TRACER_THREAD_RENAME] = "thread_rename",
		[TRACER_FORK_PARENT] = "fork_parent",
		[TRACER_FORK_CHILD] = "fork_child",
		[TRACER_EXEC] = "exec",
		[TRACER_FLUSH] = "flush",
		[TRACER_COVERAGE] = "coverage",
	};
	static const char *const sched[] = {
		[TRACER_SCHED_PREEMPTED] = "preempted",
		[TRACER_SCHED_BLOCKED] = "blocked",
		[TRACER_SCHED_RESUMED] = "resumed",
	};
	static const char *const none = "", *const overflow = "(too many names)";
	static const char *const sample = "cpu_sample";
	struct intern_set *set = &names->set;

	if (!add_all(set, &names->none, &none, 1) ||
	    !add_all(set, &names->overflow, &overflow, 1) ||
	    !add_all(set, names->lifecycle, lifecycle, ARRAY_SIZE(lifecycle)) ||
	    !add_all(set, names->sched, sched, ARRAY_SIZE(sched)) ||
	    !add_all(set, &names->sample, &sample, 1))
		return -ENOMEM;
	names->nr_builtin = set->size;
	return 0;
}

void names_release(struct names *names)
{
	intern_release(&names->set);
	free(names->uses);
}

static const struct interned *add_run_time(struct names *names, const void *text, size_t size)
{
	const struct interned *name = intern_find(&names->set, text, size);

	if (name) {
		names_note_use(names, name->id);
		return name;
	}
	if (names->nr_run_time == MAX_RUN_TIME_NAMES ||
	    array_reserve(names->uses, names->uses_capacity, names->set.size + 1))
		return NULL;
	name = intern_add(&names->set, text, size);
	if (name) {
		names->uses[name->id] = NAME_USED;
		names->nr_run_time++;
	}
	return name;
}

static const struct interned *add_fixed(struct names *names, const void *text, size_t size)
{
	const struct interned *name = intern_add(&names->set, text, size);

	if (name && name->id < names->uses_capacity && names->uses[name->id] != NAME_FIXED) {
		names->uses[name->id] = NAME_FIXED;
		names->nr_run_time--;
	}
	return name;
}

static const struct interned *name_add(struct names *names, const void *text, size_t size,
				       bool limited, uint32_t *flags)
{
	size_t kept = size ? strnlen(text, min_u64(size, SITE_MAX_NAME_BYTES)) : 0;
	const struct interned *name = (limited ? add_run_time : add_fixed)(names, text, kept);

	if (!name || kept < size)
		*flags |= TRACER_EVENT_CUT;
	return name ? name : names->overflow;
}

const struct interned *names_get(struct names *names, const void *text, size_t size,
				 uint32_t *flags)
{
	return name_add(names, text, size, true, flags);
}

const struct interned *names_decode(struct names *names, struct bytes *payload, uint32_t *flags)
{
	struct tracer_field name = { 0 };

	value_get(payload, &name);
	if (name.type != TRACER_FIELD_STR)
		return names->none;
	return names_get(names, name.data, name.size, flags);
}

const struct interned *names_of_site(struct names *names, const char *text, uint32_t *flags)
{
	return name_add(names, text, strlen(text), false, flags);
}

static bool take_if_idle(uint32_t id, void *ctx)
{
	struct names *names = ctx;
	bool idle;

	if (id >= names->uses_capacity || names->uses[id] == NAME_FIXED)
		return false;
	idle = names->uses[id] == NAME_IDLE;
	names->uses[id] = idle ? NAME_FIXED : NAME_IDLE;
	names->nr_run_time -= idle;
	return idle;
}

void names_free_idle(struct names *names)
{
	intern_remove_if(&names->set, take_if_idle, names);
}
