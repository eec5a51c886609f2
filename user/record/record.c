// SPDX-License-Identifier: BSD-2-Clause
/* A subscriber that copies a cursor's records to a file, straight or through the flight recorder.
 */
#include <stdlib.h>

#include "cursor/cursor.h"
#include "format/loss.h"
#include "record/flight.h"

#define DEFAULT_FLIGHT_BYTES (1024 * MIB)

/* The cursor owns it. One that fails is warned of, and the cursor carries on without it. */
struct recording {
	struct subscriber subscriber;
	struct tracer_cursor *cursor;
	const struct notifier *notifier;
	struct writer *writer;
	struct flight *flight; /* NULL if it keeps everything, or has ended */
	struct triggers triggers;
	uint64_t slow_bytes; /* how large slow spans may make the file; 0 once they have */
	bool active;	     /* @writer takes records */
	bool warned_full;
	int status;
};

static struct recording *recording_of(struct subscriber *subscriber)
{
	return container_of(subscriber, struct recording, subscriber);
}

static bool is_live(const struct tracer_cursor *cursor)
{
	return tracer_cursor_fd(cursor) >= 0;
}

/* @err may be 0. The flight recorder may be on the stack, so it is freed after the poll. */
static void check(struct recording *recording, int err)
{
	if (!err || !recording->active)
		return;
	recording->active = false;
	recording->status = err;
	notify_warning(recording->notifier,
		       "cannot write the recording: %s; it ends here, and tracing goes on",
		       strerror(-err));
}

static void on_record(struct subscriber *self, enum record_type type, struct bytes body)
{
	struct recording *recording = recording_of(self);
	struct batch_header batch = { 0 };
	struct bytes in = body;

	if (recording->flight && type == RECORD_BATCH)
		batch_header_get(&in, &batch);
	/* The flight recorder takes threads' batches later, but the whole trace's now. */
	if (recording->active && !batch.pid)
		check(recording, writer_put(recording->writer, type, body.pos, bytes_left(&body)));
}

static void warn_of_gaps(struct recording *recording)
{
	struct writer_state state = writer_state(recording->writer);

	if (state.full && !recording->warned_full)
		notify_warning(recording->notifier,
			       "the recording has reached its maximum size; it ends here, and "
			       "tracing goes on");
	recording->warned_full = state.full;
	if (state.stalled && !recording->status) {
		recording->status = -ENOBUFS;
		notify_warning(
			recording->notifier,
			"the recording's disk or pipe has stalled, so the recording has a gap; "
			"tracing goes on");
	}
}

static uint64_t limit_ns(uint32_t name_id, void *ctx)
{
	struct recording *recording = ctx;

	return triggers_limit_ns(&recording->triggers, recording->cursor, name_id);
}

static void check_room(struct recording *recording)
{
	if (!recording->slow_bytes ||
	    writer_state(recording->writer).written_bytes < recording->slow_bytes)
		return;
	recording->slow_bytes = 0;
	flight_ignore_slow(recording->flight);
	notify_warning(
		recording->notifier,
		"the recording is near its maximum size, so no more slow spans are kept; the "
		"rest of it is for a crash or a request");
}

static void on_moment(const struct moment *moment, void *recording)
{
	(void)moment;
	check_room(recording);
}

static void end_flight(struct recording *recording)
{
	flight_free(recording->flight);
	recording->flight = NULL;
}

static void tick(struct recording *recording, uint64_t delivered_ns)
{
	if (recording->flight) {
		check_room(recording);
		flight_check(recording->flight, delivered_ns, false);
		check(recording, history_status(flight_history(recording->flight)));
	}
	check(recording, writer_tick(recording->writer, monotonic_ns()));
	warn_of_gaps(recording);
}

static void finish(struct recording *recording)
{
	uint64_t not_kept = 0;

	if (recording->active && recording->flight) {
		flight_check(recording->flight, cursor_newest_ns(recording->cursor), true);
		not_kept = history_end_file(flight_history(recording->flight));
		check(recording, history_status(flight_history(recording->flight)));
	}
	end_flight(recording);
	if (!recording->active)
		return;
	check(recording, writer_finish(recording->writer, not_kept));
	warn_of_gaps(recording);
	recording->active = false;
}

static void on_polled(struct subscriber *self, uint64_t delivered_ns)
{
	struct recording *recording = recording_of(self);

	if (recording->active && !tracer_cursor_done(recording->cursor))
		tick(recording, delivered_ns);
	else
		finish(recording);
}

