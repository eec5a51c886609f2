// SPDX-License-Identifier: BSD-2-Clause
/* A ring of samples that grows to its limit, with a list through it for each thread. */
#include "explain/code/sample_log.h"

/* At the default rate, two seconds of 64 busy CPUs. */
#define MAX_LOGGED 65536

const struct logged_sample *sample_log_add(struct sample_log *log, struct store *store,
					   uint64_t *latest, uint64_t ts_ns,
					   const struct sampled_stack *stack)
{
	size_t slot = log->count % MAX_LOGGED;

	if (array_reserve(log->ring, log->capacity, slot + 1)) {
		store->out_of_memory = true;
		return NULL;
	}
	log->ring[slot] = (struct logged_sample){ ++log->count, *latest, ts_ns, stack };
	*latest = log->count;
	return &log->ring[slot];
}

const struct logged_sample *sample_log_get(const struct sample_log *log, uint64_t number)
{
	return number && log->count - number < MAX_LOGGED ? &log->ring[(number - 1) % MAX_LOGGED]
							  : NULL;
}
