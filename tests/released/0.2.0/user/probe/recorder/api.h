/* SPDX-License-Identifier: BSD-2-Clause */
/* The ways to start a recorder, beside those in <tracer/probe.h>. */
#ifndef PROBE_RECORDER_API_H
#define PROBE_RECORDER_API_H

#include "abi/tap.h"
#include "probe/producer.h"

void record_from_environment(struct process *process);
int record_tap(enum tap_request request, struct tap *tap);

#endif /* PROBE_RECORDER_API_H */