static void release(struct subscriber *self)
{
	struct recording *recording = recording_of(self);

	/* A live trace ends when its cursor does, but a copy of half a file is cut short. */
	recording->active &= is_live(recording->cursor);
	finish(recording);
	writer_free(recording->writer);
	triggers_release(&recording->triggers);
	free(recording);
}

static const struct subscriber_ops recording_ops = {
	.record = on_record,
	.polled = on_polled,
	.release = release,
};

static struct recording *find_recording(const struct tracer_cursor *cursor)
{
	struct subscriber *subscriber = cursor_find_subscriber(cursor, &recording_ops);

	return subscriber ? recording_of(subscriber) : NULL;
}

/* The count comes at the end. This is so that a file without its end does not pass as complete. */
static void put_flight_warning(struct recording *recording)
{
	uint64_t start_ns = tracer_cursor_info(recording->cursor)->start_ns;
	struct tracer_loss loss = { .cause = TRACER_LOSS_NOT_KEPT };
	uint8_t batch[LOSS_BATCH_MAX_BYTES];

	on_record(&recording->subscriber, RECORD_BATCH,
		  bytes_of(batch, loss_batch_make(batch, start_ns, &loss)));
}

static int start_flight(struct recording *recording, const struct tracer_record_opts *opts,
			struct tracer_error *error)
{
	struct flight_opts flight = { .limit_ns = limit_ns,
				      .on_moment = on_moment,
				      .ctx = recording,
				      .margin_ns = opts->margin_ns,
				      .history_bytes = opts->history_bytes };
	int err = triggers_init(&recording->triggers, opts->triggers, opts->nr_triggers, error);

	if (err)
		return err;
	flight.shortest_ns = triggers_shortest_ns(&recording->triggers);
	recording->slow_bytes = opts->max_bytes - opts->max_bytes / 4;
	recording->flight = flight_new(recording->cursor, recording->writer, &flight);
	return recording->flight ? 0 : error_no_memory(error);
}

static int open_file(struct recording *recording, const struct tracer_sink *sink,
		     const struct tracer_record_opts *opts, struct tracer_error *error)
{
	const struct writer_opts writer = { .max_bytes = opts->max_bytes,
					    .patient = !is_live(recording->cursor) };

	recording->writer = writer_new(sink, &writer);
	if (!recording->writer)
		return error_system(error, errno, "cannot start the recording");
	return opts->nr_triggers ? start_flight(recording, opts, error) : 0;
}

static int start(struct tracer_cursor *cursor, const struct tracer_sink *sink,
		 const struct tracer_record_opts *opts, struct tracer_error *error)
{
	struct recording *recording = calloc(1, sizeof(*recording));
	int err;

	if (!recording)
		return error_no_memory(error);
	recording->subscriber.ops = &recording_ops;
	recording->cursor = cursor;
	recording->notifier = &cursor_sink(cursor)->notifier;
	err = open_file(recording, sink, opts, error);
	if (err) {
		release(&recording->subscriber);
		errno = -err;
		return err;
	}
	recording->active = true;
	cursor_subscribe(cursor, &recording->subscriber);
	if (recording->flight)
		put_flight_warning(recording);
	return 0;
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
	if (cursor_was_polled(cursor) || find_recording(cursor))
		return error_usage(error,
				   "a cursor makes one recording, from before its first poll");
	if (opts.max_bytes && opts.max_bytes < TRACER_MIN_RECORDING_BYTES)
		return error_usage(error, "a recording needs a maximum size of at least %d bytes",
				   TRACER_MIN_RECORDING_BYTES);
	if (opts.nr_triggers && !opts.max_bytes)
		opts.max_bytes = DEFAULT_FLIGHT_BYTES;
	return start(cursor, &sink, &opts, error);
}

int tracer_cursor_record(struct tracer_cursor *cursor, const struct tracer_sink *sink,
			 struct tracer_error *error)
{
	return tracer_cursor_record_with(cursor, sink, NULL, error);
}

int tracer_cursor_record_keep(struct tracer_cursor *cursor)
{
	struct recording *recording = find_recording(cursor);

	if (!recording || !recording->flight || !recording->active)
		return -EINVAL;
	flight_keep_moment(recording->flight,
			   is_live(cursor) ? monotonic_ns() : cursor_newest_ns(cursor));
	notify_info(recording->notifier, "keeping the last second in the recording");
	return 0;
}

int tracer_cursor_record_note(struct tracer_cursor *cursor, const void *data, size_t size)
{
	struct recording *recording = find_recording(cursor);

	return recording ? writer_put_note(recording->writer, size ? data : "", size) : -EINVAL;
}

int tracer_cursor_record_status(const struct tracer_cursor *cursor)
{
	const struct recording *recording = find_recording(cursor);

	return recording ? recording->status : 0;
}
