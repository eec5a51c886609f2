/* SPDX-License-Identifier: BSD-2-Clause */
/* The sites that a stream has defined, and the fields of their events. */
#ifndef EVENTS_SITES_H
#define EVENTS_SITES_H

#include "base/util.h"
#include "events/names.h"
#include "format/descriptor.h"

#define EVENT_MAX_FIELDS 64
#define MAX_SITES_BYTES (32 * MIB)
/* That of every run and suspend of an async span, and of nothing else. */
#define RUN_PAIR_KEY 0

/* A plain site begins or ends a span, and has no payload. */
enum plain_kind {
	NOT_PLAIN,
	PLAIN_BEGIN,
	PLAIN_END,
};

struct site {
	struct tracer_site public;
	const struct interned *name;
	uint32_t pair_key; /* small and dense; equal for a begin and the ends that close it */
	uint32_t flags;	   /* of its events */
	enum plain_kind plain;
	uint32_t first_field; /* those before it, such as an id, are not shown */
	uint64_t id;	      /* as the producer knows it */
	struct descriptor descriptor;
};

/* Zeroed is empty. */
struct sites {
	struct site **by_number;
	size_t by_number_capacity;
	struct site **by_id;
	size_t by_id_capacity;
	struct intern_set texts;
	struct intern_set pair_keys;
	size_t bytes;
	bool has_async;
	bool has_flows;
};

/* A definition that is malformed or past a limit is left out, and its events count as lost. */
int sites_define(struct sites *sites, struct names *names, uint64_t number, struct bytes text);
void sites_release(struct sites *sites);

/* No site that is defined next has a higher pair key than this. */
static inline size_t sites_next_pair_key(const struct sites *sites)
{
	return RUN_PAIR_KEY + 1 + sites->pair_keys.size;
}

static inline const struct site *sites_find(const struct sites *sites, uint64_t number)
{
	return number < sites->by_number_capacity ? sites->by_number[number] : NULL;
}

/* Appends the values in @payload, which starts at the first_field, to the @fields of @event. */
void site_decode_fields(const struct site *site, struct bytes payload, struct tracer_event *event,
			struct tracer_field fields[EVENT_MAX_FIELDS]);

#endif /* EVENTS_SITES_H */
