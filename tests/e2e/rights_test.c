// SPDX-License-Identifier: BSD-2-Clause
/* Who may trace, and what the user is told when it cannot work. */
#include <grp.h>
#include <linux/capability.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "capture/kernel.h"
#include "lib/e2e.h"

#define NOBODY 65534
#define CAP(name) (1ULL << CAP_##name)

/* Becomes nobody, keeping the capabilities in the mask across exec. */
static int become_nobody(void *mask)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	uint64_t caps = *(uint64_t *)mask;
	struct __user_cap_data_struct data[2] = {
		{ caps, caps, caps },
		{ caps >> 32, caps >> 32, caps >> 32 },
	};

	if (prctl(PR_SET_KEEPCAPS, 1) || setgroups(0, NULL) || setgid(NOBODY) || setuid(NOBODY) ||
	    syscall(SYS_capset, &header, data))
		return -1;
	for (int cap = 0; cap < 64; cap++)
		if (caps >> cap & 1 && prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, cap, 0, 0))
			return -1;
	return 0;
}

static struct process *start_as_nobody(uint64_t caps, const char *const *argv)
{
	need_root();
	return process_start_with(argv, become_nobody, &caps);
}

static struct process *nobodys_target(void)
{
	struct process *target = start_as_nobody(0, ARGV(target_path("spans"), "2", "100"));

	process_expect(target, "ready");
	return target;
}

/* The build folder may be closed to other users. */
static struct process *nobodys_cli(uint64_t caps, const struct process *target)
{
	const char *cli = temp_path("tracer");

	if (access(cli, F_OK))
		copy_file(build_path("tracer"), cli);
	return start_as_nobody(caps, ARGV(cli, "-p", target->pid_text, "--json"));
}

/* One message, of a line with the cause and a line with the remedy, and no results. */
static void check_refusal(struct process *cli, int status, const char *cause, const char *remedy)
{
	char *rest;

	assert_exits(cli, status);
	assert_string_equal(process_out(cli), "");
	rest = format("%s", process_err(cli));
	puts(rest);
	assert_contains(strsep(&rest, "\n"), cause);
	assert_non_null(rest);
	assert_contains(strsep(&rest, "\n"), remedy);
	assert_string_equal(rest ?: "(no newline)", "");
}

static void no_rights_is_explained(void **state)
{
	check_refusal(nobodys_cli(0, nobodys_target()), 1, "CAP_BPF", "sudo");
}

static void no_such_process_is_explained(void **state)
{
	/* Above the highest pid_max. */
	check_refusal(cli_start(ARGV("-p", "4194305")), 1, "4194305", "pgrep");
}

static void a_process_with_no_probes_shows_its_threads(void **state)
{
	struct process *target;
	json_t *summary;

	need_root();
	copy_file("/bin/sh", temp_path("sh"));
	target = process_start(ARGV(temp_path("sh"), "-c", "echo ready; read line"));
	process_expect(target, "ready");
	while (!strstr(read_file(format("/proc/%d/stat", target->pid), NULL), ") S "))
		usleep(1000);
	summary = cli_json(cli_start(ARGV("-p", target->pid_text, "--json", "-d", "100ms")));
	assert_int_equal(json_array_size(json_at(summary, "threads")), 1);
	assert_int_equal(json_int(summary, "threads/sh/blocked_by_ns/io"),
			 json_int(summary, "duration_ns"));
	assert_int_equal(json_int(summary, "hottest_stacks/off_cpu/0/total_ns"),
			 json_int(summary, "duration_ns"));
}

static int hide_btf(void *unused)
{
	return unshare(CLONE_NEWNS) ?: mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ?:
	       mount("none", "/sys/kernel/btf", "tmpfs", 0, NULL);
}

static void no_btf_is_explained(void **state)
{
	struct process *target = target_start("spans", ARGV("1", "1"));

	need_root();
	check_refusal(process_start_with(ARGV(build_path("tracer"), "-p", target->pid_text),
					 hide_btf, NULL),
		      1, "BTF", "CONFIG_DEBUG_INFO_BTF");
}

static void an_unknown_counter_is_explained(void **state)
{
	struct process *target = target_start("spans", ARGV("1", "1"));

	check_refusal(cli_start(ARGV("-p", target->pid_text, "-e", "page-fualts")), 2,
		      "page-fualts", "page-faults");
}

static void capabilities_work_in_place_of_root(void **state)
{
	struct process *target = nobodys_target();
	uint64_t caps = CAP(BPF) | CAP(PERFMON);
	struct kernel_features features;
	struct process *cli;
	json_t *summary;

	/* The two cases in which docs/limits.md asks for more. The first is Debian's default. */
	if (strtol(read_file("/proc/sys/kernel/perf_event_paranoid", NULL), NULL, 10) > 2) {
		check_refusal(nobodys_cli(caps, target), 1, "perf_event_paranoid", "CAP_SYS_ADMIN");
		caps |= CAP(SYS_ADMIN);
	}
	assert_int_equal(kernel_probe(&features, NULL), 0);
	if (!features.uprobe_multi)
		caps |= CAP(SYS_ADMIN);
	cli = nobodys_cli(caps, target);
	process_expect_err(cli, "attached");
	assert_exits(target, 0);
	summary = cli_json(cli);
	assert_int_equal(json_int(summary, "spans/inner/count"), 200);
	assert_contains(process_err(cli), "priority");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(no_rights_is_explained),
		TEST(no_such_process_is_explained),
		TEST(a_process_with_no_probes_shows_its_threads),
		TEST(no_btf_is_explained),
		TEST(an_unknown_counter_is_explained),
		TEST(capabilities_work_in_place_of_root),
	};

	return RUN_TESTS(tests);
}
