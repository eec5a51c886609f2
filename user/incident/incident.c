// SPDX-License-Identifier: BSD-2-Clause
/* Keeping what is known of an incident, beyond the callback that told of it. */
#include "incident/incident.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct incident *incident_new(struct folder *folder)
{
	struct incident *incident = calloc(1, sizeof(*incident));

	if (incident) {
		incident->folder = folder;
		incident->fd = -1;
	}
	return incident;
}

static void slowest_release(struct slowest *slowest)
{
	/* A field's value follows its name. */
	for (size_t i = 0; i < slowest->nr_fields; i++)
		free((char *)slowest->fields[i].name);
	free(slowest->span);
}

void incident_free(struct incident *incident)
{
	if (!incident)
		return;
	slowest_release(&incident->slowest);
	buffer_release(&incident->line);
	buffer_release(&incident->json);
	free(incident);
}

void incident_set_name(struct incident *incident, uint64_t realtime_ns)
{
	time_t seconds = (time_t)(realtime_ns / NS_PER_S);
	struct tm utc;
	size_t size = strftime(incident->name, sizeof(incident->name),
			       INCIDENT_PREFIX "%Y%m%dT%H%M%S", gmtime_r(&seconds, &utc));

	snprintf(incident->name + size, sizeof(incident->name) - size, ".%03uZ",
		 (unsigned int)(realtime_ns / NS_PER_MS % 1000));
}

static int add_field(struct slowest *slowest, struct detail field)
{
	size_t size = field.type == DETAIL_STR || field.type == DETAIL_BYTES ? field.size : 0;
	char *name = calloc(1, strlen(field.name) + size + 2), *value;

	if (!name)
		return -ENOMEM;
	value = stpcpy(name, field.name) + 1;
	field.name = name;
	if (field.type == DETAIL_STR || field.type == DETAIL_BYTES)
		field.data = size ? memcpy(value, field.data, size) : value;
	else if (field.type == DETAIL_NULL)
		field.reason = NULL;
	slowest->fields[slowest->nr_fields++] = field;
	return 0;
}

static int add_fields(struct slowest *slowest, const struct tracer_cursor *cursor,
		      const struct tracer_event *end)
{
	struct details details = { 0 };
	int err = details_collect(&details, end, tracer_cursor_info(cursor), 0);

	for (size_t i = 0; !err && i < min_u64(details.nr_fields, INCIDENT_MAX_FIELDS); i++)
		err = add_field(slowest, details.items[i]);
	details_release(&details);
	return err;
}

int incident_set_slowest(struct incident *incident, const struct tracer_cursor *cursor,
			 const struct moment *moment)
{
	struct slowest *slowest = &incident->slowest;

	slowest_release(slowest);
	*slowest = (struct slowest){
		.span = strdup(tracer_cursor_name(cursor, moment->name_id)),
		.start_ns = moment->start_ns,
		.dur_ns = moment->until_ns - moment->start_ns,
		.open = moment->open,
		.given_up = moment->end && moment->end->span->status != TRACER_SPAN_COMPLETE,
		.tid = moment->thread ? moment->thread->tid : 0,
	};
	if (!slowest->span)
		return -ENOMEM;
	return moment->end ? add_fields(slowest, cursor, moment->end) : 0;
}

const char *incident_field(const struct incident *incident, const char *name)
{
	const struct slowest *slowest = &incident->slowest;

	for (size_t i = 0; i < slowest->nr_fields; i++)
		if (slowest->fields[i].type == DETAIL_STR && !strcmp(slowest->fields[i].name, name))
			return slowest->fields[i].data;
	return NULL;
}
