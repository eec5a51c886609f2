// SPDX-License-Identifier: BSD-2-Clause
/* See one.cc. */
#include "twice.hpp"

/* For the linker to collect, with its probes. */
void never_called()
{
	TRACER_PARENT_SCOPE("collected");
	TRACER_MARK("collected");
	inlined(0);
}

void second_object()
{
	in_template(20);
	in_template(30L);
	inlined(3);
}
