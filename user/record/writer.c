// SPDX-License-Identifier: BSD-2-Clause
/* Gathering records a chunk at a time, and queueing them for the thread that runs the encoder. */
#include "record/writer.h"

#include <stdlib.h>

#include "base/thread.h"
#include "format/encoder.h"
#include "format/loss.h"
#include "format/records.h"
#include "format/stack_table.h"

/* Small chunks lose little to damage. They grow where repeating the sites would cost too much. */
#define MIN_CHUNK_BYTES (64 * KIB)
#define MAX_CHUNK_BYTES MIB
#define CHUNK_BYTES_PER_SITE_BYTE 8
#define MAX_CHUNK_AGE_NS (250 * NS_PER_MS)
#define MAX_QUEUED_BYTES (8 * MIB)
/* A file of a series starts with much of the flight recorder's memory, all at once. */
#define MAX_SERIES_QUEUED_BYTES (32 * MIB)
/* Neither a chunk nor the queue holds more of a cap, so that the size so far can be steered by. */
#define CAP_SHARE 16
/* A sink that frees no room in a full queue for this long has stalled. */
#define STALL_NS (200 * NS_PER_MS)

enum job_kind {
	JOB_BEGIN, /* a struct writer_file */
	JOB_RECORDS,
	JOB_NOTE,
	JOB_END, /* the number of events that were not kept */
};

struct job {
	struct job *next;
	enum job_kind kind;
	size_t size;
	uint8_t data[];
};

struct writer {
	/* The caller's side. */
	struct buffer records;
	uint64_t records_since_ns; /* the first tick that saw them, or 0 */
	size_t site_bytes;
	size_t max_queued_bytes;
	size_t max_chunk_bytes;
	bool series;
	bool patient;
	bool finished;
	bool dropping;
	uint64_t dropped_events;
	uint64_t dropped_since_ns;
	struct stack_table put_off; /* the definitions that came while it was dropping */

	pthread_t thread;
	struct encoder *encoder; /* the thread's, as is @file */
	struct writer_file file;

	pthread_mutex_t lock;
	pthread_cond_t job_added;
	pthread_cond_t job_done;
	struct job *first; /* stays in the queue until it is done */
	struct job *last;
	bool closing;
	bool note_refused;
	int err;
	struct writer_state state;
};

static int end_file(struct writer *writer, const struct job *job, int err)
{
	uint64_t not_kept;

	memcpy(&not_kept, job->data, sizeof(not_kept));
	err = err ?: encoder_end(writer->encoder, not_kept);
	if (!writer->file.done)
		return err;
	encoder_leave_file(writer->encoder);
	writer->file.done(writer->file.sink.ctx);
	return err;
}

/* After a failure, @err, nothing more is written. */
static int run_job(struct writer *writer, const struct job *job, int err)
{
	struct writer_file *file = &writer->file;

	switch (job->kind) {
	case JOB_BEGIN:
		memcpy(file, job->data, sizeof(*file));
		return err ?: encoder_start(writer->encoder, &file->sink, file->max_bytes);
	case JOB_RECORDS:
		return err
			       ?: encoder_write_records(writer->encoder,
							bytes_of(job->data, job->size));
	case JOB_NOTE:
		return err ?: encoder_write_note(writer->encoder, bytes_of(job->data, job->size));
	default:
		return end_file(writer, job, err);
	}
}

/* A full queue holds the caller up, and with it the ring. Only the disk may be the cause of that.
 */
static bool is_behind(const struct writer *writer)
{
	return !writer->patient &&
	       writer->state.queued_bytes > max_u64(writer->max_queued_bytes, MAX_QUEUED_BYTES) / 2;
}

static void *run_jobs(void *arg)
{
	struct writer *writer = arg;
	int err = 0;

	pthread_mutex_lock(&writer->lock);
	while (writer->first || !writer->closing) {
		struct job *job = writer->first;
		int ret;

		if (!job) {
			pthread_cond_wait(&writer->job_added, &writer->lock);
			continue;
		}
		encoder_hurry(writer->encoder, is_behind(writer));
		pthread_mutex_unlock(&writer->lock);
		ret = run_job(writer, job, err);
		pthread_mutex_lock(&writer->lock);
		writer->err = err = ret < 0 ? ret : 0;
		writer->note_refused = ret == ENCODER_NO_ROOM;
		writer->state.written_bytes = encoder_written_bytes(writer->encoder);
		writer->state.full = encoder_full(writer->encoder);
		writer->state.queued_bytes -= job->size;
		writer->first = job->next;
		free(job);
		pthread_cond_signal(&writer->job_done);
	}
	pthread_mutex_unlock(&writer->lock);
	return NULL;
}

