/* SPDX-License-Identifier: BSD-2-Clause */
/* Clearing out what processes that have gone left in BPF and in the transcoder. */
#ifndef CAPTURE_TARGETS_UPKEEP_H
#define CAPTURE_TARGETS_UPKEEP_H

#include "capture/collector.h"

#define UPKEEP_MAX_GONE 1024

/* Zeroed is new. */
struct upkeep {
	uint64_t done_ns;
	uint64_t warned_ns;
	uint64_t lost_events; /* that the user has heard of */
	uint64_t untracked;
	pid_t gone[UPKEEP_MAX_GONE]; /* threads, as of @listed_ns */
	size_t nr_gone;
	uint64_t listed_ns;
};

/*
 * Call it often; it works every few seconds. The ring has given every record before @read_ns.
 * Returns 0 or -ENOMEM.
 */
int upkeep_run(struct upkeep *upkeep, const struct collector_env *env, uint64_t read_ns);

#endif /* CAPTURE_TARGETS_UPKEEP_H */
