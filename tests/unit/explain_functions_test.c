// SPDX-License-Identifier: BSD-2-Clause
/* Which code explain names from CPU samples, and when it names none. */

#include "lib/scene.h"

#define CALLERS "\nserve\nmain\n_start"
#define SAMPLE_COST 15

/* An actor whose timer goes off in each period on the CPU, wherever it then is. */
struct runner {
	struct actor *actor;
	double to_sample;
	double cost;
};

static struct runner runner_new(struct scene *scene, pid_t tid, const char *name)
{
	return (struct runner){ actor_new(scene, tid, name), 333, 0 };
}

static struct runner server_new(void)
{
	return runner_new(scene_new(TRACER_ORIGIN_BPF), 10, "server");
}

static void run_in_kernel(struct runner *runner, double time, const char *user, const char *kernel)
{
	time *= 1 + 0.1 * scene_random(runner->actor->scene);
	while (time > runner->to_sample) {
		time -= runner->to_sample;
		run(runner->actor, runner->to_sample);
		sample(runner->actor, user, kernel);
		run(runner->actor, runner->cost);
		runner->to_sample = SCENE_SAMPLE_PERIOD - runner->cost;
	}
	run(runner->actor, time);
	runner->to_sample -= time;
}

static void run_in(struct runner *runner, double time, const char *user)
{
	run_in_kernel(runner, time, user, NULL);
}

/* It leaves the request open, after 100 µs of ordinary work. Each hundredth is to be slow. */
static bool begin_request(struct runner *server, int i)
{
	enter(server->actor, "request");
	run_in(server, 60, "parse" CALLERS);
	run_in(server, 40, "reply" CALLERS);
	return i % 100 == 50;
}

static json_t *explain(const struct runner *server)
{
	return scene_explain(server->actor->scene, "request", NULL);
}

static const char *text_of(const struct runner *server)
{
	return server->actor->scene->text;
}

static json_t *plant(struct runner *server, int count, double time, const char *user,
		     const char *kernel)
{
	for (int i = 0; i < count; i++) {
		if (begin_request(server, i))
			run_in_kernel(server, time, user, kernel);
		leave(server->actor);
	}
	return explain(server);
}

static void assert_planted(const char *user, const char *kernel, const char *words)
{
	struct runner server = server_new();
	json_t *json = plant(&server, 2000, 5000, user, kernel);

	assert_contains(json_text(json, "causes/0/text"),
			format("on CPU, in request, in %s (", words));
	assert_contains(text_of(&server), json_text(json, "causes/0/text"));
}

static void assert_no_function(const struct runner *server)
{
	assert_lacks(text_of(server), "parse");
	assert_lacks(text_of(server), "reply");
	assert_lacks(text_of(server), "serve ");
}

static void the_path_starts_where_slow_and_typical_part(void **state)
{
	struct runner server = server_new();
	json_t *code = json_at(plant(&server, 2000, 5000, "next_row\nscan" CALLERS, NULL),
			       "causes/0/code");

	assert_string_equal(json_text(code, "verdict"), "named");
	assert_in_range(json_int(code, "paths/0/samples"), 100, 110);
	assert_int_equal(json_int(code, "paths/0/typical_samples"), 0);
	assert_true(json_int(code, "typical_samples") > 100);
	assert_string_equal(json_text(code, "paths/0/frames/1/name"), "next_row");
	assert_contains(text_of(&server),
			format("on CPU, in request, in scan > next_row (%d of %d samples)",
			       (int)json_int(code, "paths/0/samples"),
			       (int)json_int(code, "samples")));
}

static void a_long_path_keeps_its_ends(void **state)
{
	assert_planted("f\ne\nd\nc\nb\na" CALLERS, NULL, "a > … > d > e > f");
	assert_planted("walk\nwalk\nwalk\nexport" CALLERS, NULL, "export > … > walk");
}

static void a_library_is_named_with_the_programs_own_caller(void **state)
{
	assert_planted("std::swap\nstd::partition\nstd::sort" CALLERS, NULL,
		       "serve > std::sort > … > std::swap");
	assert_planted("libc`itoa\nlibc`vfprintf\nlibc`snprintf\nprint" CALLERS, NULL,
		       "print > snprintf");
	assert_planted("runtime.memmove\nmain.copy" CALLERS, NULL, "main.copy > runtime.memmove");
}

