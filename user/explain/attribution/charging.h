/* SPDX-License-Identifier: BSD-2-Clause */
/* The state of the last pass, and how it charges a thread's time to instances. */
#ifndef EXPLAIN_ATTRIBUTION_CHARGING_H
#define EXPLAIN_ATTRIBUTION_CHARGING_H

#include <string.h>

#include "explain/attribution/backlog.h"
#include "explain/waits/spin.h"

struct attributed_thread {
	struct thread_history history;
	bool off_cpu;
	struct interval_index segments;
	struct interval_window window; /* of those */
	struct backlog backlog;	       /* of those that are not among them */
	uint64_t charged_ns;	       /* the time before this has been */
	struct spinner spinner;
};

struct attribution {
	struct pass pass;
	struct analysis *analysis;
	struct interval_index all;
	struct interval_index instances;
	struct interval_window window; /* of those */
	struct sample_log samples;     /* only those during some instance */
	struct preemptions preemptions;
	uint64_t events;
};

/* A stretch of a thread's time in one category. */
struct stretch {
	enum time_category category;
	uint64_t from_ns;
	uint64_t to_ns;
	const struct tracer_event *resumed; /* the event that tells of it, if it was off the CPU */
	const struct logged_sample *sample; /* that ends it, or NULL */
	bool forks;			    /* at its end */
};

static inline const char *keep(struct attribution *attribution, const char *text, size_t max_bytes)
{
	size_t size = text ? strnlen(text, max_bytes) : 0;

	return size ? store_text(attribution->pass.store, text, size) : NULL;
}

/* Whether the thread worked for no instance in that time. False may mean that it is not known. */
static inline bool served_none(const struct attributed_thread *self, uint64_t from_ns,
			       uint64_t to_ns)
{
	return window_holds(&self->window, from_ns, to_ns) && !self->window.count;
}

/* The thread's open spans that belong to the work of @segment, inside @path. May be NULL. */
const struct tail_path *path_from(struct attribution *attribution,
				  const struct attributed_thread *self,
				  const struct segment *segment, const struct tail_path *path);
void charge_stretch(struct attribution *attribution, struct attributed_thread *self,
		    struct stretch stretch);
/* What a thread does between two of its events. */
enum time_category category_between_events(const struct attribution *attribution,
					   const struct attributed_thread *self);
void charge_until(struct attribution *attribution, struct attributed_thread *self, uint64_t ts_ns);
void charge_off_cpu(struct attribution *attribution, struct attributed_thread *self,
		    const struct tracer_event *event);

#endif /* EXPLAIN_ATTRIBUTION_CHARGING_H */
