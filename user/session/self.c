// SPDX-License-Identifier: BSD-2-Clause
/* A cursor on the calling process, which reads what the producer puts into a tap. */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "abi/loaded.h"
#include "abi/tap.h"
#include "cursor/cursor.h"
#include "format/loss.h"
#include "format/records.h"

/* Each of the two holds some millions of events. Pages are touched only as far as it fills. */
#define TAP_BUFFER_BYTES (16 * MIB)
/* Probes do not announce their events, so the descriptor is a timer. */
#define COLLECT_PERIOD_NS (10 * NS_PER_MS)

struct self_source {
	struct source source;
	struct tap tap;
	uint8_t *memory; /* of both buffers */
	pid_t pid;
	struct repeats repeats;
};

struct tap_call {
	enum tap_request request;
	struct tap *tap;
	int result;
};

static int call_in_object(struct dl_phdr_info *info, size_t size, void *data)
{
	const struct object_head *head = object_head_of(info);
	uint64_t address = head ? __atomic_load_n(&head->tap_fn, __ATOMIC_ACQUIRE) : 0;
	struct tap_call *call = data;

	(void)size;
	if (address)
		call->result = ((tap_fn)(uintptr_t)address)(call->request, call->tap);
	return address != 0;
}

/* Gives -ENOENT if no object has probes, or none of them knows the tap. */
static int call_producer(enum tap_request request, struct tap *tap)
{
	struct tap_call call = { request, tap, -ENOENT };

	dl_iterate_phdr(call_in_object, &call);
	return call.result;
}

static bool tap_ended(const struct self_source *self)
{
	return __atomic_load_n(&self->tap.ended, __ATOMIC_ACQUIRE);
}

static int empty_buffer(struct self_source *self, struct tap_buffer *buffer)
{
	struct tracer_loss loss = { TRACER_LOSS_OVERFLOW, buffer->lost_events, 0 };
	struct record_sink *sink = self->source.sink;
	uint8_t batch[LOSS_BATCH_MAX_BYTES];
	int err = records_put(sink, bytes_of(buffer->data, buffer->size), &self->repeats);

	if (!err && buffer->lost_ns)
		err = sink->put(sink, RECORD_BATCH, batch,
				loss_batch_make(batch, buffer->lost_ns, &loss));
	buffer->size = buffer->lost_events = buffer->lost_ns = 0;
	return err;
}

/* Returns 0, also if the tap turns out to have ended, or -errno. */
static int collect(struct self_source *self)
{
	int err = 0;

	/* With a buffer that is nearly full, the first call leaves the thread buffers for the
	 * second. */
	for (int i = 0; !err && i < 2 && self->tap.watermark_ns == self->source.watermark_ns; i++) {
		err = call_producer(TAP_TAKE, &self->tap);
		if (err)
			return tap_ended(self) ? 0 : err;
		err = empty_buffer(self, &self->tap.taken);
	}
	self->source.watermark_ns = self->tap.watermark_ns;
	return err;
}

static int self_fill(struct source *source, struct tracer_error *error)
{
	struct self_source *self = container_of(source, struct self_source, source);
	uint64_t expirations;
	int err = 0;

	if (self->pid != getpid()) {
		error_set(error, ECHILD,
			  "the cursor was opened before fork(), so it is the parent's");
		error_remedy(error, "open another in the child");
		return -ECHILD;
	}
	if (read(source->fd, &expirations, sizeof(expirations)) < 0 && errno != EAGAIN)
		err = -errno;
	if (!err && !tap_ended(self) && !source->sink->full)
		err = collect(self);
	if (!err && tap_ended(self)) {
		source->done = true;
		err = self->tap.err ? self->tap.err : empty_buffer(self, &self->tap.filling);
	}
	return err ? error_system(error, err, "cannot collect this process's events") : 0;
}

static void self_stop(struct source *source)
{
	struct self_source *self = container_of(source, struct self_source, source);

	if (self->pid == getpid() && !tap_ended(self))
		call_producer(TAP_CLOSE, &self->tap);
}

static void self_free(struct source *source)
{
	struct self_source *self = container_of(source, struct self_source, source);

	self_stop(source);
	if (source->fd >= 0)
		close(source->fd);
	if (self->memory != MAP_FAILED)
		munmap(self->memory, 2 * TAP_BUFFER_BYTES);
	free(self);
}

static int self_start(struct self_source *self, struct tracer_error *error)
{
	const struct itimerspec period = { { 0, COLLECT_PERIOD_NS }, { 0, COLLECT_PERIOD_NS } };
	int err;

	self->memory = mmap(NULL, 2 * TAP_BUFFER_BYTES, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	self->source.fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (self->memory == MAP_FAILED)
		return error_no_memory(error);
	if (self->source.fd < 0 || timerfd_settime(self->source.fd, 0, &period, NULL))
		return error_system(error, errno, "cannot make the cursor's timer");
	self->tap.filling =
		(struct tap_buffer){ .data = self->memory, .capacity = TAP_BUFFER_BYTES };
	self->tap.taken = self->tap.filling;
	self->tap.taken.data += TAP_BUFFER_BYTES;

	err = call_producer(TAP_OPEN, &self->tap);
	if (err == -ENOENT) {
		error_set(error, err, "this process has no probes");
		error_remedy(error, "add some with <tracer/probe.h>, or load the library that has "
				    "them first");
		return err;
	}
	if (!err) {
		self->pid = getpid();
		/* This brings the trace's info. */
		err = collect(self);
	}
	return err ? error_system(error, err, "cannot read this process's probes") : 0;
}

struct tracer_cursor *tracer_cursor_self(const struct tracer_cursor_opts *opts,
					 struct tracer_error *error)
{
	struct tracer_cursor *cursor = cursor_new(opts, error);
	struct self_source *self;
	int err;

	if (!cursor)
		return NULL;
	self = calloc(1, sizeof(*self));
	if (!self) {
		err = error_no_memory(error);
		goto fail;
	}
	self->source = (struct source){
		.fill = self_fill, .stop = self_stop, .free = self_free, .sink = cursor_sink(cursor)
	};
	err = self_start(self, error);
	if (err)
		self_free(&self->source);
	else
		err = cursor_add_source(cursor, &self->source, error);
	if (!err)
		return cursor;
fail:
	tracer_cursor_free(cursor);
	errno = -err;
	return NULL;
}
