// SPDX-License-Identifier: BSD-2-Clause
/* OpenJDK's stacks, against those that the JVM itself reports in Frames.java. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/trace.h"

#define MAX_STACKS 800
#define TEXT_BYTES 8192
#define SAMPLE_HZ 3989
#define NR_BLOCKS 10
#define FIRST_GENERATION 101
#define NR_GENERATIONS 40

#define INTERPRETED "-Xint"
#define C1 "-XX:TieredStopAtLevel=1"
#define C2 "-XX:-TieredCompilation"

/* The stacks of one thread, or with @tid 0 of all, from a time on. */
struct watch {
	pthread_mutex_t lock;
	pid_t tid;
	uint64_t from_ns;
	bool samples;
	size_t wanted;
	size_t size;
	struct seen_stack {
		uint64_t ns;
		bool cut;
		char java[TEXT_BYTES]; /* "name@file:line " for each */
		char all[TEXT_BYTES];  /* "name " for each, or "name* " if it is inlined */
		char advice[256];
	} stacks[MAX_STACKS];
};

struct run {
	struct process *target;
	struct trace *trace;
	struct watch *watch;
};

static void copy_stack(struct seen_stack *seen, const struct tracer_stack *stack)
{
	FILE *java = fmemopen(seen->java, TEXT_BYTES, "w");
	FILE *all = fmemopen(seen->all, TEXT_BYTES, "w");

	seen->java[0] = seen->all[0] = '\0';
	seen->cut = stack->flags & TRACER_STACK_CUT;
	snprintf(seen->advice, sizeof(seen->advice), "%s", stack->advice ?: "");
	for (uint32_t i = 0; i < stack->nr_frames; i++) {
		const struct tracer_frame *frame = stack->frames[i];

		fprintf(all, "%s%s ", frame->name ?: "?",
			frame->flags & TRACER_FRAME_INLINED ? "*" : "");
		if (frame->kind == TRACER_FRAME_JAVA)
			fprintf(java, "%s@%s:%u ", frame->name ?: "?", frame->file ?: "?",
				frame->line);
	}
	fclose(java);
	fclose(all);
}

static const struct tracer_stack *wanted_stack(const struct watch *watch,
					       const struct tracer_event *event)
{
	const struct tracer_off_cpu *off_cpu;

	if (watch->size == watch->wanted || !event->thread ||
	    (watch->tid && event->thread->tid != watch->tid))
		return NULL;
	if (watch->samples && event->kind == TRACER_KIND_SAMPLE &&
	    !(event->sample->flags & TRACER_SAMPLE_INTERRUPT))
		return event->ts_ns > watch->from_ns ? event->sample->user_frames : NULL;
	if (watch->samples || event->kind != TRACER_KIND_SCHED)
		return NULL;
	off_cpu = &event->sched->off_cpu;
	if (event->ts_ns - off_cpu->blocked_ns - off_cpu->run_queue_ns < watch->from_ns)
		return NULL;
	return event->sched->user_frames;
}

static int keep_stack(const struct tracer_event *event, void *ctx)
{
	struct watch *watch = ctx;
	const struct tracer_stack *stack;

	pthread_mutex_lock(&watch->lock);
	stack = wanted_stack(watch, event);
	if (stack && !(stack->flags & TRACER_STACK_LOST)) {
		watch->stacks[watch->size].ns = event->ts_ns;
		copy_stack(&watch->stacks[watch->size++], stack);
	}
	pthread_mutex_unlock(&watch->lock);
	return 0;
}

/* Once for all the tests, since it takes longer than most of them. */
static const char *compiled_classes(void)
{
	static const char javac[] = ". tests/lib/openjdk.sh && \"$JDK/bin/javac\" -J" C1
				    " -d \"$0\" tests/host/stacks/Frames.java";
	const char *folder = build_path("tests/host/stacks/classes");
	static bool compiled;

	if (!compiled)
		assert_exits(process_run(ARGV("bash", "-c", javac, folder)), 0);
	compiled = true;
	return folder;
}

static struct process *start_java(const char *const *flags)
{
	const char *const *java =
		ARGV(temp_path("jdk/bin/java"), "-XX:+UseG1GC", "-Xmx64m", "-XX:-UsePerfData",
		     "-Xbatch", "-XX:CompileCommand=quiet",
		     "-XX:CompileCommand=dontinline,Frames::stay", "-cp", compiled_classes());
	struct process *target;

	need_root();
#ifndef __x86_64__
	skip_because("Java methods are named only on x86-64");
#endif
	assert_exits(process_run(ARGV("bash", "-c", ". tests/lib/openjdk.sh && jdk_copy \"$0\"",
				      temp_path("jdk"))),
		     0);
	target = process_start(argv_join(argv_join(java, flags), ARGV("Frames")));
	process_expect(target, "ready");
	return target;
}

static struct run trace_java(struct process *target, uint64_t sample_hz)
{
	struct run run = { .watch = test_defer(free, calloc(1, sizeof(struct watch))) };

