// SPDX-License-Identifier: BSD-2-Clause
/* The layouts are those of each version's internal headers, for every 64-bit machine. */
#include "symbols/python/build.h"

#include <string.h>
#include <unistd.h>

#include "base/util.h"

#define FIRST_VERSION 0x030b
#define FIRST_WITH_DEBUG_OFFSETS 0x030d
#define FINAL_RELEASE 0xf0

static const struct python_layout layouts[] = {
	{
		/* 3.11 */
		.runtime_interpreters = 40,
		.interpreter_next = 0,
		.interpreter_threads = 16,
		.thread_next = 8,
		.thread_native_id = 160,
		.thread_frame = 56,
		.has_cframes = true,
		.cframe_frame = 8,
		.cframe_previous = 16,
		.frame_code = 32,
		.frame_previous = 48,
		.frame_instruction = 56,
		.code_first_line = 72,
		.code_file = 112,
		.code_name = 128,
		.code_lines = 136,
		.code_first_traceable = 168,
		.code_bytecode = 184,
		.ascii_text = 48,
		.compact_text = 72,
	},
	{
		/* 3.12 */
		.runtime_interpreters = 40,
		.interpreter_next = 0,
		.interpreter_threads = 72,
		.thread_next = 8,
		.thread_native_id = 144,
		.thread_frame = 56,
		.has_cframes = true,
		.cframe_frame = 0,
		.has_entry_frames = true,
		.frame_code = 0,
		.frame_previous = 8,
		.frame_instruction = 56,
		.frame_owner = 70,
		.code_first_line = 68,
		.code_version = 92,
		.code_file = 112,
		.code_name = 128,
		.code_lines = 136,
		.code_first_traceable = 176,
		.code_bytecode = 192,
		.ascii_text = 40,
		.compact_text = 56,
	},
	{
		/* 3.13, whose _Py_DebugOffsets give the way to a thread's frame. */
		.has_entry_frames = true,
		.frame_code = 0,
		.frame_previous = 8,
		.frame_instruction = 56,
		.frame_owner = 70,
		.code_first_line = 68,
		.code_version = 92,
		.code_file = 112,
		.code_name = 128,
		.code_lines = 136,
		.code_first_traceable = 184,
		.code_bytecode = 200,
		.ascii_text = 40,
		.compact_text = 56,
	},
};

/* The words of 3.13's _Py_DebugOffsets, with which _PyRuntime starts. */
enum debug_offset {
	DEBUG_COOKIE = 0,
	DEBUG_FREE_THREADED = 2,
	DEBUG_RUNTIME_INTERPRETERS = 5,
	DEBUG_INTERPRETER_NEXT = 8,
	DEBUG_INTERPRETER_THREADS = 9,
	DEBUG_THREAD_NEXT = 21,
	DEBUG_THREAD_FRAME = 23,
	DEBUG_THREAD_NATIVE_ID = 25,
	DEBUG_FRAME_PREVIOUS = 29,
	DEBUG_FRAME_CODE = 30,
	DEBUG_FRAME_INSTRUCTION = 31,
	DEBUG_FRAME_OWNER = 33,
	DEBUG_CODE_FILE = 35,
	DEBUG_CODE_NAME = 37,
	DEBUG_CODE_LINES = 38,
	DEBUG_CODE_FIRST_LINE = 39,
	DEBUG_CODE_BYTECODE = 43,
	DEBUG_ASCII_TEXT = 70,
	NR_DEBUG_OFFSETS,
};

struct exports {
	uint64_t version;
	bool has_evaluator;
	bool traces_references; /* which puts two more words in every object */
};

static int see_symbol(const char *name, const GElf_Sym *symbol, void *ctx)
{
	struct exports *exports = ctx;

	if (symbol->st_shndx == SHN_UNDEF)
		return 0;
	if (!strcmp(name, "Py_Version"))
		exports->version = symbol->st_value;
	exports->has_evaluator |= !strcmp(name, "PyEval_EvalCode");
	exports->traces_references |= !strcmp(name, "PyModule_Create2TraceRefs");
	return 0;
}