static int add_job(struct writer *writer, enum job_kind kind, const void *data, size_t size)
{
	struct job *job = malloc(sizeof(*job) + size);
	int err;

	if (!job)
		return -ENOMEM;
	*job = (struct job){ .kind = kind, .size = size };
	memcpy(job->data, data, size);
	pthread_mutex_lock(&writer->lock);
	*(writer->first ? &writer->last->next : &writer->first) = job;
	writer->last = job;
	writer->state.queued_bytes += size;
	err = writer->err;
	pthread_mutex_unlock(&writer->lock);
	pthread_cond_signal(&writer->job_added);
	return err;
}

static uint64_t share_of_cap(uint64_t max_bytes)
{
	return max_bytes ? max_bytes / CAP_SHARE : UINT64_MAX;
}

static int start_file(struct writer *writer, const struct writer_file *file)
{
	writer->max_chunk_bytes = min_u64(share_of_cap(file->max_bytes), MAX_CHUNK_BYTES);
	return add_job(writer, JOB_BEGIN, file, sizeof(*file));
}

struct writer *writer_new(const struct tracer_sink *sink, const struct writer_opts *opts)
{
	struct writer *writer = malloc(sizeof(*writer));
	int err;

	if (!writer)
		return NULL;
	*writer = (struct writer){
		.series = !sink,
		.patient = opts->patient,
		.max_queued_bytes = sink ? min_u64(share_of_cap(opts->max_bytes), MAX_QUEUED_BYTES)
					 : MAX_SERIES_QUEUED_BYTES,
		.max_chunk_bytes = MAX_CHUNK_BYTES,
		.encoder = encoder_new(),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.job_added = PTHREAD_COND_INITIALIZER,
		.job_done = PTHREAD_COND_INITIALIZER,
	};
	err = writer->encoder ? 0 : -ENOMEM;
	if (!err && sink)
		err = start_file(writer, &(struct writer_file){ *sink, opts->max_bytes, NULL });
	/* With every signal blocked, SIGPIPE and SIGXFSZ become errors. */
	err = err ?: thread_create(&writer->thread, run_jobs, writer);
	if (!err)
		return writer;
	encoder_free(writer->encoder);
	free(writer->first);
	free(writer);
	errno = -err;
	return NULL;
}

static void wait_for_room(struct writer *writer)
{
	struct timespec until = timespec_of(monotonic_ns() + STALL_NS);

	pthread_mutex_lock(&writer->lock);
	while (writer->state.queued_bytes > writer->max_queued_bytes && !writer->dropping) {
		if (writer->patient)
			pthread_cond_wait(&writer->job_done, &writer->lock);
		else if (writer->series || pthread_cond_clockwait(&writer->job_done, &writer->lock,
								  CLOCK_MONOTONIC, &until))
			writer->dropping = writer->state.stalled = true;
	}
	pthread_mutex_unlock(&writer->lock);
}

static int send_records(struct writer *writer)
{
	int err = 0;

	if (writer->records.size)
		err = add_job(writer, JOB_RECORDS, writer->records.data, writer->records.size);
	writer->records.size = 0;
	writer->records_since_ns = 0;
	return err;
}

static void drop_batch(struct writer *writer, struct bytes body)
{
	struct batch_header batch;

	batch_header_get(&body, &batch);
	if (!writer->dropped_since_ns)
		writer->dropped_since_ns = batch.first_ns;
	writer->dropped_events += batch.nr_events;
}

static int catch_up_on_definitions(struct writer *writer)
{
	int err = 0;

	for (struct definition *each = writer->put_off.oldest; each && !err; each = each->newer)
		err = record_append(&writer->records, each->type, each->body, each->size);
	stack_table_release(&writer->put_off);
	return err;
}

