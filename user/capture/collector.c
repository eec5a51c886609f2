// SPDX-License-Identifier: BSD-2-Clause
/* Making and freeing the collectors. */
#include "capture/collector.h"

#include <stdlib.h>

int collectors_new(struct collector_env *env, const struct collector_ops *const *table)
{
	for (size_t id = 0; id < NR_COLLECTORS; id++) {
		env->collectors[id] = calloc(1, table[id]->size);
		if (!env->collectors[id])
			return -ENOMEM;
		*env->collectors[id] = (struct collector){ table[id], env };
	}
	return 0;
}

void collectors_free(struct collector_env *env, struct links *to_close)
{
	for (size_t id = NR_COLLECTORS; id--;) {
		struct collector *collector = env->collectors[id];

		if (collector && collector->ops->release)
			collector->ops->release(collector, to_close);
		free(collector);
		env->collectors[id] = NULL;
	}
}
