/* SPDX-License-Identifier: BSD-2-Clause */
/* One domain's ring, and the track that it becomes. Functions return 0 or -ENOMEM. */
#ifndef OCAML_DOMAIN_H
#define OCAML_DOMAIN_H

#include "format/batch.h"
#include "ocaml/runtime.h"

struct domain {
	struct batch_builder batch;
	struct ring_event event; /* the next, if @ready */
	bool ready;
	bool announced; /* its track has begun */
	uint64_t first_position;
	struct ring_reader reader;
};

static inline struct record_sink *sink_of(const struct runtime *runtime)
{
	return runtime->shared->sites.sink;
}

/* Puts the event that is ready on the track, after any loss before it. */
int domain_take(struct runtime *runtime, struct domain *domain);
int domain_put_lifecycle(struct runtime *runtime, struct domain *domain, uint64_t ts_ns,
			 enum tracer_lifecycle_kind kind, uint64_t value);
int domain_put_loss(struct runtime *runtime, struct domain *domain, uint64_t ts_ns,
		    enum tracer_loss_cause cause, uint64_t nr_events);

#endif /* OCAML_DOMAIN_H */
