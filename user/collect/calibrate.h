/* SPDX-License-Identifier: BSD-2-Clause */
/* Measuring what a counted probe costs. */
#ifndef COLLECT_CALIBRATE_H
#define COLLECT_CALIBRATE_H

#include <tracer/consumer.h>

#include "capture/collector.h"
#include "capture/programs.h"
#include "capture/uprobe.h"

struct calibration {
	uint32_t nop_offset; /* where in a site's NOPs a probe is quickest */
	struct links links;  /* left for the caller to close, which is slow */
};

/* Sets the probe costs in @info, which stay unknown if it fails, as do the @silent counters'. */
void calibrate(struct calibration *calibration, const struct programs *programs, uint32_t silent,
	       struct tracer_info *info);
/* Then this measures the probes on other instructions, if the budget wants to know. */
void calibrate_surcharges(struct calibration *calibration, const struct collector_env *env);

#endif /* COLLECT_CALIBRATE_H */
