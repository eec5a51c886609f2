/* SPDX-License-Identifier: BSD-2-Clause */
/* The CPU vendor's own counter names, through libpfm4 where it is installed. */
#ifndef COUNTERS_VENDOR_H
#define COUNTERS_VENDOR_H

#include <stdbool.h>

struct perf_event_attr;

/* Fills in @attr, whose size is set, if libpfm4 knows @name on this CPU. */
bool vendor_counter_find(const char *name, struct perf_event_attr *attr);

#endif /* COUNTERS_VENDOR_H */
