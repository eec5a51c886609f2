// SPDX-License-Identifier: BSD-2-Clause
/* Running libiberty's demanglers on untrusted symbols, in bounded time and memory. */
#include "symbols/demangle.h"

#include <setjmp.h>
#include <stdbool.h>
#include <string.h>
#include <sys/param.h>

/* Or libiberty.h declares it again, differently. */
#define HAVE_DECL_BASENAME 1
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

#define BASE_62 "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

struct name_writer {
	char *text;
	size_t size;
	jmp_buf full;
};

/*
 * A short symbol can stand for gigabytes, so this jumps out of the demangler. That holds memory
 * only while it prints a Rust identifier that is not ASCII, and "::" or a bracket is never far.
 */
static void name_put(const char *text, size_t size, void *ctx)
{
	struct name_writer *writer = ctx;
	size_t kept = MIN(size, SYMBOL_MAX_BYTES - 1 - writer->size);

	memcpy(writer->text + writer->size, text, kept);
	writer->size += kept;
	writer->text[writer->size] = '\0';
	if (kept == size)
		return;
	memcpy(writer->text + SYMBOL_MAX_BYTES - sizeof("..."), "...", sizeof("..."));
	while (size && !(text[size - 1] & 0x80))
		size--;
	if (!size)
		longjmp(writer->full, 1);
}

/* libiberty counts through the lifetimes of a for<...>, up to 2^64, even where it prints none. */
static bool binds_many_lifetimes(const char *symbol)
{
	if (strncmp(symbol, "_R", 2) != 0)
		return false;
	for (const char *at = symbol; (at = strchr(at + 1, 'G'));) {
		size_t digits = strspn(at + 1, BASE_62);

		if ((at[-1] == 'F' || at[-1] == 'D') && digits > 2 && at[1 + digits] == '_')
			return true;
	}
	return false;
}

static void demangle_with(const char *symbol, int options, char name[SYMBOL_MAX_BYTES])
{
	struct name_writer writer = { .text = name };

	*name = '\0';
	if (setjmp(writer.full))
		return;
	/* Rust's older symbols are valid in C++ too, where they keep their escapes and a hash. */
	if (!binds_many_lifetimes(symbol) && rust_demangle_callback(symbol, 0, name_put, &writer))
		return;
	writer.size = 0;
	if (!strncmp(symbol, "_Z", 2) &&
	    cplus_demangle_v3_callback(symbol, options, name_put, &writer))
		return;
	writer.size = 0;
	name_put(symbol, strlen(symbol), &writer);
}

void demangle(const char *symbol, char name[SYMBOL_MAX_BYTES])
{
	demangle_with(symbol, DMGL_PARAMS, name);
}

void demangle_bare(const char *symbol, char name[SYMBOL_MAX_BYTES])
{
	demangle_with(symbol, 0, name);
}
