/* SPDX-License-Identifier: BSD-2-Clause */
/* The sources of one cursor, and the descriptor that says when they have work for it. */
#ifndef CURSOR_SOURCES_H
#define CURSOR_SOURCES_H

#include "format/source.h"

#define CURSOR_MAX_SOURCES 64

struct sources {
	struct source *items[CURSOR_MAX_SOURCES];
	size_t count;
	int epoll_fd; /* over the sources and @ready_fd; -1 for a file */
	int ready_fd;
	bool ready; /* @ready_fd is readable */
};

void sources_init(struct sources *sources);
void sources_release(struct sources *sources);
/* Takes @source over, even on failure. */
int sources_add(struct sources *sources, struct source *source, struct tracer_error *error);

/* These call that member of each struct source. */
int sources_fill(struct sources *sources, struct tracer_error *error);
void sources_stop(struct sources *sources);
int sources_add_target(const struct sources *sources, pid_t pid, struct tracer_error *error);
int sources_list_blocked(const struct sources *sources);
void sources_saw_process(const struct sources *sources, pid_t pid);

bool sources_done(const struct sources *sources);
/* The earliest of those that are not done. */
uint64_t sources_watermark(const struct sources *sources);
/* Keeps the descriptor readable while there is work that no source announces. */
void sources_set_ready(struct sources *sources, bool ready);

static inline bool sources_are_live(const struct sources *sources)
{
	return sources->epoll_fd >= 0;
}

#endif /* CURSOR_SOURCES_H */
