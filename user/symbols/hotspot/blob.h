/* SPDX-License-Identifier: BSD-2-Clause */
/* The blobs of HotSpot's code cache: compiled methods (nmethods), stubs and adapters. */
#ifndef SYMBOLS_HOTSPOT_BLOB_H
#define SYMBOLS_HOTSPOT_BLOB_H

#include "symbols/hotspot/flow.h"
#include "symbols/hotspot/vm.h"

struct blob {
	uint64_t address;
	struct vm_struct header;
	char name[VM_NAME_BYTES];
	bool is_nmethod;
	uint64_t code_begin;
	struct machine_code code;
};

/* Returns false unless @pc is in code that can be running. Else blob_release() must follow. */
bool blob_read(const struct vm *vm, uint64_t pc, struct blob *blob);
void blob_release(struct blob *blob);

/* A number that no other nmethod of the process has; 0 if there is no live one at @address. */
uint32_t nmethod_id(const struct vm *vm, uint64_t address);

struct caller_rule blob_caller_rule(const struct vm *vm, const struct blob *blob, uint64_t pc);
/* Whether a callee can have @pc as its return address. */
bool blob_is_resumed_at(const struct blob *blob, uint64_t pc);
/*
 * A deoptimized frame returns to a handler, and keeps its own address on the stack. If @pc is such
 * a handler, this says where.
 */
struct location nmethod_original_pc(const struct vm *vm, const struct blob *blob, uint64_t pc);
/* As exact a name as there is, for a blob that is not an nmethod. */
void stub_name(const struct vm *vm, const struct blob *blob, uint64_t pc, char name[VM_NAME_BYTES]);

#endif /* SYMBOLS_HOTSPOT_BLOB_H */
