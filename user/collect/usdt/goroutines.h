/* SPDX-License-Identifier: BSD-2-Clause */
/* From hits in Go's functions, and in its scheduler, to spans with ids. */
#ifndef COLLECT_USDT_GOROUTINES_H
#define COLLECT_USDT_GOROUTINES_H

#include "capture/transcode.h"
#include "collect/usdt/roles.h"

/* Zeroed but for @spans is empty. */
struct goroutines {
	struct foreign_spans *spans;
	struct map by_address; /* those with open calls */
	struct map threads;    /* by tid */
	uint64_t last_id;
	uint32_t generation; /* calls from an earlier one have lost a probe */
	struct known_site *run, *suspend, *ready, *steps;
};

/* These return 0 or -errno. */
int goroutines_take_hit(struct goroutines *all, struct thread_stream *thread,
			const struct foreign_site *site, const struct ring_usdt *record);
/* The scheduler's probe has been detached, so what the open calls do is no longer known. */
int goroutines_lose_scheduler(struct goroutines *all);
void goroutines_forget_thread(struct goroutines *all, pid_t tid);
void goroutines_forget_process(struct goroutines *all, pid_t pid);
void goroutines_release(struct goroutines *all);

#endif /* COLLECT_USDT_GOROUTINES_H */
