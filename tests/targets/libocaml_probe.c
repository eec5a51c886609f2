// SPDX-License-Identifier: BSD-2-Clause
/* Probes for an OCaml program to call. Its values fit a long. */
#include <tracer/probe.h>

long probe_begin(long unit);
long probe_end(long unit);

__attribute__((visibility("default"))) long probe_begin(long unit)
{
	TRACER_BEGIN("native");
	return unit;
}

__attribute__((visibility("default"))) long probe_end(long unit)
{
	TRACER_END("native");
	return unit;
}
