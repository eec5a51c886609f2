// SPDX-License-Identifier: BSD-2-Clause
/* Perfetto drops a begin that is 512 deep, and gives its end to the slice around it. */
#include "lib/e2e.h"
#include "lib/script.h"

#define DEPTH 600

/* How many track events of @type the export holds. */
static uint64_t count_events(const char *export, const char *type)
{
	const char *script = "cd tests/host/export && printf 'count ' &&"
			     "protoc --decode=perfetto.protos.Trace trace.proto <\"$0\" |"
			     "grep -c \"type: $1\"";

	return process_number(process_run(ARGV("sh", "-c", script, export, type)), "count");
}

static void spans_that_are_too_deep_are_marks(void **state)
{
	const char *trace = temp_path("deep.trace"), *export = temp_path("deep.pftrace");
	struct script *script;

	if (process_wait(process_start(ARGV("sh", "-c", "command -v protoc"))))
		skip_because("protoc is not installed");
	script = script_new(NULL);
	for (uint64_t i = 0; i < DEPTH; i++)
		script_begin(script, 1, 1 + i, "recurse");
	for (uint64_t i = 0; i < DEPTH; i++)
		script_end(script, 1, 1 + DEPTH + i, "recurse");
	script_save(script, trace);
	script_free(script);
	assert_exits(cli_run(ARGV("export", trace, "-o", export)), 0);
	assert_int_equal(count_events(export, "TYPE_SLICE_BEGIN"), 500);
	assert_int_equal(count_events(export, "TYPE_SLICE_END"), 500);
	assert_int_equal(count_events(export, "TYPE_INSTANT"), DEPTH - 500);
}

int main(void)
{
	const struct CMUnitTest tests[] = { TEST(spans_that_are_too_deep_are_marks) };

	return RUN_TESTS(tests);
}
