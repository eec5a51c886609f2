/* SPDX-License-Identifier: BSD-2-Clause */
/* --func: choosing a file's functions, and telling the user what their spans will lack. */
#ifndef COLLECT_USDT_CALLS_H
#define COLLECT_USDT_CALLS_H

#include "collect/usdt/call_sites.h"

/* Zeroed is empty. */
struct calls {
	struct call_search *searches; /* by the index of the rule */
	struct call_sites sites;
	size_t nr_functions;
	pid_t pid; /* whose files are being read, or 0 */
};

int calls_add_object(struct calls *calls, struct foreign_spans *spans, struct object *object,
		     const struct elf_file *file, struct tracer_error *error);
/* Says why a func rule has matched nothing. Returns whether its object may yet be loaded. */
bool calls_explain_unmatched(const struct calls *calls, const struct rules *rules,
			     const struct rule *rule, struct tracer_error *error);
void calls_forget_object(struct calls *calls, const struct object *object);
void calls_release(struct calls *calls);

#endif /* COLLECT_USDT_CALLS_H */
