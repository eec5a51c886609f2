// SPDX-License-Identifier: BSD-2-Clause
/* What the kernel measures at a span is its own thread's, exactly, and on the program's clock. */
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "lib/trace.h"

/* What runs between a parent scope's two probes besides its body, as docs/testing.md states. */
#define MOST_PROBE_INSTRUCTIONS 8

#define SECOND_CPU "/sys/devices/system/cpu/cpu1/online"

struct tally {
	uint64_t exact;
	uint64_t unknown;
	uint64_t interrupted;
};

/* Fails at a span whose count is neither exact nor unknown. */
static struct tally tally_faults(const struct trace *trace, pid_t pid, unsigned int counter)
{
	struct tally tally = { 0 };

	assert_int_equal(trace->nr_gaps, 0);
	for (const struct seen *end = NULL; (end = trace_next(trace, end, "end touch"));) {
		assert_int_equal(end->pid, pid);
		assert_int_equal(end->span.status, TRACER_SPAN_COMPLETE);
		if (!end->fields[0].u64)
			continue;
		tally.interrupted += end->off_cpu.run_queue_ns > 0;
		if (!(end->span.counters_known >> counter & 1))
			tally.unknown++;
		else if (end->counters[counter] == end->fields[0].u64)
			tally.exact++;
		else
			FAIL("%s has %lu faults, after %lu exact spans", end->text,
			     end->counters[counter], tally.exact);
	}
	return tally;
}

/* With a busy neighbour on each of the first CPUs, which is not there to slow the attach and
 * detach. */
static struct trace *run_beside(int nr_neighbours, struct process *target, const char *counters)
{
	struct trace *trace = trace_start(target, TRACE_OPTS(.attach.counters = counters));
	struct process *neighbours[2];

	for (int i = 0; i < nr_neighbours; i++)
		neighbours[i] = target_start("counted", ARGV("neighbour", format("%d", i)));
	assert_exits(target, 0);
	for (int i = 0; i < nr_neighbours; i++)
		process_signal(neighbours[i], SIGKILL);
	return trace_finish(trace);
}

static void check_beside_neighbours(const char *counter)
{
	const uint64_t count = in_guest() ? 1100 : 10000;
	struct process *target;
	struct tally tally;

	need_plain_build();
	target = target_start("counted", ARGV("faults", format("%lu", count)));
	tally = tally_faults(run_beside(2, target, counter), target->pid, 0);
	print_message("%lu exact, %lu unknown, %lu off the CPU\n", tally.exact, tally.unknown,
		      tally.interrupted);
	assert_int_equal(tally.exact + tally.unknown, count);
	assert_true(tally.unknown * 1000 < count);
	assert_true(tally.interrupted >= count / 32);
}

static void page_faults_are_exact_across_preemption_migration_and_neighbours(void **state)
{
	check_beside_neighbours("page-faults");
}

static void so_is_a_counter_that_is_read_at_a_trap(void **state)
{
	check_beside_neighbours("minor-faults");
}

/* A record for each fault would overrun this ring, even if it were emptied once or twice. */
static void plain_scopes_have_the_faults_of_a_storm_and_of_system_calls(void **state)
{
	struct process *target;
	const struct seen *end;
	struct trace *trace;

	need_plain_build();
	target = target_start("counted", ARGV("storm", in_guest() ? "1" : "40"));
	trace = trace_run(target,
			  TRACE_OPTS(.attach = { .counters = "page-faults", .buffer_bytes = MIB }));
	assert_int_equal(tally_faults(trace, target->pid, 0).exact, 2);
	end = trace_next(trace, trace_next(trace, NULL, "end none"), "end none");
	assert_int_equal(end->span.counters_known, 1);
	assert_int_equal(end->counters[0], 0);
}

