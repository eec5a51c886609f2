// SPDX-License-Identifier: BSD-2-Clause
/*
 * Uses every macro once; lib/macros.h knows what that gives. It is both C11 and C++17, since the
 * build matrix compiles it too.
 */
#include <stdint.h>

#include <tracer/probe.h>

#include "target.h"

static void begin_elsewhere(void)
{
	TRACER_BEGIN("gc", TRACER_I64("generation", 2));
}

static void end_elsewhere(void)
{
	TRACER_END("gc");
}

static int leave_early(int early)
{
	TRACER_SCOPE("parse");

	if (early)
		return 1;
	TRACER_MARK("not-reached");
	return 0;
}

static void request(const char *path, int early)
{
	static const unsigned char key[] = { 0x00, 0xff, 0x7f };
	const char *missing = NULL;
	uint64_t flow;
	TRACER_PARENT_SCOPE("request", TRACER_STR("path", path));

	must(leave_early(early));
	{
		TRACER_SCOPE("query", TRACER_STR("sql", "select 1"), TRACER_U64("shard", 7));
		TRACER_ANNOTATE(TRACER_I64("rows", 42));
	}
	{
		TRACER_SCOPE_NAMED(path + 1, 5);
	}
	begin_elsewhere();
	TRACER_MARK("cache-miss");
	end_elsewhere();
	TRACER_COUNTER("heap-words", INT64_MIN);
	flow = TRACER_FLOW_BEGIN("queued");
	TRACER_FLOW_END("queued", flow);
	TRACER_ALLOC("heap", 9);
	TRACER_ALLOC("heap", 25);
	TRACER_ALLOC("heap", 4096);
	TRACER_ALLOC_FLUSH("heap");
	TRACER_EVENT("login", TRACER_STR("user", "ada"), TRACER_I64("tries", -3),
		     TRACER_U64("id", UINT64_MAX), TRACER_F64("score", -0.125),
		     TRACER_STRN("part", path, 3), TRACER_BYTES("key", key, sizeof(key)),
		     TRACER_STR("empty", ""), TRACER_STR("missing", missing));
	TRACER_EVENT("bare");
}

int main(void)
{
	const char *volatile path = "/index.html";

	ready();
	request(path, path != NULL);
	return 0;
}
