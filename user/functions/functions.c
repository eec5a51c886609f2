// SPDX-License-Identifier: BSD-2-Clause
/* Listing a file's functions, and telling the finder of exits what the file says of them. */
#include "functions/functions.h"

#include <ctype.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/search.h"
#include "base/util.h"

#define MAX_ROWS 4096 /* of the unwind table, for one function */

#ifdef __x86_64__
#define MACHINE EM_X86_64
#define DWARF_STACK_POINTER 7
#define CALL_PUSHES_BYTES 8
#else
#define MACHINE EM_AARCH64
#define DWARF_STACK_POINTER 31
#define CALL_PUSHES_BYTES 0
#endif

static int add_function(struct functions *functions, struct function function)
{
	if (array_reserve(functions->items, functions->capacity, functions->size + 1))
		return -ENOMEM;
	functions->items[functions->size++] = function;
	return 0;
}

static int add_symbol(const char *name, const GElf_Sym *symbol, void *functions)
{
	int type = GELF_ST_TYPE(symbol->st_info);

	if ((type != STT_FUNC && type != STT_GNU_IFUNC) || symbol->st_shndx == SHN_UNDEF || !*name)
		return 0;
	return add_function(functions,
			    (struct function){ .symbol = name,
					       .code = { symbol->st_value, symbol->st_size },
					       .is_ifunc = type == STT_GNU_IFUNC });
}

static int add_go_function(const struct go_function *function, void *ctx)
{
	struct functions *functions = ctx;
	const struct interned *name =
		intern_add(&functions->go_names, function->name, strlen(function->name));

	if (!name)
		return -ENOMEM;
	return add_function(functions,
			    (struct function){ .symbol = name->text,
					       .code = { function->start, function->size },
					       .is_go = true,
					       .go_flags = (uint8_t)function->flags });
}

static int by_address(const void *left, const void *right)
{
	const struct function *a = left, *b = right;

	if (a->code.start != b->code.start)
		return a->code.start < b->code.start ? -1 : 1;
	if (a->is_go != b->is_go)
		return b->is_go - a->is_go;
	if (symbol_obscurity(a->symbol) != symbol_obscurity(b->symbol))
		return symbol_obscurity(a->symbol) < symbol_obscurity(b->symbol) ? -1 : 1;
	return strcmp(a->symbol, b->symbol);
}

/* Several tables may have a function, and Go's spells it as its stacks do. */
static void sort_functions(struct functions *functions)
{
	struct function *kept = functions->items;

	if (!functions->size)
		return;
	qsort(functions->items, functions->size, sizeof(*kept), by_address);
	for_each_function(functions, each)
		if (each->code.start != kept->code.start ||
		    (!kept->is_go && strcmp(each->symbol, kept->symbol) != 0))
			*++kept = *each;
	functions->size = (size_t)(kept + 1 - functions->items);
}

int functions_open(struct functions *functions, const struct elf_file *file, const char *path,
		   pid_t tid)
{
	uint8_t id[MAX_BUILD_ID_BYTES];
	struct tracer_binary binary = { path, id, build_id_read(file, id) };
	int go, err;

	*functions = (struct functions){ .file = file, .search.tid = tid };
	names_open(&functions->names, &functions->search, &binary, file);
	go = go_table_open(&functions->go, file);
	functions->is_unknown_go = go == -ENOEXEC;
	err = elf_each_symbol(file, add_symbol, functions);
	if (!err && functions->names.debug_file.elf)
		err = elf_each_symbol(&functions->names.debug_file, add_symbol, functions);
	if (!err && !go)
		err = go_table_each_function(&functions->go, add_go_function, functions);
	sort_functions(functions);
	return err;
}

void functions_close(struct functions *functions)
{
	free(functions->decoder.state);
	unwind_table_release(&functions->unwind);
	intern_release(&functions->go_names);
	go_table_close(&functions->go);
	names_close(&functions->names);
	free(functions->items);
}

const struct function *functions_find(const struct functions *functions, const char *symbol)
{
	for_each_function(functions, each)
		if (!strcmp(each->symbol, symbol))
			return each;
	return NULL;
}

const struct function *functions_at(const struct functions *functions, uint64_t address)
{
	size_t low =
		partition_point(functions->size, at, functions->items[at].code.start <= address);
	const struct function *found;

	if (!low)
		return NULL;
	found = &functions->items[low - 1];
	while (found > functions->items && found[-1].code.start == found->code.start)
		found--;
	return address - found->code.start < max_u64(found->code.size, 1) ? found : NULL;
}

bool function_is_cold_part(const struct function *function)
{
	const char *suffix = function->is_go ? NULL : strstr(function->symbol, ".cold");

	return suffix && (!suffix[5] || suffix[5] == '.');
}

static const struct functions *functions_of(const struct code_source *source)
{
	return container_of(source, struct functions, source);
}

static bool read_code(const struct code_source *source, struct code_extent extent, uint8_t *code)
{
	const struct elf_file *file = functions_of(source)->file;
	uint64_t offset = elf_offset_of(file, extent.start, PF_X), last = extent.size - 1;

	return offset && elf_offset_of(file, extent.start + last, PF_X) == offset + last &&
	       pread(file->fd, code, extent.size, (off_t)offset) == (ssize_t)extent.size;
}

