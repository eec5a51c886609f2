/* SPDX-License-Identifier: BSD-2-Clause */
/* The pclntab of Go 1.18 and later, which its runtime needs, so that stripping leaves it. */
#ifndef SYMBOLS_GO_TABLE_H
#define SYMBOLS_GO_TABLE_H

#include "target/elf.h"

#define GO_MAX_INLINED 24
#define GO_TEXT_BYTES 512

/* A part of the file. */
struct go_extent {
	uint64_t offset;
	uint64_t size;
};

/* It stays in the file, where it can be tens of MiB. Addresses are those at link time. */
struct go_table {
	int fd;
	const struct go_layout *layout;
	uint64_t text;
	uint64_t text_end;
	uint64_t nr_functions;
	struct go_extent names, units, files, values, functions, function_data;
};

enum go_function_flags {
	GO_TOP_FRAME = 1 << 0,
	GO_WRITES_SP = 1 << 1, /* so the frame's size may not lead to its caller */
	GO_ASSEMBLY = 1 << 2,
};

struct go_function {
	uint64_t start;
	uint64_t size;
	uint32_t flags;
	char name[GO_TEXT_BYTES];
};

/* What is not known is empty, or 0. */
struct go_source {
	char function[GO_TEXT_BYTES];
	char file[GO_TEXT_BYTES];
	uint32_t line;
};

struct go_place {
	uint32_t flags;
	int32_t frame_bytes; /* by which the function has lowered the stack pointer; -1 if unknown
			      */
	size_t nr_sources;
	struct go_source sources[GO_MAX_INLINED + 1]; /* the last is the one that is not inlined */
};

/* Returns 0, -ENOENT for a file that is not Go's, or -ENOEXEC. The table has its own descriptor. */
int go_table_open(struct go_table *table, const struct elf_file *file);
/* Returns false if no function has @address. */
bool go_table_find(const struct go_table *table, uint64_t address, struct go_place *place);
/* These call @fn until it returns nonzero, and return that. The second is for each inlined call. */
int go_table_each_function(const struct go_table *table,
			   int (*fn)(const struct go_function *function, void *ctx), void *ctx);
int go_table_each_inlined(const struct go_table *table, int (*fn)(const char *name, void *ctx),
			  void *ctx);
void go_table_close(struct go_table *table);

#endif /* SYMBOLS_GO_TABLE_H */
