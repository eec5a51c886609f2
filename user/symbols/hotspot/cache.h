/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What a JVM had at an address when a stack was taken. It is read later, and by then the JVM may
 * have freed it and put something else there.
 *
 * Compiled code is freed only by a sweep, and methods only when classes are unloaded. The JVM
 * counts both. What is read while a count stands still has been there since that count was first
 * seen; and what is the same after it has moved was there all along.
 */
#ifndef SYMBOLS_HOTSPOT_CACHE_H
#define SYMBOLS_HOTSPOT_CACHE_H

#include "base/intern.h"
#include "symbols/hotspot/flow.h"
#include "symbols/hotspot/method.h"

struct reuse_watch {
	uint64_t count;
	uint64_t epoch; /* changes whenever something may have been freed */
	uint64_t read_ns;
	uint64_t quiet_since_ns;
};

struct lifetime {
	uint64_t from_ns;
	uint64_t epoch; /* in which it was last seen */
};

/* An address in a blob. */
struct code_place {
	struct lifetime lifetime;
	uint64_t nmethod; /* 0 in a stub, which is never freed */
	uint32_t nmethod_id;
	bool is_resumed;    /* it can be a return address */
	bool hides_inlined; /* or may */
	struct location original_pc;
	struct caller_rule rule;
	size_t nr_frames;
	struct code_frame {
		const char *name; /* empty if it is not known */
		const char *file;
		uint32_t line;
	} frames[]; /* innermost first */
};

/* Zeroed, but for @vm and @shared_bytes, is empty. */
struct jvm_cache {
	const struct vm *vm;
	struct reuse_watch sweeps, unloadings;
	struct map places, methods;
	struct intern_set texts;
	size_t bytes;
	size_t *shared_bytes; /* the sum of all such caches */
};

/* These give NULL if it is not known what was there at @ns. It is valid until the next call. */
const struct code_place *jvm_cache_place(struct jvm_cache *cache, uint64_t pc, uint64_t ns);
/* @pool_cache is what the method's frame has of it, or 0. */
const struct java_method *jvm_cache_method(struct jvm_cache *cache, uint64_t address,
					   uint64_t pool_cache, uint64_t ns);
void jvm_cache_clear(struct jvm_cache *cache);

#endif /* SYMBOLS_HOTSPOT_CACHE_H */
