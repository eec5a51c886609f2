#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# How a guest's console is judged. A script stands in for QEMU and plays each kind of console.
. tests/lib/test.sh

# boot_with SCRIPT: the status of tests/vm/boot. In SCRIPT, `finish STATUS` ends as a guest does.
boot_with() {
	local status=0
	cat >"$TMP/qemu-system-aarch64" <<-END
		#!/bin/sh
		finish() {
			mkdir -p $TMP/guest && echo \$1 >$TMP/guest/status && echo === files
			tar -C $TMP/guest -cz . | base64 && echo === end
		}
		echo === running
		$1
	END
	chmod +x "$TMP/qemu-system-aarch64"
	PATH=$TMP:$PATH tests/vm/boot aarch64 kernel "$TMP" >"$TMP/said" 2>&1 || status=$?
	echo "$status"
}

test_the_commands_status_is_passed_on() {
	assert_eq "$(boot_with 'echo hello; finish 0')" 0
	assert_contains "$(cat "$TMP/console.log")" hello
	assert_eq "$(boot_with 'finish 3')" 3
}

test_a_kernel_warning_fails_a_run_that_passed() {
	assert_eq "$(boot_with 'echo "[ 1.0] WARNING: CPU: 0 PID: 1 at kernel/x.c"; finish 0')" 125
	assert_contains "$(cat "$TMP/said")" "the kernel warned"
}

test_a_guest_that_dies_or_hangs_fails() {
	assert_eq "$(boot_with 'finish 0')" 0
	assert_eq "$(boot_with true)" 125
	assert_eq "$(VM_TIMEOUT=0.2 boot_with 'exec sleep 60')" 125
	assert_contains "$(cat "$TMP/said")" "still running"
}

run_tests