static int stop_dropping(struct writer *writer)
{
	struct tracer_loss loss = { TRACER_LOSS_OVERFLOW, writer->dropped_events, 0 };
	uint64_t since_ns = writer->dropped_since_ns;
	uint8_t batch[LOSS_BATCH_MAX_BYTES];

	writer->dropping = false;
	writer->dropped_events = writer->dropped_since_ns = 0;
	if (catch_up_on_definitions(writer))
		return -ENOMEM;
	if (!since_ns)
		return 0;
	return record_append(&writer->records, RECORD_BATCH, batch,
			     loss_batch_make(batch, since_ns, &loss));
}

int writer_put(struct writer *writer, enum record_type type, const void *body, size_t size)
{
	size_t chunk_bytes;
	int err;

	if (writer->finished || size > STREAM_MAX_RECORD_BYTES)
		return -EINVAL;
	if (writer->dropping && type == RECORD_BATCH) {
		drop_batch(writer, bytes_of(body, size));
		return 0;
	}
	if (writer->dropping && record_is_definition(type))
		return stack_table_add(&writer->put_off, type, bytes_of(body, size));
	if (type == RECORD_SITE)
		writer->site_bytes += size;
	chunk_bytes = max_u64(writer->site_bytes * CHUNK_BYTES_PER_SITE_BYTE, MIN_CHUNK_BYTES);
	chunk_bytes = min_u64(chunk_bytes, writer->max_chunk_bytes);
	err = record_append(&writer->records, type, body, size);
	if (err || writer->records.size < chunk_bytes)
		return err;
	err = send_records(writer);
	wait_for_room(writer);
	return err;
}

int writer_tick(struct writer *writer, uint64_t now_ns)
{
	uint64_t queued_bytes;
	int err;

	pthread_mutex_lock(&writer->lock);
	queued_bytes = writer->state.queued_bytes;
	err = writer->err;
	pthread_mutex_unlock(&writer->lock);

	if (!err && writer->dropping && queued_bytes <= writer->max_queued_bytes / 2)
		err = stop_dropping(writer);
	if (err || !writer->records.size)
		return err;
	if (!writer->records_since_ns)
		writer->records_since_ns = now_ns;
	if (now_ns - writer->records_since_ns < MAX_CHUNK_AGE_NS)
		return 0;
	err = send_records(writer);
	wait_for_room(writer);
	return err;
}

static int wait_until_written(struct writer *writer)
{
	int err;

	pthread_mutex_lock(&writer->lock);
	while (writer->first)
		pthread_cond_wait(&writer->job_done, &writer->lock);
	err = writer->err;
	if (!err && writer->note_refused)
		err = -EFBIG;
	pthread_mutex_unlock(&writer->lock);
	return err;
}

int writer_begin_file(struct writer *writer, const struct writer_file *file)
{
	return send_records(writer) ?: start_file(writer, file);
}

int writer_end_file(struct writer *writer, uint64_t not_kept)
{
	int err = stop_dropping(writer) ?: send_records(writer);

	return add_job(writer, JOB_END, &not_kept, sizeof(not_kept)) ?: err;
}

int writer_finish(struct writer *writer, uint64_t not_kept)
{
	if (writer->finished)
		return 0;
	writer->finished = true;
	return writer_end_file(writer, not_kept) ?: wait_until_written(writer);
}

int writer_put_note(struct writer *writer, const void *data, size_t size)
{
	int err;

	if (size > CHUNK_MAX_BYTES)
		return -E2BIG;
	if (writer->dropping)
		return -EAGAIN;
	err = add_job(writer, JOB_NOTE, data, size);
	if (err)
		return err;
	if (writer->finished)
		return wait_until_written(writer);
	wait_for_room(writer);
	return 0;
}

struct writer_state writer_state(struct writer *writer)
{
	struct writer_state state;

	pthread_mutex_lock(&writer->lock);
	state = writer->state;
	pthread_mutex_unlock(&writer->lock);
	return state;
}

void writer_free(struct writer *writer)
{
	if (!writer)
		return;
	send_records(writer);
	pthread_mutex_lock(&writer->lock);
	writer->closing = true;
	pthread_cond_signal(&writer->job_added);
	pthread_mutex_unlock(&writer->lock);
	pthread_join(writer->thread, NULL);
	encoder_free(writer->encoder);
	stack_table_release(&writer->put_off);
	buffer_release(&writer->records);
	free(writer);
}
