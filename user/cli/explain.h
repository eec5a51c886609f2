/* SPDX-License-Identifier: BSD-2-Clause */
/* Explaining a recording, for `explain`, `report --html` and whoever else has one. */
#ifndef CLI_EXPLAIN_H
#define CLI_EXPLAIN_H

#include "cli/options/options.h"
#include "cli/output/output.h"
#include "explain/tail.h"

/*
 * Fills in how @opts reads @path, with @call's debug files, and shows progress. Notices are printed
 * unless @quiet.
 */
struct tail *explain_file(const char *path, const struct invocation *call, struct tail_opts opts,
			  bool quiet, struct tracer_error *error);

/* What to explain, and how to say it. Zeroed picks the spans, and gives text. */
struct explain_request {
	const struct invocation *call; /* for its filters and debug files; may be NULL */
	const char *span;
	bool json;
};

/* Writes the explanation of the recording at @path to @output, which stays open. */
int explain_to(struct output *output, const char *path, const struct explain_request *request,
	       struct tracer_error *error);

#endif /* CLI_EXPLAIN_H */
