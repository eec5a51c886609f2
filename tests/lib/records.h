/* SPDX-License-Identifier: BSD-2-Clause */
/* A transcoder and the collectors, with no BPF behind them, for tests that write the ring's
 * records. */
#ifndef LIB_RECORDS_H
#define LIB_RECORDS_H

#include "abi/ring/buffers.h"
#include "abi/ring/sched.h"
#include "capture/budget/budget.h"
#include "collect/collectors.h"
#include "collect/counters.h"

struct unloaded {
	struct collector_env env;
	struct transcoder coder;
	struct budget budget;
};

/* The trace runs from @start_ns, until the caller sets a stop. @table is as all_collectors. */
static inline bool unloaded_init(struct unloaded *capture, const struct collector_ops *const *table,
				 struct record_sink *sink, const struct tick_clock *clock,
				 uint64_t start_ns)
{
	*capture = (struct unloaded){
		.env = { .coder = &capture->coder,
			 .budget = &capture->budget,
			 .notifier = &sink->notifier },
		.coder = { .sink = sink,
			   .clock = clock,
			   .env = &capture->env,
			   .start_ns = start_ns,
			   .stop_ns = UINT64_MAX },
	};
	budget_init(&capture->budget,
		    &(struct tracer_attach_opts){ .max_overhead = TRACER_NO_BUDGET }, NULL);
	return !collectors_new(&capture->env, table);
}

static inline struct counters *unloaded_counters(const struct unloaded *capture)
{
	return container_of(capture->env.collectors[RING_COUNTERS], struct counters, collector);
}

static inline void unloaded_release(struct unloaded *capture)
{
	struct links none = { 0 };

	transcode_release(&capture->coder);
	collectors_free(&capture->env, &none);
	budget_release(&capture->budget, &none);
}

#endif /* LIB_RECORDS_H */
