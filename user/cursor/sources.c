// SPDX-License-Identifier: BSD-2-Clause
/* Asking all of a cursor's sources at once. */
#include "cursor/sources.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/util.h"

void sources_init(struct sources *sources)
{
	*sources = (struct sources){ .epoll_fd = -1, .ready_fd = -1 };
}

void sources_release(struct sources *sources)
{
	while (sources->count) {
		struct source *source = sources->items[--sources->count];

		source->free(source);
	}
	if (sources->epoll_fd >= 0)
		close(sources->epoll_fd);
	if (sources->ready_fd >= 0)
		close(sources->ready_fd);
}

static int watch(struct sources *sources, int fd)
{
	struct epoll_event readable = { .events = EPOLLIN };

	return epoll_ctl(sources->epoll_fd, EPOLL_CTL_ADD, fd, &readable);
}

int sources_add(struct sources *sources, struct source *source, struct tracer_error *error)
{
	if (sources->count == CURSOR_MAX_SOURCES) {
		source->free(source);
		return error_set(error, E2BIG, "a cursor takes at most %d sources",
				 CURSOR_MAX_SOURCES);
	}
	sources->items[sources->count++] = source;
	if (source->fd < 0)
		return 0;
	if (sources->epoll_fd < 0) {
		sources->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
		sources->ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
		if (sources->epoll_fd < 0 || sources->ready_fd < 0 ||
		    watch(sources, sources->ready_fd))
			return error_system(error, errno, "cannot make the cursor's descriptor");
	}
	return watch(sources, source->fd) ? error_system(error, errno, "cannot watch a source") : 0;
}

bool sources_done(const struct sources *sources)
{
	for (size_t i = 0; i < sources->count; i++)
		if (!sources->items[i]->done)
			return false;
	return true;
}

uint64_t sources_watermark(const struct sources *sources)
{
	uint64_t watermark_ns = UINT64_MAX;

	for (size_t i = 0; i < sources->count; i++)
		if (!sources->items[i]->done)
			watermark_ns = min_u64(watermark_ns, sources->items[i]->watermark_ns);
	return watermark_ns;
}

int sources_fill(struct sources *sources, struct tracer_error *error)
{
	for (size_t i = 0; i < sources->count; i++) {
		struct source *source = sources->items[i];
		int err = source->done ? 0 : source->fill(source, error);

		if (err)
			return err;
	}
	return 0;
}

void sources_set_ready(struct sources *sources, bool ready)
{
	eventfd_t count;

	if (!sources_are_live(sources) || ready == sources->ready)
		return;
	sources->ready = ready;
	if (ready)
		eventfd_write(sources->ready_fd, 1);
	else
		eventfd_read(sources->ready_fd, &count);
}

void sources_stop(struct sources *sources)
{
	for (size_t i = 0; i < sources->count; i++) {
		struct source *source = sources->items[i];

		if (source->stop && !source->done)
			source->stop(source);
	}
	sources_set_ready(sources, true);
}

int sources_add_target(const struct sources *sources, pid_t pid, struct tracer_error *error)
{
	for (size_t i = 0; i < sources->count; i++)
		if (sources->items[i]->add_target)
			return sources->items[i]->add_target(sources->items[i], pid, error);
	return error_usage(error, "only a cursor that is attached can take another process");
}

int sources_list_blocked(const struct sources *sources)
{
	for (size_t i = 0; i < sources->count; i++)
		if (sources->items[i]->list_blocked)
			return sources->items[i]->list_blocked(sources->items[i]);
	return 0;
}

void sources_saw_process(const struct sources *sources, pid_t pid)
{
	for (size_t i = 0; i < sources->count; i++)
		if (sources->items[i]->saw_process)
			sources->items[i]->saw_process(sources->items[i], pid);
}