static void an_interpreter_is_not_the_program(void **state)
{
	assert_planted("0x5d0\nPyObject_Vectorcall\nmatch@/usr/lib/python3/re.py:166\n"
		       "validate@app.py:3" CALLERS,
		       NULL, "validate at app.py:3 > match");
	assert_planted("gc_mark\ngc_collect\nload@app.py:9" CALLERS, NULL,
		       "load at app.py:9 > gc_collect > gc_mark");
}

static void kernel_time_is_told_as_what_it_was(void **state)
{
	assert_planted("fill" CALLERS, "clear_page\nhandle_mm_fault\nasm_exc_page_fault",
		       "fill, in page faults");
	assert_planted("load" CALLERS, "handle_mm_fault\nvfs_read\n__x64_sys_read\ndo_syscall_64",
		       "load, in the system call read");
	assert_planted("snapshot" CALLERS, "copy_page_range\nkernel_clone\n__do_sys_clone",
		       "snapshot, in the kernel's fork");
	assert_planted("odd" CALLERS, "mystery", "odd, in the kernel");
}

static void interrupts_and_probes_are_not_the_programs(void **state)
{
	assert_planted(NULL, "net_rx_action\nhandle_softirqs",
		       "interrupts, which are not the program's work");
	assert_planted("victim" CALLERS, "bpf_prog_1\nuprobe_notify_resume\nasm_exc_int3",
		       "the tracer's own probes");
}

static void two_functions_are_both_named(void **state)
{
	struct runner server = server_new();

	for (int i = 0; i < 2000; i++) {
		if (begin_request(&server, i)) {
			run_in(&server, 4000, "encode" CALLERS);
			run_in(&server, 6000, "sort" CALLERS);
		}
		leave(server.actor);
	}
	assert_contains(json_text(explain(&server), "causes/0/text"), "in request, in sort (");
	assert_contains(text_of(&server), "also in encode (");
}

static void a_function_with_several_callees_is_broken_down(void **state)
{
	struct runner server = server_new();
	json_t *path;

	for (int i = 0; i < 2000; i++) {
		if (begin_request(&server, i)) {
			run_in(&server, 4500, "fetch\nscan" CALLERS);
			run_in_kernel(&server, 3000, "scan" CALLERS, "asm_exc_page_fault");
			run_in(&server, 2500, "scan" CALLERS);
		}
		leave(server.actor);
	}
	path = json_at(explain(&server), "causes/0/code/paths/0");
	assert_contains(text_of(&server), "in request, in scan (");
	assert_in_range(json_int(path, "callees/0/samples"), 80, 100);
	assert_contains(text_of(&server), format("of those, %d in fetch and %d in page faults",
						 (int)json_int(path, "callees/0/samples"),
						 (int)json_int(path, "callees/1/samples")));
}

static void the_hottest_function_is_not_the_extra_one(void **state)
{
	struct runner server = server_new();

	for (int i = 0; i < 1000; i++) {
		if (begin_request(&server, i))
			run_in(&server, 6000, "validate" CALLERS);
		run_in(&server, 8000, "multiply" CALLERS);
		leave(server.actor);
	}
	assert_contains(json_text(explain(&server), "causes/0/text"), "in request, in validate (");
	assert_lacks(text_of(&server), "multiply");
}

static void the_same_code_for_longer_is_named(void **state)
{
	struct runner server = server_new();

	for (int i = 0; i < 2000; i++) {
		enter(server.actor, "request");
		run_in(&server, i % 100 ? 100 : 5000, "match" CALLERS);
		leave(server.actor);
	}
	assert_contains(json_text(explain(&server), "causes/0/text"), "in serve > match (");
}

