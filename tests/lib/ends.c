// SPDX-License-Identifier: BSD-2-Clause
#include "lib/ends.h"

#include <stdio.h>
#include <string.h>

struct recorded *record_itself(const char *const *argv)
{
	const char *path = temp_path("own.trace");

	remove(path);
	assert_exits(process_start(argv_join(ARGV("env", format("TRACER_OUTPUT=%s", path)), argv)),
		     0);
	return recorded_read(path);
}

const char *ends_text(const struct recorded *recorded)
{
	const char *text = "";

	for (const struct seen *seen = NULL; (seen = trace_next(&recorded->trace, seen, "end "));)
		if (!(seen->flags & TRACER_EVENT_REPEAT))
			text = format("%s%.*s%s\n", text, (int)seen->span.depth, ">>>>>>>>",
				      seen->text + strlen("end "));
	return text;
}
