/* SPDX-License-Identifier: BSD-2-Clause */
/* What a Method says of itself: its class and name, its source file and its lines. */
#ifndef SYMBOLS_HOTSPOT_METHOD_H
#define SYMBOLS_HOTSPOT_METHOD_H

#include "symbols/hotspot/vm.h"

struct java_method {
	const char *name; /* java.util.HashMap.get */
	const char *file; /* HashMap.java, or empty */
	uint64_t bytecodes;
	uint32_t nr_bytecodes;
	uint64_t pool_cache; /* which its interpreted frames also point to */
	size_t bytes;	     /* that all this takes */
	size_t lines_bytes;
	uint8_t lines[];
};

/* What the caller frees; NULL if @address does not lead to a method. */
struct java_method *java_method_read(const struct vm *vm, uint64_t address);
bool java_method_equal(const struct java_method *a, const struct java_method *b);
/* 0 if it is not known. */
uint32_t java_method_line(const struct java_method *method, uint64_t bytecode_index);

#endif /* SYMBOLS_HOTSPOT_METHOD_H */
