/* SPDX-License-Identifier: BSD-2-Clause */
/* The value of --fail-above: "request p99 +5%". */
#ifndef CLI_OPTIONS_LIMIT_H
#define CLI_OPTIONS_LIMIT_H

#include "diff/gate.h"

struct limit {
	struct gate gate;
	char *text; /* which the gate points into */
};

/* The caller frees @limit->text, on failure too. */
int limit_parse(struct limit *limit, const char *given, struct tracer_error *error);

#endif /* CLI_OPTIONS_LIMIT_H */