static void an_outlier_does_not_outvote_a_pattern(void **state)
{
	struct runner server = server_new();
	json_t *json;

	for (int i = 0; i < 2000; i++) {
		if (begin_request(&server, i))
			run_in(&server, i == 50 ? 2e6 : 3000,
			       i == 50 ? "once" CALLERS : "often" CALLERS);
		leave(server.actor);
	}
	json = explain(&server);
	assert_contains(json_text(json, "causes/0/text"), "in often (");
	assert_contains(json_text(json, "worst/0/cause/text"), "in once (");
	assert_in_range(json_int(json, "worst/0/cause/code/samples"), 100, 256);
}

static void too_few_samples_are_said(void **state)
{
	struct runner server = server_new();
	json_t *json = plant(&server, 400, 400, "rare" CALLERS, NULL);

	assert_string_equal(json_text(json, "causes/0/code/verdict"), "too_few");
	assert_contains(text_of(&server), "too few CPU samples to name a function");
	assert_contains(text_of(&server), "record for longer, or with a higher --sample");
	assert_lacks(text_of(&server), "rare");
}

static void lost_stacks_are_said(void **state)
{
	struct runner server = server_new();

	for (int i = 0; i < 2000; i++) {
		if (begin_request(&server, i)) {
			run_in(&server, 3000, "seen" CALLERS);
			run_in(&server, 20000, "");
		}
		leave(server.actor);
	}
	assert_string_equal(json_text(explain(&server), "causes/0/code/verdict"), "too_few");
	assert_contains(text_of(&server), "lost their stacks, so no function is named");
	assert_lacks(text_of(&server), "seen");
}

static void the_cost_of_a_sample_is_the_tracers(void **state)
{
	struct runner server = server_new();
	json_t *json;

	server.cost = SAMPLE_COST;
	for (int i = 0; i < 20000; i++) {
		enter(server.actor, "request");
		enter(server.actor, "step");
		run_in(&server, 10, "parse" CALLERS);
		leave(server.actor);
		leave(server.actor);
	}
	json = explain(&server);
	assert_string_equal(json_text(json, "verdict"), "no_difference");
	assert_true(json_is_true(json_at(json, "sampling")));
	assert_contains(text_of(&server), "those that the tracer's own CPU samples interrupted");
	assert_string_equal(json_text(json, "worst/0/cause/code/verdict"), "sampling");
	assert_no_function(&server);
}

static void sampling_is_told_apart_from_a_real_cause(void **state)
{
	const struct tracer_filter filter = { .sz = sizeof(filter), .slower_than_ns = 20000 };
	struct runner server = server_new();
	json_t *json;

	server.cost = SAMPLE_COST;
	for (int i = 0; i < 10000; i++) {
		enter(server.actor, "request");
		run_in(&server, 10, "parse" CALLERS);
		if (i % 500 == 50)
			block(server.actor, TRACER_WAIT_SLEEP, 300, NULL, 0);
		leave(server.actor);
	}
	json = scene_explain(server.actor->scene, "request", &filter);
	assert_string_equal(json_text(json, "causes/0/state"), "sleep");
	assert_string_equal(
		json_text(json, "causes/1/text"),
		"on CPU, in request: the cost of the tracer's own CPU samples, not the program's");
	assert_no_function(&server);
}

/* The timer goes off once, as the thread comes back, and finds it in its ordinary work. */
static json_t *stall(struct runner *server, double time)
{
	for (int i = 0; i < 10000; i++) {
		if (begin_request(server, i)) {
			bool parsing = scene_random(server->actor->scene) < 0.6;

			run(server->actor, time);
			sample(server->actor, parsing ? "parse" CALLERS : "reply" CALLERS, NULL);
		}
		leave(server->actor);
	}
	return json_at(explain(server), "causes/0/code");
}

static void a_stall_is_no_functions_fault(void **state)
{
	struct runner server = server_new();

	assert_string_equal(json_text(stall(&server, 5000), "verdict"), "stalled");
	assert_contains(text_of(&server), "CPU samples account for only 2");
	assert_no_function(&server);

	server = server_new();
	assert_string_equal(json_text(stall(&server, 1000), "verdict"), "spread");
	assert_no_function(&server);
}

