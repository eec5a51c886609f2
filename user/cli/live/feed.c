// SPDX-License-Identifier: BSD-2-Clause
/* Live NDJSON. */
#include "cli/live/feed.h"

/* The exporter keeps its failure for the next flush, and the summary goes on. */
static int on_event(const struct tracer_event *event, void *ctx)
{
	struct feed *feed = ctx;

	tracer_exporter_add(event, feed->exporter);
	return summary_add(event, feed->summary);
}

int feed_start(struct feed *feed, struct tracer_cursor *cursor, struct summary *summary,
	       struct tracer_error *error)
{
	TRACER_OPTS(tracer_export_opts, opts, .format = TRACER_EXPORT_NDJSON,
		    .sink = &feed->output.sink);
	TRACER_OPTS(tracer_callbacks, callbacks, .other = on_event);
	int err = output_open(&feed->output, NULL, NULL, error);

	if (err)
		return err;
	feed->summary = summary;
	feed->exporter = tracer_exporter_new(cursor, &opts, error);
	if (feed->exporter)
		return tracer_cursor_set_callbacks(cursor, &callbacks);
	output_close(&feed->output, NULL);
	return -error->code;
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
	err = tracer_exporter_finish(feed->exporter, error);
	tracer_exporter_free(feed->exporter);
	feed->exporter = NULL;
	close_err = output_close(&feed->output, error);
	err = close_err ? close_err : err;
	return err == -EPIPE ? 0 : err;
}
