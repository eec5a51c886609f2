/* SPDX-License-Identifier: BSD-2-Clause */
/* The functions of an ELF file, from its symbols, its debug file and Go's table. */
#ifndef FUNCTIONS_FUNCTIONS_H
#define FUNCTIONS_FUNCTIONS_H

#include "base/intern.h"
#include "functions/exits.h"
#include "symbols/go_table.h"
#include "symbols/names/names.h"
#include "symbols/unwind_table.h"

struct function {
	const char *symbol; /* mangled */
	struct code_extent code;
	bool is_ifunc;
	bool is_go;
	uint8_t go_flags;
};

struct functions {
	const struct elf_file *file;
	struct function *items; /* by address; of aliases, the best known comes first */
	size_t size;
	size_t capacity;

	struct debug_search search;
	struct names names;
	struct go_table go;
	bool is_unknown_go;
	struct intern_set go_names;
	struct unwind_table unwind;
	struct instruction_decoder decoder;
	struct code_source source;
};

/*
 * @file must outlast them. Its debug file is also looked for in the root of @tid, unless that is 0.
 * Returns 0 or -ENOMEM, and they are to be closed either way.
 */
int functions_open(struct functions *functions, const struct elf_file *file, const char *path,
		   pid_t tid);
void functions_close(struct functions *functions);

#define for_each_function(functions, each)                     \
	for (const struct function *each = (functions)->items; \
	     each && each < (functions)->items + (functions)->size; each++)

/* These return NULL if there is none. */
const struct function *functions_find(const struct functions *functions, const char *symbol);
const struct function *functions_at(const struct functions *functions, uint64_t address);
/* Whether it is only a part of another, which that jumps to. */
bool function_is_cold_part(const struct function *function);

/*
 * As function_probes_find(); elf_offset_of() gives the uprobes' offsets. @error is set unless the
 * function is refused.
 */
int functions_probe(struct functions *functions, const struct function *function,
		    struct function_probes *probes, struct tracer_error *error);
/* Likewise, but it takes the caller's word that the function's calls can be paired. */
int functions_probe_unchecked(struct functions *functions, const struct function *function,
			      struct function_probes *probes, struct tracer_error *error);

#endif /* FUNCTIONS_FUNCTIONS_H */
