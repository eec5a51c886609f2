// SPDX-License-Identifier: BSD-2-Clause
/* Defining sites, and reading their events' values. */
#include "events/sites.h"

#include <errno.h>
#include <stdlib.h>

#include "abi/async.h"
#include "abi/stream.h"
#include "base/array.h"
#include "base/util.h"

static bool is_scope(enum site_kind kind)
{
	return (site_opens_span(kind) || site_closes_span(kind)) && kind != SITE_BEGIN &&
	       kind != SITE_END;
}

/*
 * A scope's end has the name, file and line of its begin; other spans pair by name. The NULs
 * between those parts keep the two sorts of key apart.
 */
static const struct interned *pair_key_of(struct sites *sites, const struct site *site)
{
	const struct descriptor *text = &site->descriptor;
	bool named = text->kind == SITE_NAMED_BEGIN || text->kind == SITE_NAMED_END;
	const char *from = named ? text->file : text->name, *line = strchr(text->file, '\0') + 1;

	if (!is_scope(text->kind))
		return intern_add(&sites->pair_keys, site->name->text, site->name->size);
	return intern_add(&sites->pair_keys, from, (size_t)(strchr(line, '\0') - from));
}

static enum plain_kind plain_kind_of(const struct descriptor *descriptor)
{
	if (descriptor->nr_fields || descriptor->kind == SITE_NAMED_BEGIN)
		return NOT_PLAIN;
	if (site_opens_span(descriptor->kind))
		return PLAIN_BEGIN;
	return site_closes_span(descriptor->kind) ? PLAIN_END : NOT_PLAIN;
}

static struct site *site_new(struct sites *sites, struct names *names, const struct interned *text)
{
	struct site *site = calloc(1, sizeof(*site));
	const struct interned *key;
	enum site_kind kind;

	if (!site)
		return NULL;
	descriptor_parse(&site->descriptor, text->text, text->size);
	site->public =
		(struct tracer_site){ text->id, site->descriptor.line, site->descriptor.file };
	site->name = names_of_site(names, site->descriptor.name, &site->flags);
	site->id = site_id(text->text, text->size);
	site->plain = plain_kind_of(&site->descriptor);
	key = pair_key_of(sites, site);
	if (!key) {
		free(site);
		return NULL;
	}
	kind = site->descriptor.kind;
	site->pair_key = kind == SITE_ASYNC_RUN || kind == SITE_ASYNC_SUSPEND
				 ? RUN_PAIR_KEY
				 : RUN_PAIR_KEY + 1 + key->id;
	site->first_field = async_nr_head_fields(kind);
	sites->has_async |= site_is_async(kind);
	sites->has_flows |= kind == SITE_FLOW_BEGIN || kind == SITE_FLOW_END;
	sites->bytes += sizeof(*site) + text->size;
	return site;
}

int sites_define(struct sites *sites, struct names *names, uint64_t number, struct bytes given)
{
	struct descriptor scratch;
	const struct interned *text;
	size_t size;

	if (number < EVENT_FIRST_SITE || number >= STREAM_MAX_SITES || sites_find(sites, number))
		return 0;
	size = descriptor_parse(&scratch, (const char *)given.pos, bytes_left(&given));
	if (!size || sites->bytes > MAX_SITES_BYTES)
		return 0;
	if (array_reserve(sites->by_id, sites->by_id_capacity, sites->texts.size + 1) ||
	    array_reserve(sites->by_number, sites->by_number_capacity, number + 1))
		return -ENOMEM;
	text = intern_add(&sites->texts, given.pos, size);
	if (!text)
		return -ENOMEM;
	if (!sites->by_id[text->id])
		sites->by_id[text->id] = site_new(sites, names, text);
	sites->by_number[number] = sites->by_id[text->id];
	return sites->by_number[number] ? 0 : -ENOMEM;
}

void sites_release(struct sites *sites)
{
	for (size_t i = 0; i < sites->texts.size; i++)
		free(sites->by_id[i]);
	free(sites->by_id);
	free(sites->by_number);
	intern_release(&sites->texts);
	intern_release(&sites->pair_keys);
}

void site_decode_fields(const struct site *site, struct bytes payload, struct tracer_event *event,
			struct tracer_field fields[EVENT_MAX_FIELDS])
{
	for (uint32_t i = site->first_field; i < site->descriptor.nr_fields; i++) {
		struct tracer_field *field;

		if (event->nr_fields == EVENT_MAX_FIELDS) {
			event->flags |= TRACER_EVENT_CUT;
			return;
		}
		field = &fields[event->nr_fields];
		field->name = site->descriptor.fields[i].name;
		value_get(&payload, field);
		if (field->cut)
			event->flags |= TRACER_EVENT_CUT;
		event->nr_fields++;
	}
}