/* Of so many functions, some are bound to have more samples in slow instances by luck. */
static void luck_names_none_of_many_functions(void **state)
{
	struct runner server = server_new();

	for (int i = 0; i < 1000; i++) {
		enter(server.actor, "request");
		for (int step = 0; step < (i % 100 ? 4 : 12); step++)
			run_in(&server, 500,
			       format("work_%d", (int)(30 * scene_random(server.actor->scene))));
		leave(server.actor);
	}
	assert_string_equal(json_text(explain(&server), "causes/0/code/verdict"), "spread");
	assert_lacks(text_of(&server), "work_");
}

/* Two servers wait for the same 5 ms of the holder, which runs for @busy of that. */
static json_t *wait_for_holder(struct runner *server, double busy)
{
	struct scene *scene = server->actor->scene;
	struct runner holder = runner_new(scene, 20, "compactor");
	struct actor *second = actor_new(scene, 11, "server");

	for (int i = 0; i < 4000; i++) {
		if (begin_request(server, i) && i % 200 == 50) {
			at(holder.actor, server->actor->now - 3000);
			run_in(&holder, 2500, "before\nloop");
			enter(at(holder.actor, server->actor->now), "compact");
			run_in(&holder, busy, "rebuild\nloop");
			leave(at(holder.actor, server->actor->now + 5000));
			run_in(&holder, 2500, "after\nloop");
			enter(at(second, server->actor->now), "request");
			block(second, TRACER_WAIT_FUTEX, 5000, holder.actor, 2000);
			leave(second);
			block(server->actor, TRACER_WAIT_FUTEX, 5000, holder.actor, 2000);
		}
		leave(server->actor);
	}
	return json_at(explain(server), "causes/0");
}

static void what_a_holder_ran_meanwhile_is_named(void **state)
{
	struct runner server = server_new();
	json_t *cause = wait_for_holder(&server, 4500);

	assert_contains(json_text(cause, "text"),
			"behind \"compactor\" (tid 20) in compact, running loop > rebuild (");
	assert_int_equal(json_int(cause, "instances"), 40);
	assert_in_range(json_int(cause, "code/samples"), 80, 100);
	assert_int_equal(json_int(cause, "code/samples"), json_int(cause, "code/paths/0/samples"));
}

static void a_holder_that_hardly_ran_has_no_function(void **state)
{
	struct runner server = server_new();

	assert_true(json_is_null(json_at(wait_for_holder(&server, 900), "code")));
	assert_lacks(text_of(&server), "rebuild");
}

static void what_had_the_cpu_is_named(void **state)
{
	struct runner server = server_new();
	struct runner hog = runner_new(server.actor->scene, 20, "hog");

	for (int i = 0; i < 2000; i++) {
		if (begin_request(&server, i)) {
			at(hog.actor, server.actor->now);
			run_in(&hog, 4500, "crunch");
			preempt(server.actor, 5000, hog.actor);
		}
		leave(server.actor);
	}
	assert_contains(json_text(explain(&server), "causes/0/text"),
			"behind \"hog\" (tid 20), running crunch (");
}

static void what_was_ahead_in_a_queue_is_named(void **state)
{
	struct runner server = server_new();
	struct runner worker = runner_new(server.actor->scene, 20, "worker");

	for (int i = 0; i < 2000; i++) {
		uint64_t id = flow_send(at(server.actor, worker.actor->now + 10), "jobs");

		at(worker.actor, server.actor->now + 1);
		if (i % 100 == 50) {
			enter(worker.actor, "batch");
			run_in(&worker, 5000, "archive");
			leave(worker.actor);
		}
		enter(worker.actor, "handle");
		flow_take(worker.actor, "jobs", id);
		run_in(&worker, 100, "reply");
		leave(worker.actor);
	}
	assert_contains(
		json_text(scene_explain(server.actor->scene, "jobs", NULL), "causes/0/text"),
		"behind \"worker\" (tid 20) in batch, running archive (");
}

static void the_place_is_the_programs_commonest_line(void **state)
{
	struct runner server = server_new();
	json_t *frames;

	for (int i = 0; i < 2000; i++) {
		if (begin_request(&server, i)) {
			run_in(&server, 1500,
			       "std::find@/usr/include/algo.h:9\nscan@src/scan.c:30" CALLERS);
			run_in(&server, 3500,
			       "std::find@/usr/include/algo.h:9\nscan@src/scan.c:42" CALLERS);
		}
		leave(server.actor);
	}
	frames = json_at(explain(&server), "causes/0/code/paths/0/frames");
	assert_contains(text_of(&server),
			"100%  on CPU, in request, in scan at scan.c:42 > std::find (");
	assert_string_equal(json_text(frames, "0/file"), "src/scan.c");
	assert_int_equal(json_int(frames, "0/line"), 42);
}

