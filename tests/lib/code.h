/* SPDX-License-Identifier: BSD-2-Clause */
/* Bytes in memory as a source of code, for the finder of exits. */
#ifndef LIB_CODE_H
#define LIB_CODE_H

#include <string.h>

#include "base/util.h"
#include "functions/exits.h"

#define CODE_START 0x1000

/* The function is the first @function_bytes, and the rest is one other extent. */
struct test_code {
	struct code_source source;
	const uint8_t *bytes;
	size_t size;
	size_t function_bytes;
	enum extent_kind rest;
	enum frame_state frames[64]; /* by offset */
};

static inline bool test_code_read(const struct code_source *source, struct code_extent extent,
				  uint8_t *out)
{
	const struct test_code *code = container_of(source, struct test_code, source);
	uint64_t at = extent.start - CODE_START;

	return at <= code->size && extent.size <= code->size - at &&
	       memcpy(out, code->bytes + at, extent.size);
}

static inline enum frame_state test_code_frame(const struct code_source *source, uint64_t address)
{
	const struct test_code *code = container_of(source, struct test_code, source);

	return code->frames[(address - CODE_START) % ARRAY_SIZE(code->frames)];
}

static inline enum extent_kind test_code_extent(const struct code_source *source, uint64_t address,
						struct code_extent *extent)
{
	const struct test_code *code = container_of(source, struct test_code, source);

	*extent = (struct code_extent){ CODE_START + code->function_bytes,
					code->size - code->function_bytes };
	return address - extent->start < extent->size ? code->rest : EXTENT_UNKNOWN;
}

static inline int test_code_find(struct test_code *code, const struct instruction_decoder *decoder,
				 struct function_probes *probes)
{
	code->source =
		(struct code_source){ decoder, test_code_read, test_code_frame, test_code_extent };
	return function_probes_find(probes, &code->source,
				    (struct code_extent){ CODE_START, code->function_bytes });
}

#endif /* LIB_CODE_H */
