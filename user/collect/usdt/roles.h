/* SPDX-License-Identifier: BSD-2-Clause */
/* Which spans and marks a foreign probe is part of. */
#ifndef COLLECT_USDT_ROLES_H
#define COLLECT_USDT_ROLES_H

#include "collect/usdt/probes.h"
#include "rules/rules.h"
#include "target/usdt.h"

/* Zeroed but for @env is empty. */
struct foreign_spans {
	const struct collector_env *env;
	struct rules rules;
	struct map by_name;	    /* and by profile */
	struct foreign_site *sites; /* by the index that cookies carry */
	size_t nr_sites;
	size_t capacity;
	size_t first_free; /* none before it is free, as one with no roles is */
	const struct foreign_span *go_scheduler; /* NULL unless it has a probe */
};

/* Finds or makes the span, or mark, that @rule calls @name. NULL when out of memory. */
struct foreign_span *foreign_span_get(struct foreign_spans *spans, const char *name,
				      const struct rule *rule, bool is_mark);
/* Fills in the roles of the probe that starts at @probe. Returns 0, -ENOMEM or -E2BIG. */
int foreign_assign_roles(struct foreign_spans *spans, const struct file_usdts *usdts,
			 const struct usdt_site *probe, struct foreign_site *site);

#endif /* COLLECT_USDT_ROLES_H */
