/* SPDX-License-Identifier: BSD-2-Clause */
/* The interned callstacks of a Perfetto trace, with their frames and mappings. */
#ifndef EXPORT_PERFETTO_STACKS_H
#define EXPORT_PERFETTO_STACKS_H

#include <tracer/event.h>

#include "export/definitions.h"

enum callstack_table {
	TABLE_FUNCTION_NAMES,
	TABLE_BUILD_IDS,
	TABLE_MAPPING_PATHS,
	TABLE_SOURCE_PATHS,
	TABLE_MAPPINGS,
	TABLE_FRAMES,
	TABLE_CALLSTACKS,
	NR_CALLSTACK_TABLES,
};

/* Zeroed is empty. */
struct callstacks {
	struct definitions tables[NR_CALLSTACK_TABLES];
	struct buffer drafts[NR_CALLSTACK_TABLES];
};

/* The id of the sample's callstack. What is new goes to @interned, the body of an InternedData. */
uint64_t callstacks_add(struct callstacks *callstacks, const struct tracer_sample *sample,
			struct packer *interned);
void callstacks_release(struct callstacks *callstacks);

#endif /* EXPORT_PERFETTO_STACKS_H */
