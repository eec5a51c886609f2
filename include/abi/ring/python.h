/* SPDX-License-Identifier: BSD-2-Clause */
/* The records of RING_PYTHON: the chain of a thread's CPython frames, at a sample or a block. */
#ifndef ABI_RING_PYTHON_H
#define ABI_RING_PYTHON_H

#include "abi/ring.h"

#define PYTHON_FEW_FRAMES 32
#define PYTHON_MAX_FRAMES 200
#define PYTHON_CODE_WORDS 32 /* holds a PyCodeObject, up to its bytecode */
#define PYTHON_TEXT_WORDS 16 /* how much of a name goes into a fingerprint */
#define PYTHON_OB_SIZE 16

/* Where one version keeps the members of its structs, in bytes. */
struct python_layout {
	__u16 runtime_interpreters;
	__u16 interpreter_next;
	__u16 interpreter_threads;
	__u16 thread_next;
	__u16 thread_native_id;
	__u16 thread_frame; /* the innermost frame, or else its _PyCFrame */
	__u8 has_cframes;
	__u8 cframe_frame;
	__u8 cframe_previous;
	__u8 has_entry_frames; /* each call of the evaluator puts a frame on the C stack */
	__u8 frame_code;
	__u8 frame_previous;
	__u8 frame_instruction;
	__u8 frame_owner;
	__u8 code_first_line;
	__u8 code_version; /* 0 if there is none */
	__u8 code_file;
	__u8 code_name;
	__u8 code_lines;
	__u8 code_first_traceable;
	__u8 code_bytecode;
	__u8 ascii_text;
	__u8 compact_text;
};

/* The value of the map "python_images". Its keys are ring_image(), which a fork() inherits. */
struct python_image {
	__u64 runtime; /* the address of _PyRuntime */
	struct python_layout layout;
};

/* In place of an instruction. */
#define PYTHON_EVALUATOR 0xffffffff

/*
 * A Python frame. Or, with PYTHON_EVALUATOR, the call of _PyEval_EvalFrameDefault() that runs those
 * since the last such entry, by the @address of one of its local variables.
 */
struct python_frame {
	__u64 address; /* of the code object */
	__u32 fingerprint;
	__u32 instruction; /* in code units */
};

struct python_chain {
	struct python_layout layout;
	__u16 nr_frames;
	__u16 too_deep; /* there were more */
	struct python_frame frames[PYTHON_MAX_FRAMES] __attribute__((aligned(8))); /* inner first */
};

#define PYTHON_CHAIN_BYTES(nr_frames)                      \
	(__builtin_offsetof(struct python_chain, frames) + \
	 (nr_frames) * sizeof(struct python_frame))

enum ring_python_kind {
	/* These two differ in how many frames the record has room for. */
	RING_PYTHON_FEW,
	RING_PYTHON_MANY,
	RING_PYTHON_PREVIEW,
};

/* It comes just before the record with the native stack, and has the same time. */
struct ring_python {
	struct ring_header header;
	struct python_chain chain;
};

/* From the start of a block: by its end, the functions or their process may be about to go. */
struct ring_python_preview {
	struct ring_header header;
	__u64 image;
	__u64 ip;
	struct python_chain chain;
};

#define RING_PYTHON_BYTES(nr_frames) (sizeof(struct ring_header) + PYTHON_CHAIN_BYTES(nr_frames))

/* These read a member from a copy of a struct, which has PYTHON_CODE_WORDS. */
static inline __u64 python_word(const __u64 *words, __u8 offset)
{
	return words[offset / 8];
}

static inline __u32 python_int(const __u64 *words, __u8 offset)
{
	return (__u32)(python_word(words, offset) >> offset % 8 * 8);
}

static inline __u64 python_mix(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 32;
}

/*
 * A fingerprint tells a code object from the next one at its address. The allocator tends to give
 * that one's strings the old addresses too, so without a version their text is mixed in as well.
 */
static inline __u64 python_mix_code(const struct python_layout *layout, const __u64 *code)
{
	__u64 hash = python_mix(0, python_word(code, PYTHON_OB_SIZE));

	hash = python_mix(hash, python_int(code, layout->code_first_line));
	hash = python_mix(hash, python_word(code, layout->code_file));
	hash = python_mix(hash, python_word(code, layout->code_name));
	return python_mix(hash, python_word(code, layout->code_lines));
}

static inline __u32 python_code_version(const struct python_layout *layout, const __u64 *code)
{
	return layout->code_version ? python_int(code, layout->code_version) : 0;
}

/* @text has zeros after its end. */
static inline __u64 python_mix_text(__u64 hash, const __u64 *text)
{
	for (int i = 0; i < PYTHON_TEXT_WORDS && text[i]; i++)
		hash = python_mix(hash, text[i]);
	return hash;
}

#endif /* ABI_RING_PYTHON_H */
