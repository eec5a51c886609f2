/* SPDX-License-Identifier: BSD-2-Clause */
/* The arguments in a USDT's note: "SIZE@OPERAND", with the operand in the assembler's syntax. */
#ifndef TARGET_USDT_ARG_H
#define TARGET_USDT_ARG_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "abi/ring/usdt.h"
#include "abi/site.h"

/* The probe that the arguments belong to. */
struct usdt_place {
	unsigned int machine; /* EM_X86_64 or EM_AARCH64 */
	uint64_t address;     /* at link time */
	/* Gives a symbol's address, or if @thread_local its distance from the thread pointer. */
	bool (*find_symbol)(const char *name, size_t size, bool thread_local, uint64_t *value,
			    void *ctx);
	void *ctx;
};

/* Skips to the next argument in *@text, and returns its length, which is 0 after the last. */
size_t usdt_arg_next(const char **text);

/* The text is untrusted. What cannot be read is no error: @arg->unreadable says why. */
void usdt_arg_parse(struct usdt_arg *arg, const char *text, size_t size,
		    const struct usdt_place *place);

/* Whether it is in memory, and not on the stack. This is for the machine that tracer runs on. */
bool usdt_arg_may_fault(const struct usdt_arg *arg);

static inline enum value_tag usdt_arg_type(const struct usdt_arg *arg)
{
	if (arg->flags & USDT_ARG_FLOAT)
		return VALUE_F64;
	return arg->flags & USDT_ARG_SIGNED ? VALUE_I64 : VALUE_U64;
}

#endif /* TARGET_USDT_ARG_H */
