/* SPDX-License-Identifier: BSD-2-Clause */
/* The collector of counters, as those that have counted probes use it. */
#ifndef COLLECT_COUNTERS_H
#define COLLECT_COUNTERS_H

#include "abi/ring/counters.h"
#include "capture/transcode.h"
#include "collect/calibrate.h"
#include "collect/cpu_events.h"
#include "counters/cpus.h"

struct counters {
	struct collector collector;
	struct counter_set set;
	struct cpu_counters *cpus;
	struct cpu_events faults;
	uint32_t read;		 /* a mask of those that are read at a probe */
	uint32_t silent;	 /* likewise, of those that have not yet been seen to count */
	struct intern_set globs; /* of --count */
	struct calibration calibration;
};

/* Whether some counter has to be read at a probe. Every span has the others anyway. */
bool counters_enabled(const struct collector_env *env);
/* Whether --count names @span. */
bool counters_asked_for(const struct collector_env *env, const char *span);
/* Where in one of our sites' NOPs a probe is quickest. */
uint32_t counters_nop_offset(const struct collector_env *env);

/* These add a reading to the thread's stream, and return 0 or -ENOMEM. */
int counters_put(const struct collector_env *env, struct thread_stream *thread,
		 struct known_site *site, const struct ring_reading *record);
/* For a record whose site is one of our own, or RING_NO_SITE. */
int counters_put_own(const struct collector_env *env, struct thread_stream *thread,
		     const struct ring_reading *record);

/* The sites at which counters can be read. An async span's are read for each of its runs. */
static inline bool counting_starts_at(enum site_kind kind)
{
	return site_opens_span(kind) || kind == SITE_ASYNC_RUN;
}

static inline bool counting_stops_at(enum site_kind kind)
{
	return site_closes_span(kind) || kind == SITE_ASYNC_SUSPEND || kind == SITE_ASYNC_END;
}

#endif /* COLLECT_COUNTERS_H */
