/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A span of statements that the sockets can give too, with no trap: a profile's "socket" line.
 * While the overhead budget has its probes off, each instance lasts from a read to the end of its
 * reply.
 */
#ifndef COLLECT_USDT_STAND_IN_H
#define COLLECT_USDT_STAND_IN_H

#include "abi/ring/sockets.h"
#include "capture/transcode.h"
#include "collect/usdt/probes.h"

/* Zeroed but for @env is empty. */
struct stand_ins {
	const struct collector_env *env;
	struct conversations *conversations;
	struct map spans;    /* by pid */
	struct map backends; /* by tid */
	/* Of the requests that were the sockets' to give. */
	uint64_t nr_nameless;
	uint64_t nr_missed;
	int err; /* the first, which the functions that can fail return */
};

void stand_ins_add_process(struct stand_ins *all, pid_t pid, struct foreign_span *span);
void stand_ins_see_lifecycle(struct stand_ins *all, const struct ring_lifecycle *record);
/* Of the probe of a span that has a stand-in. */
void stand_ins_see_hit(struct stand_ins *all, const struct foreign_site *site,
		       const struct ring_usdt *record);
/* After a change in the budget, and before the open spans of probes that are off are given up. */
int stand_ins_follow_budget(struct stand_ins *all);
/* Any record of RING_SOCKETS. Returns 1 if its process has a stand-in, 0 if not, or -ENOMEM. */
int stand_ins_take(struct stand_ins *all, struct thread_stream *thread,
		   const struct ring_header *record);
void stand_ins_finish(const struct stand_ins *all);
void stand_ins_release(struct stand_ins *all);

#endif /* COLLECT_USDT_STAND_IN_H */