/* The row of the unwind table, for free(); or NULL. */
static Dwarf_Frame *row_at(const struct functions *functions, uint64_t address)
{
	Dwarf_Frame *row;

	return functions->unwind.cfi && !dwarf_cfi_addrframe(functions->unwind.cfi, address, &row)
		       ? row
		       : NULL;
}

static enum frame_state frame_at(const struct code_source *source, uint64_t address)
{
	const struct functions *functions = functions_of(source);
	enum frame_state state = FRAME_UNKNOWN;
	struct go_place place;
	Dwarf_Frame *row;
	size_t nr_ops;
	Dwarf_Op *cfa;

	if (functions->go.fd >= 0 && go_table_find(&functions->go, address, &place))
		return place.frame_bytes ? FRAME_HELD : FRAME_NONE;
	row = row_at(functions, address);
	if (row && !dwarf_frame_cfa(row, &cfa, &nr_ops) && nr_ops == 1 && cfa->atom == DW_OP_bregx)
		state = cfa->number == DWARF_STACK_POINTER && cfa->number2 == CALL_PUSHES_BYTES
				? FRAME_NONE
				: FRAME_HELD;
	free(row);
	return state;
}

/* What one entry of the unwind table covers. Its size is 0 if none has @address. */
static struct code_extent unwound_extent(const struct functions *functions, uint64_t address)
{
	uint64_t start = unwind_table_function(&functions->unwind, address);
	Dwarf_Addr end = address;

	for (int i = 0; start && unwind_table_function(&functions->unwind, end) == start; i++) {
		Dwarf_Frame *row = row_at(functions, end);

		if (!row)
			break;
		dwarf_frame_info(row, NULL, &end, NULL);
		free(row);
		if (i == MAX_ROWS)
			return (struct code_extent){ 0 };
	}
	return (struct code_extent){ start, end > address ? end - start : 0 };
}

static enum extent_kind extent_at(const struct code_source *source, uint64_t address,
				  struct code_extent *extent)
{
	const struct function *function = functions_at(functions_of(source), address);

	if (function) {
		*extent = function->code;
		return function_is_cold_part(function) ? EXTENT_COLD : EXTENT_FUNCTION;
	}
	*extent = unwound_extent(functions_of(source), address);
	return extent->size ? EXTENT_UNNAMED : EXTENT_UNKNOWN;
}

static int open_source(struct functions *functions, struct tracer_error *error)
{
	if (functions->source.decoder)
		return 0;
#ifdef __x86_64__
	if (x86_decoder_open(&functions->decoder, error))
		return -error->code;
#else
	(void)error;
	functions->decoder = arm64_decoder;
#endif
	unwind_table_read(&functions->unwind, functions->file);
	functions->source =
		(struct code_source){ &functions->decoder, read_code, frame_at, extent_at };
	return 0;
}

/* The rest of Go's runtime may run with no goroutine, or switch to another and never return. */
static bool runs_as_goroutine(const char *name)
{
	static const char *const allowed[] = { "chanrecv", "chansend",	"gcAssistAlloc",
					       "gcStart",  "growslice", "makeslice",
					       "mallocgc", "newobject", "selectgo" };

	if (!strncmp(name, "runtime/internal/", 17) || !strncmp(name, "internal/runtime/", 17))
		return false;
	if (strncmp(name, "runtime.", 8) != 0 || isupper((uint8_t)name[8]))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(allowed); i++)
		if (!strcmp(name + 8, allowed[i]))
			return true;
	return false;
}

static const char *refusal_of(const struct functions *functions, const struct function *function)
{
	GElf_Ehdr header;

	if (!gelf_getehdr(functions->file->elf, &header) || header.e_machine != MACHINE)
		return "it is for another kind of machine";
	if (function->is_ifunc)
		return "it is an ifunc, which only chooses one of several functions as the program loads";
	if (functions->is_unknown_go)
		return "its program's tables are not those of Go 1.18 or later";
	if (function->go_flags & (GO_TOP_FRAME | GO_WRITES_SP | GO_ASSEMBLY))
		return "it is in Go's assembly, which need not keep to a goroutine";
	if (function->is_go && !runs_as_goroutine(function->symbol))
		return "it is inside Go's runtime, which need not keep to a goroutine";
	return NULL;
}

int functions_probe_unchecked(struct functions *functions, const struct function *function,
			      struct function_probes *probes, struct tracer_error *error)
{
	struct code_extent code = function->code;
	int err = open_source(functions, error);

	if (err)
		return err;
	if (!code.size && unwind_table_function(&functions->unwind, code.start) == code.start)
		code = unwound_extent(functions, code.start);
	err = function_probes_find(probes, &functions->source, code);
	return err == -ENOMEM ? error_no_memory(error) : err;
}

int functions_probe(struct functions *functions, const struct function *function,
		    struct function_probes *probes, struct tracer_error *error)
{
	*probes = (struct function_probes){ .refusal = refusal_of(functions, function) };
	return probes->refusal ? -ENOTSUP
			       : functions_probe_unchecked(functions, function, probes, error);
}
