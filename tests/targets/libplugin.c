// SPDX-License-Identifier: BSD-2-Clause
/* A shared object with probes, for plugins.c to load copies of. */
#include <tracer/probe.h>

#include "plugin.h"

static void call(const char *who, void (*inside)(void))
{
	TRACER_PARENT_SCOPE("plugin", TRACER_STR("who", who));

	if (inside)
		inside();
}

static void end_span(void)
{
	TRACER_END("handed-over");
}

__attribute__((visibility("default")))
const struct plugin plugin = { call, end_span, tracer_active };
