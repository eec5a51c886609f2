// SPDX-License-Identifier: BSD-2-Clause
/* The arguments in a USDT's note. What is parsed must be something that BPF can evaluate. */
#include <elf.h>

#include "fuzz/fuzz.h"
#include "target/usdt_arg.h"

static bool find_symbol(const char *name, size_t size, bool thread_local, uint64_t *value,
			void *ctx)
{
	*value = site_id(name, size) << 12;
	return size % 4;
}

static void parse_all(const char *text, unsigned int machine, unsigned int nr_registers)
{
	const struct usdt_place place = { machine, 0x401000, find_symbol, NULL };

	for (size_t size; (size = usdt_arg_next(&text)); text += size) {
		/* Alone, so that reading past it shows. */
		char *alone = malloc(size);
		struct usdt_arg arg;

		CHECK(alone);
		usdt_arg_parse(&arg, memcpy(alone, text, size), size, &place);
		free(alone);
		if (arg.unreadable)
			continue;
		CHECK(arg.size_bytes <= 8 && __builtin_popcount(arg.size_bytes) == 1);
		CHECK(arg.base < nr_registers || arg.base == USDT_NO_REGISTER);
		CHECK(arg.index < nr_registers || arg.index == USDT_NO_REGISTER);
		CHECK(arg.shift < 64);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size);

	CHECK(text);
	parse_all(text, EM_X86_64, 21);
	parse_all(text, EM_AARCH64, 33);
	free(text);
	return 0;
}
