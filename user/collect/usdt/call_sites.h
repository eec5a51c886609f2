/* SPDX-License-Identifier: BSD-2-Clause */
/* The sites of a traced function: a begin at its entry, and an end at each exit. */
#ifndef COLLECT_USDT_CALL_SITES_H
#define COLLECT_USDT_CALL_SITES_H

#include "collect/usdt/sites.h"
#include "functions/pattern.h"

struct traced_function {
	struct functions *functions;
	const struct function *function;
	const struct rule *rule;
	struct function_names names;
	struct function_probes probes;
};

/* What the sites point to. Zeroed is empty. */
struct call_sites {
	struct kept_probes *kept;
	bool has_go_scheduler; /* the object in hand has a probe on it */
};

/* It takes over @traced->probes. */
int call_sites_add(struct call_sites *sites, struct foreign_spans *spans, struct object *object,
		   struct traced_function *traced, struct tracer_error *error);
/* Those of @object, or with NULL all. Returns how many functions that was. */
size_t call_sites_release(struct call_sites *sites, const struct object *object);

#endif /* COLLECT_USDT_CALL_SITES_H */