/* Only one of these is read, so its place differs between the list and perf. */
static void a_counter_is_exact_anywhere_in_the_list(void **state)
{
	const uint64_t count = 64;
	struct process *target;
	struct trace *trace;

	need_plain_build();
	target = target_start("counted", ARGV("faults", format("%lu", count)));
	trace = trace_run(target,
			  TRACE_OPTS(.attach.counters = "cs,minor-faults,migrations,page-faults"));
	for (unsigned int counter = 1; counter <= 3; counter += 2) {
		struct tally tally = tally_faults(trace, target->pid, counter);

		assert_int_equal(tally.exact + tally.unknown, count);
		assert_true(tally.exact >= count / 2);
	}
}

static void switches_and_migrations_are_the_threads_own(void **state)
{
	struct trace *trace =
		trace_run(target_start("counted", ARGV("moves")),
			  TRACE_OPTS(.attach.counters = "context-switches,cpu-migrations"));
	uint64_t known = 0;

	for (const struct seen *end = NULL; (end = trace_next(trace, end, "end move"));) {
		if (end->span.counters_known != 3)
			continue;
		known++;
		assert_in_range(end->counters[0], end->fields[1].u64,
				trace_next(trace, end, "end around")->fields[0].u64);
		assert_int_equal(end->counters[1], end->fields[0].u64);
	}
	/* A kernel may hide a switch, and then the span says that it does not know. */
	assert_in_range(known, 90, 100);
}

static void a_neighbours_cpu_time_is_not_charged_to_a_span(void **state)
{
	struct process *target = target_start("counted", ARGV("starved"));
	uint64_t waited_ns, rest_ns;
	const struct seen *end;

	end = trace_one(run_beside(1, target, "cpu-clock"), "end starved");
	waited_ns = end->fields[0].u64;
	rest_ns = end->span.dur_ns - waited_ns * 9 / 10;
	assert_true(waited_ns < end->span.dur_ns);
	assert_in_range(end->span.on_cpu_ns, 0, rest_ns);
	assert_in_range(end->off_cpu.run_queue_ns + end->off_cpu.unknown_ns, waited_ns * 9 / 10,
			end->span.dur_ns);
	assert_true(end->span.counters_known & 1 || end->off_cpu.unknown_ns);
	if (end->span.counters_known & 1)
		assert_in_range(end->counters[0], 1, rest_ns);
}

/* A trace may have moved between the CPUs to compare their clocks, and must not have bound us. */
static void second_cpu_on(void *unused)
{
	cpu_set_t allowed;

	write_file(SECOND_CPU, "1", 1);
	assert_int_equal(sched_getaffinity(0, sizeof(allowed), &allowed), 0);
	assert_true(CPU_ISSET(1, &allowed));
}

static void second_cpu_off(void)
{
	write_file(SECOND_CPU, "0", 1);
	test_defer(second_cpu_on, NULL);
}

static void need_arm64_guest(void)
{
	if (!in_guest() || access("/sys/bus/event_source/devices/armv8_pmuv3", F_OK))
		skip_because("only the arm64 guest has an exact PMU");
}

static void instructions_are_exact_up_to_a_constant(void **state)
{
	const struct seen *end = NULL;
	struct trace *trace;
	uint64_t constant = 0;

	need_arm64_guest();
	/* QEMU has one count of instructions for all its CPUs. */
	second_cpu_off();
	trace = trace_run(target_start("counted", ARGV("loops")),
			  TRACE_OPTS(.attach.counters = "instructions:u"));
	assert_int_equal(trace_count(trace, "end loop"), 24);
	for (int i = 0; (end = trace_next(trace, end, "end loop")); i++) {
		assert_true(end->span.counters_known & 1);
		if (!i)
			constant = end->counters[0] - end->fields[0].u64;
		assert_int_equal(end->counters[0], end->fields[0].u64 + constant);
	}
	print_message("the constant is %lu\n", constant);
	assert_in_range(constant, 0, MOST_PROBE_INSTRUCTIONS);
}

