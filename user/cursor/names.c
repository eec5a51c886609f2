// SPDX-License-Identifier: BSD-2-Clause
/* A cursor's tables of names and sites. */
#include <stdlib.h>

#include "cursor/cursor.h"

/* Keeps the pair keys of scopes apart from name ids. */
#define PLACE_KEY_BIT (1U << 31)

static bool add_all(struct intern_set *names, const struct interned **out, const char *const *words,
		    size_t count)
{
	for (size_t i = 0; i < count; i++) {
		out[i] = intern_add(names, words[i], strlen(words[i]));
		if (!out[i])
			return false;
	}
	return true;
}

int names_init(struct tracer_cursor *cursor)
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
	};
	static const char *const sched[] = {
		[TRACER_SCHED_PREEMPTED] = "preempted",
		[TRACER_SCHED_BLOCKED] = "blocked",
		[TRACER_SCHED_RESUMED] = "resumed",
	};
	static const char *const none = "", *const overflow = "(too many names)";
	struct intern_set *names = &cursor->names;

	if (add_all(names, &cursor->no_name, &none, 1) &&
	    add_all(names, &cursor->overflow_name, &overflow, 1) &&
	    add_all(names, cursor->lifecycle_names, lifecycle, ARRAY_SIZE(lifecycle)) &&
	    add_all(names, cursor->sched_names, sched, ARRAY_SIZE(sched)))
		return 0;
	return -ENOMEM;
}

static const struct interned *name_add(struct tracer_cursor *cursor, const void *text, size_t size,
				       bool limited, uint32_t *flags)
{
	size_t kept = size ? strnlen(text, min_u64(size, SITE_MAX_NAME_BYTES)) : 0;
	size_t known = cursor->names.size;
	const struct interned *name;

	if (limited && cursor->nr_run_time_names == CURSOR_MAX_NAMES)
		name = intern_find(&cursor->names, text, kept);
	else
		name = intern_add(&cursor->names, text, kept);
	if (limited)
		cursor->nr_run_time_names += cursor->names.size - known;
	if (!name || kept < size)
		*flags |= TRACER_EVENT_CUT;
	return name ? name : cursor->overflow_name;
}

const struct interned *name_get(struct tracer_cursor *cursor, const void *text, size_t size,
				uint32_t *flags)
{
	return name_add(cursor, text, size, true, flags);
}

/* A scope's end has the name, file and line of its begin; other spans pair by name. */
static int site_pair(struct tracer_cursor *cursor, struct site *site)
{
	const struct descriptor *text = &site->descriptor;
	const char *line = strchr(text->file, '\0') + 1;
	const struct interned *place;

	site->pair_key = site->name->id;
	if (!site_opens_span(text->kind) && !site_closes_span(text->kind))
		return 0;
	if (text->kind != SITE_BEGIN && text->kind != SITE_END) {
		bool named = text->kind == SITE_NAMED_BEGIN || text->kind == SITE_NAMED_END;
		const char *from = named ? text->file : text->name;

		place = intern_add(&cursor->places, from, (size_t)(strchr(line, '\0') - from));
		if (!place)
			return -ENOMEM;
		site->pair_key = PLACE_KEY_BIT | place->id;
	}
	site->pair = map_get(&cursor->pairs, site->pair_key);
	if (site->pair)
		return 0;
	site->pair = calloc(1, sizeof(*site->pair));
	if (site->pair && !map_put(&cursor->pairs, site->pair_key, site->pair))
		return 0;
	free(site->pair);
	return -ENOMEM;
}

static int site_init(struct tracer_cursor *cursor, struct site *site, const struct interned *text)
{
	struct descriptor *descriptor = &site->descriptor;

	descriptor_parse(descriptor, text->text, text->size);
	site->public = (struct tracer_site){ text->id, descriptor->line, descriptor->file };
	/* Sites have a limit of their own, so run-time names cannot crowd theirs out. */
	site->name =
		name_add(cursor, descriptor->name, strlen(descriptor->name), false, &site->flags);
	site->id = site_id(text->text, text->size);
	if (!descriptor->nr_fields && descriptor->kind != SITE_NAMED_BEGIN)
		site->plain = site_opens_span(descriptor->kind)	   ? PLAIN_BEGIN
			      : site_closes_span(descriptor->kind) ? PLAIN_END
								   : NOT_PLAIN;
	return site_pair(cursor, site);
}

int site_define(struct tracer_cursor *cursor, uint64_t number, struct bytes given)
{
	struct descriptor scratch;
	const struct interned *text;
	struct site **site;
	size_t size;

	if (number < EVENT_FIRST_SITE || number >= STREAM_MAX_SITES ||
	    site_numbered(cursor, number))
		return 0;
	size = descriptor_parse(&scratch, (const char *)given.pos, bytes_left(&given));
	if (!size || cursor->site_bytes > CURSOR_MAX_TABLE_BYTES)
		return 0;
	if (array_reserve(cursor->sites, cursor->sites_capacity, cursor->site_texts.size + 1) ||
	    array_reserve(cursor->numbered_sites, cursor->numbered_capacity, number + 1))
		return -ENOMEM;
	text = intern_add(&cursor->site_texts, given.pos, size);
	if (!text)
		return -ENOMEM;
	site = &cursor->sites[text->id];
	if (!*site) {
		*site = calloc(1, sizeof(**site));
		if (!*site || site_init(cursor, *site, text))
			return -ENOMEM;
		cursor->site_bytes += sizeof(**site) + size;
	}
	cursor->numbered_sites[number] = *site;
	return 0;
}

void names_release(struct tracer_cursor *cursor)
{
	for (size_t i = 0; i < cursor->site_texts.size; i++)
		free(cursor->sites[i]);
	free(cursor->sites);
	map_for_each(&cursor->pairs, slot)
		free(slot->value);
	map_release(&cursor->pairs);
	free(cursor->numbered_sites);
	intern_release(&cursor->site_texts);
	intern_release(&cursor->places);
	intern_release(&cursor->names);
}
