#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# A 32-bit target is refused for being that, and not for a lack of probes.
. tests/lib/test.sh

# It has the USDT app:job, prints a line, and ends when its input does. It needs no 32-bit libc.
build_program() {
	need_root
	[ "$(uname -m)" = x86_64 ] || skip "the program is x86's"
	cd "$TMP"
	as --32 -o old.o <<-'EOF'
		.globl _start
		_start: nop
		mov $4, %eax; mov $1, %ebx; mov $line, %ecx; mov $6, %edx; int $0x80
		mov $3, %eax; mov $0, %ebx; mov $line, %ecx; mov $1, %edx; int $0x80
		mov $1, %eax; int $0x80
		.data
		line: .ascii "ready\n"
		.section .note.stapsdt, "", "note"
		.long 8, 21, 3
		.asciz "stapsdt"
		.long _start, 0, 0
		.asciz "app", "job", ""
		.balign 4
	EOF
	ld -m elf_i386 old.o -o old
	./old </dev/null >/dev/null || skip "this kernel runs no 32-bit programs"
}

test_attach_list_and_check_name_the_cause() {
	local command cause
	build_program
	mkfifo input
	./old <>input >out &
	cause="process $! runs a 32-bit program"
	wait_until grep -q ready out
	for command in "-p $!" "--usdt app:job -p $!" "list $!" "check $!"; do
		# shellcheck disable=SC2086 # it is several words
		! "$TRACER" $command >log 2>&1 || fail "tracer $command succeeded"
		assert_contains "$(cat log)" "$cause"
		assert_lacks "$(cat log)" "no probe"
	done
}

test_a_launch_names_the_cause() {
	build_program
	"$TRACER" --usdt app:job -- ./old </dev/null >log 2>&1
	assert_contains "$(cat log)" "old is 32-bit code"
}

run_tests
