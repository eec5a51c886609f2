/* SPDX-License-Identifier: BSD-2-Clause */
/* Which methods are running at a place in an nmethod: the compiled one, and those inlined in it. */
#ifndef SYMBOLS_HOTSPOT_SCOPES_H
#define SYMBOLS_HOTSPOT_SCOPES_H

#include "symbols/hotspot/blob.h"

#define MAX_SCOPES 64
#define NO_BYTECODE UINT32_MAX

struct scopes {
	size_t size;
	struct scope {
		uint64_t method;
		uint32_t bytecode_index;
	} items[MAX_SCOPES]; /* innermost first */
};

/* If nothing says which are running there, it gives the compiled method alone, and false. */
bool scopes_read(const struct vm *vm, const struct blob *blob, uint64_t pc, struct scopes *scopes);

#endif /* SYMBOLS_HOTSPOT_SCOPES_H */