	pthread_mutex_init(&run.watch->lock, NULL);
	run.target = target;
	run.trace = trace_start(run.target, TRACE_OPTS(.attach.sample_hz = sample_hz,
						       .fn = keep_stack, .ctx = run.watch));
	return run;
}

static void watch_from_now(struct watch *watch, pid_t tid, bool samples, size_t wanted)
{
	pthread_mutex_lock(&watch->lock);
	watch->tid = tid;
	watch->from_ns = monotonic_ns();
	watch->samples = samples;
	watch->wanted = wanted;
	watch->size = 0;
	pthread_mutex_unlock(&watch->lock);
}

static size_t watched(struct watch *watch)
{
	size_t size;

	pthread_mutex_lock(&watch->lock);
	size = watch->size;
	pthread_mutex_unlock(&watch->lock);
	return size;
}

/* Fills the watch, and returns the stack of the scene's callers as the JVM gives it. */
static const char *play(const struct run *run, const char *scene, bool samples, size_t wanted)
{
	uint64_t deadline_ns = test_deadline_ns();
	const char *expected;

	process_send(run->target, scene);
	expected = process_expect(run->target, "stack ") + strlen("stack ");
	watch_from_now(run->watch, (pid_t)process_number(run->target, "tid"), samples, wanted);
	while (watched(run->watch) < wanted)
		test_retry(deadline_ns, "stacks");
	return expected;
}

#define for_each_stack(run, stack)                                  \
	for (const struct seen_stack *stack = (run)->watch->stacks; \
	     stack < (run)->watch->stacks + watched((run)->watch); stack++)

/* A stack may be cut, but a whole one is never another than the JVM's. */
static size_t count_whole(const struct run *run, const char *expected, const char *part)
{
	size_t count = 0;

	for_each_stack(run, stack) {
		size_t extra = sub_or_zero(strlen(stack->java), strlen(expected));

		if (stack->cut) {
			printf("cut: %.400s\n", stack->all);
			continue;
		}
		assert_string_equal(stack->java + extra, expected);
		assert_contains(stack->all,
				"java.lang.Thread.run call_stub JavaCalls::call_helper");
		count += strstr(stack->all, part) != NULL;
	}
	return count;
}

/* The thread may also wait for a compiler, or lose a stack to a sweep of the code cache. */
static void assert_blocks(const struct run *run, const char *scene, const char *part)
{
	const char *expected = play(run, scene, false, NR_BLOCKS);

	assert_in_range(count_whole(run, expected, part), NR_BLOCKS / 2, NR_BLOCKS);
	for_each_stack(run, stack)
		if (strstr(stack->all, "Frames.sleep"))
			assert_contains(stack->all, " jdk.internal.misc.Unsafe.park ");
}

static void assert_samples(const struct run *run, const char *scene, const char *part)
{
	const char *expected = play(run, scene, true, MAX_STACKS);

	assert_in_range(count_whole(run, expected, part), MAX_STACKS * 95 / 100, MAX_STACKS);
}

static void assert_scenes(const char *tier, const char *callers)
{
	struct run run = trace_java(start_java(ARGV(tier)), SAMPLE_HZ);

	assert_blocks(&run, "sleep", callers);
	assert_blocks(&run, "deep", callers);
	assert_blocks(&run, "initializer", "Frames$Initializer.<clinit> call_stub JavaCalls::");
	assert_samples(&run, "calls", "Frames.fibonacci");
	assert_samples(&run, "mixed", "Frames.mixed");
	assert_blocks(&run, "deoptimized", callers);
}

static void interpreted_methods_are_named(void **state)
{
	assert_scenes(INTERPRETED, " Frames.stay Frames.inner Frames.middle Frames.outer ");
}

static void methods_compiled_by_c1_are_named(void **state)
{
	assert_scenes(C1, " Frames.stay Frames.inner* Frames.middle* Frames.outer");
}

static void methods_compiled_by_c2_are_named(void **state)
{
	assert_scenes(C2, " Frames.stay Frames.inner* Frames.middle* Frames.outer");
}

static void an_inlined_loop_is_named_with_no_flag(void **state)
{
	struct run run = trace_java(start_java(ARGV(C2)), SAMPLE_HZ);

	assert_samples(&run, "loop", "Frames.churn* Frames.handle");
	for_each_stack(&run, stack)
		if (strstr(stack->all, "Frames.churn* "))
			assert_string_equal(stack->advice, "");
}

/* The serial collector's counted loops have no safepoints. */
static void what_is_inlined_unseen_gets_advice_that_works(void **state)
{
	struct run run =
		trace_java(start_java(ARGV(C2, "-XX:-UseG1GC", "-XX:+UseSerialGC")), SAMPLE_HZ);
	size_t nr_advised = 0;

	assert_samples(&run, "loop", "Frames.stay");
	for_each_stack(&run, stack)
		nr_advised += strstr(stack->advice, "-XX:+DebugNonSafepoints") != NULL;
	assert_in_range(nr_advised, MAX_STACKS / 2, MAX_STACKS);
}

