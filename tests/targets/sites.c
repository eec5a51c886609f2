// SPDX-License-Identifier: BSD-2-Clause
/* 300 counted spans, "site-100" to "site-399", each passed once: 600 probes to attach. */
#include <tracer/probe.h>

#include "target.h"

/* clang-format off */
#define ONE(n) { TRACER_PARENT_SCOPE("site-" n); }
#define TEN(n) ONE(n "0") ONE(n "1") ONE(n "2") ONE(n "3") ONE(n "4") \
	ONE(n "5") ONE(n "6") ONE(n "7") ONE(n "8") ONE(n "9")
#define HUNDRED(n) TEN(n "0") TEN(n "1") TEN(n "2") TEN(n "3") TEN(n "4") \
	TEN(n "5") TEN(n "6") TEN(n "7") TEN(n "8") TEN(n "9")

int main(void)
{
	ready();
	HUNDRED("1") HUNDRED("2") HUNDRED("3")
	done();
	return 0;
}
