// SPDX-License-Identifier: BSD-2-Clause
/* Other projects' USDTs through the kernel: arguments, strings, pairing, counters, semaphores. */
#include <string.h>

#include "abi/site.h"
#include "lib/trace.h"

static void check_reason(const struct seen *seen, uint32_t index, const char *reason)
{
	assert_int_equal(seen->fields[index].type, TRACER_FIELD_NULL);
	assert_contains(seen->fields[index].reason, reason);
}

static void check_counters(const struct trace *trace)
{
	const struct seen *first = trace_next(trace, NULL, "end touch");
	const struct seen *second = trace_next(trace, first, "end touch");

	assert_true(first->span.counters_known || second->span.counters_known);
	/* Its shadow memory faults too. */
	if (is_sanitized())
		return;
	/* The fault that brings its string in is not the span's. */
	assert_true(!first->span.counters_known || first->counters[0] == 10);
	assert_true(!second->span.counters_known || second->counters[0] == 10);
}

/* One attach covers them all, since each costs seconds in a guest. */
static void arguments_and_pairs_arrive(void **state)
{
	struct process *target = target_start("foreign", ARGV("everything"));
	struct trace *trace = trace_start(
		target,
		TRACE_OPTS(.attach = {
				   .counters = "page-faults",
				   .usdts = ARGV("app:forms,app:text,sized", "app:long",
						 "app:query", "app:guarded", "app:touch-*"),
				   .spans = ARGV("txn=app:open,app:commit,app:abort"),
				   .args = ARGV("app:text:s=str(arg0)", "sized:s=str(arg0, arg1)",
						"long:s=str(arg0)", "long:missing=arg1",
						"query__start:depth=arg0", "touch:what=str(arg0)"),
			   }));
	const struct seen *seen;
	char xs[PAYLOAD_MAX_DATA_BYTES + 1] = "";

	target_step(target);
	trace_stop(trace);
	memset(xs, 'x', PAYLOAD_MAX_DATA_BYTES);
	assert_trace(
		trace, 0,
		format("mark app:forms arg0=-379 arg1=254u arg2=-123 arg3=-5 arg4=10u arg5=255u "
		       "arg6=-40 arg7=0.5f arg8=77 arg9=null arg10=null arg11=null\n"
		       "mark app:text s='never touched' arg1=13\n"
		       "mark app:sized s='never tou' arg1=9\n"
		       "mark app:text s=null arg1=0\n"
		       "mark app:text s=null arg1=0\n"
		       "mark app:sized s=null arg1=-1\n"
		       "mark app:long s='%s' missing=null\n"
		       /* Recursion. */
		       "begin query depth=1\n"
		       "begin query depth=0\n"
		       "end query depth=0 end_arg0=0\n"
		       "end query depth=1 end_arg0=1\n"
		       /* The inner one fails, and the end is the outer one's. */
		       "begin query depth=1\n"
		       "begin query depth=0\n"
		       "end query depth=0 (abandoned)\n"
		       "end query depth=1 end_arg0=1\n"
		       /* One fails, and the next is not inside it. */
		       "begin query depth=0\n"
		       "end query depth=0 (abandoned)\n"
		       "begin query depth=0\n"
		       "end query depth=0 end_arg0=0\n"
		       "begin txn\n"
		       "end txn\n"
		       "mark app:guarded\n"
		       "begin touch what='cold string'\n"
		       "end touch what='cold string'\n"
		       "begin touch what='cold string'\n"
		       "end touch what='cold string'\n",
		       xs));
	seen = trace_one(trace, "mark app:forms");
	check_reason(seen, 9, "floating-point register");
	check_reason(seen, 10, "stripped");
	check_reason(seen, 11, "not in memory");
	seen = trace_next(trace, NULL, "mark app:text s=null");
	check_reason(seen, 0, "null pointer");
	check_reason(trace_next(trace, seen, "mark app:text s=null"), 0, "not in memory");
	seen = trace_one(trace, "mark app:long");
	assert_true(seen->fields[0].cut);
	check_reason(seen, 1, "no such argument");
	check_counters(trace);

	assert_false(target_patched(target));
	assert_exits(target, 0);
	assert_contains(process_out(target), "semaphore 0");
}

int main(void)
{
	const struct CMUnitTest tests[] = { TEST(arguments_and_pairs_arrive) };

	return RUN_TESTS(tests);
}
