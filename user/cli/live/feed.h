/* SPDX-License-Identifier: BSD-2-Clause */
/* --ndjson: a live trace's events on standard output, as well as in its summary. */
#ifndef CLI_LIVE_FEED_H
#define CLI_LIVE_FEED_H

#include "cli/output/output.h"
#include "events/subscriber.h"

/* Zeroed is off. It must not move while it is on. */
struct feed {
	struct output output;
	struct tracer_exporter *exporter;
	struct subscriber subscriber;
};

int feed_start(struct feed *feed, struct tracer_cursor *cursor, struct tracer_error *error);
/* Call it after each poll. Returns false once the output takes no more. */
bool feed_flush(struct feed *feed);
/* Adds the spans that are still open, and turns it off. A reader that has left is no failure. */
int feed_finish(struct feed *feed, struct tracer_error *error);

#endif /* CLI_LIVE_FEED_H */
