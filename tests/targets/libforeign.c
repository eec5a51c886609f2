// SPDX-License-Identifier: BSD-2-Clause
/* A library with another project's probes. */
#include "targets/usdt.h"

__attribute__((visibility("default"))) void foreign_call(long n);

void foreign_call(long n)
{
	USDT1("call__entry", n);
	USDT("call__return");
}
