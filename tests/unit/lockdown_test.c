// SPDX-License-Identifier: BSD-2-Clause
/* Lockdown lasts until a reboot, so the verifier's replies are played here. */
#include <fcntl.h>
#include <linux/bpf.h>

#include "capture/kernel.h"
#include "lib/test.h"

static bool hidden[__BPF_FUNC_MAX_ID];

/* Its declaration differs between libbpf's versions. */
int bpf_prog_load(enum bpf_prog_type prog_type, const char *prog_name, const char *license,
		  const struct bpf_insn *insns, size_t insn_cnt, const void *opts);

/* To the verifier, a helper that lockdown hides is one that does not exist. */
int bpf_prog_load(enum bpf_prog_type prog_type, const char *prog_name, const char *license,
		  const struct bpf_insn *insns, size_t insn_cnt, const void *opts)
{
	for (size_t i = 0; i < insn_cnt; i++)
		if (insns[i].code == (BPF_JMP | BPF_CALL) && hidden[insns[i].imm])
			return -EINVAL;
	return open("/dev/null", O_RDONLY | O_CLOEXEC);
}

static void lockdown_is_named_and_an_old_kernel_is_not_taken_for_it(void **state)
{
	struct tracer_error error;

	assert_int_equal(kernel_check_rights(&error), 0);
	hidden[BPF_FUNC_probe_read_kernel] = true;
	assert_int_equal(kernel_check_rights(&error), -EPERM);
	assert_contains(error.cause, "locked down in confidentiality mode");
	assert_contains(error.remedy, "lockdown=integrity");
	hidden[BPF_FUNC_probe_read_user] = true;
	assert_int_equal(kernel_check_rights(&error), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(lockdown_is_named_and_an_old_kernel_is_not_taken_for_it),
	};

	return RUN_TESTS(tests);
}
