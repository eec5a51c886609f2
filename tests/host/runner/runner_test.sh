#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# The runner must never take a crash, a hang or a skip for a pass.
. tests/lib/test.sh

# verdict SCRIPT: the runner's last line and status for a test program made of SCRIPT.
verdict() {
	local status=0
	printf '#!/bin/bash\n%s\n' "$1" >"$TMP/fake"
	chmod +x "$TMP/fake"
	CASE='' tests/run "$TMP/fake" >"$TMP/out" || status=$?
	echo "$(tail -n 1 "$TMP/out"): $status"
}

test_each_kind_of_result_is_counted() {
	assert_eq "$(verdict '. tests/lib/test.sh
		test_a() { true; }; test_b() { false; true; }; test_c() { skip no luck; }
		run_tests')" "1 passed, 1 failed, 1 skipped: 1"
	assert_contains "$(cat "$TMP/out")" "c (no luck)"
	assert_eq "$(verdict 'echo 1..1; echo ok 1 - a')" "1 passed, 0 failed, 0 skipped: 0"
}

test_a_program_that_ends_early_or_badly_fails() {
	assert_eq "$(verdict 'echo 1..2; echo ok 1 - a')" "1 passed, 1 failed, 0 skipped: 1"
	assert_eq "$(verdict 'echo 1..1; echo ok 1 - a; exit 1')" "1 passed, 1 failed, 0 skipped: 1"
	assert_eq "$(verdict true)" "0 passed, 1 failed, 0 skipped: 1"
}

test_a_hang_fails() {
	assert_eq "$(TEST_TIMEOUT=0.1 verdict 'sleep 60; echo 1..1; echo ok 1 - a')" \
		"0 passed, 1 failed, 0 skipped: 1"
	assert_contains "$(cat "$TMP/out")" "killed after"
}

test_a_skip_is_no_pass_and_needs_a_reason() {
	assert_eq "$(verdict 'echo 1..1; echo "# skip: why"; echo "ok 1 # SKIP a"')" \
		"0 passed, 0 failed, 1 skipped: 1"
	assert_eq "$(verdict 'echo 1..1; echo "ok 1 # SKIP a"')" "0 passed, 1 failed, 0 skipped: 1"
}

run_tests
