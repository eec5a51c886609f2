// SPDX-License-Identifier: BSD-2-Clause
/* Evaluating a conditional jump. On both machines, an odd condition negates the one before it. */
#include "functions/instruction.h"

static bool x86_condition(uint8_t code, uint64_t flags)
{
	bool carry = flags & 1, parity = flags >> 2 & 1, zero = flags >> 6 & 1;
	bool sign = flags >> 7 & 1, overflow = flags >> 11 & 1, less = sign != overflow;
	const bool holds[] = { overflow, carry,	 zero, carry || zero,
			       sign,	 parity, less, less || zero };

	return holds[code >> 1 & 7] != (code & 1);
}

static bool arm64_condition(uint8_t code, uint64_t state)
{
	bool negative = state >> 31 & 1, zero = state >> 30 & 1, carry = state >> 29 & 1;
	bool overflow = state >> 28 & 1, not_less = negative == overflow;
	const bool holds[] = { zero,	       carry,	 negative,	   overflow,
			       carry && !zero, not_less, not_less && !zero };

	return code >= 14 || holds[code >> 1] != (code & 1);
}

bool branch_is_taken(const struct branch_test *test, uint64_t value)
{
	switch (test->kind) {
	case TEST_X86_FLAGS:
		return x86_condition(test->code, value);
	case TEST_ARM64_FLAGS:
		return arm64_condition(test->code, value);
	case TEST_ZERO:
		return !(value & test->mask);
	case TEST_NOT_ZERO:
		return value & test->mask;
	default:
		return true;
	}
}
