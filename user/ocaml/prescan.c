// SPDX-License-Identifier: BSD-2-Clause
/* Reading ahead in a file of rings. */
#include "ocaml/prescan.h"

#define MAX_EVENTS 262144

static void look_at(struct prescan *prescan, const struct ring_event *before,
		    const struct ring_event *event)
{
	bool names_pid = !event->user && event->type == RING_LIFECYCLE && event->nr_words &&
			 (event->id == RING_START || event->id == RING_DOMAIN_SPAWN ||
			  event->id == RING_DOMAIN_TERMINATE);

	if (!prescan->first_ns || event->ts_ns < prescan->first_ns)
		prescan->first_ns = event->ts_ns;
	if (names_pid && !prescan->pid)
		prescan->pid = (pid_t)(event->words[0] & INT32_MAX);
	if (prescan->numbering == NUMBERING_UNKNOWN)
		prescan->numbering = ocaml_numbering_of(before, event);
}

struct prescan ocaml_prescan(const struct ring_file *file, const struct ring_header *headers)
{
	struct prescan prescan = { .numbering = file->metadata.names_offset ? NUMBERING_UNKNOWN
									    : NUMBERING_5_0 };
	struct ring_reader reader;
	size_t nr_events = 0;

	for (uint32_t domain = 0; domain < file->metadata.max_domains; domain++) {
		struct ring_event before = { 0 }, event;

		if (headers[domain].head >= headers[domain].tail)
			continue;
		reader = (struct ring_reader){ .domain = domain,
					       .position = headers[domain].head,
					       .tail = headers[domain].tail };
		while (ring_next(file, &reader, &event)) {
			look_at(&prescan, &before, &event);
			if (prescan.numbering != NUMBERING_UNKNOWN || ++nr_events >= MAX_EVENTS)
				break;
			before = event;
		}
	}
	return prescan;
}
