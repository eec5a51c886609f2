/* SPDX-License-Identifier: BSD-2-Clause */
/* What the collector of foreign probes does for that of sockets. */
#ifndef COLLECT_USDT_COLLECTOR_H
#define COLLECT_USDT_COLLECTOR_H

#include "capture/collector.h"

/* As stand_ins_take(). */
int usdt_take_socket_record(const struct collector_env *env, struct thread_stream *thread,
			    const struct ring_header *record);

#endif /* COLLECT_USDT_COLLECTOR_H */
