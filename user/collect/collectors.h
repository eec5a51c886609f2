/* SPDX-License-Identifier: BSD-2-Clause */
/* Every collector, for whoever opens a capture. */
#ifndef COLLECT_COLLECTORS_H
#define COLLECT_COLLECTORS_H

#include "capture/collector.h"

#define DECLARE_COLLECTOR(id, ops, loss) extern const struct collector_ops ops;
FOR_EACH_COLLECTOR(DECLARE_COLLECTOR)

/* By enum ring_collector. */
extern const struct collector_ops *const all_collectors[NR_COLLECTORS];

#endif /* COLLECT_COLLECTORS_H */