/* QEMU takes any code, and counts nothing for one that it lacks, as KVM does for one it filters. */
static void a_counter_that_never_moves_is_unknown(void **state)
{
	struct trace *trace;

	need_arm64_guest();
	trace = trace_run(target_start("counted", ARGV("loops")),
			  TRACE_OPTS(.attach.counters = "rc5,instructions"));
	assert_int_equal(trace_count(trace, "end loop"), 24);
	for (const struct seen *end = NULL; (end = trace_next(trace, end, "end loop"));)
		assert_int_equal(end->span.counters_known, 2);
}

static void cpus_that_come_and_go_give_no_wrong_count(void **state)
{
	const uint64_t count = 64, steps = 4;
	struct process *target;
	struct trace *trace;

	need_guest();
	target = target_start("counted", ARGV("faults", format("%lu", count)));
	test_defer(second_cpu_on, NULL);
	trace = trace_start(target, TRACE_OPTS(.attach.counters = "page-faults,minor-faults"));
	for (uint64_t step = 0; step < steps; step++) {
		write_file(SECOND_CPU, step % 2 ? "1" : "0", 1);
		target_step(target);
	}
	assert_exits(target, 0);
	trace = trace_finish(trace);
	for (unsigned int counter = 0; counter < 2; counter++) {
		struct tally tally = tally_faults(trace, target->pid, counter);

		assert_int_equal(tally.exact + tally.unknown, steps * count);
		/* All of the steps on the first CPU alone. */
		assert_true(tally.exact >= steps / 2 * count);
	}
}

/* To BPF, a CPU that came online late is like a kind of core that lacks the counter. */
static void a_cpu_that_lacks_one_counter_still_has_the_others(void **state)
{
	struct process *target;
	struct trace *trace;
	uint64_t nr_with[4] = { 0 };

	need_guest();
	target = target_start("counted", ARGV("faults", "64"));
	second_cpu_off();
	trace = trace_start(target, TRACE_OPTS(.attach.counters = "page-faults,context-switches"));
	second_cpu_on(NULL);
	target_step(target);
	assert_exits(target, 0);
	trace = trace_finish(trace);
	tally_faults(trace, target->pid, 0);
	for (const struct seen *end = NULL; (end = trace_next(trace, end, "end touch"));)
		nr_with[end->span.counters_known] += end->fields[0].u64 != 0;
	/* Of the 32 on each CPU, two begin on the other. A kernel may hide a switch too. */
	assert_in_range(nr_with[3], 24, 31);
	assert_in_range(nr_with[2], 24, 34);
	assert_int_equal(nr_with[1], 0);
}

static void event_times_are_within_a_microsecond_of_the_programs_clock(void **state)
{
	struct trace *trace = trace_run(target_start("counted", ARGV("clock", "100")), NULL);

	assert_int_equal(trace_count(trace, "mark moment"), 300);
	for (const struct seen *mark = NULL; (mark = trace_next(trace, mark, "mark moment"));) {
		const struct tracer_field *readings =
			trace_next(trace, mark, "event readings")->fields;

		assert_in_range(mark->ts_ns, readings[0].u64 - NS_PER_US,
				readings[1].u64 + NS_PER_US);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(page_faults_are_exact_across_preemption_migration_and_neighbours),
		TEST(so_is_a_counter_that_is_read_at_a_trap),
		TEST(plain_scopes_have_the_faults_of_a_storm_and_of_system_calls),
		TEST(a_counter_is_exact_anywhere_in_the_list),
		TEST(switches_and_migrations_are_the_threads_own),
		TEST(a_neighbours_cpu_time_is_not_charged_to_a_span),
		TEST(instructions_are_exact_up_to_a_constant),
		TEST(a_counter_that_never_moves_is_unknown),
		TEST(cpus_that_come_and_go_give_no_wrong_count),
		TEST(a_cpu_that_lacks_one_counter_still_has_the_others),
		TEST(event_times_are_within_a_microsecond_of_the_programs_clock),
	};

	return RUN_TESTS(tests);
}