static void the_flag_gives_the_innermost_line(void **state)
{
	struct run run = trace_java(
		start_java(ARGV(C2, "-XX:-UseG1GC", "-XX:+UseSerialGC",
				"-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints")),
		SAMPLE_HZ);

	assert_samples(&run, "loop", "Frames.churn* Frames.handle");
	for_each_stack(&run, stack) {
		assert_lacks(stack->java, "Frames.churn@Frames.java:0 ");
		assert_string_equal(stack->advice, "");
	}
}

/* The tracer looks only when the last generation has taken the others' place. */
static void assert_no_later_names(const char *const *flags)
{
	struct run run = trace_java(start_java(flags), TRACER_NO_SAMPLES);
	uint64_t born_ns[NR_GENERATIONS];
	size_t nr_unknown = 0;

	play(&run, "sleep", false, NR_BLOCKS);
	trace_hold(run.trace, true);
	process_send(run.target, "generations");
	watch_from_now(run.watch, (pid_t)process_number(run.target, "tid"), false, MAX_STACKS);
	for (size_t i = 0; i < NR_GENERATIONS; i++)
		born_ns[i] = process_number(run.target, "born");
	process_expect(run.target, "done");
	trace_hold(run.trace, false);
	trace_stop(run.trace);
	for_each_stack(&run, stack) {
		const char *name = strstr(stack->all, " Generation");
		size_t index = name ? strtoul(name + 11, NULL, 10) - FIRST_GENERATION : 0;

		assert_in_range(index, 0, NR_GENERATIONS - 1);
		if (name && stack->ns < born_ns[index])
			FAIL("this was taken before its class was loaded: %s", stack->all);
		nr_unknown += strstr(stack->java, "?@?:0") != NULL;
	}
	assert_true(nr_unknown > 0);
}

static void an_unloaded_method_is_unknown(void **state)
{
	assert_no_later_names(ARGV(INTERPRETED));
}

static void code_that_was_swept_is_unknown(void **state)
{
	assert_no_later_names(ARGV(C1, "-Xcomp", "-XX:CompileCommand=compileonly,Generation*::*",
				   "-XX:SweeperThreshold=0.00001"));
}

static void explain_names_the_method(void **state)
{
	struct process *target =
		start_java(ARGV(format("-Dspans=%s", target_path("libspans_java.so"))));
	struct process *cli = cli_attach(target, ARGV("-e", "none", "-o", temp_path("trace")));

	process_send(target, "requests");
	process_expect(target, "done");
	cli_stop(cli);
	cli = cli_run(ARGV("explain", temp_path("trace"), "request"));
	printf("%s", process_out(cli));
	assert_contains(process_out(cli), "on CPU, in request, in Frames.rebuildIndex");
}

static void check_says_that_methods_are_named(void **state)
{
	struct process *check = cli_run(ARGV("check", start_java(NO_ARGS)->pid_text));

	assert_contains(process_out(check), "OpenJDK 17: Java methods are named");
}

/* It is told so by a byte in the memory of the test's own JVM. */
static void another_version_gets_a_word_and_no_names(void **state)
{
	static const char set_version[] =
		"base=$(awk -F- '/libjvm/ { print $1; exit }' /proc/$0/maps) &&"
		"at=$(nm \"$1\" | awk '/Abstract_VM_Version17_vm_major_version/ { print $1 }') &&"
		"printf '\\25' | dd of=/proc/$0/mem bs=1 seek=$((0x$base + 0x$at)) conv=notrunc";
	static const char word[] = "named only in OpenJDK 17, and this is version 21";
	struct run run = { .target = start_java(NO_ARGS) };

	assert_exits(process_run(ARGV("bash", "-c", set_version, run.target->pid_text,
				      temp_path("jdk/lib/server/libjvm.so"))),
		     0);
	assert_contains(process_out(cli_run(ARGV("check", run.target->pid_text))), word);
	run = trace_java(run.target, TRACER_NO_SAMPLES);
	play(&run, "sleep", false, NR_BLOCKS);
	for_each_stack(&run, stack) {
		assert_true(stack->cut);
		assert_string_equal(stack->java, "");
		assert_contains(stack->advice, word);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(interpreted_methods_are_named),
		TEST(methods_compiled_by_c1_are_named),
		TEST(methods_compiled_by_c2_are_named),
		TEST(an_inlined_loop_is_named_with_no_flag),
		TEST(what_is_inlined_unseen_gets_advice_that_works),
		TEST(the_flag_gives_the_innermost_line),
		TEST(an_unloaded_method_is_unknown),
		TEST(code_that_was_swept_is_unknown),
		TEST(explain_names_the_method),
		TEST(check_says_that_methods_are_named),
		TEST(another_version_gets_a_word_and_no_names),
	};

	return RUN_TESTS(tests);
}
