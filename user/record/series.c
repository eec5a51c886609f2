// SPDX-License-Identifier: BSD-2-Clause
/* Giving each file of a series its own start, and ordinary times to compare with. */
#include "record/series.h"

#include <stdlib.h>

#include "cursor/cursor.h"
#include "format/loss.h"

/* Ordinary times take no more of a file's cap than this. */
#define ORDINARY_SHARE 3

struct series {
	struct subscriber subscriber;
	struct record_sink sink;
	struct tracer_cursor *cursor;
	struct writer *writer;
	struct flight *flight;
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

void series_begin_file(struct series *series, const struct writer_file *file,
		       const struct series_start *start)
{
	struct history *history = flight_history(series->flight);
	struct tracer_info info = *tracer_cursor_info(series->cursor);
	uint64_t needed_ns = min_u64(start->needed_from_ns, flight_oldest_open_ns(series->flight));
	uint64_t ordinary_ns =
		history_reach(history, start->ordinary_from_ns, file->max_bytes / ORDINARY_SHARE);
	const struct tracer_loss excerpts = { .cause = TRACER_LOSS_NOT_KEPT };
	uint8_t batch[LOSS_BATCH_MAX_BYTES];

	info.start_ns = min_u64(ordinary_ns, history_reach(history, needed_ns, SIZE_MAX));
	info.started_at_ns = info.start_ns + (uint64_t)start->realtime_offset_ns;
	info.target = start->target;
	check(series, writer_begin_file(series->writer, file));
	check(series, record_put_info(&series->sink, &info));
	check(series, put(&series->sink, RECORD_BATCH, batch,
			  loss_batch_make(batch, info.start_ns, &excerpts)));
	history_begin_file(history, info.start_ns);
	history_write_ordinary(history, ordinary_ns);
}

void series_end_file(struct series *series)
{
	check(series,
	      writer_end_file(series->writer, history_end_file(flight_history(series->flight))));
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