static bool read_data(const struct elf_file *file, uint64_t address, void *into, size_t size)
{
	uint64_t offset = address ? elf_offset_of(file, address, PF_R) : 0;

	return offset && pread(file->fd, into, size, (off_t)offset) == (ssize_t)size;
}

/* They leave out some members of a code object, so the rest must be where they are expected. */
static bool agrees(const struct python_layout *layout, const uint64_t *offsets)
{
	return offsets[DEBUG_FRAME_PREVIOUS] == layout->frame_previous &&
	       offsets[DEBUG_FRAME_CODE] == layout->frame_code &&
	       offsets[DEBUG_FRAME_INSTRUCTION] == layout->frame_instruction &&
	       offsets[DEBUG_FRAME_OWNER] == layout->frame_owner &&
	       offsets[DEBUG_CODE_FILE] == layout->code_file &&
	       offsets[DEBUG_CODE_NAME] == layout->code_name &&
	       offsets[DEBUG_CODE_LINES] == layout->code_lines &&
	       offsets[DEBUG_CODE_FIRST_LINE] == layout->code_first_line &&
	       offsets[DEBUG_CODE_BYTECODE] == layout->code_bytecode &&
	       offsets[DEBUG_ASCII_TEXT] == layout->ascii_text;
}

static enum python_support take_debug_offsets(const struct elf_file *file,
					      struct python_image *image)
{
	struct python_layout *layout = &image->layout;
	uint64_t offsets[NR_DEBUG_OFFSETS];

	if (!read_data(file, image->runtime, offsets, sizeof(offsets)) ||
	    memcmp(&offsets[DEBUG_COOKIE], "xdebugpy", sizeof(*offsets)) != 0)
		return PYTHON_OTHER_LAYOUT;
	if (offsets[DEBUG_FREE_THREADED])
		return PYTHON_FREE_THREADED;
	layout->runtime_interpreters = (uint16_t)offsets[DEBUG_RUNTIME_INTERPRETERS];
	layout->interpreter_next = (uint16_t)offsets[DEBUG_INTERPRETER_NEXT];
	layout->interpreter_threads = (uint16_t)offsets[DEBUG_INTERPRETER_THREADS];
	layout->thread_next = (uint16_t)offsets[DEBUG_THREAD_NEXT];
	layout->thread_frame = (uint16_t)offsets[DEBUG_THREAD_FRAME];
	layout->thread_native_id = (uint16_t)offsets[DEBUG_THREAD_NATIVE_ID];
	return agrees(layout, offsets) ? PYTHON_SUPPORTED : PYTHON_OTHER_LAYOUT;
}

uint64_t python_runtime_address(const struct elf_file *file)
{
	return elf_section_address(file, ".PyRuntime");
}

enum python_support python_identify(const struct elf_file *file, struct python_build *build)
{
	struct exports exports = { 0 };
	uint32_t series;

	*build = (struct python_build){ .image.runtime = python_runtime_address(file) };
	elf_each_symbol(file, see_symbol, &exports);
	if (!exports.has_evaluator)
		return PYTHON_ABSENT;
	if (!read_data(file, exports.version, &build->version, sizeof(build->version)))
		return PYTHON_OTHER_VERSION;
	series = build->version >> 16;
	if (series - FIRST_VERSION >= ARRAY_SIZE(layouts))
		return PYTHON_OTHER_VERSION;
	if ((build->version & FINAL_RELEASE) != FINAL_RELEASE || exports.traces_references ||
	    !build->image.runtime)
		return PYTHON_OTHER_LAYOUT;
	build->image.layout = layouts[series - FIRST_VERSION];
	return series < FIRST_WITH_DEBUG_OFFSETS ? PYTHON_SUPPORTED
						 : take_debug_offsets(file, &build->image);
}