static void an_unknown_frame_is_shown_so_and_advice_given_once(void **state)
{
	struct runner server = server_new();
	json_t *json;

	for (int i = 0; i < 4000; i++) {
		if (begin_request(&server, i)) {
			enter(server.actor, i % 200 == 50 ? "load" : "store");
			run_in(&server, 5000, "0x4a0\ninvoke" CALLERS "\tno map; use --map");
			leave(server.actor);
		}
		leave(server.actor);
	}
	json = explain(&server);
	assert_contains(json_text(json, "causes/0/text"), ", in invoke > script+0x4a0 (");
	assert_true(json_is_null(json_at(json, "causes/0/code/paths/0/frames/1/name")));
	assert_string_equal(json_text(json, "causes/1/code/advice"), "no map; use --map");
	assert_contains(text_of(&server), "some frames are unknown: no map; use --map");
	assert_lacks(strstr(text_of(&server), "use --map") + 1, "use --map");
}

static void a_blocks_stack_has_its_runtimes_advice(void **state)
{
	struct runner server = server_new();

	server.actor->stack = "read\n0x4a0\tno map; use --map";
	server.actor->stack_cut = true;
	for (int i = 0; i < 2000; i++) {
		if (begin_request(&server, i))
			block(server.actor, TRACER_WAIT_IO, 5000, NULL, 0);
		leave(server.actor);
	}
	assert_string_equal(json_text(explain(&server), "causes/0/stack/advice"),
			    "no map; use --map");
	assert_contains(text_of(&server), "read < script+0x4a0 (cut short: no map; use --map)");
}

/* No more than 256 slow instances are compared, however many there are. */
static void recording_for_longer_is_advised_only_if_it_would_help(void **state)
{
	struct runner server = server_new();

	for (int i = 0; i < 20000; i++) {
		enter(server.actor, "request");
		work(server.actor, "parse", 50);
		work(server.actor, "render", i % 100 ? 2 : 60);
		leave(server.actor);
	}
	explain(&server);
	assert_contains(text_of(&server), "(0): record with a higher --sample");
}

static void a_name_stays_text(void **state)
{
	assert_planted("\x1b[2Jevil" CALLERS, NULL, "\\x1b[2Jevil");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(the_path_starts_where_slow_and_typical_part),
		TEST(a_long_path_keeps_its_ends),
		TEST(a_library_is_named_with_the_programs_own_caller),
		TEST(an_interpreter_is_not_the_program),
		TEST(kernel_time_is_told_as_what_it_was),
		TEST(interrupts_and_probes_are_not_the_programs),
		TEST(two_functions_are_both_named),
		TEST(a_function_with_several_callees_is_broken_down),
		TEST(the_hottest_function_is_not_the_extra_one),
		TEST(the_same_code_for_longer_is_named),
		TEST(an_outlier_does_not_outvote_a_pattern),
		TEST(too_few_samples_are_said),
		TEST(lost_stacks_are_said),
		TEST(the_cost_of_a_sample_is_the_tracers),
		TEST(sampling_is_told_apart_from_a_real_cause),
		TEST(a_stall_is_no_functions_fault),
		TEST(luck_names_none_of_many_functions),
		TEST(what_a_holder_ran_meanwhile_is_named),
		TEST(a_holder_that_hardly_ran_has_no_function),
		TEST(what_had_the_cpu_is_named),
		TEST(what_was_ahead_in_a_queue_is_named),
		TEST(the_place_is_the_programs_commonest_line),
		TEST(an_unknown_frame_is_shown_so_and_advice_given_once),
		TEST(a_blocks_stack_has_its_runtimes_advice),
		TEST(recording_for_longer_is_advised_only_if_it_would_help),
		TEST(a_name_stays_text),
	};

	return RUN_TESTS(tests);
}
