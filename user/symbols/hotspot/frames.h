/* SPDX-License-Identifier: BSD-2-Clause */
/* The frames of a JVM's generated code: their callers, and their names. */
#ifndef SYMBOLS_HOTSPOT_FRAMES_H
#define SYMBOLS_HOTSPOT_FRAMES_H

#include "symbols/call_stack.h"
#include "symbols/hotspot/cache.h"
#include "symbols/hotspot/interpreter.h"

/* It starts zeroed, but for the memory and symbols of @vm, and the cache's shared count. */
struct jvm {
	struct vm vm;
	enum vm_status status;
	struct interpreter interpreter;
	struct jvm_cache cache;
};

/* Sets its status. */
void jvm_read(struct jvm *jvm);
void jvm_release(struct jvm *jvm);

static inline bool jvm_holds(const struct jvm *jvm, uint64_t address)
{
	return jvm->status == VM_READY && address >= jvm->vm.code_low &&
	       address < jvm->vm.code_high;
}

/* Returns false if the caller is not known. */
bool jvm_find_caller(struct jvm *jvm, const struct thread_snapshot *thread,
		     const struct registers *frame, struct registers *caller);
/* Returns false if there may be inlined methods that it could not add. */
bool jvm_name_frames(struct jvm *jvm, const struct thread_snapshot *thread,
		     struct call_stack *stack);

#endif /* SYMBOLS_HOTSPOT_FRAMES_H */
