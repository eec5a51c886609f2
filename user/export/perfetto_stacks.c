// SPDX-License-Identifier: BSD-2-Clause
/* Interning callstacks. The numbers are those of Perfetto's profile_common.proto. */
#include "export/perfetto_stacks.h"

#include "stacktree/frame_text.h"
#include "stacktree/joined_stack.h"

enum {
	STRING_BYTES = 2,

	MAPPING_BUILD_ID = 2,
	MAPPING_PATH = 7,

	FRAME_FUNCTION_NAME = 2,
	FRAME_MAPPING = 3,
	FRAME_ADDRESS = 4,
	FRAME_SOURCE_PATH = 5,
	FRAME_LINE = 6,

	CALLSTACK_FRAMES = 2,
};

/* In InternedData. */
static const uint32_t table_fields[NR_CALLSTACK_TABLES] = {
	[TABLE_FUNCTION_NAMES] = 5, [TABLE_BUILD_IDS] = 16, [TABLE_MAPPING_PATHS] = 17,
	[TABLE_SOURCE_PATHS] = 18,  [TABLE_MAPPINGS] = 19,  [TABLE_FRAMES] = 6,
	[TABLE_CALLSTACKS] = 7,
};

struct interner {
	struct callstacks *callstacks;
	struct packer *out;
};

static struct packer begin(const struct interner *interner, enum callstack_table table)
{
	return (struct packer){ .out = &interner->callstacks->drafts[table] };
}

static uint64_t end(const struct interner *interner, enum callstack_table table,
		    struct packer *draft)
{
	return definitions_add(&interner->callstacks->tables[table], draft, interner->out,
			       table_fields[table]);
}

static uint64_t string_of(const struct interner *interner, enum callstack_table table,
			  const char *text)
{
	struct packer draft = begin(interner, table);

	proto_string(&draft, STRING_BYTES, text);
	return end(interner, table, &draft);
}

static uint64_t build_id_of(const struct interner *interner, const struct tracer_binary *binary)
{
	struct packer draft = begin(interner, TABLE_BUILD_IDS);
	size_t start = proto_begin(&draft, STRING_BYTES);

	pack_bytes(&draft, binary->build_id, binary->build_id_bytes);
	proto_end(&draft, start);
	return end(interner, TABLE_BUILD_IDS, &draft);
}

/* Perfetto puts a slash before the path, and knows the kernel as "/kernel". */
static uint64_t mapping_of(const struct interner *interner, const struct tracer_frame *frame)
{
	const char *path = frame->binary ? frame->binary->path : frame_module(frame);
	struct packer draft = begin(interner, TABLE_MAPPINGS);

	if (frame->binary && frame->binary->build_id_bytes)
		proto_uint(&draft, MAPPING_BUILD_ID, build_id_of(interner, frame->binary));
	if (*path)
		proto_uint(&draft, MAPPING_PATH,
			   string_of(interner, TABLE_MAPPING_PATHS, path + (*path == '/')));
	return end(interner, TABLE_MAPPINGS, &draft);
}

static uint64_t frame_of(const struct interner *interner, const struct tracer_frame *frame)
{
	struct packer draft = begin(interner, TABLE_FRAMES);
	struct frame_text room;

	proto_uint(&draft, FRAME_FUNCTION_NAME,
		   string_of(interner, TABLE_FUNCTION_NAMES, frame_text(frame, &room)));
	proto_uint(&draft, FRAME_MAPPING, mapping_of(interner, frame));
	proto_uint(&draft, FRAME_ADDRESS, frame->address);
	if (frame->file)
		proto_uint(&draft, FRAME_SOURCE_PATH,
			   string_of(interner, TABLE_SOURCE_PATHS, frame->file));
	if (frame->line)
		proto_uint(&draft, FRAME_LINE, frame->line);
	return end(interner, TABLE_FRAMES, &draft);
}

uint64_t callstacks_add(struct callstacks *callstacks, const struct tracer_sample *sample,
			struct packer *interned)
{
	const struct interner interner = { callstacks, interned };
	struct packer draft = begin(&interner, TABLE_CALLSTACKS);
	struct joined_stack stack;

	joined_stack_of(&stack, sample);
	for (uint32_t i = stack.size; i--;)
		proto_uint(&draft, CALLSTACK_FRAMES, frame_of(&interner, stack.frames[i]));
	return end(&interner, TABLE_CALLSTACKS, &draft);
}

void callstacks_release(struct callstacks *callstacks)
{
	for (size_t table = 0; table < NR_CALLSTACK_TABLES; table++) {
		definitions_release(&callstacks->tables[table]);
		buffer_release(&callstacks->drafts[table]);
	}
}
