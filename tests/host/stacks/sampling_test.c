// SPDX-License-Identifier: BSD-2-Clause
/* When CPU samples are taken. */
#include "lib/trace.h"

static uint64_t period_with(struct process *target, struct tracer_attach_opts attach)
{
	struct tracer_cursor *cursor;
	uint64_t period_ns;

	attach.sz = sizeof(attach);
	attach.pids = &target->pid;
	attach.nr_pids = 1;
	attach.counters = "none";
	cursor = tracer_cursor_attach(&attach, NULL, NULL);
	assert_non_null(cursor);
	period_ns = tracer_cursor_info(cursor)->sample_period_ns;
	tracer_cursor_free(cursor);
	return period_ns;
}

static void samples_go_with_stacks_unless_asked_for(void **state)
{
	struct process *target = target_start("spinner", NO_ARGS);

	need_root();
	assert_int_equal(period_with(target, (struct tracer_attach_opts){ 0 }), NS_PER_S / 499);
	assert_int_equal(
		period_with(target, (struct tracer_attach_opts){ .sample_hz = TRACER_NO_SAMPLES }),
		0);
	assert_int_equal(
		period_with(target,
			    (struct tracer_attach_opts){ .stacks_above_ns = TRACER_NO_STACKS }),
		0);
	assert_int_equal(period_with(target, (struct tracer_attach_opts){ .stacks_above_ns =
										  TRACER_NO_STACKS,
									  .sample_hz = 100 }),
			 NS_PER_S / 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = { TEST(samples_go_with_stacks_unless_asked_for) };

	return RUN_TESTS(tests);
}
