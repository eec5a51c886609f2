/* SPDX-License-Identifier: BSD-2-Clause */
/* HotSpot's interpreter, which is generated as the JVM starts, in pieces called codelets. */
#ifndef SYMBOLS_HOTSPOT_INTERPRETER_H
#define SYMBOLS_HOTSPOT_INTERPRETER_H

#include "symbols/hotspot/flow.h"
#include "symbols/hotspot/vm.h"

/* An interpreted frame on x86-64, from its frame pointer. */
enum interpreter_slot {
	SLOT_CALLER_SP = -8,
	SLOT_CALL_SP = -16, /* its own while it calls a Java method, and 0 at other times */
	SLOT_METHOD = -24,
	SLOT_POOL_CACHE = -48,
	SLOT_BYTECODE = -64,
};

enum frame_phase {
	PHASE_ENTERING, /* the frame is not whole yet, and the method is in rbx */
	PHASE_RUNNING,
	PHASE_CALLING, /* a Java method returns to here */
	PHASE_NO_FRAME,
};

/* Zeroed is empty. */
struct interpreter {
	uint64_t start;
	uint8_t *code;
	size_t size;
	struct codelet *codelets;
	size_t nr_codelets;
	size_t capacity;
};

/* Returns false, and leaves it empty, until the JVM has generated all of it. */
bool interpreter_read(struct interpreter *interpreter, const struct vm *vm);
void interpreter_release(struct interpreter *interpreter);

static inline bool interpreter_holds(const struct interpreter *interpreter, uint64_t pc)
{
	return pc - interpreter->start < interpreter->size;
}

enum frame_phase interpreter_phase(const struct interpreter *interpreter, uint64_t pc,
				   struct caller_rule *rule);

#endif /* SYMBOLS_HOTSPOT_INTERPRETER_H */
