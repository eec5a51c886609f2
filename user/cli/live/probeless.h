/* SPDX-License-Identifier: BSD-2-Clause */
/* Telling a target that will have little but its stacks to show. */
#ifndef CLI_LIVE_PROBELESS_H
#define CLI_LIVE_PROBELESS_H

#include <tracer/consumer.h>

/* Whether the options choose no probes, and the targets' files have none of <tracer/probe.h>. */
bool targets_are_probeless(const struct tracer_attach_opts *opts);

#endif /* CLI_LIVE_PROBELESS_H */
