/* SPDX-License-Identifier: BSD-2-Clause */
/* The packets of a Perfetto trace: track descriptors, track events and samples, with interned
 * names. */
#ifndef EXPORT_PERFETTO_PACKET_H
#define EXPORT_PERFETTO_PACKET_H

#include "base/intern.h"
#include "export/details.h"
#include "export/perfetto_stacks.h"

/* Zero it, then call packets_start(). Check packer.failed after the others. */
struct packets {
	struct packer packer;
	struct packer definitions; /* of what the packet being written uses for the first time */
	struct buffer definition_bytes;
	struct intern_set event_names;
	struct intern_set detail_names;
	struct intern_set categories;
	struct callstacks callstacks;
	bool *sites_defined;
	size_t nr_sites;
};

struct track_descriptor {
	uint64_t uuid;
	uint64_t parent_uuid;
	const char *name;
	pid_t pid; /* for a process or a thread */
	pid_t tid; /* for a thread */
	bool counter;
};

/* Perfetto's numbers. */
enum track_event_type {
	TRACK_EVENT_BEGIN = 1,
	TRACK_EVENT_END = 2,
	TRACK_EVENT_INSTANT = 3,
	TRACK_EVENT_COUNTER = 4,
};

/* Whatever is zero is left out, but for the value of a counter. */
struct track_event {
	enum track_event_type type;
	uint64_t ts_ns;
	uint64_t track_uuid;
	const char *category;
	const char *name;
	const struct tracer_site *site;
	const struct details *details;
	int64_t value;
	uint64_t starts_flow;
	uint64_t ends_flow;
};

void packets_start(struct packets *packets, struct buffer *out, const struct tracer_info *info);
void packets_add_track(struct packets *packets, const struct track_descriptor *track);
void packets_add_event(struct packets *packets, const struct track_event *event);
void packets_add_sample(struct packets *packets, const struct tracer_event *event);
void packets_release(struct packets *packets);

#endif /* EXPORT_PERFETTO_PACKET_H */
