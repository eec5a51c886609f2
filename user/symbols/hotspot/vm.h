/* SPDX-License-Identifier: BSD-2-Clause */
/* A running HotSpot JVM: where its structs are, and how it lays them out. */
#ifndef SYMBOLS_HOTSPOT_VM_H
#define SYMBOLS_HOTSPOT_VM_H

#include "symbols/frame_rule.h"

#define VM_SUPPORTED_VERSION 17
#define VM_NAME_BYTES 64

/* The variables of libjvm.so that are found by their symbols. */
enum vm_symbol {
	SYMBOL_STRUCTS,
	SYMBOL_STRUCT_STRIDE,
	SYMBOL_STRUCT_TYPE,
	SYMBOL_STRUCT_FIELD,
	SYMBOL_STRUCT_OFFSET,
	SYMBOL_STRUCT_ADDRESS,
	SYMBOL_TYPES,
	SYMBOL_TYPE_STRIDE,
	SYMBOL_TYPE_NAME,
	SYMBOL_TYPE_SIZE,
	/* These are not exported, so a stripped file lacks them. */
	SYMBOL_SWEEPS,
	SYMBOL_UNLOADINGS,
	SYMBOL_STUBS,
	NR_VM_SYMBOLS,
};

/* What gHotSpotVMStructs has to say: a member's offset, or a static member's address. */
#define VM_FIELDS(X)                                                     \
	X(version, "Abstract_VM_Version", "_vm_major_version")           \
	X(flags, "JVMFlag", "flags")                                     \
	X(nr_flags, "JVMFlag", "numFlags")                               \
	X(flag_name, "JVMFlag", "_name")                                 \
	X(flag_address, "JVMFlag", "_addr")                              \
	X(code_low, "CodeCache", "_low_bound")                           \
	X(code_high, "CodeCache", "_high_bound")                         \
	X(heaps, "CodeCache", "_heaps")                                  \
	X(array_length, "GrowableArrayBase", "_len")                     \
	X(array_data, "GrowableArray<int>", "_data")                     \
	X(heap_memory, "CodeHeap", "_memory")                            \
	X(heap_segments, "CodeHeap", "_segmap")                          \
	X(heap_segment_shift, "CodeHeap", "_log2_segment_size")          \
	X(space_low, "VirtualSpace", "_low")                             \
	X(space_high, "VirtualSpace", "_high")                           \
	X(block_used, "HeapBlock::Header", "_used")                      \
	X(blob_name, "CodeBlob", "_name")                                \
	X(blob_frame_complete, "CodeBlob", "_frame_complete_offset")     \
	X(blob_frame_words, "CodeBlob", "_frame_size")                   \
	X(blob_code_begin, "CodeBlob", "_code_begin")                    \
	X(blob_code_end, "CodeBlob", "_code_end")                        \
	X(nmethod_method, "CompiledMethod", "_method")                   \
	X(nmethod_scopes, "CompiledMethod", "_scopes_data_begin")        \
	X(nmethod_deopt, "CompiledMethod", "_deopt_handler_begin")       \
	X(nmethod_deopt_mh, "CompiledMethod", "_deopt_mh_handler_begin") \
	X(nmethod_state, "nmethod", "_state")                            \
	X(nmethod_id, "nmethod", "_compile_id")                          \
	X(nmethod_entry, "nmethod", "_verified_entry_point")             \
	X(nmethod_original_pc, "nmethod", "_orig_pc_offset")             \
	X(nmethod_metadata, "nmethod", "_metadata_offset")               \
	X(nmethod_descs, "nmethod", "_scopes_pcs_offset")                \
	X(nmethod_descs_end, "nmethod", "_dependencies_offset")          \
	X(interpreter, "AbstractInterpreter", "_code")                   \
	X(queue_buffer, "StubQueue", "_stub_buffer")                     \
	X(queue_end, "StubQueue", "_queue_end")                          \
	X(codelet_size, "InterpreterCodelet", "_size")                   \
	X(codelet_description, "InterpreterCodelet", "_description")     \
	X(method_const, "Method", "_constMethod")                        \
	X(const_pool, "ConstMethod", "_constants")                       \
	X(const_words, "ConstMethod", "_constMethod_size")               \
	X(const_flags, "ConstMethod", "_flags")                          \
	X(const_code_size, "ConstMethod", "_code_size")                  \
	X(const_name, "ConstMethod", "_name_index")                      \
	X(pool_cache, "ConstantPool", "_cache")                          \
	X(pool_holder, "ConstantPool", "_pool_holder")                   \
	X(pool_length, "ConstantPool", "_length")                        \
	X(pool_source_file, "ConstantPool", "_source_file_name_index")   \
	X(class_name, "Klass", "_name")                                  \
	X(symbol_length, "Symbol", "_length")                            \
	X(symbol_body, "Symbol", "_body")

/* And gHotSpotVMTypes: a struct's size. */
#define VM_TYPES(X)                   \
	X(flag_bytes, "JVMFlag")      \
	X(block_bytes, "HeapBlock")   \
	X(const_bytes, "ConstMethod") \
	X(pool_bytes, "ConstantPool")

struct vm_layout {
#define MEMBER(member, ...) uint64_t member;
	VM_FIELDS(MEMBER)
	VM_TYPES(MEMBER)
#undef MEMBER
};

struct vm {
	const struct memory_reader *memory; /* as it is now */
	uint64_t symbols[NR_VM_SYMBOLS];    /* 0 if it has none */
	struct vm_layout at;
	uint32_t version;
	uint64_t code_low, code_high;
	bool describes_all_code; /* -XX:+DebugNonSafepoints */
	bool every_loop_polls;	 /* -XX:+UseCountedLoopSafepoints */
};

enum vm_status {
	VM_STARTING, /* or gone */
	VM_READY,
	VM_UNSUPPORTED,
};

/* Returns whether @fd is HotSpot's library. */
bool vm_find_symbols(struct vm *vm, int fd, uint64_t bias);
/* Fills in the rest, given @memory and @symbols. */
enum vm_status vm_read_layout(struct vm *vm);

static inline bool vm_read(const struct vm *vm, uint64_t address, void *into, size_t size)
{
	return vm->memory->read(vm->memory, address, into, size);
}

/* An unsigned integer of @size bytes; 0 if it cannot be read. */
uint64_t vm_number(const struct vm *vm, uint64_t address, size_t size);

static inline uint64_t vm_word(const struct vm *vm, uint64_t address)
{
	return vm_number(vm, address, 8);
}

/* The C string at @address, cut to fit; empty if it cannot be read. */
void vm_name(const struct vm *vm, uint64_t address, char name[VM_NAME_BYTES]);
/* What the caller frees; NULL if it cannot be read, or is over @max_size. */
void *vm_copy(const struct vm *vm, uint64_t address, uint64_t size, size_t max_size);

/* The start of a struct, read at once. */
struct vm_struct {
	uint8_t bytes[384];
	size_t size;
};

bool vm_read_struct(const struct vm *vm, uint64_t address, uint64_t size, struct vm_struct *copy);
/* As vm_number(). */
uint64_t vm_member(const struct vm_struct *copy, uint64_t offset, size_t size);

#endif /* SYMBOLS_HOTSPOT_VM_H */
