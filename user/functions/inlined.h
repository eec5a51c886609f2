/* SPDX-License-Identifier: BSD-2-Clause */
/* Which of a file's functions were inlined, by DWARF or by Go's table. No probe sees those calls.
 */
#ifndef FUNCTIONS_INLINED_H
#define FUNCTIONS_INLINED_H

#include "functions/functions.h"

struct inlined {
	struct debug_info *info;
	size_t room_bytes;
	bool has_dwarf; /* and all of it was read */
	struct intern_set symbols;
	uint64_t *counts; /* by their ids */
	size_t capacity;
};

/* It reads all the debug information, and stays where it is. What cannot be read is unknown. */
void inlined_read(struct inlined *inlined, struct functions *functions);
void inlined_release(struct inlined *inlined);

/* In how many places, or TRACER_UNKNOWN. It fills in @source, as far as that is known. */
uint64_t inlined_count(struct inlined *inlined, const struct function *function,
		       struct source_frame *source);

#endif /* FUNCTIONS_INLINED_H */
