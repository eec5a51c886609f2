// SPDX-License-Identifier: BSD-2-Clause
/* From a recording that has ended to an incident that is whole and on the disk. */
#include "incident/explainer.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/thread.h"
#include "incident/describe.h"
#include "incident/folder.h"

struct explainer {
	pthread_t thread;
	int nice;
	pthread_mutex_t lock;
	pthread_cond_t added;
	struct incident_queue waiting;
	struct incident_queue finished;
	uint64_t max_bytes;
	bool closing;
};

static struct tracer_cursor *open_recording(const struct tracer_cursor_opts *given, void *ctx,
					    struct tracer_error *error)
{
	TRACER_OPTS(tracer_debug_files, debug_files);
	const struct incident *incident = ctx;
	struct tracer_cursor_opts opts = *given;
	char path[32 + sizeof(struct file_name)];

	snprintf(path, sizeof(path), "/proc/self/fd/%d/%s", incident->folder->fd,
		 folder_file_name(incident->name, INCIDENT_TRACE, true).s);
	opts.debug_files = &debug_files;
	return tracer_cursor_open(path, &opts, error);
}

static void explain(struct incident *incident, struct findings *findings)
{
	TRACER_OPTS(tracer_filter, filter, .slower_than_ns = incident->slowest.threshold_ns);
	struct tail_opts opts = { .open = open_recording,
				  .ctx = incident,
				  .name = incident->slowest.span,
				  .filter = &filter };

	if (!incident->has_recording) {
		error_system(&findings->error, incident->err, "cannot write the recording");
		return;
	}
	findings->tail = tail_explain(&opts, &findings->error);
	if (findings->tail || !opts.name)
		return;
	/* No instance of it has ended, but what is stuck can still be told. */
	opts.name = NULL;
	findings->tail = tail_explain(&opts, &findings->error);
}

static int write_part(const struct incident *incident, enum incident_file file,
		      const struct buffer *text)
{
	int fd = folder_create_part(incident->folder, incident->name, file);

	if (fd < 0)
		return fd;
	return folder_close_part(incident->folder, incident->name, file, fd,
				 folder_write(fd, text->data, text->size));
}

static int write_explanation(const struct incident *incident, const struct findings *findings)
{
	struct buffer text = { 0 };
	int err = incident_text(incident, findings, &text)
			  ?: write_part(incident, INCIDENT_TEXT, &text);

	text.size = 0;
	err = err ?: incident_json(incident, findings, &text);
	err = err ?: write_part(incident, INCIDENT_JSON, &text);
	buffer_release(&text);
	return err;
}

/* A full disk is no reason to delete anything: only the cap is, and only for a newer incident. */
static int store(const struct incident *incident, const struct findings *findings,
		 uint64_t max_bytes)
{
	int err = write_explanation(incident, findings);
	int published = folder_publish(incident->folder, incident->name);

	if (!published)
		folder_trim(incident->folder, max_bytes, incident->name);
	return err ?: published;
}

/* Returns false if it turns out to be nothing. */
static bool finish(struct incident *incident, uint64_t max_bytes)
{
	struct findings findings = { 0 };

	if (incident->fd >= 0)
		incident->err = folder_close_part(incident->folder, incident->name, INCIDENT_TRACE,
						  incident->fd, incident->err);
	incident->has_recording = !incident->err;
	explain(incident, &findings);
	if (incident->recovered && !(findings.tail && findings.tail->nr_explanations)) {
		folder_remove_part(incident->folder, incident->name, INCIDENT_TRACE);
		tail_free(findings.tail);
		return false;
	}
	if (incident->has_recording)
		incident->err = store(incident, &findings, max_bytes);
	if (incident_line(incident, &findings, &incident->line))
		incident->line.size = 0;
	if (incident_json(incident, &findings, &incident->json))
		incident->json.size = 0;
	tail_free(findings.tail);
	return true;
}

static struct incident *dequeue(struct incident_queue *queue)
{
	struct incident *incident = STAILQ_FIRST(queue);

	if (incident)
		STAILQ_REMOVE_HEAD(queue, link);
	return incident;
}

static void *run(void *arg)
{
	struct explainer *explainer = arg;

	setpriority(PRIO_PROCESS, (id_t)gettid(), explainer->nice);
	pthread_mutex_lock(&explainer->lock);
	while (!STAILQ_EMPTY(&explainer->waiting) || !explainer->closing) {
		struct incident *incident = dequeue(&explainer->waiting);
		uint64_t max_bytes = explainer->max_bytes;
		bool real;

		if (!incident) {
			pthread_cond_wait(&explainer->added, &explainer->lock);
			continue;
		}
		pthread_mutex_unlock(&explainer->lock);
		real = finish(incident, max_bytes);
		pthread_mutex_lock(&explainer->lock);
		if (real)
			STAILQ_INSERT_TAIL(&explainer->finished, incident, link);
		else
			incident_free(incident);
	}
	pthread_mutex_unlock(&explainer->lock);
	return NULL;
}

struct explainer *explainer_new(int nice)
{
	struct explainer *explainer = malloc(sizeof(*explainer));
	int err;

	if (!explainer)
		return NULL;
	*explainer = (struct explainer){ .nice = nice,
					 .lock = PTHREAD_MUTEX_INITIALIZER,
					 .added = PTHREAD_COND_INITIALIZER,
					 .waiting = STAILQ_HEAD_INITIALIZER(explainer->waiting),
					 .finished = STAILQ_HEAD_INITIALIZER(explainer->finished),
					 .max_bytes = UINT64_MAX };
	err = thread_create(&explainer->thread, run, explainer);
	if (!err)
		return explainer;
	free(explainer);
	errno = -err;
	return NULL;
}

void explainer_finish(struct explainer *explainer)
{
	if (explainer->closing)
		return;
	pthread_mutex_lock(&explainer->lock);
	explainer->closing = true;
	pthread_mutex_unlock(&explainer->lock);
	pthread_cond_signal(&explainer->added);
	pthread_join(explainer->thread, NULL);
}

void explainer_free(struct explainer *explainer)
{
	if (!explainer)
		return;
	explainer_finish(explainer);
	while (!STAILQ_EMPTY(&explainer->finished))
		incident_free(dequeue(&explainer->finished));
	free(explainer);
}

void explainer_set_cap(struct explainer *explainer, uint64_t max_bytes)
{
	pthread_mutex_lock(&explainer->lock);
	explainer->max_bytes = max_bytes;
	pthread_mutex_unlock(&explainer->lock);
}

void explainer_add(struct explainer *explainer, struct incident *incident)
{
	pthread_mutex_lock(&explainer->lock);
	STAILQ_INSERT_TAIL(&explainer->waiting, incident, link);
	pthread_mutex_unlock(&explainer->lock);
	pthread_cond_signal(&explainer->added);
}

struct incident *explainer_take(struct explainer *explainer)
{
	struct incident *incident;

	pthread_mutex_lock(&explainer->lock);
	incident = dequeue(&explainer->finished);
	pthread_mutex_unlock(&explainer->lock);
	return incident;
}
