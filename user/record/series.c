// SPDX-License-Identifier: BSD-2-Clause
/* Giving each file of a series its own start, and ordinary times to compare with. */
#include "record/series.h"

#include <stdlib.h>

#include "cursor/cursor.h"
#include "format/loss.h"

/* Ordinary times take no more of a file's cap than this, and nor does filling it. */
#define ORDINARY_SHARE 3

struct series {
	struct subscriber subscriber;
	struct record_sink sink;
	struct tracer_cursor *cursor;
	struct writer *writer;
	struct flight *flight;
	uint64_t start_ns; /* of the file */
	size_t share_bytes;
	int status;
};

static void check(struct series *series, int err)
{
	series->status = series->status ?: err;
}

static int put(struct record_sink *sink, enum record_type type, const void *body, size_t size)
{
	return writer_put(container_of(sink, struct series, sink)->writer, type, body, size);
}

static void on_record(struct subscriber *self, enum record_type type, struct bytes body)
{
	struct series *series = container_of(self, struct series, subscriber);

	if (type != RECORD_BATCH && type != RECORD_INFO)
		check(series, put(&series->sink, type, body.pos, bytes_left(&body)));
}

struct series *series_new(struct tracer_cursor *cursor, const struct flight_opts *given)
{
	static const struct subscriber_ops ops = { .record = on_record };
	struct series *series = malloc(sizeof(*series));
	struct flight_opts opts = *given;

	if (!series)
		return NULL;
	*series = (struct series){ .subscriber.ops = &ops,
				   .sink.put = put,
				   .cursor = cursor,
				   .writer = writer_new(NULL, &(struct writer_opts){ 0 }) };
	opts.series = true;
	series->flight = series->writer ? flight_new(cursor, series->writer, &opts) : NULL;
	if (!series->flight) {
		series_free(series);
		return NULL;
	}
	cursor_subscribe(cursor, &series->subscriber);
	return series;
}

void series_free(struct series *series)
{
	if (!series)
		return;
	subscriber_cancel(&series->subscriber);
	flight_free(series->flight);
	writer_free(series->writer);
	free(series);
}

struct flight *series_flight(const struct series *series)
{
	return series->flight;
}

/* A loss ends the async spans that are open, so it is told at the start. */
static void put_not_kept(struct series *series, uint64_t nr_events)
{
	const struct tracer_loss loss = { TRACER_LOSS_NOT_KEPT, nr_events, 0 };
	uint8_t batch[LOSS_BATCH_MAX_BYTES];

	check(series, put(&series->sink, RECORD_BATCH, batch,
			  loss_batch_make(batch, series->start_ns, &loss)));
}

static void put_stop(struct series *series, uint64_t ts_ns)
{
	const uint8_t payload[] = { TRACER_TRACING_STOP, 0, 0 };
	uint8_t batch[BATCH_HEADER_MAX_BYTES + EVENT_HEADER_MAX_BYTES + sizeof(payload)], *out;

	out = batch_header_put(batch,
			       &(struct batch_header){ .first_ns = ts_ns, .last_ns = ts_ns });
	out = event_put(out, EVENT_LIFECYCLE, 0, payload, sizeof(payload));
	check(series, put(&series->sink, RECORD_BATCH, batch, (size_t)(out - batch)));
}

void series_begin_file(struct series *series, const struct writer_file *file,
		       const struct series_start *start)
{
	struct history *history = flight_history(series->flight);
	struct tracer_info info = *tracer_cursor_info(series->cursor);
	uint64_t needed_ns = min_u64(start->needed_from_ns, flight_oldest_open_ns(series->flight));
	uint64_t ordinary_ns =
		history_reach(history, start->ordinary_from_ns, file->max_bytes / ORDINARY_SHARE);

	info.start_ns = min_u64(ordinary_ns, history_reach(history, needed_ns, SIZE_MAX));
	info.started_at_ns = info.start_ns + (uint64_t)start->realtime_offset_ns;
	info.target = start->target;
	series->start_ns = info.start_ns;
	series->share_bytes = file->max_bytes / ORDINARY_SHARE;
	check(series, writer_begin_file(series->writer, file));
	check(series, record_put_info(&series->sink, &info));
	put_not_kept(series, 0);
	history_begin_file(history, info.start_ns);
	history_write_ordinary(history, ordinary_ns);
}

void series_fill_file(struct series *series, uint64_t from_ns, uint64_t now_ns)
{
	struct history *history = flight_history(series->flight);

	history_write_ordinary(history, history_reach(history, from_ns, series->share_bytes));
	put_stop(series, max_u64(now_ns, history_newest_ns(history)));
}

void series_end_file(struct series *series)
{
	uint64_t not_kept = history_end_file(flight_history(series->flight));

	if (not_kept)
		put_not_kept(series, not_kept);
	check(series, writer_end_file(series->writer, 0));
}

void series_tick(struct series *series, uint64_t delivered_ns, bool last_time)
{
	flight_check(series->flight, delivered_ns, last_time);
	check(series, history_status(flight_history(series->flight)));
	check(series, writer_tick(series->writer, monotonic_ns()));
}

int series_status(const struct series *series)
{
	return series->status;
}
