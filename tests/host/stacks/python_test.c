// SPDX-License-Identifier: BSD-2-Clause
/* CPython's stacks, against those that the interpreter itself reports in frames.py. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/trace.h"

#define FEW 12
#define MANY 300
#define TEXT_BYTES 32768

struct python {
	const char *home;
	const char *version;
	bool shared;
};

/* The stacks of one thread, from a time on. */
struct watch {
	pthread_mutex_t lock;
	pid_t tid;
	uint64_t from_ns;
	bool samples;
	size_t wanted;
	size_t size;
	struct seen_stack {
		bool cut;
		char python[TEXT_BYTES]; /* "name@file:line " for each */
		char all[TEXT_BYTES];	 /* "name " for each */
		char advice[256];
	} stacks[MANY];
};

struct run {
	struct process *target;
	struct trace *trace;
	struct watch *watch;
};

static void copy_stack(struct seen_stack *seen, const struct tracer_stack *stack)
{
	FILE *python = fmemopen(seen->python, TEXT_BYTES, "w");
	FILE *all = fmemopen(seen->all, TEXT_BYTES, "w");

	seen->python[0] = seen->all[0] = '\0';
	seen->cut = stack->flags & TRACER_STACK_CUT;
	snprintf(seen->advice, sizeof(seen->advice), "%s", stack->advice ?: "");
	for (uint32_t i = 0; i < stack->nr_frames; i++) {
		const struct tracer_frame *frame = stack->frames[i];

		fprintf(all, "%s ",
			frame->name
				?: frame->binary ? basename(frame->binary->path)
						 : "?");
		if (frame->kind == TRACER_FRAME_PYTHON)
			fprintf(python, "%s@%s:%u ", frame->name ?: "?", frame->file ?: "?",
				frame->line);
	}
	fclose(python);
	fclose(all);
}

static const struct tracer_stack *stack_of(const struct tracer_event *event, bool samples)
{
	if (event->kind == TRACER_KIND_SCHED && !samples)
		return event->sched->user_frames;
	if (event->kind == TRACER_KIND_SAMPLE && samples &&
	    !(event->sample->flags & TRACER_SAMPLE_INTERRUPT))
		return event->sample->user_frames;
	return NULL;
}

static int keep_stack(const struct tracer_event *event, void *ctx)
{
	struct watch *watch = ctx;
	const struct tracer_stack *stack;

	pthread_mutex_lock(&watch->lock);
	stack = stack_of(event, watch->samples);
	if (stack && !(stack->flags & TRACER_STACK_LOST) && event->thread->tid == watch->tid &&
	    watch->size < watch->wanted &&
	    event->ts_ns - (watch->samples ? 0
					   : event->sched->off_cpu.blocked_ns +
						     event->sched->off_cpu.run_queue_ns) >
		    watch->from_ns)
		copy_stack(&watch->stacks[watch->size++], stack);
	pthread_mutex_unlock(&watch->lock);
	return 0;
}

static struct python conda(const char *name, const char *version, bool shared)
{
	const char *folder = process_expect(process_run(ARGV(".ci/python")), "/");

	return (struct python){ format("%s/python-%s", folder, name), version, shared };
}

static struct python debian(bool shared)
{
	return (struct python){ "/usr", "3.11", shared };
}

static const char *private_copy(struct python python)
{
	const char *path = format("%s/bin/python%s", python.home, python.version);
	const char *copy = temp_path(python.shared ? "libpython.so" : "python");

	if (python.shared && strcmp(python.home, "/usr") != 0)
		path = format("%s/lib/libpython%s.so.1.0", python.home, python.version);
	else if (python.shared)
		path = process_expect(
			process_run(ARGV("cc", "-print-file-name=libpython3.11.so.1.0")),
			"libpython");
	if (access(path, R_OK))
		skip_because("%s is missing; make deps and .ci/python --install get it", path);
	copy_file(path, copy);
	return copy;
}

static struct process *start_python(struct python python)
{
	const char *const *command =
		ARGV(private_copy(python), "-BS", "tests/host/stacks/frames.py",
		     target_path("libplugin.so"));
	struct process *target;

	if (python.shared)
		command = argv_join(ARGV(target_path("embed")), command);
	target = process_start(
		argv_join(ARGV("env", format("PYTHONHOME=%s", python.home)), command));
	process_expect(target, "ready");
	return target;
}

static struct run start_run(struct python python)
{
	struct run run = { .watch = test_defer(free, calloc(1, sizeof(struct watch))) };

	need_root();
	pthread_mutex_init(&run.watch->lock, NULL);
	run.target = start_python(python);
	run.trace = trace_start(run.target, TRACE_OPTS(.attach.sample_hz = 1999, .fn = keep_stack,
						       .ctx = run.watch));
	return run;
}

