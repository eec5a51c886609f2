/* SPDX-License-Identifier: BSD-2-Clause */
/* Finding one of an event's fields. */
#ifndef EVENTS_FIELDS_H
#define EVENTS_FIELDS_H

#include <string.h>

#include <tracer/event.h>

/* Of two with one name, the one that was added later counts. NULL if it has no value. */
static inline const struct tracer_field *event_field(const struct tracer_event *event,
						     const char *name)
{
	for (uint32_t i = event->nr_fields; i--;) {
		const struct tracer_field *field = &event->fields[i];

		if (field->name[0] == name[0] && !strcmp(field->name, name))
			return field->type == TRACER_FIELD_NULL ? NULL : field;
	}
	return NULL;
}

/* Likewise, and NULL if it is no string. */
static inline const struct tracer_field *event_text_field(const struct tracer_event *event,
							  const char *name)
{
	const struct tracer_field *field = event_field(event, name);

	return field && field->type == TRACER_FIELD_STR ? field : NULL;
}

#endif /* EVENTS_FIELDS_H */
