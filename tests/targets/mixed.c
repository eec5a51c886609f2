// SPDX-License-Identifier: BSD-2-Clause
/* Our buffered spans and another project's probes, nested in each other. */
#include <tracer/probe.h>

#include "targets/target.h"
#include "targets/usdt.h"

int main(void)
{
	ready();
	TRACER_BEGIN("outer");
	USDT("middle__begin");
	TRACER_BEGIN("inner");
	USDT("moment");
	TRACER_END("inner");
	USDT("middle__end");
	TRACER_END("outer");
	return 0;
}