static size_t watched(struct watch *watch)
{
	size_t size;

	pthread_mutex_lock(&watch->lock);
	size = watch->size;
	pthread_mutex_unlock(&watch->lock);
	return size;
}

static void aim(struct watch *watch, pid_t tid, uint64_t from_ns, bool samples, size_t wanted)
{
	pthread_mutex_lock(&watch->lock);
	watch->tid = tid;
	watch->from_ns = from_ns;
	watch->samples = samples;
	watch->wanted = wanted;
	watch->size = 0;
	pthread_mutex_unlock(&watch->lock);
}

/* Fills the watch, and returns the stack as Python gives it. */
static const char *begin(const struct run *run, const char *scene, const char *how, size_t wanted)
{
	char *expected;
	long tid;

	process_send(run->target, format("%s %s", scene, how));
	tid = strtol(process_expect(run->target, "stack ") + strlen("stack "), &expected, 10);
	aim(run->watch, (pid_t)tid, monotonic_ns(), !strcmp(how, "spin"), wanted);
	for (uint64_t deadline_ns = test_deadline_ns(); watched(run->watch) < wanted;)
		test_retry(deadline_ns, scene);
	return expected + 1;
}

static const char *play(const struct run *run, const char *scene, const char *how, size_t wanted)
{
	const char *expected = begin(run, scene, how, wanted);

	target_step(run->target);
	return expected;
}

/* The first few may be cut: the kernel gives a thread the room for its stack a page at a time. */
#define WARM_UP 3
#define for_each_stack(run, each)                                            \
	for (const struct seen_stack *each = (run)->watch->stacks + WARM_UP; \
	     each < (run)->watch->stacks + (run)->watch->size; each++)

/* @part is among all its frames, of either kind. Returns how many stacks are whole. */
static size_t check_scene(const struct run *run, const char *scene, const char *how,
			  const char *part)
{
	const char *expected = play(run, scene, how, FEW);
	size_t nr_whole = 0;

	for_each_stack(run, stack) {
		assert_string_equal(stack->python, expected);
		assert_lacks(stack->all, "_PyEval_EvalFrameDefault");
		/* A sample in the evaluator itself has no frame before the Python function. */
		if (!stack->cut)
			assert_contains(format(" %s", stack->all), part);
		nr_whole += !stack->cut;
	}
	return nr_whole;
}

static void check_depth(const struct run *run, const char *how)
{
	const char *expected = play(run, "deep", how, FEW);

	for_each_stack(run, stack) {
		assert_true(stack->cut);
		assert_true(strlen(stack->python) > strlen(expected) / 3);
		assert_memory_equal(stack->python, expected, strlen(stack->python));
	}
}

/* The names of a stack's Python frames, each with a space after it. */
static const char *functions_of(const struct seen_stack *stack)
{
	char *names = format("%s", stack->python), *out = names;

	for (const char *in = stack->python; *in; in = strchr(in, ' ') + 1) {
		out = mempcpy(out, in, strcspn(in, "@"));
		*out++ = ' ';
	}
	*out = '\0';
	return names;
}

/* A sample may catch the interpreter between two frames, and then lacks some of Python's. */
static void check_restless(const struct run *run)
{
	static const char *const chains[] = {
		" restless.<locals>.a_leaf restless.<locals>.a_generator restless <module> ",
		" restless.<locals>.b_leaf restless.<locals>.b_key restless <module> ",
	};
	size_t nr_named = 0, nr_inner = 0;

	play(run, "restless", "spin", MANY);
	for_each_stack(run, stack) {
		const char *names = functions_of(stack);

		if (!strstr(chains[0], names) && !strstr(chains[1], names))
			FAIL("no such stack can have been: %s", stack->all);
		nr_named += !stack->cut && strstr(names, "restless <module> ");
		nr_inner += strstr(names, "<locals>") != NULL;
	}
	assert_in_range(nr_named, MANY * 9 / 10, MANY);
	assert_true(nr_inner);
}

static void check_scenes(struct python python)
{
	static const char *const scenes[][2] = {
		{ "plain", " work Shop.会計.<locals>.<lambda> Shop.会計 plain <module> " },
		{ "callback", " qsort" },
		{ "generator", " generator.<locals>.inner generator.<locals>.outer " },
		{ "coroutine", " coroutine.<locals>.handle coroutine.<locals>.serve " },
		{ "cancelled", " cancelled.<locals>.handle " },
		{ "constructor", ".Order.__init__ constructor " },
		{ "threads", " Thread.run " },
		{ "foreign_thread", " foreign_thread.<locals>.<lambda> " },
		{ "forked", " work forked " },
	};
	static const char *const ways[] = { "sleep", "spin" };
	size_t nr_stacks = ARRAY_SIZE(ways) * ARRAY_SIZE(scenes) * (FEW - WARM_UP), nr_whole = 0;
	struct run run = start_run(python);

	for (size_t way = 0; way < ARRAY_SIZE(ways); way++) {
		for (size_t i = 0; i < ARRAY_SIZE(scenes); i++)
			nr_whole += check_scene(&run, scenes[i][0], ways[way], scenes[i][1]);
		check_depth(&run, ways[way]);
	}
	assert_in_range(nr_whole, nr_stacks * 96 / 100, nr_stacks);
	check_restless(&run);
}

