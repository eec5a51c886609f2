// SPDX-License-Identifier: BSD-2-Clause
/* Copying a cursor's records to a recording, straight or through the flight recorder. */
#include "abi/file.h"
#include "format/loss.h"
#include "format/records.h"
#include "record/flight.h"

#define DEFAULT_FLIGHT_BYTES (1024 * MIB)

/* @err may be 0. The flight recorder may be on the stack, so it is freed at the next tick. */
static void check(struct tracer_cursor *cursor, int err)
{
	if (!err || !cursor->recording)
		return;
	cursor->recording = false;
	cursor->record_status = err;
	notify_warning(&cursor->sink.notifier,
		       "cannot write the recording: %s; it ends here, and tracing goes on",
		       strerror(-err));
}

static int put(struct tracer_cursor *cursor, enum record_type type, const void *body, size_t size)
{
	struct bytes in = bytes_of(body, size);
	struct batch_header batch = { 0 };

	if (cursor->flight && type == RECORD_BATCH)
		batch_header_get(&in, &batch);
	/* The flight recorder takes threads' batches later, but the whole trace's now. */
	return batch.pid ? 0 : writer_put(cursor->writer, type, body, size);
}

int recording_put(struct tracer_cursor *cursor, enum record_type type, const void *body,
		  size_t size)
{
	struct buffer *early = &cursor->early_records;
	uint8_t *out;

	if (cursor->recording)
		check(cursor, put(cursor, type, body, size));
	if (cursor->writer || cursor->polled)
		return 0;
	out = buffer_room(early, RECORD_HEADER_MAX_BYTES + size);
	if (!out)
		return -ENOMEM;
	early->size += (size_t)(record_put(out, type, body, size) - out);
	return 0;
}

static void warn_of_gaps(struct tracer_cursor *cursor)
{
	struct writer_state state = writer_state(cursor->writer);

	if (state.full && !cursor->warned_full)
		notify_warning(&cursor->sink.notifier,
			       "the recording has reached its maximum size; it ends here, and "
			       "tracing goes on");
	cursor->warned_full = state.full;
	if (state.stalled && !cursor->record_status) {
		cursor->record_status = -ENOBUFS;
		notify_warning(
			&cursor->sink.notifier,
			"the recording's disk or pipe has stalled, so the recording has a gap; "
			"tracing goes on");
	}
}

void recording_tick(struct tracer_cursor *cursor, uint64_t delivered_ns)
{
	if (!cursor->recording) {
		flight_free(cursor);
		return;
	}
	if (cursor->flight) {
		flight_check(cursor, delivered_ns, false);
		check(cursor, history_status(flight_history(cursor->flight)));
	}
	check(cursor, writer_tick(cursor->writer, monotonic_ns()));
	warn_of_gaps(cursor);
}

void recording_finish(struct tracer_cursor *cursor)
{
	uint64_t not_kept = 0;

	if (cursor->recording && cursor->flight) {
		flight_check(cursor, cursor->newest_ns, true);
		not_kept = history_finish(flight_history(cursor->flight));
		check(cursor, history_status(flight_history(cursor->flight)));
	}
	flight_free(cursor);
	if (!cursor->recording)
		return;
	check(cursor, writer_finish(cursor->writer, not_kept));
	warn_of_gaps(cursor);
	cursor->recording = false;
}

void recording_release(struct tracer_cursor *cursor)
{
	/* A live trace ends when its cursor does, but a copy of half a file is cut short. */
	if (tracer_cursor_fd(cursor) < 0)
		cursor->recording = false;
	recording_finish(cursor);
	writer_free(cursor->writer);
	cursor->writer = NULL;
}

/* Gives the new writer the records that came in while the cursor was being opened. */
static int put_early_records(struct tracer_cursor *cursor)
{
	struct bytes in = bytes_of(cursor->early_records.data, cursor->early_records.size);
	struct record record;
	int err = 0;

	while (!err && record_next(&in, &record))
		err = put(cursor, (enum record_type)record.type, record.body.pos,
			  bytes_left(&record.body));
	return err;
}

/* The count comes at the end. This is so that a file without its end does not pass as complete. */
static int put_flight_warning(struct tracer_cursor *cursor)
{
	struct tracer_loss loss = { .cause = TRACER_LOSS_NOT_KEPT };
	uint8_t batch[LOSS_BATCH_MAX_BYTES];

	return put(cursor, RECORD_BATCH, batch,
		   loss_batch_make(batch, cursor->info.start_ns, &loss));
}

int tracer_cursor_record_with(struct tracer_cursor *cursor, const struct tracer_sink *given_sink,
			      const struct tracer_record_opts *given_opts,
			      struct tracer_error *error)
{
	struct tracer_record_opts opts;
	struct tracer_sink sink;
	int err = opts_copy(&sink, sizeof(sink), given_sink, error);

	err = err ? err : opts_copy(&opts, sizeof(opts), given_opts, error);
	if (err)
		return err;
	if (!sink.write)
		return error_usage(error, "the sink has no write function");
	if (cursor->polled || cursor->writer)
		return error_usage(error,
				   "a cursor makes one recording, from before its first poll");
	if (opts.max_bytes && opts.max_bytes < TRACER_MIN_RECORDING_BYTES)
		return error_usage(error, "a recording needs a maximum size of at least %d bytes",
				   TRACER_MIN_RECORDING_BYTES);
	if (opts.nr_triggers && !opts.max_bytes)
		opts.max_bytes = DEFAULT_FLIGHT_BYTES;

	cursor->writer =
		writer_new(&sink, &(struct writer_opts){ .max_bytes = opts.max_bytes,
							 .patient = tracer_cursor_fd(cursor) < 0 });
	if (!cursor->writer)
		return error_system(error, errno, "cannot start the recording");
	err = opts.nr_triggers ? flight_start(cursor, &opts, error) : 0;
	if (err) {
		recording_release(cursor);
		errno = -err;
		return err;
	}
	cursor->recording = true;
	check(cursor, put_early_records(cursor));
	if (cursor->flight)
		check(cursor, put_flight_warning(cursor));
	return 0;
}

int tracer_cursor_record(struct tracer_cursor *cursor, const struct tracer_sink *sink,
			 struct tracer_error *error)
{
	return tracer_cursor_record_with(cursor, sink, NULL, error);
}

int tracer_cursor_record_keep(struct tracer_cursor *cursor)
{
	bool live = tracer_cursor_fd(cursor) >= 0;

	if (!cursor->flight || !cursor->recording)
		return -EINVAL;
	flight_keep_moment(cursor->flight, live ? monotonic_ns() : cursor->newest_ns);
	notify_info(&cursor->sink.notifier, "keeping the last second in the recording");
	return 0;
}

int tracer_cursor_record_note(struct tracer_cursor *cursor, const void *data, size_t size)
{
	return cursor->writer ? writer_put_note(cursor->writer, size ? data : "", size) : -EINVAL;
}

int tracer_cursor_record_status(const struct tracer_cursor *cursor)
{
	return cursor->record_status;
}
