// SPDX-License-Identifier: BSD-2-Clause
/* Stacks get the right names, also once the code that they passed through has gone. */
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/blocks.h"

static void trace_exec_and_fork(struct blocks *blocks)
{
	struct process *execs =
		target_start("blocks", ARGV("exec", target_path("spans"), "1", "0"));
	struct process *forks = target_start("blocks", ARGV("fork"));
	const pid_t pids[] = { execs->pid, forks->pid };
	struct trace *trace = trace_start(NULL, TRACE_OPTS(.attach = { .pids = pids, .nr_pids = 2 },
							   .fn = keep_blocks, .ctx = blocks));

	trace_hold(trace, true);
	process_send(execs, "");
	process_expect(execs, "ready");
	target_step(forks);
	trace_hold(trace, false);
	trace_stop(trace);
}

static void stacks_outlast_an_exec_and_a_short_lived_child(void **state)
{
	const struct blocks *blocks = blocks_of(trace_exec_and_fork);

	assert_int_equal(blocks->size, 2);
	assert_whole(&blocks->items[0], "\nin_usleep\nmain\n");
	assert_whole(&blocks->items[1], "\nin_usleep\nmain\n");
}

/* A copy of the plugin in which the function "call" is called "cell". */
static const char *renamed_plugin(void)
{
	const char *path = temp_path("librenamed.so");
	size_t size;
	char *file = read_file(target_path("libplugin.so"), &size);

	for (char *at = file; (at = memmem(at, size - (size_t)(at - file), "\0call", 6));)
		at[2] = 'e';
	write_file(path, file, size);
	return path;
}

/* As when a plugin is rebuilt and loaded again: the path, the size and the address are the same. */
static void trace_reload(struct blocks *blocks)
{
	const char *path = temp_path("libreloaded.so"), *rebuilt = renamed_plugin();
	struct process *target = target_start("blocks", ARGV("plugins", path, path));
	struct trace *trace = trace_start(target, TRACE_OPTS(.fn = keep_blocks, .ctx = blocks));
	uint64_t deadline_ns = test_deadline_ns();

	copy_file(target_path("libplugin.so"), path);
	for (size_t i = 1; i <= 2; i++) {
		target_step(target);
		target_step(target);
		while (__atomic_load_n(&blocks->nr_ended, __ATOMIC_ACQUIRE) < i)
			test_retry(deadline_ns, "the span's end");
		assert_true(i == 2 || !rename(rebuilt, path));
	}
	trace_stop(trace);
}

static void a_library_is_not_taken_for_the_one_that_had_its_address(void **state)
{
	const struct blocks *blocks = blocks_of(trace_reload);

	assert_whole(&blocks->items[0], "\nin_plugin\ncall\nthrough_plugins\nmain\n");
	/* If the consumer was late to look, it cannot tell which of the two was there. */
	if (blocks->items[1].sched.user_stack_cut)
		assert_cut_after(&blocks->items[1], "\nin_plugin");
	else
		assert_whole(&blocks->items[1], "\nin_plugin\ncell\nthrough_plugins\nmain\n");
}

static void trace_with_a_high_threshold(struct blocks *blocks)
{
	trace_run(target_start("blocks", ARGV("fork")),
		  TRACE_OPTS(.attach.stacks_above_ns = 3600 * NS_PER_S, .fn = keep_blocks,
			     .ctx = blocks));
}

static void shorter_blocks_have_none(void **state)
{
	const struct blocks *blocks = blocks_of(trace_with_a_high_threshold);

	assert_true(block_in(blocks, "usleep")->sched.off_cpu.blocked_ns > NS_PER_MS);
	assert_string_equal(block_in(blocks, "usleep")->user, "");
	assert_string_equal(block_in(blocks, "usleep")->kernel, "");
}

static void trace_contained(struct blocks *blocks)
{
	static const char script[] =
		"mount -t tmpfs none \"$1\" && cp \"$0\" \"$1/app\" && "
		"exec 3<\"$1/app\" && rm \"$1/app\" && exec /proc/self/fd/3 fork";
	const char *folder = temp_path("root");
	struct process *target;

	need_root();
	mkdir(folder, 0700);
	target = process_start(ARGV("unshare", "--mount", "--pid", "--fork", "--kill-child", "sh",
				    "-c", script, target_path("blocks"), folder));
	process_expect(target, "ready");
	trace_run(target, TRACE_OPTS(.fn = keep_blocks, .ctx = blocks));
}

static void a_deleted_program_in_its_own_namespaces_has_names(void **state)
{
	const struct blocks *blocks = blocks_of(trace_contained);

	assert_whole(block_in(blocks, "usleep"), "\nin_usleep\nmain\n");
}

static void trace_stripped(struct blocks *blocks)
{
	const char *stripped = temp_path("stripped");
	struct process *target;

	assert_exits(process_run(ARGV("strip", "-o", stripped, target_path("blocks"))), 0);
	target = process_start(ARGV(stripped, "fork"));
	process_expect(target, "ready");
	trace_run(target, TRACE_OPTS(.fn = keep_blocks, .ctx = blocks));
}

static void a_stripped_program_has_addresses_that_addr2line_names(void **state)
{
	const struct blocks *blocks = blocks_of(trace_stripped);
	const char *frame, *names;

	assert_whole(block_in(blocks, "usleep"), "usleep\nstripped+0x");
	frame = strstr(block_in(blocks, "usleep")->user, "stripped+") + strlen("stripped+");
	names = process_out(process_run(ARGV("addr2line", "-fe", target_path("blocks"),
					     format("%.*s", (int)strcspn(frame, "\n"), frame))));
	assert_contains(names, "in_usleep\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(stacks_outlast_an_exec_and_a_short_lived_child),
		TEST(a_library_is_not_taken_for_the_one_that_had_its_address),
		TEST(shorter_blocks_have_none),
		TEST(a_deleted_program_in_its_own_namespaces_has_names),
		TEST(a_stripped_program_has_addresses_that_addr2line_names),
	};

	return RUN_TESTS(tests);
}