static void debians_3_11(void **state)
{
	check_scenes(debian(false));
}

static void debians_3_11_as_a_library(void **state)
{
	check_scenes(debian(true));
}

static void version_3_12(void **state)
{
	check_scenes(conda("3.12", "3.12", false));
}

static void version_3_13(void **state)
{
	check_scenes(conda("3.13", "3.13", false));
}

static void version_3_13_as_a_library(void **state)
{
	check_scenes(conda("3.13", "3.13", true));
}

static void check_churn(struct python python)
{
	struct run run = start_run(python);

	play(&run, "churn", "sleep", MANY / 2);
	for_each_stack(&run, stack) {
		const char *caller = strstr(stack->python, "churn.<locals>.one") ? "one" : "two";
		const char *named = format("made_%s@file_%s:", caller, caller);

		if (stack->python[0] == '?')
			assert_contains(stack->advice, "it was freed");
		else
			assert_contains(stack->python, named);
	}
}

static void a_freed_function_never_gets_the_next_ones_name_in_3_11(void **state)
{
	check_churn(debian(false));
}

static void a_freed_function_never_gets_the_next_ones_name_in_3_12(void **state)
{
	check_churn(conda("3.12", "3.12", false));
}

static void a_process_that_ends_right_after_a_block_has_its_names(void **state)
{
	struct run run;

	/* A block whose switch the kernel skips has no stack. */
	for (uint64_t deadline_ns = test_deadline_ns();; test_retry(deadline_ns, "the block")) {
		run = start_run(debian(false));
		begin(&run, "last_words", "sleep", FEW);
		trace_hold(run.trace, true);
		aim(run.watch, run.target->pid, 0, false, 1);
		assert_exits(run.target, 0);
		trace_hold(run.trace, false);
		trace_finish(run.trace);
		if (run.watch->size)
			break;
	}
	assert_contains(run.watch->stacks[0].all, " last_words.<locals>.farewell last_words ");
}

static void explain_names_the_function_of_a_tail(void **state)
{
	struct process *target = start_python(debian(false)), *cli;
	const char *path = temp_path("trace");

	/* Otherwise the slowest may be those that waited for the machine's other work. */
	if (process_wait(process_start(ARGV("chrt", "-f", "-p", "2", target->pid_text))))
		skip_because("the real-time scheduling class is not allowed here");
	cli = cli_attach(target, ARGV("-e", "none", "--sample", "999", "-o", path));
	process_send(target, "requests spin");
	process_expect(target, "served");
	cli_stop(cli);
	assert_contains(process_out(cli_run(ARGV("explain", path, "plugin"))),
			"on CPU, in plugin, in requests.<locals>.rebuild_index at frames.py:");
}

static void check_unsupported(struct python python, const char *finding)
{
	struct run run = start_run(python);

	assert_contains(process_out(cli_run(ARGV("check", run.target->pid_text))), finding);
	play(&run, "nap", "sleep", FEW);
	for_each_stack(&run, stack) {
		assert_string_equal(stack->python, "");
		assert_contains(stack->all, "_PyEval_EvalFrameDefault");
		assert_contains(stack->advice, finding);
	}
}

static void an_older_version_has_native_frames_and_says_so(void **state)
{
	check_unsupported(conda("3.10", "3.10", false), "CPython before 3.11 has native frames");
}

static void so_has_a_free_threaded_build(void **state)
{
	check_unsupported(conda("3.13t", "3.13t", false),
			  "free-threaded CPython 3.13 has native frames");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(debians_3_11),
		TEST(debians_3_11_as_a_library),
		TEST(version_3_12),
		TEST(version_3_13),
		TEST(version_3_13_as_a_library),
		TEST(a_freed_function_never_gets_the_next_ones_name_in_3_11),
		TEST(a_freed_function_never_gets_the_next_ones_name_in_3_12),
		TEST(a_process_that_ends_right_after_a_block_has_its_names),
		TEST(explain_names_the_function_of_a_tail),
		TEST(an_older_version_has_native_frames_and_says_so),
		TEST(so_has_a_free_threaded_build),
	};

	return RUN_TESTS(tests);
}
