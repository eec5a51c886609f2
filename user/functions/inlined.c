// SPDX-License-Identifier: BSD-2-Clause
/* Counting the inlined copies of each function. */
#include "functions/inlined.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/util.h"

#define MAX_DEBUG_INFO_BYTES (56 * MIB)
#define MAX_SYMBOLS (256 * KIB)

static int count_copy(const char *symbol, void *ctx)
{
	struct inlined *inlined = ctx;
	size_t known = inlined->symbols.size;
	const struct interned *kept;

	if (known == MAX_SYMBOLS || array_reserve(inlined->counts, inlined->capacity, known + 1))
		return -ENOMEM;
	kept = intern_add(&inlined->symbols, symbol, strlen(symbol));
	if (!kept)
		return -ENOMEM;
	inlined->counts[kept->id] = kept->id < known ? inlined->counts[kept->id] + 1 : 1;
	return 0;
}

void inlined_read(struct inlined *inlined, struct functions *functions)
{
	*inlined = (struct inlined){ .room_bytes = MAX_DEBUG_INFO_BYTES };
	if (functions->go.fd >= 0) {
		go_table_each_inlined(&functions->go, count_copy, inlined);
		return;
	}
	if (functions->names.info_fd >= 0)
		inlined->info = debug_info_open(functions->names.info_fd, &functions->search,
						&inlined->room_bytes);
	inlined->has_dwarf =
		inlined->info && !debug_info_each_inlined(inlined->info, count_copy, inlined);
}

void inlined_release(struct inlined *inlined)
{
	debug_info_free(inlined->info);
	intern_release(&inlined->symbols);
	free(inlined->counts);
}

uint64_t inlined_count(struct inlined *inlined, const struct function *function,
		       struct source_frame *source)
{
	struct source_frame frames[MAX_SOURCE_FRAMES];
	const struct interned *symbol;

	/* A clone's symbol, or that of a static function in C++, is not the name that DWARF has. */
	*source = (struct source_frame){ .function = function->is_go ? function->symbol : NULL };
	if (inlined->has_dwarf) {
		size_t depth = debug_info_find(inlined->info, function->code.start, frames);

		if (depth)
			*source = frames[depth - 1];
	}
	if (!source->function)
		return TRACER_UNKNOWN;
	symbol = intern_find(&inlined->symbols, source->function, strlen(source->function));
	return symbol ? inlined->counts[symbol->id] : 0;
}
