/* SPDX-License-Identifier: BSD-2-Clause */
/* What a CPython code object says of itself: its function, its file and its lines. */
#ifndef SYMBOLS_PYTHON_CODE_H
#define SYMBOLS_PYTHON_CODE_H

#include "abi/ring/python.h"
#include "symbols/frame_rule.h"

struct python_code {
	char *name; /* qualified, in UTF-8 */
	char *file;
	struct python_line *lines;
	size_t nr_lines;
	size_t bytes; /* that all this takes */
};

/* NULL unless the very code object that @frame was running is still in @memory, and sound. */
struct python_code *python_code_read(const struct memory_reader *memory,
				     const struct python_layout *layout,
				     const struct python_frame *frame);
/* 0 for an instruction that belongs to no line. */
uint32_t python_code_line(const struct python_code *code, uint32_t instruction);
void python_code_free(struct python_code *code);

#endif /* SYMBOLS_PYTHON_CODE_H */
