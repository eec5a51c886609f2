/* SPDX-License-Identifier: BSD-2-Clause */
/* Explaining a recording, for `explain` and `report --html`. */
#ifndef CLI_EXPLAIN_H
#define CLI_EXPLAIN_H

#include "cli/options/options.h"
#include "explain/tail.h"

/*
 * Fills in how @opts reads @path, with @call's debug files, and shows progress. Notices are printed
 * unless @quiet.
 */
struct tail *explain_file(const char *path, const struct invocation *call, struct tail_opts opts,
			  bool quiet, struct tracer_error *error);

#endif /* CLI_EXPLAIN_H */
