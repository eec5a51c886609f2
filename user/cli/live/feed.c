// SPDX-License-Identifier: BSD-2-Clause
/* Live NDJSON. */
#include "cli/live/feed.h"

#include "cursor/cursor.h"

/* The exporter keeps its failure for the next flush, so the poll goes on. */
static int on_event(const struct tracer_event *event, void *exporter)
{
	tracer_exporter_add(event, exporter);
	return 0;
}

int feed_start(struct feed *feed, struct tracer_cursor *cursor, struct tracer_error *error)
{
	TRACER_OPTS(tracer_export_opts, opts, .format = TRACER_EXPORT_NDJSON,
		    .sink = &feed->output.sink);
	int err = output_open(&feed->output, NULL, NULL, error);

	if (err)
		return err;
	feed->exporter = tracer_exporter_new(cursor, &opts, error);
	if (!feed->exporter) {
		output_close(&feed->output, NULL);
		return -error->code;
	}
	feed->subscriber = (struct subscriber){
		.callbacks = { .other = on_event, .sample = on_event, .span_state = on_event },
		.ctx = feed->exporter
	};
	cursor_subscribe(cursor, &feed->subscriber);
	return 0;
}

bool feed_flush(struct feed *feed)
{
	return !feed->exporter || !tracer_exporter_flush(feed->exporter);
}

int feed_finish(struct feed *feed, struct tracer_error *error)
{
	int err, close_err;

	if (!feed->exporter)
		return 0;
	subscriber_cancel(&feed->subscriber);
	err = tracer_exporter_finish(feed->exporter, error);
	tracer_exporter_free(feed->exporter);
	feed->exporter = NULL;
	close_err = output_close(&feed->output, error);
	err = close_err ? close_err : err;
	return err == -EPIPE ? 0 : err;
}
