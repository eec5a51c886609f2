#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# The stacks of tests/targets/go, as whichever go is on the PATH builds it.
. tests/lib/test.sh
. tests/lib/stacks.sh

TO_THE_END='<main.main@main.go:\d+><runtime.main@proc.go:\d+><runtime.goexit@[^>]*>\t$'

# build CGO_ENABLED FLAG...
build() {
	need_root
	need go
	[ "$1" = 0 ] || need_no_sanitizer
	CGO_ENABLED=$1 tests/targets/go/build "$TMP/server" "${@:2}"
}

line_of() {
	grep -n "// in $1\$" tests/targets/go/main.go | cut -d: -f1
}

check_go_frames() {
	record "$TMP/server" tail naps
	assert_mostly 300 '^sample' '\twhole\t'
	assert_mostly 100 '^sample.*<main.planted@' \
		"<main.planted@main.go:\d+><main.handle@main.go:$(line_of handle)>.*$TO_THE_END"
	assert_mostly 50 '<\*main.mix@' \
		"<\*main.mix@main.go:$(line_of mix)><main.planted@main.go:$(line_of planted)>"
	# These are deeper than the top of the stack that a block keeps.
	assert_mostly 10 '^block.*<main.nap@' \
		"<main.nap@[^>]*>(<main.descend@[^>]*>){21}<[^>]*>$TO_THE_END"
}

test_a_stripped_program_has_names_lines_and_inlined_calls() {
	build 0 -ldflags='-s -w'
	check_go_frames
	assert_contains "$(finding "$TMP/server" wait)" "ok: Go's frames are read"
}

test_the_vdso_is_followed_back_to_the_goroutine() {
	build 0 -ldflags='-s -w'
	record "$TMP/server" clock
	assert_mostly 100 '^sample.*<time.now@' "<main.readClock@.*$TO_THE_END"
}

test_the_scheduler_is_whole_after_a_preemption() {
	build 0 -ldflags='-s -w'
	GODEBUG=asyncpreemptoff=1 record "$TMP/server" rivals
	assert_mostly 3 '<runtime.schedule@.*<runtime.morestack@' '\twhole\t'
}

test_symbols_and_dwarf_change_nothing() {
	build 0
	check_go_frames
}

test_a_stripped_pie_with_cgo_is_followed_from_c_to_its_goroutine() {
	build 1 -buildmode=pie -ldflags='-s -w'
	check_go_frames
	assert_explained main.planted
	record "$TMP/server" c
	assert_mostly 100 '^sample.*<runtime.asmcgocall@' "\twhole\t"
	assert_mostly 100 '^sample.*<main.spinInC@' "<main._Cfunc_spin@.*$TO_THE_END"
	assert_mostly 10 '^block.*<usleep@' "<runtime.asmcgocall@.*<main.napInC@.*$TO_THE_END"
}

test_a_signal_handler_leads_to_what_it_interrupted() {
	build 0 -ldflags='-s -w'
	record "$TMP/server" signals
	assert_mostly 10 '<runtime.sigtramp@[^>]*><[^>]*Syscall6@' "<syscall.Tgkill@.*$TO_THE_END"
}

test_check_says_when_the_tables_cannot_be_read() {
	need_root
	objcopy --add-section .noptrdata=LICENSE /bin/sh "$TMP/sh"
	assert_contains "$(finding "$TMP/sh" -c 'echo ready >&2; read -r _; :')" \
		'limited: the tables of this Go program cannot be read'
}

run_tests
