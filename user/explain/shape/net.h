/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * On a crowded machine the slowest instances are those that waited longest for a CPU, whatever else
 * is wrong. So they are also compared by their net time, which leaves those waits out.
 */
#ifndef EXPLAIN_SHAPE_NET_H
#define EXPLAIN_SHAPE_NET_H

#include "explain/analysis.h"

/* The duration by which @subject tells slow from typical. */
static inline uint64_t subject_duration_ns(const struct subject *subject,
					   const struct logged_instance *logged)
{
	return subject->result.net ? logged->net_ns : logged->dur_ns;
}

/* Takes the waits for a CPU out of its instances, once their time has been charged. */
void take_cpu_waits_out(struct subject *subject);

#endif /* EXPLAIN_SHAPE_NET_H */
