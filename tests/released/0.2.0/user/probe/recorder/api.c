// SPDX-License-Identifier: BSD-2-Clause
/* The ways to start and stop a recorder: from code, from TRACER_OUTPUT, and from libtracer. */
#include "probe/recorder/api.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "probe/object.h"
#include "probe/recorder/chunk.h"
#include "probe/recorder/file.h"
#include "probe/recorder/recorder.h"
#include "probe/thread_buffer.h"

#define OUTPUT_VARIABLE "TRACER_OUTPUT"
/* Holds the value of TRACER_OUTPUT that a program has used, for the programs that it runs. */
#define TAKEN_VARIABLE "TRACER_OUTPUT_TAKEN"

static int start_file(struct process *process, const char *pattern, bool inherited)
{
	struct record_file *file;
	int err;

	if (recorder_find(process, NULL))
		return -EBUSY;
	if (!process->file)
		process->file = map_populated(NULL, sizeof(*file));
	file = process->file;
	err = file ? file_choose(file, pattern, inherited) : -ENOMEM;
	if (err || (inherited && !file_can_have_siblings(file)))
		return err;
	err = file_create(file);
	if (!err)
		err = recorder_start(process, NULL);
	if (err)
		file_close(file);
	else /* A file that is cut short early still says when it began. */
		chunk_send(process->recorders);
	return err;
}

/* setenv() may free the array while another thread reads it, so this leaves the old one be. */
static void mark_as_taken(const char *pattern)
{
	size_t count = 0, text_bytes = sizeof(TAKEN_VARIABLE "=") + strlen(pattern);
	char **variables, **out;

	while (environ[count])
		count++;
	variables = map_populated(NULL, (count + 2) * sizeof(*variables) + text_bytes);
	if (!variables)
		return;
	out = variables;
	for (size_t i = 0; i < count; i++)
		if (strncmp(environ[i], TAKEN_VARIABLE "=", strlen(TAKEN_VARIABLE "=")) != 0)
			*out++ = environ[i];
	*out = (char *)(variables + count + 2);
	stpcpy(stpcpy(*out, TAKEN_VARIABLE "="), pattern);
	store_release(environ, variables);
}

void record_from_environment(struct process *process)
{
	const char *pattern = secure_getenv(OUTPUT_VARIABLE),
		   *taken = secure_getenv(TAKEN_VARIABLE);
	struct recorders_guard lock;
	bool inherited;
	int err;

	if (!pattern || !pattern[0] || !recorders_lock(process, &lock))
		return;
	inherited = taken && !strcmp(taken, pattern);
	err = start_file(process, pattern, inherited);
	if (err)
		warn_recording_off(pattern, err);
	if (err && process->file)
		process->file->err = err;
	if (!inherited)
		mark_as_taken(pattern);
	recorders_unlock(&lock);
}

/* Returns 0 with the lock held, or -errno. */
static int lock_this_process(struct recorders_guard *lock)
{
	struct process *process = this_process();

	if (!process)
		return -ENOMEM;
	return recorders_lock(process, lock) ? 0 : -EAGAIN;
}

int tracer_start(const char *path)
{
	struct recorders_guard lock;
	int err = path && path[0] ? lock_this_process(&lock) : -EINVAL;

	if (err)
		return err;
	err = start_file(lock.process, path, false);
	recorders_unlock(&lock);
	return err;
}

/*
 * Returns 1 with the lock held, 0 if the process has never had a file, or -errno. Programs may call
 * the functions below whether or not they record, in a sandbox too, so 0 takes no system call.
 */
static int lock_file(struct recorders_guard *lock, struct recorder **recorder)
{
	const struct process *process = this_process();
	int err;

	if (!process || !load_relaxed(process->file))
		return 0;
	err = lock_this_process(lock);
	if (err)
		return err;
	*recorder = recorder_find(process, NULL);
	return 1;
}

int tracer_flush(void)
{
	uint64_t began_ticks = ticks_now();
	struct recorder *recorder;
	struct recorders_guard lock;
	int ret = lock_file(&lock, &recorder);

	if (ret <= 0)
		return ret;
	if (recorder) {
		recorder_flush(recorder, began_ticks);
		/* The flush's own event too, in case _exit() or exec comes next. */
		chunk_send(recorder);
	}
	ret = recorder ? recorder->err : lock.process->file->err;
	recorders_unlock(&lock);
	return ret;
}

int tracer_stop(void)
{
	struct recorder *recorder;
	struct recorders_guard lock;
	int ret = lock_file(&lock, &recorder);

	if (ret <= 0)
		return ret;
	ret = recorder ? recorder_stop(recorder) : lock.process->file->err;
	lock.process->file->err = 0;
	recorders_unlock(&lock);
	return ret;
}

const char *tracer_output_path(void)
{
	struct recorder *recorder;
	struct record_file *file;
	const char *path = NULL;
	struct recorders_guard lock;

	if (lock_file(&lock, &recorder) <= 0)
		return NULL;
	file = lock.process->file;
	if (recorder)
		recorder->err = file_create(file);
	if (recorder && !recorder->err)
		path = file->path + file->directory_bytes;
	recorders_unlock(&lock);
	return path;
}

static void swap_tap_buffers(struct recorder *recorder)
{
	struct tap *tap = recorder->tap;
	struct tap_buffer filled;

	/* What the thread buffers hold is safer there until the next time, if it might not fit. */
	if (tap->filling.size <= tap->filling.capacity / 2) {
		recorder_flush(recorder, recorder->now.ticks);
		tap->watermark_ns = recorder->now.ns;
	}
	filled = tap->filling;
	tap->filling = tap->taken;
	tap->taken = filled;
}

int record_tap(enum tap_request request, struct tap *tap)
{
	struct recorder *recorder;
	struct recorders_guard lock;
	int err = lock_this_process(&lock);

	if (err)
		return err;
	recorder = recorder_find(lock.process, tap);
	if (request == TAP_OPEN)
		err = recorder ? -EBUSY : recorder_start(lock.process, tap);
	else if (!recorder)
		err = -ENOENT;
	else if (request == TAP_TAKE)
		swap_tap_buffers(recorder);
	else
		err = request == TAP_CLOSE ? recorder_stop(recorder) : -EINVAL;
	recorders_unlock(&lock);
	return err;
}
