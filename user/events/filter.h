/* SPDX-License-Identifier: BSD-2-Clause */
/* A struct tracer_filter, copied and ready for use. */
#ifndef EVENTS_FILTER_H
#define EVENTS_FILTER_H

#include <tracer/consumer.h>

#include "events/names.h"

struct filter {
	bool active;
	const struct tracer_info *info; /* its start is where @from_ns and @to_ns count from */
	const struct names *names;
	uint64_t from_ns;
	uint64_t to_ns;
	uint64_t slower_than_ns;
	pid_t *tids;
	size_t nr_tids;
	char **globs;
	size_t nr_globs;
	uint8_t *verdicts; /* by name id; enum verdict */
	size_t verdicts_capacity;
};

/* @filter is zeroed, and is to be released even on failure. @given may be NULL. */
int filter_init(struct filter *filter, const struct tracer_filter *given,
		const struct tracer_info *info, const struct names *names,
		struct tracer_error *error);
void filter_release(struct filter *filter);
bool filter_passes_name(struct filter *filter, uint32_t id);
bool filter_passes(struct filter *filter, const struct tracer_event *event);

#endif /* EVENTS_FILTER_H */
